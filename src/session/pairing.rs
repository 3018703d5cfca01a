//! The queue of unanswered requests, and which of them each reply answers.

use super::modes::Modes;
use super::request::Setting;
use super::search::{self, History, Occasion, Search};
use super::{Event, Grade, Link, Output, Request};
use crate::command::{Replies, Role};
use crate::quality::Limit;
use crate::resp::{Detail, ErrorCode, Kind, Notice, Reply, Value};
use crate::tcp::Stamp;
use crate::time::{MILLISECOND, Nanos, SECOND};
use std::collections::VecDeque;

const MOST_PENDING: usize = 1 << 18;
const LONGEST_RUN: usize = 8192;
/// A server that has been silent this long owes no reply to an ordinary command.
pub const QUIET: Nanos = 200 * MILLISECOND;
/// How long a search may hold requests back from the report.
const PATIENCE: Nanos = SECOND;
/// The same, while no reply has come at all: the server may be stalled.
const LONG_PATIENCE: Nanos = 10 * SECOND;
/// The elements kept of a reply whose request is not known yet.
const BLIND_DETAIL: Detail = Detail { outer: 1024, inner: 64 };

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
    pub ends_segment: bool,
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
        let (command, arguments) = (self.request.command, u64::from(self.position.arguments));
        let replies = match (command.role, value.elements()) {
            (Role::MultiGet, Some(elements)) => return elements == arguments - 1,
            (Role::TtlOptions(3), _) if arguments == 3 => Replies::OK,
            _ => command.replies,
        };
        replies.include(value.shape())
    }
}

/// The confirmations so far of the subscription command at the front of the queue.
struct Confirmations {
    count: u64,
    bytes: u64,
    time: Nanos,
}

pub struct Pairing {
    modes: Modes,
    pending: VecDeque<Pending>,
    names_on_heap: usize,
    /// The newest requests may be text inside a value, and are not emitted before they are confirmed.
    provisional: usize,
    /// A gap that no request has followed yet.
    open_gap: Option<u64>,
    /// Set while it is unknown which request the next reply answers.
    search: Option<Box<Search>>,
    confirmations: Option<Box<Confirmations>>,
    history: History,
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

    pub fn blank_line(&mut self) {
        if let Some(last) = self.pending.back_mut().filter(|last| last.request.setting == Setting::SkipNextReply) {
            last.request.setting = Setting::SkipNoReply;
        }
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

    pub fn replies_lost(&mut self, out: &mut Output) {
        self.conclude(Occasion::Last, out);
        self.restart(false, out);
    }

    /// The replies of the current run were no replies after all.
    pub fn replies_misframed(&mut self, out: &mut Output) {
        self.restart(false, out);
    }

    /// Emits all that is pending as unpaired.
    pub fn give_up(&mut self, out: &mut Output) {
        self.restart(false, out);
        self.flush(self.pending.len(), out);
        self.pending.shrink_to(1);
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

    fn pair(&mut self, reply: &Reply, arrival: Arrival, out: &mut Output) {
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
        if arrival.ends_segment {
            self.history.note_write(self.pending.get(1).is_some_and(|next| next.position.end <= arrival.stamp.ack));
            if self.pending.len() == 1 && self.pending.capacity() > 256 {
                self.pending.shrink_to(256);
            }
        }
        self.pop().map(|pending| pending.request)
    }

    #[inline(always)]
    fn pop(&mut self) -> Option<Pending> {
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

    fn unasked(&mut self, reply: &Reply, arrival: Arrival, out: &mut Output) {
        out.quality.counters.unattributed_bytes += reply.value.bytes;
        if let Some(code @ (ErrorCode::MAXCLIENTS | ErrorCode::DENIED)) = reply.value.error() {
            out.events.push(Event::Refused { link: self.modes.link, time: arrival.stamp.time, code });
        }
    }

    /// Takes deliveries, invalidations, the `MONITOR` feed and the confirmations of subscriptions.
    fn take_push(&mut self, reply: &Reply, arrival: Arrival, out: &mut Output) -> bool {
        let confirmed_role = reply.subscriptions.and(match reply.notice {
            Some(Notice::Subscribed(topic)) => Some(Role::Subscribe(topic)),
            Some(Notice::Unsubscribed(topic)) => Some(Role::Unsubscribe(topic)),
            _ => None,
        });
        if let Some(role) = confirmed_role
            && self.take_confirmation(role, reply, arrival, out)
        {
            return true;
        }
        // In RESP2 only the connection's mode tells a delivery from an array that a command returned.
        let may_be_asked = || {
            let front = self.pending.front().filter(|front| front.position.end <= arrival.stamp.ack);
            front.is_some_and(|front| front.request.names.key_count() > 0 || front.request.script().is_some())
        };
        let is_push = match reply.value.kind {
            Kind::Push => true,
            Kind::Monitor => self.modes.monitoring || !self.modes.are_known,
            _ if reply.notice == Some(Notice::Message) || confirmed_role.is_some() => {
                (self.modes.is_subscribed() || !self.modes.are_known) && !may_be_asked()
            }
            _ => false,
        };
        if is_push {
            if let (Some(notice), Some(total)) = (reply.notice, reply.subscriptions) {
                self.modes.count_subscriptions(notice, total);
            }
            // A push can only be recognised at a true start of frame.
            self.search.iter_mut().for_each(|search| search.is_framed |= search.replies.is_empty());
            out.quality.counters.pushes += 1;
            out.quality.counters.push_bytes += reply.value.bytes;
        }
        is_push
    }

    fn take_confirmation(&mut self, role: Role, reply: &Reply, arrival: Arrival, out: &mut Output) -> bool {
        let is_received = |pending: &&Pending| pending.position.end <= arrival.stamp.ack;
        if self.is_locked() {
            self.pass_silenced(Some((reply, arrival)), out);
        } else if let Some(at) =
            self.pending.iter().take_while(is_received).position(|it| it.request.command.role == role)
        {
            // A confirmation names its command, which ends the search.
            self.restart(true, out);
            self.flush(at, out);
            self.lock(out);
        }
        let front = self.pending.front().filter(is_received).filter(|front| front.request.command.role == role);
        let (Some(Setting::Topics(topics)), Some(notice), Some(total)) =
            (front.map(|front| front.request.setting), reply.notice, reply.subscriptions)
        else {
            return false;
        };
        let so_far = self
            .confirmations
            .get_or_insert_with(|| Box::new(Confirmations { count: 0, bytes: 0, time: arrival.stamp.time }));
        so_far.count += 1;
        so_far.bytes += reply.value.bytes;
        let remain = self.modes.count_subscriptions(notice, total);
        if if topics == 0 { !remain } else { so_far.count == topics } {
            let (mut all, time) = (reply.clone(), so_far.time);
            all.value.bytes = so_far.bytes;
            self.confirmations = None;
            self.pair(&all, Arrival { stamp: Stamp { time, ..arrival.stamp }, ..arrival }, out);
        }
        true
    }

    /// Emits the requests at the front that `CLIENT REPLY` silenced. `next` is the reply that follows them, if any.
    fn pass_silenced(&mut self, next: Option<(&Reply, Arrival)>, out: &mut Output) {
        while let Some(front) = self.pending.front().filter(|front| front.gap_before.is_none() || !self.is_locked()) {
            let is_received = |index: usize| {
                self.pending
                    .get(index)
                    .is_some_and(|it| next.is_none_or(|(_, arrival)| it.position.end <= arrival.stamp.ack))
            };
            let error = next.and_then(|(reply, _)| reply.value.error());
            let always_answers = |pending: &Pending| {
                matches!(pending.request.setting, Setting::RepliesOn | Setting::Topics(_))
                    || pending.request.command.role == Role::Reset
            };
            let count = match front.request.setting {
                _ if always_answers(front) || !is_received(0) => 0,
                _ if self.modes.replies_off => 1,
                // A refused OFF or SKIP changes nothing, and gets its error.
                Setting::RepliesOff if error.is_none() => 1,
                Setting::SkipNextReply | Setting::SkipNoReply
                    if matches!(error, Some(ErrorCode::NOAUTH | ErrorCode::NOPERM)) =>
                {
                    0
                }
                Setting::SkipNoReply => usize::from(error.is_none() || is_received(1)),
                Setting::SkipNextReply => match self.pending.get(1) {
                    None => 0,
                    Some(_) if error.is_some() && !is_received(2) => 0,
                    Some(next) if always_answers(next) || next.request.command.role == Role::ClientReply => 1,
                    Some(_) => 2,
                },
                _ => 0,
            };
            if count == 0 || self.pending.len() - self.provisional < count {
                return;
            }
            for _ in 0..count {
                let Some(Pending { request, .. }) = self.pop() else { return };
                self.modes.silenced(request, out);
            }
        }
    }

    fn search_with(&mut self, reply: &Reply, arrival: Arrival, out: &mut Output) {
        if self.search.as_ref().is_some_and(|search| search.replies.is_empty()) {
            self.pass_silenced(Some((reply, arrival)), out);
            self.restart_empty();
        }
        let Some(search) = &mut self.search else { return };
        if let Err(before_gap) = search.add(&self.pending, self.open_gap, reply, arrival) {
            let is_framed = search.is_framed;
            if !self.conclude(Occasion::Last, out) {
                self.restart(is_framed, out);
                self.flush(before_gap, out);
            }
            return self.reply(reply, arrival, out);
        }
        if search.is_ripe(&self.history) && !self.conclude(Occasion::Routine, out) {
            let Some(search) = &self.search else { return };
            if search.replies.len() >= LONGEST_RUN || search.is_hopeless(&self.pending) {
                self.drop_run(out);
            }
        }
    }

    fn restart_empty(&mut self) {
        if let Some(search) = &mut self.search {
            **search = Search::new(search.is_framed);
        }
    }

    /// Ends the search if the evidence allows, and pairs its replies.
    fn conclude(&mut self, occasion: Occasion, out: &mut Output) -> bool {
        let decide = |search: &Search| search.decide(&self.pending, &self.history, occasion);
        let Some(alignment) = self.search.as_deref().and_then(decide) else { return false };
        let Some(search) = self.search.take() else { return false };
        let (unpaired, paired) = search.replies.split_at(alignment.first.min(search.replies.len()));
        out.quality.counters.unattributed_bytes += unpaired.iter().map(|seen| seen.reply.value.bytes).sum::<u64>();
        self.flush((alignment.offset + unpaired.len() as i64) as usize, out);
        self.lock(out);
        for seen in paired {
            self.reply(&seen.reply, seen.arrival, out);
        }
        true
    }

    fn lock(&mut self, out: &mut Output) {
        self.search = None;
        self.cross_gap(out);
    }

    /// Forgets what the requests lost before the front of the queue may have changed.
    fn cross_gap(&mut self, out: &mut Output) {
        if self.pending.front_mut().and_then(|front| front.gap_before.take()).is_some() {
            self.modes.end_transaction(false, out);
            (self.modes.db, self.modes.replies_off) = (None, false);
        }
    }

    /// Starts a new run, and gives up the requests that are too old for it.
    fn drop_run(&mut self, out: &mut Output) {
        let Some((reach, is_framed)) = self.search.as_ref().map(|search| (search.reach(), search.is_framed)) else {
            return;
        };
        self.restart(is_framed, out);
        self.flush((reach - search::DEPTH).max(0) as usize, out);
    }

    fn restart(&mut self, is_framed: bool, out: &mut Output) {
        let run = self.search.replace(Box::new(Search::new(is_framed)));
        out.quality.counters.unattributed_bytes +=
            run.iter().flat_map(|run| &run.replies).map(|seen| seen.reply.value.bytes).sum::<u64>();
        out.quality.counters.unattributed_bytes += self.confirmations.take().map_or(0, |so_far| so_far.bytes);
        (self.modes.grade, self.modes.are_known) = (Grade::Inferred, false);
        self.modes.end_transaction(false, out);
    }

    fn flush(&mut self, count: usize, out: &mut Output) {
        for _ in 0..count {
            self.cross_gap(out);
            let Some(Pending { request, .. }) = self.pop() else { return };
            self.modes.unpaired(request, out);
        }
    }

    /// `is_idle` says that both streams are between frames.
    pub fn tick(&mut self, now: Nanos, is_idle: bool, is_one_way: bool, out: &mut Output) {
        let Some(oldest) = self.pending.front().map(|front| front.request.time) else { return };
        let last_reply = self.search.as_ref().and_then(|search| Some(search.replies.last()?.arrival.stamp.time));
        let confirmed = self.pending.len() - self.provisional;
        if is_one_way {
            self.restart(false, out);
            self.flush(if now - oldest >= PATIENCE { self.pending.len() } else { confirmed }, out);
        } else if let Some(last_reply) = last_reply {
            let is_drained = is_idle && now - last_reply >= QUIET;
            // A request that waited long for its reply has used up none of the search's time.
            let age = now
                - self
                    .search
                    .as_ref()
                    .and_then(|search| search.replies.first())
                    .map_or(oldest, |first| first.arrival.stamp.time);
            let is_overdue = age >= PATIENCE;
            if (is_drained || is_overdue)
                && !self.conclude(if is_drained { Occasion::Drained } else { Occasion::Last }, out)
                && age >= 2 * PATIENCE
            {
                self.flush_older(now - PATIENCE, out);
            }
        } else if now - oldest >= QUIET && self.is_locked() {
            self.pass_silenced(None, out);
        } else if now - oldest >= LONG_PATIENCE && !self.is_locked() {
            self.flush_older(now - LONG_PATIENCE, out);
        }
    }

    fn flush_older(&mut self, time: Nanos, out: &mut Output) {
        // The newest request may still be waiting on purpose.
        let is_blocked = self.pending.back().is_some_and(|last| last.request.blocking);
        let count = self
            .pending
            .partition_point(|it| it.request.time <= time)
            .min(self.pending.len() - usize::from(is_blocked));
        self.restart(self.search.as_ref().is_some_and(|search| search.is_framed), out);
        self.flush(count, out);
    }

    pub fn client_left(&mut self, time: Nanos, out: &mut Output) {
        if let Some(front) =
            self.pending.front().filter(|front| self.is_locked() && self.is_plain(front) && !front.request.blocking)
        {
            let (waited, request) = (time - front.request.time, front.request.identity());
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
