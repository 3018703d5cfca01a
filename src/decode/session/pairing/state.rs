//! Which pending request each reply answers.

use super::queue::{Arrival, Pending, Position, Turn};
use super::search::{History, Occasion, Search};
use crate::capture::Limit;
use crate::decode::command::Role;
use crate::decode::resp::{Detail, Kind, Reply, Value};
use crate::decode::session::event::{Event, Grade, Link, Output};
use crate::decode::session::modes::Modes;
use crate::decode::session::request::{Request, Setting};
use crate::time::{MILLISECOND, Nanos};
use std::collections::VecDeque;

const MOST_PENDING: usize = 1 << 18;
/// A server that has been silent this long owes no reply to an ordinary command.
pub const QUIET: Nanos = 200 * MILLISECOND;
/// The elements kept of a reply whose request is not known yet.
const BLIND_DETAIL: Detail = Detail { outer: 1024, inner: 64 };

/// The confirmations so far of the subscription command at the front of the queue.
pub struct Confirmations {
    pub(super) count: u64,
    pub(super) bytes: u64,
    pub(super) time: Nanos,
}

pub struct Pairing {
    pub(super) modes: Modes,
    pub(super) pending: VecDeque<Pending>,
    names_on_heap: usize,
    /// The newest requests may be text inside a value, and are not emitted before they are confirmed.
    pub(super) provisional: usize,
    /// A gap that no request has followed yet.
    pub(super) open_gap: Option<u64>,
    /// Set while it is unknown which request the next reply answers.
    pub(super) search: Option<Box<Search>>,
    pub(super) confirmations: Option<Box<Confirmations>>,
    pub(super) history: History,
    /// The client has used `CLIENT REPLY`, so time may be all that settles a request.
    may_be_silent: bool,
}

impl Pairing {
    pub fn new(link: Link, from_start: bool) -> Self {
        Pairing {
            modes: Modes::new(link, from_start),
            pending: VecDeque::with_capacity(1),
            names_on_heap: 0,
            provisional: 0,
            open_gap: (!from_start).then_some(0),
            search: (!from_start).then(Box::default),
            confirmations: None,
            history: History::default(),
            may_be_silent: false,
        }
    }

    pub fn link(&self) -> Link {
        self.modes.link
    }

    pub fn is_exact(&self) -> bool {
        self.modes.grade == Grade::Exact && self.open_gap.is_none()
    }

    pub fn is_locked(&self) -> bool {
        self.search.is_none()
    }

    pub fn has_provisional(&self) -> bool {
        self.provisional > 0
    }

    #[inline]
    pub fn is_waiting(&self) -> bool {
        let may_be_one_way = self.modes.commands == 0;
        !self.pending.is_empty() && (!self.is_locked() || self.may_be_silent || may_be_one_way)
    }

    #[inline]
    pub fn footprint(&self) -> usize {
        let search = self.search.as_ref().map_or(0, |search| search.footprint());
        self.pending.capacity() * size_of::<Pending>() + self.names_on_heap + search + self.modes.footprint()
    }

    /// `fill` completes the request where it will stay, which saves copying it.
    #[inline(always)]
    pub fn request(
        &mut self,
        request: Request,
        position: Position,
        is_provisional: bool,
        out: &mut Output,
        fill: impl FnOnce(&mut Request),
    ) {
        let is_routine = self.is_locked() && self.open_gap.is_none() && self.pending.len() < MOST_PENDING;
        let gap_before = if is_routine { None } else { self.gap_before_next(out) };
        self.provisional += usize::from(is_provisional);
        self.may_be_silent |= request.command.role == Role::ClientReply;
        self.pending.push_back(Pending { request, position, gap_before });
        if let Some(Pending { request, .. }) = self.pending.back_mut() {
            fill(request);
            self.names_on_heap += request.names.heap_bytes();
        }
    }

    #[cold]
    fn gap_before_next(&mut self, out: &mut Output) -> Option<u64> {
        if self.pending.len() >= MOST_PENDING {
            out.quality.pass(Limit::PendingRequests);
            self.give_up(out);
        }
        // A search counts one reply a request, so it stops at a request that breaks that count.
        let breaks_count = |last: &&Pending| {
            matches!(
                last.request.setting,
                Setting::Topics(_) | Setting::RepliesOff | Setting::SkipNextReply | Setting::SkipNoReply
            )
        };
        self.open_gap.take().or_else(|| self.pending.back().filter(breaks_count).map(|last| last.position.end - 1))
    }

    /// The client sent more while replies were on their way to it, which shows without any pairing.
    pub fn note_impatience(&mut self) {
        self.history.note_turn(false);
    }

    pub fn confirm(&mut self) {
        self.provisional = 0;
    }

    /// Takes the provisional requests back, and says whether there were any.
    pub fn retract(&mut self, out: &mut Output) -> bool {
        let kept = self.pending.len() - std::mem::take(&mut self.provisional);
        let Some(first) = self.pending.get(kept) else { return false };
        self.open_gap = first.gap_before.or(Some(first.position.end.saturating_sub(first.request.bytes)));
        self.names_on_heap -=
            self.pending.drain(kept..).map(|pending| pending.request.names.heap_bytes()).sum::<usize>();
        if let Some(is_framed) = self.search.as_ref().map(|search| search.is_framed) {
            self.restart(is_framed, out);
        }
        true
    }

    pub fn requests_lost(&mut self, offset: u64) {
        self.open_gap.get_or_insert(offset);
    }

    #[inline]
    pub fn detail(&self) -> Detail {
        match self.pending.front() {
            Some(front) if self.is_locked() && self.is_plain(front) => self.modes.detail(&front.request),
            _ => BLIND_DETAIL,
        }
    }

    /// Whether the next reply surely is this request's only one.
    #[inline]
    fn is_plain(&self, front: &Pending) -> bool {
        let is_special =
            matches!(front.request.command.role, Role::ClientReply | Role::Subscribe(_) | Role::Unsubscribe(_));
        front.gap_before.is_none() && !is_special && !self.modes.replies_off
    }

    /// A status, an integer or a string.
    #[inline(always)]
    pub fn simple_reply(&mut self, value: Value, arrival: Arrival, out: &mut Output) {
        match self.pending.front() {
            Some(front)
                if self.is_locked()
                    && self.is_plain(front)
                    && self.agrees(front, &value, arrival)
                    && !front.request.command.role.changes_modes() =>
            {
                if let Some(request) = self.take_answered(arrival) {
                    self.modes.emit_answered(request, &value, &[], arrival.stamp.time, out);
                }
            }
            _ => self.reply(&Reply { value, ..Reply::default() }, arrival, out),
        }
    }

    pub fn reply(&mut self, reply: &Reply, arrival: Arrival, out: &mut Output) {
        let is_ordinary =
            reply.notice.is_none() && !matches!(reply.value.kind, Kind::Push | Kind::Monitor | Kind::Error);
        match self.pending.front() {
            Some(front)
                if is_ordinary
                    && self.is_locked()
                    && self.is_plain(front)
                    && self.agrees(front, &reply.value, arrival) =>
            {
                self.pair(reply, arrival, out);
            }
            _ => self.unusual_reply(reply, arrival, out),
        }
    }

    #[inline(always)]
    fn agrees(&self, front: &Pending, reply: &Value, arrival: Arrival) -> bool {
        let is_received = front.position.end <= arrival.stamp.ack;
        match self.modes.grade {
            // Only an error comes unasked.
            Grade::Exact => is_received || reply.kind != Kind::Error,
            _ => is_received && front.position.acked <= arrival.start && front.fits(reply),
        }
    }

    pub(super) fn pair(&mut self, reply: &Reply, arrival: Arrival, out: &mut Output) {
        if let Some(request) = self.take_answered(arrival)
            && !self.modes.answered(request, reply, arrival.stamp.time, out)
        {
            self.restart(true, out);
        }
    }

    #[inline(always)]
    fn take_answered(&mut self, arrival: Arrival) -> Option<Request> {
        let position = self.pending.front()?.position;
        if position.turn != Turn::Goes {
            self.history.note_turn(position.acked == arrival.start);
        }
        if arrival.ends_write {
            self.history.note_write(self.pending.get(1).is_some_and(|next| next.position.end <= arrival.stamp.ack));
            if self.pending.len() == 1 && self.pending.capacity() > 256 {
                self.pending.shrink_to(256);
            }
        }
        self.pop().map(|pending| pending.request)
    }

    #[inline(always)]
    pub(super) fn pop(&mut self) -> Option<Pending> {
        self.names_on_heap -= self.pending.front()?.request.names.heap_bytes();
        self.provisional = self.provisional.min(self.pending.len() - 1);
        self.pending.pop_front()
    }

    #[inline(never)]
    fn unusual_reply(&mut self, reply: &Reply, arrival: Arrival, out: &mut Output) {
        if self.take_push(reply, arrival, out) {
            return;
        }
        if self.is_locked() {
            self.pass_silenced(Some((reply, arrival)), out);
            match self.pending.front() {
                Some(front) if front.gap_before.is_none() && self.agrees(front, &reply.value, arrival) => {
                    self.confirmations = None;
                    return self.pair(reply, arrival, out);
                }
                Some(Pending { gap_before: Some(_), .. }) => {}
                None if self.open_gap.is_some() => {}
                _ if self.modes.grade == Grade::Exact => return self.unasked(reply, arrival, out),
                _ => {
                    out.quality.counters.pairing_corrections += 1;
                    self.history.note_correction();
                }
            }
            self.restart(true, out);
        }
        self.search_with(reply, arrival, out);
    }

    pub fn client_left(&mut self, time: Nanos, out: &mut Output) {
        if let Some(front) =
            self.pending.front().filter(|front| self.is_locked() && self.is_plain(front) && !front.request.blocking)
        {
            let waited = time - front.request.time;
            let request = front.request.identity();
            out.events.push(Event::GaveUp { link: self.modes.link, time, waited, request });
        }
    }

    /// Emits all that is left, and returns how many commands the connection carried.
    pub fn close(mut self, in_order: bool, out: &mut Output) -> u64 {
        self.confirm();
        self.conclude(if in_order { Occasion::Drained } else { Occasion::Last }, out);
        if self.is_locked() {
            self.pass_silenced(None, out);
        }
        // With every byte seen up to the end, what is left never ran or never got a reply.
        if in_order
            && self.is_exact()
            && self.pending.iter().all(|it| it.gap_before.is_none() && it.request.command.role != Role::Exec)
        {
            self.modes.end_transaction(true, out);
            while let Some(Pending { request, .. }) = self.pop() {
                self.modes.silenced(request, out);
            }
        }
        self.give_up(out);
        self.modes.commands
    }
}
