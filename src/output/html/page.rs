//! One self-contained page. The data is embedded as JSON, and the script puts it on the page only as text.

use crate::output::{comparison, overview};
use crate::report::Report;
use crate::report::diff::Diff;
use serde::Serialize;
use std::io::{self, Write};

pub fn report_page(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    #[derive(Serialize)]
    struct Data<'a> {
        report: &'a Report,
        overview: Vec<(&'static str, String)>,
        all_clear: Option<String>,
        origin: &'a str,
        slot_map: &'a [(usize, u64)],
    }
    let overview = overview::lines(report);
    let all_clear = overview::all_clear(report);
    page(
        "report",
        include_str!("report.js"),
        &Data { report, overview, all_clear, origin: &report.capture.origin, slot_map: &report.slot_map },
        out,
    )
}

pub fn diff_page(diff: &Diff, out: &mut dyn Write) -> io::Result<()> {
    #[derive(Serialize)]
    struct Data<'a> {
        diff: &'a Diff,
        overview: Vec<(&'static str, String)>,
        origin: &'a str,
    }
    page(
        "diff",
        include_str!("diff.js"),
        &Data { diff, overview: comparison::lines(diff), origin: &diff.after.capture.origin },
        out,
    )
}

fn page(title: &str, script: &str, data: &impl Serialize, out: &mut dyn Write) -> io::Result<()> {
    // Without a `<`, nothing in the data can end its element or open a comment.
    let data = serde_json::to_string(data)?.replace('<', "\\u003c");
    let style = include_str!("page.css");
    let common = include_str!("common.js");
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
