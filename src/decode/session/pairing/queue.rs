//! The requests that wait for their replies.

use crate::decode::command::{Replies, Role};
use crate::decode::resp::Value;
use crate::decode::session::request::{Request, Setting};
use crate::decode::stream::Stamp;
use std::collections::VecDeque;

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

/// The oldest first. It can be read as a `VecDeque`.
pub struct Queue {
    requests: VecDeque<Pending>,
    names_on_heap: usize,
    /// The newest so many may be text inside a value, and are not emitted before they are confirmed.
    provisional: usize,
    /// Where requests were lost, if none has followed yet.
    open_gap: Option<u64>,
}

impl std::ops::Deref for Queue {
    type Target = VecDeque<Pending>;

    #[inline(always)]
    fn deref(&self) -> &VecDeque<Pending> {
        &self.requests
    }
}

impl Queue {
    pub fn new(from_start: bool) -> Self {
        let open_gap = (!from_start).then_some(0);
        Queue { requests: VecDeque::with_capacity(1), names_on_heap: 0, provisional: 0, open_gap }
    }

    #[inline(always)]
    pub fn open_gap(&self) -> Option<u64> {
        self.open_gap
    }

    /// How many of the oldest are surely requests.
    pub fn confirmed(&self) -> usize {
        self.len() - self.provisional
    }

    #[inline]
    pub fn footprint(&self) -> usize {
        self.capacity() * size_of::<Pending>() + self.names_on_heap
    }

    /// `fill` completes the request where it will stay, which saves copying it.
    #[inline(always)]
    pub fn push(&mut self, pending: Pending, is_provisional: bool, fill: impl FnOnce(&mut Request)) {
        debug_assert!(is_provisional || self.provisional == 0, "provisional requests are the newest");
        self.provisional += usize::from(is_provisional);
        // The ring starts over, so that a connection keeps to the few places that are in the cache.
        if self.requests.is_empty() {
            self.requests.clear();
        }
        self.requests.push_back(pending);
        if let Some(Pending { request, .. }) = self.requests.back_mut() {
            fill(request);
            self.names_on_heap += request.names.heap_bytes();
        }
    }

    #[inline(always)]
    pub fn pop(&mut self) -> Option<Request> {
        self.names_on_heap -= self.front()?.request.names.heap_bytes();
        self.provisional = self.provisional.min(self.len() - 1);
        debug_assert!(self.len() > 1 || self.names_on_heap == 0);
        self.requests.pop_front().map(|pending| pending.request)
    }

    pub fn confirm(&mut self) {
        self.provisional = 0;
    }

    /// Takes the provisional requests back, which leaves a gap, and says whether there were any.
    pub fn retract(&mut self) -> bool {
        let kept = self.confirmed();
        let Some(first) = self.requests.get(kept) else { return false };
        self.open_gap = first.gap_before.or(Some(first.position.end.saturating_sub(first.request.bytes)));
        self.names_on_heap -= self.requests.drain(kept..).map(|it| it.request.names.heap_bytes()).sum::<usize>();
        self.provisional = 0;
        true
    }

    pub fn note_gap(&mut self, offset: u64) {
        self.open_gap.get_or_insert(offset);
    }

    /// Where the number of replies owed before the next request becomes unknown, if it does.
    pub fn take_gap_before_next(&mut self) -> Option<u64> {
        // A search counts one reply a request, so it stops at a request that breaks that count.
        let last = self.back().filter(|last| !last.request.setting.leaves_one_reply_each());
        let uncounted = last.map(|last| last.position.end - 1);
        self.open_gap.take().or(uncounted)
    }

    /// Says whether there was a gap before the oldest request.
    pub fn cross_gap(&mut self) -> bool {
        self.requests.front_mut().and_then(|front| front.gap_before.take()).is_some()
    }

    /// A blank line is the request that a `CLIENT REPLY SKIP` before it silences.
    pub fn use_up_skip(&mut self) {
        if let Some(last) = self.requests.back_mut().filter(|last| last.request.setting == Setting::SkipNextReply) {
            last.request.setting = Setting::SkipNoReply;
        }
    }

    #[inline]
    pub fn shrink_to(&mut self, capacity: usize) {
        self.requests.shrink_to(capacity);
    }

    /// If it is empty. Shrinking it in place would leave a hole that is just too small for the next such queue.
    pub fn give_back_room(&mut self) {
        if self.is_empty() && self.capacity() > 1 {
            self.requests = VecDeque::with_capacity(1);
        }
    }
}
