//! Every threshold of the diagnosis, with its reason. `docs/findings.md` lists them for users.

use crate::time::{MILLISECOND, Nanos, SECOND};

/// The values from which a finding is a warning, and from which it is critical. Below both it is a notice.
pub type Levels = [f64; 2];

/// A capture is near idle below this mean rate, this peak rate and this bandwidth. Nothing is wrong with it yet.
pub const IDLE_MEAN_RATE: f64 = 20.0;
pub const IDLE_PEAK_COMMANDS: u64 = 100;
pub const IDLE_BYTES_PER_SECOND: f64 = 100e3;

/// Under Zipf's law the first of a thousand keys gets 13%, so ordinary skew stays below a quarter.
pub const HOT_SHARE: f64 = 0.25;
/// One core serves about 100,000 plain commands a second. A key that takes a tenth of that matters at any skew.
pub const HEAVY_RATE: f64 = 10_000.0;
pub const HEAVY_SHARE: f64 = 0.15;
/// Fewer uses in a second give no reliable share, and no load worth the name.
pub const HOT_USES: u64 = 100;
/// One pipeline can fill one second of a quiet server. Heat must last, or fill a third of the capture, or be heavy.
pub const LASTING_SECONDS: f64 = 1.5;
/// Uses a second of a key, a slot or a node.
pub const LOAD_LEVELS: Levels = [500.0, HEAVY_RATE];
/// A key explains its slot, and a tag its slot, from half of its load on.
pub const EXPLAINS: f64 = 0.5;
/// A tag with fewer keys is one entity's, as tags should be.
pub const WIDE_TAG_KEYS: u64 = 8;
/// A stripe should take half of what makes a key hot.
pub const STRIPE_SHARE: f64 = HOT_SHARE / 2.0;
pub const IMBALANCE: f64 = 3.0;
/// Slots are moved until the busiest node is within this factor of the mean. The last tenth takes hundreds of moves.
pub const EVEN: f64 = 1.1;

/// A smaller value fits a few packets. Up to `HUGE_BYTES` it must also dwarf the server's other commands.
pub const BIG_BYTES: u64 = 10_000;
pub const HUGE_BYTES: u64 = 100_000;
pub const BIG_FACTOR: f64 = 10.0;
/// Redis itself stops packing a collection at 128 or 512 elements; twice that is no small record any more.
pub const BIG_ELEMENTS: u32 = 1000;
pub const BIG_SHARE: f64 = 0.2;
/// One download on a quiet server is no incident. It takes this much, or `BIG_SHARE` of the capture and a tenth of it.
pub const BIG_TOTAL_BYTES: u64 = 10_000_000;
/// Bytes a second: about a hundredth and a half of a gigabit link.
pub const BANDWIDTH_LEVELS: Levels = [1e6, 50e6];

/// Two or three workers miss a cold key together all the time.
pub const HERD_CONNECTIONS: usize = 8;
pub const HERD_REFILLS: u64 = 3;
/// Misses further apart are not together, and a later write is no refill.
pub const HERD_GAP: Nanos = SECOND;
pub const REFILL_PATIENCE: Nanos = 10 * SECOND;
/// Redundant refills, each of which was work for the database behind the cache.
pub const REFILL_LEVELS: Levels = [10.0, 1000.0];

/// Keys that expire in one second, and how many times the pattern's usual flow that must be.
pub const EXPIRING_KEYS: u64 = 500;
pub const EXPIRY_FACTOR: f64 = 5.0;
/// Locks and rate limits are meant to go quickly, and nothing refills them.
pub const SHORTEST_TTL_MS: u64 = 5000;
/// The jitter that is advised, as a share of the TTL.
pub const JITTER: f64 = 0.2;
pub const EXPIRY_LEVELS: Levels = [1000.0, 100_000.0];

/// Writes to one pattern in a second, and how many times its usual rate that must be.
pub const BURST_WRITES: u64 = 1000;
pub const BURST_FACTOR: f64 = 5.0;
/// The server must feel it: its whole load rises by this factor.
pub const BURST_SERVER_FACTOR: f64 = 1.5;
/// A paced batch may add this share of the server's usual load.
pub const BATCH_ALLOWANCE: f64 = 0.25;
pub const BURST_LEVELS: Levels = [5000.0, 50_000.0];

/// Two and a half times Redis's own default for a slow command, and beyond a scheduler's hiccup.
pub const STALL: Nanos = 25 * MILLISECOND;
/// Without a command to blame, a busy host can be the cause of a short silence.
pub const UNEXPLAINED_STALL: Nanos = 50 * MILLISECOND;
/// One silent connection may be the network's fault. It takes this many, or this many separate sends.
pub const STALLED_CONNECTIONS: usize = 3;
pub const STALLED_SENDS: usize = 6;
/// Requests that arrive together take about this long each to run, and that is work, not a stall.
pub const WORK_PER_COMMAND: Nanos = 10_000;
/// A command that was this often quick is blamed only if it was the very first to wait.
pub const ROUTINE_RUNS: u32 = 50;
/// The longest stall, in seconds. Clients commonly time out at one.
pub const STALL_LEVELS: Levels = [0.05, 1.0];

/// A client that hangs up sooner never meant to wait for the reply.
pub const TIMEOUT: Nanos = 5 * MILLISECOND;
pub const RETRY_PATIENCE: Nanos = 10 * SECOND;
/// A restarted process abandons a few requests, and repeats none.
pub const RETRIES: u64 = 20;
pub const RETRY_LEVELS: Levels = [RETRIES as f64, 1000.0];

/// A client library may spend five commands on greeting, so this leaves a handful for work.
pub const FEW_COMMANDS: u64 = 10;
pub const SHORT_LIFE: Nanos = 2 * SECOND;
/// Health checks and cron jobs stay well below this many short connections a second, and in all.
pub const CHURN_RATE: u64 = 20;
pub const CHURN_TOTAL: u64 = 50;
/// A host has about 28,000 ports, each busy for a minute after use, so it runs dry near 470 a second.
pub const CHURN_LEVELS: Levels = [50.0, 450.0];

/// A client with a working slot map gets one `MOVED` and then reloads it.
pub const STALE_REDIRECTS: u64 = 50;
pub const STALE_SHARE: f64 = 0.05;
pub const REDIRECT_LEVELS: Levels = [50.0, 5000.0];

/// Whether so many uses, of a whole in so many seconds, make a key or a slot hot.
pub fn is_hot(uses: u64, whole: u64, seconds: f64) -> bool {
    let share = crate::units::share(uses, whole);
    uses >= HOT_USES && (share >= HOT_SHARE || share >= HEAVY_SHARE && uses as f64 >= HEAVY_RATE * seconds)
}
