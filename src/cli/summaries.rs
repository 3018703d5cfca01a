//! Saved summaries, read one at a time.

use crate::analysis::loopback;
use crate::analysis::{Analysis, Extent, Merger, Part};
use crate::capture::Input;
use crate::memory::Budget;
use crate::saved::{self, Room};
use anyhow::{Context, Result, ensure};
use std::collections::BTreeSet;
use std::io::Read;
use std::path::PathBuf;

/// Ten times the usual size.
const LARGEST_PIPED: u64 = 16 << 20;

pub struct SummaryFile {
    pub name: String,
    content: Content,
}

enum Content {
    File(PathBuf),
    /// It cannot be read again.
    Piped(Vec<u8>),
}

impl SummaryFile {
    pub fn new(input: Input) -> Result<Self> {
        let name = input.name.clone();
        if let Some(path) = input.path {
            return Ok(SummaryFile { name, content: Content::File(path) });
        }
        let mut bytes = Vec::new();
        input.raw().take(LARGEST_PIPED + 1).read_to_end(&mut bytes).context(name.clone())?;
        ensure!(
            bytes.len() as u64 <= LARGEST_PIPED,
            "{name}: a summary above {} MiB must be a file",
            LARGEST_PIPED >> 20
        );
        Ok(SummaryFile { name, content: Content::Piped(bytes) })
    }

    fn read(&self, budget: Budget, keys: usize) -> Result<(Analysis, Vec<Analysis>)> {
        let limit = resident().saturating_add(budget.while_reading(keys));
        let room = Room { key_bytes: budget.read_keys(keys), is_exhausted: &|| resident() > limit };
        let parts = match &self.content {
            Content::File(path) => saved::read_parts(Input::open(path)?.raw(), room),
            Content::Piped(bytes) => saved::read_parts(&bytes[..], room),
        };
        parts.context(self.name.clone())
    }
}

pub fn merge_all(files: &[SummaryFile], merger: &mut Merger, budget: Budget, keys: usize) -> Result<()> {
    let mut with_lead_ins = Vec::new();
    let mut read_ahead = None;
    for (place, file) in files.iter().enumerate() {
        let (analysis, lead_ins) = read_ahead.take().map_or_else(|| file.read(budget, keys), Ok)?;
        let extents: Vec<_> = lead_ins.into_iter().map(|lead_in| Extent::new(&file.name, &lead_in)).collect();
        with_lead_ins.push((file, extents));
        let next = files
            .get(place + 1)
            .filter(|_| rayon::current_num_threads() > 1 && budget.can_read_beside(resident(), keys));
        // If it fails, it is read again alone: the merging may have taken its room.
        let merged;
        (merged, read_ahead) =
            rayon::join(|| merger.add(Part::new(&file.name, analysis)), || next?.read(budget, keys).ok());
        merged?;
    }
    // Each lead-in of an incident file counts unless another file holds that time.
    for (file, extents) in with_lead_ins {
        if extents.iter().all(|extent| merger.holds(extent)) {
            continue;
        }
        for (lead_in, extent) in file.read(budget, keys)?.1.into_iter().zip(extents) {
            if !merger.holds(&extent) {
                merger.add(Part::new(&file.name, lead_in))?;
            }
        }
    }
    Ok(())
}

fn resident() -> usize {
    memory_stats::memory_stats().map_or(0, |memory| memory.physical_mem)
}

pub fn this_host() -> String {
    gethostname::gethostname().to_string_lossy().into()
}

/// The sources of what is captured here and now.
pub fn here() -> BTreeSet<String> {
    loopback::sources_of(&crate::printable::text(this_host().as_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::watch::{Recent, Slicer};
    use crate::decode::testing::Scene;

    #[test]
    fn any_choice_of_incident_files_counts_each_of_their_seconds_once() {
        let (sender, slices) = std::sync::mpsc::sync_channel(200);
        let mut slicer = Slicer::new(Default::default(), Budget::default(), sender);
        Scene::with_background(100_000, 10).play(|batch| slicer.add(batch, || None));
        let mut recent = Recent::new(Budget::default());
        let mut files = Vec::new();
        for (slice, second) in slices.try_iter().zip(1..) {
            recent.add(slice.analysis);
            if [35, 70, 76].contains(&second) {
                let (lead_ins, rest) = recent.minute_to_save();
                let mut bytes = Vec::new();
                saved::write_parts(&rest, &lead_ins, &mut bytes).unwrap();
                files.push(bytes);
            }
        }
        let merged = |chosen: &[usize]| {
            let file = |&at: &usize| SummaryFile { name: at.to_string(), content: Content::Piped(files[at].clone()) };
            let mut merger = Merger::new(usize::MAX);
            merge_all(&chosen.iter().map(file).collect::<Vec<_>>(), &mut merger, Budget::default(), 0).unwrap();
            crate::analysis::merge(merger.into_parts()).unwrap().whole
        };
        for chosen in [&[2][..], &[0, 1], &[0, 2], &[1, 2], &[2, 1, 0]] {
            let all = merged(chosen);
            let hull = all.spans.hull().unwrap();
            assert!((hull.seconds() - all.duration()).abs() < 0.01 && all.duration() >= 60.0, "{chosen:?}");
            assert!((all.totals().counts.count as f64 - 10.0 * all.duration()).abs() <= 2.0, "{chosen:?}");
        }
    }
}
