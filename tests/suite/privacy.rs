//! No secret that stands in a name reaches a redacted output or a default label.

use crate::lab::client::encode;
use crate::lab::pcap::{CLIENT, ETHERNET, SERVER, pcap};
use crate::lab::troubles::every_trouble;
use crate::parquet::duckdb;
use crate::run::{BINARY, Scratch, json, rows, stdout, text, with_input};
use crate::secrets::Secrets;
use crate::view::Tmux;

/// Commands that use each name as a key, a channel or a client's name, each with its reply.
fn uses(secrets: &mut Secrets) -> Vec<(Vec<u8>, &'static str)> {
    let mut uses = Vec::new();
    for name in secrets.names() {
        uses.push((encode(["GET", &name]), "$-1\r\n"));
        uses.push((encode(["PUBLISH", &name, "v"]), ":0\r\n"));
    }
    for command in [&["CLIENT", "SETNAME"][..], &["CLIENT", "SETINFO", "LIB-NAME"], &["CLIENT", "SETINFO", "LIB-VER"]] {
        uses.push((encode([command, &[&secrets.next()]].concat()), "+OK\r\n"));
    }
    uses.push((encode(["amelia.smith", "v"]), "-ERR unknown command\r\n"));
    let function = secrets.next().replace(|it: char| !it.is_ascii_alphanumeric(), "_");
    uses.push((encode(["FCALL", &format!("cleanup_{function}"), "0"]), "-AMELIA is unknown\r\n"));
    uses.push((encode(["GET", &format!("{}:{}", "cache:".repeat(200), secrets.next())]), "$-1\r\n"));
    uses
}

/// Every trouble and every use of secrets, in a file that is named after one and cut off.
fn capture(scratch: &Scratch, secrets: &mut Secrets) -> String {
    let mut network = every_trouble(|| secrets.next());
    for (request, reply) in uses(secrets) {
        network.connection(21_100, 20, 0, 0).send(CLIENT, request).send(SERVER, reply);
    }
    let message = encode(["pmessage", "*", &secrets.next(), "v"]);
    let confirmation = "*3\r\n$10\r\npsubscribe\r\n$1\r\n*\r\n:1\r\n";
    network.connection(21_100, 21, 0, 0).call("PSUBSCRIBE *", confirmation).send(SERVER, message);
    let bytes = pcap(ETHERNET, &network.frames());
    scratch.file("amelia", &bytes[..bytes.len() - 1])
}

fn content(summary: &str) -> String {
    String::from_utf8_lossy(&zstd::decode_all(&std::fs::read(summary).unwrap()[12..]).unwrap()).into()
}

#[test]
fn no_report_trace_diff_or_summary_holds_a_secret() {
    for seed in 0..3 {
        let (scratch, mut secrets) = (Scratch::new(), Secrets::new(seed));
        let capture = capture(&scratch, &mut secrets);
        let redact = format!("--redact --secret-file {}", scratch.file("secret", "a long secret"));
        let [plain, saved, resaved, table] = ["plain", "saved", "resaved", "t.parquet"].map(|name| scratch.path(name));
        assert!(secrets.found_in(&text(&format!("analyze {capture} --save {plain}"))).is_some());
        text(&format!("analyze {capture} {redact} --save {saved}"));
        text(&format!("analyze {plain} {redact} --save {resaved}"));
        secrets.assert_absent(&(content(&saved) + &content(&resaved)), "a summary");
        assert!(rows(&json(&format!("analyze {saved}"))["findings"]).len() >= 13);

        let reports =
            ["text", "json", "csv", "markdown", "html"].map(|it| format!("analyze {plain} --top all --format {it}"));
        let diffs = ["text", "json", "markdown", "html"]
            .map(|it| format!("diff {capture} --split-at 12s --top all --format {it}"));
        let others = [
            format!("analyze {capture} --key *amelia* --client 10.9.8.20 --pattern user:*:post:*"),
            format!("analyze {plain} --as-cluster 5 --top all"),
            format!("trace {capture}"),
        ];
        for args in reports.iter().chain(&diffs).chain(&others) {
            secrets.assert_absent(&text(&format!("{args} {redact}")), args);
        }
        let lines = text(&format!("trace {capture} --format jsonl {redact}"));
        secrets.assert_absent(&lines, "a trace");
        let streamed = with_input(&format!("trace - --format jsonl {redact}"), &std::fs::read(&capture).unwrap());
        assert!(stdout(streamed) == lines, "a stream is redacted as its file is");
        text(&format!("trace {capture} -o {table} {redact}"));
        let columns = "client, command, keys, patterns, pattern, script, error";
        secrets.assert_absent(&duckdb(&format!("SELECT DISTINCT {columns} FROM '{table}'")), "Parquet");
        assert_eq!(duckdb(&format!("SELECT count(slot) FROM '{table}'")), "0\n");
    }
}

#[test]
fn no_screen_of_the_live_view_holds_a_secret() {
    let (scratch, mut secrets) = (Scratch::new(), Secrets::new(3));
    let capture = capture(&scratch, &mut secrets);
    let tmux =
        Tmux::running(&format!("RESPTAP_SECRET=a-long-secret {BINARY} live --replay {capture} --speed 50 --redact"));
    tmux.run(&["resize-window", "-x", "250", "-y", "500"]);
    tmux.sees("The replay has ended");
    for (key, period) in [("r", "last "), ("t", "all ")] {
        tmux.run(&["send-keys", key]);
        for (tab, title) in [("1", "KEY "), ("2", "PATTERN "), ("4", "CLIENT "), ("5", "SERVER "), ("6", "FINDING ")] {
            tmux.run(&["send-keys", tab]);
            let table = tmux.sees(&format!("\n{title}"));
            assert!(table.contains(period));
            tmux.run(&["send-keys", "Enter"]);
            let detail = tmux.sees(if tab == "6" { "Detail: " } else { " uses: " });
            secrets.assert_absent(&(table + &detail), title);
        }
    }
    tmux.run(&["send-keys", "s"]);
    let saved = tmux.sees("Saved resptap-").split("Saved ").nth(1).unwrap().trim().to_owned();
    secrets.assert_absent(&content(&tmux.0.path(&saved)), "the view's summary");
}

#[cfg(feature = "live")]
#[test]
fn no_label_log_line_or_incident_file_holds_a_secret() {
    use crate::lab::{Process, isolated, load, server::Server, wait_for};
    isolated(|| {
        let (server, scratch, mut secrets) = (Server::start(6379, ""), Scratch::new(), Secrets::new(4));
        let redact = format!("--redact --secret-file {}", scratch.file("secret", "a long secret"));
        for options in
            [String::new(), format!("{redact} --export-top-keys 200 --incident-dir {}", scratch.path("saved"))]
        {
            let serve = Process::listening(&mut crate::run::resptap(&format!("serve --max-patterns 2000 {options}")));
            let mut client = server.client();
            let mut call = |request: &[u8]| {
                client.write(request);
                client.read();
            };
            for (request, _) in uses(&mut secrets) {
                (0..10).for_each(|_| call(&request));
            }
            (0..10).for_each(|_| call(&encode(["EVAL", "return redis.error_reply('AMELIA is unknown')", "0"])));
            (0..10).for_each(|_| call(&encode(["LLEN", "bull:email:wait"])));
            let hot = encode(["GET", &format!("banner:{}", secrets.next())]);
            load::paced(1000, 3.0, |_| call(&hot));
            let has_alarm = |page: &String| page.contains("kind=\"hot-read-key\",severity=\"notice\"} 1");
            let page = wait_for("the finding", || Some(crate::exporter::metrics()).filter(has_alarm));
            secrets.assert_absent(&page, "the metrics");
            for label in ["bull:email:wait", "banner:*", "*:post:*"] {
                assert!(page.contains(&format!("pattern=\"{label}\"")), "{label}");
            }
            let log = stdout(serve.stop());
            if !options.is_empty() {
                secrets.assert_absent(&log, "the log");
                let file = std::fs::read_dir(scratch.path("saved")).unwrap().next().unwrap().unwrap().path();
                secrets.assert_absent(&content(file.to_str().unwrap()), "an incident file");
            }
        }
    });
}

#[test]
fn people_see_only_the_start_of_a_session_id_and_it_still_selects_its_key() {
    use crate::lab::pcap::Script;
    use crate::run::{Scratch, json, text};
    const ID: &str = "9f86d081884c7d659a2feaa0c55ad015";
    let scratch = Scratch::new();
    let capture = |name: &str, hot: String| {
        let mut script = Script::redis();
        for step in 0..4000 {
            let key = if step % 2 == 0 { hot.clone() } else { format!("cart:{{{ID}}}:{step}") };
            script.call(&format!("GET {key}"), "$1\r\nv\r\n").wait(1);
        }
        scratch.file(name, script.pcap())
    };
    let [before, after] = [capture("before", "banner".into()), capture("after", format!("sess:{{{ID}}}"))];
    for command in [format!("analyze {after} --as-cluster 3"), format!("diff {before} {after}")] {
        for format in ["text", "markdown", "html"] {
            let shown = text(&format!("{command} --format {format}"));
            assert!(shown.contains("9f86d0…") && !shown.contains(&ID[6..14]) && !shown.contains(&ID[24..]), "{shown}");
            assert!(text(&format!("{command} --format {format} --reveal")).contains(ID));
        }
        assert!(text(&format!("{command} --format json")).contains(ID));
    }
    let report = text(&format!("analyze {after}"));
    let masked = report.split_whitespace().find(|word| word.starts_with("sess:{9f86d0…")).unwrap();
    for (filter, commands) in
        [(format!("--key {masked}"), 2000), (format!("--tag {}", &masked[6..masked.len() - 1]), 4000)]
    {
        assert_eq!(json(&format!("analyze {after} {filter}"))["totals"]["commands"], commands);
    }
}
