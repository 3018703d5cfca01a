//! The tables of a summary as they are saved. Users' files hold these names, so none is ever changed or removed.
//!
//! A field may be added as an `Option`, with no new version: it is nil in older files, and older releases skip it. If
//! nil means unknown, as for a counter, the working field is an `Option` too.

use super::containers::{Histogram, Series, Spans, Top};
use super::keys::Keys;
use super::stored::{ServerTime, SlotNumber, Stored, or_empty, table};
use super::usage::{FineUsage, Usage};
use crate::analysis::{pattern, summary};
use crate::capture;
use std::collections::{BTreeMap, BTreeSet};

type ByName = BTreeMap<String, u64>;

table! {
    Summary for summary::Summary {
        spans: Spans,
        selection: Option<String>,
        quality: Quality,
        grades: Grades,
        keys_lost: Option<u64>,
        commands: BTreeMap<String, FineUsage>,
        servers: BTreeMap<String, Server>,
        proxies: Option<BTreeMap<String, Proxy>>,
        clients: Top<Client>,
        keys: Keys,
        patterns: BTreeMap<String, Pattern>,
        rules: Rules,
        flows: Option<Vec<(Way, Flow)>>,
        slots: BTreeMap<String, BTreeMap<SlotNumber, Load>>,
        owners: BTreeMap<SlotNumber, (i64, String)>,
        cross_slot: ByName,
        cluster_refusals: Option<BTreeMap<String, ClusterRefusals>>,
        tags: Top<Tag>,
        scripts: Top<Usage>,
        channels: Top<Channel>,
        channel_shapes: Option<BTreeMap<String, Channel>>,
        errors: Top<ByName>,
        slowest: Vec<Slow>,
        timeline: Series<Moment>,
        seconds: Series<u64>,
        sizes: Option<Sizes>,
        hidden_slots: Option<BTreeSet<String>>,
    }

}

table! {
    Quality for capture::Quality {
        counters: Counters,
        dropped_packets: Option<u64>,
        sample: Option<Sample>,
        commands_squared: f64,
        limits_passed: BTreeMap<capture::Limit, u64>,
        tls: Option<BTreeMap<capture::Tls, u64>>,
        circumstances: Option<Vec<capture::Circumstance>>,
        other_ports: Vec<u16>,
        unreadable: Option<Vec<String>>,
        has_giant_packets: Option<bool>,
        interruptions: Vec<String>,
    }
}

or_empty!(BTreeMap<capture::Tls, u64>: BTreeMap<capture::Tls, u64>);

or_empty!(BTreeSet<capture::Circumstance>: Vec<capture::Circumstance>);

table! {
    Counters for capture::Counters {
        packets: u64,
        truncated_packets: u64,
        unreadable_packets: u64,
        duplicate_packets: u64,
        retransmissions: u64,
        clock_steps: u64,
        missing_bytes: u64,
        gaps: u64,
        unattributed_bytes: u64,
        malformed_frames: u64,
        pairing_corrections: u64,
        connections: u64,
        late_connections: u64,
        one_way_connections: u64,
        client_side_connections: u64,
        tls_connections: u64,
        other_connections: u64,
        gossip_connections: u64,
        replication_connections: u64,
        replication_bytes: u64,
        pushes: u64,
        push_bytes: u64,
    }
}

table! { Sample for capture::Sample { share: f64, } where |it| it.share > 0.0 && it.share <= 1.0 }

table! { Grades for summary::Grades { exact: u64, inferred: u64, unpaired: u64, } }

table! {
    Server for summary::Server {
        watched: Option<Spans>,
        usage: FineUsage,
        commands: ByName,
        connections: u64,
        refused: u64,
        busy: Option<Busy>,
    }
}

table! { ClusterRefusals for summary::ClusterRefusals { unsupported: u64, clients: Top<u64>, } }

or_empty!(BTreeMap<String, summary::ClusterRefusals>: BTreeMap<String, ClusterRefusals>);

table! { Proxy for summary::Proxy { commands: u64, added: Histogram, } }

or_empty!(BTreeMap<String, summary::Proxy>: BTreeMap<String, Proxy>);

table! {
    Busy for summary::Busy {
        course: Series<u64>,
        seconds: Series<u64>,
        unsure_ns: Option<ServerTime>,
        handshakes: Option<u64>,
        doubts: ByName,
    }
}

impl Stored<summary::Busy> for Option<Busy> {
    fn store(busy: &summary::Busy) -> Self {
        Some(Busy::store(busy))
    }

    fn restore(self) -> anyhow::Result<summary::Busy> {
        self.map_or_else(|| Ok(summary::Busy::new()), Busy::restore)
    }
}

table! {
    Client for summary::Client {
        usage: Usage,
        connections: u64,
        names: Vec<String>,
        libraries: Vec<String>,
        library_versions: Vec<String>,
    }
}

table! {
    Pattern for summary::Pattern {
        usage: Usage,
        keys: Distinct,
        top: Option<(u64, String)>,
        repeats: Option<u64>,
        after_kin: Option<u64>,
        stored: Option<u64>,
        stored_with_ttl: Option<u64>,
    }
}

table! {
    Distinct for summary::Distinct {
        added: u64,
        is_estimate: bool,
        registers: Vec<u8>,
    }
    where |it| [0, summary::Distinct::REGISTERS].contains(&it.registers.len())
}

table! { Rules for pattern::Rules { given: Vec<String>, folds: BTreeMap<String, Fold>, } }

table! { Fold for pattern::Fold { all_but: Option<Vec<String>>, stems: Vec<String>, identifiers: bool, prefixes: Option<Vec<String>>, } }

table! {
    Load for summary::Load {
        count: u64,
        redirects: u64,
        repeats: Option<u64>,
        bytes: u64,
        time_us: u64,
        server_ns: Option<ServerTime>,
    }
}

table! { Tag for summary::Tag { load: Load, slot: SlotNumber, } }

table! {
    Channel for summary::Channel {
        publishes: u64,
        subscribes: u64,
        bytes: u64,
        followed: Option<u64>,
        deliveries: Option<u64>,
        delivered_bytes: Option<u64>,
    }
}

or_empty!(BTreeMap<String, summary::Channel>: BTreeMap<String, Channel>);

table! {
    Way for summary::Way {
        host: String,
        application: Option<String>,
        is_library: bool,
        command: String,
        script: Option<String>,
        pattern: Option<String>,
    }
}

table! { Flow for summary::Flow { commands: u64, uses: u64, bytes: u64, server_ns: Option<ServerTime>, } }

impl Stored<summary::Flows> for Option<Vec<(Way, Flow)>> {
    fn store(flows: &summary::Flows) -> Self {
        Some(flows.iter().map(|(way, flow)| (Way::store(way), Flow::store(flow))).collect())
    }

    fn restore(self) -> anyhow::Result<summary::Flows> {
        self.into_iter().flatten().map(Stored::restore).collect()
    }
}

table! { Moment for summary::Moment { commands: u64, bytes: u64, errors: u64, latency: Histogram, } }

table! {
    Sizes for summary::Sizes {
        request_bytes: Histogram,
        reply_bytes: Histogram,
        elements: Histogram,
        ttl_ms: Histogram,
    }
}

table! {
    Slow for summary::Slow {
        latency_us: u64,
        time: i64,
        client: String,
        server: String,
        command: String,
        key: Option<String>,
        key_count: u32,
        request_bytes: u64,
        reply_bytes: u64,
    }
}
