//! The ciphertext since the last record that opened. A record opens only under its number, which no record carries, so
//! the number of those in the hole is found by trial.

use std::ops::Range;

pub struct Hole {
    pub span: Range<u64>,
    /// Those whose headers were seen, and the bytes of all others.
    records: u64,
    unframed_bytes: u64,
    /// How far the trials have come, outward from the likeliest count.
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

    /// Each possible count once, going on from where the trials of the record before have stopped.
    pub fn counts(&mut self, usual: u64, shortest: u64) -> impl Iterator<Item = u64> {
        let likely = self.likely_count(usual.max(shortest));
        let most = self.likely_count(shortest);
        let steps = 2 * likely.max(most - likely) + 1;
        (0..steps).filter_map(move |_| {
            let step = self.step % steps;
            self.step = (step + 1) % steps;
            let distance = step.div_ceil(2);
            if step % 2 == 1 { likely.checked_sub(distance) } else { Some(likely + distance).filter(|&it| it <= most) }
        })
    }
}
