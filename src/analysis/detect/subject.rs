//! What a finding is about. Its type says how it is redacted, and which findings are one.

use crate::decode::key::Slot;
use crate::printable;
use std::fmt;
use std::sync::Arc;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subject {
    Key(String),
    Pattern(String),
    Host(String),
    Tag(String),
    Slot(Slot),
    Server(String),
    /// A slot as one server served it.
    SlotOn(Slot, Arc<str>),
    Command(String),
    /// A script's hash or a function's name.
    Script(String),
    Channel(String),
    ErrorCode(String),
}

impl Subject {
    pub fn key(name: &[u8]) -> Subject {
        Subject::Key(printable::text(name).into())
    }

    pub fn slot(number: u16) -> Subject {
        Subject::Slot(Slot::Number(number))
    }

    /// Empty for a slot.
    pub fn name(&self) -> &str {
        match self {
            Self::Slot(_) | Self::SlotOn(..) => "",
            Self::Key(name)
            | Self::Pattern(name)
            | Self::Host(name)
            | Self::Tag(name)
            | Self::Server(name)
            | Self::Command(name)
            | Self::Script(name)
            | Self::Channel(name)
            | Self::ErrorCode(name) => name,
        }
    }

    pub fn as_slot(&self) -> Option<Slot> {
        match self {
            Subject::Slot(slot) | Subject::SlotOn(slot, _) => Some(*slot),
            _ => None,
        }
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.as_slot() {
            Some(slot) => slot.fmt(f),
            None => f.write_str(self.name()),
        }
    }
}

impl serde::Serialize for Subject {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
