//! The report's formats, and where they go.

use crate::lab::client::request;
use crate::lab::pcap::{CLIENT, ETHERNET, Frame, SERVER, START, Script, pcap};
use crate::run::{Scratch, fixture, json, refusal, resptap, row, rows, stdout, text, with_input};
use std::io::Read;
use unicode_width::UnicodeWidthStr;

#[test]
fn the_default_text_fits_two_screens() {
    let report = text(&format!("analyze {}", fixture("incident")));
    assert!(
        report.lines().count() <= 110 && report.lines().all(|line| line.width() <= 100) && !report.contains('\x1b')
    );
    insta::assert_snapshot!(report);
}

#[test]
fn markdown_and_trace_text() {
    insta::assert_snapshot!(text(&format!("analyze {} --format markdown --top 2", fixture("incident"))));
    let mut script = Script::redis();
    script
        .call("MGET a b", "*2\r\n$1\r\nx\r\n$-1\r\n")
        .call("INCR a", "-WRONGTYPE no\r\n")
        .call("PUBLISH news hello", ":0\r\n");
    insta::assert_snapshot!(stdout(with_input("trace -", &script.pcap())));
}

fn three_leaders() -> Vec<u8> {
    let mut script = Script::redis();
    script
        .call("GET busy", "$-1\r\n")
        .call("GET busy", "$-1\r\n")
        .call("GET big", format!("$900\r\n{}\r\n", "v".repeat(900)));
    script.call("DEL slow", "").wait(5).send(1, ":1\r\n").call("MSET m:1 v m:2 longer", "+OK\r\n").pcap()
}

#[test]
fn top_and_sort_choose_the_rows() {
    let scratch = Scratch::new();
    let capture = scratch.file("capture", three_leaders());
    for (sort, leader) in [("commands", "busy"), ("bytes", "big"), ("time", "slow")] {
        let report = json(&format!("analyze {capture} --top 1 --sort {sort}"));
        assert!(
            rows(&report["keys"]).len() == 1
                && report["keys"][0]["key"] == leader
                && rows(&report["more_keys"]).len() == 2
        );
    }
    let report = json(&format!("analyze {capture} --pattern b*"));
    assert_eq!(
        [&row(&report["keys"], "key", "m:1")["request_bytes"], &row(&report["keys"], "key", "m:2")["request_bytes"]],
        [23, 28]
    );
    let pattern = row(&report["patterns"], "pattern", "b*");
    assert!(pattern["count"] == 3 && pattern["distinct_keys"] == 2 && pattern["top_key"] == "busy", "{pattern}");
}

#[test]
fn awkward_keys_stay_text() {
    let mut script = Script::redis();
    script.call("GET =cmd|'/c~calc'!A1", "$-1\r\n").call("GET \x1b[2J\"a,b\"\r\n", "$-1\r\n");
    for args in ["analyze -", "analyze - --format markdown", "analyze - --format csv", "trace -"] {
        let output = stdout(with_input(args, &script.pcap()));
        assert!(output.contains(r"\x1b[2J") && !output.contains(['\x1b', '\r']), "{args}");
    }
    let table = stdout(with_input("analyze - --format csv", &script.pcap()));
    let records: Vec<_> = csv::Reader::from_reader(table.as_bytes()).into_records().map(Result::unwrap).collect();
    assert!(records.iter().any(|record| &record[1] == "'=cmd|'/c calc'!A1"));
    assert!(records.iter().flatten().all(|cell| !cell.starts_with(['=', '+', '-', '@'])));
}

#[test]
fn output_files_are_checked_first_and_never_replace_an_input() {
    let scratch = Scratch::new();
    let capture = scratch.file("capture", three_leaders());
    std::os::unix::fs::symlink(&capture, scratch.path("link")).unwrap();
    assert!(refusal(&format!("analyze {capture} -o {}", scratch.path("link"))).contains("is also an input"));
    assert!(refusal(&format!("trace {capture} -o {capture}")).contains("is also an input"));
    assert!(refusal(&format!("analyze {capture} -o {}", scratch.path("no/folder"))).contains("cannot write"));
    assert!(refusal(&format!("analyze {capture} -o /dev/full")).contains("No space left"));
    assert_eq!(std::fs::read(&capture).unwrap(), three_leaders());
    let earlier = scratch.file("report.json", "an earlier report");
    refusal(&format!("analyze missing -o {earlier}"));
    assert_eq!(std::fs::read_to_string(&earlier).unwrap(), "an earlier report");
    text(&format!("analyze {capture} -o {earlier}"));
    assert!(std::fs::read_to_string(&earlier).unwrap().starts_with("{\"schema_version\":2,"));
}

#[test]
fn a_closed_pipe_ends_a_trace_quietly() {
    let mut trace = resptap(&format!("trace {}", fixture("incident"))).spawn().unwrap();
    trace.stdout.take().unwrap().read_exact(&mut [0; 100]).unwrap();
    let output = trace.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
}

#[test]
fn any_number_of_threads_gives_the_same_report() {
    let report = |threads| {
        text(&format!(
            "analyze {} {} --top all --format json --threads {threads}",
            fixture("incident"),
            fixture("fixed")
        ))
    };
    assert!(report(1) == report(2) && report(1) == report(8));
}

#[test]
fn so_it_does_where_rounds_are_settled_early_and_keys_are_evicted() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut frames = Vec::new();
    for server in 1..=30 {
        let mut script = Script { segment: 60_000, ..Script::open("10.0.1.1:50000", &format!("10.0.0.{server}:6379")) };
        for _ in 0..80 {
            let depth = random.usize(1..400);
            let keys = (0..depth).flat_map(|_| request(&format!("GET {:064}", random.u32(..1_000_000))));
            script.send(CLIENT, keys.collect::<Vec<_>>()).send(SERVER, "$-1\r\n".repeat(depth));
        }
        // Ten million commands a second.
        frames.extend(
            script
                .frames
                .into_iter()
                .zip(0..)
                .map(|(frame, number)| Frame { time: START + 300_000 * number + 1000 * server, ..frame }),
        );
    }
    frames.sort_by_key(|frame| frame.time);
    let scratch = Scratch::new();
    let capture = scratch.file("capture", pcap(ETHERNET, &frames));
    let report = |threads| json(&format!("analyze {capture} --memory 96M --threads {threads}"));
    let alone = report(1);
    assert!(alone["key_table"]["distinct_keys_error"].as_u64() > Some(0));
    assert!([2, 2, 3, 3].into_iter().all(|threads| report(threads) == alone));
}

#[test]
fn a_pipe_is_traced_as_it_comes_and_outlasts_ctrl_c() {
    let mut trace = resptap("trace -").stdin(std::process::Stdio::piped()).spawn().unwrap();
    let (mut pipe, mut first) = (trace.stdin.take().unwrap(), [0; 27]);
    std::io::Write::write_all(&mut pipe, &three_leaders()).unwrap();
    trace.stdout.as_mut().unwrap().read_exact(&mut first).unwrap();
    // SAFETY: the process is our child and has not been waited for.
    unsafe { libc::kill(trace.id() as i32, libc::SIGINT) };
    drop(pipe);
    assert_eq!(stdout(trace.wait_with_output().unwrap()).lines().count(), 5);
}
