//! The requests that wait for their replies.

use crate::decode::command::{Replies, Role};
use crate::decode::resp::Value;
use crate::decode::session::request::Request;
use crate::decode::stream::Stamp;

/// Where a request stands in the two streams.
#[derive(Clone, Copy)]
pub struct Position {
    pub end: u64,
    /// How much of the reply stream the client had when it sent this.
    pub acked: u64,
    pub arguments: u32,
    pub turn: Turn,
}

/// A turn is the requests that a client sends before it has received any more replies.
#[derive(Clone, Copy, PartialEq)]
pub enum Turn {
    Goes,
    Opens,
    /// Both sides had been silent, so the server owed nothing.
    OpensAfterQuiet,
}

/// Where and when a reply began.
#[derive(Clone, Copy)]
pub struct Arrival {
    pub start: u64,
    pub stamp: Stamp,
    pub ends_write: bool,
}

pub struct Pending {
    pub request: Request,
    pub position: Position,
    /// From this offset up to the request, the number of replies owed is unknown.
    pub gap_before: Option<u64>,
}

impl Pending {
    /// Whether the value is a possible reply.
    #[inline]
    pub fn fits(&self, value: &Value) -> bool {
        let command = self.request.command;
        let arguments = u64::from(self.position.arguments);
        let replies = match (command.role, value.elements()) {
            (Role::MultiGet, Some(elements)) => return elements == arguments - 1,
            (Role::TtlOptions(3), _) if arguments == 3 => Replies::OK,
            _ => command.replies,
        };
        replies.include(value.shape())
    }
}
