//! What is kept of a reply: types, sizes and an error's code, never content.

use crate::decode::command::{Replies, Topic};
use crate::decode::endpoint::Endpoint;
use std::fmt;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Kind {
    #[default]
    Null,
    Ok,
    Pong,
    Queued,
    /// A line of the `MONITOR` feed.
    Monitor,
    Status,
    Error,
    Integer,
    String,
    /// A boolean or a big number.
    OtherScalar,
    Aggregate,
    Push,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Value {
    pub kind: Kind,
    /// How many aggregates enclose it.
    pub depth: u8,
    /// On the wire, with its attributes.
    pub bytes: u64,
    /// An aggregate's elements, an error's code, or whether an integer is other than zero.
    pub number: u64,
    /// It holds aggregates.
    pub is_nested: bool,
}

/// What the first element of an aggregate says, if it is a word of pub/sub.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Notice {
    Message,
    Subscribed(Topic),
    Unsubscribed(Topic),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reply {
    pub value: Value,
    pub notice: Option<Notice>,
    /// The count that ends a subscription's confirmation.
    pub subscriptions: Option<u64>,
    /// Of a message. An array of values may look like one, so this is a name only if the reply is a push.
    pub channel: Vec<u8>,
    /// The elements that were asked for, each after its own elements.
    pub parts: Vec<Value>,
    pub is_protocol_error: bool,
    /// The messages that Redis 7.0 puts among the elements of `EXEC`'s reply, and their bytes. They are no part of it.
    pub inner_pushes: (u64, u64),
    /// Where `MOVED` says that a slot lives.
    pub moved: Option<(u16, Owner)>,
}

/// A node, as `MOVED` names it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Owner {
    Address(Endpoint),
    /// On the host that answered.
    Port(u16),
    /// A hash of a host's name, because a script can put anything there; and the port.
    Named(u16, u16),
}

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Owner::Address(address) => f.pad(&address.with_site()),
            Owner::Port(port) => write!(f, ":{port}"),
            Owner::Named(hash, port) => write!(f, "named-{hash:04x}:{port}"),
        }
    }
}

impl Value {
    #[inline]
    pub fn error(&self) -> Option<ErrorCode> {
        (self.kind == Kind::Error).then_some(ErrorCode(self.number))
    }

    #[inline]
    pub fn elements(&self) -> Option<u64> {
        matches!(self.kind, Kind::Aggregate | Kind::Push).then_some(self.number)
    }

    #[inline]
    pub fn is_nothing(&self) -> bool {
        matches!(self.kind, Kind::Null | Kind::Integer | Kind::Aggregate) && self.number == 0
    }

    #[inline]
    pub fn shape(&self) -> Replies {
        match self.kind {
            Kind::Error | Kind::Queued => Replies::ANY,
            Kind::Null => Replies::NULL,
            Kind::Ok => Replies::OK,
            Kind::Pong => Replies::PONG,
            Kind::Integer => Replies::INTEGER,
            Kind::String => Replies::STRING,
            Kind::Aggregate | Kind::Push => Replies::AGGREGATE,
            Kind::Monitor | Kind::Status | Kind::OtherScalar => Replies::OTHER,
        }
    }
}

impl Notice {
    pub(super) const LONGEST: u64 = 12;

    pub(super) fn of(word: &[u8], elements: u64) -> Option<Notice> {
        Some(match (word, elements) {
            (b"message" | b"smessage", 3) | (b"pmessage", 4) => Notice::Message,
            (b"subscribe", 3) => Notice::Subscribed(Topic::Channel),
            (b"psubscribe", 3) => Notice::Subscribed(Topic::Pattern),
            (b"ssubscribe", 3) => Notice::Subscribed(Topic::Shard),
            (b"unsubscribe", 3) => Notice::Unsubscribed(Topic::Channel),
            (b"punsubscribe", 3) => Notice::Unsubscribed(Topic::Pattern),
            (b"sunsubscribe", 3) => Notice::Unsubscribed(Topic::Shard),
            _ => return None,
        })
    }
}

/// An error's first word, if that is 2 to 12 capital letters. Five bits a letter leave no room for anything else.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ErrorCode(pub(super) u64);

impl ErrorCode {
    pub const OTHER: ErrorCode = ErrorCode::spelled(b"OTHER");
    pub const MOVED: ErrorCode = ErrorCode::spelled(b"MOVED");
    pub const ASK: ErrorCode = ErrorCode::spelled(b"ASK");
    pub const REDIRECT: ErrorCode = ErrorCode::spelled(b"REDIRECT");
    pub const BUSY: ErrorCode = ErrorCode::spelled(b"BUSY");
    pub const NOAUTH: ErrorCode = ErrorCode::spelled(b"NOAUTH");
    pub const NOPERM: ErrorCode = ErrorCode::spelled(b"NOPERM");
    pub const DENIED: ErrorCode = ErrorCode::spelled(b"DENIED");
    /// Our name for the reset that answers a `SYN`.
    pub const CLOSED: ErrorCode = ErrorCode::spelled(b"CLOSED");
    /// Our name for `ERR max number of clients reached`.
    pub const MAXCLIENTS: ErrorCode = ErrorCode::spelled(b"MAXCLIENTS");
    /// The one code of a server that is too long to be spelled. No word has this number.
    const NOGOODPRIMARY: ErrorCode = ErrorCode(u64::MAX);

    const fn spelled(word: &[u8]) -> ErrorCode {
        match word {
            [] => ErrorCode(0),
            [start @ .., last] => ErrorCode(ErrorCode::spelled(start).0 << 5 | (*last & 31) as u64),
        }
    }

    pub(super) fn of(text: &[u8]) -> ErrorCode {
        let word = text.split(|&byte| byte == b' ' || byte == b'\r').next().unwrap_or_default();
        match word {
            b"ERR" if text.starts_with(b"ERR max number of clients") => ErrorCode::MAXCLIENTS,
            b"NOGOODPRIMARY" => ErrorCode::NOGOODPRIMARY,
            _ if (2..=12).contains(&word.len()) && word.iter().all(u8::is_ascii_uppercase) => ErrorCode::spelled(word),
            _ => ErrorCode::OTHER,
        }
    }

    /// Whether a code is a server's own. A script can make up any other, from its data too.
    pub fn is_a_server_s(code: &str) -> bool {
        ErrorCode::OF_SERVERS.split(' ').any(|known| known == code)
    }

    pub const OF_SERVERS: &str = "ASK BUSY BUSYGROUP BUSYKEY CLUSTERDOWN CROSSSLOT DENIED ERR EXECABORT IDONTKNOW INPROG \
            INVALIDOBJ IOERR LOADING MASTERDOWN MAXCLIENTS MISCONF MOVED NOAUTH NOGOODPRIMARY NOGOODSLAVE NOGROUP \
            NOMASTERLINK NOPERM NOPROTO NOQUORUM NOREPLICAS NOSCRIPT NOTBUSY NOTREADY OOM OTHER READONLY REDIRECT \
            TESTFAILED TRYAGAIN UNBLOCKED UNKILLABLE WRONGPASS WRONGTYPE";

    /// The command was sent elsewhere, and not run.
    pub fn is_redirect(self) -> bool {
        matches!(self, ErrorCode::MOVED | ErrorCode::ASK | ErrorCode::REDIRECT)
    }
}

impl fmt::Display for ErrorCode {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if *self == ErrorCode::NOGOODPRIMARY {
            return f.pad("NOGOODPRIMARY");
        }
        let letters = (0..12).rev().map(|place| (self.0 >> (5 * place) & 31) as u8).filter(|&letter| letter != 0);
        f.pad(&letters.map(|letter| char::from(b'@' + letter)).collect::<String>())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_short_word_of_capitals_is_a_code() {
        let code = |text: &str| ErrorCode::of(text.as_bytes()).to_string();
        assert_eq!(code("WRONGTYPE Operation against a key"), "WRONGTYPE");
        for known in ErrorCode::OF_SERVERS.split(' ') {
            assert_eq!(code(&format!("{known}\r\n")), known);
        }
        assert_eq!(code("ERR max number of clients reached"), "MAXCLIENTS");
        for secret in ["hunter2 leaked", "TOKEN-123 leaked", "ABCDEFGHIJKLMNOP", ""] {
            assert_eq!(code(secret), "OTHER");
        }
    }
}
