//! Real servers, clients and tcpdump inside a network namespace. Shared by tests, benchmarks and the fixture recorder.
#![allow(dead_code, reason = "each program that includes the lab uses a part of it")]

pub mod client;
pub mod load;
pub mod pcap;
pub mod server;
pub mod tls;
pub mod troubles;

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

const INSIDE: &str = "RESPTAP_LAB";

pub fn is_root() -> bool {
    // SAFETY: geteuid has no preconditions.
    unsafe { libc::geteuid() == 0 }
}

/// Runs this program again with `args` in new network and process namespaces, and returns how that went.
/// Inside them it returns none. Whatever is still running there ends with the program.
pub fn reenter(args: &[String], stdio: fn() -> Stdio, needs_root: bool) -> Option<Output> {
    if std::env::var_os(INSIDE).is_some() {
        run("ip", "link set lo up");
        return None;
    }
    let takes_sudo = needs_root && !is_root();
    let mut unshare = Command::new(if takes_sudo { "sudo" } else { "unshare" });
    if takes_sudo {
        unshare.args(["--preserve-env", "unshare"]);
    } else if !is_root() {
        unshare.args(["--map-current-user", "--keep-caps"]);
    }
    unshare.args(["--net", "--pid", "--fork", "--kill-child", "--mount-proc"]);
    let path = format!("{}:/usr/sbin:/sbin", std::env::var("PATH").unwrap());
    unshare.arg(std::env::current_exe().unwrap()).args(args).env(INSIDE, "1").env("PATH", path);
    Some(unshare.stdout(stdio()).stderr(stdio()).output().expect("unshare runs"))
}

/// For a program's `main`: only the copy inside the namespace returns.
pub fn enter() {
    if let Some(output) = reenter(&std::env::args().skip(1).collect::<Vec<_>>(), Stdio::inherit, false) {
        std::process::exit(output.status.code().unwrap_or(1));
    }
}

/// For a test: runs its body in a namespace of its own.
pub fn isolated(body: impl FnOnce()) {
    isolate(false, body);
}

/// No user namespace may attach probes, so this takes sudo.
pub fn isolated_as_root(body: impl FnOnce()) {
    isolate(true, body);
}

fn isolate(needs_root: bool, body: impl FnOnce()) {
    let name = std::thread::current().name().unwrap().to_owned();
    let args = [name.as_str(), "--exact", "--nocapture", "--include-ignored"].map(String::from);
    let Some(output) = reenter(&args, Stdio::piped, needs_root) else { return body() };
    let said = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
    println!("{said}");
    assert!(output.status.success() && said.contains("1 passed"), "failed in its namespace");
}

/// Makes loopback carry packets of Ethernet's size.
pub fn small_packets() {
    run("ip", "link set lo mtu 1500 gso_max_segs 1");
}

pub fn run(program: &str, args: &str) -> String {
    let output = Command::new(program)
        .args(args.split_whitespace())
        .output()
        .unwrap_or_else(|error| panic!("{program}: {error}"));
    assert!(output.status.success(), "{program} {args}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into()
}

pub fn wait_for<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        if let Some(result) = attempt() {
            return result;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// A child process that is killed when dropped.
pub struct Process {
    child: Option<Child>,
    /// Its standard error up to the line that was waited for.
    pub greeting: String,
}

impl Process {
    pub fn start(command: &mut Command) -> Process {
        let child = command.spawn().unwrap_or_else(|error| panic!("{:?}: {error}", command.get_program()));
        Process { child: Some(child), greeting: String::new() }
    }

    /// Returns once a capturing program says that it listens.
    pub fn listening(command: &mut Command) -> Process {
        let mut process = Process::start(command.stderr(Stdio::piped()));
        let mut stderr = BufReader::with_capacity(1, process.child.as_mut().unwrap().stderr.as_mut().unwrap());
        while !process.greeting.contains("listening on") {
            assert!(stderr.read_line(&mut process.greeting).unwrap() > 0, "it ended with: {}", process.greeting);
        }
        process
    }

    pub fn id(&self) -> u32 {
        self.child.as_ref().unwrap().id()
    }

    pub fn signal(&self, signal: i32) {
        // SAFETY: the process is our child and has not been waited for, so the id is still its own.
        assert_eq!(unsafe { libc::kill(self.id() as i32, signal) }, 0);
    }

    pub fn wait(mut self) -> Output {
        self.child.take().unwrap().wait_with_output().unwrap()
    }

    pub fn stop(self) -> Output {
        self.signal(libc::SIGINT);
        self.wait()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if let Some(mut child) = self.child.take() {
            child.kill().ok();
            child.wait().ok();
        }
    }
}

/// Writes what passes on loopback during `traffic` to a file.
pub fn record<T>(path: &Path, options: &str, traffic: impl FnOnce() -> T) -> T {
    record_losing(0, path, options, traffic)
}

/// The same, where at most so many packets may be dropped.
pub fn record_losing<T>(most: u64, path: &Path, options: &str, traffic: impl FnOnce() -> T) -> T {
    let mut tcpdump = Command::new("tcpdump");
    tcpdump.args(["-i", "lo", "-B", "262144", "-w", "-"]).args(options.split_whitespace());
    let tcpdump = Process::listening(tcpdump.stdout(std::fs::File::create(path).unwrap()));
    let result = traffic();
    // tcpdump gets a partly filled block only when its timer of one second fires.
    std::thread::sleep(Duration::from_millis(1300));
    let said = String::from_utf8(tcpdump.stop().stderr).unwrap();
    let dropped = said.lines().find(|line| line.ends_with("dropped by kernel")).and_then(|line| line.split(' ').next());
    assert!(dropped.and_then(|count| count.parse().ok()).is_some_and(|count: u64| count <= most), "{said}");
    result
}
