//! A client connection's framing: decodes both streams, and finds the next frame after a late start or a gap.

use super::event::{Event, Link, Output};
use super::pairing::{Arrival, Pairing, Position, QUIET, Turn};
use super::reader::Spell;
use super::request::{self, Request, ScriptHashes};
use crate::capture::Limit;
use crate::decode::command::{Command, CommandTable, Role};
use crate::decode::endpoint::Endpoint;
use crate::decode::fast_paths;
use crate::decode::resp::{self, Frame, Malformed, ReplyDecoder, RequestDecoder, Scratch};
use crate::decode::stream::{Path, Piece, Side, Stamp};
use crate::time::Nanos;

#[derive(Clone, Copy, PartialEq)]
enum Framing {
    Sure,
    /// Frames were found by scanning, and may be text inside a value.
    Provisional,
    Lost,
}

pub struct Conversation {
    client: Side,
    opened: Option<Nanos>,
    pairing: Pairing,
    /// The time of the latest data either way, or the end of time after a gap.
    quiet_since: Nanos,

    requests: RequestDecoder,
    request_framing: Framing,
    /// The end of the request stream, and the stamp of its last packet if that was seen.
    request_end: u64,
    request_stamp: Option<Stamp>,
    request_time: Nanos,
    turn: Turn,
    /// Some value on this connection looked like commands.
    has_decoys: bool,
    /// The provisional frames began inside a turn, where values are.
    may_be_decoys: bool,

    replies: ReplyDecoder,
    replies_framed: bool,
    reply_end: u64,
    /// Where and when the reply in progress began.
    reply_start: (u64, Stamp),

    replicated_bytes: Option<u64>,
    stuck: Option<Box<Spell>>,
    has_quit: bool,
    /// Either side has closed it.
    has_left: bool,
}

impl Conversation {
    pub fn new(link: Link, client: Side, opened: Option<Nanos>, quiet_since: Nanos, out: &mut Output) -> Self {
        out.quality.counters.connections += 1;
        out.quality.counters.late_connections += u64::from(opened.is_none());
        out.events.extend(opened.map(|time| Event::Opened { link, time }));
        Conversation {
            client,
            opened,
            pairing: Pairing::new(link, opened.is_some()),
            quiet_since,
            requests: RequestDecoder::default(),
            request_framing: if opened.is_some() { Framing::Sure } else { Framing::Lost },
            request_end: 0,
            request_stamp: opened.map(|_| Stamp::default()),
            request_time: 0,
            turn: Turn::Goes,
            has_decoys: false,
            may_be_decoys: false,
            replies: ReplyDecoder::default(),
            replies_framed: opened.is_some(),
            reply_start: Default::default(),
            reply_end: 0,
            replicated_bytes: None,
            stuck: None,
            has_quit: false,
            has_left: false,
        }
    }

    #[inline(always)]
    pub fn piece(&mut self, side: Side, piece: Piece<&[u8]>, tools: &mut Tools, out: &mut Output) {
        match (piece, side == self.client) {
            (Piece::Data { offset, bytes, stamp }, true) => self.request_data(offset, bytes, stamp, tools, out),
            (Piece::Data { offset, bytes, stamp }, false) => self.reply_data(offset, bytes, stamp, tools, out),
            (Piece::Gap { offset, length, stamp }, from_client) => {
                out.quality.counters.gaps += 1;
                out.quality.counters.missing_bytes += length;
                match from_client {
                    true => self.request_gap(offset, length, stamp, tools, out),
                    false => self.reply_gap(offset, length, stamp, tools, out),
                }
            }
            (Piece::Break { offset, length }, from_client) => self.note_break(offset, length, from_client, tools, out),
            (Piece::Room { time, is_full }, true) => return self.note_room(time, is_full, out),
            (Piece::Room { .. }, false) => return,
            (Piece::End { time }, from_client) => self.note_end(time, from_client, out),
        }
        self.quiet_since = if let Piece::Data { stamp, .. } = piece { stamp.time } else { Nanos::MAX };
    }

    #[cold]
    fn note_break(&mut self, offset: u64, length: u64, from_client: bool, tools: &mut Tools, out: &mut Output) {
        out.quality.counters.gaps += 1;
        out.quality.counters.missing_bytes += length;
        if from_client {
            self.break_requests(offset, tools, out);
            (self.request_end, self.request_stamp) = (offset + length, None);
        } else {
            self.reply_end = offset + length;
            self.break_replies(out);
        }
    }

    #[cold]
    fn note_room(&mut self, time: Nanos, is_full: bool, out: &mut Output) {
        match &mut self.stuck {
            Some(spell) if !is_full => spell.end(time, self.pairing.link(), out),
            stuck => *stuck = is_full.then(|| Box::new(Spell::new(time))),
        }
    }

    #[cold]
    fn note_end(&mut self, time: Nanos, from_client: bool, out: &mut Output) {
        self.has_left = true;
        if from_client && self.replies.is_idle() {
            self.pairing.client_left(time, out);
        }
        match self.stuck.take() {
            Some(mut spell) if from_client || self.has_quit => spell.end(time, self.pairing.link(), out),
            Some(mut spell) => spell.server_left(time, self.pairing.link(), out),
            None => {}
        }
    }

    pub fn redirected(&mut self, meant: Endpoint) {
        self.pairing.redirected(meant);
    }

    /// Set once the client turns out to be a replica.
    #[inline]
    pub fn replicated_bytes(&self) -> Option<u64> {
        self.replicated_bytes
    }

    #[inline(always)]
    fn request_data(&mut self, offset: u64, bytes: &[u8], stamp: Stamp, tools: &mut Tools, out: &mut Output) {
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
    fn request_gap(&mut self, offset: u64, length: u64, stamp: Option<Stamp>, tools: &mut Tools, out: &mut Output) {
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
    fn break_requests(&mut self, offset: u64, tools: &mut Tools, out: &mut Output) {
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

    fn confirm_framing(&mut self) {
        if self.request_framing == Framing::Provisional {
            self.request_framing = Framing::Sure;
            self.pairing.confirm();
        }
    }

    #[inline(never)]
    fn reply_data(&mut self, offset: u64, mut input: &[u8], stamp: Stamp, tools: &mut Tools, out: &mut Output) {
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
                    out.quality.counters.unattributed_bytes += end - input.len() as u64 - self.reply_start.0;
                    self.replies_framed = false;
                    self.pairing.replies_misframed(out);
                }
            }
        }
        out.quality.counters.unattributed_bytes += input.len() as u64;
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
    fn reply_gap(&mut self, offset: u64, length: u64, stamp: Option<Stamp>, tools: &mut Tools, out: &mut Output) {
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

    fn break_replies(&mut self, out: &mut Output) {
        out.quality.counters.unattributed_bytes += self.replies.abandon();
        self.replies_framed = false;
        self.pairing.replies_lost(out);
    }

    pub fn tick(&mut self, now: Nanos, path: Path, out: &mut Output) {
        // A sender that pauses at the end of a frame was not in the middle of a value.
        if now - self.request_time >= QUIET && self.requests.is_idle() {
            self.confirm_framing();
        }
        let is_idle = self.requests.is_idle() && self.replies.is_idle();
        self.stuck.iter_mut().for_each(|spell| spell.tick(now, self.pairing.link(), out));
        let can_read = self.stuck.as_ref().is_none_or(|spell| !spell.goes_on);
        if path.heard == [true; 2] && !path.ended && !self.has_left && can_read && self.replies.is_idle() {
            self.pairing.note_overdue(now, out);
        }
        self.pairing.tick(now, is_idle, !path.heard[1 - self.client], out);
    }

    pub fn shed(&mut self, tools: &mut Tools, out: &mut Output) {
        out.quality.pass(Limit::PendingRequests);
        if self.requests.footprint() > 4096 {
            self.break_requests(self.request_end, tools, out);
        }
        self.confirm_framing();
        self.break_replies(out);
        self.pairing.give_up(out);
    }

    pub fn close(mut self, now: Nanos, path: Path, tools: &mut Tools, out: &mut Output) {
        let is_idle = self.requests.is_idle() && self.replies.is_idle();
        if self.may_be_decoys && !path.ended {
            self.pairing.retract(out);
        }
        // The server discards half a request, but one that the capture's end cut in two was sent.
        if !path.ended && !self.requests.is_idle() {
            self.break_requests(self.request_end, tools, out);
        }
        let counters = &mut out.quality.counters;
        counters.unattributed_bytes += self.replies.abandon();
        counters.one_way_connections += u64::from(path.heard != [true; 2]);
        counters.client_side_connections += u64::from(path.near == Some(self.client));
        let link = self.pairing.link();
        self.stuck.iter_mut().for_each(|spell| spell.end(now, link, out));
        let commands = self.pairing.close(path.ended, is_idle, out);
        out.quality.commands_squared += (commands as f64).powi(2);
        if let (Some(opened), true) = (self.opened, path.ended) {
            out.events.push(Event::Closed { link, time: now, lifetime: now - opened, commands });
        }
    }

    #[inline]
    pub fn is_waiting(&self) -> bool {
        self.request_framing == Framing::Provisional
            || self.pairing.is_waiting()
            || self.stuck.as_ref().is_some_and(|spell| spell.goes_on)
    }

    #[inline]
    pub fn footprint(&self) -> usize {
        self.requests.footprint() + self.replies.footprint() + self.pairing.footprint()
    }
}

fn count_fault(Malformed(limit): Malformed, out: &mut Output) {
    match limit {
        Some(limit) => out.quality.pass(limit),
        None => out.quality.counters.malformed_frames += 1,
    }
}

/// What the decoding of all connections shares.
pub struct Tools {
    pub(super) table: CommandTable,
    pub(super) request_scratch: Scratch,
    pub(super) spare_reply: ReplyDecoder,
    pub(super) scripts: request::ScriptHashes,
}
