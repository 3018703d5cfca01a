//! Ends a live trace whose time is up while its reader takes nothing.

use super::say;
use super::signals::POLL;
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

const PATIENCE: Duration = Duration::from_secs(2);
/// A slow reader shows that it is alive each time it has taken this much.
const PIECE: usize = 1 << 14;

/// A writer that ends the program with status 2 if it hangs after the capture should have ended.
pub struct Impatient<W> {
    out: W,
    waiting_since: Arc<Mutex<Option<Instant>>>,
}

impl<W> Impatient<W> {
    pub fn new(out: W, stop: Arc<AtomicBool>, duration: Option<Duration>) -> Self {
        let waiting_since = Arc::<Mutex<Option<Instant>>>::default();
        let started = Instant::now();
        let watched = waiting_since.clone();
        std::thread::spawn(move || {
            while !stop.load(Relaxed) && duration.is_none_or(|duration| started.elapsed() < duration) {
                std::thread::sleep(POLL);
            }
            stop.store(true, Relaxed);
            std::thread::sleep(PATIENCE);
            while watched.lock().expect("no holder panics").is_none_or(|since| since.elapsed() < PATIENCE) {
                std::thread::sleep(POLL);
            }
            // Standard error may lead to the same reader.
            std::thread::spawn(|| {
                say("the capture has ended and its reader takes no more, so the last commands are lost")
            });
            std::thread::sleep(5 * POLL);
            signal_hook::low_level::exit(2);
        });
        Impatient { out, waiting_since }
    }

    fn timed<T>(&mut self, write: impl FnOnce(&mut W) -> T) -> T {
        *self.waiting_since.lock().expect("no holder panics") = Some(Instant::now());
        let result = write(&mut self.out);
        *self.waiting_since.lock().expect("no holder panics") = None;
        result
    }
}

impl<W: Write> Write for Impatient<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.timed(|out| out.write(&bytes[..bytes.len().min(PIECE)]))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.timed(W::flush)
    }
}
