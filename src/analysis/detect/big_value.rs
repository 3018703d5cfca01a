//! `big-value`: one key is a large share of the bytes, or a large collection is read whole.

use super::detector::Detector;
use super::finding::{Context, Verdict, option};
use super::incident::{Evidence, Incident, Incidents, Kind, busiest};
use super::thresholds::{
    BANDWIDTH_LEVELS, BIG_BYTES, BIG_ELEMENTS, BIG_FACTOR, BIG_SHARE, BIG_TOTAL_BYTES, HUGE_BYTES,
};
use super::window::{Senders, Span, Window};
use crate::analysis::stats::{Access, Chunk, Names, ServerId};
use crate::analysis::summary::{self, Merge, Top};
use crate::decode::key;
use crate::units::{self, bandwidth, bytes, counted, percent, share};
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::collections::BTreeMap;
use std::sync::Arc;

const MOST_KEYS: usize = 512;
const KEYS_NOTED: usize = 8;
/// The elements of a page, in the remedy.
const PAGE: u64 = 100;
/// No collection of `BIG_ELEMENTS` is smaller.
const LEAST_BYTES: u64 = 4 * BIG_ELEMENTS as u64;

pub struct BigValues(Top<(ServerId, Vec<u8>), Big>);

#[derive(Default)]
struct Big {
    bytes: u64,
    bulk: Bulk,
    span: Span,
    senders: Senders,
    pattern: Arc<str>,
    commands: BTreeMap<&'static str, u64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Bulk {
    uses: u64,
    whole_reads: u64,
    largest_bytes: u64,
    most_elements: u64,
    server_bytes: u64,
}

impl Merge for Bulk {
    fn absorb(&mut self, other: &Bulk) {
        self.uses += other.uses;
        self.whole_reads += other.whole_reads;
        self.server_bytes += other.server_bytes;
        self.largest_bytes = self.largest_bytes.max(other.largest_bytes);
        self.most_elements = self.most_elements.max(other.most_elements);
    }
}

impl summary::Counted for Big {
    fn count(&self) -> u64 {
        self.bytes
    }
}

impl Default for BigValues {
    fn default() -> Self {
        BigValues(Top::new(MOST_KEYS))
    }
}

impl Detector for BigValues {
    fn observe(&mut self, counted: &Chunk, _: &Window) {
        for access in counted.accesses.iter().filter(|access| access.mark.bytes() >= LEAST_BYTES) {
            self.add(access, counted.names);
        }
    }

    fn close(&mut self, window: &Window, names: Names, found: &mut Incidents) {
        let keys = std::mem::take(self).0;
        let keys = keys.ranked();
        let whole_read_bytes = |server| {
            keys.iter()
                .filter(|(name, big, _)| name.0 == server && big.bulk.whole_reads > 0)
                .map(|row| row.1.bytes)
                .sum()
        };
        for &(&(server, ref name), big, _) in keys.iter().take(KEYS_NOTED) {
            let traffic = window.of(server);
            let usual_size =
                share(traffic.bytes.saturating_sub(big.bytes), traffic.commands.saturating_sub(big.bulk.uses));
            let stands_out =
                big.bulk.largest_bytes >= HUGE_BYTES || big.bulk.largest_bytes as f64 >= BIG_FACTOR * usual_size;
            let part =
                if big.bulk.whole_reads > 0 { whole_read_bytes(server) } else { big.bytes * u64::from(stands_out) };
            if share(part, traffic.bytes) >= BIG_SHARE {
                let evidence = Evidence::BigValue(Bulk { server_bytes: traffic.bytes, ..big.bulk });
                found.add(Incident {
                    server: Some(names.server(server).into()),
                    clients: big.senders.counts(),
                    commands: big.commands.iter().map(|(name, &bytes)| (name.to_string(), bytes)).collect(),
                    patterns: [(big.pattern.to_string(), big.bytes)].into(),
                    ..Incident::new(Kind::BigValue, key::text(name), window, big.span, big.bytes, evidence)
                });
            }
        }
    }
}

impl BigValues {
    fn add(&mut self, access: &Access, names: Names) {
        let request = &access.exchange.request;
        let size = access.mark.request_bytes.max(access.mark.reply_bytes);
        let elements = access
            .exchange
            .answer
            .and_then(|answer| answer.elements)
            .filter(|_| request.names.key_count() == 1)
            .unwrap_or(0);
        // A hash is sent as its fields and their values.
        let elements = if request.command.name == "HGETALL" { elements / 2 } else { elements };
        let is_whole_read = request.reads_whole_collection() && elements >= BIG_ELEMENTS;
        if size < BIG_BYTES && !is_whole_read {
            return;
        }
        let big = self.0.row(&(access.server, access.name.to_vec()));
        big.bytes += access.mark.bytes();
        big.bulk.absorb(&Bulk {
            uses: 1,
            whole_reads: is_whole_read.into(),
            largest_bytes: size,
            most_elements: elements.into(),
            server_bytes: 0,
        });
        big.span.add(request.time);
        big.senders.add(access.exchange.link.client.host);
        big.pattern = names.pattern(access.facts.pattern).clone();
        *big.commands.entry(&request.command.name).or_default() += access.mark.bytes();
    }
}

impl Bulk {
    pub(super) fn judge(&self, incident: &Incident, context: &Context) -> Option<Verdict> {
        let is_alike = |other: &&Incident| {
            other.subject == incident.subject
                || self.whole_reads > 0 && other.patterns.keys().eq(incident.patterns.keys())
        };
        let total: u64 = context.others(Kind::BigValue).filter(is_alike).map(|other| other.amount).sum();
        if total < BIG_TOTAL_BYTES && (total < BIG_TOTAL_BYTES / 10 || share(total, context.totals.bytes()) < BIG_SHARE)
        {
            return None;
        }
        let flow = incident.amount as f64 / incident.seconds;
        let part = share(incident.amount, self.server_bytes);
        let command = busiest(&incident.commands).first()?.0;
        let elements = if self.most_elements > 1 {
            format!(" in {}", counted(self.most_elements, "element"))
        } else {
            String::new()
        };
        let page_share = (self.most_elements > PAGE).then(|| share(PAGE, self.most_elements));
        let paging = match command {
            "HGETALL" | "HKEYS" | "HVALS" => "the fields that are needed with HMGET, or pages with HSCAN",
            "SMEMBERS" => "single members with SISMEMBER, or pages with SSCAN",
            _ => "it in pages",
        };
        let remedy = match page_share {
            Some(page) => format!(
                "Read {paging}: {PAGE} elements are about {}, which at this rate is {}.",
                bytes((page * self.largest_bytes as f64) as u64),
                bandwidth(page * flow)
            ),
            None => format!(
                "Split it into fields that are used alone, cache it in the client, or compress it. Each halving of its size removes {} of the server's traffic.",
                percent(part / 2.0)
            ),
        };
        Some(Verdict {
            measure: flow,
            levels: BANDWIDTH_LEVELS,
            evidence: format!(
                "It is {}{elements}. {} with {command} ({}) made {} of the bytes on {}: {}.",
                bytes(self.largest_bytes),
                counted(self.uses, "use"),
                units::rate(self.uses as f64 / incident.seconds),
                percent(part),
                incident.server.as_deref()?,
                bandwidth(flow)
            ),
            remedy,
            figures: json!({
                "size_bytes": self.largest_bytes,
                "elements": (self.most_elements > 0).then_some(self.most_elements),
                "count": self.uses,
                "bytes_share": part,
                "bytes_per_second": flow,
            }),
            prediction: json!({"bytes_per_second_with_pages": page_share.map(|page| page * flow), "bytes_share_removed_by_halving": part / 2.0}),
            options: option("key", &incident.subject),
        })
    }
}
