//! Ends a live trace whose time is up while its reader takes nothing.

use super::messages::say;
use super::signals::POLL;
use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

/// How long all writes together may wait for the reader, once the capture has ended.
const PATIENCE: Duration = Duration::from_secs(3);

/// A writer that ends the program with status 2 if it keeps waiting after the capture should have ended.
pub struct Impatient<W> {
    out: W,
    is_writing: Arc<AtomicBool>,
}

impl<W> Impatient<W> {
    pub fn new(out: W, stop: Arc<AtomicBool>, duration: Option<Duration>) -> Self {
        let is_writing = Arc::<AtomicBool>::default();
        let is_waiting = is_writing.clone();
        let started = Instant::now();
        std::thread::spawn(move || {
            let mut waited = Duration::ZERO;
            while waited < PATIENCE {
                std::thread::sleep(POLL);
                let is_over = duration.is_some_and(|duration| started.elapsed() >= duration);
                if (stop.fetch_or(is_over, Relaxed) || is_over) && is_waiting.load(Relaxed) {
                    waited += POLL;
                }
            }
            // Standard error may lead to the same reader.
            std::thread::spawn(|| say("the capture has ended and its reader lags, so the last commands are lost"));
            std::thread::sleep(5 * POLL);
            signal_hook::low_level::exit(2);
        });
        Impatient { out, is_writing }
    }

    fn watched<T>(&mut self, write: impl FnOnce(&mut W) -> T) -> T {
        self.is_writing.store(true, Relaxed);
        let result = write(&mut self.out);
        self.is_writing.store(false, Relaxed);
        result
    }
}

impl<W: Write> Write for Impatient<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.watched(|out| out.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.watched(W::flush)
    }
}
