//! What is not client traffic adds no commands.

use crate::lab::client::request;
use crate::lab::pcap::{self, CLIENT, ETHERNET, SERVER, Script, pcap};
use crate::lab::server::{Cluster, Server};
use crate::lab::{isolated, load, wait_for};
use crate::run::{counts, notes, recorded, report};

#[test]
fn replication_is_counted_as_bytes_from_its_start_or_joined_late() {
    isolated(|| {
        let primary = Server::start(7000, "--repl-diskless-sync-delay 0");
        let capture = recorded(|| {
            let replica = Server::start(7001, "--replicaof 127.0.0.1 7000");
            wait_for("the replica", || replica.cli("INFO replication").contains("link_status:up").then_some(()));
            let mut client = primary.client();
            load::paced(100, 2.5, |number| drop(client.call(&format!("SET key:{number} {}", load::value(100)))));
        });
        let frames = pcap::frames(&capture);
        for start in [0, frames.len() / 4, frames.len() / 2 + 1, frames.len() / 2 + 2] {
            let from_client = |frame: &&pcap::Frame| frame.data[26..30] == [127, 0, 1, 1] && frame.data.len() > 150;
            let (sent, report) =
                (frames[start..].iter().filter(from_client).count() as u64, report(&pcap(ETHERNET, &frames[start..])));
            assert_eq!(counts(&report["commands"], "name"), [("SET".into(), sent)].into(), "from packet {start}");
            assert!(report["quality"]["replication_bytes"].as_u64() > Some(100 * sent), "from packet {start}");
        }
    });
}

#[test]
fn cluster_gossip_is_recognised() {
    isolated(|| {
        let report = report(&recorded(|| drop(Cluster::start())));
        assert!(
            report["totals"]["commands"] == 0 && report["quality"]["gossip_connections"].as_u64() >= Some(3),
            "{report}"
        );
    });
}

#[test]
fn other_protocols_add_nothing_and_the_report_says_why() {
    let aof = String::from_utf8(request("SET a b").repeat(3)).unwrap();
    let download = format!("HTTP/1.1 200 OK\r\nContent-Length: 81\r\n\r\n{aof}");
    let upload = format!("POST /x HTTP/1.1\r\nHost: a\r\n\r\n{aof}");
    type Lines<'a> = &'a [(usize, &'a str)];
    let dialogues: [(u16, Lines, &str); 7] = [
        (6379, &[(CLIENT, "\x16\x03\x01\x00\x05hello"), (SERVER, "\x16\x03\x03\x00\x05hello")], "encrypted"),
        (6379, &[(CLIENT, "GET / HTTP/1.1\r\nHost: a\r\n\r\n"), (SERVER, "HTTP/1.1 200 OK\r\n\r\n")], "on port 6379"),
        (8080, &[(CLIENT, "GET /aof HTTP/1.1\r\n\r\n"), (SERVER, &download)], "on port 8080"),
        (8080, &[(CLIENT, &upload), (SERVER, "HTTP/1.1 200 OK\r\n\r\n")], "on port 8080"),
        (11211, &[(CLIENT, "get key\r\n"), (SERVER, "END\r\n")], "on port 11211"),
        (
            110,
            &[
                (SERVER, "+OK ready\r\n"),
                (CLIENT, "AUTH PLAIN\r\n"),
                (SERVER, "+OK\r\n"),
                (CLIENT, "QUIT\r\n"),
                (SERVER, "+OK\r\n"),
            ],
            "on port 110",
        ),
        (4222, &[(SERVER, "INFO {}\r\n"), (CLIENT, "PING\r\n"), (SERVER, "PONG\r\n")], "on port 4222"),
    ];
    for (port, lines, reason) in dialogues {
        for open in [Script::open, Script::joined] {
            let mut script = open("10.0.0.7:50000", &format!("10.0.0.1:{port}"));
            lines.iter().fold(&mut script, |script, (side, text)| script.send(*side, text)).close();
            let report = report(&script.pcap());
            assert!(
                report["totals"]["commands"] == 0 && notes(&report).contains(reason),
                "{lines:?}: {} {}",
                report["commands"],
                notes(&report)
            );
        }
    }
    assert!(notes(&report(&pcap(ETHERNET, &[]))).contains("no packets"));
}
