//! Memory and time on inputs that strain them: `cargo bench --bench scale [-- NAME...]`.
//! A name is that of a row, or of a table: `growth`, `shapes`, `diffs`, `nodes` or `files`.

#[path = "../../tests/lab/mod.rs"]
mod lab;
mod loads;
#[path = "../measure/mod.rs"]
mod measure;
mod runs;

use measure::{Cost, RESPTAP, is_wanted};
use std::fs::File;

/// The runs that passed their bounds.
#[derive(Default)]
struct Faults(Vec<String>);

impl Faults {
    fn check_memory(&mut self, what: &str, cost: Cost) -> String {
        let budget = if what.contains("--memory 64M") { 64.0 } else { 256.0 };
        self.0.extend((cost.peak_mib > budget).then(|| format!("{what} took {:.0} MiB", cost.peak_mib)));
        format!("{:.0}", cost.peak_mib)
    }
}

fn main() {
    lab::enter();
    let folder = tempfile::tempdir().unwrap();
    std::env::set_current_dir(&folder).unwrap();
    let mut faults = Faults::default();
    growth(&mut faults);
    shapes(&mut faults);
    diffs(&mut faults);
    nodes(&mut faults);
    files(&mut faults);
    assert!(faults.0.is_empty(), "{:#?}", faults.0);
}

fn growth(faults: &mut Faults) {
    println!("| Input | Size | CPU | CPU against a tenth of it | Peak MiB |\n|---|--:|--:|--:|--:|");
    for (name, size, load) in loads::GROWING.into_iter().filter(|case| is_wanted(case.0) || is_wanted("growth")) {
        let [tenth, whole] = [size / 10, size].map(|size| runs::piped("analyze -", load, size));
        let ratio = whole.cpu / tenth.cpu;
        faults.0.extend((ratio > 30.0).then(|| format!("{name} took {ratio:.0} times as long")));
        faults.check_memory(name, tenth);
        println!("| {name} | {size} | {:.1} s | {ratio:.1} | {} |", whole.cpu, faults.check_memory(name, whole));
    }
}

fn shapes(faults: &mut Faults) {
    const COMMANDS: [&str; 7] = [
        "analyze -",
        "analyze - --save summary",
        "analyze - --memory 64M",
        "trace -",
        "trace - --format parquet",
        "live",
        "serve",
    ];
    println!(
        "\n| Peak MiB | `{}` | Its CPU |\n|---|{}",
        COMMANDS.join("` | `").replace(" -`", "`").replace(" - ", " "),
        "--:|".repeat(8)
    );
    for (name, size, load) in loads::SHAPES.into_iter().filter(|case| is_wanted(case.0) || is_wanted("shapes")) {
        let run = |args: &str| {
            if args.contains(" -") { runs::piped(args, load, size) } else { runs::listening(args, load, size) }
        };
        let costs = COMMANDS.map(|args| (args, run(args)));
        let peaks = costs.map(|(args, cost)| faults.check_memory(&format!("{name}: {args}"), cost));
        let [.., (_, serve)] = costs;
        println!("| {name} | {} | {:.0}% |", peaks.join(" | "), 100.0 * serve.cpu / serve.wall);
    }
}

/// Each shape against itself.
fn diffs(faults: &mut Faults) {
    const SIDES: [&str; 3] = ["a.zst a.zst", "a.resptap a.resptap", "a.zst --split-at MIDDLE"];
    if !is_wanted("diffs") {
        return;
    }
    println!(
        "\n| Peak MiB of `diff`, and with `--memory 64M` | Captures | Summaries | `--split-at` |\n|---|--:|--:|--:|"
    );
    for (name, size, load) in loads::SHAPES {
        runs::write_capture(load, size, zstd::Encoder::new(File::create("a.zst").unwrap(), 3).unwrap().auto_finish());
        let report = lab::run(RESPTAP, "analyze a.zst --save a.resptap --format json");
        let seconds = serde_json::from_str::<serde_json::Value>(&report).unwrap()["capture"]["duration_s"].as_f64();
        let middle = format!("{:.3}ms", 500.0 * seconds.unwrap());
        let peaks = SIDES.map(|sides| {
            let peaks = ["", " --memory 64M"].map(|memory| {
                let args = format!("diff {}{memory}", sides.replace("MIDDLE", &middle));
                faults.check_memory(&format!("{name}: {args}"), Cost::of(RESPTAP, &args.split(' ').collect::<Vec<_>>()))
            });
            peaks.join(", ")
        });
        println!("| {name} | {} |", peaks.join(" | "));
    }
    // The next table reads all files of their kinds.
    ["a.zst", "a.resptap"].into_iter().for_each(|file| std::fs::remove_file(file).unwrap());
}

/// Few and large, unlike those of `files`.
fn nodes(faults: &mut Faults) {
    const FILES: [&str; 3] = ["0.pcap", "1.pcap", "2.pcap"];
    if !is_wanted("nodes") {
        return;
    }
    println!("\n| Three nodes | Peak MiB | With `--threads 8` |\n|---|--:|--:|");
    for (name, load) in loads::CLUSTERS {
        FILES.iter().zip(0..).for_each(|(file, node)| runs::write_capture(load, node, File::create(file).unwrap()));
        let run = |threads| Cost::of(RESPTAP, &[&["analyze", "--threads", threads], &FILES[..]].concat());
        let peaks = ["2", "8"].map(|threads| faults.check_memory(&format!("three nodes of {name}"), run(threads)));
        println!("| {name} | {} |", peaks.join(" | "));
    }
}

/// Nodes that were captured at the same moment.
fn files(faults: &mut Faults) {
    const NODES: usize = 1000;
    if !is_wanted("files") {
        return;
    }
    for number in 0..NODES {
        let file = zstd::Encoder::new(File::create(format!("{number}.zst")).unwrap(), 3).unwrap();
        runs::write_capture(loads::node, number, file.auto_finish());
        Cost::of(RESPTAP, &["analyze", &format!("{number}.zst"), "--save", &format!("{number}.resptap")]);
    }
    println!("\n| {NODES} files | CPU | Peak MiB |\n|---|--:|--:|");
    for args in [
        "analyze *.resptap --save all",
        "analyze *.resptap --memory 64M",
        "diff --before *0.resptap --after *1.resptap",
        "diff --before *0.resptap --after *1.resptap --memory 64M",
        "analyze *.zst",
        "analyze *.zst --memory 64M",
        "trace *.zst",
    ] {
        let cost = Cost::of("sh", &["-c", &format!("ulimit -n 1024; exec \"$0\" {args}"), RESPTAP]);
        println!("| `{args}` | {:.0} s | {} |", cost.cpu, faults.check_memory(args, cost));
    }
}
