//! Probes in real servers and clients. In its namespace, a test sees only the processes that it has started.

use crate::findings::number;
use crate::lab::server::Server;
use crate::lab::tls::{Dialogue, Tls};
use crate::lab::{self, Process, isolated_as_root as isolated, load};
use crate::live::{no_rights, rights};
use crate::run::{BINARY, Scratch, counts, json, notes, refusal, resptap, row, rows, stdout, str};
use serde_json::Value;
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::process::Command;

fn probe(options: &str) -> Process {
    Process::listening(&mut resptap(&format!("live --probe --format json --top all {options}")))
}

fn report(probe: Process) -> Value {
    serde_json::from_str(&stdout(probe.stop())).unwrap()
}

fn benchmark(options: &str) {
    lab::run("redis-benchmark", &format!("-q {options}"));
}

fn assert_counts(report: &Value, server: &Server) {
    assert_eq!(counts(&report["commands"], "name"), server.command_counts());
    let quality = &report["quality"];
    assert!(
        quality["paired_share"] == 1.0 && quality["missing_bytes"] == 0 && quality["dropped_packets"] == 0,
        "{quality}"
    );
    assert!(!report.to_string().contains("canary"));
}

fn call(socket: &mut UnixStream, line: &str, reply: &str) {
    socket.write_all(&lab::client::request(line)).unwrap();
    let mut bytes = vec![0; reply.len()];
    socket.read_exact(&mut bytes).unwrap();
    assert_eq!(bytes, reply.as_bytes());
}

#[test]
fn probes_count_what_the_server_counts_over_tls_a_unix_socket_and_tcp() {
    isolated(|| {
        for threads in ["", "--io-threads 2 --io-threads-do-reads yes"] {
            let tls = Tls::new();
            let server = tls.server(threads);
            let mut older =
                (tls.python("blocking", None), UnixStream::connect(server.socket()).unwrap(), server.client());
            server.cli("CONFIG RESETSTAT");
            let probe = probe("");
            for _ in 0..20 {
                older.0.order("1 3 100");
                call(&mut older.1, "SET a canary", "+OK\r\n");
                older.2.call("GET a");
            }
            older.0.order("2 1 1000000");
            for door in [tls.options(), format!("-s {}", server.socket()), String::new()] {
                benchmark(&format!("{door} -n 500 -c 20 -r 100 -t set,get,incr,lpush,lrange_100,ping"));
                benchmark(&format!("{door} -n 4000 -c 10 -P 16 -t set,get,mset -d 700"));
                benchmark(&format!("{door} -n 4 -c 2 -t set,get -d 1000000"));
                benchmark(&format!("{door} -n 20 -c 2 -k 0 -t incr"));
            }
            let report = report(probe);
            assert_counts(&report, &server);
            assert_eq!(counts(&report["servers"], "address").into_keys().collect::<Vec<_>>(), ["127.0.0.1:6379"]);
            assert!(number(&row(&report["clients"], "host", "unix:redis-benchmark")["count"]) > 12_000.0);
        }
    });
}

#[test]
fn a_client_s_redis_connections_are_read_and_its_others_are_not() {
    isolated(|| {
        for mode in ["blocking", "asyncio", "reading"] {
            let tls = Tls::new();
            let server = tls.server("");
            let web = format!("s_server -accept 8443 -cert {}", tls.certificate);
            let mut web = Dialogue::new(Command::new("openssl").args(web.split(' ')));
            web.say("", "ACCEPT");
            let mut client = tls.python(mode, None);
            client.order("begin");
            let probe = probe(&format!("--pid {}", client.process.id()));
            client.order("finish");
            // Where the client does its own writing, the first request of an older connection only shows its socket.
            client.order(if mode == "blocking" { "0 0 0" } else { "1 1 10" });
            server.cli("CONFIG RESETSTAT");
            for order in ["30 1 100", "post 8443", "reconnect", "10 16 100", "2 1 1000000"] {
                client.order(order);
            }
            let report = report(probe);
            assert_counts(&report, &server);
            assert!(
                report["servers"][0]["address"] == "127.0.0.1:6380"
                    && report["servers"][0]["busy_unknown"] == "client-side"
            );
            assert_eq!(report["quality"]["other_connections"], 0);
        }
    });
}

/// Runs the lines in a client that is probed from their start.
fn probed_python(setup: &str, lines: &str) -> Value {
    let start = format!(
        "import socket, ssl, time\ndef connect(): return socket.create_connection(('127.0.0.1', 6379))\n{setup}"
    );
    let script =
        format!("{start}\ninput(); print('ready', flush=True); input()\n{lines}\nprint('done', flush=True); input()");
    let mut client = Dialogue::new(Command::new("python3").args(["-c", &script]));
    client.say("", "ready");
    let probe = probe(&format!("--pid {}", client.process.id()));
    client.say("", "done");
    report(probe)
}

#[test]
fn a_client_s_connection_is_read_however_it_begins() {
    isolated(|| {
        let _server = Server::start(6379, "");
        let lines = r"
for first in [b'PING\r\n', b'SELECT 0\r\n', b'*100001\r\n$3\r\nDEL\r\n' + b'$1\r\nk\r\n' * 100000]:
    client = connect()
    for request in [first] + [b'*2\r\n$3\r\nGET\r\n$1\r\nk\r\n'] * 100: client.sendall(request); client.recv(99)";
        let commands = counts(&probed_python("", lines)["commands"], "name");
        assert_eq!([commands["GET"], commands["PING"], commands["DEL"]], [300, 1, 1]);
    });
}

#[test]
fn a_client_that_is_slow_to_read_gets_its_server_no_stall_and_one_that_waits_does() {
    isolated(|| {
        let _server = Server::start(6379, "--enable-debug-command yes");
        let stalls = |trouble: &str| {
            let lines = format!(
                r"
for turn in range(200):
    if turn == 100: {trouble}
    for number, client in enumerate(pool): client.sendall(b'*2\r\n$3\r\nGET\r\n$4\r\n%04d\r\n' % (8 * turn + number))
    time.sleep(delay if turn == 100 else 0.002)
    for client in pool: client.recv(99)"
            );
            let report = probed_python("pool = [connect() for _ in range(8)]; delay = 0", &lines);
            let is_long_stall = |it: &&Value| it["kind"] == "stall" && it["severity"] == "critical";
            rows(&report["findings"]).iter().filter(is_long_stall).count()
        };
        assert_eq!(stalls("delay = 1.3"), 0);
        assert_eq!(
            stalls(
                r"other = connect(); other.sendall(b'*3\r\n$5\r\nDEBUG\r\n$5\r\nSLEEP\r\n$3\r\n1.3\r\n'); time.sleep(0.02)"
            ),
            1
        );
    });
}

#[test]
fn the_report_says_when_a_server_has_io_uring_open() {
    isolated(|| {
        // 425 is io_uring_setup. The server inherits the ring.
        let script = "import ctypes, os
os.set_inheritable(ctypes.CDLL(None).syscall(425, 4, ctypes.create_string_buffer(120)), True)
os.execvp('redis-server', ['redis-server', '--save', '', '--logfile', '/dev/null'])";
        let _server = Process::start(Command::new("python3").args(["-c", script]));
        lab::wait_for("redis-server", || std::net::TcpStream::connect("127.0.0.1:6379").ok());
        assert!(notes(&report(probe(""))).contains("uses io_uring"));
    });
}

#[test]
fn a_server_without_a_backlog_is_probed() {
    isolated(|| {
        let server = Server::start(6379, "--tcp-backlog 0");
        let mut older = server.client();
        older.call("PING");
        let probe = probe("");
        older.call("GET a");
        server.client().call("GET b");
        assert_eq!(counts(&report(probe)["commands"], "name"), [("GET".into(), 2)].into());
    });
}

#[test]
fn a_server_full_of_handshakes_is_not_said_to_have_room() {
    isolated(|| {
        let tls = Tls::new();
        let _server = tls.server("");
        let probe = probe("");
        benchmark(&format!("{} -n 600 -c 10 -k 0 -t get", tls.options()));
        let report = report(probe);
        assert!(report["servers"][0]["busy_share"].is_null() && !report["findings"].to_string().contains("has room"));
    });
}

#[test]
fn a_server_in_a_container_is_probed_and_a_stall_has_its_victims_on_a_unix_socket() {
    isolated(|| {
        let scratch = Scratch::new();
        let socket = scratch.path("socket");
        let options = format!("--net --pid --mount --fork --kill-child redis-server --port 0 --unixsocket {socket}");
        let debugging = ["--enable-debug-command", "yes", "--logfile", "/dev/null", "--save", ""];
        let _container = Process::start(Command::new("unshare").args(options.split(' ')).args(debugging));
        lab::wait_for("the server", || UnixStream::connect(&socket).ok());
        let probe = probe(&format!("--save {}", scratch.path("summary")));
        load::in_parallel(4, |number| {
            let mut client = UnixStream::connect(&socket).unwrap();
            load::paced(100, 2.0, |step| match (number, step) {
                (1, 100) => drop(lab::run("redis-cli", &format!("-s {socket} DEBUG SLEEP 0.4"))),
                _ => call(&mut client, &format!("GET user:{step}"), "$-1\r\n"),
            });
        });
        let report = report(probe);
        let stall = row(&report["findings"], "kind", "stall");
        assert!(stall["clients"][0] == "unix:redis-cli" && stall["server"] == format!("unix:{socket}"), "{stall}");
        assert!(number(&stall["figures"]["victims"]) >= 3.0 && number(&stall["figures"]["lost_us"]) > 900e3, "{stall}");
        assert_eq!(json(&format!("analyze {}", scratch.path("summary")))["quality"], report["quality"]);

        let trace =
            Process::listening(&mut resptap(&format!("trace --probe --server unix:{socket} --client unix:redis-cli")));
        call(&mut UnixStream::connect(&socket).unwrap(), "GET filtered", "$-1\r\n");
        lab::run("redis-cli", &format!("-s {socket} GET seen"));
        let lines = stdout(trace.stop());
        assert!(lines.lines().count() == 1 && lines.contains("\"seen\""), "{lines}");
    });
}

/// Whether OpenSSL's code in a process differs from its file.
fn has_breakpoints(process: &Process) -> bool {
    use std::os::unix::fs::FileExt;
    let maps = std::fs::read_to_string(format!("/proc/{}/maps", process.id())).unwrap();
    let map = maps.lines().find(|line| line.contains("r-xp") && line.contains("libssl")).unwrap();
    let words: Vec<_> = map.split_whitespace().collect();
    let (start, end) = words[0].split_once('-').unwrap();
    let [start, end, offset] = [start, end, words[2]].map(|word| u64::from_str_radix(word, 16).unwrap());
    let read = |path: &str, offset| {
        let mut code = vec![0; (end - start) as usize];
        std::fs::File::open(path).unwrap().read_exact_at(&mut code, offset).unwrap();
        code
    };
    read(&format!("/proc/{}/mem", process.id()), start) != read(words[words.len() - 1], offset)
}

#[test]
fn probes_run_without_rights_and_a_kill_leaves_the_server_running_and_unprobed() {
    isolated(|| {
        let tls = Tls::new();
        let server = tls.server("");
        let mut client = tls.python("blocking", None);
        for command in ["live --probe", "serve --probe --duty-cycle 50%"] {
            let probe = Process::listening(resptap(command).env_remove("SUDO_UID"));
            assert_eq!(rights(&probe), no_rights(65_534));
            lab::wait_for("the probes", || has_breakpoints(&server.process).then_some(()));
            std::thread::scope(|scope| {
                scope.spawn(|| client.order("5000 1 100"));
                load::pause(0.05);
                probe.signal(libc::SIGKILL);
            });
            lab::wait_for("their end", || (!has_breakpoints(&server.process)).then_some(()));
            client.order("1 1 100");
        }
    });
}

#[test]
fn a_full_ring_is_a_counted_gap_and_pairs_nothing_wrongly() {
    isolated(|| {
        let server = Server::start(6379, "");
        server.cli("SET present v");
        let mut client = UnixStream::connect(server.socket()).unwrap();
        let mut send = |rounds| {
            for _ in 0..rounds {
                call(&mut client, "GET present", "$1\r\nv\r\n");
                call(&mut client, "GET missing", "$-1\r\n");
            }
        };
        let probe = probe("--buffer 1M");
        probe.signal(libc::SIGSTOP);
        send(4000);
        probe.signal(libc::SIGCONT);
        load::pause(1.5);
        send(100);
        let report = report(probe);
        let quality = &report["quality"];
        // One record introduces the connection.
        assert_eq!(number(&quality["packets"]) + number(&quality["dropped_packets"]), 1.0 + 4.0 * 4100.0);
        assert!(number(&quality["missing_bytes"]) > 100e3 && notes(&report).contains("lower bounds"), "{quality}");
        assert!(
            row(&report["keys"], "key", "present")["misses"] == 0
                && row(&report["keys"], "key", "missing")["hits"] == 0
        );
        assert!(rows(&report["findings"]).iter().all(|it| it["kind"] != "stall"));
    });
}

#[test]
fn a_server_s_end_is_reported_and_what_cannot_be_probed_is_refused_with_the_fix() {
    isolated(|| {
        assert!(refusal("live --probe").contains("no local server to probe"));
        let server = Server::start(6379, "");
        let sleeper = Process::start(Command::new("sleep").arg("100"));
        assert!(refusal("live --probe --port 7000").contains("on port 7000"));
        assert!(refusal("live --probe --pid 99999").contains("there is no process 99999"));
        assert!(refusal(&format!("live --probe --pid {}", sleeper.id())).contains("has no OpenSSL"));
        assert!(refusal(&format!("live --probe --pid {},{}", sleeper.id(), server.process.id())).contains("twice"));
        assert!(refusal("serve --probe --duty-cycle 1%").contains("5% to 50%"));
        let said =
            |script: &str| String::from_utf8(Command::new("sh").args(["-c", script]).output().unwrap().stderr).unwrap();
        assert!(said(&format!("setpriv --bounding-set -all {BINARY} live --probe")).contains("with sudo"));
        let without_types =
            format!("unshare --mount sh -c 'mount -t tmpfs none /sys/kernel/btf; {BINARY} live --probe'");
        assert!(said(&without_types).contains("CONFIG_DEBUG_INFO_BTF"));

        let probe = probe("");
        server.cli("GET a");
        drop(server);
        let output = probe.wait();
        let report: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert!(output.status.code() == Some(2) && report["totals"]["commands"] == 1);
        assert!(str(&report["quality"]["notes"][0]).contains("has ended, and probes cannot follow a restart"));
    });
}

#[test]
fn without_probes_the_report_gives_their_command_once_a_socket_has_clients() {
    isolated(|| {
        let server = Server::start(6379, "");
        for is_used in [false, true] {
            let _client = is_used.then(|| UnixStream::connect(server.socket()).unwrap());
            let live = Process::listening(&mut resptap("live --format json"));
            server.client().call("GET a");
            assert_eq!(notes(&report(live)).contains("sudo resptap live --probe"), is_used);
        }
    });
}

#[test]
fn a_duty_cycle_takes_the_probes_out_between_its_turns_and_keeps_the_counters_pace() {
    isolated(|| {
        let tls = Tls::new();
        let server = tls.server("");
        let mut client = tls.python("blocking", None);
        let _serve = Process::listening(&mut resptap("serve --probe --duty-cycle 25%"));
        let mut probed = 0;
        load::paced(20, 16.0, |_| {
            client.order("5 1 10");
            probed += u32::from(has_breakpoints(&server.process));
        });
        let metrics = crate::exporter::metrics();
        let gets = metrics.lines().find(|line| line.starts_with("resptap_commands_total") && line.contains("GET"));
        let gets: f64 = gets.unwrap().rsplit(' ').next().unwrap().parse().unwrap();
        // A hundred a second, of which the counter may lag the last few seconds.
        assert!((1000.0..1700.0).contains(&gets) && (50..200).contains(&probed), "{gets} {probed}");
    });
}
