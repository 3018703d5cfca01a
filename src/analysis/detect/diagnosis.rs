//! Opens and closes windows on the capture's clock, and shows them to the detectors.

use super::detector::Detector;
use super::incident::Incident;
use crate::analysis::stats::Chunk;
use crate::analysis::window::OpenWindow;
use crate::time::{Nanos, SECOND, Span};

pub struct Diagnosis {
    detectors: Vec<Box<dyn Detector>>,
    window: OpenWindow,
    /// Of the open window; none before the first.
    span: Option<Span>,
    /// The time of the latest event.
    latest: Nanos,
    /// How far the capture has come.
    watched_until: Option<Nanos>,
    found: Vec<Incident>,
}

impl Default for Diagnosis {
    fn default() -> Self {
        let detectors = super::detectors::all();
        Diagnosis {
            detectors,
            window: OpenWindow::default(),
            span: None,
            latest: 0,
            watched_until: None,
            found: Vec::new(),
        }
    }
}

impl Diagnosis {
    /// Events that are late for their own window count in the open one.
    pub fn observe(&mut self, chunk: &Chunk) {
        if let Some(span) = self.span.filter(|span| chunk.latest < span.end) {
            self.latest = self.latest.max(chunk.latest);
            return self.show(chunk, span);
        }
        let mut rest = *chunk;
        while let Some(first) = rest.items.first() {
            let span = self.advance(first.event.known_at());
            let times = rest.items.iter().map(|item| item.event.known_at()).take_while(|&time| time < span.end);
            self.latest = times.clone().fold(self.latest, Nanos::max);
            let current;
            (current, rest) = rest.split_at(times.count());
            self.show(&current, span);
        }
    }

    fn show(&mut self, chunk: &Chunk, span: Span) {
        self.window.add(chunk, span);
        self.detectors.iter_mut().for_each(|detector| detector.observe(chunk));
    }

    /// Tells where the next events' time begins. That opens the first window, also after a pause.
    pub fn watch_from(&mut self, start: Nanos) {
        if self.watched_until.is_none_or(|end| start > end) {
            self.finish();
            self.advance(start);
        }
    }

    /// Closes the open window if `now` lies beyond it, and returns the one that is open then.
    fn advance(&mut self, now: Nanos) -> Span {
        let second = now - now.rem_euclid(SECOND);
        let start = match self.span {
            Some(span) if now < span.end => return span,
            Some(span) => {
                self.close(span, false);
                second
            }
            None => now,
        };
        *self.span.insert(Span { start, end: second + SECOND })
    }

    /// Tells how far the capture has come, which closes windows on an idle link.
    pub fn watch_until(&mut self, now: Nanos) {
        if self.span.is_some_and(|span| now < span.start - 2 * SECOND) {
            // The clock has stepped back.
            self.finish();
        }
        self.watched_until = Some(now);
        // Events are reported a little after they happen.
        self.advance(if self.span.is_none() { now } else { now - SECOND / 2 });
    }

    /// Closes the last window, at the end of the capture.
    pub fn finish(&mut self) {
        let end = self.watched_until.unwrap_or(0).max(std::mem::take(&mut self.latest));
        if let Some(span) = self.span.take() {
            self.close(Span { end: span.end.min(end), ..span }, true);
        }
    }

    /// The incidents of the windows that have closed since the last call.
    pub fn take(&mut self) -> Vec<Incident> {
        std::mem::take(&mut self.found)
    }

    fn close(&mut self, span: Span, is_last: bool) {
        let window = self.window.close(span, is_last);
        let noted = self.detectors.iter_mut().flat_map(|detector| detector.note(&window));
        self.found.extend(noted);
    }
}
