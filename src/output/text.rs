//! The report for a terminal.

use super::sheet::{Sheet, wrap};
use super::{Layout, charts, overview, tables};
use crate::report::Report;
use anstyle::{AnsiColor, Style};
use std::io::{self, Write};

pub const HEADING: Style = Style::new().bold();
pub const WARNING: Style = AnsiColor::Yellow.on_default().bold();
const LABEL_WIDTH: usize = 10;

pub fn write(report: &Report, layout: Layout, out: &mut dyn Write) -> io::Result<()> {
    for (label, text) in overview::lines(report) {
        labelled(label, if label == "Note" { WARNING } else { HEADING }, &text, layout, out)?;
    }
    tables::all(report, layout.brief)
        .into_iter()
        .chain(charts::all(report, layout.width))
        .try_for_each(|sheet| table(&sheet, layout, out))
}

/// Wrapped text with a label in the margin.
pub fn labelled(label: &str, style: Style, text: &str, layout: Layout, out: &mut dyn Write) -> io::Result<()> {
    for (index, line) in wrap(text, layout.width.saturating_sub(LABEL_WIDTH)).iter().enumerate() {
        writeln!(out, "{style}{:LABEL_WIDTH$}{style:#}{line}", if index == 0 { label } else { "" })?;
    }
    Ok(())
}

pub fn table(sheet: &Sheet, layout: Layout, out: &mut dyn Write) -> io::Result<()> {
    let mut lines = sheet.lines(layout.width);
    writeln!(out, "\n{HEADING}{}{HEADING:#}", lines.next().unwrap_or_default())?;
    lines.try_for_each(|line| writeln!(out, "{line}"))
}
