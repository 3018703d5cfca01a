//! Which pending request each reply answers.

use super::phase::Phase;
use super::queue::{Arrival, Pending, Position, Queue, Turn};
use super::search::{History, Occasion, Search};
use crate::capture::Limit;
use crate::decode::command::Role;
use crate::decode::endpoint::Endpoint;
use crate::decode::fast_paths;
use crate::decode::resp::{Detail, Kind, Reply, Value};
use crate::decode::session::event::{Event, Grade, Link, Output};
use crate::decode::session::modes::{Modes, answer};
use crate::decode::session::request::{Request, Setting};
use crate::time::{MILLISECOND, Nanos};

const MOST_PENDING: usize = 1 << 18;
/// A server that has been silent this long owes no reply to an ordinary command.
pub const QUIET: Nanos = 200 * MILLISECOND;
/// The elements kept of a reply whose request is not known yet.
const BLIND_DETAIL: Detail = Detail { outer: 1024, inner: 64 };

pub struct Pairing {
    pub(super) modes: Modes,
    pub(super) pending: Queue,
    pub(super) phase: Phase,
    pub(super) history: History,
    pub(super) listening: Listening,
    pub(super) told_overdue: Nanos,
}

/// Whether a connection whose modes are unknown surely gets messages, and not values that look like them.
#[derive(Clone, Copy)]
pub enum Listening {
    Unknown,
    /// A message came at this time, when the server had received the requests up to here.
    Perhaps {
        time: Nanos,
        ack: u64,
    },
    /// Another came long after, unasked.
    Surely,
}

impl Pairing {
    pub fn new(link: Link, from_start: bool) -> Self {
        Pairing {
            modes: Modes::new(link, from_start),
            pending: Queue::new(from_start),
            phase: if from_start { Phase::Paired } else { Phase::Searching(Box::default()) },
            history: History::default(),
            listening: Listening::Unknown,
            told_overdue: 0,
        }
    }

    /// What each phase promises, between two calls from outside.
    pub(super) fn assert_invariants(&self) {
        match &self.phase {
            Phase::Paired => {}
            Phase::Confirming(_) => debug_assert!(
                self.pending.front().is_some_and(|front| matches!(front.request.setting, Setting::Topics(_))),
                "confirmations belong to a subscription command"
            ),
            Phase::Searching(search) => {
                debug_assert!(self.modes.grade != Grade::Exact, "what a search finds is inferred");
                debug_assert!(search.reach() < self.pending.len() as i64, "a search ends within the queue");
            }
        }
    }

    pub fn link(&self) -> Link {
        self.modes.link
    }

    #[inline]
    pub fn note_place(&mut self, is_near_server: Option<bool>) {
        self.modes.link.is_near_server = is_near_server;
    }

    pub fn redirected(&mut self, server: Endpoint) {
        self.modes.link = Link { server, is_redirected: true, ..self.modes.link };
    }

    pub fn is_exact(&self) -> bool {
        self.modes.grade == Grade::Exact && self.pending.open_gap().is_none()
    }

    #[inline(always)]
    pub fn is_locked(&self) -> bool {
        !matches!(self.phase, Phase::Searching(_))
    }

    pub fn has_provisional(&self) -> bool {
        self.pending.confirmed() < self.pending.len()
    }

    /// Whether time alone may settle a request.
    #[inline]
    pub fn is_waiting(&self) -> bool {
        let may_be_one_way = self.modes.commands == 0;
        !self.pending.is_empty()
            && (!self.is_locked() || self.modes.may_be_silent || may_be_one_way || self.is_owed_a_reply())
    }

    #[inline]
    pub fn footprint(&self) -> usize {
        self.pending.footprint() + self.phase.search().map_or(0, Search::footprint) + self.modes.footprint()
    }

    /// `fill` completes the request where it will stay.
    #[inline(always)]
    pub fn request(
        &mut self,
        request: Request,
        position: Position,
        is_provisional: bool,
        out: &mut Output,
        fill: impl FnOnce(&mut Request),
    ) {
        self.assert_invariants();
        let is_routine = self.is_locked() && self.pending.open_gap().is_none() && self.pending.len() < MOST_PENDING;
        let gap_before = if is_routine { None } else { self.gap_before_next(out) };
        self.modes.may_be_silent |= request.command.role == Role::ClientReply;
        self.pending.push(Pending { request, position, gap_before }, is_provisional, fill);
    }

    #[cold]
    fn gap_before_next(&mut self, out: &mut Output) -> Option<u64> {
        if self.pending.len() >= MOST_PENDING {
            out.quality.pass(Limit::PendingRequests);
            self.give_up(out);
        }
        self.pending.take_gap_before_next()
    }

    /// The client sent more while replies were on their way to it, which shows without any pairing.
    pub fn note_impatience(&mut self) {
        self.history.note_turn(false);
    }

    pub fn confirm(&mut self) {
        self.pending.confirm();
    }

    /// Takes the provisional requests back, and says whether there were any.
    pub fn retract(&mut self, out: &mut Output) -> bool {
        if !self.pending.retract() {
            return false;
        }
        // What was collected for them answers something else.
        match &self.phase {
            Phase::Searching(search) => self.restart(search.is_framed, out),
            Phase::Confirming(_) if self.pending.is_empty() => self.restart(true, out),
            _ => {}
        }
        true
    }

    pub fn requests_lost(&mut self, offset: u64) {
        self.pending.note_gap(offset);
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

    /// The oldest request, if a reply that is no push and no error is its only one.
    #[inline(always)]
    fn plainly_answered(&self, value: &Value, arrival: Arrival) -> Option<&Pending> {
        let front = self.pending.front()?;
        (self.is_locked() && self.is_plain(front) && self.agrees(front, value, arrival) && fast_paths::are_on())
            .then_some(front)
    }

    /// Takes a status, an integer or a string only if it plainly answers the oldest request, and changes no mode.
    #[inline(always)]
    pub fn simple_reply(&mut self, value: Value, arrival: Arrival, out: &mut Output) -> bool {
        let front = self.plainly_answered(&value, arrival).filter(|front| !Modes::may_change(&front.request, &value));
        let Some(Pending { request, .. }) = front else {
            return false;
        };
        let answer = answer(request, &value, arrival.stamp.time);
        self.note_answered(arrival);
        self.modes.emit_with(
            answer,
            #[inline(always)]
            || self.pending.pop().expect("it was just seen"),
            out,
        );
        true
    }

    pub fn reply(&mut self, reply: &Reply, arrival: Arrival, out: &mut Output) {
        self.assert_invariants();
        let is_ordinary =
            reply.notice.is_none() && !matches!(reply.value.kind, Kind::Push | Kind::Monitor | Kind::Error);
        if is_ordinary && self.plainly_answered(&reply.value, arrival).is_some() {
            self.pair(reply, arrival, out);
        } else {
            self.any_reply(reply, arrival, out);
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
        self.note_answered(arrival);
        if let Some(request) = self.pending.pop()
            && !self.modes.answered(request, reply, arrival.stamp.time, out)
        {
            self.restart(true, out);
        }
    }

    #[inline(always)]
    fn note_answered(&mut self, arrival: Arrival) {
        let Some(&Pending { position, .. }) = self.pending.front() else { return };
        if position.turn != Turn::Goes {
            self.history.note_turn(position.acked == arrival.start);
        }
        if arrival.ends_write {
            self.history.note_write(self.pending.get(1).is_some_and(|next| next.position.end <= arrival.stamp.ack));
            if self.pending.len() == 1 && self.pending.capacity() > 256 {
                self.pending.shrink_to(256);
            }
        }
    }

    #[inline(never)]
    fn any_reply(&mut self, reply: &Reply, arrival: Arrival, out: &mut Output) {
        if self.take_push(reply, arrival, out) {
            return;
        }
        self.end_confirmations(out);
        if self.is_locked() {
            self.pass_silenced(Some((reply, arrival)), out);
        }
        let is_received = |front: &Pending| front.gap_before.is_none() && front.position.end <= arrival.stamp.ack;
        if reply.is_protocol_error && !(self.is_locked() && self.pending.front().is_some_and(is_received)) {
            return self.note_protocol_error(reply, arrival, out);
        }
        if self.is_locked() {
            match self.pending.front() {
                Some(front) if front.gap_before.is_none() && self.agrees(front, &reply.value, arrival) => {
                    self.phase = Phase::Paired;
                    return self.pair(reply, arrival, out);
                }
                // It may answer a request that was lost.
                Some(Pending { gap_before: Some(_), .. }) => {}
                None if self.pending.open_gap().is_some() => {}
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
    pub fn close(mut self, has_ended: bool, is_idle: bool, out: &mut Output) -> u64 {
        self.confirm();
        self.end_confirmations(out);
        let in_order = has_ended && is_idle;
        let occasion = if is_idle { Occasion::End } else { Occasion::Last };
        self.conclude(if in_order { Occasion::Drained } else { occasion }, out);
        if self.is_locked() {
            self.pass_silenced(None, out);
        }
        // With every byte seen up to the end, what is left never ran or never got a reply.
        if in_order
            && self.is_exact()
            && self.pending.iter().all(|it| it.gap_before.is_none() && it.request.command.role != Role::Exec)
        {
            self.modes.end_transaction(true, out);
            while let Some(request) = self.pending.pop() {
                self.modes.silenced(request, out);
            }
        }
        self.give_up(out);
        self.modes.commands
    }
}
