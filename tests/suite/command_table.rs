//! Key positions, against a real server's `COMMAND GETKEYS`.

use crate::lab::client::Reply;
use crate::lab::isolated;
use crate::lab::pcap::{CLIENT, SERVER, Script};
use crate::lab::server::Server;
use crate::run::{Scratch, brief, counts, json, refusal, rows, str, trace};
use serde_json::Value;

const MOVABLE: [&str; 27] = [
    "EVAL s 2 a b c",
    "EVAL s 0 a",
    "EVAL s 3 a",
    "EVALSHA_RO s 1 a b",
    "FCALL f 1 a b",
    "LMPOP 2 a b LEFT",
    "BLMPOP 1 2 a b LEFT",
    "BZMPOP 1 1 a MIN",
    "SINTERCARD 2 a b LIMIT 1",
    "ZUNIONSTORE d 2 a b WEIGHTS 1 2",
    "ZDIFF 2 a b",
    "XREAD COUNT 2 BLOCK 5 STREAMS a b 0 0",
    "XREAD streams streams 0",
    "XREADGROUP GROUP streams c STREAMS a >",
    "SORT a",
    "SORT a BY store GET store LIMIT 0 1 STORE b STORE c",
    "SORT_RO a BY b",
    "GEORADIUS a 1 2 3 km",
    "GEORADIUS a 1 2 3 km COUNT 1 STOREDIST b",
    "GEORADIUSBYMEMBER a store 3 km STORE b",
    "MIGRATE h 1 a 0 5",
    "MIGRATE h 1  0 5 AUTH keys KEYS a b",
    "MIGRATE h 1  0 5 AUTH2 keys keys KEYS a",
    "MSETEX 2 a 1 b 2 EX 5",
    "SET a b GET",
    "BITFIELD a GET u8 0",
    "GET a b",
];

#[test]
fn keys_are_those_that_the_server_names() {
    isolated(|| {
        let server = Server::start(6379, "");
        let table: Value = serde_json::from_str(&server.cli("--json COMMAND")).unwrap();
        let commands = rows(&table).iter().flat_map(|entry| rows(&entry[9]).iter().chain([entry]));
        let mut lines = MOVABLE.map(String::from).to_vec();
        for entry in
            commands.filter(|entry| !entry[2].to_string().contains("movablekeys") && !str(&entry[0]).contains("sync"))
        {
            let (name, arity) = (str(&entry[0]).replace('|', " "), entry[1].as_i64().unwrap());
            for count in if arity > 0 { vec![arity] } else { vec![-arity, 2 - arity] } {
                let args = (name.split(' ').count() as i64..count).map(|index| format!(" arg{index}"));
                lines.extend((name != "replconf").then(|| name.clone() + &args.collect::<String>()));
            }
        }
        let known =
            |line: &String| rows(&table).iter().any(|entry| line.to_lowercase().split(' ').next() == entry[0].as_str());
        lines.retain(known);
        // Redis 7.0 runs PFMERGE without sources, but its GETKEYS refuses it.
        lines.retain(|line| line != "pfmerge arg1");
        assert!(lines.len() > 400);
        let mut client = server.client();
        // Whole, and cut so that the decoder must choose which arguments to keep.
        for segment in [1448, 3] {
            let mut script = Script { segment, ..Script::redis() };
            lines
                .iter()
                .fold(script.call("ECHO hello", "$5\r\nhello\r\n"), |script, line| script.call(line, "-ERR no\r\n"));
            let records = trace(&script.pcap());
            assert_eq!(records.len(), lines.len() + 1);
            for (line, record) in lines.iter().zip(&records[1..]) {
                let expected = match client.call(&format!("COMMAND GETKEYS {line}")) {
                    Reply::List(keys) => keys.iter().map(|key| key.text().to_owned()).collect(),
                    _ => Vec::new(),
                };
                assert_eq!(record["keys"], Value::from(expected), "{line}");
                assert_ne!(record["command"], "UNKNOWN", "{line}");
            }
        }
    });
}

#[test]
fn a_malformed_command_shows_no_password_or_value() {
    for segment in [1448, 3] {
        let mut script = Script { segment, ..Script::redis() };
        for line in [
            "MIGRATE h 1  0 5 KEYS a AUTH canary",
            "MIGRATE h 1  0 5 KEYS a b auth2 canary canary",
            "MIGRATE h 1  0 5 AUTH user canary KEYS canary",
            "MIGRATE h 1  0 5 PASSWORD KEYS canary",
            "MIGRATE h AUTH canary 0 5",
            "MIGRATE h 1 canary KEYS a",
            "MSET a two canary",
        ] {
            script.call(line, "-ERR no\r\n");
        }
        script.send(CLIENT, "jo.canary\r\n").send(SERVER, "-ERR no\r\n");
        let expected = ["MIGRATE a", "MIGRATE a b", "MIGRATE", "MIGRATE", "MIGRATE", "MIGRATE", "MSET", "UNKNOWN"];
        assert_eq!(brief(&script.pcap()), expected.map(|command| format!("{command}: error 9")));
    }
}

#[test]
fn modules_keep_their_names_and_other_strangers_do_not() {
    let mut script = Script::redis();
    for line in
        ["json.mset a $ 1 b $ 2", "JSON.MGET a b $", "TS.MADD a 1 2 b 1 2", "BF.ADD a x", "GRAPH.QUERY g q", "s3cr3t a"]
    {
        script.call(line, "+OK\r\n");
    }
    let expected = ["JSON.MSET a b", "JSON.MGET a b", "TS.MADD a b", "BF.ADD a", "GRAPH.QUERY", "UNKNOWN"];
    assert_eq!(brief(&script.pcap()), expected.map(|command| format!("{command}: ok 5")));
}

#[test]
fn a_server_s_table_and_renamed_commands_are_read() {
    isolated(|| {
        let (server, scratch) = (Server::start(6379, ""), Scratch::new());
        let mut script = Script::redis();
        let capture =
            scratch.file("capture", script.call("PICK 2 a b LEFT", "*-1\r\n").call("s3cr3t c", "$-1\r\n").pcap());
        let utf16 =
            |text: &str| [0xfeff].into_iter().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect::<Vec<_>>();
        let [resp3, resp2] =
            ["--json COMMAND", "-2 --json COMMAND"].map(|args| server.cli(args).replace("\"lmpop\"", "\"pick\""));
        for table in
            [resp3.clone().into_bytes(), resp2.into_bytes(), utf16(&resp3), format!("\u{feff}{resp3}\r\n").into_bytes()]
        {
            let report = json(&format!(
                "analyze {capture} --command-table {} --rename-command GET=s3cr3t",
                scratch.file("table", table)
            ));
            assert!(counts(&report["commands"], "name").keys().eq(["GET", "PICK"]));
            assert!(counts(&report["keys"], "key").keys().eq(["a", "b", "c"]));
        }
        let plain = scratch.file("plain", server.cli("COMMAND"));
        assert!(refusal(&format!("analyze {capture} --command-table {plain}")).contains("redis-cli --json COMMAND"));
    });
}
