//! How far a capture can be trusted, and what it holds besides client traffic.

use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

/// Declares a struct of `u64` counters that merge by adding.
macro_rules! counters {
    ($(#[$about:meta])* $name:ident { $($(#[$field_about:meta])* $field:ident,)* }) => {
        $(#[$about])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize)]
        pub struct $name { $($(#[$field_about])* pub $field: u64,)* }

        impl std::ops::AddAssign for $name {
            #[inline]
            fn add_assign(&mut self, other: Self) { $(self.$field += other.$field;)* }
        }
    };
}
pub(crate) use counters;

counters! {
    /// What the decoder counted on its way. `docs/json.md` defines each field.
    Counters {
        packets,
        truncated_packets,
        unreadable_packets,
        duplicate_packets,
        retransmissions,
        clock_steps,
        missing_bytes,
        gaps,
        unattributed_bytes,
        malformed_frames,
        pairing_corrections,
        connections,
        late_connections,
        one_way_connections,
        client_side_connections,
        tls_connections,
        other_connections,
        gossip_connections,
        replication_connections,
        replication_bytes,
        pushes,
        push_bytes,
    }
}

/// A stated limit of the decoder. `docs/limits.md` gives the values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Limit {
    NestingDepth,
    KeyLength,
    KeysPerCommand,
    PendingRequests,
    ReorderBuffer,
    Fragments,
    Connections,
    TlsKeys,
    /// One that a summary from a later release names.
    #[serde(other)]
    Other,
}

/// Whether a TLS connection could be read, or why not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tls {
    Decrypted,
    NoKey,
    WrongKey,
    NoHandshake,
    OtherCipher,
    /// A reason that a summary from a later release names.
    #[serde(other)]
    Other,
}

/// How the traffic was watched, and what else there was on that host.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Circumstance {
    ProbedServer,
    /// By a kernel that does not tell when bytes reach a socket.
    ProbedWithoutArrivals,
    /// By a kernel or a release that does not tell when a reply arrived, but only when the client read it.
    ProbedClient,
    ProbedClientWithArrivals,
    ProbedIoUring,
    ClientEnded,
    /// Packets were captured beside a server, which had a Unix socket, which had clients.
    LocalServer,
    LocalSocket,
    LocalSocketInUse,
    KeyLogLost,
    /// Nothing showed whether some files with loopback traffic are of one host.
    HostsAreAmbiguous,
    /// One that a summary from a later release names.
    #[serde(other)]
    Other,
}

/// Only a share of the connections was watched.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Sample {
    pub share: f64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Quality {
    pub counters: Counters,
    /// Packets that the capture says it dropped. A pcap file does not say.
    pub dropped_packets: Option<u64>,
    pub sample: Option<Sample>,
    /// The sum of each ended connection's commands, squared: what a sample's error follows from.
    pub commands_squared: f64,
    pub limits_passed: BTreeMap<Limit, u64>,
    /// The first release's summaries have none of their `tls_connections` here.
    pub tls: BTreeMap<Tls, u64>,
    pub circumstances: BTreeSet<Circumstance>,
    /// Server ports of connections that carry neither Redis nor TLS.
    pub other_ports: BTreeSet<u16>,
    /// What the unreadable packets were.
    pub unreadable: BTreeSet<String>,
    /// Some packet was cut although the snap length was libpcap's largest.
    pub has_giant_packets: bool,
    /// Why and where the input ended early.
    pub interruptions: BTreeSet<String>,
}

impl Quality {
    pub const MOST_UNREADABLE: usize = 8;

    pub fn pass(&mut self, limit: Limit) {
        *self.limits_passed.entry(limit).or_default() += 1;
    }

    pub fn note_tls(&mut self, verdict: Tls) {
        self.counters.tls_connections += 1;
        *self.tls.entry(verdict).or_default() += 1;
    }

    pub fn unread_tls(&self) -> u64 {
        self.counters.tls_connections.saturating_sub(self.tls.get(&Tls::Decrypted).copied().unwrap_or(0))
    }

    /// Then `packets` and their drops count the probes' records.
    pub fn is_probed(&self) -> bool {
        use Circumstance::{ProbedClient, ProbedClientWithArrivals, ProbedServer, ProbedWithoutArrivals};
        self.circumstances
            .iter()
            .any(|it| matches!(it, ProbedServer | ProbedWithoutArrivals | ProbedClient | ProbedClientWithArrivals))
    }

    pub fn add_drops(&mut self, dropped: Option<u64>) {
        self.dropped_packets = self.dropped_packets.into_iter().chain(dropped).reduce(u64::saturating_add);
    }

    /// A capture's file may be named after a customer.
    pub fn forget_file_names(&mut self) {
        let nameless = |reason: &String| match reason.rfind(" ends at byte ") {
            Some(at) => format!("A file{}", &reason[at..]),
            None => reason.clone(),
        };
        self.interruptions = self.interruptions.iter().map(nameless).collect();
    }

    /// What does not depend on the ports that were decoded, and the rest.
    pub fn split(&self) -> [Quality; 2] {
        use std::mem::take;
        let mut rest = self.clone();
        let counters = Counters {
            packets: take(&mut rest.counters.packets),
            truncated_packets: take(&mut rest.counters.truncated_packets),
            unreadable_packets: take(&mut rest.counters.unreadable_packets),
            clock_steps: take(&mut rest.counters.clock_steps),
            ..Counters::default()
        };
        let dropped_packets = rest.dropped_packets.take();
        [
            Quality { counters, dropped_packets, interruptions: take(&mut rest.interruptions), ..Quality::default() },
            rest,
        ]
    }

    pub fn absorb(&mut self, other: &Quality) {
        self.counters += other.counters;
        self.add_drops(other.dropped_packets);
        self.sample = self.sample.or(other.sample);
        self.commands_squared += other.commands_squared;
        for (&limit, times) in &other.limits_passed {
            *self.limits_passed.entry(limit).or_default() += times;
        }
        for (&verdict, connections) in &other.tls {
            *self.tls.entry(verdict).or_default() += connections;
        }
        self.circumstances.extend(&other.circumstances);
        self.other_ports.extend(&other.other_ports);
        self.unreadable.extend(other.unreadable.iter().cloned());
        while self.unreadable.len() > Quality::MOST_UNREADABLE {
            self.unreadable.pop_last();
        }
        self.has_giant_packets |= other.has_giant_packets;
        self.interruptions.extend(other.interruptions.iter().cloned());
    }
}
