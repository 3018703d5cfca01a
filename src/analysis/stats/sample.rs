//! One use of a key, in sixteen bytes.

use super::access::Access;
use super::peers::RouteId;
use super::tally::{Class, Latency, Mark};
use super::verbs::Verb;

/// In bits, from the lowest: the class, whether it is metered, the request's bytes, the reply's, and the latency.
const WIDTHS: [u32; 5] = [5, 1, 16, 18, 24];

#[derive(Clone, Copy)]
pub struct Sample {
    pub entry: u32,
    pub route: RouteId,
    pub verb: Verb,
    fields: u64,
}

impl Sample {
    /// None if a figure does not fit.
    #[inline(always)]
    pub fn new(entry: u32, access: &Access) -> Option<Sample> {
        let mark = &access.mark;
        let latency = mark.latency.micros().map_or(0, |micros| micros + 1);
        let fields =
            [mark.class.number().into(), (mark.server_ns > 0).into(), mark.request_bytes, mark.reply_bytes, latency];
        let excess = (2..5).fold(0, |excess, place| excess | fields[place] >> WIDTHS[place]);
        let fields = (0..5).rfold(0, |packed, place| packed << WIDTHS[place] | fields[place]);
        (excess == 0).then(|| Sample { entry, route: access.route, verb: Verb::of(&access.exchange.request), fields })
    }

    #[inline(always)]
    fn field(&self, place: usize) -> u64 {
        self.fields >> WIDTHS[..place].iter().sum::<u32>() & ((1 << WIDTHS[place]) - 1)
    }

    #[inline(always)]
    pub fn class(&self) -> Class {
        Class::numbered(self.field(0) as u8)
    }

    /// Without the two times, which are in the key's weights.
    #[inline(always)]
    pub fn mark(&self) -> Mark {
        Mark {
            class: self.class(),
            server_ns: self.field(1),
            request_bytes: self.field(2),
            reply_bytes: self.field(3),
            latency: Latency::new(self.field(4).checked_sub(1)),
            time_us: 0,
        }
    }
}
