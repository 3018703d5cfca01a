//! How far the capture can be trusted, and what to change for a better one.

use crate::analysis::Analysis;
use crate::analysis::summary::{Grades, Summary};
use crate::capture::{Counters, Limit, Sample, Tls};
use crate::units::{self, counted, share};
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

/// So large a share of the commands could hide a finding.
const MANY: f64 = 0.1;

#[derive(Debug, Serialize)]
pub struct Trust {
    pub dropped_packets: Option<u64>,
    #[serde(flatten)]
    pub counters: Counters,
    pub exchanges: Grades,
    pub paired_share: Option<f64>,
    /// Set if only a sample of the connections was watched.
    pub estimate: Option<Estimate>,
    pub limits_passed: BTreeMap<Limit, u64>,
    pub tls: BTreeMap<Tls, u64>,
    /// `packets` are then records of reads, writes and the like.
    pub is_probed: bool,
    pub notes: Vec<String>,
    /// What no finding could have been about, and why.
    pub blind_spots: Vec<String>,
    /// The kinds of finding of which nothing is known.
    #[serde(skip)]
    pub unjudged: BTreeSet<String>,
}

/// All commands, judged from a sample, with two standard errors.
#[derive(Debug, Serialize)]
pub struct Estimate {
    pub sample_share: f64,
    pub commands: u64,
    pub commands_error: u64,
}

impl Trust {
    pub(super) fn new(analysis: &Analysis, unjudged: BTreeSet<String>, top: usize) -> Self {
        let summary = analysis.shown();
        let quality = &summary.quality;
        let grades = summary.grades;
        let commands = grades.exact + grades.inferred + grades.unpaired;
        let mut notes: Vec<_> = quality
            .interruptions
            .iter()
            .map(|reason| format!("{reason}. The report covers what came before."))
            .collect();
        if commands == 0 {
            notes.push(why_empty(summary));
            notes.extend(server_names(analysis));
        }
        let estimate = quality.sample.map(|Sample { share }| Estimate {
            sample_share: share,
            commands: (commands as f64 / share) as u64,
            commands_error: (2.0 * ((1.0 - share) * quality.commands_squared).sqrt() / share).ceil() as u64,
        });
        notes.extend(estimate.iter().map(|it| format!("ESTIMATES: only {} of the connections were watched. Counts and rates are theirs, and shares and latencies are estimates. In all there were about {} commands (±{}).", units::percent(it.sample_share), units::count(it.commands), units::count(it.commands_error))));
        notes.extend(advice(summary));
        notes.extend(super::unseen::notes(quality, commands > 0));
        notes.extend(super::busy::why_unknown(analysis));
        notes.extend(super::busy::on_module_threads(&analysis.whole));
        notes.extend(on_redaction(analysis).map(str::to_owned));
        notes.extend(unjudged.iter().map(|kind| left_out(kind)));
        if let unlisted @ 1.. = summary.keys.unlisted[0]
            && summary.keys.rows.len() < top
        {
            notes.push(format!(
                "Only {} are listed. No other key was used more than {}.",
                counted(summary.keys.rows.len() as u64, "key"),
                counted(unlisted, "time")
            ));
        }
        notes.extend(
            quality
                .limits_passed
                .iter()
                .map(|(&limit, &times)| format!("{}: {}.", counted(times, "time"), consequence(limit))),
        );
        Trust {
            dropped_packets: quality.dropped_packets,
            counters: quality.counters,
            exchanges: grades,
            paired_share: (commands > 0).then(|| share(commands - grades.unpaired, commands)),
            estimate,
            limits_passed: quality.limits_passed.clone(),
            tls: quality.tls.clone(),
            is_probed: quality.is_probed(),
            notes,
            blind_spots: blind_spots(analysis),
            unjudged,
        }
    }
}

fn blind_spots(analysis: &Analysis) -> Vec<String> {
    let whole = &analysis.whole;
    let counts = whole.totals().counts;
    let [lost, unpaired] = [whole.keys_lost, whole.grades.unpaired].map(|part| share(part, counts.count));
    // Older summaries do not count lost keys.
    let has_no_keys = whole.patterns.is_empty() && whole.quality.counters.truncated_packets > 0 && lost == 0.0;
    let unwatched = analysis.unwatched_kinds.iter();
    [
        (
            lost >= MANY,
            format!(
                "The keys of {} of the commands were cut off, which hides their heat and their size.",
                units::percent(lost)
            ),
        ),
        (has_no_keys, "The snap length may have cut off every key.".into()),
        (
            unpaired >= MANY,
            format!(
                "The replies to {} are unknown, which hides their errors, misses and stalls.",
                units::percent(unpaired)
            ),
        ),
        (
            unpaired < MANY && !whole.knows_server_time(),
            "Server time is unknown, which hides costly commands and saturation.".into(),
        ),
        (
            share(whole.quality.counters.unreadable_packets, whole.quality.counters.packets) >= MANY,
            format!("{}.", unreadable(whole)),
        ),
        (whole.quality.unread_tls() > 0, "What passed over TLS is unknown.".into()),
        (super::unseen::has_socket_clients(&whole.quality), "What passed over a Unix socket is unknown.".into()),
        (whole.quality.sample.is_some(), "Only a sample of the connections was watched.".into()),
        (
            unwatched.len() > 0,
            format!("An earlier release saved it, and did not look for {}.", units::some_of(unwatched, 4)),
        ),
    ]
    .into_iter()
    .filter_map(|(applies, spot)| (applies && counts.count > 0).then_some(spot))
    .collect()
}

pub fn left_out(kind: &str) -> String {
    format!("Another release of resptap noted '{kind}' in a way that this one cannot judge, so it is left out.")
}

pub fn why_empty(summary: &Summary) -> String {
    const UNIX_SOCKET: &str = "Check the interface and port; clients on a Unix socket show only with --probe.";
    let counters = &summary.quality.counters;
    let ports: Vec<_> = summary.quality.other_ports.iter().map(u16::to_string).collect();
    match &summary.selection {
        _ if counters.packets == 0 && summary.quality.is_probed() => {
            "No commands: the probed processes read and wrote nothing of Redis's.".into()
        }
        _ if counters.packets == 0 => format!("No commands: the capture holds no packets. {UNIX_SOCKET}"),
        Some(selection) if counters.connections > 0 => format!("No command matches {selection}."),
        _ if counters.one_way_connections > 0 && counters.one_way_connections == counters.connections => {
            "No commands: the capture holds Redis's replies, and not the requests.".into()
        }
        _ if summary.servers.values().any(|server| server.refused > 0) => {
            "No commands: connections were refused, or are idle.".into()
        }
        _ if counters.connections > 0 => "No commands: Redis connections were seen, and they are idle.".into(),
        _ if 2 * counters.unreadable_packets > counters.packets => {
            "No commands: most packets could not be read.".into()
        }
        _ if summary.quality.unread_tls() > 0 => "No commands: the traffic is encrypted.".into(),
        _ if counters.replication_connections + counters.gossip_connections > 0 => {
            format!("No commands: only servers talk to each other here. {UNIX_SOCKET}")
        }
        _ if counters.other_connections > 0 => {
            let ports = ports.join(", ");
            format!(
                "No commands: nothing showed the traffic on port {ports} to be Redis's. If it is, name the server's \
                 port with --port. {UNIX_SOCKET}"
            )
        }
        _ => format!("No commands: the capture holds no TCP data on the ports in question. {UNIX_SOCKET}"),
    }
}

/// For a filter that has matched none. Probes know a server by one name, whichever way its clients come in.
fn server_names(analysis: &Analysis) -> Option<String> {
    let servers = &analysis.whole.servers;
    let is_asked = analysis.shown().selection.as_ref()?.contains("--server");
    (is_asked && !servers.is_empty()).then(|| format!("For --server, there is {}.", units::some_of(servers.keys(), 4)))
}

fn unreadable(summary: &Summary) -> String {
    let quality = &summary.quality;
    let kinds = if quality.unreadable.is_empty() {
        String::new()
    } else {
        format!(": {}", units::some_of(&quality.unreadable, 4))
    };
    format!("{} could not be read{kinds}", counted(quality.counters.unreadable_packets, "packet"))
}

fn advice(summary: &Summary) -> impl Iterator<Item = String> {
    let it = summary.quality.counters;
    let dropped = summary.quality.dropped_packets.unwrap_or(0);
    let is_lossy = dropped > 0 || it.missing_bytes > 0 && it.truncated_packets == 0 && it.one_way_connections == 0;
    let is_probed = summary.quality.is_probed();
    let is_mostly = |connections: u64| 2 * connections > it.connections;
    [
        (it.truncated_packets > 0, format!("The snap length cut {} short. {}", counted(it.truncated_packets, "packet"), match summary.quality.has_giant_packets {
            true => "libpcap keeps at most 256 KiB of one: with BIG TCP, set gso_max_size and gro_max_size, also for ipv4, to 196608.",
            false => "Capture with tcpdump -s 0.",
        })),
        (is_lossy && is_probed && dropped == 0, "Probes could not copy some bytes, such as those of one buffer beyond 8 MiB. Any command inside them is missed.".into()),
        (dropped > 0 && is_probed, "The probes' records were not all taken in time, so counts are lower bounds. Use a larger ring: --buffer 256M --memory 512M.".into()),
        (is_lossy && !is_probed, "Packets were lost, so counts are lower bounds. Use a larger buffer (tcpdump -B 65536, resptap live --buffer 256M --memory 512M) or a narrower filter.".into()),
        (it.one_way_connections > 0 && is_mostly(10 * it.one_way_connections), format!(
            "{} showed one direction only. Capture both: filter on 'port', not 'dst port' or 'src port'. Behind a sidecar's redirect, add its port, such as 15001.",
            counted(it.one_way_connections, "connection")
        )),
        (is_mostly(it.client_side_connections) && !is_probed, "Captured on the clients' side, so latency includes the network.".into()),
        (it.unreadable_packets > 0, format!("{}.", unreadable(summary))),
        (it.malformed_frames > 0, format!("Bytes that are not RESP were skipped {}.", counted(it.malformed_frames, "time"))),
        (it.clock_steps > 0, format!("The clock jumped {}, so times of day are off, and in a file so are rates and any latency across a jump.", counted(it.clock_steps, "time"))),
        (summary.keys.are_bounded, match summary.keys.rows.values().map(|key| key.missed[0]).max() {
            Some(missed @ 1..) => format!(
                "Not every key was kept, so a key's figures are lower bounds: a count marked + can be up to {} higher.",
                units::count(missed)
            ),
            _ => "Not every key was kept, so the number of keys is an estimate. Those that are shown are exact.".into(),
        }),
    ]
    .into_iter()
    .filter_map(|(applies, note)| applies.then_some(note))
}

/// What a summary that the first release redacted can and cannot do.
pub fn on_redaction(analysis: &Analysis) -> Option<&'static str> {
    if analysis.is_half_redacted() {
        return Some(
            "Redacted by resptap 0.1.0, which left slots and some names readable. Add --redact before you share this.",
        );
    }
    analysis.has_older_names.then_some(
        "A summary was redacted by resptap 0.1.0, and some of its names cannot be matched with newer ones. Such a key, \
         pattern or finding has two names.",
    )
}

fn consequence(limit: Limit) -> &'static str {
    match limit {
        Limit::NestingDepth => "a reply nested deeper than 255 levels, and was left unpaired",
        Limit::KeyLength => "a key or script was longer than 1 MiB, and is unknown",
        Limit::KeysPerCommand => "a command had more than 32 MiB of keys, which are unknown",
        Limit::PendingRequests => "a connection had more unanswered requests than fit, and they were left unpaired",
        Limit::ReorderBuffer => "a hole in a stream was given up early for lack of memory",
        Limit::Fragments => "unfinished IP fragments were given up for lack of memory",
        Limit::Connections => "a connection was forgotten for lack of memory (see --memory)",
        Limit::TlsKeys => "a TLS key was missing after old ones had been forgotten for lack of memory (see --memory)",
        Limit::Other => "a limit of a newer resptap was passed",
    }
}
