//! What `COMMAND` does not tell: a command's effect on its connection, and the replies it can get.

use super::args::{Args, MOST_OPTIONS};
use super::set_options::SetOption;

/// The three kinds of subscription.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Topic {
    Channel,
    Pattern,
    Shard,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Plain,
    MultiGet,
    MultiSet,
    /// Takes `EX`, `PX`, `EXAT` or `PXAT` among its options, from this argument on.
    TtlOptions(u8),
    /// The same after so many pairs as its first argument says.
    TtlOptionsAfterPairs,
    /// Its second argument is a time to live, or with `absolute` a Unix time, in units of `millis`.
    Ttl {
        millis: u16,
        absolute: bool,
    },
    WholeCollection,
    /// Reads the whole collection with `0 -1`.
    IndexRange,
    ScoreRange,
    AddScores,
    VectorSearch,
    ReadStream {
        options: u8,
    },
    Eval,
    EvalSha,
    Function,
    Publish,
    Subscribe(Topic),
    Unsubscribe(Topic),
    Multi,
    Exec,
    Discard,
    Select,
    Copy,
    Sort,
    /// No node of a cluster runs it.
    Standalone,
    Hello,
    Reset,
    Quit,
    Monitor,
    ClientReply,
    Pause,
    Unpause,
    ClientName,
    ClientInfo,
    Replication,
}

impl Role {
    pub fn of(name: &str) -> Role {
        match name {
            "MGET" => Role::MultiGet,
            "MSET" | "MSETNX" => Role::MultiSet,
            "SET" => Role::TtlOptions(3),
            "GETEX" | "HSETEX" | "HGETEX" | "INCREX" => Role::TtlOptions(2),
            "MSETEX" => Role::TtlOptionsAfterPairs,
            "SETEX" | "EXPIRE" | "HEXPIRE" => Role::Ttl { millis: 1000, absolute: false },
            "PSETEX" | "PEXPIRE" | "HPEXPIRE" => Role::Ttl { millis: 1, absolute: false },
            "EXPIREAT" | "HEXPIREAT" => Role::Ttl { millis: 1000, absolute: true },
            "PEXPIREAT" | "HPEXPIREAT" => Role::Ttl { millis: 1, absolute: true },
            "HGETALL" | "HKEYS" | "HVALS" | "SMEMBERS" => Role::WholeCollection,
            "LRANGE" | "ZRANGE" | "ZREVRANGE" => Role::IndexRange,
            "ZRANGEBYSCORE" | "ZREVRANGEBYSCORE" => Role::ScoreRange,
            "ZADD" => Role::AddScores,
            "VSIM" => Role::VectorSearch,
            "XREAD" => Role::ReadStream { options: 1 },
            "XREADGROUP" => Role::ReadStream { options: 4 },
            "EVAL" | "EVAL_RO" => Role::Eval,
            "EVALSHA" | "EVALSHA_RO" => Role::EvalSha,
            "FCALL" | "FCALL_RO" => Role::Function,
            "PUBLISH" | "SPUBLISH" => Role::Publish,
            "SUBSCRIBE" => Role::Subscribe(Topic::Channel),
            "PSUBSCRIBE" => Role::Subscribe(Topic::Pattern),
            "SSUBSCRIBE" => Role::Subscribe(Topic::Shard),
            "UNSUBSCRIBE" => Role::Unsubscribe(Topic::Channel),
            "PUNSUBSCRIBE" => Role::Unsubscribe(Topic::Pattern),
            "SUNSUBSCRIBE" => Role::Unsubscribe(Topic::Shard),
            "MULTI" => Role::Multi,
            "EXEC" => Role::Exec,
            "DISCARD" => Role::Discard,
            "SELECT" => Role::Select,
            "COPY" => Role::Copy,
            "SORT" | "SORT_RO" => Role::Sort,
            "MOVE" | "SWAPDB" | "REPLICAOF" | "SLAVEOF" | "FAILOVER" => Role::Standalone,
            "HELLO" => Role::Hello,
            "RESET" => Role::Reset,
            "QUIT" => Role::Quit,
            "MONITOR" => Role::Monitor,
            "CLIENT REPLY" => Role::ClientReply,
            "CLIENT PAUSE" => Role::Pause,
            "CLIENT UNPAUSE" => Role::Unpause,
            "CLIENT SETNAME" => Role::ClientName,
            "CLIENT SETINFO" => Role::ClientInfo,
            "REPLCONF" | "SYNC" | "PSYNC" | "CLUSTER SYNCSLOTS" => Role::Replication,
            _ => Role::Plain,
        }
    }

    #[inline(always)]
    pub fn changes_modes(self) -> bool {
        matches!(
            self,
            Role::Multi | Role::Exec | Role::Discard | Role::Select | Role::Reset | Role::Monitor | Role::ClientReply
        ) || self.announces()
    }

    /// Whether a client may give its name or its library's with it.
    pub fn announces(self) -> bool {
        matches!(self, Role::Hello | Role::ClientName | Role::ClientInfo)
    }

    /// Where the options start that can give a time to live.
    pub fn first_ttl_option(self, args: &Args) -> Option<usize> {
        match self {
            Role::TtlOptions(first) => Some(first.into()),
            Role::TtlOptionsAfterPairs => Some(2 + 2 * usize::try_from(i32::try_from(args.integer(1)?).ok()?).ok()?),
            _ => None,
        }
    }

    /// Whether the role depends on the argument after `seen`.
    pub(super) fn reads(self, seen: &Args, index: usize) -> bool {
        match self {
            Role::TtlOptionsAfterPairs if index == 1 => true,
            Role::TtlOptions(_) | Role::TtlOptionsAfterPairs => {
                self.first_ttl_option(seen).is_some_and(|first| SetOption::may_stand_at(seen, first, index))
            }
            Role::AddScores => (2..MOST_OPTIONS).contains(&index) && (2..index).all(|at| seen.is_word(at)),
            Role::VectorSearch => index + MOST_OPTIONS >= seen.count,
            Role::Ttl { .. } | Role::ClientReply | Role::ClientName | Role::Pause => index == 2,
            Role::IndexRange | Role::ScoreRange | Role::Copy | Role::Sort => index >= 2,
            Role::ClientInfo => index <= 4,
            Role::Eval | Role::EvalSha | Role::Function | Role::Publish | Role::Select => index == 1,
            Role::Subscribe(_) | Role::Hello => true,
            _ => false,
        }
    }
}

/// A set of reply types. Errors and `+QUEUED` can answer anything, and are in no set.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Replies(u8);

impl Replies {
    pub const OK: Replies = Replies(1);
    pub const PONG: Replies = Replies(2);
    pub const INTEGER: Replies = Replies(4);
    /// A bulk string or, in RESP3, a double.
    pub const STRING: Replies = Replies(8);
    pub const NULL: Replies = Replies(16);
    pub const AGGREGATE: Replies = Replies(32);
    pub const OTHER: Replies = Replies(64);
    pub const ANY: Replies = Replies(u8::MAX);

    pub fn include(self, other: Replies) -> bool {
        self.0 & other.0 != 0
    }

    pub(super) fn of(name: &str) -> Replies {
        let of = |types: &[Replies]| Replies(types.iter().fold(0, |all, one| all | one.0));
        match name {
            "SETEX" | "PSETEX" | "MSET" | "HMSET" | "LSET" | "LTRIM" | "RENAME" | "MULTI" | "DISCARD" | "WATCH"
            | "UNWATCH" | "SELECT" | "AUTH" | "QUIT" | "READONLY" | "ASKING" | "CLIENT SETNAME" | "CLIENT SETINFO" => {
                Replies::OK
            }
            "INCR" | "DECR" | "INCRBY" | "DECRBY" | "APPEND" | "STRLEN" | "SETNX" | "MSETNX" | "DEL" | "UNLINK"
            | "EXISTS" | "TOUCH" | "EXPIRE" | "PEXPIRE" | "EXPIREAT" | "PEXPIREAT" | "PERSIST" | "TTL" | "PTTL"
            | "HSET" | "HSETNX" | "HDEL" | "HLEN" | "HEXISTS" | "HINCRBY" | "LPUSH" | "RPUSH" | "LLEN" | "LREM"
            | "SADD" | "SREM" | "SCARD" | "SISMEMBER" | "ZREM" | "ZCARD" | "ZCOUNT" | "ZREMRANGEBYSCORE"
            | "ZREMRANGEBYRANK" | "PFADD" | "PFCOUNT" | "SETBIT" | "GETBIT" | "BITCOUNT" | "XLEN" | "XACK" | "XDEL"
            | "PUBLISH" | "SPUBLISH" | "DBSIZE" => Replies::INTEGER,
            "GET" | "GETEX" | "GETDEL" | "GETSET" | "GETRANGE" | "HGET" | "LINDEX" | "ZSCORE" | "ZINCRBY" | "XADD"
            | "INCRBYFLOAT" | "HINCRBYFLOAT" | "RPOPLPUSH" | "LMOVE" | "DUMP" | "ECHO" | "INFO" => {
                of(&[Replies::STRING, Replies::NULL])
            }
            "MGET" | "HMGET" | "HGETALL" | "HKEYS" | "HVALS" | "SMEMBERS" | "SINTER" | "SUNION" | "LRANGE"
            | "ZRANGE" | "ZREVRANGE" | "ZRANGEBYSCORE" | "ZREVRANGEBYSCORE" | "XRANGE" | "SCAN" | "HSCAN" | "SSCAN"
            | "ZSCAN" | "KEYS" | "HELLO" | "TIME" => Replies::AGGREGATE,
            "EXEC" | "BLPOP" | "BRPOP" | "XREAD" | "XREADGROUP" => of(&[Replies::AGGREGATE, Replies::NULL]),
            "LPOP" | "RPOP" | "SPOP" => of(&[Replies::STRING, Replies::NULL, Replies::AGGREGATE]),
            "SET" => of(&[Replies::OK, Replies::STRING, Replies::NULL]),
            "ZADD" => of(&[Replies::INTEGER, Replies::STRING, Replies::NULL]),
            "PING" => of(&[Replies::PONG, Replies::STRING, Replies::AGGREGATE]),
            _ => Replies::ANY,
        }
    }
}

pub(super) fn can_miss(name: &str) -> bool {
    matches!(name, "GET" | "GETEX" | "GETDEL" | "MGET" | "HGET" | "LINDEX" | "ZSCORE" | "DUMP" | "JSON.GET")
}

/// Commands that a module may run on threads of its own, depending on its settings.
pub fn can_use_module_threads(name: &str) -> bool {
    matches!(name, "VSIM" | "VADD" | "TS.MGET" | "TS.MRANGE" | "TS.MREVRANGE")
        || ["FT.", "GRAPH.", "AI.", "RG."].iter().any(|module| name.starts_with(module))
}

/// Commands without the server's `fast` flag whose work still follows the size of their request or reply.
pub(super) fn costs_its_bytes(name: &str) -> bool {
    let strings = matches!(name, "SET" | "SETEX" | "PSETEX" | "MSET" | "MSETNX" | "MSETEX" | "GETRANGE");
    let pages = matches!(name, "ZRANGEBYSCORE" | "ZREVRANGEBYSCORE" | "XRANGE" | "XREAD" | "XREADGROUP");
    let housekeeping = matches!(name, "INFO" | "CONFIG GET" | "CLIENT SETNAME" | "CLIENT SETINFO");
    strings || pages || housekeeping || matches!(Role::of(name), Role::WholeCollection | Role::IndexRange)
}

/// Commands without the server's `fast` flag that are slow only on a large key or with many subscribers.
pub(super) fn is_usually_quick(name: &str) -> bool {
    let trims = matches!(name, "LTRIM" | "XTRIM" | "ZREMRANGEBYSCORE" | "ZREMRANGEBYRANK" | "ZREMRANGEBYLEX");
    trims || matches!(name, "DEL" | "RENAME" | "RPOPLPUSH" | "LMOVE" | "SETBIT" | "SETRANGE" | "PUBLISH" | "SPUBLISH")
}
