//! Runs the detectors on the capture's clock.

use super::detector::Detector;
use super::incident::Incidents;
use super::window::{Window, settled};
use super::{big_value, churn, expiry, hot_key, redirects, retry_storm, slot_watch, stall, stampede, write_burst};
use crate::analysis::stats::{Chunk, Names};
use crate::time::{Nanos, SECOND};

/// All detectors, on the capture's clock.
pub struct Diagnosis {
    window: Window,
    detectors: Vec<Box<dyn Detector + Send>>,
    found: Incidents,
}

impl Default for Diagnosis {
    fn default() -> Self {
        let detectors: Vec<Box<dyn Detector + Send>> = vec![
            Box::<hot_key::HotKeys>::default(),
            Box::<big_value::BigValues>::default(),
            Box::<stampede::Stampedes>::default(),
            Box::<expiry::Expiries>::default(),
            Box::<write_burst::WriteBursts>::default(),
            Box::<stall::Stalls>::default(),
            Box::<retry_storm::RetryStorms>::default(),
            Box::<churn::Churn>::default(),
            Box::<slot_watch::SlotWatch>::default(),
            Box::<redirects::Redirects>::default(),
        ];
        Diagnosis { window: Window::default(), detectors, found: Incidents::default() }
    }
}

impl Diagnosis {
    pub fn observe(&mut self, counted: &Chunk) {
        let mut rest = *counted;
        while let Some(first) = rest.events.first() {
            self.advance(settled(first), counted.names);
            let current;
            (current, rest) =
                rest.split_at(rest.events.iter().take_while(|event| settled(event) < self.window.end).count());
            self.window.count(&current);
            self.detectors.iter_mut().for_each(|detector| detector.observe(&current, &self.window));
        }
    }

    /// Closes the open window if `now` lies beyond it.
    pub fn advance(&mut self, now: Nanos, names: Names) {
        if now >= self.window.end || self.window.end == 0 {
            self.close(names);
            self.window.open(now);
        }
    }

    /// Tells how far the capture has come, which closes windows on an idle link.
    pub fn watch_until(&mut self, now: Nanos, names: Names) {
        if now < self.window.start - 2 * SECOND {
            // The clock has stepped back.
            self.finish(now, names);
        }
        // Events are reported a little after they happen.
        self.advance(if self.window.end == 0 { now } else { now - SECOND / 2 }, names);
    }

    /// Closes the last window, at the end of the capture.
    pub fn finish(&mut self, end: Nanos, names: Names) {
        self.window.end = self.window.end.min(end.max(self.window.latest));
        self.window.is_last = true;
        self.close(names);
        self.window = Window::default();
    }

    /// The incidents of the windows that have closed since the last call.
    pub fn take(&mut self) -> Incidents {
        std::mem::take(&mut self.found)
    }

    fn close(&mut self, names: Names) {
        if self.window.end != 0 {
            self.detectors.iter_mut().for_each(|detector| detector.close(&self.window, names, &mut self.found));
        }
    }
}
