//! Which function writes which format.

use super::html::{diff_page, report_page};
use super::sheet::Layout;
use super::{comparison, markdown, text};
use crate::report::Report;
use crate::report::diff::Diff;
use std::io::{self, Write};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Text,
    Json,
    Csv,
    Markdown,
    Html,
}

pub fn write_report(report: &Report, format: Format, layout: Layout, out: &mut dyn Write) -> io::Result<()> {
    match format {
        Format::Text => text::write(report, layout, out),
        Format::Json => write_json(report, out),
        Format::Csv => super::csv::write(report, out),
        Format::Markdown => markdown::write(report, layout, out),
        Format::Html => report_page(report, out),
    }
}

pub fn write_diff(diff: &Diff, format: Format, layout: Layout, out: &mut dyn Write) -> io::Result<()> {
    match format {
        Format::Text => comparison::as_text(diff, layout, out),
        Format::Json => write_json(diff, out),
        Format::Csv => Err(io::ErrorKind::Unsupported.into()),
        Format::Markdown => comparison::as_markdown(diff, layout, out),
        Format::Html => diff_page(diff, out),
    }
}

fn write_json(value: &impl serde::Serialize, out: &mut dyn Write) -> io::Result<()> {
    serde_json::to_writer(&mut *out, value)?;
    writeln!(out)
}
