//! A diff as text or Markdown.

use super::sheet::{Layout, Sheet, SheetOf, more};
use super::text::{self, BAD, GOOD, HEADING, WARNING};
use super::{charts, markdown};
use crate::analysis::detect::leading;
use crate::analysis::summary::LEAST_KEYS;
use crate::report::diff::cells::{self, Cell};
use crate::report::diff::{Diff, Measure, Row, Side, Trend};
use crate::time::rfc3339;
use crate::units::{self, percent};
use std::io::{self, Write};

const BRIEF: usize = 5;

pub fn as_text(diff: &Diff, layout: Layout, out: &mut dyn Write) -> io::Result<()> {
    let style = if diff.verdict.worse.is_empty() { GOOD } else { BAD };
    writeln!(out, "{style}{}{style:#}\n", diff.verdict.headline)?;
    for (label, line) in lines(diff) {
        let style = [("Better", GOOD), ("Worse", BAD), ("Caution", WARNING)]
            .iter()
            .find(|it| it.0 == label)
            .map_or(HEADING, |it| it.1);
        text::labelled(label, style, &line, layout, out)?;
    }
    for finding in leading(&diff.findings.new) {
        writeln!(out)?;
        text::headline(finding, layout, out)?;
        text::explanation(finding, &diff.after.capture.origin, layout, out)?;
    }
    tables(diff, layout.brief)
        .iter()
        .chain(&latencies(diff, layout.width))
        .try_for_each(|sheet| text::table(sheet, layout, out))
}

pub fn as_markdown(diff: &Diff, layout: Layout, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "# resptap diff: {}\n", diff.verdict.headline)?;
    lines(diff).into_iter().try_for_each(|(label, line)| writeln!(out, "- **{label}**: {}", markdown::prose(&line)))?;
    leading(&diff.findings.new).try_for_each(|finding| writeln!(out).and_then(|()| markdown::finding(finding, out)))?;
    tables(diff, layout.brief).iter().try_for_each(|sheet| markdown::table(sheet, out))?;
    latencies(diff, layout.width).iter().try_for_each(|sheet| markdown::chart(sheet, layout, out))
}

pub fn lines(diff: &Diff) -> Vec<(&'static str, String)> {
    let verdict = &diff.verdict;
    let side = |side: &Side| {
        let start =
            side.capture.start.map_or("no packets".into(), |start| rfc3339(start.0)[..19].replace('T', " ") + " UTC");
        let paired = side.quality.paired_share.map_or("no commands".into(), |share| percent(share) + " paired");
        format!("{start}, {}, {paired}", units::seconds(side.capture.duration_s))
    };
    let lists = [
        ("Better", &verdict.better),
        ("Worse", &verdict.worse),
        ("Also", &verdict.other),
        ("Caution", &verdict.cautions),
    ];
    let lines = lists.into_iter().flat_map(|(label, lines)| lines.iter().map(move |line| (label, line.clone())));
    lines.chain([("Before", side(&diff.before)), ("After", side(&diff.after))]).collect()
}

fn tables(diff: &Diff, brief: bool) -> Vec<Sheet> {
    let sections = [
        ("KEYS", &diff.keys),
        ("PATTERNS", &diff.patterns),
        ("COMMANDS", &diff.commands),
        ("CLIENTS", &diff.clients),
        ("NODES", &diff.nodes),
        ("SLOTS", &diff.slots),
    ];
    // With one server, its row is the totals, and slots follow the keys.
    let sections = sections.into_iter().take(if brief && diff.nodes.len() < 2 { 4 } else { 6 });
    // In brief, a pattern of one key would repeat that key's row.
    let is_repeat = |title, row: &Row| title == "PATTERNS" && diff.keys.iter().any(|key| key.name == row.name);
    let shown = sections.map(|(title, rows)| {
        let is_cut = rows.len() == LEAST_KEYS && rows.iter().all(|row| !row.changes.is_empty());
        let rows: Vec<_> =
            rows.iter().filter(|row| !brief || !row.changes.is_empty() && !is_repeat(title, row)).collect();
        let most = if brief { BRIEF } else { usize::MAX };
        let footer = more(rows.len().saturating_sub(most), is_cut).map(|more| more + " that changed");
        table(title, rows.into_iter().take(most)).map(|sheet| Sheet { footer, ..sheet })
    });
    [totals(&diff.totals)].into_iter().chain(shown).flatten().collect()
}

/// Each measure with its heading.
const MEASURES: [(Measure, &str, Cell); 7] = [
    (Measure::Rate, "rate", cells::RATE),
    (Measure::Size, "bytes", cells::BYTES),
    (Measure::ServerTime, "~busy", cells::BUSY),
    (Measure::P50, "p50", cells::P50),
    (Measure::P99, "p99", cells::P99),
    (Measure::MissRate, "misses", cells::MISSES),
    (Measure::ErrorRate, "errors", cells::ERRORS),
];

fn arrow(row: &Row, measure: Measure) -> Option<&'static str> {
    row.changes.get(&measure).map(|&trend| if trend == Trend::Rose { "▲" } else { "▼" })
}

/// The tail rests on a few requests, so it is shown and not judged.
const TAIL: [(&str, Cell); 2] = [("p99.9", cells::P999), ("max", cells::MAX)];

pub const MARKS: &str = "▲ rose and ▼ fell by more than noise. p99.9 and max are not judged.";

fn totals(row: &Row) -> Option<Sheet> {
    let mut lines: Vec<_> =
        MEASURES.iter().map(|&(measure, heading, cell)| (heading, cell, arrow(row, measure))).collect();
    let after_p99 = 1 + MEASURES.iter().position(|it| it.0 == Measure::P99)?;
    lines.splice(after_p99..after_p99, TAIL.map(|(heading, cell)| (heading, cell, None)));
    let sheet = SheetOf::new(&lines)
        .word("TOTALS", |line| line.0.to_owned())
        .number("before", |line| line.1(&row.before))
        .number("after", |line| line.1(&row.after))
        .word("", |line| line.2.map(str::to_owned));
    sheet.done().map(|sheet| Sheet { footer: Some(MARKS.into()), ..sheet })
}

/// Rate and share are always shown, and the other measures where they changed.
fn table<'a>(title: &str, rows: impl Iterator<Item = &'a Row>) -> Option<Sheet> {
    let both = |row: &Row, cell: Cell| {
        Some(format!("{} → {}", cell(&row.before).unwrap_or("-".into()), cell(&row.after).unwrap_or("-".into())))
    };
    let sheet = SheetOf::new(rows)
        .name(title, |row| row.name.clone())
        .number("rate", |row| both(row, cells::RATE))
        .word("", |row| arrow(row, Measure::Rate).map(str::to_owned))
        .number("share", |row| both(row, cells::SHARE));
    let changed = |sheet: SheetOf<'a, Row>, &(measure, heading, cell): &(Measure, &str, Cell)| {
        sheet.number(heading, |row| Some(format!("{} {}", both(row, cell)?, arrow(row, measure)?)))
    };
    MEASURES[1..]
        .iter()
        .fold(sheet, changed)
        .number("traffic", |row| both(row, cells::BYTES).filter(|_| !row.changes.contains_key(&Measure::Size)))
        .done()
}

fn latencies(diff: &Diff, width: usize) -> Option<Sheet> {
    let (before, after) = (diff.totals.before.latency_us.as_ref()?, diff.totals.after.latency_us.as_ref()?);
    let range = (before.range().0.min(after.range().0), before.range().1.max(after.range().1));
    let pairs = charts::bars(before, range).into_iter().zip(charts::bars(after, range));
    let rows: Vec<_> = pairs
        .map(|(old, new)| (old.0, [units::share(old.1, before.count), units::share(new.1, after.count)]))
        .collect();
    let tallest = rows.iter().flat_map(|row| row.1).fold(0.0, f64::max);
    let sheet = SheetOf::new(&rows).word("LATENCY", |row| row.0.clone());
    sheet
        .number("before", |row| percent(row.1[0]))
        .word("", |row| charts::bar(row.1[0] / tallest, width / 4))
        .number("after", |row| percent(row.1[1]))
        .word("", |row| charts::bar(row.1[1] / tallest, width / 4))
        .done()
}
