//! Live capture against a real server.

use crate::findings::number;
use crate::lab::server::Server;
use crate::lab::{self, Process, isolated};
use crate::run::{BINARY, Scratch, counts, json, notes, refusal, resptap, stdout};
use serde_json::Value;
use std::os::unix::fs::MetadataExt;
use std::process::Command;

#[test]
fn live_counts_what_the_server_counts() {
    isolated(|| {
        let server = Server::start(6390, "");
        let live = Process::listening(&mut resptap("live --format json --top all"));
        assert!(live.greeting.contains("any, port 6390 (of local servers)"), "{}", live.greeting);
        server.cli("CONFIG RESETSTAT");
        server.benchmark("-n 2000 -c 20 -r 500");
        server.benchmark("-n 20000 -c 5 -P 16 -t set,get,mset -d 700");
        live.signal(libc::SIGTERM);
        let report: Value = serde_json::from_str(&stdout(live.wait())).unwrap();
        assert_eq!(counts(&report["commands"], "name"), server.command_counts());
        assert_eq!(report["quality"]["dropped_packets"], 0);
        assert_eq!(report["quality"]["exchanges"]["exact"], report["totals"]["commands"]);
    });
}

#[test]
fn ports_filter_and_duration_narrow_a_live_trace() {
    isolated(|| {
        let servers = [6379, 7001, 7009].map(|port| Server::start(port, ""));
        let trace = Process::listening(&mut resptap(
            "trace -i lo --port 6379,7000-7005 --filter not~host~127.0.1.2 --duration 2s",
        ));
        for server in &servers {
            server.client().call(&format!("GET seen:{}", server.port));
            lab::client::Client::from(2, server.port).call("GET filtered");
        }
        let lines = stdout(trace.wait());
        let keys: Vec<_> = lines.lines().map(|line| line.split('"').nth(1).unwrap()).collect();
        assert_eq!(keys, ["seen:6379", "seen:7001"]);
    });
}

#[test]
fn an_idle_link_ends_on_time_and_says_why_it_is_empty() {
    isolated(|| {
        let output = resptap("live --duration 200ms --format json").output().unwrap();
        assert!(String::from_utf8_lossy(&output.stderr).contains("port 6379 (no local server found)"));
        assert!(stdout(output).contains("Unix socket"));
        assert!(refusal("live -i nosuch0").contains("Interfaces here: "));
        assert!(refusal("live --filter bogus~words").contains("bad capture filter"));
    });
}

#[test]
fn without_rights_the_error_gives_the_command() {
    isolated(|| {
        // A new user namespace has no rights over the network of the old one.
        let output = Command::new("unshare").args(["--user", BINARY, "live"]).output().unwrap();
        assert_eq!(output.status.code(), Some(2));
        assert!(String::from_utf8_lossy(&output.stderr).contains(&format!("sudo setcap cap_net_raw=ep {BINARY}")));
    });
}

/// The fields of a process's status that say what it may do.
pub fn rights(process: &Process) -> [String; 5] {
    let status = std::fs::read_to_string(format!("/proc/{}/status", process.id())).unwrap();
    let field = |name| {
        status
            .lines()
            .find_map(|line| line.strip_prefix(name))
            .unwrap()
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
    };
    ["Uid:", "CapPrm:", "CapEff:", "CapAmb:", "NoNewPrivs:"].map(field)
}

pub fn no_rights(user: u32) -> [String; 5] {
    [format!("{user} {user} {user} {user}"), "0".repeat(16), "0".repeat(16), "0".repeat(16), "1".into()]
}

#[test]
fn every_privilege_is_dropped_and_files_stay_the_user_s() {
    isolated(|| {
        let (server, scratch) = (Server::start(6379, ""), Scratch::new());
        let me = std::fs::metadata(scratch.path("")).unwrap().uid();
        let binary = scratch.path("resptap");
        std::fs::copy(BINARY, &binary).unwrap();
        // As root: plain root, root through sudo, and a user with one capability. Otherwise the lab's own user.
        let ways = match lab::is_root() {
            true => vec![
                ("env -u SUDO_UID", 65_534, 0),
                ("env SUDO_UID=1234 SUDO_GID=1234", 1234, 1234),
                (
                    "setpriv --reuid 1234 --regid 1234 --clear-groups --inh-caps +net_raw --ambient-caps +net_raw",
                    1234,
                    1234,
                ),
            ],
            false => vec![("env", me, me)],
        };
        for (launcher, runs_as, owner) in ways {
            std::os::unix::fs::chown(scratch.path(""), Some(owner), None).unwrap();
            let line = format!(
                "{launcher} {binary} live -o {} --save {}",
                scratch.path("report.json"),
                scratch.path("summary")
            );
            let live = Process::listening(Command::new(line.split(' ').next().unwrap()).args(line.split(' ').skip(1)));
            assert_eq!(rights(&live), no_rights(runs_as), "{launcher}");
            assert!(lab::run("ip", "-d link show lo").contains("promiscuity 0"));
            server.client().call("GET a");
            stdout(live.stop());
            for file in ["report.json", "summary"] {
                assert_eq!(std::fs::metadata(scratch.path(file)).unwrap().uid(), owner, "{launcher}");
            }
            assert_eq!(json(&format!("analyze {}", scratch.path("summary")))["totals"]["commands"], 1);
        }
        assert!(
            server
                .cli("INFO stats")
                .contains(&format!("total_connections_received:{}", if lab::is_root() { 4 } else { 2 }))
        );
        assert!(refusal("live --save /no/such/folder/summary").contains("cannot write"));
    });
}

#[test]
fn drops_are_counted_truly() {
    isolated(|| {
        let server = Server::start(6379, "");
        let sent = || {
            std::fs::read_to_string("/proc/net/dev")
                .unwrap()
                .split_once("lo:")
                .unwrap()
                .1
                .split_whitespace()
                .nth(1)
                .unwrap()
                .parse::<f64>()
                .unwrap()
        };
        for interface in ["lo", "any"] {
            let (live, before) =
                (Process::listening(&mut resptap(&format!("live -i {interface} --buffer 1M --format json"))), sent());
            live.signal(libc::SIGSTOP);
            server.benchmark("-t set -n 20000 -c 5");
            lab::load::pause(0.5);
            live.signal(libc::SIGCONT);
            let report: Value = serde_json::from_str(&stdout(live.stop())).unwrap();
            let [seen, dropped] = ["packets", "dropped_packets"].map(|field| number(&report["quality"][field]));
            assert!(dropped > 1000.0 && notes(&report).contains("lower bounds"));
            assert_eq!(seen + dropped, sent() - before, "{interface}");
        }
    });
}

#[test]
fn a_sample_takes_whole_connections_and_says_that_it_estimates() {
    isolated(|| {
        let server = Server::start(6379, "");
        let live = Process::listening(&mut resptap("live --sample 25% --format json"));
        (0..800).for_each(|_| drop(server.client().pipeline(["GET a", "GET b"])));
        let report: Value = serde_json::from_str(&stdout(live.stop())).unwrap();
        let (quality, estimate) = (&report["quality"], &report["quality"]["estimate"]);
        assert!(
            quality["exchanges"]["exact"] == 2 * quality["connections"].as_u64().unwrap()
                && notes(&report).contains("ESTIMATES")
        );
        let error = number(&estimate["commands_error"]);
        assert!(
            (100.0..300.0).contains(&error) && (number(&estimate["commands"]) - 1600.0).abs() <= 2.5 * error,
            "{estimate}"
        );
    });
}

#[test]
fn a_vanished_interface_or_a_full_disk_still_gives_the_report() {
    isolated(|| {
        let server = Server::start(6379, "");
        for step in ["link add near type veth peer name far", "link set near up", "link set far up"] {
            lab::run("ip", step);
        }
        let live = Process::listening(&mut resptap("live -i near"));
        lab::run("ip", "link delete near");
        let output = live.wait();
        assert!(
            output.status.code() == Some(2)
                && String::from_utf8_lossy(&output.stderr).contains("capture on near ended"),
            "{output:?}"
        );
        assert!(String::from_utf8_lossy(&output.stdout).contains("0 packets"));

        let scratch = Scratch::new();
        lab::run("mount", &format!("-t tmpfs -o size=4k none {}", scratch.path("")));
        scratch.file("ballast", [0; 4096]);
        let live = Process::listening(&mut resptap(&format!("live -o {}", scratch.path("report.txt"))));
        server.client().call("GET kept");
        let output = live.stop();
        assert!(
            output.status.code() == Some(2) && String::from_utf8_lossy(&output.stderr).contains("No space left"),
            "{output:?}"
        );
        assert!(
            String::from_utf8_lossy(&output.stdout).contains("kept")
                && std::fs::read_dir(scratch.path("")).unwrap().count() == 1
        );
        lab::run("umount", &scratch.path(""));
    });
}

#[test]
fn the_view_ticks_on_an_idle_link_and_then_shows_traffic() {
    isolated(|| {
        let server = Server::start(6379, "");
        let tmux = crate::view::Tmux::running(&format!("{BINARY} live"));
        let clock = |screen: String| screen.lines().next().unwrap().to_owned();
        let first = clock(tmux.sees("no packets"));
        lab::wait_for("a tick", || (clock(tmux.sees("no packets")) != first).then_some(()));
        server.client().call("GET first:key");
        assert!(tmux.sees("first:key").contains("drops 0"));
        tmux.run(&["send-keys", "s"]);
        tmux.sees("Saved resptap-");
        tmux.run(&["send-keys", "C-c"]);
        tmux.assert_restored();
    });
}

#[test]
fn servers_are_found_by_any_name_on_any_port_and_when_they_start_later() {
    isolated(|| {
        let scratch = Scratch::new();
        let renamed = scratch.path("redis6-server");
        std::os::unix::fs::symlink(lab::run("which", "redis-server").trim(), &renamed).unwrap();
        let _renamed =
            Process::start(Command::new(renamed).args(["--port", "16379", "--save", "", "--logfile", "/dev/null"]));
        lab::wait_for("the server", || std::net::TcpStream::connect("127.0.0.1:16379").ok());
        let _usual = Server::start(6379, "");
        let serve = Process::listening(&mut resptap("serve"));
        assert!(serve.greeting.contains("port 6379,16379 (of local servers)"), "{}", serve.greeting);
        let later = Server::start(7777, "--set-proc-title no");
        lab::wait_for("the later server", || {
            later.client().call("GET k");
            crate::exporter::metrics().contains("server=\"127.0.0.1:7777\"").then_some(())
        });
    });
}

#[test]
fn a_server_in_a_container_is_found_and_named() {
    isolated(|| {
        let options = "--net redis-server --port 7005 --logfile /dev/null";
        let server = Process::start(Command::new("unshare").args(options.split(' ')).args(["--save", ""]));
        let said = lab::wait_for("the server", || {
            let said = String::from_utf8(resptap("live --duration 10ms").output().unwrap().stderr).unwrap();
            said.contains("port 7005").then_some(said)
        });
        assert!(said.contains(&format!("nsenter -t {} -n", server.id())), "{said}");
    });
}

#[test]
fn packets_behind_an_ipv6_extension_header_pass_the_filter_and_promiscuous_mode_on_any_is_no_error() {
    use std::io::{Read, Write};
    use std::os::fd::AsRawFd;
    isolated(|| {
        let _server = Server::start(6379, "");
        for options in ["--promiscuous", "--sample 99.99%"] {
            let live = Process::listening(&mut resptap(&format!("live --format json {options}")));
            let mut client = std::net::TcpStream::connect("[::1]:6379").unwrap();
            let padding = [0_u8, 0, 1, 4, 0, 0, 0, 0];
            // SAFETY: the pointer and the length describe `padding`, which the kernel copies.
            let status = unsafe {
                libc::setsockopt(client.as_raw_fd(), libc::IPPROTO_IPV6, libc::IPV6_DSTOPTS, padding.as_ptr().cast(), 8)
            };
            assert_eq!(status, 0);
            client.write_all(&lab::client::request("GET k")).unwrap();
            client.read_exact(&mut [0; 5]).unwrap();
            let report: Value = serde_json::from_str(&stdout(live.stop())).unwrap();
            assert!(report["totals"]["misses"] == 1 && report["quality"]["missing_bytes"] == 0, "{options}");
        }
    });
}
