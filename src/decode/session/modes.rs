//! A connection's state on the server (database, transaction, subscriptions), and the exchanges that follow from it.

use super::event::{Answer, Event, Exchange, Grade, Link, Output};
use super::outcome::Outcome;
use super::request::{Request, Setting};
use super::work::{Blame, Doubt};
use crate::capture::Limit;
use crate::decode::cache::{prefetch_for_writing, push_with};
use crate::decode::command::{Role, Topic, Vain};
use crate::decode::endpoint::Endpoint;
use crate::decode::resp::{Detail, Kind, Notice, Owner, Reply, Value};
use crate::time::Nanos;

const MOST_QUEUED: usize = 1 << 18;

pub struct Modes {
    pub link: Link,
    pub grade: Grade,
    pub commands: u64,
    pub db: Option<u32>,
    /// Every command since the connection began has been seen with its reply.
    pub are_known: bool,
    pub replies_off: bool,
    /// The client has sent `CLIENT REPLY`, so a request may get no reply.
    pub may_be_silent: bool,
    pub monitoring: bool,
    /// Known once it has subscribed.
    pub speaks_resp2: bool,
    /// Subscriptions by [`Topic`].
    subscriptions: [u32; 3],
    transaction: Option<Box<Transaction>>,
}

#[derive(Default)]
struct Transaction {
    /// Each with `+QUEUED` as its answer.
    queued: Vec<Exchange>,
    heap_bytes: usize,
    most_keys: u64,
}

impl Modes {
    pub fn new(link: Link, from_start: bool) -> Self {
        Modes {
            link,
            grade: if from_start { Grade::Exact } else { Grade::Inferred },
            commands: 0,
            db: from_start.then_some(0),
            are_known: from_start,
            replies_off: false,
            may_be_silent: false,
            monitoring: false,
            speaks_resp2: false,
            subscriptions: [0; 3],
            transaction: None,
        }
    }

    pub fn is_subscribed(&self) -> bool {
        self.subscriptions != [0; 3]
    }

    /// Whether the server refuses all but a few commands, `CLIENT REPLY` too.
    pub fn is_confined(&self) -> bool {
        self.speaks_resp2 && self.is_subscribed()
    }

    /// Follows a confirmation, and says whether subscriptions of its kind remain.
    pub fn count_subscriptions(&mut self, notice: Notice, total: u64) -> bool {
        let (Notice::Subscribed(topic) | Notice::Unsubscribed(topic)) = notice else { return true };
        // The total covers channels and patterns together.
        let others = match topic {
            Topic::Channel => self.subscriptions[Topic::Pattern as usize],
            Topic::Pattern => self.subscriptions[Topic::Channel as usize],
            Topic::Shard => 0,
        };
        self.subscriptions[topic as usize] = (total as u32).saturating_sub(others);
        self.subscriptions[topic as usize] > 0
    }

    /// The elements of its reply that a request needs.
    #[inline]
    pub fn detail(&self, request: &Request) -> Detail {
        match (request.command.role, &self.transaction) {
            (Role::MultiGet, _) => Detail { outer: request.names.key_count().into(), inner: 0 },
            (Role::Exec, Some(transaction)) => {
                Detail { outer: transaction.queued.len() as u64 + 4096, inner: transaction.most_keys }
            }
            _ => Detail::default(),
        }
    }

    /// Whether an exchange can change the modes, or waits in a transaction.
    #[inline(always)]
    pub fn may_change(request: &Request, reply: &Value) -> bool {
        request.command.role.changes_modes() || matches!(reply.kind, Kind::Queued | Kind::Error)
    }

    /// Emits a request with its reply. Returns false if more replies than one may follow from it.
    pub fn answered(&mut self, request: Request, reply: &Reply, time: Nanos, out: &mut Output) -> bool {
        if Modes::may_change(&request, &reply.value) {
            return self.follow(request, reply, time, out);
        }
        self.emit_answered(request, &reply.value, &reply.parts, time, out);
        true
    }

    /// The same, where neither the request nor the reply changes anything.
    #[inline(always)]
    pub fn emit_answered(&mut self, request: Request, value: &Value, parts: &[Value], time: Nanos, out: &mut Output) {
        self.emit_with(answer(&request, value, time), || request, out);
        if let ([_, ..], Some(Event::Exchange(exchange))) = (parts, out.events.last_mut()) {
            exchange.request.share_out(parts);
        }
    }

    /// Takes the request only when there is room for it, so that it is copied once.
    #[inline(always)]
    pub fn emit_with(&mut self, answer: Answer, request: impl FnOnce() -> Request, out: &mut Output) {
        // The counting core had this memory last.
        prefetch_for_writing(out.events.as_ptr_range().end.wrapping_add(4));
        push_with(
            &mut out.events,
            #[inline(always)]
            || Event::Exchange(self.exchange(request(), Some(answer))),
        );
        if let Some(Event::Exchange(exchange)) = out.events.last() {
            out.heap_bytes += exchange.request.names.heap_bytes();
        }
        self.commands += 1;
    }

    fn follow(&mut self, request: Request, reply: &Reply, time: Nanos, out: &mut Output) -> bool {
        let answer = Some(answer(&request, &reply.value, time));
        let role = request.command.role;
        // Also if the server is too old to take it.
        if role.announces() {
            self.link.application = self.link.application.after(&request);
        }
        let mut exchange = self.exchange(request, answer);
        let mut keeps_count = true;
        out.events.extend(reply.moved.map(|(slot, owner)| match owner {
            Owner::Port(port) => {
                Event::SlotOwner { slot, owner: Owner::Address(Endpoint { port, ..self.link.server }), time }
            }
            Owner::Address(address) => {
                Event::SlotOwner { slot, owner: Owner::Address(address.at_site(self.link.server.host.site())), time }
            }
            _ => Event::SlotOwner { slot, owner, time },
        }));
        // Outside a transaction that we know of, only a script can say QUEUED and not mean it.
        let is_script = matches!(role, Role::Eval | Role::EvalSha | Role::Function);
        match (role, reply.value.kind) {
            (_, Kind::Queued) if self.transaction.is_some() || !is_script || !self.are_known => {
                self.queue(exchange, out);
                return true;
            }
            (Role::Exec, Kind::Aggregate) => keeps_count = self.execute(&mut exchange, reply, out),
            (Role::Exec, Kind::Null) => self.abort(&mut exchange, out),
            (Role::Exec, _) | (Role::Discard, Kind::Ok) => self.end_transaction(true, out),
            (_, Kind::Error) => {}
            (Role::Multi, _) => {
                self.end_transaction(false, out);
                self.transaction = Some(Box::default());
            }
            (Role::Reset, _) => {
                self.end_transaction(true, out);
                *self = Modes {
                    grade: self.grade,
                    commands: self.commands,
                    may_be_silent: self.may_be_silent,
                    ..Modes::new(self.link, true)
                };
            }
            (Role::Monitor, _) => self.monitoring = true,
            _ => self.apply(&exchange.request),
        }
        self.emit(exchange, out);
        keeps_count
    }

    fn apply(&mut self, request: &Request) {
        match request.setting {
            Setting::Database(db) => self.db = db,
            Setting::RepliesOn => self.replies_off = false,
            Setting::RepliesOff => self.replies_off = true,
            _ => {}
        }
    }

    /// Emits a request that is known to have got no reply.
    pub fn silenced(&mut self, request: Request, out: &mut Output) {
        self.without_answer(request, self.grade, out);
    }

    /// Emits a request whose reply is unknown.
    pub fn unpaired(&mut self, request: Request, out: &mut Output) {
        self.end_transaction(false, out);
        self.without_answer(request, Grade::Unpaired, out);
    }

    fn without_answer(&mut self, request: Request, grade: Grade, out: &mut Output) {
        let db = self.db;
        if !self.is_confined() {
            self.apply(&request);
        }
        // Nobody says whether it worked.
        if matches!(request.command.role, Role::Select | Role::Reset) {
            self.db = None;
        }
        self.emit(Exchange { grade, db, ..self.exchange(request, None) }, out);
    }

    #[inline(always)]
    pub fn exchange(&self, request: Request, answer: Option<Answer>) -> Exchange {
        let unit = self.commands as u32;
        Exchange {
            link: self.link,
            unit,
            request,
            answer,
            grade: self.grade,
            db: self.db,
            work: Err(Doubt::Unpaired),
            blame: Blame::None,
            ran_on_module_thread: false,
        }
    }

    #[inline(always)]
    fn emit(&mut self, exchange: Exchange, out: &mut Output) {
        self.commands += 1;
        out.heap_bytes += exchange.request.names.heap_bytes();
        out.events.push(Event::Exchange(exchange));
    }

    fn queue(&mut self, mut exchange: Exchange, out: &mut Output) {
        if self.transaction.as_ref().is_some_and(|transaction| transaction.queued.len() >= MOST_QUEUED) {
            out.quality.pass(Limit::PendingRequests);
            self.end_transaction(false, out);
        }
        let transaction = self.transaction.get_or_insert_default();
        let request = &mut exchange.request;
        request.blocking = false;
        transaction.heap_bytes += request.names.heap_bytes();
        if request.command.role == Role::MultiGet {
            transaction.most_keys = transaction.most_keys.max(request.names.key_count().into());
        }
        transaction.queued.push(exchange);
    }

    /// Hands each queued command its element of `EXEC`'s reply. Those we saw queued are the last ones.
    fn execute(&mut self, exec: &mut Exchange, reply: &Reply, out: &mut Output) -> bool {
        let elements: Vec<_> = reply.parts.split_inclusive(|part| part.depth == 1).collect();
        let queued = self.transaction.as_ref().map_or(&[][..], |transaction| &transaction.queued);
        let keeps_count = queued.iter().map(|queued| queued.request.setting).all(|setting| {
            setting.leaves_one_reply_each() || matches!(setting, Setting::Topics(1) | Setting::SkipNoReply)
        });
        let (Some(unseen), Some(exec_answer), true) =
            (elements.len().checked_sub(queued.len()), &mut exec.answer, keeps_count)
        else {
            self.end_transaction(false, out);
            return keeps_count;
        };
        for (mut exchange, parts) in
            self.transaction.take().into_iter().flat_map(|transaction| transaction.queued).zip(&elements[unseen..])
        {
            let Some((element, parts)) = parts.split_last() else { continue };
            exchange.request.share_out(parts);
            exchange.request.ran_in_exec = true;
            exchange.unit = exec.unit;
            let mut answer = answer(&exchange.request, element, exec_answer.time);
            exec_answer.bytes -= answer.bytes;
            answer.bytes += exchange.answer.map_or(0, |queued| queued.bytes);
            exchange.answer = Some(answer);
            exchange.request.sent = exec.request.sent;
            exchange.db = self.db;
            if element.kind != Kind::Error {
                self.apply(&exchange.request);
            }
            self.emit(exchange, out);
        }
        true
    }

    fn abort(&mut self, exec: &mut Exchange, out: &mut Output) {
        let queued = self.transaction.iter_mut().flat_map(|transaction| &mut transaction.queued);
        for answer in queued.chain([exec]).filter_map(|exchange| exchange.answer.as_mut()) {
            answer.outcome = Outcome::Vain(Vain::Aborted);
        }
        self.end_transaction(true, out);
    }

    /// Emits what is still queued: with `+QUEUED` as its reply if it surely `never_ran`, or else as unpaired.
    pub fn end_transaction(&mut self, never_ran: bool, out: &mut Output) {
        for exchange in self.transaction.take().into_iter().flat_map(|transaction| transaction.queued) {
            if never_ran {
                self.emit(Exchange { unit: self.commands as u32, ..exchange }, out);
                continue;
            }
            if let Some(Answer { time, bytes, .. }) = exchange.answer {
                let command = Some(exchange.request.command);
                out.events.push(Event::UnpairedReplies { link: self.link, time, bytes, command, keys: Vec::new() });
            }
            self.without_answer(exchange.request, Grade::Unpaired, out);
        }
    }

    #[inline]
    pub fn footprint(&self) -> usize {
        self.transaction
            .as_ref()
            .map_or(0, |transaction| transaction.queued.capacity() * size_of::<Exchange>() + transaction.heap_bytes)
    }
}

#[inline(always)]
pub fn answer(request: &Request, value: &Value, time: Nanos) -> Answer {
    // In RESP2 each member is followed by its score.
    let each = if request.has_scores && !value.is_nested { 2 } else { 1 };
    let elements = value.elements().map(|count| (count / each).try_into().unwrap_or(u32::MAX));
    Answer { time, bytes: value.bytes, elements, outcome: request.outcome(value) }
}
