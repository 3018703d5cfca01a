//! One capture for each node of a cluster. They share no key, so they are read side by side and merge exactly.

use super::progress::Progress;
use super::reading::Reading;
use crate::analysis::loopback::{self, HOST};
use crate::analysis::summary::Summary;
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

struct Nodes<'a> {
    /// The largest first, so that those which are read at once end together.
    paths: Vec<&'a Path>,
    at_once: usize,
    each: Reading<'a>,
    merged_bytes: usize,
}

/// What the files so far have held.
#[derive(Default)]
struct Seen {
    slots: BTreeSet<u16>,
    servers: BTreeSet<String>,
    /// Several have the same loopback address, each its own.
    are_several_hosts: bool,
    starts: BTreeSet<Nanos>,
    ends: BTreeSet<Nanos>,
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
    let Some((mut analysis, seen)) = read.filter(|(_, seen)| seen.starts.last() < seen.ends.first()) else {
        progress.store(0, Ordering::Relaxed);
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
        let is_worth_it = bytes > LEAST_BYTES * files.len() as u64 && reading.selection.description.is_none();
        let plan = is_worth_it.then(|| reading.budget.for_nodes(crate::units::share(files[0].0, bytes), reading.keys));
        Ok(plan.flatten().map(|(at_once, budget)| Nodes {
            paths: files.into_iter().map(|(_, path)| path).collect(),
            at_once,
            each: Reading { budget, shows_progress: false, ..reading },
            merged_bytes: budget.merged(reading.keys),
        }))
    }

    fn read(&self, open: impl Fn(&Path, bool) -> Result<Files> + Sync) -> Result<Option<(Analysis, Seen)>> {
        let mut merger = Merger::new(self.merged_bytes);
        let mut seen = Seen::default();
        for paths in self.paths.chunks(self.at_once) {
            let each = Reading { threads: self.each.threads.div_ceil(paths.len()), ..self.each };
            let analyses: Vec<_> = paths.par_iter().map(|path| each.analyze(open(path, each.is_threaded())?)).collect();
            for (path, analysis) in paths.iter().zip(analyses) {
                let name = super::hosts::name_of(path);
                let analysis = Analysis { sources: [format!("{HOST}{name}")].into(), ..analysis? };
                if !stands_alone(&analysis.whole) || !seen.add_if_apart(&analysis.whole) {
                    return Ok(None);
                }
                merger.add(Part::new(&name, analysis))?;
            }
        }
        Ok(Some((analysis::merge(merger.into_parts())?, seen)))
    }
}

/// Whether it needs no other file's packets, secrets or memory. A replica's stream and the cluster bus are in two files.
fn stands_alone(Summary { quality, slots, .. }: &Summary) -> bool {
    !quality.is_mostly_one_way()
        && !quality.tls.contains_key(&Tls::NoKey)
        && quality.limits_passed.is_empty()
        && !slots.is_empty()
        && quality.counters.gossip_connections == 0
}

impl Seen {
    /// A copy of the same packets, a proxy's hop and a redirect all show as a slot in common.
    fn add_if_apart(&mut self, summary: &Summary) -> bool {
        let slots: BTreeSet<_> = summary.slots.values().flat_map(|slots| slots.keys().copied()).collect();
        let (loopbacks, others): (Vec<_>, Vec<_>) = summary
            .servers
            .keys()
            .filter(|name| self.servers.contains(*name))
            .partition(|name| loopback::is_loopback(name));
        let is_apart = others.is_empty() && self.slots.is_disjoint(&slots);
        self.are_several_hosts |= !loopbacks.is_empty();
        self.slots.extend(slots);
        self.servers.extend(summary.servers.keys().cloned());
        self.starts.extend(summary.span().map(|(start, _)| start));
        self.ends.extend(summary.span().map(|(_, end)| end));
        is_apart
    }
}
