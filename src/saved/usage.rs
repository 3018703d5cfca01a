//! What the rows of most tables hold.

use super::containers::Histogram;
use super::stored::{ServerTime, Stored, table};
use crate::analysis::summary;

table! {
    Counts for summary::Counts {
        count: u64,
        unpaired: u64,
        reads: u64,
        writes: u64,
        hits: u64,
        misses: u64,
        errors: u64,
        redirects: u64,
        request_bytes: u64,
        reply_bytes: u64,
        time_us: u64,
        metered: Option<u64>,
        server_ns: Option<ServerTime>,
    }
    where |it| it.unpaired <= it.count && it.metered <= it.count
}

table! { Usage for summary::Usage<summary::Coarse> { counts: Counts, largest_reply: u64, latency: Histogram, } }

table! { FineUsage for summary::Usage<summary::Fine> { counts: Counts, largest_reply: u64, latency: Histogram, } }
