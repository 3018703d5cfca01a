//! How captures are read into an analysis.

use super::options::Decoding;
use super::progress::Progress;
use super::summaries::here;
use crate::analysis::{Analysis, Analyzer, Selection};
use crate::capture::Files;
use crate::decode::{Batch, Settings, pipeline};
use crate::memory::Budget;
use anyhow::Result;

#[derive(Clone, Copy)]
pub struct Reading<'a> {
    pub decoding: &'a Decoding,
    pub selection: &'a Selection,
    pub budget: Budget,
    /// How many keys of each ranking to keep.
    pub keys: usize,
    pub threads: usize,
    pub shows_progress: bool,
}

impl Reading<'_> {
    pub fn analyze(&self, captures: Files) -> Result<Analysis> {
        let mut analyzer = self.analyzer(self.selection.clone().fitted_to(&captures));
        let names = captures.names();
        analyzer.has_several_sources = captures.are_several();
        let fingerprint = captures.fingerprint();
        let progress = self.shows_progress.then(|| Progress::show(&captures));
        analyzer.read(captures.within(self.budget.files()), self.settings()?, self.threads)?;
        drop(progress);
        crate::memory::return_free_pages();
        let mut analysis = analyzer.finish(self.keys);
        analysis.name_sites(&names);
        self.note_capture(&mut analysis, fingerprint);
        Ok(analysis)
    }

    /// Notes which capture an analysis is of, and whether it was cut from it.
    pub fn note_capture(&self, analysis: &mut Analysis, fingerprint: u64) {
        let capture = format!("{fingerprint:016x}");
        analysis.sources = here();
        analysis.sources.insert(format!("capture {capture}"));
        analysis.ends_with_packets = !self.selection.has_time();
        if self.selection.description.is_some() || self.decoding.port.is_some() {
            analysis.note_cut(&capture, &self.decoding.port.clone().unwrap_or_default().to_string());
        }
    }

    pub fn is_threaded(&self) -> bool {
        self.threads > 1
    }

    pub fn analyzer(&self, selection: Selection) -> Analyzer {
        Analyzer::new(self.decoding.rules(), self.budget.listing(self.keys), selection)
    }

    fn settings(&self) -> Result<Settings> {
        Ok(Settings { memory: self.budget.connections(), ..self.decoding.settings()? })
    }

    pub fn run(&self, captures: Files, mut consume: impl FnMut(&mut Batch) + Send) -> Result<()> {
        let _progress = self.shows_progress.then(|| Progress::show(&captures));
        pipeline::run(captures, self.settings()?, self.is_threaded(), |batch| {
            consume(batch);
            true
        })
    }
}
