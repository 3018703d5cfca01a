//! No scraper takes the exporter down, and no reader keeps a trace from ending.

use crate::exporter::metrics;
use crate::lab::pcap::Script;
use crate::lab::server::Server;
use crate::lab::{self, Process, isolated, wait_for};
use crate::run::{BINARY, Scratch, resptap, stdout};
use socket2::{Domain, Socket, Type};
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};
use std::time::Duration;

/// A client with the least receive buffer that has sent `request`.
fn scraper(request: &str) -> TcpStream {
    let socket = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
    socket.set_recv_buffer_size(1).unwrap();
    socket.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    socket.connect(&SocketAddr::from(([127, 0, 0, 1], 9379)).into()).unwrap();
    (&socket).write_all(request.as_bytes()).unwrap();
    socket.into()
}

/// The send queue of each open connection of the exporter.
fn send_queues() -> Vec<usize> {
    let sockets = lab::run("ss", "-Htn state established sport 9379");
    sockets.lines().map(|line| line.split_whitespace().nth(1).unwrap().parse().unwrap()).collect()
}

fn is_running(process: &Process) -> bool {
    !std::fs::read_to_string(format!("/proc/{}/stat", process.id())).unwrap().contains(") Z ")
}

fn serve_with_files(most: usize) -> Process {
    let script = format!("ulimit -n {most}; exec {BINARY} serve");
    Process::listening(Command::new("sh").args(["-c", &script]).stdout(Stdio::piped()))
}

#[test]
fn stuck_scrapers_block_their_own_handlers_only_and_are_cut_off() {
    isolated(|| {
        std::fs::write("/proc/sys/net/ipv4/tcp_wmem", "4096 4096 4096").unwrap();
        let server = Server::start(6379, "");
        let _serve = Process::listening(&mut resptap("serve"));
        let keys = ('a'..='z').flat_map(|family| (0..10).map(move |id| format!("GET {family}:{id}")));
        keys.for_each(|line| drop(server.client().call(&line)));
        let page = wait_for("a long page", || Some(metrics()).filter(|page| page.len() > 40_000));

        let unread: Vec<_> = (0..8).map(|_| scraper("GET /metrics HTTP/1.1\r\n\r\n")).collect();
        let unfinished = ["POST /metrics HTTP/1.1\r\nContent-Length: 5000\r\n\r\n", "GET /met", ""];
        let _unfinished: Vec<_> = unfinished.repeat(8).into_iter().map(scraper).collect();
        // A handler that had written the whole page would have closed its connection.
        let blocked = || send_queues().into_iter().filter(|queued| (1..page.len() / 2).contains(queued)).count();
        wait_for("blocked handlers", || (blocked() == unread.len()).then_some(()));
        assert!(metrics().contains("resptap_packets_total"));
        assert_eq!(blocked(), unread.len());
        wait_for("the timeouts", || send_queues().is_empty().then_some(()));
    });
}

#[test]
fn idle_crowds_and_endless_lines_leave_the_port_open() {
    isolated(|| {
        // With fewer descriptors than it has places for connections, and with more.
        for most_files in [40, 256] {
            let serve = serve_with_files(most_files);
            let crowd: Vec<_> = (0..300).map(|_| scraper("")).collect();
            assert!(metrics().contains("resptap_packets_total") && send_queues().len() <= 128);
            drop(crowd);
            let (mut endless, mut answer) = (scraper(&"GET /".repeat(1700)), [0; 12]);
            endless.read_exact(&mut answer).unwrap();
            assert!(answer.starts_with(b"HTTP/1.1 4"));
            assert!(metrics().contains("resptap_packets_total"));
            stdout(serve.stop());
        }
    });
}

#[test]
fn an_exporter_that_cannot_accept_says_so_and_ends() {
    isolated(|| {
        let serve = serve_with_files(256);
        metrics();
        // Only its own user may lower its limits.
        let user = if lab::is_root() { "--reuid 65534 --regid 65534 --clear-groups" } else { "" };
        lab::run("setpriv", &format!("{user} prlimit --nofile=3 --pid {}", serve.id()));
        let _waiting = scraper("");
        let output = serve.wait();
        assert_eq!(output.status.code(), Some(2));
        assert!(String::from_utf8_lossy(&output.stderr).contains("the metrics can no longer be served"), "{output:?}");
    });
}

#[test]
fn a_trace_whose_reader_has_stalled_ends_on_time_and_on_signals() {
    isolated(|| {
        let server = Server::start(6379, "");
        for (options, signal) in [("--duration 2s", None), ("", Some(libc::SIGINT)), ("", Some(libc::SIGTERM))] {
            let trace = Process::listening(&mut resptap(&format!("trace -i lo {options}")));
            server.benchmark("-t get -n 20000 -P 50");
            signal.into_iter().for_each(|signal| trace.signal(signal));
            wait_for("the trace's end", || (!is_running(&trace)).then_some(()));
            let output = trace.wait();
            assert_eq!(output.status.code(), Some(2));
            assert!(String::from_utf8_lossy(&output.stderr).contains("the last commands are lost"));
        }
    });
}

#[test]
fn a_signal_leaves_no_unfinished_file_and_nohup_is_heeded() {
    let mut script = Script::redis();
    let capture = (0..3000).fold(&mut script, |script, _| script.call("GET a", "$-1\r\n")).pcap();
    for (launcher, signals) in
        [("env", &[libc::SIGTERM][..]), ("env", &[libc::SIGHUP]), ("nohup", &[libc::SIGHUP, libc::SIGTERM])]
    {
        let scratch = Scratch::new();
        let (input, mut open_end) = std::io::pipe().unwrap();
        let mut command = Command::new(launcher);
        command.args([BINARY, "trace", "-", "-o", &scratch.path("trace.jsonl")]).stdin(input).stdout(Stdio::null());
        let trace = Process::start(&mut command);
        open_end.write_all(&capture).unwrap();
        let files = || std::fs::read_dir(scratch.path("")).unwrap().count();
        wait_for("a draft", || (files() == 1).then_some(()));
        for &signal in signals {
            trace.signal(signal);
            lab::load::pause(0.2);
        }
        assert_eq!((trace.wait().status.signal(), files()), (signals.last().copied(), 0));
    }
}
