//! Parquet output, read by real query engines with the SQL of `docs/fleet.md`.

use crate::findings::number;
use crate::lab::pcap::Script;
use crate::run::{Scratch, fixture, json, row, rows, stdout, text};
use std::process::Command;

/// The code blocks of the page that have this label.
fn blocks(label: &str) -> Vec<String> {
    let page = std::fs::read_to_string("docs/fleet.md").unwrap();
    page.split("```").filter_map(|block| block.strip_prefix(label)?.strip_prefix('\n')).map(str::to_owned).collect()
}

pub fn duckdb(sql: &str) -> String {
    stdout(
        Command::new("duckdb")
            .args(["-noheader", "-list", "-separator", "\t", "-c", sql])
            .output()
            .expect("duckdb is on the path"),
    )
}

fn documented_queries_agree_with_analyze(engine: &str, run: impl Fn(&str) -> String) {
    let (scratch, capture) = (Scratch::new(), fixture("incident"));
    std::fs::create_dir_all(scratch.path("data/host=a")).unwrap();
    text(&format!("trace {capture} -o {}", scratch.path("data/host=a/1.parquet")));
    let script = blocks(&format!("sql {engine}"))[0].replace("/data/redis", &scratch.path("data"))
        + &blocks("sql").join("SELECT 'next';\n");
    let output = run(&script);
    let results: Vec<Vec<Vec<_>>> =
        output.split("next\n").map(|result| result.lines().map(|line| line.split('\t').collect()).collect()).collect();
    let [hottest, history, patterns, clients] = &results[..] else { panic!("four results: {output}") };
    let (report, figure) = (json(&format!("analyze {capture} --top all")), |cell: &str| cell.parse::<f64>().unwrap());

    assert_eq!(hottest.len(), 10);
    for (ours, theirs) in rows(&report["keys"]).iter().zip(hottest) {
        assert!(ours["key"] == theirs[0] && number(&ours["count"]) == figure(theirs[1]), "{theirs:?}");
    }
    let banner = row(&report["keys"], "key", "banner:sale");
    assert_eq!(history.iter().map(|second| figure(second[1])).sum::<f64>(), number(&banner["count"]));
    assert_eq!(
        history.iter().map(|second| figure(second[2])).fold(0.0, f64::max),
        number(&banner["latency_us"]["max"])
    );
    assert_eq!((patterns.len(), clients.len()), (rows(&report["patterns"]).len(), rows(&report["clients"]).len()));
    for theirs in patterns {
        let ours = row(&report["patterns"], "pattern", theirs[0]);
        assert!(
            number(&ours["count"]) == figure(theirs[1])
                && (number(&ours["latency_us"]["p99"]) / figure(theirs[2]) - 1.0).abs() <= 0.032,
            "{theirs:?}"
        );
    }
    for theirs in clients {
        let ours = row(&report["clients"], "host", theirs[0]);
        assert_eq!(
            [number(&ours["count"]), number(&ours["request_bytes"]) + number(&ours["reply_bytes"])],
            [figure(theirs[1]), figure(theirs[2])]
        );
    }
}

#[test]
fn the_queries_agree_in_duckdb() {
    documented_queries_agree_with_analyze("duckdb", duckdb);
}

#[test]
#[ignore = "needs Spark; run tests/spark"]
fn the_queries_agree_in_spark() {
    crate::lab::isolated(|| {
        let scratch = Scratch::new();
        documented_queries_agree_with_analyze("spark", |sql| {
            let mut spark = Command::new("spark-sql");
            spark
                .args(["--master", "local[2]", "-S", "-f", &scratch.file("queries.sql", sql)])
                .current_dir(scratch.path(""));
            let output = stdout(
                spark.env("SPARK_LOCAL_IP", "127.0.0.1").env("SPARK_LOCAL_HOSTNAME", "localhost").output().unwrap(),
            );
            output
                .lines()
                .filter(|line| line.contains('\t') || *line == "next")
                .map(|line| format!("{line}\n"))
                .collect()
        });
    });
}

#[test]
fn columns_are_typed_and_unknowns_are_null() {
    let (scratch, mut script) = (Scratch::new(), Script::redis());
    script
        .call("PING", "+PONG\r\n")
        .call("MGET a:1 b", "-MOVED 1 10.0.0.2:7000\r\n")
        .send(0, "*2\r\n$3\r\nGET\r\n$9\r\nhalf");
    text(&format!("trace {} --format parquet -o {}", scratch.file("capture", script.pcap()), scratch.path("out")));
    let sql = format!(
        "SELECT typeof(time), command, keys, patterns, slot IS NULL, reply_bytes, error, pairing FROM read_parquet('{}')",
        scratch.path("out")
    );
    let expected = [
        "PING\t[]\t[]\ttrue\t7\tNULL\texact",
        "MGET\t['a:1', b]\t['a:*', b]\tfalse\t24\tMOVED\texact",
        "GET\tNULL\tNULL\ttrue\tNULL\tNULL\tunpaired",
    ];
    assert_eq!(
        duckdb(&sql).lines().collect::<Vec<_>>(),
        expected.map(|row| format!("TIMESTAMP WITH TIME ZONE\t{row}"))
    );
}

#[cfg(feature = "live")]
#[test]
fn a_live_capture_rotates_whole_files_into_folders() {
    use crate::lab::{Process, isolated, server::Server};
    isolated(|| {
        let (server, scratch) = (Server::start(6379, ""), Scratch::new());
        let trace = Process::listening(&mut crate::run::resptap(&format!(
            "trace -i lo --format parquet --rotate 1s -o {}",
            scratch.path("data")
        )));
        let count = || {
            duckdb(&format!(
                "SELECT count(*), count(DISTINCT filename) > 1, count(DISTINCT host), min(hour) IS NOT NULL FROM read_parquet('{}/**/*.parquet', hive_partitioning = true, filename = true)",
                scratch.path("data")
            ))
        };
        let mut client = server.client();
        crate::lab::load::paced(100, 4.0, |step| {
            client.call("INCR n");
            // A reader that comes at any moment finds only whole files.
            (step >= 250 && step % 50 == 0).then(count);
        });
        stdout(trace.stop());
        assert_eq!(count(), "400\ttrue\t1\ttrue\n");
    });
}
