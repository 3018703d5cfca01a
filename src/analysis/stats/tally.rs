//! Counting at the speed of the decoder. A command goes into five tallies, so all that can be worked out once is
//! worked out in its [`Mark`]. Recording straight into `hdrhistogram` took five times the instructions.

use crate::analysis::summary::{Counted, Counts, Distribution, LARGEST, Merge, Usage, kept_bits};
use crate::decode::session::{Exchange, Grade, Outcome};

/// What happened, and whether to a read, a write or neither, as one small number.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Class(u8);

const CLASSES: usize = 24;
const DONE: u8 = 0;
const HIT: u8 = 1;
const MISS: u8 = 2;
const ERROR: u8 = 3;
const REDIRECT: u8 = 4;
const UNPAIRED: u8 = 5;
const VAIN: u8 = 6;
const READ: u8 = 8;
const WRITE: u8 = 16;

impl Class {
    /// `writes` is none for a command that touches no key.
    #[inline(always)]
    pub fn new(outcome: Option<Outcome>, grade: Grade, writes: Option<bool>) -> Class {
        let outcome = match outcome {
            Some(Outcome::Hit) => HIT,
            Some(Outcome::Miss) => MISS,
            Some(Outcome::Vain(_)) => VAIN,
            Some(Outcome::Error(code)) => {
                if code.is_redirect() {
                    REDIRECT
                } else {
                    ERROR
                }
            }
            None if grade == Grade::Unpaired => UNPAIRED,
            Some(Outcome::Done) | None => DONE,
        };
        Class(outcome + writes.map_or(0, |writes| if writes { WRITE } else { READ }))
    }

    /// Below 32.
    #[inline(always)]
    pub fn number(self) -> u8 {
        self.0
    }

    #[inline(always)]
    pub fn numbered(number: u8) -> Class {
        Class(number)
    }

    #[inline(always)]
    pub fn writes(self) -> bool {
        self.0 >= WRITE
    }

    #[inline(always)]
    pub fn is_hit(self) -> bool {
        self.0 % 8 == HIT
    }

    #[inline(always)]
    pub fn is_miss(self) -> bool {
        self.0 % 8 == MISS
    }

    #[inline(always)]
    pub fn is_vain(self) -> bool {
        self.0 % 8 == VAIN
    }

    #[inline(always)]
    pub fn is_error(self) -> bool {
        matches!(self.0 % 8, ERROR | REDIRECT)
    }

    #[inline(always)]
    pub fn is_redirect(self) -> bool {
        self.0 % 8 == REDIRECT
    }

    /// So many of this class, without their bytes and time.
    #[inline]
    pub fn counts(self, count: u64) -> Counts {
        let when = |condition: bool| count * u64::from(condition);
        Counts {
            count,
            unpaired: when(self.0 % 8 == UNPAIRED),
            reads: when(self.0 & READ != 0),
            writes: when(self.writes()),
            hits: when(self.is_hit()),
            misses: when(self.is_miss()),
            errors: when(self.is_error()),
            redirects: when(self.is_redirect()),
            ..Counts::default()
        }
    }
}

/// One command, or one use of a key.
#[derive(Clone, Copy)]
pub struct Mark {
    pub request_bytes: u64,
    pub reply_bytes: u64,
    pub time_us: u64,
    /// Zero if it is unknown.
    pub server_ns: u64,
    pub latency: Latency,
    pub class: Class,
}

/// A latency in microseconds with its bucket at one and at two significant digits. Bucket 0 is for the untimed.
#[derive(Clone, Copy, Default)]
pub struct Latency {
    micros: u64,
    buckets: [u16; 2],
}

impl Latency {
    #[inline(always)]
    pub fn new(micros: Option<u64>) -> Latency {
        let Some(micros) = micros.map(|micros| micros.min(LARGEST)) else { return Latency::default() };
        let bucket = |bits: u32| {
            let shift = (micros | 1 << (bits - 1)).ilog2() + 1 - bits;
            (1 + (u64::from(shift) << (bits - 1)) + (micros >> shift)) as u16
        };
        Latency { micros, buckets: [bucket(kept_bits(1)), bucket(kept_bits(2))] }
    }

    #[inline(always)]
    pub fn micros(self) -> Option<u64> {
        (self.buckets[0] != 0).then_some(self.micros)
    }
}

impl Mark {
    #[inline(always)]
    pub fn of(exchange: &Exchange, writes: Option<bool>) -> Mark {
        Mark::with_latency(exchange, writes, Latency::new(exchange.prompt_latency_us()))
    }

    #[inline(always)]
    pub fn with_latency(exchange: &Exchange, writes: Option<bool>, latency: Latency) -> Mark {
        Mark {
            request_bytes: exchange.request.bytes,
            reply_bytes: exchange.answer.map_or(0, |answer| answer.bytes),
            time_us: latency.micros,
            server_ns: exchange.server_ns(),
            latency,
            class: Class::new(exchange.answer.map(|answer| answer.outcome), exchange.grade, writes),
        }
    }

    #[inline(always)]
    pub fn bytes(&self) -> u64 {
        self.request_bytes + self.reply_bytes
    }
}

/// A maximum seldom rises, and a branch is half the work of storing it each time.
#[inline(always)]
fn raise(most: &mut u64, value: u64) {
    if value > *most {
        *most = value;
    }
}

#[derive(Clone, Default)]
pub struct Buckets<const DIGITS: u8> {
    counts: Vec<u64>,
    max: u64,
}

impl<const DIGITS: u8> Buckets<DIGITS> {
    #[inline(always)]
    pub fn add(&mut self, latency: Latency) {
        let bucket = usize::from(latency.buckets[usize::from(DIGITS) - 1]);
        raise(&mut self.max, latency.micros);
        match self.counts.get_mut(bucket) {
            Some(count) => *count += 1,
            None => self.grow_to(bucket + 1)[bucket] += 1,
        }
    }

    #[cold]
    fn grow_to(&mut self, length: usize) -> &mut [u64] {
        self.counts.reserve_exact(length.next_multiple_of(32).saturating_sub(self.counts.len()));
        self.counts.resize(length.next_multiple_of(32).max(self.counts.len()), 0);
        &mut self.counts
    }

    pub fn distribution(&self) -> Distribution<DIGITS> {
        let middle = |bucket: u64| {
            let shift = (bucket >> (kept_bits(DIGITS) - 1)).saturating_sub(1);
            ((bucket - (shift << (kept_bits(DIGITS) - 1))) << shift) + (1 << shift) / 2
        };
        let timed = self.counts.iter().skip(1).zip(0..).filter(|(count, _)| **count > 0);
        Distribution::of(timed.map(|(&count, bucket)| (middle(bucket), count)), self.max)
    }
}

impl<const DIGITS: u8> Merge for Buckets<DIGITS> {
    fn absorb(&mut self, other: &Self) {
        self.grow_to(other.counts.len()).iter_mut().zip(&other.counts).for_each(|(ours, theirs)| *ours += theirs);
        self.max = self.max.max(other.max);
    }
}

#[derive(Clone, Default)]
pub struct Tally<const DIGITS: u8> {
    request_bytes: u64,
    reply_bytes: u64,
    time_us: u64,
    metered: u64,
    server_ns: u64,
    largest_reply: u64,
    latency: Buckets<DIGITS>,
    /// The hits and misses of commands with several keys, which have no one outcome.
    lookups: [u64; 2],
    classes: [u64; CLASSES],
}

impl<const DIGITS: u8> Tally<DIGITS> {
    #[inline(always)]
    pub fn add(&mut self, mark: &Mark) {
        self.classes[usize::from(mark.class.0)] += 1;
        self.request_bytes += mark.request_bytes;
        self.reply_bytes += mark.reply_bytes;
        self.time_us += mark.time_us;
        self.metered += u64::from(mark.server_ns > 0);
        self.server_ns += mark.server_ns;
        raise(&mut self.largest_reply, mark.reply_bytes);
        self.latency.add(mark.latency);
    }

    pub fn add_unpaired_replies(&mut self, bytes: u64) {
        self.reply_bytes += bytes;
    }

    pub fn count_of(&self, is_it: fn(Class) -> bool) -> u64 {
        self.classes.iter().zip(0..).filter(|&(_, class)| is_it(Class(class))).map(|(count, _)| count).sum()
    }

    pub fn add_lookups(&mut self, [hits, misses]: [u64; 2]) {
        self.lookups = [self.lookups[0] + hits, self.lookups[1] + misses];
    }

    pub fn usage(&self) -> Usage<Distribution<DIGITS>> {
        let Tally { request_bytes, reply_bytes, time_us, metered, server_ns, lookups: [hits, misses], .. } = *self;
        let mut counts =
            Counts { request_bytes, reply_bytes, time_us, metered, server_ns, hits, misses, ..Counts::default() };
        self.classes.iter().zip(0..).for_each(|(&count, class)| counts += Class(class).counts(count));
        Usage { counts, largest_reply: self.largest_reply, latency: self.latency.distribution() }
    }

    pub fn heap_bytes(&self) -> usize {
        8 * self.latency.counts.capacity()
    }
}

impl<const DIGITS: u8> Counted for Tally<DIGITS> {
    fn count(&self) -> u64 {
        self.classes.iter().sum()
    }
}

impl<const DIGITS: u8> Merge for Tally<DIGITS> {
    fn absorb(&mut self, other: &Self) {
        self.classes.iter_mut().zip(other.classes).for_each(|(ours, theirs)| *ours += theirs);
        self.request_bytes += other.request_bytes;
        self.reply_bytes += other.reply_bytes;
        self.time_us += other.time_us;
        self.metered += other.metered;
        self.server_ns += other.server_ns;
        self.largest_reply = self.largest_reply.max(other.largest_reply);
        self.latency.absorb(&other.latency);
        self.add_lookups(other.lookups);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn same_as_recording<const DIGITS: u8>() {
        let mut buckets = Buckets::<DIGITS>::default();
        let mut direct = Distribution::<DIGITS>::default();
        let mut random = fastrand::Rng::with_seed(1);
        for value in (0..600).chain((0..5000).map(|_| random.u64(..) >> random.u32(24..64))) {
            buckets.add(Latency::new(Some(value)));
            buckets.add(Latency::new(None));
            direct.record(value);
        }
        assert_eq!((buckets.distribution().values(), buckets.max), (direct.values(), direct.max()));
    }

    #[test]
    fn buckets_are_the_histogram_s_own() {
        same_as_recording::<1>();
        same_as_recording::<2>();
    }
}
