//! What is known of a connection's two streams, and what its time, its end and a lack of memory do to them.

use crate::capture::Limit;
use crate::decode::command::CommandTable;
use crate::decode::endpoint::Endpoint;
use crate::decode::resp::{Malformed, ReplyDecoder, RequestDecoder, Scratch};
use crate::decode::session::event::{Event, Link, Output};
use crate::decode::session::pairing::{Pairing, QUIET, Turn};
use crate::decode::session::reader::Spell;
use crate::decode::session::request::ScriptHashes;
use crate::decode::stream::{Path, Piece, Side, Stamp};
use crate::time::Nanos;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Framing {
    Sure,
    /// Frames were found by scanning, and may be text inside a value.
    Provisional,
    Lost,
}

pub struct Conversation {
    client: Side,
    opened: Option<Nanos>,
    pub(super) pairing: Pairing,
    /// The time of the latest data either way, or the end of time after a gap.
    pub(super) quiet_since: Nanos,

    pub(super) requests: RequestDecoder,
    pub(super) request_framing: Framing,
    /// The end of the request stream, and the stamp of its last packet if that was seen.
    pub(super) request_end: u64,
    pub(super) request_stamp: Option<Stamp>,
    pub(super) request_time: Nanos,
    pub(super) turn: Turn,
    /// Some value on this connection looked like commands.
    pub(super) has_decoys: bool,
    /// The provisional frames began inside a turn, where values are.
    pub(super) may_be_decoys: bool,

    pub(super) replies: ReplyDecoder,
    pub(super) replies_framed: bool,
    pub(super) reply_end: u64,
    /// Where and when the reply in progress began.
    pub(super) reply_start: (u64, Stamp),

    pub(super) replicated_bytes: Option<u64>,
    stuck: Option<Box<Spell>>,
    pub(super) has_quit: bool,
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

    pub fn tick(&mut self, now: Nanos, path: Path, out: &mut Output) {
        // A sender that pauses at the end of a frame was not in the middle of a value.
        if now - self.request_time >= QUIET && self.requests.is_idle() {
            self.confirm_framing();
        }
        let is_idle = self.requests.is_idle() && self.replies.is_idle();
        self.stuck.iter_mut().for_each(|spell| spell.tick(now, self.pairing.link(), out));
        let can_read = self.stuck.as_ref().is_none_or(|spell| !spell.goes_on) && !path.has_unread_reply;
        if path.heard == [true; 2] && !path.ended && !self.has_left && can_read && self.replies.is_idle() {
            self.pairing.note_overdue(now, out);
        }
        self.pairing.tick(now, is_idle, !path.heard[1 - self.client], out);
    }

    pub fn trim(&mut self) {
        self.pairing.trim();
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
        self.pairing.add_unpaired(self.replies.abandon(), self.reply_start.1.time, out);
        let counters = &mut out.quality.counters;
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

/// What the decoding of all connections shares.
pub struct Tools {
    pub table: CommandTable,
    pub request_scratch: Scratch,
    pub spare_reply: ReplyDecoder,
    pub scripts: ScriptHashes,
}

pub(super) fn count_fault(Malformed(limit): Malformed, out: &mut Output) {
    match limit {
        Some(limit) => out.quality.pass(limit),
        None => out.quality.counters.malformed_frames += 1,
    }
}
