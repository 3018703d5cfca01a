//! `serve`'s lines on standard output. A reader that is stuck or a disk that is full loses lines, and holds nothing up.

use super::messages::say;
use serde_json::{Value, json};
use std::io::{self, Write};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::Duration;

const WAITING_LINES: usize = 1024;

pub struct Log {
    lines: SyncSender<Line>,
    /// Since the last that found room.
    lost: u64,
}

struct Line {
    text: String,
    lost_before: u64,
}

/// Writes the lines, once it is started.
pub struct Writer(Receiver<Line>);

pub fn open() -> (Log, Writer) {
    let (lines, receiver) = mpsc::sync_channel(WAITING_LINES);
    (Log { lines, lost: 0 }, Writer(receiver))
}

impl Log {
    pub fn add(&mut self, event: &str, fields: Value) {
        let is_queued = self.lines.try_send(Line { text: line(event, fields), lost_before: self.lost }).is_ok();
        self.lost = if is_queued { 0 } else { self.lost + 1 };
    }
}

impl Writer {
    /// What it returns waits a moment for the last lines, after the log has been dropped.
    pub fn start(self) -> impl FnOnce() {
        let (is_running, has_ended) = mpsc::channel::<()>();
        std::thread::spawn(move || {
            let _is_running = is_running;
            write_lines(self.0, &mut io::stdout(), say);
        });
        move || _ = has_ended.recv_timeout(Duration::from_secs(2))
    }
}

fn line(event: &str, mut fields: Value) -> String {
    fields["event"] = event.into();
    fields["time"] = format!("{:.3}", jiff::Timestamp::now()).into();
    format!("{fields}\n")
}

fn write_lines(lines: impl IntoIterator<Item = Line>, out: &mut impl Write, mut complain: impl FnMut(&str)) {
    let mut lost = 0;
    let mut is_failing = false;
    // What is still to be written of the latest line that was begun.
    let mut rest = Vec::new();
    for Line { text, lost_before } in lines {
        lost += lost_before;
        let mut written = write_rest(&mut rest, out);
        if written.is_ok() {
            if lost > 0 {
                let message = format!("{} of this log could not be written", crate::units::counted(lost, "line"));
                rest.extend(
                    line("warning", json!({"message": message, "lost_lines": std::mem::take(&mut lost)})).bytes(),
                );
            }
            rest.extend(text.bytes());
            written = write_rest(&mut rest, out);
        } else {
            lost += 1;
        }
        if let (Err(error), false) = (&written, is_failing) {
            complain(&format!("cannot write the log: {error}. Lines are lost until it can be written again"));
        }
        is_failing = written.is_err();
    }
}

/// Leaves what could not be written.
fn write_rest(rest: &mut Vec<u8>, out: &mut impl Write) -> io::Result<()> {
    while !rest.is_empty() {
        match out.write(rest)? {
            0 => return Err(io::ErrorKind::WriteZero.into()),
            written => drop(rest.drain(..written)),
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Takes ten bytes, fails three times, and then has room.
    #[derive(Default)]
    struct Disk {
        bytes: Vec<u8>,
        writes: usize,
    }

    impl Write for Disk {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.writes += 1;
            match self.writes {
                1 => self.bytes.write(&bytes[..10]),
                2..=4 => Err(io::ErrorKind::StorageFull.into()),
                _ => self.bytes.write(bytes),
            }
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    #[test]
    fn after_a_full_disk_it_goes_on_with_whole_lines_and_says_what_was_lost() {
        let lines = (0..5).map(|number| Line { text: line("start", json!({"number": number})), lost_before: 0 });
        let (mut disk, mut complaints) = (Disk::default(), 0);
        write_lines(lines, &mut disk, |_| complaints += 1);
        let lines: Vec<Value> =
            disk.bytes.split_inclusive(|&byte| byte == b'\n').map(|it| serde_json::from_slice(it).unwrap()).collect();
        assert_eq!(
            [&lines[0]["number"], &lines[1]["lost_lines"], &lines[2]["number"], &lines[3]["number"]],
            [0, 2, 3, 4]
        );
        assert_eq!(complaints, 1);
    }
}
