//! From the files that the user names, captures and saved summaries alike, to one analysis.

use super::options::Decoding;
use super::progress::Progress;
use crate::analysis::summary::Merge;
use crate::analysis::{Analysis, Analyzer, Selection};
use crate::capture::{Files, Input};
use crate::decode::{Batch, pipeline};
use crate::memory::Budget;
use crate::saved;
use crate::units::shell_word;
use anyhow::{Context, Result, bail, ensure};
use rayon::prelude::*;
use std::path::PathBuf;

/// How to read.
#[derive(Clone, Copy)]
pub struct Reading<'a> {
    pub decoding: &'a Decoding,
    pub selection: &'a Selection,
    pub budget: Budget,
    /// How many keys of each ranking to keep.
    pub keys: usize,
    pub threaded: bool,
    pub shows_progress: bool,
}

/// Summaries are small and read at once. Captures are only opened.
pub struct Inputs {
    pub captures: Option<Files>,
    pub summaries: Vec<(String, Analysis)>,
    origin: Option<String>,
}

enum Opened {
    Summary(String, Box<Analysis>),
    /// A file is closed again, because there may be thousands.
    CaptureFile(PathBuf),
    CaptureStream(Input),
}

impl Inputs {
    pub fn open(paths: &[PathBuf], threaded: bool) -> Result<Inputs> {
        let open = |path: &PathBuf| {
            let input = Input::open(path)?;
            let name = input.name.clone();
            Ok(match input.path.clone() {
                _ if input.starts_with(saved::MAGIC) => {
                    Opened::Summary(name.clone(), saved::read(input.raw()).context(name)?.into())
                }
                Some(path) => Opened::CaptureFile(path),
                None => Opened::CaptureStream(input),
            })
        };
        let mut summaries = Vec::new();
        let mut captures = Vec::new();
        for opened in paths.par_iter().map(open).collect::<Vec<Result<_>>>() {
            match opened? {
                Opened::Summary(name, analysis) => summaries.push((name, *analysis)),
                Opened::CaptureFile(path) => captures.push(Err(path)),
                Opened::CaptureStream(input) => captures.push(Ok(input)),
            }
        }
        let origin = origin(paths).filter(|_| summaries.is_empty());
        if captures.iter().any(Result::is_ok) {
            super::signals::outlast_one_interrupt();
        }
        let has_captures = !captures.is_empty();
        let inputs = captures.into_par_iter().map(|capture| capture.or_else(|path| Input::open(&path)));
        Ok(Inputs { captures: has_captures.then(|| Files::open(inputs, threaded)).transpose()?, summaries, origin })
    }

    /// The captures alone, for a `purpose` that needs packets.
    pub fn packets(self, purpose: &str) -> Result<Files> {
        match (self.summaries.first(), self.captures) {
            (None, Some(captures)) => Ok(captures),
            (summary, _) => {
                bail!("{purpose} needs the packets, and {} is a saved summary", summary.map_or("", |it| &it.0))
            }
        }
    }

    /// The analysis of the captures, if there are any, and the summaries, each with its name.
    pub fn analyze(mut self, reading: Reading) -> Result<Vec<(String, Analysis)>> {
        let option = reading
            .selection
            .description
            .as_deref()
            .and_then(|options| options.split(' ').next())
            .or(reading.decoding.option_for_packets());
        if let (Some(option), Some((name, _))) = (option, self.summaries.first()) {
            bail!("{option} needs the packets, and {name} is a saved summary; use it when you save");
        }
        if let Some(captures) = self.captures {
            let mut analyzer = reading.analyzer(reading.selection.clone());
            reading.run(captures, |batch| analyzer.add(batch))?;
            self.summaries
                .push(("the capture".into(), Analysis { origin: self.origin, ..analyzer.finish(reading.keys) }));
        }
        Ok(self.summaries)
    }
}

impl Reading<'_> {
    pub fn analyzer(&self, selection: Selection) -> Analyzer {
        // The rows of many keys stand beside the table for a moment.
        Analyzer::new(
            self.decoding.rules(),
            self.budget.for_tables(if self.keys > 1000 { 0.6 } else { 1.0 }),
            selection,
        )
    }

    pub fn run(&self, captures: Files, mut consume: impl FnMut(&mut Batch) + Send) -> Result<()> {
        let _progress = self.shows_progress.then(|| Progress::show(&captures));
        let settings = crate::decode::Settings { memory: self.budget.connections(), ..self.decoding.settings()? };
        pipeline::run(captures, settings, self.threaded && self.decoding.trades_cpu_for_time(), |batch| {
            consume(batch);
            true
        })
    }
}

/// The command that reads these files again, if it is short and they can be.
pub fn origin(paths: &[PathBuf]) -> Option<String> {
    let names: Vec<_> = paths.iter().map(|path| shell_word(&path.to_string_lossy())).collect();
    (paths.len() <= 3 && paths.iter().all(|path| path.is_file()))
        .then(|| format!("resptap analyze {}", names.join(" ")))
}

/// Refuses analyses that do not describe traffic in the same terms.
pub fn check_alike((name, one): &(String, Analysis), (other_name, other): &(String, Analysis)) -> Result<()> {
    ensure!(
        one.redacted_with == other.redacted_with,
        "{name} and {other_name} were not redacted alike; use --redact with one secret for both"
    );
    ensure!(
        one.is_half_redacted() == other.is_half_redacted(),
        "{} was redacted by resptap 0.1.0, so its names cannot be matched with newer ones; add --redact with its secret",
        if one.is_half_redacted() { name } else { other_name }
    );
    ensure!(
        one.selected.as_ref().map(|it| &it.selection) == other.selected.as_ref().map(|it| &it.selection),
        "{name} and {other_name} were made with different filters"
    );
    Ok(())
}

pub fn merge(mut parts: Vec<(String, Analysis)>) -> Result<Analysis> {
    // One order for any order of naming, which also brings a summary that was named twice next to itself.
    let identity = |(_, part): &(String, Analysis)| {
        (
            part.whole.spans.clone(),
            part.whole.servers.keys().cloned().collect::<Vec<_>>(),
            part.whole.totals().weights(),
        )
    };
    parts.sort_by_cached_key(identity);
    for pair in parts.windows(2) {
        check_alike(&pair[0], &pair[1])?;
        ensure!(
            pair[0].1.whole.quality.sample == pair[1].1.whole.quality.sample,
            "{} and {} were made with different --sample",
            pair[0].0,
            pair[1].0
        );
        ensure!(
            identity(&pair[0]) != identity(&pair[1]) || pair[0].1.whole.commands.is_empty(),
            "{} and {} hold the same traffic",
            pair[0].0,
            pair[1].0
        );
    }
    Ok(merge_halves(parts.into_iter().map(|(_, part)| part).collect()))
}

/// Halves merge side by side, in a tree that depends on the parts alone and not on the threads.
fn merge_halves(mut parts: Vec<Analysis>) -> Analysis {
    if parts.len() <= 1 {
        return parts.pop().unwrap_or_default();
    }
    let later = parts.split_off(parts.len() / 2);
    let (mut earlier, later) = rayon::join(|| merge_halves(parts), || merge_halves(later));
    earlier.absorb(&later);
    earlier
}
