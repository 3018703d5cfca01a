//! Live capture against a real server.

use crate::lab::server::Server;
use crate::lab::{self, Process, isolated};
use crate::run::{BINARY, counts, refusal, resptap, stdout};
use serde_json::Value;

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
        let output = std::process::Command::new("unshare").args(["--user", BINARY, "live"]).output().unwrap();
        assert_eq!(output.status.code(), Some(2));
        assert!(String::from_utf8_lossy(&output.stderr).contains(&format!("sudo setcap cap_net_raw=ep {BINARY}")));
    });
}
