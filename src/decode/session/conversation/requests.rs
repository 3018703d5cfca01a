//! The stream from the client.

use super::state::{Conversation, Framing, Tools, count_fault};
use crate::decode::command::{Command, Role};
use crate::decode::fast_paths;
use crate::decode::resp::{self, Frame, Malformed};
use crate::decode::session::event::Output;
use crate::decode::session::pairing::{Position, QUIET, Turn};
use crate::decode::session::request::{Request, ScriptHashes};
use crate::decode::stream::Stamp;
use crate::time::Nanos;

impl Conversation {
    #[inline(always)]
    pub(super) fn request_data(
        &mut self,
        offset: u64,
        bytes: &[u8],
        stamp: Stamp,
        tools: &mut Tools,
        out: &mut Output,
    ) {
        let last = self.request_stamp.replace(stamp);
        self.request_end = offset + bytes.len() as u64;
        self.request_time = stamp.time;
        if self.requests.is_idle() {
            self.turn = match last {
                _ if stamp.time - self.quiet_since >= QUIET => Turn::OpensAfterQuiet,
                Some(last) if stamp.ack > last.ack => Turn::Opens,
                _ => Turn::Goes,
            };
        }
        if self.turn == Turn::Opens && stamp.ack < self.reply_end && self.requests.is_idle() {
            self.pairing.note_impatience();
        }
        self.requests_in(bytes, last.is_none(), tools, out);
    }

    #[inline(never)]
    fn requests_in(&mut self, mut input: &[u8], follows_gap: bool, tools: &mut Tools, out: &mut Output) {
        if self.request_framing == Framing::Sure && self.requests.is_idle() && fast_paths::are_on() {
            while !input.is_empty()
                && let Some(frame @ Frame { command: Some(command), .. }) =
                    resp::whole_request(input, &mut tools.request_scratch, &tools.table)
            {
                if command.role == Role::Replication {
                    break;
                }
                input = &input[frame.bytes as usize..];
                self.push(
                    command,
                    &frame,
                    Some(self.request_time),
                    self.request_end - input.len() as u64,
                    &mut tools.scripts,
                    out,
                );
            }
        }
        if !input.is_empty() {
            self.any_requests(input, self.turn != Turn::Goes || follows_gap, tools, out);
        }
    }

    /// Takes requests that span segments, are inline, or have to be found first.
    #[inline(never)]
    fn any_requests(&mut self, bytes: &[u8], may_start_here: bool, tools: &mut Tools, out: &mut Output) {
        if self.request_framing == Framing::Lost
            && may_start_here
            && bytes.ends_with(b"\n")
            && resp::is_inline_request(bytes, &tools.table)
        {
            self.request_framing = Framing::Provisional;
        }
        let mut at = 0;
        while at < bytes.len() {
            if self.request_framing == Framing::Lost {
                let Some(found) = resp::find_request(bytes, at, &tools.table) else { return };
                self.turn = if found == 0 { self.turn } else { Turn::Goes };
                at = found;
                self.request_framing = Framing::Provisional;
                self.may_be_decoys = self.has_decoys && self.turn == Turn::Goes;
            }
            let mut input = &bytes[at..];
            match self.next_request(&mut input, tools, out) {
                Ok(()) => at = bytes.len() - input.len(),
                Err(fault) => {
                    self.misframed(fault, self.request_end - (bytes.len() - at) as u64, out);
                    at += 1;
                }
            }
        }
    }

    fn next_request(&mut self, input: &mut &[u8], tools: &mut Tools, out: &mut Output) -> Result<(), Malformed> {
        let Some(frame) = self.requests.next(input, &mut tools.request_scratch, &tools.table)? else { return Ok(()) };
        let is_provisional = self.request_framing == Framing::Provisional;
        let Some(command) = frame.command else {
            self.pairing.blank_line();
            // A value that holds whole commands ends with what looks like a blank line.
            return if is_provisional { Err(Malformed(None)) } else { Ok(()) };
        };
        let is_doubtful = is_provisional || !self.pairing.is_exact();
        if frame.inline && is_doubtful && (tools.table.is_unknown(command) || !command.takes(frame.args.count)) {
            return Err(Malformed(None));
        }
        if command.role == Role::Replication && !is_provisional {
            self.replicated_bytes = Some(frame.bytes + std::mem::take(input).len() as u64);
            self.pairing.give_up(out);
            return Ok(());
        }
        let sent = self.request_stamp.map(|stamp| stamp.time);
        self.push(command, &frame, sent, self.request_end - input.len() as u64, &mut tools.scripts, out);
        Ok(())
    }

    #[inline(always)]
    fn push(
        &mut self,
        command: &'static Command,
        frame: &Frame,
        sent: Option<Nanos>,
        end: u64,
        scripts: &mut ScriptHashes,
        out: &mut Output,
    ) {
        if let Some(limit) = frame.limit {
            out.quality.pass(limit);
        }
        self.has_quit = command.role == Role::Quit;
        let acked = self.request_stamp.map_or(0, |stamp| stamp.ack);
        let turn = std::mem::replace(&mut self.turn, Turn::Goes);
        let position = Position { end, acked, turn, arguments: frame.args.count as u32 };
        let request = Request::new(command, self.request_time, sent, frame.bytes);
        let is_provisional = self.request_framing == Framing::Provisional;
        self.pairing.request(
            request,
            position,
            is_provisional,
            out,
            #[inline(always)]
            |request| request.read(&frame.args, scripts),
        );
    }

    #[cold]
    fn misframed(&mut self, fault: Malformed, offset: u64, out: &mut Output) {
        if self.request_framing == Framing::Provisional {
            self.has_decoys |= self.pairing.retract(out);
        } else {
            count_fault(fault, out);
        }
        self.request_framing = Framing::Lost;
        self.turn = Turn::Goes;
        self.pairing.requests_lost(offset);
    }

    #[cold]
    pub(super) fn request_gap(
        &mut self,
        offset: u64,
        length: u64,
        stamp: Option<Stamp>,
        tools: &mut Tools,
        out: &mut Output,
    ) {
        let skipped = self.requests.skip(length);
        let last_seen = self.request_stamp;
        self.request_end = offset + skipped;
        self.request_stamp = stamp;
        if skipped > 0
            && let Err(fault) = self.next_request(&mut &[][..], tools, out)
        {
            self.misframed(fault, offset, out);
        }
        if skipped < length {
            self.request_stamp = last_seen;
            self.break_requests(offset + skipped, tools, out);
            self.request_stamp = stamp;
        }
        self.request_end = offset + length;
    }

    /// Ends the request stream's framing at `offset`. A request cut in two still counts, if its name is known.
    pub(super) fn break_requests(&mut self, offset: u64, tools: &mut Tools, out: &mut Output) {
        if let Some(frame @ Frame { command: Some(command), .. }) = self.requests.abandon(&mut tools.request_scratch) {
            self.push(command, &frame, None, offset + 1, &mut tools.scripts, out);
        }
        if self.may_be_decoys {
            self.pairing.retract(out);
        }
        self.pairing.confirm();
        self.pairing.requests_lost(offset);
        self.request_framing = Framing::Lost;
    }

    pub(super) fn confirm_framing(&mut self) {
        if self.request_framing == Framing::Provisional {
            self.request_framing = Framing::Sure;
            self.pairing.confirm();
        }
    }
}
