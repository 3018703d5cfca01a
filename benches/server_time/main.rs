//! Server time against the server's own figures: `cargo bench --bench server_time [-- LOAD...]`.
//! `REDIS_SERVER` names another server, and `SERVER_OPTIONS` gives it options. It fails where a stated bound is passed.

#[path = "../../tests/lab/mod.rs"]
mod lab;
mod loads;
#[path = "../measure/mod.rs"]
mod measure;
mod threads;
mod truth;

use lab::server::Server;
use loads::Role;
use serde_json::Value;
use truth::Run;

#[derive(Default)]
struct Faults(Vec<String>);

impl Faults {
    fn check(&mut self, holds: bool, load: &str, what: &str) {
        self.0.extend((!holds).then(|| format!("{load}: {what}")));
    }
}

fn main() {
    lab::enter();
    let options = std::env::var("SERVER_OPTIONS").unwrap_or_default();
    let server = Server::start(6379, &options);
    loads::stock(&mut server.client());
    threads::place(&server);

    let mut faults = Faults::default();
    let mut predictions = Vec::new();
    println!(
        "| Load | CPU | Estimate | Worst share | Last client: `commandstats`, estimate | First key: `HOTKEYS`, estimate |"
    );
    println!("|---|--:|--:|--:|--:|--:|");
    for (name, roles) in loads::LOADS.into_iter().filter(|load| measure::is_wanted(load.0)) {
        let run = Run::of(&server, roles);
        compare(name, &run, &mut faults);
        predictions.extend(apply_advice(name, roles, &run, &server, &mut faults));
    }
    println!("\n| Load | Change | Busy | Predicted | Happened | Others' p99 | Predicted | Happened |");
    println!("|---|---|--:|--:|--:|--:|--:|--:|\n{}", predictions.join("\n"));
    assert!(faults.0.is_empty(), "{:#?}", faults.0);
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

fn compare(name: &str, run: &Run, faults: &mut Faults) {
    let server = &run.report["servers"][0];
    let mut cpu = format!("{:.1}%", 100.0 * run.cpu);
    if run.busiest_thread < run.cpu {
        cpu += &format!(", {} in one thread", percent(run.busiest_thread));
    }
    let Some(busy) = server["busy_share"].as_f64() else {
        return println!("| {name} | {cpu} | unknown: {} | | | |", server["busy_unknown"].as_str().unwrap());
    };
    // A thread that waits for a core is as busy to its clients as one that has it.
    let error = number(&server["busy_share_error"]);
    faults.check((run.busiest_thread - error..=run.cpu + run.waiting + error).contains(&busy), name, "the busy share");

    let times: Vec<_> = (1..=run.shares.len())
        .map(|host| run.time_of("clients", "host", &format!("127.0.1.{host}")).unwrap())
        .collect();
    let errors = times.iter().zip(&run.shares).map(|(time, share)| (time / times.iter().sum::<f64>() - share).abs());
    let worst = errors.fold(0.0, f64::max);
    faults.check(worst <= number(&run.report["server_time"]["share_error"]), name, "a client's share");

    let pair = |theirs: f64, ours: f64| format!("{}, {}", percent(theirs), percent(ours));
    let hot_key = run.hot_key.as_ref().filter(|(_, time)| *time >= 0.01);
    let hot_key = hot_key.map_or(String::new(), |(key, time)| pair(*time, run.time_of("keys", "key", key).unwrap()));
    let last = pair(run.running[times.len() - 1], times[times.len() - 1]);
    println!("| {name} | {cpu} | {:.1}% | {:.1} | {last} | {hot_key} |", 100.0 * busy, 100.0 * worst);
}

/// Takes the costly command away, or pipelines the cheap ones, and gives the row of what then happened.
fn apply_advice(name: &str, roles: &[Role], run: &Run, server: &Server, faults: &mut Faults) -> Option<String> {
    let finding = |kind: &str| run.report["findings"].as_array().unwrap().iter().find(|it| it["kind"] == kind);
    let mut busy = |figures: &Value, predicted: &Value, after: &Run| {
        faults.check((number(predicted) - after.cpu).abs() <= 0.1, name, "the predicted busy share");
        [number(&figures["busy_share"]), number(predicted), after.cpu].map(percent).join(" | ")
    };
    if name == "plain-full" {
        let it = finding("saturation")?;
        let after = Run::of(server, &loads::in_pipelines(number(&it["figures"]["rate"])));
        let busy = busy(&it["figures"], &it["prediction"]["busy_share_with_pipelines_of_10"], &after);
        return Some(format!("| {name} | pipelines of 10 | {busy} | | | |"));
    }
    // Clients that go as fast as they can would fill the room that is made.
    let others = &loads::mended(name, roles);
    let it = finding("costly-command").filter(|_| others.iter().all(|role| role.rate.is_finite()))?;
    let after = Run::of(server, others);
    let busy = busy(&it["figures"], &it["prediction"]["busy_share"], &after);
    let p99s = [
        &it["figures"]["others_p99_us"],
        &it["prediction"]["others_p99_us"],
        &after.report["totals"]["latency_us"]["p99"],
    ];
    let p99s = p99s.map(number);
    faults.check((0.5..=2.0).contains(&(p99s[1] / p99s[2])), name, "the predicted p99");
    let p99s = p99s.map(|micros| format!("{micros:.0} µs")).join(" | ");
    Some(format!("| {name} | no `{}` | {busy} | {p99s} |", it["subject"].as_str()?))
}
