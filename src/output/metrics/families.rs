//! The metrics' names, types and help.

use crate::analysis::summary::Distribution;
use prometheus_client::encoding::{EncodeMetric, MetricEncoder, NoLabelSet};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::{MetricType, TypedMetric, gauge};
use prometheus_client::registry::Registry;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex};

const BOUNDS_US: [u64; 14] =
    [50, 100, 250, 500, 1000, 2500, 5000, 10_000, 25_000, 50_000, 100_000, 250_000, 1_000_000, 10_000_000];

pub type Labels = Vec<(&'static str, String)>;
type Labelled<Metric> = Family<Labels, Metric>;
type Seconds = Counter<f64, AtomicU64>;
type Gauge = gauge::Gauge<f64, AtomicU64>;

macro_rules! families {
    ($($name:ident: $metric:ty = $help:literal,)*) => {
        #[derive(Default)]
        pub struct Families { $(pub $name: $metric,)* }

        impl Families {
            /// A metric is named `resptap_` and its field, with `_total` after a counter.
            pub fn registry(&self) -> Registry {
                let mut registry = Registry::with_prefix("resptap");
                $(registry.register(stringify!($name), $help, self.$name.clone());)*
                registry
            }
        }
    };
}

families! {
    commands: Labelled<Counter> = "Requests seen",
    request_bytes: Labelled<Counter> = "RESP bytes of requests",
    reply_bytes: Labelled<Counter> = "RESP bytes of paired replies",
    errors: Labelled<Counter> = "Error replies by code",
    latency_seconds: Labelled<Latency> = "From a request's last byte to its reply's first, without commands that block",
    command_latency_seconds: Labelled<Latency> = "The same by command, with those that block",
    pattern_uses: Labelled<Counter> = "Uses of the keys of a pattern",
    pattern_bytes: Labelled<Counter> = "Request and reply bytes of a pattern",
    pattern_hits: Labelled<Counter> = "Reads of a pattern that found a value",
    pattern_misses: Labelled<Counter> = "Reads of a pattern that found none",
    pattern_latency_seconds: Labelled<Latency> = "Latency of the uses of a pattern",
    busy_share: Labelled<Gauge> = "An estimate of the part of the last five seconds in which the server worked",
    server_time_seconds: Labelled<Seconds> = "An estimate of the time that the server worked, where that is known",
    command_server_time_seconds: Labelled<Seconds> = "The same by command",
    pattern_server_time_seconds: Labelled<Seconds> = "The same by pattern",
    top_key_share: Gauge = "The busiest key's share of the last five seconds",
    top_slot_share: Gauge = "The busiest slot's share of the last five seconds",
    top_key_rate: Labelled<Gauge> = "Uses a second of the busiest keys, with --export-top-keys",
    findings_active: Labelled<Gauge> = "Findings that are going on",
    packets: Counter = "Packets captured",
    dropped_packets: Counter = "Packets that the kernel dropped because resptap fell behind",
    gaps: Counter = "Holes in the captured streams",
    missing_bytes: Counter = "Bytes in those holes",
    unpaired_commands: Counter = "Requests whose reply is unknown",
    clock_steps: Counter = "Times that the system's clock was set",
    sample_ratio: Gauge = "The share of connections watched. Below 1, divide counters by it for an estimate",
    resident_memory_bytes: Gauge = "Resident memory of resptap",
}

/// A histogram that takes in whole distributions. The library's own takes one value at a time.
#[derive(Clone, Debug, Default)]
pub struct Latency(Arc<Mutex<Buckets>>);

#[derive(Debug, Default)]
struct Buckets {
    /// The last is beyond all bounds.
    counts: [u64; BOUNDS_US.len() + 1],
    seconds: f64,
}

impl Latency {
    pub fn add<const DIGITS: u8>(&self, latency: &Distribution<DIGITS>) {
        let mut buckets = self.0.lock().expect("no holder panics");
        for (micros, times) in latency.values() {
            buckets.counts[BOUNDS_US.partition_point(|&bound| bound < micros)] += times;
            buckets.seconds += micros as f64 * times as f64 / 1e6;
        }
    }
}

impl TypedMetric for Latency {
    const TYPE: MetricType = MetricType::Histogram;
}

impl EncodeMetric for Latency {
    fn encode(&self, mut encoder: MetricEncoder) -> std::fmt::Result {
        let Buckets { counts, seconds } = *self.0.lock().expect("no holder panics");
        let bounded: Vec<_> = BOUNDS_US.iter().map(|&bound| bound as f64 / 1e6).zip(counts).collect();
        encoder.encode_histogram::<NoLabelSet>(seconds, counts.iter().sum(), &bounded, None)
    }

    fn metric_type(&self) -> MetricType {
        Self::TYPE
    }
}
