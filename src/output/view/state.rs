//! The view's state, and what keys do to it.

use crate::analysis::Analysis;
use crate::analysis::detect::Finding;
use crate::analysis::summary::Grades;
use crate::capture::Quality;
use crate::report::Report;
use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use std::collections::VecDeque;

const HISTORY: usize = 240;
const PAGE: usize = 10;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Tab {
    #[default]
    Keys,
    Patterns,
    Commands,
    Clients,
    Cluster,
    Findings,
}

pub const TABS: [(Tab, &str); 6] = [
    (Tab::Keys, "Keys"),
    (Tab::Patterns, "Patterns"),
    (Tab::Commands, "Commands"),
    (Tab::Clients, "Clients"),
    (Tab::Cluster, "Cluster"),
    (Tab::Findings, "Findings"),
];

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Order {
    #[default]
    Rate,
    Bytes,
    Latency,
    Misses,
    Errors,
    Cost,
}

#[derive(Clone, Default, PartialEq)]
pub enum Mode {
    #[default]
    Table,
    Filtering,
    /// Of the row with this name, wherever it moves.
    Detail(String),
    Help,
}

/// What the view asks of the program.
#[derive(Debug, PartialEq)]
pub enum Request {
    Save,
    Quit,
}

/// What changes each second.
#[derive(Clone, Default)]
pub struct Pulse {
    /// The highest busy share, p99, the shares of errors and of misses, rate and bandwidth.
    pub(super) history: VecDeque<[Option<f64>; 6]>,
    pub(super) quality: Quality,
    pub(super) grades: Grades,
    pub findings: Vec<Finding>,
}

impl Pulse {
    pub fn add(&mut self, analysis: &Analysis) {
        let slice = analysis.shown();
        let totals = slice.totals();
        let seconds = slice.duration();
        let per_second = |amount: u64| Some(amount as f64 / seconds);
        if seconds >= 0.2 {
            let counts = totals.counts;
            let part = |part, whole| (whole > 0).then(|| crate::units::share(part, whole));
            self.history.push_back([
                analysis.busy_shares().filter_map(|(_, share)| share.ok()).map(|share| share.mean).reduce(f64::max),
                totals.latency.quantiles([0.99]).map(|[p99]| p99 as f64),
                part(counts.errors, counts.count - counts.unpaired),
                part(counts.misses, counts.hits + counts.misses),
                per_second(counts.count),
                per_second(counts.bytes()),
            ]);
            self.history.drain(..self.history.len().saturating_sub(HISTORY));
        }
        self.quality.absorb(&slice.quality);
        self.grades += slice.grades;
    }
}

#[derive(Default)]
pub struct View {
    /// What is being watched.
    pub title: String,
    /// Stands in the last line until a key is pressed.
    pub message: Option<String>,
    pub is_paused: bool,
    pub shows_totals: bool,
    pub(super) pulse: Pulse,
    pub(super) report: Option<Report>,
    pub(super) is_of_totals: bool,
    pub(super) tab: Tab,
    pub(super) order: Order,
    pub(super) mode: Mode,
    pub(super) filter: String,
    pub(super) selected: usize,
}

impl View {
    pub fn new(title: String) -> View {
        View { title, ..View::default() }
    }

    pub fn show(&mut self, pulse: &Pulse, report: Report, is_of_totals: bool) {
        if !self.is_paused {
            self.pulse = pulse.clone();
            self.report = Some(report);
            self.is_of_totals = is_of_totals;
        }
    }

    pub fn press(&mut self, key: KeyEvent) -> Option<Request> {
        self.message = None;
        let last = self.names().len().saturating_sub(1);
        match (&self.mode, key.code) {
            (_, KeyCode::Char('c')) if key.modifiers.contains(KeyModifiers::CONTROL) => return Some(Request::Quit),
            (Mode::Filtering, KeyCode::Char(character)) => self.filter.push(character),
            (Mode::Filtering, KeyCode::Backspace) => drop(self.filter.pop()),
            (Mode::Filtering | Mode::Table, KeyCode::Esc) => (self.filter, self.mode) = Default::default(),
            (_, KeyCode::Char('q')) => return Some(Request::Quit),
            (_, KeyCode::Char('s')) => return Some(Request::Save),
            (_, KeyCode::Char('p' | ' ')) => self.is_paused ^= true,
            (_, KeyCode::Char('t')) => (self.shows_totals, self.is_paused) = (!self.shows_totals, false),
            (Mode::Help, _) | (Mode::Filtering | Mode::Detail(_), KeyCode::Enter | KeyCode::Esc) => {
                self.mode = Mode::Table
            }
            (_, KeyCode::Char('?')) => self.mode = Mode::Help,
            (_, KeyCode::Char('/')) => (self.mode, self.selected) = (Mode::Filtering, 0),
            (_, KeyCode::Enter) => {
                self.mode = self.names().into_iter().nth(self.selected.min(last)).map_or(Mode::Table, Mode::Detail)
            }
            (_, KeyCode::Char(digit @ '1'..='6')) => self.open(digit as usize - '1' as usize),
            (_, KeyCode::Tab | KeyCode::Right) => self.open(self.tab as usize + 1),
            (_, KeyCode::BackTab | KeyCode::Left) => self.open(self.tab as usize + TABS.len() - 1),
            (_, KeyCode::Char('r')) => self.order = Order::Rate,
            (_, KeyCode::Char('b')) => self.order = Order::Bytes,
            (_, KeyCode::Char('l')) => self.order = Order::Latency,
            (_, KeyCode::Char('m')) => self.order = Order::Misses,
            (_, KeyCode::Char('e')) => self.order = Order::Errors,
            (_, KeyCode::Char('c')) => self.order = Order::Cost,
            (_, KeyCode::Down | KeyCode::Char('j')) => self.selected = last.min(self.selected + 1),
            (_, KeyCode::Up | KeyCode::Char('k')) => self.selected = self.selected.min(last).saturating_sub(1),
            (_, KeyCode::PageDown) => self.selected = last.min(self.selected + PAGE),
            (_, KeyCode::PageUp) => self.selected = self.selected.min(last).saturating_sub(PAGE),
            (_, KeyCode::Home) => self.selected = 0,
            (_, KeyCode::End) => self.selected = last,
            _ => {}
        }
        None
    }

    fn open(&mut self, tab: usize) {
        self.tab = TABS[tab % TABS.len()].0;
        self.mode = Mode::Table;
        self.selected = 0;
        self.filter.clear();
    }
}
