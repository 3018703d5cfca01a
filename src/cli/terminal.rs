//! Runs the live view in a terminal. The capture has threads of its own, and never waits for the screen.

use super::interface::Listening;
use super::reading::Reading;
use super::reporting::Prepared;
use super::store::Store;
use super::summaries::here;
use crate::analysis::Analysis;
use crate::analysis::watch::{Alarms, Recent, Slice, Slicer};
use crate::decode::{decoder, pipeline};
use crate::memory::{Budget, SAVED_KEYS};
use crate::output::{Pulse, Request, View};
use crate::report::{Maskable, Options, Report};
use crate::saved;
use anyhow::Result;
use ratatui::crossterm::event::{self, Event, KeyEventKind};
use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::mpsc::{self, TryRecvError};
use std::time::Duration;

const ROWS: usize = 300;

pub struct Terminal<'a> {
    pub prepared: &'a Prepared,
    /// The current folder, or why it cannot be written.
    pub store: io::Result<Store>,
    /// At the end of a replay, the view waits for `q`.
    pub stays_open: bool,
    pub budget: Budget,
}

/// What the view has been sent.
struct Received {
    recent: Recent,
    alarms: Alarms,
    pulse: Pulse,
    totals: Option<Analysis>,
    has_ended: bool,
}

impl Terminal<'_> {
    pub fn run(
        mut self,
        listening: Listening<impl pipeline::Decodable + Send>,
        settings: decoder::Settings,
        reading: Reading,
    ) -> Result<Analysis> {
        let Listening { source, description, stop, .. } = listening;
        let (sender, slices) = mpsc::sync_channel(1);
        // How many keys the view wants in the totals; none if it wants no totals.
        let wanted = AtomicUsize::new(0);
        let [for_totals, for_a_second] = reading.budget.for_a_view();
        let analyzer = Reading { budget: for_totals, ..reading }.analyzer(self.prepared.selection.clone());
        let mut slicer = Slicer::new(analyzer, for_a_second, sender.clone());
        std::thread::scope(|scope| {
            let capture = scope.spawn(|| {
                let sender = sender;
                let totals = || Some(wanted.load(Relaxed)).filter(|&keys| keys > 0);
                pipeline::run(source, settings, reading.is_threaded(), |batch| {
                    slicer.add(batch, totals);
                    true
                })?;
                let (analysis, totals) = slicer.finish(reading.keys.max(SAVED_KEYS));
                sender.send(Slice { analysis, totals: Some(totals.clone()) }).ok();
                anyhow::Ok(totals)
            });
            let shown = ratatui::try_init().and_then(|mut terminal| {
                let shown = self.show(&mut terminal, View::new(description), slices, &wanted, &stop);
                // A terminal that has hung up takes nothing more, and its destructor would try to say so.
                terminal.show_cursor().ok();
                std::mem::forget(terminal);
                shown
            });
            ratatui::try_restore().ok();
            stop.store(true, Relaxed);
            if let Err(error) = shown {
                super::messages::say(&format!("the view ended: {error}"));
            }
            capture.join().expect("the capture does not panic")
        })
    }

    fn show(
        &mut self,
        terminal: &mut ratatui::DefaultTerminal,
        mut view: View,
        slices: mpsc::Receiver<Slice>,
        wanted: &AtomicUsize,
        stop: &AtomicBool,
    ) -> io::Result<()> {
        let mut received = Received {
            recent: Recent::new(self.budget),
            alarms: Alarms::default(),
            pulse: Pulse::default(),
            totals: None,
            has_ended: false,
        };
        let mut is_saving = false;
        let mut is_stale = true;
        let (sender, events) = mpsc::channel();
        // Reading never returns once the terminal has hung up, so it has a thread that nobody waits for.
        std::thread::spawn(move || while sender.send(event::read()).is_ok() {});
        while !stop.load(Relaxed) {
            match slices.try_recv() {
                Ok(slice) => {
                    self.receive(slice, &mut received);
                    self.refresh(&mut view, &received);
                    is_stale = true;
                }
                Err(TryRecvError::Disconnected) if !self.stays_open => break,
                Err(TryRecvError::Disconnected) if !received.has_ended => {
                    received.has_ended = true;
                    is_stale = true;
                    view.message = Some("The replay has ended. Press t for its totals, or q for the report.".into());
                }
                Err(_) => {}
            }
            let is_complete = |totals: &&Analysis| {
                received.has_ended
                    || totals.shown().keys.unlisted[0] == 0
                    || totals.shown().keys.rows.len() >= SAVED_KEYS
            };
            if let Some(totals) = received.totals.as_ref().filter(is_complete).filter(|_| is_saving) {
                view.message = Some(self.save(totals));
                is_saving = false;
                is_stale = true;
            }
            if std::mem::take(&mut is_stale) {
                terminal.draw(|frame| view.draw(frame))?;
            }
            if let Ok(event) = events.recv_timeout(Duration::from_millis(30)) {
                let was = (view.shows_totals, view.is_paused);
                match event? {
                    Event::Key(key) if key.kind != KeyEventKind::Release => match view.press(key) {
                        Some(Request::Quit) => break,
                        Some(Request::Save) => (is_saving, view.message) = (true, Some("Saving…".into())),
                        None => {}
                    },
                    _ => {}
                }
                if was != (view.shows_totals, view.is_paused) {
                    self.refresh(&mut view, &received);
                }
                is_stale = true;
            }
            wanted.store(if is_saving { SAVED_KEYS } else { ROWS * usize::from(view.shows_totals) }, Relaxed);
        }
        Ok(())
    }

    fn redacted(&self, mut analysis: Analysis) -> Analysis {
        self.prepared.redact([&mut analysis]);
        analysis
    }

    fn receive(&self, slice: Slice, received: &mut Received) {
        received.pulse.add(&slice.analysis);
        received.recent.add(slice.analysis);
        received.totals = slice.totals.map(|totals| self.redacted(Analysis { sources: here(), ..totals }));
        let mut minute = self.redacted(received.recent.minute());
        minute.fold_patterns();
        received.alarms.update(&minute, &self.prepared.topology, false);
        received.pulse.findings = received.alarms.active.clone();
        if !self.prepared.reveals_credentials {
            received.pulse.findings.iter_mut().for_each(Maskable::mask_credentials);
        }
    }

    fn refresh(&self, view: &mut View, received: &Received) {
        let totals = received.totals.as_ref().filter(|_| view.shows_totals);
        let mut analysis = totals.cloned().unwrap_or_else(|| self.redacted(received.recent.seconds()));
        let options = Options { top: ROWS, ..Options::default() };
        let mut report = Report::new(&mut analysis, &self.prepared.topology, options);
        if !self.prepared.reveals_credentials {
            report.mask_credentials();
        }
        view.show(&received.pulse, report, totals.is_some());
    }

    fn save(&mut self, totals: &Analysis) -> String {
        let name = format!("resptap-{}.resptap", super::messages::time_for_file_name());
        let store = self.store.as_mut().map_err(|error| io::Error::from(error.kind()));
        match store.and_then(|store| saved::write(totals, store).and_then(|()| store.commit(&name))) {
            Ok(()) => format!("Saved {name}"),
            Err(error) => format!("Cannot save in this folder: {error}"),
        }
    }
}
