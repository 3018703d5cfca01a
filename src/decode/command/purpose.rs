//! What an application means by a command, as far as its name and its options tell.

/// A command whose options make it do another job than its name says.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Variant {
    SetIfAbsent,
    MultiSetIfAbsent,
    FieldsIfAbsent,
    CompareAndSet,
    ScoreIncrement,
    RangeByScore,
    /// It reads only the first element, as a worker does to see what is due next.
    FirstOfSortedSet,
    FirstOfList,
}

impl Variant {
    pub const ALL: [Variant; 8] = [
        Variant::SetIfAbsent,
        Variant::MultiSetIfAbsent,
        Variant::FieldsIfAbsent,
        Variant::CompareAndSet,
        Variant::ScoreIncrement,
        Variant::RangeByScore,
        Variant::FirstOfSortedSet,
        Variant::FirstOfList,
    ];

    /// A key's list of commands shows this name. Saved files hold it, so it never changes.
    pub fn name(self) -> &'static str {
        match self {
            Variant::SetIfAbsent => "SET NX",
            Variant::MultiSetIfAbsent => "MSETEX NX",
            Variant::FieldsIfAbsent => "HSETEX FNX",
            Variant::CompareAndSet => "SET IFEQ",
            Variant::ScoreIncrement => "ZADD INCR",
            Variant::RangeByScore => "ZRANGE BYSCORE",
            Variant::FirstOfSortedSet => "ZRANGE 0 0",
            Variant::FirstOfList => "LRANGE 0 0",
        }
    }

    pub fn purpose(self) -> Purpose {
        match self {
            Variant::SetIfAbsent | Variant::MultiSetIfAbsent | Variant::FieldsIfAbsent => Purpose::Claim,
            Variant::CompareAndSet => Purpose::Store,
            Variant::ScoreIncrement => Purpose::Count,
            Variant::RangeByScore | Variant::FirstOfSortedSet | Variant::FirstOfList => Purpose::Other,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    /// Writes a whole string, in place of whatever the key held.
    Store,
    /// Writes a string or a field, unless it exists.
    Claim,
    Count,
    Push,
    Pop,
    Stream,
    Watch,
    Scan,
    Script,
    Expire,
    Delete,
    /// Its reply differs from call to call, although the key does not.
    Sample,
    Flush,
    /// Changes how the server treats other clients.
    Reconfigure,
    Other,
}

/// How a command came to nothing, although it did not fail.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Vain {
    /// Another had the key.
    Refused,
    /// There was nothing to take.
    Empty,
    Unchanged,
    /// A watched key had changed.
    Aborted,
}

impl Purpose {
    /// From the name of a command or of a [`Variant`].
    pub fn of(name: &str) -> Purpose {
        if let Some(variant) = Variant::ALL.into_iter().find(|variant| variant.name() == name) {
            return variant.purpose();
        }
        match name {
            "SET" | "SETEX" | "PSETEX" | "MSET" | "MSETEX" | "GETSET" => Purpose::Store,
            "SETNX" | "MSETNX" | "HSETNX" => Purpose::Claim,
            "INCR" | "INCRBY" | "INCRBYFLOAT" | "INCREX" | "DECR" | "DECRBY" | "HINCRBY" | "HINCRBYFLOAT"
            | "ZINCRBY" | "JSON.NUMINCRBY" => Purpose::Count,
            "LPUSH" | "RPUSH" | "LPUSHX" | "RPUSHX" => Purpose::Push,
            "LPOP" | "RPOP" | "LMPOP" | "LMOVE" | "RPOPLPUSH" | "ZPOPMIN" | "ZPOPMAX" | "ZMPOP" | "SPOP" | "BLPOP"
            | "BRPOP" | "BLMPOP" | "BLMOVE" | "BRPOPLPUSH" | "BZPOPMIN" | "BZPOPMAX" | "BZMPOP" | "XREAD"
            | "XREADGROUP" | "JSON.ARRPOP" => Purpose::Pop,
            "WATCH" => Purpose::Watch,
            "HSCAN" | "SSCAN" | "ZSCAN" => Purpose::Scan,
            "EVAL" | "EVAL_RO" | "EVALSHA" | "EVALSHA_RO" | "FCALL" | "FCALL_RO" => Purpose::Script,
            "EXPIRE" | "PEXPIRE" | "EXPIREAT" | "PEXPIREAT" | "HEXPIRE" | "HPEXPIRE" | "HEXPIREAT" | "HPEXPIREAT" => {
                Purpose::Expire
            }
            "DEL" | "UNLINK" | "GETDEL" | "DELEX" | "DELIFEQ" => Purpose::Delete,
            "SRANDMEMBER" | "HRANDFIELD" | "ZRANDMEMBER" | "VRANDMEMBER" | "TTL" | "PTTL" | "HTTL" | "HPTTL" => {
                Purpose::Sample
            }
            "FLUSHDB" | "FLUSHALL" | "SCRIPT FLUSH" | "FUNCTION FLUSH" => Purpose::Flush,
            "CONFIG SET"
            | "REPLICAOF"
            | "SLAVEOF"
            | "FAILOVER"
            | "CLIENT UNBLOCK"
            | "CLUSTER FAILOVER"
            | "CLUSTER REPLICATE"
            | "CLUSTER DELSLOTS"
            | "CLUSTER DELSLOTSRANGE"
            | "CLUSTER RESET"
            | "ACL SETUSER"
            | "ACL DELUSER"
            | "ACL LOAD"
            | "XGROUP DESTROY" => Purpose::Reconfigure,
            _ if name.starts_with('X') => Purpose::Stream,
            _ => Purpose::Other,
        }
    }
}

impl Vain {
    /// What it means if a command's reply is null, zero or empty.
    pub(super) fn of(name: &str) -> Option<Vain> {
        match (Purpose::of(name), name) {
            (Purpose::Claim, _) => Some(Vain::Refused),
            (Purpose::Pop, _) => Some(Vain::Empty),
            (Purpose::Expire, _) | (_, "SET" | "MSETEX" | "SADD") => Some(Vain::Unchanged),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Vain::Refused => "refused",
            Vain::Empty => "empty",
            Vain::Unchanged => "unchanged",
            Vain::Aborted => "aborted",
        }
    }
}
