//! `resptap serve`, scraped by a real Prometheus while a real server is under load.

use crate::findings::{named, number};
use crate::lab::server::Server;
use crate::lab::{self, Process, isolated, load, wait_for};
use crate::run::{Scratch, json, resptap, rows, stdout, str};
use serde_json::Value;
use std::collections::BTreeMap;
use std::process::{Command, Stdio};

pub fn metrics() -> String {
    wait_for("metrics", || {
        Command::new("curl")
            .args(["-sf", "--noproxy", "*", "http://127.0.0.1:9379/metrics"])
            .output()
            .ok()
            .filter(|it| it.status.success())
            .map(stdout)
    })
}

fn query(expression: &str) -> Vec<Value> {
    let mut curl = Command::new("curl");
    curl.args(["-s", "--noproxy", "*", "http://127.0.0.1:9090/api/v1/query", "--data-urlencode"])
        .arg(format!("query={expression}"));
    let answer: Value = serde_json::from_slice(&curl.output().unwrap().stdout).unwrap_or_default();
    assert_ne!(answer["status"], "error", "{expression}: {answer}");
    answer["data"]["result"].as_array().cloned().unwrap_or_default()
}

fn start_prometheus(scratch: &Scratch) -> Process {
    let rules = std::path::absolute("deploy/alerts.yml").unwrap();
    let settings = format!(
        "global: {{scrape_interval: 500ms, evaluation_interval: 500ms}}\nrule_files: [{rules:?}]\n\
         scrape_configs: [{{job_name: resptap, static_configs: [{{targets: ['127.0.0.1:9379']}}]}}]\n"
    );
    let args = format!(
        "--config.file {} --storage.tsdb.path {} --web.listen-address 127.0.0.1:9090",
        scratch.file("prometheus.yml", settings),
        scratch.path("data")
    );
    let prometheus = Process::start(Command::new("prometheus").args(args.split(' ')).stderr(Stdio::null()));
    wait_for("the first scrape", || query("up == 1").pop());
    prometheus
}

#[test]
fn prometheus_counts_what_the_server_counts_and_alerts_on_a_hot_key() {
    isolated(|| {
        let (server, scratch) = (Server::start(6379, ""), Scratch::new());
        let serve = Process::listening(&mut resptap(&format!(
            "serve --incident-dir {} --incident-cap 1M",
            scratch.path("incidents")
        )));
        let old_incident = scratch.file("incidents/incident-20200101T000000Z-stall.resptap", vec![0; 1 << 20]);
        let bystander = scratch.file("incidents/notes.resptap", vec![0; 1 << 20]);
        let _prometheus = start_prometheus(&scratch);
        server.cli("CONFIG RESETSTAT");
        load::stock_shop(&mut server.client());
        load::during_shop(6379, 400, 5.0, || {
            let mut client = server.client();
            client.call("HGET user:1:profile field");
            // Only harm raises an alert, and this is its bandwidth.
            client.call(&format!("SET token:\"canary\\name {}", "v".repeat(20_000)));
            load::paced(1000, 5.0, |_| drop(client.call("GET token:\"canary\\name")));
        });

        wait_for("the alert", || query("ALERTS{alertname='RedisHotKey', alertstate='firing'}").pop());
        let count =
            |series: &Value| (str(&series["metric"]["command"]).to_owned(), str(&series["value"][1]).parse().unwrap());
        let expected = server.command_counts();
        wait_for("equal counts", || {
            (query("resptap_commands_total").iter().map(count).collect::<BTreeMap<_, u64>>() == expected).then_some(())
        });
        let dashboard: Value =
            serde_json::from_str(&std::fs::read_to_string("deploy/dashboard.json").unwrap()).unwrap();
        for target in rows(&dashboard["panels"]).iter().flat_map(|panel| rows(&panel["targets"])) {
            let series = query(&str(&target["expr"]).replace("$instance", ".*").replace("$__rate_interval", "1m"));
            assert!(series.iter().any(|series| series["value"][1] != "NaN"), "no data for {target}");
        }

        let page = metrics();
        assert!(
            page.contains("pattern=\"user:*:profile\"")
                && page.contains("resptap_errors_total{code=\"WRONGTYPE\"} 1")
                && !page.contains("canary")
        );
        let checked = Command::new("promtool")
            .args(["check", "metrics"])
            .stdin(std::fs::File::open(scratch.file("page", page)).unwrap())
            .output();
        stdout(checked.unwrap());
        lab::run("promtool", "check rules deploy/alerts.yml");
        wait_for("the finding's end", || {
            query("resptap_findings_active{kind='hot-read-key'} > 0").is_empty().then_some(())
        });

        let log: Vec<Value> = stdout(serve.stop()).lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        let events: Vec<_> =
            log.iter().filter(|line| line["kind"] == "hot-read-key").map(|line| str(&line["event"])).collect();
        assert_eq!(events, ["start", "end"]);
        let file = str(&log.iter().find(|line| line["event"] == "saved").unwrap()["file"]);
        let incident = json(&format!("analyze {}", scratch.path(&format!("incidents/{file}"))));
        assert!(
            named(&incident).iter().any(|name| name.starts_with("hot-read-key token"))
                && number(&incident["keys"][0]["count"]) == 5001.0
        );
        assert!(!std::fs::exists(old_incident).unwrap() && std::fs::exists(bystander).unwrap());
    });
}

#[test]
fn labels_are_capped_and_keys_are_opt_in() {
    isolated(|| {
        let server = Server::start(6379, "");
        let _serve = Process::listening(&mut resptap("serve --max-patterns 3 --export-top-keys 1"));
        let families = ["a", "b", "c", "d", "e"]
            .into_iter()
            .flat_map(|family| (0..20).map(move |id| format!("GET {family}:{id}")));
        server.client().pipeline(families.chain(vec!["GET say:\"hi\"\n".to_owned(); 50]));
        let uses = |page: &str| -> Vec<u64> {
            let mut lines: Vec<_> =
                page.lines().filter(|line| line.starts_with("resptap_pattern_uses_total")).collect();
            lines.sort_unstable();
            lines.iter().map(|line| line.rsplit(' ').next().unwrap().parse().unwrap()).collect()
        };
        let page = wait_for("all uses", || Some(metrics()).filter(|page| uses(page).iter().sum::<u64>() == 150));
        assert_eq!(uses(&page), [60, 50, 20, 20]);
        assert!(page.contains(r#"resptap_top_key_rate{key="say:\"hi\"\\x0a"}"#), "{page}");
    });
}

#[test]
fn with_a_filter_findings_are_of_all_traffic_and_incident_files_that_overlap_merge() {
    isolated(|| {
        let server = Server::start(6379, "");
        let scratch = Scratch::new();
        let folder = scratch.path("incidents");
        let serve = Process::listening(&mut resptap(&format!("serve --key user:* --incident-dir {folder}")));
        let mut client = server.client();
        let mut selected = 0;
        // The first incident closes after 30 seconds, and the second when `serve` ends.
        for (hot, seconds) in [("GET banner", 3.0), ("", 32.0), ("INCR views", 4.0)] {
            load::paced(100, seconds, |step| {
                let lines = std::iter::repeat_n(hot.to_owned(), if hot.is_empty() { 0 } else { 10 });
                client.pipeline(lines.chain([format!("GET user:{step}")]));
                selected += 1;
            });
        }
        let counted = format!("command=\"GET\"}} {selected}\n");
        wait_for("the selected commands", || metrics().contains(&counted).then_some(()));
        let log: Vec<Value> = stdout(serve.stop()).lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        let saved = log.iter().filter(|line| line["event"] == "saved");
        let files: Vec<_> = saved.map(|line| format!("{folder}/{}", str(&line["file"]))).collect();
        assert_eq!(files.len(), 2, "{log:?}");

        let [first, second, both] =
            [&files[0], &files[1], &files.join(" ")].map(|files| json(&format!("analyze {files}")));
        assert!((3000.0..f64::from(selected)).contains(&number(&first["totals"]["commands"])));
        for report in [second, both] {
            assert_eq!(report["totals"]["commands"], selected);
            let mut findings = named(&report);
            findings.sort();
            assert_eq!(findings, ["hot-read-key banner", "hot-write-key views"]);
        }
    });
}
