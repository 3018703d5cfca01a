//! What running a program costs.
#![allow(dead_code, reason = "each benchmark uses a part of it")]

use std::fs::File;
use std::os::fd::FromRawFd;
use std::process::{Command, Stdio};
use std::time::Instant;

pub const RESPTAP: &str = env!("CARGO_BIN_EXE_resptap");

#[derive(Clone, Copy)]
pub struct Cost {
    /// User and system seconds.
    pub cpu: f64,
    pub wall: f64,
    pub peak_mib: f64,
}

/// Linux starts a child's peak memory at its parent's, so ours is brought down first.
pub fn spawn(command: &mut Command) -> std::process::Child {
    // SAFETY: it only hands free pages back.
    unsafe { libc::malloc_trim(0) };
    std::fs::write("/proc/self/clear_refs", "5").unwrap();
    command.spawn().unwrap()
}

impl Cost {
    pub fn of(program: &str, args: &[&str]) -> Cost {
        let started = Instant::now();
        Cost::until_exit(spawn(Command::new(program).args(args).stdout(Stdio::null()).stderr(Stdio::piped())), started)
    }

    pub fn until_exit(mut child: std::process::Child, started: Instant) -> Cost {
        let said = child.stderr.take().map(|stderr| std::io::read_to_string(stderr).unwrap());
        let mut status = 0;
        // SAFETY: rusage is plain data, and wait4 gets pointers to two live values.
        let usage = unsafe {
            let mut usage = std::mem::zeroed::<libc::rusage>();
            libc::wait4(child.id() as i32, &mut status, 0, &mut usage);
            usage
        };
        assert_eq!(status, 0, "the measured program failed: {said:?}");
        let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
        let cpu = seconds(usage.ru_utime) + seconds(usage.ru_stime);
        Cost { cpu, wall: started.elapsed().as_secs_f64(), peak_mib: usage.ru_maxrss as f64 / 1024.0 }
    }
}

pub fn median_of(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

pub fn median(costs: impl Iterator<Item = Cost> + Clone) -> Cost {
    let of = |figure: fn(Cost) -> f64| median_of(costs.clone().map(figure));
    Cost { cpu: of(|cost| cost.cpu), wall: of(|cost| cost.wall), peak_mib: of(|cost| cost.peak_mib) }
}

/// Whether the command line names this case, or none.
pub fn is_wanted(name: &str) -> bool {
    let names: Vec<_> = std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    names.is_empty() || names.iter().any(|wanted| wanted == name)
}

/// A terminal whose screen is read and thrown away.
pub fn terminal() -> File {
    let [mut screen, mut program] = [0; 2];
    let size = libc::winsize { ws_row: 40, ws_col: 120, ws_xpixel: 0, ws_ypixel: 0 };
    // SAFETY: openpty gets pointers to live values, and the two descriptors that it makes are ours alone.
    let [mut screen, program] = unsafe {
        assert_eq!(libc::openpty(&mut screen, &mut program, std::ptr::null_mut(), std::ptr::null(), &size), 0);
        [screen, program].map(|descriptor| File::from_raw_fd(descriptor))
    };
    std::thread::spawn(move || std::io::copy(&mut screen, &mut std::io::sink()));
    program
}
