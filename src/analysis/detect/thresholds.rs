//! The thresholds that several detectors share, each with its reason. A detector's own stand in its file.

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
/// Busy shares. From the first on, a request waits more than twice as long as it runs.
pub const CROWDED_LEVELS: Levels = [0.7, 0.9];
/// A value of this size is large on any server, and takes time to copy.
pub const HUGE_BYTES: u64 = 100_000;

/// Whether so many uses, of a whole in so many seconds, make a key or a slot hot.
pub fn is_hot(uses: u64, whole: u64, seconds: f64) -> bool {
    let share = crate::units::share(uses, whole);
    uses >= HOT_USES && (share >= HOT_SHARE || share >= HEAVY_SHARE && uses as f64 >= HEAVY_RATE * seconds)
}

/// Bytes a second: about a tenth and a half of a gigabit link.
pub const BANDWIDTH_LEVELS: Levels = [10e6, 50e6];

/// A server is out of balance with so many times the mean load of the others.
pub const IMBALANCE: f64 = 3.0;
