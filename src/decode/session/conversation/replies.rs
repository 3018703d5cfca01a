//! The stream from the server.

use super::state::{Conversation, Framing, Tools, count_fault};
use crate::decode::resp;
use crate::decode::session::event::Output;
use crate::decode::session::pairing::Arrival;
use crate::decode::stream::Stamp;

impl Conversation {
    #[inline(never)]
    pub(super) fn reply_data(
        &mut self,
        offset: u64,
        mut input: &[u8],
        stamp: Stamp,
        tools: &mut Tools,
        out: &mut Output,
    ) {
        let end = offset + input.len() as u64;
        self.reply_end = end;
        self.pairing.note_place(stamp.is_near);
        self.replies_framed = self.replies_framed || resp::may_start_reply(input);
        while self.replies_framed && !input.is_empty() {
            let start = end - input.len() as u64;
            let mut rest = input;
            if let Some(value) = self.replies.next_simple(&mut rest)
                && self.pairing.simple_reply(
                    value,
                    Arrival { start, stamp, ends_write: rest.is_empty() && !stamp.goes_on },
                    out,
                )
            {
                input = rest;
                continue;
            }
            if self.replies.is_idle() {
                self.reply_start = (start, stamp);
            }
            match self.replies.next(&mut input, self.pairing.detail(), &mut tools.spare_reply) {
                Ok(Some(reply)) => {
                    out.quality.counters.pushes += reply.inner_pushes.0;
                    out.quality.counters.push_bytes += reply.inner_pushes.1;
                    self.pairing.reply(reply, self.arrival(input.is_empty() && !stamp.goes_on), out);
                }
                Ok(None) => {}
                Err(fault) => {
                    if self.pairing.is_locked() {
                        count_fault(fault, out);
                    }
                    self.pairing.add_unpaired(end - input.len() as u64 - self.reply_start.0, stamp.time, out);
                    self.replies_framed = false;
                    self.pairing.replies_misframed(out);
                }
            }
        }
        self.pairing.add_unpaired(input.len() as u64, stamp.time, out);
        // The server answers after whole requests, so its turn to speak marks a true end of frame.
        if self.request_framing == Framing::Provisional
            && (stamp.ack == self.request_end && self.requests.is_idle() && !self.may_be_decoys
                || !self.pairing.has_provisional() && self.pairing.is_locked())
        {
            self.confirm_framing();
        }
    }

    #[inline]
    fn arrival(&self, ends_write: bool) -> Arrival {
        Arrival { start: self.reply_start.0, stamp: self.reply_start.1, ends_write }
    }

    #[cold]
    pub(super) fn reply_gap(
        &mut self,
        offset: u64,
        length: u64,
        stamp: Option<Stamp>,
        tools: &mut Tools,
        out: &mut Output,
    ) {
        self.reply_end = offset + length;
        let skipped = self.replies.skip(length);
        if skipped > 0
            && let Ok(Some(reply)) = self.replies.next(&mut &[][..], Default::default(), &mut tools.spare_reply)
        {
            self.pairing.reply(reply, self.arrival(skipped == length && stamp.is_none_or(|stamp| !stamp.goes_on)), out);
        }
        if skipped < length {
            self.break_replies(out);
        }
    }

    pub(super) fn break_replies(&mut self, out: &mut Output) {
        self.pairing.add_unpaired(self.replies.abandon(), self.reply_start.1.time, out);
        self.replies_framed = false;
        self.pairing.replies_lost(out);
    }
}
