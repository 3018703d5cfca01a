//! The report for a terminal.

use super::sheet::{Layout, Sheet, shorten, wrap};
use super::{charts, contents, overview};
use crate::analysis::detect::{Finding, Severity, leading};
use crate::printable::visible;
use crate::report::Report;
use anstyle::{AnsiColor, Style};
use std::io::{self, Write};

pub const HEADING: Style = Style::new().bold();
pub const WARNING: Style = AnsiColor::Yellow.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const GOOD: Style = AnsiColor::Green.on_default().bold();
const LABEL_WIDTH: usize = 10;
/// A brief report gives only the headline of any further finding.
const FULL_FINDINGS: usize = 4;

pub fn write(report: &Report, layout: Layout, out: &mut dyn Write) -> io::Result<()> {
    if let Some(line) = overview::all_clear(report) {
        let style = if report.quality.blind_spots.is_empty() { GOOD } else { WARNING };
        writeln!(out, "{style}{}{style:#}\n", wrap(&line, layout.width).join("\n"))?;
    }
    // Whoever drills down has read the findings, and wants the detail first.
    let is_drill_down = report.capture.selection.is_some();
    let in_full = if is_drill_down {
        0
    } else if layout.brief {
        FULL_FINDINGS
    } else {
        usize::MAX
    };
    // The first screen holds the verdict and the server's health. Further findings are explained below them.
    let findings: Vec<_> = leading(&report.findings).collect();
    for (index, finding) in findings.iter().enumerate() {
        headline(finding, layout, out)?;
        if index < in_full.min(1) {
            explanation(finding, &report.capture.origin, layout, out)?;
        }
    }
    if !findings.is_empty() {
        writeln!(out)?;
    }
    for (label, text) in overview::lines(report) {
        labelled(label, if label == "Note" { WARNING } else { HEADING }, &text, layout, out)?;
    }
    for finding in findings.iter().take(in_full).skip(1) {
        writeln!(out)?;
        headline(finding, layout, out)?;
        explanation(finding, &report.capture.origin, layout, out)?;
    }
    contents::all(report, layout.brief)
        .into_iter()
        .chain(charts::all(report, layout.width))
        .try_for_each(|sheet| table(&sheet, layout, out))
}

pub fn headline(finding: &Finding, layout: Layout, out: &mut dyn Write) -> io::Result<()> {
    let style = match finding.severity {
        Severity::Critical => BAD,
        Severity::Warning => WARNING,
        Severity::Notice => HEADING,
    };
    let severity = finding.severity.to_string().to_uppercase();
    let title = format!("{}  {}", finding.kind, visible(&finding.subject.to_string()));
    writeln!(
        out,
        "{style}{severity:LABEL_WIDTH$}{style:#}{HEADING}{}{HEADING:#}",
        shorten(&title, layout.width.saturating_sub(LABEL_WIDTH))
    )
}

pub fn explanation(finding: &Finding, origin: &str, layout: Layout, out: &mut dyn Write) -> io::Result<()> {
    labelled("", Style::new(), &finding.evidence, layout, out)?;
    overview::effects(finding).try_for_each(|effect| labelled("  Effect", Style::new(), &effect, layout, out))?;
    labelled("  When", Style::new(), &overview::circumstances(finding), layout, out)?;
    labelled("  Remedy", Style::new(), &finding.remedy, layout, out)?;
    // Broken only between options, and so that it can still be pasted.
    let command = visible(&format!("{origin} {}", finding.drill_down)).into_owned();
    let command = match command.rsplit_once(" --since 2").filter(|_| command.len() + LABEL_WIDTH > layout.width) {
        Some((start, time)) => format!("{start} \\\n{:LABEL_WIDTH$}--since 2{time}", ""),
        None => command,
    };
    writeln!(out, "{:LABEL_WIDTH$}{command}", "  Detail")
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
