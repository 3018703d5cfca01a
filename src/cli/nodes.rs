//! One capture for each node of a cluster. They share no key, so they can be read side by side and merged.

use super::progress::Progress;
use super::reading::Reading;
use crate::analysis::loopback;
use crate::analysis::summary::{SlotSet, Summary};
use crate::analysis::{self, Analysis, Merger, Part};
use crate::capture::{Files, Input, Tls};
use crate::time::Nanos;
use anyhow::Result;
use rayon::prelude::*;
use std::collections::BTreeSet;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;

/// So much of each file is read first. That tells most files which have something in common.
const HEAD_BYTES: u64 = 1 << 20;
/// On average. Smaller files are read together in less time than it takes to find that out.
const LEAST_BYTES: u64 = 8 * HEAD_BYTES;
/// Of all bytes. The others could only wait for a larger file.
const LARGEST_SHARE: f64 = 0.45;

struct Nodes<'a> {
    /// The largest first, so that those which are read at once end together.
    paths: Vec<&'a Path>,
    at_once: usize,
    each: Reading<'a>,
}

/// What the files so far have held.
#[derive(Default)]
struct Seen {
    slots: SlotSet,
    servers: BTreeSet<String>,
    /// Several have the same loopback address.
    are_several_hosts: bool,
    starts: BTreeSet<Nanos>,
    ends: BTreeSet<Nanos>,
    /// The number of those whose keys did not fit.
    overflows: usize,
}

/// None if the files must be read as one timeline. That does not depend on the number of threads.
pub fn read_side_by_side(paths: &[PathBuf], together: &Files, reading: Reading) -> Result<Option<Analysis>> {
    let Some(nodes) = Nodes::plan(paths, reading)? else { return Ok(None) };
    let head = |path: &Path| Files::open([Input::new("", Input::open(path)?.raw().take(HEAD_BYTES))], false);
    if !matches!(nodes.read(|path, _| head(path)), Ok(Some(_))) {
        return Ok(None);
    }
    let _progress = reading.shows_progress.then(|| Progress::show(together));
    let progress = &together.progress;
    let read = nodes.read(|path, is_threaded| {
        let mut file = Files::paths(&[path.into()], is_threaded)?;
        file.progress = progress.clone();
        Ok(file)
    })?;
    let is_sound = |seen: &Seen| !seen.may_be_one_host() && !nodes.may_fit_one_table(seen.overflows);
    let Some((mut analysis, seen)) = read.filter(|(_, seen)| is_sound(seen)) else {
        progress.store(0, Ordering::Relaxed);
        crate::memory::return_free_pages();
        return Ok(None);
    };
    if !seen.are_several_hosts {
        analysis.rename_servers(&|name| loopback::address(name).into());
        reading.note_capture(&mut analysis, together.fingerprint());
    }
    Ok(Some(analysis))
}

impl<'a> Nodes<'a> {
    fn plan(paths: &'a [PathBuf], reading: Reading<'a>) -> Result<Option<Self>> {
        let mut files = paths.iter().map(|path| Ok((path.metadata()?.len(), &**path))).collect::<Result<Vec<_>>>()?;
        files.sort_by(|a, b| b.cmp(a));
        let bytes: u64 = files.iter().map(|&(size, _)| size).sum();
        let is_worth_it =
            bytes > LEAST_BYTES * files.len() as u64 && crate::units::share(files[0].0, bytes) <= LARGEST_SHARE;
        if !is_worth_it || reading.selection.description.is_some() {
            return Ok(None);
        }
        Ok(reading.budget.for_nodes(files.len(), reading.keys).map(|(at_once, budget)| Nodes {
            paths: files.into_iter().map(|(_, path)| path).collect(),
            at_once,
            each: Reading { budget, shows_progress: false, ..reading },
        }))
    }

    fn read(&self, open: impl Fn(&Path, bool) -> Result<Files> + Sync) -> Result<Option<(Analysis, Seen)>> {
        let mut merger = Merger::new(self.each.budget.merged(self.each.keys));
        let mut seen = Seen::default();
        for paths in self.paths.chunks(self.at_once) {
            let each = Reading { threads: self.each.threads.div_ceil(paths.len()), ..self.each };
            let analyze = |path: &&Path| {
                let mut analyzer = each.analyzer(each.selection.clone());
                analyzer.is_one_node = true;
                each.analyze_with(analyzer, open(path, each.is_threaded())?)
            };
            for (path, analysis) in paths.iter().zip(paths.par_iter().map(analyze).collect::<Vec<_>>()) {
                let name = super::hosts::name_of(path);
                let analysis = Analysis { sources: loopback::sources_of(&name), ..analysis? };
                if !stands_alone(&analysis.whole) || seen.meets(&analysis.whole) {
                    return Ok(None);
                }
                seen.add(&analysis.whole);
                merger.add(Part::new(&name, analysis))?;
            }
            crate::memory::return_free_pages();
        }
        Ok(Some((analysis::merge(merger.into_parts())?, seen)))
    }

    /// Whether the keys that did not fit the tables of so many nodes could be exact with all of the memory.
    fn may_fit_one_table(&self, overflows: usize) -> bool {
        (1..=self.at_once).contains(&overflows) && overflows < self.paths.len()
    }
}

/// Whether it needs no other file's packets or secrets, and no more memory for its connections. A replica's stream and the
/// cluster bus are in two files.
fn stands_alone(Summary { quality, slots, .. }: &Summary) -> bool {
    !quality.is_mostly_one_way()
        && !quality.tls.contains_key(&Tls::NoKey)
        && quality.limits_passed.is_empty()
        && !slots.is_empty()
        && quality.counters.gossip_connections == 0
}

impl Seen {
    /// A copy of the same packets, a proxy's hop and a redirect all show as a slot in common.
    fn meets(&self, summary: &Summary) -> bool {
        self.slots.meets(&summary.used_slots())
            || summary.servers.keys().any(|name| self.servers.contains(name) && !loopback::is_loopback(name))
    }

    fn add(&mut self, summary: &Summary) {
        self.are_several_hosts |= summary.servers.keys().any(|name| self.servers.contains(name));
        self.slots.add_all(&summary.used_slots());
        self.servers.extend(summary.servers.keys().cloned());
        self.starts.extend(summary.span().map(|(start, _)| start));
        self.ends.extend(summary.span().map(|(_, end)| end));
        self.overflows += usize::from(summary.keys.are_bounded);
    }

    /// Files with one loopback address can follow each other, unless all cover one moment.
    fn may_be_one_host(&self) -> bool {
        self.are_several_hosts && self.starts.last() >= self.ends.first()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cli::options::Decoding;
    use crate::lab::load::value;
    use crate::lab::pcap::{CLIENT, ETHERNET, START, Script, pcap};
    use crate::lab::troubles::node_of;
    use crate::report::Report;
    use clap::{Args, FromArgMatches};
    use serde_json::Value;

    /// A second of 9 MB, with more keys than a summary lists. `more` adds a connection at its end.
    fn capture(node: usize, more: impl Fn(usize) -> Option<Script>) -> Vec<u8> {
        let server = format!("10.0.0.{}:6379", 1 + node);
        let mut script = Script { segment: 60_000, ..Script::open("10.0.1.1:50000", &server) };
        let large = format!("$45000\r\n{}\r\n", value(45_000));
        for (key, turn) in (0..).map(|id| format!("item:{id}")).filter(|key| node_of(key) == node).zip(0..2000) {
            (0..=turn % 7).for_each(|_| _ = script.call(&format!("GET {key}"), "$-1\r\n"));
            if turn % 10 == 0 {
                script.call(&format!("GET {key}"), &large).wait(4);
            }
        }
        script.frames.extend(more(node).into_iter().flat_map(|more| more.frames));
        pcap(ETHERNET, &script.frames)
    }

    fn late_call(node: usize, server: &str, line: &str) -> Option<Script> {
        let mut script =
            Script { now: START + 1_200_000_000, ..Script::joined(&format!("10.0.1.2:{}", 40_000 + node), server) };
        script.handshake().call(line, "$-1\r\n");
        Some(script)
    }

    fn decoding() -> Decoding {
        Decoding::from_arg_matches(&Decoding::augment_args(clap::Command::new("")).get_matches_from([""])).unwrap()
    }

    /// The reports side by side, if that is allowed, and as one timeline.
    fn reports(more: impl Fn(usize) -> Option<Script>) -> (Option<Value>, Value) {
        let folder = tempfile::tempdir().unwrap();
        let paths: Vec<_> = (0..3).map(|node| folder.path().join(format!("node{node}"))).collect();
        paths.iter().zip(0..).for_each(|(path, node)| std::fs::write(path, capture(node, &more)).unwrap());
        let (decoding, selection) = (&decoding(), &Default::default());
        let report = |mut analysis| {
            serde_json::to_value(Report::new(&mut analysis, &Default::default(), Default::default())).unwrap()
        };
        let reading = |threads| Reading {
            decoding,
            selection,
            budget: Default::default(),
            keys: 20,
            threads,
            shows_progress: false,
        };
        let files = Files::paths(&paths, false).unwrap();
        let [one, many] =
            [1, 8].map(|threads| read_side_by_side(&paths, &files, reading(threads)).unwrap().map(report));
        assert!(one == many);
        (one, report(reading(1).analyze(files).unwrap()))
    }

    #[test]
    fn side_by_side_gives_the_exact_tables_of_one_timeline() {
        // One file goes on after its node's last command.
        let idle_end = |node| {
            let mut script = Script { now: START + 3_000_000_000, ..Script::joined("10.0.1.2:40000", "10.0.0.3:6379") };
            script.handshake();
            (node == 2).then_some(script)
        };
        let (apart, together) = reports(idle_end);
        let apart = apart.unwrap();
        assert_eq!(
            apart["key_table"],
            serde_json::json!({"distinct_keys": 6000, "distinct_keys_error": 0, "exact": true})
        );
        for table in [
            "capture", "totals", "quality", "keys", "patterns", "commands", "clients", "slots", "servers", "cluster",
            "timeline",
        ] {
            assert_eq!(apart[table], together[table], "{table}");
        }
    }

    #[test]
    fn files_that_turn_out_to_have_something_in_common_are_left_to_one_timeline() {
        let foreign_key = |node| late_call(node, &format!("10.0.0.{}:6379", 1 + node), "GET item:1");
        let common_server = |node| late_call(node, "10.0.0.9:6379", "PING");
        let gossip = |node| {
            let mut bus = Script {
                now: START + 1_200_000_000,
                ..Script::joined(&format!("10.0.0.8:{}", 40_000 + node), "10.0.0.9:16379")
            };
            bus.handshake().send(CLIENT, [&b"RCmb\0\0\x08\xd0\0\x01"[..], &[0; 2246]].concat());
            Some(bus)
        };
        assert!(reports(foreign_key).0.is_none());
        assert!(reports(common_server).0.is_none());
        assert!(reports(gossip).0.is_none());
    }

    #[test]
    fn so_are_they_if_only_a_few_have_more_keys_than_fit() {
        let decoding = &decoding();
        let reading = Reading {
            decoding,
            selection: &Default::default(),
            budget: Default::default(),
            keys: 0,
            threads: 1,
            shows_progress: false,
        };
        let again = |count, at_once| {
            let nodes = Nodes { paths: vec![Path::new(""); count], at_once, each: reading };
            (0..=count).filter(|&overflows| nodes.may_fit_one_table(overflows)).collect::<Vec<_>>()
        };
        assert_eq!([again(3, 2), again(6, 2), again(3, 3)], [[1, 2]; 3]);
    }

    #[test]
    fn a_loopback_address_is_named_after_its_file_only_if_another_has_it_too() {
        let loopbacks = |port: fn(usize) -> usize| {
            let report = reports(|node| late_call(node, &format!("127.0.0.1:{}", port(node)), "PING")).0.unwrap();
            let names = report["servers"].as_array().unwrap().iter().map(|row| row["address"].as_str().unwrap());
            let without_folder = |name: &str| name.split('/').next().unwrap().to_owned();
            names.filter(|name| name.starts_with("127")).map(without_folder).collect::<Vec<_>>()
        };
        assert_eq!(loopbacks(|_| 6379), ["127.0.0.1:6379@"; 3]);
        assert_eq!(loopbacks(|node| 7000 + node), ["127.0.0.1:7000", "127.0.0.1:7001", "127.0.0.1:7002"]);
    }
}
