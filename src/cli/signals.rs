//! Signals. A first one asks a capture to stop. Any other ends the program, which leaves no unfinished file behind.

use super::store;
use libc::c_int;
use signal_hook::consts::{SIGINT, TERM_SIGNALS};
use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, LazyLock, Mutex, Once};
use std::time::{Duration, Instant};

/// `timeout` and a terminal that hangs up send their signal twice, and mean it once.
const ECHO: Duration = Duration::from_secs(1);
pub const POLL: Duration = Duration::from_millis(20);

#[cfg(unix)]
const HANG_UP: &[c_int] = &[signal_hook::consts::SIGHUP];
#[cfg(not(unix))]
const HANG_UP: &[c_int] = &[];

static LATEST: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);
static STOP: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
/// The signals that ask first.
static POLITE: Mutex<Vec<c_int>> = Mutex::new(Vec::new());

/// Rises when the capture is to stop.
pub fn stop_flag() -> Arc<AtomicBool> {
    STOP.clone()
}

/// For a capture. This starts a thread, so privileges go first.
pub fn stop_on_signals() -> io::Result<()> {
    let signals = [TERM_SIGNALS, &heeded(HANG_UP)].concat();
    POLITE.lock().expect("no holder panics").extend(&signals);
    watch(&signals)
}

/// For work on files, which a signal simply ends.
pub fn end_on_signals() -> io::Result<()> {
    watch(&heeded(&[TERM_SIGNALS, HANG_UP].concat()))
}

/// Ctrl-C reaches both ends of `tcpdump -w - | resptap analyze -`. It should end the first, and leave us to report.
pub fn outlast_one_interrupt() {
    POLITE.lock().expect("no holder panics").push(SIGINT);
}

pub fn ignore_all() -> io::Result<()> {
    TERM_SIGNALS
        .iter()
        .chain(HANG_UP)
        .try_for_each(|&signal| signal_hook::flag::register(signal, Arc::default()).map(drop))
}

/// Those that the caller, such as `nohup`, has not told us to ignore.
fn heeded(signals: &[c_int]) -> Vec<c_int> {
    // SAFETY: ignoring a signal runs no code, and no handler of ours is set yet.
    signals.iter().copied().filter(|&signal| unsafe { libc::signal(signal, libc::SIG_IGN) } != libc::SIG_IGN).collect()
}

fn watch(signals: &[c_int]) -> io::Result<()> {
    static THREAD: Once = Once::new();
    for &signal in signals {
        signal_hook::flag::register_usize(signal, LATEST.clone(), signal as usize)?;
    }
    THREAD.call_once(|| drop(std::thread::spawn(obey)));
    Ok(())
}

fn obey() {
    let mut stopping_since = None;
    loop {
        std::thread::sleep(POLL);
        if STOP.load(Relaxed) {
            stopping_since.get_or_insert_with(Instant::now);
        }
        let signal = LATEST.swap(0, Relaxed) as c_int;
        let is_first = stopping_since.is_none_or(|since| since.elapsed() < ECHO);
        if is_first && POLITE.lock().expect("no holder panics").contains(&signal) {
            STOP.store(true, Relaxed);
        } else if signal != 0 {
            let _no_more_drafts = store::discard_drafts();
            signal_hook::low_level::emulate_default_handler(signal).ok();
        }
    }
}
