//! From the files that the user names, captures and saved summaries alike, to one analysis.

use super::options::Decoding;
use super::reading::Reading;
use super::summaries::{self, SummaryFile};
use crate::analysis::pattern::Glob;
use crate::analysis::{Analysis, Merger, Part};
use crate::capture::{Files, Input};
use crate::memory::Budget;
use crate::saved;
use crate::units::shell_word;
use anyhow::{Result, bail};
use rayon::prelude::*;
use std::path::{Path, PathBuf};

/// The longest list of files that a `Detail` command spells out.
const LONGEST_NAMES: usize = 400;

/// Nothing is read yet, but for the start of each file.
pub struct Inputs {
    captures: Option<Files>,
    /// In order of name, so that the order of naming does not matter.
    summaries: Vec<SummaryFile>,
    /// How `analyze` reads the captures again.
    source: String,
}

enum Opened {
    Summary(SummaryFile),
    /// A file is closed again, because there may be thousands.
    CaptureFile(PathBuf),
    CaptureStream(Input),
}

impl Inputs {
    pub fn open(paths: &[PathBuf], decoding: &Decoding, threaded: bool) -> Result<Inputs> {
        let open = |path: &PathBuf| {
            let input = Input::open(path)?;
            Ok(match input.path.clone() {
                _ if input.starts_with(saved::MAGIC) => Opened::Summary(SummaryFile::new(input)?),
                Some(path) => Opened::CaptureFile(path),
                None => Opened::CaptureStream(input),
            })
        };
        let mut summaries = Vec::new();
        let mut captures = Vec::new();
        for opened in paths.par_iter().map(open).collect::<Vec<Result<_>>>() {
            match opened? {
                Opened::Summary(summary) => summaries.push(summary),
                Opened::CaptureFile(path) => captures.push(Err(path)),
                Opened::CaptureStream(input) => captures.push(Ok(input)),
            }
        }
        summaries.sort_by(|a, b| a.name.cmp(&b.name));
        let source = source(if summaries.is_empty() { paths } else { &[] });
        if captures.iter().any(Result::is_ok) {
            super::signals::outlast_one_interrupt();
        }
        let has_captures = !captures.is_empty();
        let inputs = captures.into_par_iter().map(|capture| capture.or_else(|path| Input::open(&path)));
        let mut captures = has_captures.then(|| Files::open(inputs, threaded)).transpose()?;
        if let Some(captures) = captures.as_mut().filter(|captures| captures.are_several()) {
            captures.read_heads(crate::decode::sight_loopback)?;
            for glob in decoding.one_host.iter().cloned().map(Glob::from) {
                captures.name_one_host(|name| glob.matches(name) || glob.matches(without_folder(name)))?;
            }
        }
        Ok(Inputs { captures, summaries, source })
    }

    /// The captures alone, for a `purpose` that needs packets.
    pub fn packets(self, purpose: &str, budget: Budget) -> Result<Files> {
        match (self.summaries.first(), self.captures) {
            (None, Some(captures)) => Ok(captures.within(budget.files())),
            (summary, _) => {
                bail!("{purpose} needs the packets, and {} is a saved summary", summary.map_or("", |it| &it.name))
            }
        }
    }

    /// All of them merged, as far as they are redacted alike.
    pub fn analyze(self, reading: Reading) -> Result<Vec<Part>> {
        let filter = reading.selection.description.as_deref().and_then(|options| options.split(' ').next());
        if let (Some(option), Some(SummaryFile { name, .. })) =
            (filter.or(reading.decoding.option_for_packets()), self.summaries.first())
        {
            bail!("{option} needs the packets, and {name} is a saved summary; use it when you save");
        }
        let origin = reading.decoding.origin(&self.source);
        let mut merger = Merger::new(reading.budget.merged(reading.keys));
        if let Some(captures) = self.captures {
            merger.add(Part::new("the capture", Analysis { origin: Some(origin), ..reading.analyze(captures)? }))?;
        }
        summaries::merge_all(&self.summaries, &mut merger, reading.budget, reading.keys)?;
        Ok(merger.into_parts())
    }
}

fn without_folder(name: &str) -> &str {
    Path::new(name).file_name().and_then(|name| name.to_str()).unwrap_or(name)
}

/// What a page calls them.
pub fn name(files: &[PathBuf]) -> Option<String> {
    let names =
        files.iter().filter(|path| path.is_file()).filter_map(|path| path.file_name()).map(|name| name.display());
    Some(crate::printable::visible(&crate::units::some_of(names, 2)).into_owned()).filter(|name| !name.is_empty())
}

/// Names the files, if they are few and can be read again.
pub fn source(paths: &[PathBuf]) -> String {
    let names = paths.iter().map(|path| shell_word(&path.to_string_lossy())).collect::<Vec<_>>().join(" ");
    let are_few = (1..=3).contains(&paths.len()) || (1..=LONGEST_NAMES).contains(&names.len());
    format!("analyze {}", if are_few && paths.iter().all(|path| path.is_file()) { &names } else { "CAPTURE" })
}
