//! The ciphertext since the last record that opened. A record opens only under its number, which no record carries, so
//! the number of those in the hole is found by trial.

use super::records::LONGEST;
use std::ops::Range;

pub struct Hole {
    pub span: Range<u64>,
    /// Those whose headers were seen, and the bytes of all others.
    records: u64,
    unframed_bytes: u64,
    /// How far the trials have come.
    step: u64,
}

impl Hole {
    pub fn at(offset: u64) -> Hole {
        Hole { span: offset..offset, records: 0, unframed_bytes: 0, step: 0 }
    }

    pub fn add_record(&mut self, end: u64) {
        self.records += 1;
        self.span.end = end;
    }

    pub fn add_unframed(&mut self, bytes: Range<u64>) {
        self.unframed_bytes += bytes.end - bytes.start;
        self.span.end = bytes.end;
        self.step = 0;
    }

    pub fn count(&self) -> Option<u64> {
        (self.unframed_bytes == 0).then_some(self.records)
    }

    /// `usual` is a record's length.
    pub fn likely_count(&self, usual: u64) -> u64 {
        self.records + (self.unframed_bytes + usual / 2) / usual
    }

    pub fn plain_bytes(&self, count: u64, overhead: u64) -> u64 {
        (self.span.end - self.span.start).saturating_sub(count * overhead)
    }

    /// All possible counts, going on from where the trials of the record before have stopped. They spread from the
    /// likeliest, and from that of one large value.
    pub fn counts(&mut self, usual: u64, shortest: u64) -> impl Iterator<Item = u64> {
        let [least, likely, most] =
            [LONGEST as u64, usual.max(shortest), shortest].map(|length| self.likely_count(length));
        let steps = 3 * (most + 1);
        (0..steps).filter_map(move |_| {
            let step = self.step % steps;
            self.step = step + 1;
            let distance = step / 3;
            match step % 3 {
                0 => likely.checked_sub(distance),
                1 => Some(likely + distance + 1).filter(|&count| count <= most),
                _ => Some(least + distance).filter(|&count| count + distance < likely),
            }
        })
    }
}
