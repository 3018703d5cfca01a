//! What a key is for, as its commands show.

use crate::decode::command::{Purpose, Variant};
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum KeyRole {
    /// Plainly read, far more often than written.
    CacheEntry,
    Counter,
    Queue,
    Stream,
    Lock,
    /// Watched by optimistic transactions.
    Transaction,
    /// Walked in pages.
    Cursor,
    Script,
    Other,
}

/// From this share of a key's commands on, a use is no stray one.
const SOME: f64 = 0.01;
const READS_FOR_A_WRITE: u64 = 10;

impl KeyRole {
    /// From how often each command named the key, and how many of those wrote it.
    pub fn of<'a>(commands: impl Iterator<Item = (&'a str, u64)> + Clone, writes: u64) -> KeyRole {
        let count = |is_meant: &dyn Fn(&str) -> bool| -> u64 {
            commands.clone().filter(|(name, _)| is_meant(name)).map(|(_, count)| count).sum()
        };
        let all = count(&|_| true);
        let part = |purpose| crate::units::share(count(&|name| Purpose::of(name) == purpose), all);
        let is_read = all.saturating_sub(writes) >= READS_FOR_A_WRITE * writes;
        let is_log = count(&|name| matches!(name, "LTRIM" | "LRANGE")) > 0;
        // The more a lock is contended, the more its claims are outnumbered by looks at it.
        let is_held_in_turn =
            4 * count(&|name| Purpose::of(name) == Purpose::Claim) > writes && part(Purpose::Delete) > 0.0;
        let is_ranking = 2 * count(&|name| matches!(name, "ZRANGE" | "ZREVRANGE")) > all && part(Purpose::Count) > 0.0;
        let is_polled = 2 * count(&asks_for_news) > all;
        match () {
            _ if part(Purpose::Watch) >= SOME => KeyRole::Transaction,
            _ if count(&|name| name.starts_with('X')) > 0 => KeyRole::Stream,
            _ if part(Purpose::Pop) >= SOME || part(Purpose::Push) >= 0.5 && !is_log => KeyRole::Queue,
            _ if 2 * count(&|name| name == "LLEN") > all => KeyRole::Queue,
            // Its entries come and go, as those of work in progress do.
            _ if 8 * count(&|name| matches!(name, "HDEL" | "HGETDEL" | "LREM" | "SREM" | "ZREM")) > all
                && part(Purpose::Claim) < SOME =>
            {
                KeyRole::Queue
            }
            _ if is_ranking => KeyRole::CacheEntry,
            _ if !is_read && part(Purpose::Count) >= 0.2 => KeyRole::Counter,
            // A cache that is filled with `SET NX` looks just like a lease that others watch.
            _ if is_read && part(Purpose::Claim) >= SOME && part(Purpose::Delete) + part(Purpose::Script) == 0.0 => {
                KeyRole::Other
            }
            _ if part(Purpose::Claim) >= SOME || is_held_in_turn => KeyRole::Lock,
            _ if count(&|name| name == Variant::CompareAndSet.name()) > 0 => KeyRole::Transaction,
            _ if part(Purpose::Script) >= SOME => KeyRole::Script,
            _ if part(Purpose::Scan) >= 0.5 => KeyRole::Cursor,
            _ if is_read && !is_polled && part(Purpose::Scan) + part(Purpose::Sample) < SOME => KeyRole::CacheEntry,
            _ => KeyRole::Other,
        }
    }

    pub fn described(self) -> Option<&'static str> {
        Some(match self {
            KeyRole::CacheEntry => "a cache entry",
            KeyRole::Counter => "a counter",
            KeyRole::Queue => "a queue",
            KeyRole::Stream => "a stream",
            KeyRole::Lock => "a lock",
            KeyRole::Transaction => "the key of an optimistic transaction",
            KeyRole::Cursor => "a collection that is walked with a cursor",
            KeyRole::Script => "a script's key",
            KeyRole::Other => return None,
        })
    }
}

/// Whoever asks whether there is something, or what is due, waits for a change.
fn asks_for_news(command: &str) -> bool {
    let peeks = [Variant::RangeByScore, Variant::FirstOfSortedSet, Variant::FirstOfList];
    matches!(command, "EXISTS" | "HLEN" | "SCARD" | "ZCARD" | "ZCOUNT" | "ZRANGEBYSCORE" | "ZREVRANGEBYSCORE")
        || peeks.iter().any(|variant| variant.name() == command)
}

#[cfg(test)]
mod tests {
    use super::KeyRole::{self, *};

    #[test]
    fn the_commands_tell_the_role() {
        for (commands, writes, role) in [
            (&[("GET", 100), ("SET", 10)][..], 10, CacheEntry),
            (&[("GET", 100), ("SET", 11)], 11, Other),
            (&[("SRANDMEMBER", 100)], 0, Other),
            (&[("INCR", 100), ("SET NX", 100), ("PTTL", 100)], 200, Counter),
            (&[("BZPOPMIN", 20), ("EVALSHA", 100)], 120, Queue),
            (&[("RPUSH", 100)], 100, Queue),
            (&[("LPUSH", 100), ("LTRIM", 100)], 200, Other),
            (&[("ZADD", 100), ("ZSCORE", 300), ("ZREM", 100)], 200, Queue),
            (&[("XREAD", 100)], 0, Stream),
            (&[("SET NX", 5), ("GET", 100), ("DEL", 1)], 6, Lock),
            (&[("WATCH", 10), ("GET", 500), ("SET", 10)], 10, Transaction),
            (&[("SET NX", 5), ("GET", 2000), ("DEL", 5)], 10, Lock),
            (&[("SET NX", 28), ("GET", 391)], 28, Other),
            (&[("EXISTS", 100)], 0, Other),
            (&[("ZRANGEBYSCORE", 100), ("ZADD", 1)], 1, Other),
            (&[("ZREVRANGE", 100), ("ZINCRBY", 50)], 50, CacheEntry),
            (&[("ZRANGE BYSCORE", 100), ("ZADD", 1)], 1, Other),
            (&[("ZREVRANGEBYSCORE", 100)], 0, Other),
            (&[("ZRANGE 0 0", 100), ("ZADD", 1)], 1, Other),
            (&[("ZRANGE", 100), ("ZADD INCR", 50)], 50, CacheEntry),
            (&[("INCREX", 100)], 100, Counter),
            (&[("HSETEX FNX", 100), ("HDEL", 20)], 120, Lock),
            (&[("GET", 500), ("SET IFEQ", 10)], 10, Transaction),
            (&[("ZSCAN", 100)], 0, Cursor),
            (&[("EVALSHA_RO", 100)], 0, Script),
        ] {
            assert_eq!(KeyRole::of(commands.iter().copied(), writes), role, "{commands:?}");
        }
    }
}
