//! One direction's plaintext, and what its holes have cost.

use super::cipher::{Cipher, Opened};
use super::hole::Hole;
use super::records::Record;
use crate::decode::stream::Piece;
use std::collections::VecDeque;
use std::ops::Range;

/// Trials may decrypt so many bytes at once, and over time so many for each byte of the stream.
const MOST_CREDIT: u64 = 16 << 20;
const CREDIT_PER_BYTE: u64 = 32;
/// What a trial costs beside its bytes.
const TRIAL_BYTES: u64 = 256;
/// Records that the other side has not acknowledged with data of its own. Older ones are taken to have arrived.
const MOST_MARKS: usize = 256;

pub struct Half {
    pub cipher: Option<Box<Cipher>>,
    overhead: u64,
    /// Of the record after the last that opened.
    number: u64,
    usual_length: u64,
    credit: u64,
    hole: Option<Hole>,
    /// Up to where the hole has been told, and as how much plaintext.
    told: (u64, u64),
    /// The amount of plaintext in the hole is unknown.
    is_blurred: bool,
    is_padded: bool,
    /// Until then, what does not open is the handshake, unless some of it was missed.
    pub has_opened: bool,
    has_missed: bool,
    offset: u64,
    /// Offsets of the ciphertext, and those of the plaintext that has arrived with them.
    marks: VecDeque<(u64, u64)>,
    acked: u64,
}

impl Half {
    pub fn new(overhead: u64) -> Half {
        const ORIGIN: u64 = 1 << 40;
        Half {
            cipher: None,
            overhead,
            number: 0,
            usual_length: 4 * overhead,
            credit: MOST_CREDIT,
            hole: None,
            told: (0, 0),
            is_blurred: false,
            is_padded: false,
            has_opened: false,
            has_missed: false,
            offset: ORIGIN,
            marks: VecDeque::new(),
            acked: ORIGIN,
        }
    }

    /// Tells what was lost before the record. Returns the offset of its plaintext, which it leaves in the buffer.
    pub fn open(&mut self, record: &Record, buffer: &mut Vec<u8>, out: impl FnMut(Piece<&[u8]>)) -> Option<u64> {
        let end = record.offset + record.bytes.len() as u64;
        let next = self.cipher.as_ref().filter(|_| self.hole.is_none());
        let next = next.and_then(|cipher| cipher.open(record.bytes, self.number, buffer));
        let Some(opened) = next.or_else(|| self.search(record, buffer, out)) else {
            self.hole.get_or_insert(Hole::at(record.offset)).add_record(end);
            self.has_missed |= self.cipher.is_none();
            return None;
        };
        buffer.truncate(opened.length);
        self.number += 1;
        self.has_opened = true;
        self.is_padded |= opened.is_padded;
        self.usual_length = (3 * self.usual_length + record.bytes.len() as u64) / 4;
        self.credit = MOST_CREDIT.min(self.credit + CREDIT_PER_BYTE * record.bytes.len() as u64);
        Some(self.advance(end, opened.length as u64))
    }

    /// Tries the numbers that the hole allows, under this key and the next. So a key update needs no reading.
    #[cold]
    fn search(&mut self, record: &Record, buffer: &mut Vec<u8>, out: impl FnMut(Piece<&[u8]>)) -> Option<Opened> {
        let cipher = self.cipher.as_mut()?;
        let updated = cipher.updated();
        let cost = 2 * (record.bytes.len() as u64 + TRIAL_BYTES);
        self.credit = MOST_CREDIT.min(self.credit + CREDIT_PER_BYTE * record.bytes.len() as u64);
        let counts = self.hole.get_or_insert(Hole::at(record.offset)).counts(self.usual_length, self.overhead);
        let (count, is_updated, opened) = counts.take((self.credit / cost) as usize).find_map(|count| {
            self.credit -= cost;
            let same = cipher.open(record.bytes, self.number + count, buffer).map(|opened| (count, false, opened));
            same.or_else(|| Some((count, true, updated.as_ref()?.open(record.bytes, count, buffer)?)))
        })?;
        if let Some(updated) = updated.filter(|_| is_updated) {
            **cipher = updated;
            self.number = 0;
        }
        self.number += count;
        if self.has_opened || count > 0 || is_updated {
            self.tell((self.has_opened && !is_updated).then_some(count), out);
        }
        (self.hole, self.told, self.is_blurred) = (None, (0, 0), false);
        Some(opened)
    }

    pub fn lose_record(&mut self, bytes: Range<u64>) {
        self.has_missed = true;
        self.hole.get_or_insert(Hole::at(bytes.start)).add_record(bytes.end);
    }

    pub fn lose(&mut self, bytes: Range<u64>) {
        self.has_missed = true;
        self.hole.get_or_insert(Hole::at(bytes.start)).add_unframed(bytes);
    }

    /// Tells of the hole as far as it is known, because the other side may be answering what it held.
    #[inline]
    pub fn settle(&mut self, out: impl FnMut(Piece<&[u8]>)) {
        if let Some(hole) = self.hole.as_ref().filter(|_| self.has_opened || self.has_missed) {
            self.tell(hole.count().filter(|_| self.has_opened), out);
        }
    }

    /// `count` is that of the records in the hole, if it is known and all can be taken for application data.
    fn tell(&mut self, count: Option<u64>, mut out: impl FnMut(Piece<&[u8]>)) {
        let (told_until, told_bytes) = self.told;
        let Some(hole) = self.hole.as_ref().filter(|hole| hole.span.end > hole.span.start.max(told_until)) else {
            return;
        };
        let Range { start, end } = hole.span;
        let bytes = hole.plain_bytes(count.unwrap_or(hole.likely_count(self.usual_length)), self.overhead);
        self.is_blurred |= count.is_none() || self.is_padded;
        // An acknowledgement may lie inside it.
        let length = bytes.saturating_sub(told_bytes).max(if self.is_blurred { 2 } else { 0 });
        self.told = (end, told_bytes + length);
        if length > 0 {
            let offset = self.advance(start.max(told_until) + 1, 1);
            self.advance(end, length - 1);
            out(if self.is_blurred {
                Piece::Break { offset, length }
            } else {
                Piece::Gap { offset, length, stamp: None }
            });
        }
    }

    fn advance(&mut self, end: u64, plain_bytes: u64) -> u64 {
        self.offset += plain_bytes;
        if self.marks.len() == MOST_MARKS {
            self.acknowledge(self.marks[0].0);
        }
        self.marks.push_back((end, self.offset));
        self.offset - plain_bytes
    }

    /// How much plaintext the other side has, with so much ciphertext.
    pub fn acknowledge(&mut self, ack: u64) -> u64 {
        while let Some(&(_, offset)) = self.marks.front().filter(|(end, _)| *end <= ack) {
            self.acked = offset;
            self.marks.pop_front();
        }
        self.acked
    }

    pub fn footprint(&self) -> usize {
        size_of::<Cipher>() + self.marks.capacity() * size_of::<(u64, u64)>()
    }
}
