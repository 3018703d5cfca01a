//! Reports and traces as text, JSON, CSV, Markdown and HTML.

mod charts;
mod comparison;
mod csv;
mod html;
mod markdown;
pub mod metrics;
mod overview;
pub mod parquet;
mod sheet;
mod tables;
mod text;
pub mod trace;
pub mod view;

use crate::diff::Diff;
use crate::report::Report;
use std::io::{self, Write};

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
    Csv,
    #[value(alias = "md")]
    Markdown,
    Html,
}

/// How text is laid out. It always has colour codes, which the stream that takes it may strip.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub width: usize,
    /// Shorten the tables to fit about two screens, and leave out those that add nothing.
    pub brief: bool,
}

impl Default for Layout {
    fn default() -> Self {
        Layout { width: 100, brief: true }
    }
}

pub fn write_report(report: &Report, format: Format, layout: Layout, out: &mut dyn Write) -> io::Result<()> {
    match format {
        Format::Text => text::write(report, layout, out),
        Format::Json => write_json(report, out),
        Format::Csv => csv::write(report, out),
        Format::Markdown => markdown::write(report, layout, out),
        Format::Html => html::report(report, out),
    }
}

pub fn write_diff(diff: &Diff, format: Format, layout: Layout, out: &mut dyn Write) -> io::Result<()> {
    match format {
        Format::Text => comparison::as_text(diff, layout, out),
        Format::Json => write_json(diff, out),
        Format::Csv => Err(io::ErrorKind::Unsupported.into()),
        Format::Markdown => comparison::as_markdown(diff, layout, out),
        Format::Html => html::diff(diff, out),
    }
}

fn write_json(value: &impl serde::Serialize, out: &mut dyn Write) -> io::Result<()> {
    serde_json::to_writer(&mut *out, value)?;
    writeln!(out)
}
