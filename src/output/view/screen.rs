//! Lays the view out.

use super::rows;
use super::state::{Mode, TABS, Tab, View};
use crate::analysis::detect::{Severity, leading};
use crate::output::charts::{BUSY, sparkline, sparkline_up_to};
use crate::output::sheet::{shorten, wrap};
use crate::printable::visible;
use crate::units::{self, bandwidth, count, micros, percent, rate};
use ratatui::Frame;
use ratatui::style::Stylize;
use ratatui::text::{Line, Span, Text};

const KEYS: &str = "1-6 tab  rblmec sort  / filter  Enter open  t totals  p pause  ? help  q quit";
const HELP: [&str; 12] = [
    "KEYS",
    "1 to 6, Tab, ← →   choose a tab",
    "↑ ↓ j k PgUp PgDn  choose a row",
    "r b l m e c        sort by rate, bytes, latency (p99), misses, errors or cost",
    "/                  filter by name; Enter keeps the filter, Esc clears it",
    "Enter              open or close a row's detail and histogram",
    "t                  totals since the start, or the last five seconds",
    "p                  pause the screen; the capture goes on",
    "s                  save a summary of everything so far in this folder",
    "q, Ctrl-C          leave, and print the report",
    "Keys are sorted among the top few hundred of each ranking.",
    "~ marks an estimate: the busiest server's busy share, a row's part of it.",
];

impl View {
    pub fn draw(&self, frame: &mut Frame) {
        let (width, height) = (usize::from(frame.area().width), usize::from(frame.area().height));
        let mut lines = self.header(width);
        let room = height.saturating_sub(lines.len() + 1);
        lines.extend(self.body(width, room).into_iter().chain(std::iter::repeat(Line::default())).take(room));
        lines.push(match (&self.mode, &self.message) {
            (Mode::Filtering, _) => Line::from(format!("/{}▏", visible(&self.filter))),
            (_, Some(message)) => Line::from(shorten(&visible(message), width).into_owned()).bold(),
            _ => Line::from(KEYS).dim(),
        });
        frame.render_widget(Text::from(lines), frame.area());
    }

    fn header(&self, width: usize) -> Vec<Line<'_>> {
        let period = match &self.report {
            _ if self.is_paused => "PAUSED".into(),
            Some(report) => format!(
                "{} {}",
                if self.is_of_totals { "all" } else { "last" },
                units::seconds(report.capture.duration_s.round().max(1.0))
            ),
            None => String::new(),
        };
        let clock = self
            .report
            .as_ref()
            .and_then(|report| report.capture.end)
            .map_or(String::new(), |end| units::clock(end.0)[..8].to_owned() + " UTC");
        let right = format!("  {period}  {clock}");
        let room = width.saturating_sub(right.chars().count() + 8);
        let mut lines = vec![Line::from(vec![
            "resptap ".bold(),
            format!("{:room$}", shorten(&visible(&self.title), room)).into(),
            right.bold(),
        ])];

        lines.push(self.alarms());
        lines.extend(self.gauges(width));
        lines.push(self.trust());
        let tab = |(&(tab, name), number): (&(Tab, &str), u8)| match Span::from(format!(" {number} {name} ")) {
            label if tab == self.tab => label.reversed(),
            label => label,
        };
        let filter = (!self.filter.is_empty()).then(|| format!(" /{}", visible(&self.filter)).yellow());
        lines.push(TABS.iter().zip(1..).map(tab).chain(filter).collect());
        lines
    }

    /// Two to a line.
    fn gauges(&self, width: usize) -> Vec<Line<'_>> {
        type Unit = fn(f64) -> String;
        let gauges: [(_, Unit); 6] = [
            (BUSY, percent),
            ("p99", |p99| micros(p99 as u64)),
            ("errors", percent),
            ("misses", percent),
            ("rate", rate),
            ("bytes", bandwidth),
        ];
        let room = (width / 2).saturating_sub(19);
        let gauge = |(index, (label, unit)): (usize, (&str, Unit))| {
            let history = self.pulse.history.iter().skip(self.pulse.history.len().saturating_sub(room));
            let values: Vec<_> = history.map(|second| second[index]).collect();
            let latest = values.last().copied().flatten();
            let figure = latest.map_or(if label == BUSY { "unknown" } else { "-" }.into(), unit);
            let figure = format!("{figure:>9} ").bold();
            let course = if label == BUSY { sparkline_up_to(1.0, &values) } else { sparkline(&values) };
            let figure = if label == "errors" && latest > Some(0.0) { figure.red() } else { figure };
            [format!("{label:7}").into(), figure, format!("{course:room$}  ").cyan()]
        };
        let gauges: Vec<_> = gauges.into_iter().enumerate().map(gauge).collect();
        gauges.chunks(2).map(|pair| Line::from(pair.concat())).collect()
    }

    fn trust(&self) -> Line<'_> {
        let quality = &self.pulse.quality;
        let grades = self.pulse.grades;
        let commands = grades.exact + grades.inferred + grades.unpaired;
        let dropped = quality.dropped_packets;
        let paired =
            if commands == 0 { "-".into() } else { percent(units::share(commands - grades.unpaired, commands)) };
        let sample = quality
            .sample
            .map_or(String::new(), |sample| format!("ESTIMATES from {} of connections  ", percent(sample.share)));
        let line = Line::from(format!(
            "{sample}drops {}  missing {}  paired {paired}",
            dropped.map_or("unknown".into(), count),
            units::bytes(quality.counters.missing_bytes)
        ));
        if dropped > Some(0) || quality.counters.missing_bytes > 0 || !sample.is_empty() { line.yellow() } else { line }
    }

    fn alarms(&self) -> Line<'_> {
        if self.pulse.findings.is_empty() {
            return Line::from("no findings now").green();
        }
        let alarms = leading(&self.pulse.findings).map(|finding| {
            let text = Span::from(format!(
                "{} {}   ",
                finding.severity.to_string().to_uppercase(),
                shorten(&visible(&rows::title(finding)), 40)
            ))
            .bold();
            match finding.severity {
                Severity::Critical => text.red(),
                Severity::Warning => text.yellow(),
                Severity::Notice => text.not_bold(),
            }
        });
        alarms.collect()
    }

    fn body(&self, width: usize, height: usize) -> Vec<Line<'_>> {
        let titled = |lines: Vec<String>| {
            lines
                .into_iter()
                .enumerate()
                .map(|(index, line)| if index == 0 { Line::from(line).bold() } else { line.into() })
                .collect()
        };
        let report = match (&self.mode, &self.report) {
            (Mode::Help, _) => return titled(HELP.map(String::from).to_vec()),
            (_, None) => return vec!["Waiting for the first second.".into()],
            (Mode::Detail(name), Some(report)) => return titled(self.detail(report, name, width)),
            (_, Some(report)) => report,
        };
        let Some(sheet) = self.table(report) else {
            let mut quality =
                crate::analysis::summary::Summary { quality: self.pulse.quality.clone(), ..Default::default() };
            quality.selection = report.capture.selection.clone();
            let why = match self.tab {
                _ if report.totals.commands == 0 => crate::report::why_empty(&quality),
                _ if !self.filter.is_empty() => "Nothing matches the filter. Esc clears it.".into(),
                Tab::Findings => crate::output::overview::mostly_failing(report)
                    .unwrap_or_else(|| "No findings now. Press t for all since the start.".into()),
                _ => "No command here has a key.".into(),
            };
            return wrap(&why, width).into_iter().map(Line::from).collect();
        };
        let appendix = self.appendix(report, width);
        let room =
            height.saturating_sub(1 + (appendix.len() + usize::from(!appendix.is_empty())).min(height * 2 / 3)).max(1);
        let selected = self.selected.min(sheet.rows() - 1);
        let mut lines = sheet.lines(width).take(1 + sheet.rows());
        let heading = lines.next().map(|heading| Line::from(heading).bold());
        let row =
            |(index, line): (usize, String)| if index == selected { Line::from(line).reversed() } else { line.into() };
        let rows = lines.enumerate().skip((selected + 1).saturating_sub(room)).take(room).map(row);
        heading.into_iter().chain(rows).chain([Line::default()]).chain(appendix.into_iter().map(Line::from)).collect()
    }
}
