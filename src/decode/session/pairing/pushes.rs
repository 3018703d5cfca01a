//! What a server sends unasked, and the confirmations that answer subscriptions.

use super::phase::{Confirmations, Phase};
use super::queue::{Arrival, Pending};
use super::search::Occasion;
use super::state::{Listening, Pairing, QUIET};
use crate::decode::command::{CommandTable, Role};
use crate::decode::resp::{ErrorCode, Kind, Notice, Reply, Value};
use crate::decode::session::event::{Event, Output};
use crate::decode::session::request::{Request, Setting};
use crate::decode::stream::Stamp;

impl Pairing {
    pub(super) fn unasked(&mut self, reply: &Reply, arrival: Arrival, out: &mut Output) {
        let (link, time, bytes) = (self.modes.link, arrival.stamp.time, reply.value.bytes);
        out.quality.counters.unattributed_bytes += bytes;
        out.events.push(Event::UnpairedReplies { link, time, bytes, command: None, keys: Vec::new() });
        if let Some(code @ (ErrorCode::MAXCLIENTS | ErrorCode::DENIED)) = reply.value.error() {
            out.events.push(Event::Refused { link, time, code });
        }
    }

    /// Takes deliveries, invalidations, the `MONITOR` feed and the confirmations of subscriptions.
    pub(super) fn take_push(&mut self, reply: &Reply, arrival: Arrival, out: &mut Output) -> bool {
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
            if let Some(search) = self.phase.search_mut() {
                search.is_framed |= search.replies.is_empty();
            }
            out.quality.counters.pushes += 1;
            out.quality.counters.push_bytes += reply.value.bytes;
            if !reply.channel.is_empty() {
                self.deliver(reply, arrival.stamp, out);
            }
        }
        is_push
    }

    fn deliver(&mut self, message: &Reply, Stamp { time, ack, .. }: Stamp, out: &mut Output) {
        self.listening = match self.listening {
            _ if self.modes.are_known => Listening::Surely,
            Listening::Perhaps { time: first, ack: same } if same == ack && time - first < QUIET => return,
            Listening::Perhaps { ack: same, .. } if same == ack => Listening::Surely,
            Listening::Surely => Listening::Surely,
            _ => Listening::Perhaps { time, ack },
        };
        if let Listening::Surely = self.listening {
            let channel = message.channel[..].into();
            out.heap_bytes += message.channel.len();
            out.events.push(Event::Delivered { link: self.modes.link, time, channel, bytes: message.value.bytes });
        }
    }

    pub(super) fn take_confirmation(&mut self, role: Role, reply: &Reply, arrival: Arrival, out: &mut Output) -> bool {
        let is_received = |pending: &&Pending| pending.position.end <= arrival.stamp.ack;
        // Each confirmation of one command leaves fewer subscriptions.
        let is_same_role = self.pending.front().is_some_and(|front| front.request.command.role == role);
        if matches!(&self.phase, Phase::Confirming(so_far) if !is_same_role || reply.subscriptions >= Some(so_far.total))
        {
            self.end_confirmations(out);
        }
        if self.is_locked() {
            self.pass_silenced(Some((reply, arrival)), out);
        } else if let Some(at) =
            self.pending.iter().take_while(is_received).position(|it| it.request.command.role == role)
        {
            // A confirmation names its command, which ends the search.
            self.restart(true, out);
            self.lock_after(at, out);
        }
        let front = self.pending.front().filter(is_received).filter(|front| front.request.command.role == role);
        let (Some(Setting::Topics(topics)), Some(notice), Some(total)) =
            (front.map(|front| front.request.setting), reply.notice, reply.subscriptions)
        else {
            return false;
        };
        let mut so_far = match std::mem::replace(&mut self.phase, Phase::Paired) {
            Phase::Confirming(so_far) => so_far,
            _ => Box::new(Confirmations { count: 0, bytes: 0, arrival, total }),
        };
        so_far.count += 1;
        so_far.bytes += reply.value.bytes;
        so_far.total = total;
        let some_remain = self.modes.count_subscriptions(notice, total);
        self.modes.speaks_resp2 = reply.value.kind != Kind::Push;
        // A command that names no topic leaves them all. After a late start, nothing says how many others remain.
        let has_left_all = total == 0 || !some_remain && self.modes.are_known;
        let is_last = if topics == 0 { has_left_all } else { so_far.count == topics };
        if is_last {
            let all = Reply { value: Value { bytes: so_far.bytes, ..reply.value }, ..reply.clone() };
            let stamp = Stamp { time: so_far.arrival.stamp.time, ..arrival.stamp };
            self.pair(&all, Arrival { stamp, ..arrival }, out);
        } else {
            self.phase = Phase::Confirming(so_far);
        }
        true
    }

    /// Takes the confirmations so far for all, if their number was unknown.
    pub(super) fn end_confirmations(&mut self, out: &mut Output) {
        let names_none = self.pending.front().is_some_and(|front| front.request.setting == Setting::Topics(0));
        if let (Phase::Confirming(so_far), true) = (&self.phase, names_none) {
            let value = Value { kind: Kind::Aggregate, bytes: so_far.bytes, number: 3, ..Value::default() };
            let arrival = so_far.arrival;
            self.phase = Phase::Paired;
            self.pair(&Reply { value, ..Reply::default() }, arrival, out);
        }
    }

    /// The server could not read a request, says so, and closes the connection.
    pub(super) fn note_protocol_error(&mut self, reply: &Reply, arrival: Arrival, out: &mut Output) {
        self.conclude(Occasion::Last, out);
        let request = Request::new(CommandTable::default().unknown(), arrival.stamp.time, None, 0);
        self.modes.emit_answered(request, &reply.value, &[], arrival.stamp.time, out);
    }
}
