//! The ways that a load reaches resptap.

use crate::lab::pcap::{ETHERNET, pcap};
use crate::loads::{Load, play};
use crate::measure::{Cost, RESPTAP, spawn, terminal};
use std::io::{BufWriter, Write};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

/// What the loopback interface is sent in a second. A packet counts as 400 bytes more than it has.
const BYTES_A_SECOND: f64 = 30e6;

pub fn write_capture(load: Load, size: usize, out: impl Write) {
    let mut out = BufWriter::with_capacity(1 << 16, out);
    out.write_all(&pcap(ETHERNET, &[])).unwrap();
    play(load, size, &mut |frame| out.write_all(&frame.record()).unwrap());
}

pub fn piped(args: &str, load: Load, size: usize) -> Cost {
    let mut resptap = spawn(Command::new(RESPTAP).args(args.split(' ')).stdin(Stdio::piped()).stdout(Stdio::null()));
    write_capture(load, size, resptap.stdin.take().unwrap());
    Cost::until_exit(resptap, Instant::now())
}

/// In a terminal, while the packets pass over the loopback interface.
pub fn listening(args: &str, load: Load, size: usize) -> Cost {
    let terminal = terminal();
    let mut command = Command::new(RESPTAP);
    command.args(args.split(' ')).args(["-i", "lo"]).stdin(terminal.try_clone().unwrap()).stdout(terminal);
    let resptap = spawn(command.stderr(Stdio::null()));
    let mut interface = pcap::Capture::from_device("lo").unwrap().open().unwrap();
    interface.filter("less 1", false).unwrap();
    std::thread::sleep(Duration::from_secs(1));

    let started = Instant::now();
    let mut bytes = 0;
    play(load, size, &mut |frame| {
        interface.sendpacket(&frame.data[..]).unwrap();
        bytes += frame.data.len() + 400;
        std::thread::sleep(Duration::from_secs_f64(bytes as f64 / BYTES_A_SECOND).saturating_sub(started.elapsed()));
    });
    std::thread::sleep(Duration::from_secs(3));
    // SAFETY: the process is our child, and has not been waited for.
    unsafe { libc::kill(resptap.id() as i32, libc::SIGTERM) };
    Cost::until_exit(resptap, started)
}
