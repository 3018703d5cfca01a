//! From the files that the user names, captures and saved summaries alike, to one analysis.

use super::options::Decoding;
use super::progress::Progress;
use crate::analysis::{Analysis, Analyzer, Part, Selection};
use crate::capture::{Files, Input};
use crate::decode::{Batch, pipeline};
use crate::memory::Budget;
use crate::saved;
use crate::units::shell_word;
use anyhow::{Context, Result, bail};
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
    pub summaries: Vec<Part>,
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
                Opened::Summary(name, analysis) => summaries.push(Part { name, analysis: *analysis }),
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
                bail!("{purpose} needs the packets, and {} is a saved summary", summary.map_or("", |it| &it.name))
            }
        }
    }

    /// The analysis of the captures, if there are any, and the summaries.
    pub fn analyze(mut self, reading: Reading) -> Result<Vec<Part>> {
        let option = reading
            .selection
            .description
            .as_deref()
            .and_then(|options| options.split(' ').next())
            .or(reading.decoding.option_for_packets());
        if let (Some(option), Some(Part { name, .. })) = (option, self.summaries.first()) {
            bail!("{option} needs the packets, and {name} is a saved summary; use it when you save");
        }
        if let Some(captures) = self.captures {
            let mut analyzer = reading.analyzer(reading.selection.clone());
            reading.run(captures, |batch| analyzer.add(batch))?;
            let analysis = Analysis { origin: self.origin, ..analyzer.finish(reading.keys) };
            self.summaries.push(Part { name: "the capture".into(), analysis });
        }
        Ok(self.summaries)
    }
}

impl Reading<'_> {
    pub fn analyzer(&self, selection: Selection) -> Analyzer {
        Analyzer::new(self.decoding.rules(), self.budget.listing(self.keys), selection)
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
