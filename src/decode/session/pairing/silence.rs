//! The requests that `CLIENT REPLY` leaves unanswered.

use super::queue::{Arrival, Pending};
use super::state::Pairing;
use crate::decode::command::Role;
use crate::decode::resp::{ErrorCode, Reply};
use crate::decode::session::event::Output;
use crate::decode::session::request::Setting;

impl Pairing {
    pub fn blank_line(&mut self) {
        self.pending.use_up_skip();
    }

    /// Emits the requests at the front that `CLIENT REPLY` silenced. `next` is the reply that follows them, if any.
    pub(super) fn pass_silenced(&mut self, next: Option<(&Reply, Arrival)>, out: &mut Output) {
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
                _ if front.request.command.role == Role::ClientReply && self.modes.is_confined() => {
                    usize::from(self.modes.replies_off && is_received(0))
                }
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
            if count == 0 || self.pending.confirmed() < count {
                return;
            }
            for _ in 0..count {
                let Some(request) = self.pending.pop() else { return };
                self.modes.silenced(request, out);
            }
        }
    }
}
