//! A progress bar for long reads, on a terminal only.

use crate::capture::Files;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use std::io::IsTerminal;
use std::sync::atomic::Ordering;
use std::sync::mpsc;
use std::time::Duration;

/// Clears the bar when dropped.
pub struct Progress(Option<(mpsc::Sender<()>, std::thread::JoinHandle<()>)>);

impl Progress {
    pub fn show(files: &Files) -> Progress {
        if !std::io::stderr().is_terminal() {
            return Progress(None);
        }
        let read = files.progress.clone();
        let size = files.size;
        let (running, stopped) = mpsc::channel();
        let template =
            if size.is_some() { "{wide_bar} {bytes} of {total_bytes}, {eta} left" } else { "{spinner} {bytes} read" };
        let draw = move || {
            let bar = ProgressBar::with_draw_target(size, ProgressDrawTarget::stderr());
            bar.set_style(ProgressStyle::with_template(template).expect("a valid template"));
            // A quick read ends before the first wait does, and shows nothing.
            while stopped.recv_timeout(Duration::from_millis(300)) == Err(mpsc::RecvTimeoutError::Timeout) {
                bar.set_position(read.load(Ordering::Relaxed));
            }
            bar.finish_and_clear();
        };
        Progress(Some((running, std::thread::spawn(draw))))
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some((running, thread)) = self.0.take() {
            drop(running);
            thread.join().ok();
        }
    }
}
