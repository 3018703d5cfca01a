//! Captures of the same time from several hosts, each of which has its own loopback addresses.

use super::reading::Reading;
use crate::analysis::loopback::{self, is_loopback};
use crate::analysis::summary::{Merge, Spans};
use crate::analysis::{Merger, Part};
use crate::capture::Files;
use crate::time::{MILLISECOND, Nanos, SECOND};
use anyhow::Result;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// The files of one host follow each other. It is named after the first.
struct Host {
    name: String,
    end: Nanos,
}

/// Reads each file alone. None unless two of the same time have one loopback server, and other traffic of it. Read
/// together, they have so many `commands`.
pub fn read_apart(paths: &[PathBuf], commands: u64, reading: Reading) -> Result<Option<Merger>> {
    let open = |path: &PathBuf| Files::paths(std::slice::from_ref(path), reading.is_threaded());
    let mut files =
        paths.iter().map(|path| Ok((open(path)?.start().unwrap_or(0), path))).collect::<Result<Vec<_>>>()?;
    files.sort();
    let mut merger = Merger::new(reading.budget.merged(reading.keys));
    let mut hosts = Vec::new();
    let mut watched = BTreeMap::<String, Spans>::new();
    let (mut is_shared, mut sum) = (false, 0);
    for (start, path) in files {
        let name = name_of(path);
        let host = host_of(&mut hosts, &name, start);
        let mut analysis =
            Reading { selection: &reading.selection.within(&host.name), ..reading }.analyze(open(path)?)?;
        let whole = &analysis.whole;
        if whole.quality.is_mostly_one_way() {
            return Ok(None);
        }
        for server in whole.servers.keys().filter(|name| is_loopback(name)) {
            let earlier = watched.entry(server.clone()).or_default();
            is_shared |= earlier.shared_with(&whole.spans).length() > (whole.spans.length() / 10).min(SECOND);
            earlier.absorb(&whole.spans);
        }
        sum += whole.totals().counts.count;
        host.end = whole.span().map_or(start, |(_, end)| end);
        analysis.sources = loopback::sources_of(&host.name);
        if merger.add(Part::new(&name, analysis)).is_err() {
            return Ok(None);
        }
    }
    // Copies of the same packets count once together, and twice apart.
    Ok((is_shared && sum <= commands + commands / 8).then_some(merger))
}

pub fn name_of(path: &Path) -> String {
    crate::printable::text(path.to_string_lossy().as_bytes()).into_owned()
}

/// Of the hosts whose files have ended, the one whose name starts most like this file's; else a new one.
fn host_of<'a>(hosts: &'a mut Vec<Host>, file: &str, start: Nanos) -> &'a mut Host {
    let likeness = |host: &Host| host.name.bytes().zip(file.bytes()).take_while(|(a, b)| a == b).count();
    let best = hosts.iter().map(likeness).max();
    let free = hosts.iter().position(|host| Some(likeness(host)) == best && host.end <= start + MILLISECOND);
    let place = free.unwrap_or_else(|| {
        hosts.push(Host { name: file.into(), end: start });
        hosts.len() - 1
    });
    &mut hosts[place]
}
