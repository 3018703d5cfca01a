//! The rows of each tab, and a row's detail.

use super::state::{Order, Tab, View};
use crate::analysis::detect::{Finding, leading};
use crate::analysis::summary::{KeyRole, Ranking};
use crate::output::key_groups::KeyGroup;
use crate::output::sheet::{Sheet, SheetOf, wrap};
use crate::output::{charts, overview, tables};
use crate::report::{ApplicationRow, Figures, Report, ServerTime};
use crate::units::{self, bandwidth, bytes, count, counted, micros, percent, rate};
use std::collections::HashMap;

struct Item<'a> {
    name: &'a str,
    figures: &'a Figures,
    /// The last column, and the lines of the detail.
    aside: String,
    facts: Vec<String>,
}

/// A line of the table: one item, or keys that come together. The first stands for all.
struct Line<'a> {
    title: String,
    items: Vec<Item<'a>>,
}

impl Line<'_> {
    fn figures(&self) -> &Figures {
        self.items[0].figures
    }

    fn sum(&self, figure: impl Fn(&Figures) -> Option<f64>) -> Option<f64> {
        self.items.iter().map(|item| figure(item.figures)).sum()
    }
}

impl View {
    fn passes(&self, name: &str) -> bool {
        name.to_lowercase().contains(&self.filter.to_lowercase())
    }

    fn items<'a>(&self, report: &'a Report) -> Vec<Item<'a>> {
        let plain = |name, figures, aside| Item { name, figures, aside, facts: Vec::new() };
        let mut items: Vec<_> = match self.tab {
            Tab::Keys => (report.keys.iter().chain(&report.more_keys))
                .map(|row| {
                    let clients: Vec<_> = row
                        .clients
                        .iter()
                        .map(|it| format!("{} {}", it.host, percent(units::share(it.count, row.figures.count))))
                        .collect();
                    let bound = row
                        .error_bound
                        .as_ref()
                        .map(|bound| format!("Its count can be up to {} higher.", count(bound.count)));
                    let slot = row.slot.map_or(String::new(), |slot| format!(", slot {slot}"));
                    let facts = [
                        format!("Pattern {}{slot}, on {}", row.pattern, row.servers.join(", ")),
                        format!("From {}", clients.join(", ")),
                    ];
                    let commands = row.commands.as_ref().map(|commands| {
                        let commands = commands.iter().map(|it| format!("{} {}", it.name, count(it.count)));
                        let role =
                            row.role.and_then(KeyRole::described).map_or(String::new(), |it| format!(", as {it}"));
                        format!("Used with {}{role}", units::some_of(commands, 4))
                    });
                    Item {
                        facts: facts.into_iter().chain(commands).chain(bound).collect(),
                        ..plain(&row.key, &row.figures, clients.first().cloned().unwrap_or_default())
                    }
                })
                .collect(),
            Tab::Patterns => (report.patterns.iter())
                .map(|row| {
                    let keys = format!(
                        "{}{}",
                        if row.distinct_keys_error > 0 { "~" } else { "" },
                        counted(row.distinct_keys, "key")
                    );
                    let top = row
                        .top_key
                        .as_ref()
                        .zip(row.top_key_share)
                        .map(|(key, share)| format!("{keys}, of which {key} takes {}", percent(share)));
                    Item { facts: top.into_iter().collect(), ..plain(&row.pattern, &row.figures, keys) }
                })
                .collect(),
            Tab::Commands => report.commands.iter().map(|row| plain(&row.name, &row.figures, String::new())).collect(),
            Tab::Clients => (report.clients.iter())
                .map(|row| {
                    let application = |it: &ApplicationRow| {
                        let name = it.name.as_deref().unwrap_or("No name seen");
                        format!("{name}: {}, {}", counted(it.count, "command"), bytes(it.bytes))
                    };
                    let facts = row.applications.iter().flatten().take(tables::BRIEF).map(application).collect();
                    Item { facts, ..plain(&row.host, &row.figures, tables::announced(row).unwrap_or_default()) }
                })
                .collect(),
            Tab::Cluster => (report.servers.iter())
                .map(|row| plain(&row.address, &row.figures, row.busy.busy_share.map(percent).unwrap_or_default()))
                .collect(),
            Tab::Findings => Vec::new(),
        };
        items.retain(|item| self.passes(item.name));
        items.sort_by_key(|Item { figures, .. }| {
            std::cmp::Reverse(match self.order {
                Order::Rate => Some(figures.count),
                Order::Bytes => Some(figures.counts.bytes()),
                Order::Latency => figures.latency_us.as_ref().map(|latency| latency.p99),
                Order::Misses => figures.misses,
                Order::Errors => figures.errors,
                Order::Cost => figures.server_time.total_us,
            })
        });
        items
    }

    /// A filter shows each key by itself.
    fn lines<'a>(&self, report: &'a Report) -> Vec<Line<'a>> {
        let items = self.items(report);
        if self.tab != Tab::Keys || !self.filter.is_empty() {
            return items.into_iter().map(|item| Line { title: item.name.into(), items: vec![item] }).collect();
        }
        let keys: HashMap<_, _> = report.keys.iter().chain(&report.more_keys).map(|row| (&*row.key, row)).collect();
        let mut groups = KeyGroup::all(items.iter().map(|item| keys[item.name]), report, true);
        match self.order {
            Order::Bytes => KeyGroup::rank(&mut groups, Ranking::Bytes),
            Order::Cost => KeyGroup::rank(&mut groups, Ranking::Cost),
            _ => {}
        }
        let mut items: HashMap<_, _> = items.into_iter().map(|item| (item.name, item)).collect();
        let line = |group: KeyGroup<'a>| Line {
            title: if group.0.len() > 1 { format!("{} {} keys", group.name(), group.0.len()) } else { group.name() },
            items: group.0.iter().filter_map(|row| items.remove(&*row.key)).collect(),
        };
        groups.into_iter().map(line).collect()
    }

    /// Those going on now or, with the totals, all so far.
    fn findings(&self) -> impl Iterator<Item = &Finding> {
        let all =
            self.report.as_ref().filter(|_| self.is_of_totals).map_or(&self.pulse.findings, |report| &report.findings);
        leading(all).filter(|finding| self.passes(&title(finding)))
    }

    pub(super) fn names(&self) -> Vec<String> {
        match (self.tab, &self.report) {
            (Tab::Findings, _) => self.findings().map(title).collect(),
            (_, Some(report)) => self.lines(report).iter().map(|line| line.items[0].name.to_owned()).collect(),
            (_, None) => Vec::new(),
        }
    }

    pub(super) fn table(&self, report: &Report) -> Option<Sheet> {
        if self.tab == Tab::Findings {
            let sheet =
                SheetOf::new(self.findings()).name("FINDING", title).word("severity", |it| it.severity.to_string());
            return sheet.word("from", |it| units::clock(it.start.0)).word("to", |it| units::clock(it.end.0)).done();
        }
        let lines = self.lines(report);
        let marked = |heading: &str, order| format!("{heading}{}", if self.order == order { "▼" } else { "" });
        let (title, aside) =
            [("KEY", "top client"), ("PATTERN", "keys"), ("COMMAND", ""), ("CLIENT", "name"), ("SERVER", charts::BUSY)]
                [self.tab as usize];
        let bandwidth_of = |it: &Figures| Some(it.rate? * units::share(it.counts.bytes(), it.count));
        let cost = |line: &Line| line.sum(|it| it.server_time.share).map(percent);
        SheetOf::new(&lines)
            .name(title, |line| line.title.clone())
            .number("share", |line| percent(line.figures().share))
            .number(&marked(if self.is_of_totals { "count" } else { "rate" }, Order::Rate), |line| {
                if self.is_of_totals { Some(count(line.figures().count)) } else { line.figures().rate.map(rate) }
            })
            .number(&marked("bytes", Order::Bytes), |line| line.sum(bandwidth_of).map(bandwidth))
            .number(&marked("p99", Order::Latency), |line| {
                line.figures().latency_us.as_ref().map(|latency| micros(latency.p99))
            })
            .number(&marked("misses", Order::Misses), |line| line.figures().miss_rate().map_or("-".into(), percent))
            .number(&marked("errors", Order::Errors), |line| {
                line.figures().errors.filter(|&errors| errors > 0 || self.order == Order::Errors).map(count)
            })
            // A narrow screen drops the last column.
            .number("~time▼", |line| cost(line).filter(|_| self.order == Order::Cost))
            .name(aside, |line| Some(line.items[0].aside.clone()).filter(|aside| !aside.is_empty()))
            .number("~time", |line| cost(line).filter(|_| self.order != Order::Cost))
            .done()
    }

    /// What stands below the table.
    pub(super) fn appendix(&self, report: &Report, width: usize) -> Vec<String> {
        match self.tab {
            Tab::Cluster => {
                let sheet = report
                    .cluster
                    .as_ref()
                    .map_or_else(|| tables::slots(&report.slots), |view| tables::cluster(view, false));
                sheet.map_or_else(Vec::new, |sheet| sheet.lines(width).collect())
            }
            Tab::Findings => {
                self.findings().nth(self.selected).map_or_else(Vec::new, |finding| explanation(finding, width))
            }
            _ => Vec::new(),
        }
    }

    pub(super) fn detail(&self, report: &Report, name: &str, width: usize) -> Vec<String> {
        if let Some(finding) = self.findings().find(|finding| self.tab == Tab::Findings && title(finding) == name) {
            return [wrap(name, width), explanation(finding, width)].concat();
        }
        let mut lines = self.lines(report).into_iter().map(|line| line.items);
        let Some(items) = lines.find(|items| items.iter().any(|item| item.name == name)) else {
            return wrap(&format!("{name} is not among the busiest any more."), width);
        };
        let (own, others): (Vec<_>, Vec<_>) = items.iter().partition(|item| item.name == name);
        let Item { figures, facts, .. } = own[0];
        let others = others.iter().map(|item| item.name.to_owned());
        let others = (items.len() > 1).then(|| format!("Always used with {}", units::some_of(others, 12)));
        let known = |figure: Option<u64>, unit: fn(u64) -> String| figure.map_or("unknown".into(), unit);
        let lines = [
            name.to_owned(),
            format!(
                "{} uses: {} reads, {} writes, {} misses, {} errors",
                count(figures.count),
                count(figures.reads),
                count(figures.writes),
                known(figures.misses, count),
                known(figures.errors, count)
            ),
            format!(
                "{} in, {} out, the largest reply {}",
                bytes(figures.request_bytes),
                known(figures.reply_bytes, bytes),
                known(figures.largest_reply_bytes, bytes)
            ),
        ];
        let histogram = figures.latency_us.as_ref().and_then(|latency| charts::histogram(latency, width));
        let ServerTime { total_us, per_call_us, .. } = figures.server_time;
        let cost = total_us
            .zip(per_call_us)
            .map(|(total, each)| format!("About {} of server time, {} each", micros(total), units::fine_micros(each)));
        let text = lines.iter().chain(&cost).chain(facts).chain(&others).flat_map(|line| wrap(line, width));
        text.chain(histogram.iter().flat_map(|sheet| sheet.lines(width))).collect()
    }
}

pub(super) fn title(finding: &Finding) -> String {
    format!("{} {}", finding.kind, finding.subject)
}

fn explanation(finding: &Finding, width: usize) -> Vec<String> {
    let parts = [
        overview::circumstances(finding),
        format!("Remedy: {}", finding.remedy),
        format!("Detail: {}", finding.drill_down),
    ];
    let effects = overview::effects(finding).map(|effect| format!("Effect: {effect}"));
    [finding.evidence.clone()].into_iter().chain(effects).chain(parts).flat_map(|part| wrap(&part, width)).collect()
}
