//! What an application means by a command, as far as its name tells.

/// What `SET` is called with that option, because it then does another job.
pub const CLAIM: &str = "SET NX";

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
    pub fn of(name: &str) -> Purpose {
        match name {
            "SET" | "SETEX" | "PSETEX" | "MSET" | "MSETEX" | "GETSET" => Purpose::Store,
            CLAIM | "SETNX" | "MSETNX" | "HSETNX" => Purpose::Claim,
            "INCR" | "INCRBY" | "INCRBYFLOAT" | "DECR" | "DECRBY" | "HINCRBY" | "HINCRBYFLOAT" | "ZINCRBY" => {
                Purpose::Count
            }
            "LPUSH" | "RPUSH" | "LPUSHX" | "RPUSHX" => Purpose::Push,
            "LPOP" | "RPOP" | "LMPOP" | "LMOVE" | "RPOPLPUSH" | "ZPOPMIN" | "ZPOPMAX" | "ZMPOP" | "SPOP" | "BLPOP"
            | "BRPOP" | "BLMPOP" | "BLMOVE" | "BRPOPLPUSH" | "BZPOPMIN" | "BZPOPMAX" | "BZMPOP" | "XREAD"
            | "XREADGROUP" => Purpose::Pop,
            "WATCH" => Purpose::Watch,
            "HSCAN" | "SSCAN" | "ZSCAN" => Purpose::Scan,
            "EVAL" | "EVAL_RO" | "EVALSHA" | "EVALSHA_RO" | "FCALL" | "FCALL_RO" => Purpose::Script,
            "EXPIRE" | "PEXPIRE" | "EXPIREAT" | "PEXPIREAT" => Purpose::Expire,
            "DEL" | "UNLINK" | "GETDEL" | "DELEX" | "DELIFEQ" => Purpose::Delete,
            "SRANDMEMBER" | "HRANDFIELD" | "ZRANDMEMBER" | "TTL" | "PTTL" => Purpose::Sample,
            "FLUSHDB" | "FLUSHALL" | "SCRIPT FLUSH" | "FUNCTION FLUSH" => Purpose::Flush,
            "CONFIG SET"
            | "REPLICAOF"
            | "SLAVEOF"
            | "FAILOVER"
            | "CLUSTER FAILOVER"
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
