//! What breaks "one request, one reply", as a real server does it.

use crate::lab::client::{Client, request};
use crate::lab::isolated;
use crate::lab::load::pause;
use crate::lab::server::Server;
use crate::run::{brief, counts, recorded, report, row, stdout, trace, with_input};
use serde_json::json;

/// The capture of what one client does, and the bytes that this client received.
fn conversation(options: &str, talk: impl FnOnce(&mut Client, &Server)) -> (Vec<u8>, u64) {
    let (server, mut received) = (Server::start(6379, options), 0);
    let capture = recorded(|| {
        let mut client = server.client();
        talk(&mut client, &server);
        received = client.bytes_received;
    });
    (capture, received)
}

#[test]
fn a_transaction_s_commands_get_their_own_elements() {
    isolated(|| {
        let (capture, received) = conversation("", |client, server| {
            client.pipeline(["SET a hello", "MULTI", "MGET a b", "LPUSH a x", "SELECT 3", "GET a", "EXEC"]);
            client.pipeline(["MULTI", "INCR never", "DISCARD", "MULTI", "INCR never", "NOSUCH", "EXEC", "WATCH w"]);
            server.cli("-n 3 SET w 1");
            client.pipeline(["MULTI", "INCR never", "EXEC"]);
        });
        let lines = brief(&capture);
        assert_eq!(
            lines[..7],
            [
                "SET a: ok 5",
                "MULTI: ok 5",
                "MGET a b: ok 29",
                "LPUSH a: error 77",
                "SELECT: ok 14",
                "GET a: miss 14",
                "EXEC: ok 4"
            ]
        );
        let never: Vec<_> = lines.iter().filter_map(|line| line.strip_prefix("INCR never: ")).collect();
        assert_eq!(never, ["ok 9", "ok 9", "aborted 9"]);
        let report = report(&capture);
        assert_eq!(report["totals"]["reply_bytes"], received);
        let a = row(&report["keys"], "key", "a");
        assert_eq!((&a["hits"], &a["misses"], &a["databases"]), (&json!(1), &json!(1), &json!([0, 3])));
        assert!(counts(&report["errors"], "code").keys().eq(["ERR", "EXECABORT", "WRONGTYPE"]));
    });
}

#[test]
fn deliveries_and_invalidations_are_no_replies() {
    isolated(|| {
        for protocol in ["2", "3"] {
            let (capture, received) = conversation("", |client, server| {
                client.pipeline([
                    format!("HELLO {protocol}"),
                    "RPUSH list message news hello".into(),
                    "LRANGE list 0 -1".into(),
                ]);
                client.write(&["SUBSCRIBE news sport", "PSUBSCRIBE n*"].map(request).concat());
                (0..3).for_each(|_| drop(client.read()));
                server.cli("PUBLISH news hello");
                client.write(&["PING", "UNSUBSCRIBE", "PUNSUBSCRIBE", "UNSUBSCRIBE", "GET last"].map(request).concat());
                (0..8).for_each(|_| drop(client.read()));
                if protocol == "3" {
                    client.pipeline(["CLIENT TRACKING ON", "GET tracked", "DEBUG PROTOCOL attrib"]);
                    server.cli("SET tracked 1");
                    client.call("GET tracked");
                    client.read();
                }
            });
            let (lines, report) = (brief(&capture), report(&capture));
            assert_eq!(lines[2..5], ["LRANGE list: ok 38", "SUBSCRIBE: ok 67", "PSUBSCRIBE: ok 33"]);
            assert_eq!(lines[6], "UNSUBSCRIBE: ok 73");
            assert!(
                lines[9].starts_with("GET last: miss") && (protocol == "2" || lines[13] == "GET tracked: hit 7"),
                "{lines:?}"
            );
            assert_eq!(report["quality"]["pushes"], if protocol == "2" { 2 } else { 3 });
            assert_eq!(
                report["totals"]["reply_bytes"].as_u64().unwrap() + report["quality"]["push_bytes"].as_u64().unwrap(),
                received
            );
            assert_eq!(row(&report["channels"], "channel", "news")["subscribes"], 1);
        }
    });
}

#[test]
fn client_reply_silences_requests_unless_it_is_refused() {
    isolated(|| {
        let (capture, _) = conversation("--requirepass secret", |client, _| {
            client.pipeline(["CLIENT REPLY OFF", "CLIENT REPLY SKIP", "AUTH secret"]);
            client.write(
                &["CLIENT REPLY OFF", "SET a 1", "NOSUCH", "CLIENT REPLY ON", "CLIENT REPLY SKIP", "INCR a", "GET a"]
                    .map(request)
                    .concat(),
            );
            client.write(b"client reply skip\r\n\r\nget \"typed key\"\n");
            (0..3).for_each(|_| drop(client.read()));
        });
        let lines = brief(&capture);
        assert!(lines[..2].iter().all(|line| line.starts_with("CLIENT REPLY: error")), "{lines:?}");
        let silent = "CLIENT REPLY: none null";
        let expected = [
            "AUTH: ok 5",
            silent,
            "SET a: none null",
            "UNKNOWN: none null",
            "CLIENT REPLY: ok 5",
            silent,
            "INCR a: none null",
            "GET a: hit 7",
            silent,
            "GET typed key: miss 5",
        ];
        assert_eq!(lines[2..], expected);
    });
}

#[test]
fn monitor_lines_are_no_commands_and_waiting_is_no_latency() {
    isolated(|| {
        let (capture, _) = conversation("", |client, server| {
            client.call("MONITOR");
            server.client().pipeline(["BLPOP jobs 0.5", "XREAD BLOCK 100 STREAMS events $"]);
            pause(0.05);
        });
        let report = report(&capture);
        assert_eq!(report["totals"]["commands"], 3);
        assert!(report["quality"]["pushes"].as_u64() >= Some(1));
        assert_eq!(report["totals"]["latency_us"]["count"], 1);
        assert!(row(&report["commands"], "name", "BLPOP")["latency_us"]["max"].as_u64() >= Some(500_000));
        assert!(row(&report["keys"], "key", "jobs")["latency_us"].is_null());
    });
}

#[test]
fn scripts_are_named_by_the_server_s_hash_and_clients_by_what_they_announce() {
    isolated(|| {
        let mut hash = String::new();
        let (capture, _) = conversation("", |client, _| {
            let script = format!("return~1~--{}", "long".repeat(30_000));
            hash = client.call(&format!("SCRIPT LOAD {script}")).text().to_owned();
            client.pipeline([
                format!("EVAL {script} 1 k"),
                format!("EVALSHA {} 0", hash.to_uppercase()),
                "FCALL tally 0".into(),
            ]);
            client.pipeline(["HELLO 3 SETNAME api", "CLIENT SETINFO lib-name redis-py", "CLIENT SETINFO LIB-VER 5.0"]);
        });
        let report = report(&capture);
        assert_eq!(counts(&report["scripts"], "script"), [(hash, 2), ("tally".into(), 1)].into());
        let client = &report["clients"][0];
        assert_eq!(
            json!([client["names"], client["libraries"], client["library_versions"]]),
            json!([["api"], ["redis-py"], ["5.0"]])
        );
    });
}

#[test]
fn no_value_password_or_error_text_reaches_any_output() {
    isolated(|| {
        let (capture, _) = conversation("--requirepass canary", |client, _| {
            let lines = [
                "AUTH wrong-canary",
                "HELLO 2 AUTH setname canary",
                "AUTH canary",
                "CONFIG GET requirepass",
                "CONFIG canary",
                "ACL SETUSER app on >canary",
                "canary canary",
                "SET key canary",
                "GET key",
                "GET key canary",
                "EVAL return~redis.error_reply('canary~leaked') 0 canary",
                "EVALSHA return~'canary' 0",
                "MIGRATE 127.0.0.1 1  0 1 AUTH canary KEYS other",
                "PUBLISH channel canary",
            ];
            lines.iter().for_each(|line| drop(client.call(line)));
        });
        assert_eq!(trace(&capture).len(), 14);
        let summary = with_input("analyze - -o /dev/null --save -", &capture).stdout;
        assert!(!String::from_utf8_lossy(&zstd::decode_all(&summary[12..]).unwrap()).contains("canary"));
        let formats =
            ["text", "json", "csv", "markdown", "html"].map(|format| format!("analyze - --top all --format {format}"));
        for args in formats.iter().map(String::as_str).chain(["trace -", "trace - --format jsonl"]) {
            assert!(!stdout(with_input(args, &capture)).to_lowercase().contains("canary"), "{args}");
        }
    });
}

#[test]
fn a_protocol_error_is_among_the_errors() {
    isolated(|| {
        for nonsense in [&b"*1\r\nPING\r\n"[..], b"GET \"a\r\n", b"*2\r\n$3\r\nGET\r\n$999999999999\r\n"] {
            let (capture, _) = conversation("", |client, _| {
                client.write(&[&crate::lab::client::request("GET a")[..], nonsense].concat());
                client.read();
                client.read();
            });
            let report = report(&capture);
            assert!(report["totals"]["errors"] == 1 && report["totals"]["misses"] == 1, "{}", report["totals"]);
            assert_eq!(report["errors"][0]["code"], "ERR");
        }
    });
}
