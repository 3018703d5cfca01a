//! The uses of keys that have no histogram yet. Nearly all fit in sixteen bytes.

use super::access::Access;
use super::peers::RouteId;
use super::tally::{Class, Latency, Mark};
use super::verbs::Verb;
use crate::decode::reserve;

/// In bits, from the lowest: the class, whether it is metered, and the three [`Figures`].
const WIDTHS: [u32; 5] = [5, 1, 16, 18, 24];

/// The request's bytes, the reply's, and the latency plus one.
type Figures = [u64; 3];

#[derive(Default)]
pub struct Samples {
    packed: Vec<Packed>,
    /// Those whose figures do not fit.
    wide: Vec<(Packed, Figures)>,
}

#[derive(Clone, Copy)]
struct Packed {
    entry: u32,
    route: RouteId,
    verb: Verb,
    fields: u64,
}

#[derive(Clone, Copy)]
pub struct Sample<'a>(&'a Packed, Option<&'a Figures>);

impl Samples {
    pub fn len(&self) -> usize {
        self.packed.len() + self.wide.len()
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.packed[..]) + size_of_val(&self.wide[..])
    }

    #[inline]
    pub fn reserve(&mut self, more: usize) {
        reserve(&mut self.packed, more);
    }

    #[inline(always)]
    pub fn push(&mut self, entry: u32, access: &Access) {
        let mark = &access.mark;
        let figures = [mark.request_bytes, mark.reply_bytes, mark.latency.micros().map_or(0, |micros| micros + 1)];
        let fields = [mark.class.number().into(), (mark.server_ns > 0).into(), figures[0], figures[1], figures[2]];
        let excess = (2..5).fold(0, |excess, place| excess | fields[place] >> WIDTHS[place]);
        let fields = (0..5).rfold(0, |packed, place| packed << WIDTHS[place] | fields[place]);
        let packed = Packed { entry, route: access.route, verb: Verb::of(&access.exchange.request), fields };
        if excess == 0 { self.packed.push(packed) } else { self.wide.push((packed, figures)) }
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = Sample<'_>> {
        let wide = self.wide.iter().map(|(packed, figures)| Sample(packed, Some(figures)));
        self.packed.iter().map(|packed| Sample(packed, None)).chain(wide)
    }

    /// Keeps those that are given the number of an entry, and room for so many more.
    #[inline]
    pub fn renumber(&mut self, slack: usize, mut entry_of: impl FnMut(Sample) -> Option<u32>) {
        self.packed.retain_mut(|it| entry_of(Sample(it, None)).map(|entry| it.entry = entry).is_some());
        self.wide
            .retain_mut(|(it, figures)| entry_of(Sample(it, Some(figures))).map(|entry| it.entry = entry).is_some());
        self.packed.shrink_to(self.packed.len() + slack);
        self.wide.shrink_to_fit();
    }
}

impl Sample<'_> {
    #[inline(always)]
    fn field(self, place: usize) -> u64 {
        self.0.fields >> WIDTHS[..place].iter().sum::<u32>() & ((1 << WIDTHS[place]) - 1)
    }

    #[inline(always)]
    pub fn entry(self) -> u32 {
        self.0.entry
    }

    #[inline(always)]
    pub fn class(self) -> Class {
        Class::numbered(self.field(0) as u8)
    }

    /// The mark lacks the two times, which are in the key's weights.
    #[inline(always)]
    pub fn unpacked(self) -> (Mark, RouteId, Verb) {
        let [request_bytes, reply_bytes, latency] =
            self.1.copied().unwrap_or([self.field(2), self.field(3), self.field(4)]);
        let latency = Latency::new(latency.checked_sub(1));
        let mark =
            Mark { request_bytes, reply_bytes, time_us: 0, server_ns: self.field(1), latency, class: self.class() };
        (mark, self.0.route, self.0.verb)
    }
}
