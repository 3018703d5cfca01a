//! `resptap diff`

use super::destination::Destination;
use super::filters::Filters;
use super::inputs::Inputs;
use super::options::{ClusterOptions, Decoding, Presentation};
use super::reading::Reading;
use super::redaction::Redaction;
use super::values;
use crate::analysis::detect::Severity;
use crate::analysis::{self, Analysis, Analyzer, Part, Selection, When};
use crate::memory::Budget;
use crate::output::{self, Format};
use crate::report::diff::{Diff, LatencyChange, Limits};
use anyhow::{Result, bail, ensure};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

/// The top so many keys of each ranking are compared.
const KEYS: usize = 1000;

type Parts = Vec<Part>;

/// Compare before and after: what got better, what got worse, which findings are resolved
#[derive(clap::Args)]
#[command(after_help = "Examples:
  resptap diff before.pcap after.pcap
  resptap diff --before monday/*.resptap --after tuesday/*.resptap -o diff.html
  resptap diff deploy.pcap --split-at 14:03:20 --fail-on-regression")]
pub struct DiffCommand {
    /// BEFORE and AFTER, each a capture or a saved summary; with --split-at, the files of one capture
    #[arg(value_name = "FILE", conflicts_with_all = ["before", "after"])]
    files: Vec<PathBuf>,

    /// Several files for the earlier side
    #[arg(long, value_name = "FILE", num_args = 1.., requires = "after")]
    pub before: Vec<PathBuf>,

    /// Several files for the later side
    #[arg(long, value_name = "FILE", num_args = 1.., requires = "before")]
    pub after: Vec<PathBuf>,

    /// Compare the parts of one capture before and after a time, written as for --since
    #[arg(long, value_name = "TIME", value_parser = values::when, conflicts_with = "before")]
    split_at: Option<When>,

    #[command(flatten)]
    gate: Gate,
    #[command(flatten)]
    presentation: Presentation,
    #[command(flatten)]
    redaction: Redaction,
    #[command(flatten)]
    filters: Filters,
    #[command(flatten)]
    cluster: ClusterOptions,
    #[command(flatten)]
    decoding: Decoding,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Regressions")]
struct Gate {
    /// Exit with 1 on a new warning, or a significant rise in failures, misses, p50 or p99
    #[arg(long)]
    fail_on_regression: bool,

    /// A percentile must rise by more than this share
    #[arg(long, value_name = "PERCENT", default_value = "25%", value_parser = values::percent)]
    latency_rise: f64,

    /// ... and by more than this time
    #[arg(long, value_name = "TIME", default_value = "0.5ms", value_parser = values::duration_with_unit)]
    latency_floor: Duration,

    /// The error rate must rise by more than this many percentage points
    #[arg(long, value_name = "PERCENT", default_value = "0%", value_parser = values::percent)]
    error_rise: f64,

    /// The miss rate must rise by more than this many percentage points
    #[arg(long, value_name = "PERCENT", default_value = "5%", value_parser = values::percent)]
    miss_rise: f64,

    /// A new finding must be at least this severe
    #[arg(long, value_enum, value_name = "SEVERITY", default_value = "warning", ignore_case = true)]
    new_finding: Severity,
}

impl DiffCommand {
    pub fn run(self) -> Result<ExitCode> {
        let DiffCommand { gate, presentation, decoding, .. } = &self;
        let format = presentation.format();
        let layout = presentation.layout();
        let options = presentation.options();
        ensure!(format != Format::Csv, "a diff comes as text, json, markdown or html");
        super::signals::end_on_signals()?;
        decoding.start_pool()?;
        let tables = decoding.files().chain(&self.cluster.cluster_nodes).chain(&self.redaction.secret_file);
        let destination = Destination::new(
            presentation.output.as_deref(),
            self.files.iter().chain(&self.before).chain(&self.after).chain(tables),
            false,
        )?;
        let selection = self.filters.selection()?;
        let topology = self.cluster.topology()?;
        let redactor = self.redaction.redactor()?;
        let budget = decoding.budget()?;
        let reading = Reading {
            decoding,
            selection: &selection,
            budget: budget.for_a_side_of_a_diff(),
            keys: options.top.max(KEYS),
            threads: decoding.threads(),
            shows_progress: true,
        };

        let (mut before, mut after) = match (self.split_at, &self.files[..]) {
            (Some(split), [_, ..]) => halves(&self.files, split, reading)?,
            (None, [_, _]) => sides(&self.files[..1], &self.files[1..], reading, budget)?,
            (None, []) if !self.before.is_empty() => sides(&self.before, &self.after, reading, budget)?,
            _ => bail!(
                "name BEFORE and AFTER, or use --before FILE... --after FILE..., or one capture with --split-at TIME"
            ),
        };
        if let Some(redactor) = redactor {
            redactor.redact(before.iter_mut().chain(&mut after).map(|part| &mut part.analysis));
        }
        before[0].check_alike(&after[0])?;
        let before = analysis::merge(before)?;
        let after = analysis::merge(after)?;
        for (side, analysis) in [("before", &before), ("after", &after)] {
            topology.check(&analysis.whole)?;
            ensure!(
                !analysis.whole.commands.is_empty(),
                "there are no commands {side}, so there is nothing to compare"
            );
        }

        let limits = Limits {
            latency: LatencyChange { share: gate.latency_rise, micros: gate.latency_floor.as_micros() as u64 },
            error_rise: gate.error_rise,
            miss_rise: gate.miss_rise,
            least_severity: gate.new_finding,
        };
        let is_redacted = after.redacted_with.is_some();
        let mut diff = Diff::new(before, after, &topology, &limits, options);
        if !is_redacted && self.split_at.is_none() {
            let (before, after) =
                if self.files.is_empty() { (&self.before[..], &self.after[..]) } else { self.files.split_at(1) };
            (diff.before.capture.name, diff.after.capture.name) =
                (super::inputs::name(before), super::inputs::name(after));
        }
        if presentation.masks_credentials() {
            crate::report::Maskable::mask_credentials(&mut diff);
        }
        destination.write(format == Format::Text, |out| output::write_diff(&diff, format, layout, out))?;
        Ok(ExitCode::from(u8::from(gate.fail_on_regression && diff.verdict.is_regression)))
    }
}

fn sides(before: &[PathBuf], after: &[PathBuf], reading: Reading, whole: Budget) -> Result<(Parts, Parts)> {
    let read = |paths, shows_progress| -> Result<Parts> {
        let parts = Inputs::open(paths, reading.decoding, reading.is_threaded())?
            .analyze(Reading { shows_progress, ..reading })?;
        Ok(parts.into_iter().map(|part| with_room_to_compare(part, reading)).collect())
    };
    if !whole.has_room_for_two() {
        return Ok((read(before, true)?, read(after, true)?));
    }
    let (before, after) = rayon::join(|| read(before, false), || read(after, true));
    Ok((before?, after?))
}

fn halves(files: &[PathBuf], split: When, reading: Reading) -> Result<(Parts, Parts)> {
    let captures =
        Inputs::open(files, reading.decoding, reading.is_threaded())?.packets("--split-at", reading.budget)?;
    let names = captures.names();
    let mut before =
        reading.analyzer(Selection { until: Some(split), ..reading.selection.clone() }.fitted_to(&captures));
    let mut after =
        reading.analyzer(Selection { since: Some(split), ..reading.selection.clone() }.fitted_to(&captures));
    before.has_several_sources = captures.are_several();
    after.has_several_sources = captures.are_several();
    reading.run(captures, |batch| {
        before.add(&mut batch.clone());
        after.add(batch);
    })?;
    crate::memory::return_free_pages();
    let origin = Some(reading.decoding.origin(&super::inputs::source(files)));
    let part = |half: Analyzer| {
        let mut analysis = Analysis { origin: origin.clone(), ..half.finish(reading.keys) };
        analysis.name_sites(&names);
        Part::new("", analysis)
    };
    let [before, after] = [before, after].map(|half| vec![with_room_to_compare(part(half), reading)]);
    Ok((before, after))
}

/// The rows of a diff take about as much again as its sides, which a small budget has no room for.
fn with_room_to_compare(mut part: Part, reading: Reading) -> Part {
    if reading.budget.is_small() {
        part.analysis.keep_within(reading.budget.merged(reading.keys));
    }
    crate::memory::return_free_pages();
    part
}
