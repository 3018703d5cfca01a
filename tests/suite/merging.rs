//! One law: cut a capture by time, by server or both, save the parts and merge them in any order, and the report is
//! that of the whole. `docs/summaries.md` states the bounds.

use crate::lab::pcap::{ETHERNET, Frame, START, Script, pcap};
use crate::lab::server::NODES;
use crate::lab::troubles::{Network, every_trouble, node_of};
use crate::run::{Scratch, json, refusal, resptap, rows, str, text};
use fastrand::Rng;
use serde_json::Value;

const SECOND: i64 = 1_000_000_000;

/// Every kind of finding at a random phase of the clock, with some that no one node shows by itself.
fn capture(random: &mut Rng) -> Vec<Frame> {
    let mut network = every_trouble(|| format!("w{}", random.lowercase()));
    thin_troubles(&mut network, random);
    let shift = random.i64(0..1_000_000) * 1000;
    network.frames().into_iter().map(|frame| Frame { time: frame.time + shift, ..frame }).collect()
}

fn thin_troubles(network: &mut Network, random: &mut Rng) {
    let start = random.i64(0..15_000);
    for port in 0..150 {
        network.call(start + 33 * i64::from(port), 20, port, &["GET", &format!("probe:{port}")], "$-1\r\n").close();
    }
    let asked = format!("-ASK {} 10.0.0.1:7001\r\n", redis_protocol::redis_keyslot(b"moving"));
    network.call(start, 22, 0, &["GET", "moving"], &asked);
    for id in 0..2000 {
        network.call(400 + id * 3 / 4, 21, 0, &["SET", &format!("import:{id}"), "v"], "+OK\r\n");
    }
}

fn port_of(frame: &Frame) -> u16 {
    let [source, destination] = [34, 36].map(|at| u16::from_be_bytes([frame.data[at], frame.data[at + 1]]));
    source.min(destination)
}

fn time_options(random: &mut Rng, cuts: usize) -> Vec<String> {
    let mut times: Vec<_> = (0..cuts).map(|_| random.u32(500..21_500)).collect();
    times.sort_unstable();
    let since = [String::new()].into_iter().chain(times.iter().map(|time| format!("--since {time}ms")));
    let until = times.iter().map(|time| format!("--until {time}ms")).chain([String::new()]);
    since.zip(until).map(|(since, until)| format!("{since} {until}")).collect()
}

/// The report of the parts, each of which is what `analyze` is given. Some are merged and saved again on the way.
fn merged(scratch: &Scratch, parts: Vec<String>, random: &mut Rng) -> Value {
    let save = |args: &str, random: &mut Rng| {
        let path = scratch.path(&format!("{}.resptap", random.u64(..)));
        text(&format!("analyze {args} --save {path}"));
        path
    };
    let mut saved: Vec<_> = parts.iter().map(|part| save(part, random)).collect();
    random.shuffle(&mut saved);
    let some = saved.split_off(random.usize(1..saved.len())).join(" ");
    json(&format!("analyze {} {} --top all", save(&some, random), saved.join(" ")))
}

/// The path of each field that differs, for a number by more than the share `tolerance`.
fn differences(whole: &Value, merged: &Value, tolerance: f64) -> Vec<String> {
    let within = |name: &dyn std::fmt::Display, ours, theirs| -> Vec<_> {
        differences(ours, theirs, tolerance).into_iter().map(|path| format!("/{name}{path}")).collect()
    };
    match (whole, merged, whole.as_f64().zip(merged.as_f64())) {
        (Value::Object(ours), Value::Object(theirs), _) if ours.len() == theirs.len() => {
            ours.iter().flat_map(|(name, field)| within(name, field, &merged[name])).collect()
        }
        (Value::Array(ours), Value::Array(theirs), _) if ours.len() == theirs.len() => {
            ours.iter().zip(theirs).zip(0..).flat_map(|((ours, theirs), index)| within(&index, ours, theirs)).collect()
        }
        (.., Some((ours, theirs))) if (ours - theirs).abs() <= tolerance * ours.abs() => Vec::new(),
        _ if whole == merged => Vec::new(),
        _ => vec![format!(": {:.300} became {:.300}", whole.to_string(), merged.to_string())],
    }
}

/// `cuts` are the times at which the capture was cut. A finding that none of them comes near must be the same.
#[track_caller]
fn assert_same_report(whole: &Value, merged: &Value, cuts: &[i64], context: &str) {
    let [mut whole, mut merged] = [whole.clone(), merged.clone()];
    let [ours, theirs] = [&mut whole, &mut merged].map(|report| report["findings"].take());
    assert_eq!(differences(&whole, &merged, 1e-9), [""; 0], "{context}");

    let title = |finding: &Value| format!("{} {}", str(&finding["kind"]), str(&finding["subject"]));
    let is_cut = |finding: &Value| {
        cuts.iter().any(|cut| (time(&finding["start"]) - SECOND..time(&finding["end"]) + SECOND).contains(cut))
    };
    for (findings, others) in [(&ours, &theirs), (&theirs, &ours)] {
        for finding in rows(findings) {
            let Some(other) = rows(others).iter().find(|other| title(other) == title(finding)) else {
                let is_brief = time(&finding["end"]) - time(&finding["start"]) < SECOND;
                assert!(is_brief && is_cut(finding), "only one report has {finding}: {context}");
                continue;
            };
            assert_alike(finding, other, is_cut(finding), context);
        }
    }
}

/// For parts that were captured apart, each of which has learned its server's costs by itself.
#[track_caller]
fn assert_same_but_for_estimates(whole: &Value, merged: &Value, context: &str) {
    let is_exact = |path: &String| !["busy_", "server_time", "headroom"].iter().any(|word| path.contains(word));
    let exact: Vec<_> = differences(whole, merged, 1e-9).into_iter().filter(is_exact).collect();
    assert_eq!([exact, differences(whole, merged, 0.01)].concat(), [""; 0], "{context}");
}

#[track_caller]
fn assert_alike(finding: &Value, other: &Value, is_cut: bool, context: &str) {
    let none = [""; 0];
    let context = format!("{context}: {finding}");
    let [start, end] = ["start", "end"].map(|field| time(&finding[field]));
    let slack = if is_cut { SECOND } else { SECOND / 100 };
    assert!((time(&other["start"]) - start).abs() <= slack && (time(&other["end"]) - end).abs() <= slack, "{context}");
    if is_cut {
        for name in ["count", "rate", "connections", "writes", "moved", "bytes_per_second"] {
            let [ours, theirs] = [finding, other].map(|it| &it["figures"][name]);
            assert_eq!(differences(ours, theirs, SECOND as f64 / (end - start) as f64), none, "{name} in {context}");
        }
    } else if finding["figures"] == other["figures"] {
        assert_eq!(differences(finding, other, 1e-9), none, "{context}");
    } else {
        // Another server's key can take a hot key's place in the sketch for its first uses.
        assert!(str(&finding["kind"]).starts_with("hot-"), "{context}: {other}");
        for field in ["figures", "prediction", "severity", "clients", "related"] {
            assert_eq!(differences(&finding[field], &other[field], 0.01), none, "{context}");
        }
    }
}

fn time(value: &Value) -> i64 {
    str(value).parse::<jiff::Timestamp>().unwrap().as_nanosecond() as i64
}

fn cuts_of(options: &[String], start: i64) -> Vec<i64> {
    let millis = options.iter().flat_map(|options| options.split(' ')).filter_map(|word| word.strip_suffix("ms"));
    millis.map(|millis| start + millis.parse::<i64>().unwrap() * 1_000_000).collect()
}

#[test]
fn parts_cut_by_filters_merge_into_the_whole() {
    for seed in 0..18 {
        let random = &mut Rng::with_seed(seed);
        let scratch = Scratch::new();
        let frames = capture(random);
        let file = scratch.file("whole.pcap", pcap(ETHERNET, &frames));
        let whole = json(&format!("analyze {file} --top all"));
        assert!(rows(&whole["findings"]).len() >= 13, "{}", whole["findings"]);

        let servers = match seed % 3 {
            0 => vec![String::new()],
            1 => NODES.map(|port| format!("--server {port}")).into(),
            _ => NODES.map(|port| format!("--port {port}")).into(),
        };
        let mut parts = Vec::new();
        for server in &servers {
            // Each server may be cut at times of its own.
            let cuts = if servers.len() == 1 { random.usize(1..4) } else { seed as usize % 2 * random.usize(1..3) };
            parts.extend(time_options(random, cuts).iter().map(|time| format!("{file} {server} {time}")));
        }
        let cuts = cuts_of(&parts, frames[0].time);
        assert_same_report(&whole, &merged(&scratch, parts.clone(), random), &cuts, &format!("seed {seed}"));
    }
}

#[test]
fn files_of_single_servers_merge_into_the_whole() {
    for seed in 0..3 {
        let random = &mut Rng::with_seed(seed);
        let scratch = Scratch::new();
        let frames = capture(random);
        let file_of = |port: u16| {
            let own: Vec<_> = frames.iter().filter(|frame| port_of(frame) == port).cloned().collect();
            scratch.file(&port.to_string(), pcap(ETHERNET, &own))
        };
        let files = NODES.map(file_of);
        let merged = merged(&scratch, files.to_vec(), random);
        for whole in [scratch.file("whole.pcap", pcap(ETHERNET, &frames)), files.join(" ")] {
            assert_same_report(&json(&format!("analyze {whole} --top all")), &merged, &[], &format!("seed {seed}"));
        }
    }
}

#[test]
fn rotated_files_merge_into_the_whole() {
    for seed in 0..4 {
        let random = &mut Rng::with_seed(seed);
        let scratch = Scratch::new();
        let frames = capture(random);
        // A request and its reply in two files cannot be paired, so the cuts lie in lulls.
        let lulls: Vec<_> = (1..frames.len()).filter(|&at| frames[at].time - frames[at - 1].time > 500_000).collect();
        let is_calm = |at: &&usize| !(11 * SECOND..13 * SECOND).contains(&(frames[**at].time - frames[0].time));
        let mut places = random.choose_multiple(lulls.iter().filter(is_calm).copied(), 2);
        places.sort_unstable();
        let pieces = [&frames[..places[0]], &frames[places[0]..places[1]], &frames[places[1]..]];
        let files = pieces.map(|piece| scratch.file(&piece[0].time.to_string(), pcap(ETHERNET, piece)));
        let mut whole = json(&format!("analyze {} --top all", files.join(" ")));
        let mut merged = merged(&scratch, files.to_vec(), random);
        // Each later file joins the connections anew, and knows neither their databases nor their greetings.
        for report in [&mut whole, &mut merged] {
            for field in ["connections", "late_connections", "exchanges"] {
                report["quality"][field].take();
            }
            for finding in
                report["findings"].as_array_mut().unwrap().iter_mut().filter(|it| it["kind"] == "hot-read-key")
            {
                finding["remedy"].take();
                finding["prediction"]["readonly_in_use"].take();
            }
            report["keys"].as_array_mut().unwrap().iter_mut().for_each(|key| drop(key["databases"].take()));
        }
        let cuts: Vec<_> = places.iter().map(|&at| frames[at].time).collect();
        assert_same_report(&whole, &merged, &cuts, &format!("seed {seed}"));
    }
}

/// So many seconds at 1,000 commands a second, from a host to a server, starting so long after the usual start.
fn steady(client: u8, server: &str, after: i64, seconds: i64) -> Vec<u8> {
    let client = format!("10.0.1.{client}:{}", 40_000 + after % 9973);
    let mut script = Script { now: START + after * SECOND, ..Script::joined(&client, server) };
    script.handshake();
    (0..1000 * seconds).for_each(|id| script.call(&format!("GET user:{id}"), "$-1\r\n").now += 980_000);
    script.pcap()
}

const SERVER: &str = "10.0.0.1:6379";

fn saved(scratch: &Scratch, name: &str, capture: Vec<u8>, options: &str) -> String {
    let path = scratch.path(&format!("{name}.resptap"));
    text(&format!("analyze {} --save {path} {options}", scratch.file(name, capture)));
    path
}

#[test]
fn the_time_between_captures_was_not_watched() {
    let scratch = Scratch::new();
    for apart in [8, 3600, 2 * 86_400, 365 * 86_400] {
        let summaries =
            [("a", 0), ("b", apart)].map(|(name, after)| saved(&scratch, name, steady(1, SERVER, after, 5), ""));
        let whole = json(&format!("analyze {} {} --top all", scratch.path("a"), scratch.path("b")));
        let totals = &whole["totals"];
        assert!(
            (totals["rate"].as_f64().unwrap() - 1000.0).abs() < 1.0 && totals["peak_rate"].as_f64() >= Some(1000.0),
            "{totals}"
        );
        assert_same_but_for_estimates(&whole, &json(&format!("analyze {} --top all", summaries.join(" "))), "apart");
    }
}

#[test]
fn what_would_count_twice_is_refused_by_name() {
    let scratch = Scratch::new();
    let first = saved(&scratch, "first", steady(1, SERVER, 0, 3), "--until 2s");
    let overlapping = [
        saved(&scratch, "second", steady(1, SERVER, 0, 3), "--since 1s"),
        saved(
            &scratch,
            "hidden",
            steady(1, SERVER, 0, 3),
            &format!("--redact --secret-file {}", scratch.path("first")),
        ),
        saved(&scratch, "server", steady(1, SERVER, 0, 3), "--server 6379"),
        scratch.path("first"),
    ];
    for other in overlapping {
        let message = refusal(&format!("analyze {first} {other}"));
        assert!(["first.resptap", "overlap", SERVER].iter().all(|word| message.contains(word)), "{message}");
    }
    let apart = [(2, SERVER, 0), (1, "10.0.0.2:6379", 0), (1, SERVER, 2)];
    for (client, server, after) in apart {
        let other = saved(&scratch, "other", steady(client, server, after, 1), "");
        assert_eq!(json(&format!("analyze {first} {other}"))["totals"]["commands"], 3000);
    }
}

#[test]
fn a_node_that_was_captured_for_longer_is_not_out_of_balance() {
    for times in [[0..8000, 5000..8000, 5500..7500], [0..8000, 10_000..12_000, 14_000..16_000]] {
        let scratch = Scratch::new();
        let files = [0, 1, 2].map(|node| {
            let mut network = Network::default();
            let keys = (0..).map(|id| format!("user:{id}")).filter(|key| node_of(key) == node);
            for (time, key) in times[node].clone().zip(keys) {
                network.call(time, 1, 0, &["GET", &key], "$-1\r\n");
            }
            saved(&scratch, &node.to_string(), pcap(ETHERNET, &network.frames()), "")
        });
        for files in [files.join(" "), files.join(" ").replace(".resptap", "")] {
            let report = json(&format!("analyze {files}"));
            assert!(rows(&report["findings"]).is_empty(), "{}", report["findings"]);
            assert!(rows(&report["cluster"]["nodes"]).len() == 3 && report["cluster"]["ceiling_nodes"].is_null());
        }
    }
}

#[test]
fn a_merge_that_was_saved_takes_the_brief_piece_between_its_parts() {
    let scratch = Scratch::new();
    let frames = crate::lab::pcap::frames(&steady(1, SERVER, 0, 1));
    let pieces: Vec<_> = [&frames[..603], &frames[603..1203], &frames[1203..]]
        .iter()
        .map(|piece| saved(&scratch, &piece[0].time.to_string(), pcap(ETHERNET, piece), ""))
        .collect();
    let outer = scratch.path("outer.resptap");
    text(&format!("analyze {} {} --save {outer}", pieces[0], pieces[2]));
    assert_eq!(json(&format!("analyze {outer} {}", pieces[1]))["totals"]["commands"], 1000);
}

#[test]
fn loopback_summaries_merge_if_both_their_hosts_and_their_captures_differ() {
    let scratch = Scratch::new();
    let saved_on = |host: &str, seconds: i64| {
        let name = format!("{host}{seconds}");
        let mut script = Script::joined(&format!("127.0.0.1:4000{seconds}"), "127.0.0.1:6379");
        script.handshake();
        (0..1000 * seconds).for_each(|id| script.call(&format!("GET {seconds}:{id}"), "$-1\r\n").now += 980_000);
        let [capture, summary] = [scratch.file(&name, script.pcap()), scratch.path(&format!("{name}.resptap"))];
        let save = format!("hostname {host} && {} analyze {capture} --save {summary}", env!("CARGO_BIN_EXE_resptap"));
        let mut unshare = std::process::Command::new("unshare");
        assert!(unshare.args(["--map-root-user", "--uts", "sh", "-c", &save]).output().unwrap().status.success());
        summary
    };
    let both = scratch.path("both.resptap");
    text(&format!("analyze {} {} --save {both}", saved_on("a", 1), saved_on("b", 2)));
    assert_eq!(json(&format!("analyze {both} {}", saved_on("c", 3)))["totals"]["commands"], 6000);
    for again in [saved_on("c", 1), saved_on("a", 3)] {
        assert!(refusal(&format!("analyze {both} {again}")).contains("overlap"));
    }
}

#[test]
fn replays_that_were_cut_count_their_packets_once() {
    let scratch = Scratch::new();
    let file = scratch.file("whole", steady(1, SERVER, 0, 2));
    let halves = ["--until", "--since"].map(|cut| {
        let path = scratch.path(&format!("{cut}.resptap"));
        text(&format!("live --replay {file} --speed 100 {cut} 1s --key u* --key a* --save {path}"));
        path
    });
    let [whole, merged] = [file, halves.join(" ")].map(|files| json(&format!("analyze {files}")));
    assert_eq!(whole["quality"]["packets"], merged["quality"]["packets"]);
}

#[test]
fn captures_of_one_moment_give_the_same_through_temporary_files() {
    let scratch = Scratch::new();
    let mut frames = vec![Vec::new(); 300];
    // Requests and replies lie in different files, so nothing pairs unless their order is kept.
    let mut all = crate::run::fixture_frames("incident");
    all.sort_by_key(|frame| frame.time);
    // Packets of one moment have no order across files.
    (1..all.len()).for_each(|at| all[at].time = all[at].time.max(all[at - 1].time + 1000));
    all.iter().enumerate().for_each(|(index, frame)| frames[index % 300].push(frame.clone()));
    let files = frames.iter().zip(0..).map(|(frames, index)| {
        let plain = pcap(ETHERNET, frames);
        scratch.file(&format!("{index}"), if index % 2 == 0 { zstd::encode_all(&plain[..], 3).unwrap() } else { plain })
    });
    let files = files.collect::<Vec<_>>().join(" ");
    let whole = json(&format!("analyze {} --top all", scratch.file("whole", pcap(ETHERNET, &all))));
    assert_same_report(&whole, &json(&format!("analyze {files} --top all --memory 64M")), &[], "spooled");
    let output = resptap(&format!("analyze {files}")).env("TMPDIR", scratch.path("nowhere")).output().unwrap();
    assert!(output.status.code() == Some(2) && String::from_utf8_lossy(&output.stderr).contains("set TMPDIR"));
}
