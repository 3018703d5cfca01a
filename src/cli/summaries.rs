//! Saved summaries, read one at a time.

use crate::analysis::{Analysis, Extent, Merger, Part};
use crate::capture::Input;
use crate::memory::Budget;
use crate::saved::{self, Room};
use anyhow::{Context, Result, ensure};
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

    fn read(&self, budget: Budget, keys: usize) -> Result<(Analysis, Option<Analysis>)> {
        let resident = || memory_stats::memory_stats().map_or(0, |memory| memory.physical_mem);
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
    let mut lead_ins = Vec::new();
    for file in files {
        let (analysis, lead_in) = file.read(budget, keys)?;
        lead_ins.extend(lead_in.map(|lead_in| (file, Extent::new(&file.name, &lead_in))));
        merger.claim(Extent::new(&file.name, &analysis))?;
        merger.add(Part::new(&file.name, analysis))?;
    }
    // An incident file's lead-in counts unless another file holds that time.
    for (file, extent) in lead_ins {
        if merger.claim(extent).is_ok()
            && let (_, Some(lead_in)) = file.read(budget, keys)?
        {
            merger.add(Part::new(&file.name, lead_in))?;
        }
    }
    Ok(())
}

pub fn this_host() -> String {
    gethostname::gethostname().to_string_lossy().into()
}
