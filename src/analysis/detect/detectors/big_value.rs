//! `big-value`: one key is a large share of the bytes, or a large collection is read whole.

use crate::analysis::detect::action::Action;
use crate::analysis::detect::context::Context;
use crate::analysis::detect::detector::{Detector, Verdict};
use crate::analysis::detect::evidence::{COMMANDS, Figure, PATTERNS};
use crate::analysis::detect::finding::{Finding, Severity};
use crate::analysis::detect::gauge::Gauge;
use crate::analysis::detect::incident::Incident;
use crate::analysis::detect::subject::Subject;
use crate::analysis::detect::thresholds::{BANDWIDTH_LEVELS, HUGE_BYTES};
use crate::analysis::stats::ServerId;
use crate::analysis::window::{LargeKey, Window};
use crate::units::{self, bandwidth, bytes, counted, percent, share};
use serde_json::json;

const KIND: &str = "big-value";
const USES: Figure = Figure::Sum("uses");
const WHOLE_READS: Figure = Figure::Sum("whole_reads");
const SERVER_BYTES: Figure = Figure::Sum("server_bytes");
const LARGEST_BYTES: Figure = Figure::Peak("largest_bytes");
const MOST_ELEMENTS: Figure = Figure::Peak("most_elements");

/// Below `HUGE_BYTES`, a value must dwarf the server's other commands by this factor.
const BIG_FACTOR: f64 = 10.0;
const BIG_SHARE: f64 = 0.2;
/// One download on a quiet server is no incident. It takes this much, or `BIG_SHARE` of the capture and a tenth of it.
const BIG_TOTAL_BYTES: u64 = 10_000_000;
/// Of each server.
const KEYS_NOTED: usize = 8;
/// The elements of a page, in the remedy.
const PAGE: u64 = 100;

pub struct BigValues;

impl Detector for BigValues {
    fn kind(&self) -> &'static str {
        KIND
    }

    fn note(&mut self, window: &Window) -> Vec<Incident> {
        let keys = window.large_keys.0.ranked();
        let whole_read_bytes = |server| {
            let read_whole = keys.iter().filter(|(name, key, _)| name.0 == server && key.whole_reads > 0);
            read_whole.map(|(_, key, _)| key.bytes).sum()
        };
        let note = |&(&(id, ref name), key, _): &(&(ServerId, Vec<u8>), &LargeKey, u64)| {
            let server = window.server(id);
            let usual_size = share(server.bytes.saturating_sub(key.bytes), server.commands.saturating_sub(key.uses));
            let stands_out = key.largest_bytes >= HUGE_BYTES || key.largest_bytes as f64 >= BIG_FACTOR * usual_size;
            let part = if key.whole_reads > 0 { whole_read_bytes(id) } else { key.bytes * u64::from(stands_out) };
            (share(part, server.bytes) >= BIG_SHARE).then(|| {
                Incident::new(KIND, Subject::key(name), window, key.span, key.bytes)
                    .on(&server.name)
                    .by(key.senders.counts())
                    .with_commands(&key.bytes_by_command)
                    .of_pattern(&key.pattern)
                    .with(USES, key.uses)
                    .with(WHOLE_READS, key.whole_reads)
                    .with(SERVER_BYTES, server.bytes)
                    .with(LARGEST_BYTES, key.largest_bytes)
                    .with(MOST_ELEMENTS, key.most_elements)
            })
        };
        let mut seen = vec![0; window.servers.len()];
        let is_among_largest = |((server, _), ..): &&(&(ServerId, _), _, _)| {
            seen[usize::from(*server)] += 1;
            seen[usize::from(*server)] <= KEYS_NOTED
        };
        keys.iter().filter(is_among_largest).filter_map(note).collect()
    }

    /// A collection that is read whole needs pages, however often it is read. Any other value's bytes follow from its heat.
    fn causes(&self, own: &Finding, other: &Finding) -> bool {
        own.fills(other)
            || own.actions == [Action::Page] && other.kind == "hot-read-key" && own.involves(&other.subject)
    }

    fn gauge(&self) -> Gauge {
        Gauge::Bytes
    }

    fn judge(&self, incident: &Incident, context: &Context) -> Option<Verdict> {
        let [uses, whole_reads, server_bytes, largest_bytes, most_elements] =
            context.needed(incident, [USES, WHOLE_READS, SERVER_BYTES, LARGEST_BYTES, MOST_ELEMENTS])?;
        let is_alike = |other: &&Incident| {
            other.subject == incident.subject
                || whole_reads > 0 && other.evidence.first(PATTERNS) == incident.evidence.first(PATTERNS)
        };
        let total: u64 = context.incidents.of_kind(KIND).filter(is_alike).map(|other| other.amount).sum();
        if total < BIG_TOTAL_BYTES && (total < BIG_TOTAL_BYTES / 10 || share(total, context.totals.bytes()) < BIG_SHARE)
        {
            return None;
        }
        let flow = incident.amount as f64 / incident.seconds();
        let part = share(incident.amount, server_bytes);
        let command = incident.evidence.first(COMMANDS)?.to_string();
        let elements =
            if most_elements > 1 { format!(" in {}", counted(most_elements, "element")) } else { String::new() };
        let page_share = (most_elements > PAGE && whole_reads > 0).then(|| share(PAGE, most_elements));
        let paging = match command.as_str() {
            "HGETALL" | "HKEYS" | "HVALS" => "the fields that are needed with HMGET, or pages with HSCAN",
            "SMEMBERS" => "single members with SISMEMBER, or pages with SSCAN",
            _ => "it in pages",
        };
        let remedy = match page_share {
            Some(page) => format!(
                "Read {paging}: {PAGE} elements are about {}, which at this rate is {}.",
                bytes((page * largest_bytes as f64) as u64),
                bandwidth(page * flow)
            ),
            None => "Compress it, or split it into parts that are used alone.".into(),
        };
        Some(Verdict {
            // One download is over before it harms.
            severity: Severity::of(incident.amount as f64 / incident.seconds().max(2.0), BANDWIDTH_LEVELS),
            evidence: format!(
                "It is {}{elements}. {} with {command} ({}) made {} of the bytes on {}: {}.",
                bytes(largest_bytes),
                counted(uses, "use"),
                units::rate(uses as f64 / incident.seconds()),
                percent(part),
                incident.server.as_deref()?,
                bandwidth(flow)
            ),
            remedy,
            actions: vec![if page_share.is_some() { Action::Page } else { Action::Shrink }],
            figures: json!({
                "size_bytes": largest_bytes,
                "elements": (most_elements > 0).then_some(most_elements),
                "count": uses,
                "bytes_share": part,
                "bytes_per_second": flow,
            }),
            prediction: json!({"bytes_per_second_with_pages": page_share.map(|page| page * flow)}),
            ..Verdict::default()
        })
    }
}

#[cfg(test)]
mod tests {
    use crate::analysis::detect::testing::{findings, findings_in, only_finding};
    use crate::decode::testing::{Conn, Scene};

    fn reading(times: i64, line: &str, reply: &str) -> Scene {
        let mut scene = Scene::with_background(3000, 400);
        for time in 0..times {
            scene.call(time * 3000 / times, Conn::from(2), line, reply);
        }
        scene
    }

    fn string(length: usize) -> String {
        format!("${length}\r\n{}\r\n", "v".repeat(length))
    }

    #[test]
    fn a_large_value_that_is_read_often_is_found() {
        let found = only_finding(reading(30, "GET report", &string(200_000)), "big-value report");
        assert_eq!((&found["figures"]["size_bytes"], &found["figures"]["count"]), (&200_011.into(), &30.into()));
        assert!(found["remedy"].as_str().unwrap().starts_with("Compress it"));
    }

    #[test]
    fn a_collection_that_is_read_whole_is_found_and_its_pages_are_not() {
        let hash = |fields: usize| format!("*{}\r\n{}", 2 * fields, "$1\r\nv\r\n".repeat(2 * fields));
        let found = only_finding(reading(60, "HGETALL catalog", &hash(2000)), "big-value catalog");
        assert!(found["figures"]["elements"] == 2000 && found["remedy"].as_str().unwrap().contains("HSCAN"));
        assert_eq!(findings_in(reading(60, "HSCAN catalog 0", &hash(100))), [""; 0]);
    }

    #[test]
    fn a_key_that_is_hot_and_big_is_one_cause() {
        let hash = format!("*2000\r\n{}", "$1\r\nv\r\n".repeat(2000));
        for (line, reply, cause) in [("GET k", string(20_000), "hot-read-key k"), ("HGETALL k", hash, "big-value k")] {
            let found = findings(reading(3000, line, &reply));
            let [(title, first), (_, second)] = &found[..] else { panic!("{found:?}") };
            assert!(title == cause && first["severity"] == "warning" && second["caused_by"]["kind"] == first["kind"]);
        }
    }

    #[test]
    fn one_download_is_no_incident() {
        assert_eq!(findings_in(reading(1, "GET report", &string(900_000))), [""; 0]);
    }
}
