//! One self-contained page. The data is embedded as JSON, and the script puts it on the page only as text.

use crate::analysis::detect::{Finding, Subject};
use crate::output::{comparison, overview, tables};
use crate::report::diff::Diff;
use crate::report::{FlowRow, Report, RowCounts};
use serde::Serialize;
use std::io::{self, Write};

/// A finding links to so many of its other subjects.
const RELATED: usize = 4;

pub fn report_page(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    #[derive(Serialize)]
    struct Data<'a> {
        report: &'a Report,
        name: &'a Option<String>,
        overview: Vec<(&'static str, String)>,
        all_clear: Option<String>,
        origin: &'a str,
        slot_map: &'a [(usize, u64)],
        flows: &'a [FlowRow],
        row_counts: &'a RowCounts,
        /// For each client, and for each finding.
        announced: Vec<Option<String>>,
        finding_rows: Vec<Vec<(&'static str, String)>>,
    }
    let data = Data {
        report,
        name: &report.capture.name,
        overview: overview::lines(report),
        all_clear: overview::all_clear(report),
        origin: &report.capture.origin,
        slot_map: &report.slot_map,
        flows: &report.flows,
        row_counts: &report.row_counts,
        announced: report.clients.iter().map(tables::announced).collect(),
        finding_rows: report.findings.iter().map(rows_of).collect(),
    };
    let script = concat!(
        include_str!("timeline.js"),
        include_str!("slots.js"),
        include_str!("flows.js"),
        include_str!("report.js")
    );
    page("report", script, &data, out)
}

/// Each with the id of its table.
fn rows_of(finding: &Finding) -> Vec<(&'static str, String)> {
    let table = |subject: &Subject| match subject {
        Subject::Key(_) => "keys",
        Subject::Pattern(_) => "patterns",
        Subject::Host(_) => "clients",
        Subject::Tag(_) => "tags",
        Subject::Slot(_) | Subject::SlotOn(..) => "slots",
        Subject::Server(_) => "servers",
        Subject::Command(_) => "commands",
        Subject::Script(_) => "scripts",
        Subject::Channel(_) => "channels",
        Subject::ErrorCode(_) => "errors",
    };
    let others = finding.involved.iter().take(RELATED).chain(finding.related.iter().take(RELATED)).cloned();
    let hosts = finding.clients.iter().cloned().map(Subject::Host);
    let mut rows = Vec::<(_, String)>::new();
    for subject in [finding.subject.clone()].into_iter().chain(others).chain(hosts) {
        let name = subject.to_string();
        rows.extend(rows.iter().all(|row| row.1 != name).then(|| (table(&subject), name)));
    }
    rows
}

pub fn diff_page(diff: &Diff, out: &mut dyn Write) -> io::Result<()> {
    #[derive(Serialize)]
    struct Data<'a> {
        diff: &'a Diff,
        names: [&'a Option<String>; 2],
        overview: Vec<(&'static str, String)>,
        marks: &'a str,
        origin: &'a str,
    }
    let data = Data {
        diff,
        names: [&diff.before.capture.name, &diff.after.capture.name],
        overview: comparison::lines(diff),
        marks: comparison::MARKS,
        origin: &diff.after.capture.origin,
    };
    page("diff", include_str!("diff.js"), &data, out)
}

fn page(title: &str, script: &str, data: &impl Serialize, out: &mut dyn Write) -> io::Result<()> {
    // Without a `<`, nothing in the data can end its element or open a comment.
    let data = serde_json::to_string(data)?.replace('<', "\\u003c");
    let style = include_str!("page.css");
    let common = concat!(include_str!("common.js"), include_str!("charts.js"), include_str!("table.js"));
    write!(
        out,
        r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:">
<link rel="icon" href="data:,">
<title>resptap {title}</title>
<style>{style}</style>
<main><noscript>This page draws its tables with JavaScript. It makes no network request.</noscript></main>
<script type="application/json" id="data">{data}</script>
<script>{common}{script}</script>
</html>
"#
    )
}
