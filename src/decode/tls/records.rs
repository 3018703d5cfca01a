//! Cuts one direction into records, and finds the next one after a gap.

use crate::decode::stream::Stamp;
use std::ops::Range;

pub const HEADER: usize = 5;
pub const APPLICATION_DATA: u8 = 23;
/// Plaintext of 16 KiB, and the most that encryption may add.
pub const LONGEST: usize = HEADER + ((16 + 2) << 10);

pub enum Part<'a> {
    Record(Record<'a>),
    /// A record of which some bytes are missing.
    Damaged(Range<u64>),
    /// Any number of records, or parts of them.
    Unframed(Range<u64>),
}

pub struct Record<'a> {
    pub offset: u64,
    pub bytes: &'a [u8],
    /// Of its first and its last byte.
    pub stamps: [Stamp; 2],
}

#[derive(Default)]
pub struct Records {
    /// The start of a record that goes on, and the stamp of its first byte.
    partial: Vec<u8>,
    first_stamp: Stamp,
    /// Bytes before this offset belong to a damaged record.
    skipped_until: u64,
    is_lost: bool,
}

pub fn starts_record(bytes: &[u8]) -> bool {
    length(bytes).is_some()
}

/// With its header.
fn length(bytes: &[u8]) -> Option<usize> {
    let [20..=APPLICATION_DATA, 3, 0..=4, high, low, ..] = *bytes else { return None };
    Some(HEADER + usize::from(u16::from_be_bytes([high, low]))).filter(|&length| length <= LONGEST)
}

/// Ciphertext passes for a header once in 60 MB.
fn find(bytes: &[u8]) -> Option<usize> {
    memchr::memmem::find_iter(bytes, &[APPLICATION_DATA, 3, 3]).find(|&at| starts_record(&bytes[at..]))
}

impl Records {
    pub fn data(&mut self, offset: u64, bytes: &[u8], stamp: Stamp, out: &mut impl FnMut(Part)) {
        let end = offset + bytes.len() as u64;
        let mut input = &bytes[(self.skipped_until.clamp(offset, end) - offset) as usize..];
        while !input.is_empty() {
            let here = end - input.len() as u64;
            if self.is_lost {
                let found = find(input);
                self.is_lost = found.is_none();
                input = &input[found.unwrap_or(input.len())..];
                if found != Some(0) {
                    out(Part::Unframed(here..end - input.len() as u64));
                }
            } else if let Some(length) = length(input).filter(|&it| self.partial.is_empty() && it <= input.len()) {
                let bytes;
                (bytes, input) = input.split_at(length);
                let last = Stamp { goes_on: stamp.goes_on || !input.is_empty(), ..stamp };
                out(Part::Record(Record { offset: here, bytes, stamps: [stamp, last] }));
            } else {
                self.gather(here, &mut input, stamp, out);
            }
        }
    }

    /// Takes the bytes up to the end of the header, or of the record.
    fn gather(&mut self, here: u64, input: &mut &[u8], stamp: Stamp, out: &mut impl FnMut(Part)) {
        if self.partial.is_empty() {
            self.first_stamp = stamp;
        }
        let offset = here - self.partial.len() as u64;
        let wanted = length(&self.partial).unwrap_or(HEADER) - self.partial.len();
        self.partial.reserve_exact(wanted);
        self.partial.extend_from_slice(input.split_off(..wanted.min(input.len())).unwrap_or_default());
        match length(&self.partial) {
            Some(length) if length == self.partial.len() => {
                let stamps = [self.first_stamp, Stamp { goes_on: stamp.goes_on || !input.is_empty(), ..stamp }];
                out(Part::Record(Record { offset, bytes: &std::mem::take(&mut self.partial), stamps }));
            }
            None if self.partial.len() == HEADER => {
                self.is_lost = true;
                out(Part::Unframed(offset..offset + std::mem::take(&mut self.partial).len() as u64));
            }
            _ => {}
        }
    }

    pub fn gap(&mut self, gap: Range<u64>, out: &mut impl FnMut(Part)) {
        let partial = std::mem::take(&mut self.partial);
        let start = gap.start - partial.len() as u64;
        if let Some(length) = length(&partial) {
            self.skipped_until = start + length as u64;
            out(Part::Damaged(start..self.skipped_until));
        }
        if gap.end > self.skipped_until {
            self.is_lost = true;
            out(Part::Unframed(start.max(self.skipped_until)..gap.end));
        }
    }

    pub fn footprint(&self) -> usize {
        self.partial.capacity()
    }
}
