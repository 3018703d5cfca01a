//! The report for a ticket.

use super::sheet::{Align, Layout, Sheet};
use super::{charts, contents, overview};
use crate::analysis::detect::{Finding, leading};
use crate::printable::visible;
use crate::report::Report;
use std::io::{self, Write};

pub fn write(report: &Report, layout: Layout, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "# resptap report\n")?;
    if let Some(line) = overview::all_clear(report) {
        writeln!(out, "{line}\n")?;
    }
    for it in leading(&report.findings) {
        finding(it, out)?;
        writeln!(out, "- **Detail**: {}\n", code(&format!("{} {}", report.capture.origin, it.drill_down)))?;
    }
    writeln!(out, "## Overview\n")?;
    for (label, text) in overview::lines(report) {
        writeln!(out, "- **{label}**: {}", prose(&text))?;
    }
    contents::all(report, layout.brief).iter().try_for_each(|sheet| table(sheet, out))?;
    charts::all(report, layout.width).try_for_each(|sheet| chart(&sheet, layout, out))
}

pub fn finding(finding: &Finding, out: &mut dyn Write) -> io::Result<()> {
    writeln!(
        out,
        "## {} {} ({})\n\n{}\n",
        finding.kind,
        code(&finding.subject.to_string()),
        finding.severity,
        prose(&finding.evidence)
    )?;
    overview::effects(finding).try_for_each(|effect| writeln!(out, "- **Effect**: {}", prose(&effect)))?;
    writeln!(out, "- **When**: {}\n- **Remedy**: {}", prose(&overview::circumstances(finding)), prose(&finding.remedy))
}

pub fn table(sheet: &Sheet, out: &mut dyn Write) -> io::Result<()> {
    let row = |out: &mut dyn Write, cells: Vec<String>| writeln!(out, "| {} |", cells.join(" | "));
    let (first, rest) = sheet.columns[0].heading.split_at(1);
    writeln!(out, "\n## {first}{}\n", rest.to_lowercase())?;
    row(
        out,
        [String::new()].into_iter().chain(sheet.columns[1..].iter().map(|column| column.heading.clone())).collect(),
    )?;
    row(
        out,
        sheet.columns.iter().map(|column| if column.align == Align::Right { "--:" } else { "---" }.into()).collect(),
    )?;
    for index in 0..sheet.rows() {
        let cells = sheet.columns.iter().map(|column| match (&column.cells[index], column.align) {
            // A table takes the backslash off a pipe even inside code, so a backslash before one is spelled out.
            (name, Align::Name) if !name.is_empty() => code(name).replace("\\\\|", "\\x5c|").replace('|', "\\|"),
            (cell, _) => prose(cell),
        });
        row(out, cells.collect())?;
    }
    sheet.footer.iter().try_for_each(|footer| writeln!(out, "\n{footer}"))
}

pub fn chart(sheet: &Sheet, layout: Layout, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "\n```text\n{}\n```", sheet.lines(layout.width).collect::<Vec<_>>().join("\n"))
}

/// A code span that no content can end.
pub fn code(text: &str) -> String {
    let longest_run = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run + 1);
    let padding = if longest_run > 0 { " " } else { "" };
    format!("{fence}{padding}{}{padding}{fence}", visible(text))
}

/// A word with anything but letters, digits and plain punctuation goes into code, where it is neither markup nor link.
pub fn prose(text: &str) -> String {
    let word = |word: &str| {
        let core = word.trim_start_matches('(').trim_end_matches([',', '.', ':', ';', ')']);
        let is_figure = core
            .strip_prefix(['<', '>', '~', '±', '+'])
            .unwrap_or(core)
            .chars()
            .all(|it| it.is_ascii_digit() || ".,:%-+/skMG×".contains(it));
        let is_plain = core.chars().all(|it| it.is_alphanumeric() || "'-/".contains(it)) || core == "p99.9";
        if is_figure || is_plain { word.replace('~', "\\~") } else { word.replacen(core, &code(core), 1) }
    };
    text.split(' ').map(word).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_text() {
        assert_eq!(code("a`b``c"), "``` a`b``c ```");
        assert_eq!(prose("Key <img src=x>, at 1.5k/s (50%)."), "Key `<img` `src=x>`, at 1.5k/s (50%).");
        assert_eq!(prose("@here [a](http://b.example)"), "`@here` `[a](http://b.example`)");
    }
}
