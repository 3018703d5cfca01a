//! The findings that only a real server can show, each beside a near miss. The detectors' files test the rest.

use crate::lab::client::Client;
use crate::lab::load::{self, during_shop, in_parallel, paced, pause, skewed, value};
use crate::lab::server::{Cluster, ClusterClient, Server};
use crate::lab::{isolated, pcap};
use crate::run::{Scratch, fixture, fixture_frames, json, refusal, report, resptap, row, rows, str, text};
use fastrand::Rng;
use serde_json::Value;
use std::time::Duration;

const PORT: u16 = 6379;

/// Kinds and subjects. A stall that no command explains is left out: a busy test machine really has those.
pub fn named(report: &Value) -> Vec<String> {
    let findings = rows(&report["findings"]).iter().filter(|it| it["kind"] != "stall" || it["subject"] != it["server"]);
    findings.map(|it| format!("{} {}", str(&it["kind"]), str(&it["subject"]))).collect()
}

pub fn analyzed(traffic: impl FnOnce()) -> Value {
    let scratch = Scratch::new();
    json(&format!("analyze {}", scratch.record("capture", traffic)))
}

pub fn finding<'a>(report: &'a Value, kind: &str) -> &'a Value {
    row(&report["findings"], "kind", kind)
}

pub fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}

/// Runs `scene` in the shop's load, first as the near miss and then for real, and returns the real one's finding.
fn in_shop(expected: &str, also: &[&str], scene: impl Fn(&Server, bool) + Sync) -> Value {
    let server = Server::start(PORT, "");
    load::stock_shop(&mut server.client());
    let [quiet, real] =
        [false, true].map(|is_real| analyzed(|| during_shop(PORT, 400, 3.0, || scene(&server, is_real))));
    let [quiet_names, names] = [&quiet, &real].map(|report| {
        named(report).into_iter().filter(|name| !also.iter().any(|kind| name.starts_with(kind))).collect::<Vec<_>>()
    });
    assert!(quiet_names.is_empty(), "the near miss: {}", quiet["findings"]);
    assert_eq!(names, [expected], "{}", real["findings"]);
    finding(&real, expected.split(' ').next().unwrap()).clone()
}

fn repeat(line: impl Fn(u32) -> String + Sync, rate: u32) {
    in_parallel(2, |host| {
        let mut client = Client::from(host, PORT);
        paced(rate / 2, 3.0, |step| drop(client.call(&line(step))));
    });
}

#[test]
fn big_value() {
    isolated(|| {
        let found = in_shop("big-value catalog", &["stall"], |server, is_real| {
            server.cli(&format!("EVAL string.rep('.',5000):gsub('.',function()redis.call('hset','catalog',redis.call('hlen','catalog'),'{}')end) 0", value(40)));
            let mut client = server.client();
            paced(5, 2.5, |_| drop(client.call(if is_real { "HGETALL catalog" } else { "HSCAN catalog 0 COUNT 100" })));
        });
        assert!(number(&found["figures"]["elements"]) >= 5000.0 && str(&found["remedy"]).contains("HSCAN"), "{found}");
    });
}

#[test]
fn stall() {
    isolated(|| {
        let found = in_shop("stall DEBUG", &[], |_, is_real| {
            pause(1.0);
            Client::from(9, PORT).call(if is_real { "DEBUG SLEEP 0.3" } else { "BLPOP nothing 0.3" });
        });
        assert!(found["clients"][0] == "127.0.1.9" && found["figures"]["victims"] == 4, "{found}");
        assert!(
            number(&found["figures"]["longest_us"]) >= 290_000.0 && number(&found["figures"]["lost_us"]) > 800_000.0
        );
    });
}

#[test]
fn a_transaction_s_slow_command_is_blamed_and_a_frozen_server_s_victims_are_not() {
    isolated(|| {
        let server = Server::start(PORT, "");
        let report = analyzed(|| {
            during_shop(PORT, 400, 3.0, || {
                pause(0.5);
                server.client().pipeline(["MULTI", "GET a", "DEBUG SLEEP 0.2", "EXEC"]);
                pause(0.5);
                server.process.signal(libc::SIGSTOP);
                pause(1.1);
                server.process.signal(libc::SIGCONT);
            });
        });
        assert_eq!(named(&report), ["stall DEBUG"]);
        assert!(
            report["findings"][0]["subject"] == "127.0.0.1:6379" && report["findings"][0]["severity"] == "critical"
        );
    });
}

#[test]
fn retry_storm() {
    isolated(|| {
        let found = in_shop("retry-storm 127.0.0.1:6379", &[], |server, is_real| {
            pause(1.0);
            server.cli("CLIENT PAUSE 700");
            // In the near miss, clients give up too, and then do something else.
            in_parallel(10, |host| {
                (0..8).any(|attempt| {
                    let mut client = Client::from(20 + host, PORT);
                    client.send(&format!("GET order:{host}:{}", if is_real { 0 } else { attempt }));
                    client.hears_within(Duration::from_millis(150)) && client.read() == crate::lab::client::Reply::Null
                });
            });
        });
        assert!(found["figures"]["requests"] == 10 && number(&found["figures"]["amplification"]) >= 3.0, "{found}");
    });
}

#[test]
fn refused_connections() {
    isolated(|| {
        let _server = Server::start(PORT, "--maxclients 2");
        let report = analyzed(|| {
            let mut pool: Vec<_> = (0..2).map(|_| Client::from(9, PORT)).collect();
            pool.iter_mut().for_each(|client| drop(client.call("PING")));
            (0..5).for_each(|_| drop(Client::from(9, PORT).read()));
        });
        let found = finding(&report, "connection-churn");
        assert!(
            found["figures"]["refused"] == 5
                && found["severity"] == "critical"
                && report["servers"][0]["refused_connections"] == 5,
            "{found}"
        );
    });
}

/// 900 commands a second from three hosts.
pub fn on_cluster(is_stale: bool, command: impl Fn(&mut Rng) -> String + Sync) {
    in_parallel(3, |host| {
        let (mut client, mut random) = (ClusterClient::from(host), Rng::with_seed(host.into()));
        client.is_stale = is_stale && host == 3;
        paced(300, 3.0, |_| drop(client.call(&command(&mut random))));
    });
}

pub fn even(random: &mut Rng) -> String {
    format!("GET user:{}", random.u32(..100_000))
}

#[test]
fn hot_hash_tag_and_node_imbalance() {
    isolated(|| {
        let (cluster, scratch) = (Cluster::start(), Scratch::new());
        let narrow = analyzed(|| on_cluster(false, |random| format!("GET {{user:{}}}:cart", random.u32(..5000))));
        assert!(
            named(&narrow).is_empty() && number(&narrow["cluster"]["ceiling_nodes"]) > 2.7,
            "{}",
            narrow["cluster"]
        );
        let command = |random: &mut Rng| match random.u8(..20) {
            0 => format!("MGET s:{{global}}:{} s:{{global}}:0", random.u32(1..5000)),
            1..14 => format!("GET s:{{global}}:{}", random.u32(..5000)),
            _ => even(random),
        };
        let capture = scratch.record("wide", || on_cluster(false, command));
        let wide = json(&format!("analyze {capture}"));
        assert_eq!(named(&wide), ["hot-hash-tag global", "node-imbalance 127.0.0.1:7002"]);
        assert!(number(&finding(&wide, "hot-hash-tag")["prediction"]["cross_slot_commands"]["MGET"]) > 50.0);
        assert!(str(&finding(&wide, "node-imbalance")["remedy"]).starts_with("No slot move"));
        assert!(
            (number(&wide["cluster"]["ceiling_nodes"]) - 1.24).abs() < 0.05
                && wide["cluster"]["nodes"][0]["slots"][0]["tag"][0] == "global"
        );

        // One node's own capture shows that it is part of a cluster, and the saved node list names the others.
        assert_eq!(named(&json(&format!("analyze {capture} --port 7002"))), ["hot-hash-tag global"]);
        let nodes = scratch.file("nodes", cluster.0[0].cli("CLUSTER NODES"));
        let told = json(&format!("analyze {capture} --port 7002 --cluster-nodes {nodes}"));
        assert!(
            rows(&told["cluster"]["nodes"]).len() == 3
                && told["cluster"]["nodes"][2]["share"].is_null()
                && told["cluster"]["ceiling_nodes"].is_null()
        );
        assert!(refusal(&format!("analyze {capture} --cluster-nodes Cargo.toml")).contains("CLUSTER NODES"));
    });
}

#[test]
fn redirects() {
    isolated(|| {
        let cluster = Cluster::start();
        let stale = analyzed(|| on_cluster(true, even));
        assert_eq!(named(&stale), ["redirects 127.0.1.3"]);
        assert_eq!(finding(&stale, "redirects")["figures"]["moved"], row(&stale["errors"], "code", "MOVED")["count"]);

        let id = |node: usize| cluster.0[node].cli("CLUSTER MYID");
        let slot = redis_protocol::redis_keyslot(b"b");
        cluster.0[1].cli(&format!("CLUSTER SETSLOT {slot} IMPORTING {}", id(0)));
        cluster.0[0].cli(&format!("CLUSTER SETSLOT {slot} MIGRATING {}", id(1)));
        let migrating = analyzed(|| {
            on_cluster(
                false,
                |random| if random.u8(..20) == 0 { format!("GET {{b}}:{}", random.u32(..)) } else { even(random) },
            )
        });
        assert!(
            named(&migrating).is_empty() && number(&row(&migrating["errors"], "code", "ASK")["count"]) > 80.0,
            "{}",
            migrating["findings"]
        );
    });
}

#[test]
fn a_standalone_server_gets_slot_findings_only_in_a_preview() {
    isolated(|| {
        let (server, scratch) = (Server::start(PORT, ""), Scratch::new());
        let capture = scratch.record("capture", || {
            repeat(
                |step| {
                    if step % 4 == 0 { format!("MGET a:{step} b:{step}") } else { format!("GET s:{{global}}:{step}") }
                },
                1000,
            );
            server.client().pipeline(["MULTI", "SET a 1", "SET b 1", "EXEC", "MGET {t}1 {t}2"]);
        });
        assert!(named(&json(&format!("analyze {capture}"))).is_empty());
        let preview = json(&format!("analyze {capture} --as-cluster 3"));
        assert_eq!(named(&preview), ["hot-hash-tag global", "node-imbalance node-2"]);
        assert_eq!(preview["cluster"]["cross_slot_commands"], serde_json::json!({"EXEC": 1, "MGET": 750}));
    });
}

#[test]
fn a_preview_lists_what_a_real_cluster_node_refuses_with_its_senders() {
    let lines = [
        "SELECT 0",
        "SELECT 1",
        "MOVE {a}s 1",
        "SWAPDB 0 0",
        "COPY {a}s {a}t DB 0",
        "COPY {a}s {a}t DB 1",
        "COPY a b",
        "SORT {a}l BY w_*",
        "SORT {a}l BY nosort",
        "SORT_RO {a}l LIMIT 0 1 GET o_*",
        "SORT {a}l STORE {a}by",
        "REPLICAOF NO ONE",
        "FAILOVER ABORT",
        "SSUBSCRIBE a b",
        "MGET {a}1 {a}2",
    ];
    isolated(|| {
        let _cluster = Cluster::start();
        for line in lines {
            let own_slot = redis_protocol::redis_keyslot(b"a");
            let mut client = crate::lab::client::Client::new(crate::lab::server::NODES[Cluster::first_owner(own_slot)]);
            let reply = format!("{:?}", client.call(line));
            let mut script = crate::lab::pcap::Script::open("10.0.0.7:50000", "10.0.0.1:6379");
            script.call("GET k", "$-1\r\n").call(line, "+OK\r\n");
            let scratch = Scratch::new();
            let preview = json(&format!("analyze {} --as-cluster 3", scratch.file("capture", script.pcap())));
            let senders: Vec<_> =
                rows(&preview["cluster"]["would_fail"]).iter().map(|row| &row["clients"][0]).collect();
            let is_refused = reply.contains("ERR ") || reply.contains("CROSSSLOT");
            assert_eq!(senders, if is_refused { vec!["10.0.0.7"] } else { vec![] }, "{line}: {reply}");
        }
    });
}

#[test]
fn ordinary_skew_benchmarks_and_idle_servers_are_healthy() {
    isolated(|| {
        let server = Server::start(PORT, "");
        let zipf = analyzed(|| repeat(|_| format!("GET item:{}", skewed(&mut Rng::new(), 500)), 3000));
        let benchmark = analyzed(|| drop(server.benchmark("-t set,get,incr,mset -n 30000 -r 100000")));
        let idle = analyzed(|| repeat(|_| "GET only".into(), 6));
        // A benchmark does fill its server, on a machine where it has a core of its own.
        assert!(named(&benchmark).iter().all(|it| it.starts_with("saturation")), "{}", benchmark["findings"]);
        for report in [zipf, idle] {
            assert!(named(&report).is_empty(), "{}", report["findings"]);
        }
    });
}

#[test]
fn lost_packets_raise_no_finding() {
    let frames = fixture_frames("fixed");
    for (seed, percent, burst) in [(1, 2, 1), (2, 20, 1), (3, 30, 400)] {
        let mut random = Rng::with_seed(seed);
        let kept: Vec<_> = frames.chunks(burst).filter(|_| random.u8(..100) >= percent).flatten().cloned().collect();
        assert_eq!(report(&pcap::pcap(pcap::ETHERNET, &kept))["findings"], serde_json::json!([]));
    }
}

#[test]
fn five_seconds_in_an_hour_are_found_with_their_time() {
    let (mut script, mut random) = (pcap::Script::redis(), Rng::with_seed(1));
    for second in 0..3600 {
        let is_hot = (1800..1805).contains(&second);
        for _ in 0..if is_hot { 1000 } else { 40 } {
            script.call(&if is_hot { "GET hot".into() } else { even(&mut random) }, "$1\r\nx\r\n").now +=
                if is_hot { 980_000 } else { 24_980_000 };
        }
    }
    let report = report(&script.pcap());
    assert_eq!(named(&report), ["hot-read-key hot"]);
    assert!(
        str(&report["findings"][0]["start"]).starts_with("2023-11-14T22:43:20.0")
            && str(&report["findings"][0]["end"]).starts_with("2023-11-14T22:43:24.9")
    );
}

#[test]
fn each_finding_s_command_shows_its_detail_and_fail_on_gates() {
    let report = text(&format!("analyze {}", fixture("incident"))).replace("\\\n", "");
    let details: Vec<_> = report.lines().filter_map(|line| line.strip_prefix("  Detail  resptap")).collect();
    let pages: Vec<_> = details
        .iter()
        .map(|args| {
            crate::run::stdout(
                std::process::Command::new("sh")
                    .arg("-c")
                    .arg(format!("{}{args}", crate::run::BINARY))
                    .output()
                    .unwrap(),
            )
        })
        .collect();
    assert!(pages.len() == 2 && pages[0].contains("KEYS  ") && pages[0].contains("127.0.1.20"), "{pages:?}");
    insta::assert_snapshot!(pages[1]);
    let status = |capture, severity| {
        resptap(&format!("analyze {} --fail-on {severity}", fixture(capture))).output().unwrap().status.code()
    };
    assert_eq!(
        [status("incident", "warning"), status("incident", "critical"), status("fixed", "notice")],
        [Some(1), Some(0), Some(0)]
    );
    assert!(text(&format!("analyze {}", fixture("fixed"))).starts_with("No findings"));
}

#[test]
fn filters_agree_between_report_and_trace() {
    let (mut first, mut second) = (pcap::Script::redis(), pcap::Script::open("10.0.1.8:50000", "10.0.0.2:7000"));
    first
        .call("MGET a:1 b:1", "*2\r\n$-1\r\n$-1\r\n")
        .call("SELECT 2", "+OK\r\n")
        .wait(2000)
        .call("SET a:2 v EX 60", "+OK\r\n");
    second.wait(1000).call("CONFIG GET x", "").wait(20).send(pcap::SERVER, "*0\r\n").call("GET b:1", "$-1\r\n");
    let scratch = Scratch::new();
    let files = format!("{} {}", scratch.file("1", first.pcap()), scratch.file("2", second.pcap()));
    let slot = format!("--slot {}", redis_protocol::redis_keyslot(b"b:1"));
    for (filter, expected) in [
        ("--key a:*", "MGET SET"),
        ("--key a:? --key b:1 --command get,set", "GET SET"),
        ("--command config", "CONFIG"),
        ("--client 10.0.1.0/24", "CONFIG GET"),
        ("--server 6379", "MGET SELECT SET"),
        ("--server 10.0.0.2:7000 --since 1010ms", "GET"),
        ("--db 2", "SET"),
        (&slot, "MGET GET"),
        ("--until 22:13:21", "MGET SELECT"),
        ("--slower-than 10ms", "CONFIG"),
    ] {
        let lines = text(&format!("trace {files} {filter}"));
        assert_eq!(
            lines.lines().map(|line| line.split(' ').nth(4).unwrap()).collect::<Vec<_>>().join(" "),
            expected,
            "{filter}"
        );
        assert_eq!(json(&format!("analyze {files} {filter}"))["totals"]["commands"], lines.lines().count(), "{filter}");
    }
    let page = json(&format!("analyze {files} --key a:*"));
    assert!(rows(&page["keys"]).len() == 2 && page["sizes"]["ttl_ms"]["max"] == 60_000);
}

#[test]
fn a_closed_port_is_found_unless_the_client_then_tries_the_other_loopback_address() {
    let refusing = |closed: &str, client: &str, times: u16| {
        let mut frames = pcap::Script::open("127.0.0.1:40000", "127.0.0.1:6379").call("GET k", "_\r\n").frames.clone();
        for number in 1..=times {
            let mut script = pcap::Script::joined(&format!("{client}:{}", 40_000 + number), closed);
            script.wait(10 * i64::from(number)).packet(pcap::CLIENT, "S", b"").packet(pcap::SERVER, "RA", b"");
            frames.extend(script.frames);
        }
        report(&pcap::pcap(pcap::ETHERNET, &frames))
    };
    let down = refusing("127.0.0.1:6379", "127.0.0.1", 50);
    assert!(named(&down) == ["server-down 127.0.0.1:6379"] && down["findings"][0]["severity"] == "critical");
    assert!(down["servers"][0]["refused_connections"] == 50 && down["quality"]["connections"] == 1);
    assert!(named(&refusing("127.0.0.1:6379", "127.0.0.1", 4)).is_empty());
    assert!(named(&refusing("[::1]:6379", "[::1]", 50)).is_empty());
}

#[test]
fn a_node_that_is_down_puts_no_other_out_of_balance() {
    use crate::lab::pcap::{CLIENT, ETHERNET, SERVER, START, Script, pcap};
    use crate::lab::troubles::{Network, node_of};
    let kinds = |loads: [usize; 8], stops: bool, refuses: bool| {
        let mut network = Network::default();
        for time in 0..12_000 {
            let node = loads[time as usize % 8];
            let mut keys = (7 * time..).map(|id| format!("item:{id}"));
            if node < 2 || time < 3000 || !stops {
                network.call(time, 1, 0, &["GET", &keys.find(|key| node_of(key) == node).unwrap()], "$1\r\nv\r\n");
            }
        }
        let mut frames = network.frames();
        for knock in (30..120).filter(|_| refuses) {
            let script = Script::joined(&format!("10.9.8.1:{}", 50_000 + knock), "10.0.0.1:7003");
            let mut script = Script { now: START + knock * 100_000_000, ..script };
            script.packet(CLIENT, "S", b"").packet(SERVER, "RA", b"");
            frames.extend(script.frames);
        }
        frames.sort_by_key(|frame| frame.time);
        let report = crate::run::report(&pcap(ETHERNET, &frames));
        report["findings"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["kind"].as_str().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    let (even, uneven) = ([0, 1, 2, 0, 1, 2, 0, 0], [0, 0, 0, 1, 0, 0, 0, 2]);
    assert_eq!([kinds(even, true, false), kinds(even, true, true)], [["node-imbalance"], ["server-down"]]);
    assert_eq!(kinds(uneven, false, true), ["server-down", "node-imbalance"]);
}
