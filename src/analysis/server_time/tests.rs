use super::simulation::{Call, Clients, GETS, Simulation};
use crate::analysis::Analyzer;
use crate::analysis::detect::analysis_of;
use crate::analysis::summary::Summary;
use crate::decode::testing::{Conn, Scene, feed};
use crate::lab::client::request;
use crate::lab::pcap::{self, CLIENT, START, Script};
use crate::report::Report;
use crate::time::{MICROSECOND, MILLISECOND};

const SERVER: &str = "10.0.0.1:6379";
const FLAT_OUT: f64 = 1e9;

const fn clients(connections: u16, rate: f64, call: Call) -> Clients {
    Clients { connections, rate, call }
}

const INTERSECTIONS: Clients = clients(6, 1500.0, |_| ("SINTER fans:1".into(), 250));
const LISTS: Clients = clients(4, 2000.0, |random| match random.u8(..40) {
    0 => ("LREM inbox:0 1 x".into(), 3000),
    id => (format!("LREM inbox:{id} 1 x"), 3),
});
const SCRIPTS: Clients = clients(4, 1000.0, |random| (format!("EVAL s 1 quota:{}", random.u32(..)), 30));

fn summary(scene: Scene) -> Summary {
    analysis_of(scene).whole
}

/// The milliseconds of a command, key or host.
fn millis(summary: &Summary, name: &str) -> f64 {
    let of_key = || summary.keys.rows.get(name).map(|key| key.usage.counts);
    let of_host = || summary.clients.get(name).map(|client| client.usage.counts);
    let counts = summary.commands.get(name).map(|usage| usage.counts).or_else(of_key).or_else(of_host);
    counts.map_or(0.0, |counts| counts.server_ns as f64 / 1e6)
}

fn busy(summary: &Summary) -> Result<f64, &str> {
    summary.busy_share(SERVER).map(|share| share.mean)
}

#[test]
fn each_command_key_and_host_gets_its_true_time_within_five_points() {
    let flat_out = |clients: Clients| Clients { rate: FLAT_OUT, ..clients };
    let loads = [
        vec![GETS],
        vec![GETS, INTERSECTIONS],
        vec![GETS, LISTS, SCRIPTS],
        vec![flat_out(GETS), flat_out(INTERSECTIONS), LISTS, flat_out(SCRIPTS)],
        vec![flat_out(INTERSECTIONS), clients(3, FLAT_OUT, |_| ("SINTER rivals:1".into(), 40)), GETS],
    ];
    for (hosts, seed) in loads.iter().zip(0..) {
        let mut scene = Scene::default();
        let truth = Simulation { seed, millis: 1000, ..Simulation::of(hosts) }.play(&mut scene);
        let summary = summary(scene);
        let all =
            truth.iter().filter(|(name, _)| name.starts_with("10.")).map(|(_, nanos)| *nanos as f64 / 1e6).sum::<f64>();
        assert!((busy(&summary).unwrap() - all / 1000.0).abs() < 0.02, "{:?} for {all} ms", busy(&summary));
        for (name, nanos) in truth.iter().filter(|(name, _)| *name != "s") {
            let error = millis(&summary, name) - *nanos as f64 / 1e6;
            assert!(error.abs() < 0.05 * all, "load {seed}: {name} is {error} ms off, of {all}");
        }
    }
}

#[test]
fn of_commands_that_always_come_together_the_split_is_unsure_unless_one_is_usually_quick() {
    let together = |lines: [&str; 2]| {
        let mut scene = Scene::with_background(1000, 100);
        for time in (0..1000).map(|turn| turn * MILLISECOND + 100 * MICROSECOND) {
            lines.iter().for_each(|line| scene.ask_at(time, Conn::from(2), line));
            scene.answer_at(time + 600 * MICROSECOND, Conn::from(2), ":1\r\n:1\r\n");
        }
        let report = Report::new(&mut analysis_of(scene), &Default::default(), Default::default());
        let findings = report.findings.iter().filter(|it| it.kind == "costly-command");
        (report.server_time.unwrap().share_error, findings.map(|it| it.subject.to_string()).collect::<String>())
    };
    let (error, blamed) = together(["SINTERSTORE a b c", "SORT a"]);
    assert!(error > 0.4 && blamed.is_empty(), "{error} {blamed}");
    let (error, blamed) = together(["SINTERSTORE a b c", "DEL a"]);
    assert!(error < 0.15 && blamed == "SINTERSTORE", "{error} {blamed}");
}

#[test]
fn a_pause_of_the_host_is_nobody_s_time() {
    let lone_scripts = Clients { connections: 1, ..SCRIPTS };
    for (hosts, seed) in [vec![GETS], vec![GETS, SCRIPTS], vec![SCRIPTS], vec![lone_scripts]].iter().zip(0..) {
        let usual = Simulation { seed, millis: 1000, ..Simulation::of(hosts) };
        let paused = Simulation { pause: (400, 700), ..usual.clone() };
        let [usual, paused] = [usual, paused].map(|it| busy(&summary(it.scene())).unwrap());
        assert!(paused < usual, "load {seed}: {paused} against {usual}");
    }
}

/// Rounds of one request, a millisecond apart, each of which takes as many microseconds as `time` says.
fn lone(line: &str, reply: &str, time: impl Fn(i64) -> i64) -> Scene {
    let mut scene = Scene::with_background(10, 100);
    let mut now = 10 * MILLISECOND;
    for turn in 0..500 {
        scene.ask_at(now, Conn::from(2), line);
        now += time(turn) * MICROSECOND;
        scene.answer_at(now, Conn::from(2), reply);
        now += MILLISECOND;
    }
    scene
}

#[test]
fn a_long_pause_is_not_charged_to_a_command_that_once_met_a_hiccup() {
    let time = |turn| [(100, 4000), (300, 2_000_000)].iter().find(|it| it.0 == turn).map_or(100, |it| it.1);
    assert!(millis(&summary(lone("SINTER a b", ":1\r\n", time)), "SINTER") < 55.0);
}

#[test]
fn it_is_unknown_where_the_host_stands_still_again_and_again() {
    let throttled = lone("INCR a", ":1\r\n", |turn| if turn % 8 == 7 { 12_000 } else { 30 });
    assert_eq!(busy(&summary(throttled)), Err("interrupted"));
}

#[test]
fn a_read_that_may_block_and_does_not_is_work() {
    let reply = format!("*1\r\n$400000\r\n{}\r\n", "v".repeat(400_000));
    let summary = summary(lone("XREAD BLOCK 100 STREAMS events 0", &reply, |_| 3000));
    assert!((1500.0..1600.0).contains(&millis(&summary, "XREAD")), "{}", millis(&summary, "XREAD"));
}

#[test]
fn what_small_commands_cost_in_pipelines_is_learned() {
    let mut scene = Scene::default();
    for time in (0..200).map(|turn| turn * 3100 * MICROSECOND) {
        (0..300).for_each(|_| scene.ask_at(time, Conn::from(1), "ZINCRBY board 1 member"));
        let with_script = time % (2 * 3100 * MICROSECOND) == 0;
        if with_script {
            scene.ask_at(time, Conn::from(2), "EVAL s 0");
        }
        let end = time + if with_script { 3000 } else { 2900 } * MICROSECOND;
        scene.answer_at(end, Conn::from(1), &"$1\r\n1\r\n".repeat(300));
        if with_script {
            scene.answer_at(end + 7 * MICROSECOND, Conn::from(2), ":1\r\n");
        }
    }
    let summary = summary(scene);
    assert!(busy(&summary).unwrap() > 0.93 && millis(&summary, "EVAL") < 20.0, "{}", millis(&summary, "EVAL"));
}

#[test]
fn a_pause_shows_in_what_one_connection_sent_meanwhile() {
    let mut scene = Scene::default();
    (0..10).for_each(|id| scene.ask(10 * id, Conn::from(1), &format!("SINTER fans:{id}")));
    scene.answer(500, Conn::from(1), &":1\r\n".repeat(10));
    scene.call(600, Conn::from(2), "GET a", "$-1\r\n");
    assert!(millis(&summary(scene), "SINTER") < 1.0);
}

#[test]
fn a_quick_command_that_meets_a_large_key_is_to_blame() {
    let deletes = clients(2, 500.0, |random| match random.u16(..250) {
        0 => (format!("DEL huge:{}", random.u32(..)), 100_000),
        _ => (format!("DEL huge:{}", random.u32(..)), 2),
    });
    let mut scene = Scene::default();
    let truth = Simulation::of(&[GETS, deletes]).play(&mut scene)["DEL"] as f64 / 1e6;
    let estimate = millis(&summary(scene), "DEL");
    assert!(truth > 80.0 && (estimate - truth).abs() < 0.05 * truth, "{estimate} for {truth}");
}

#[test]
fn waiting_on_purpose_or_behind_that_is_no_work() {
    let mut scene = Scene::with_background(1000, 100);
    scene.ask(1, Conn::from(2), "BLPOP jobs 0");
    scene.ask(2, Conn::from(2), "KEYS x");
    scene.answer(905, Conn::from(2), "*-1\r\n*0\r\n");
    let summary = summary(scene);
    assert!(millis(&summary, "10.0.1.2") < 0.1 && busy(&summary) < Ok(0.01));
}

#[test]
fn consumers_that_block_beside_each_other_or_time_out_soon_are_no_work() {
    let mut scene = Scene::with_background(1000, 10);
    for turn in (0..200).map(|turn| turn * 5 * MILLISECOND + 200 * MICROSECOND) {
        for (port, micros) in [(0, 900), (1, 2500), (2, 4000)] {
            let conn = Conn { port, ..Conn::from(2) };
            scene.ask_at(turn, conn, "XREAD BLOCK 1 STREAMS events $");
            scene.answer_at(turn + micros * MICROSECOND, conn, if port == 1 { "*1\r\n:1\r\n" } else { "_\r\n" });
        }
    }
    for turn in (0..20).map(|turn| 1000 + 50 * turn) {
        scene.ask(turn, Conn::from(2), "XREAD BLOCK 100 STREAMS events $");
        scene.ask_at((turn + 40) * MILLISECOND - 400 * MICROSECOND, Conn::from(3), "XADD events * a b");
        scene.answer(turn + 40, Conn::from(2), "*1\r\n:1\r\n");
        scene.answer_at((turn + 40) * MILLISECOND + 50 * MICROSECOND, Conn::from(3), "$1\r\n1\r\n");
    }
    let millis = millis(&summary(scene), "XREAD");
    assert!(millis < 50.0, "{millis}");
}

#[test]
fn replies_that_wait_for_a_slow_reader_are_no_work() {
    let mut scene = Scene::with_background(1000, 10);
    let reply = format!("*1\r\n$20000\r\n{}\r\n", "v".repeat(20_000));
    (0..100).for_each(|_| scene.ask(1, Conn::from(2), "HGETALL big"));
    (0..100).for_each(|turn| scene.answer_at(1100 * MICROSECOND + turn * 7 * MILLISECOND, Conn::from(2), &reply));
    assert!(millis(&summary(scene), "HGETALL") < 15.0);
}

#[test]
fn a_command_whose_reply_ends_late_still_gets_the_silence_before_it() {
    let mut scene = Scene::default();
    (0..50).chain(310..900).for_each(|time| scene.call(time, Conn::from(1), "GET a", "$-1\r\n"));
    scene.ask(100, Conn::from(2), "KEYS *");
    scene.ask(150, Conn::from(1), "GET a");
    scene.answer(300, Conn::from(2), "*2\r\n$1\r\na\r\n");
    scene.answer_at(300_100 * MICROSECOND, Conn::from(1), "$-1\r\n");
    scene.answer(800, Conn::from(2), "$1\r\nb\r\n");
    let summary = summary(scene);
    assert!((millis(&summary, "KEYS") - 200.0).abs() < 1.0 && millis(&summary, "GET") < 15.0);
}

#[test]
fn many_such_replies_are_no_pauses_of_the_host() {
    let mut scene = Scene::default();
    for time in (0..1000).step_by(10) {
        scene.ask(time, Conn::from(2), "SMEMBERS large");
        scene.ask(time + 1, Conn::from(1), "GET a");
        scene.answer(time + 4, Conn::from(2), "*2\r\n$3000\r\n");
        scene.answer_at((time + 4) * MILLISECOND + 100 * MICROSECOND, Conn::from(1), "$-1\r\n");
        scene.call(time + 8, Conn::from(1), "GET a", "$-1\r\n");
        scene.answer(time + 9, Conn::from(2), &format!("{}\r\n$1\r\nb\r\n", "v".repeat(3000)));
    }
    assert!((busy(&summary(scene)).unwrap() - 0.4).abs() < 0.02);
}

#[test]
fn a_script_keeps_its_time_while_the_server_answers_busy() {
    let mut scene = Scene::with_background(100, 1000);
    scene.ask(200, Conn::from(2), "EVAL s 0");
    (5200..6200).step_by(10).for_each(|time| scene.call(time, Conn::from(1), "EVAL t 0", "-BUSY wait\r\n"));
    scene.answer(6200, Conn::from(2), ":1\r\n");
    assert!((millis(&summary(scene), "10.0.1.2") - 6000.0).abs() < 1.0);
}

#[test]
fn a_jump_of_the_clock_is_no_work() {
    let mut scene = Scene::with_background(100, 100);
    scene.ask(200, Conn::from(2), "KEYS *");
    scene.answer(10 * 365 * 86_400_000, Conn::from(2), "*0\r\n");
    assert!(millis(&summary(scene), "KEYS") < 1.0);
}

#[test]
fn it_is_unknown_across_a_network() {
    let dense = Clients { connections: 64, rate: 30_000.0, ..GETS };
    for hosts in [vec![GETS], vec![GETS, GETS], vec![dense, dense], vec![INTERSECTIONS]] {
        let far = Simulation { distance: 400 * MICROSECOND, millis: 300, ..Simulation::of(&hosts) };
        assert_eq!(busy(&summary(far.scene())), Err("distant"));
    }
}

#[test]
fn it_is_unknown_with_threads_unless_running_commands_is_nearly_all_of_it() {
    let many = Clients { rate: 30_000.0, ..GETS };
    let with_threads =
        |hosts: &[Clients]| summary(Simulation { write: 500, millis: 500, ..Simulation::of(hosts) }.scene());
    assert_eq!(busy(&with_threads(&[many])), Err("io-threads"));
    let costly = [GETS, Clients { rate: FLAT_OUT, ..INTERSECTIONS }];
    assert!(busy(&with_threads(&costly)).unwrap() > 0.95);
}

#[test]
fn it_is_unknown_where_an_awake_server_hands_each_request_to_another_thread() {
    let many = Clients { rate: 10_000.0, ..GETS };
    let handing_over = Simulation { distance: 40 * MICROSECOND, millis: 500, ..Simulation::of(&[many, many]) };
    assert_eq!(busy(&summary(handing_over.scene())), Err("io-threads"));
}

#[test]
fn a_proxy_has_none_and_the_server_behind_it_has_its_own() {
    let mut front = Script::joined("10.0.1.1:40000", "10.0.1.9:22121");
    let mut back = Script::joined("10.0.1.9:40000", SERVER);
    for script in [&mut front, &mut back] {
        script.handshake();
    }
    for id in 1..=500 {
        let line = request(&format!("GET user:{id}"));
        for (script, times) in [(&mut front, [0, 60]), (&mut back, [20, 40])] {
            script.now = START + id * MILLISECOND + times[0] * MICROSECOND;
            script.send(CLIENT, &line).now = START + id * MILLISECOND + times[1] * MICROSECOND;
            script.send(pcap::SERVER, "$-1\r\n");
        }
    }
    let mut frames = [front.frames, back.frames].concat();
    frames.sort_by_key(|frame| frame.time);
    let mut analyzer = Analyzer::default();
    feed(&frames, |batch| analyzer.add(batch));
    let summary = analyzer.finish(0).whole;
    assert!(summary.proxies["10.0.1.9:22121"].commands == 500 && summary.busy_shares().count() == 1);
    assert!((millis(&summary, "GET") - 10.0).abs() < 0.2 && busy(&summary).is_ok());
}

#[test]
fn it_is_unknown_with_too_few_pairs() {
    let mut scene = Scene::with_background(1000, 100);
    (0..20).for_each(|time| scene.ask(time, Conn::from(2), "GET a"));
    assert_eq!(busy(&summary(scene)), Err("unpaired"));
}

#[test]
fn equal_keys_share_their_time_evenly_although_the_writes_of_a_round_are_far_apart() {
    let cities = clients(30, FLAT_OUT, |random| (format!("SINTER city:{}", random.u8(..20)), random.i64(300..900)));
    for (write, seed) in [(7, 1), (40, 2), (60, 3)] {
        let simulation = Simulation {
            millis: 4000,
            write: write * MICROSECOND,
            seed,
            ..Simulation::of(&[cities, Clients { rate: 200.0, ..GETS }])
        };
        let summary = summary(simulation.scene());
        for city in 0..20 {
            let share = millis(&summary, &format!("city:{city}")) / millis(&summary, "SINTER");
            assert!((0.03..0.07).contains(&share), "city {city} has {share} with writes of {write} µs");
        }
    }
}

#[test]
fn what_a_module_runs_on_its_threads_is_not_the_main_thread_s_time() {
    let searching = |line: &str, are_others_answered: bool| {
        let mut scene = Scene::default();
        for time in (0..4000).step_by(40) {
            scene.ask(time, Conn::from(2), line);
            scene.answer(time + 35, Conn::from(2), "*0\r\n");
            let others = if are_others_answered { time + 1..time + 35 } else { time + 36..time + 40 };
            others.for_each(|time| scene.call(time, Conn::from(1), &format!("GET user:{time}"), "$-1\r\n"));
        }
        busy(&summary(scene)).unwrap()
    };
    assert!(searching("VSIM vectors ELE a", false) < 0.03 && searching("FT.SEARCH index a", true) < 0.03);
    assert!(searching("VSIM vectors ELE a NOTHREAD", false) > 0.85 && searching("FT.SEARCH index a", false) > 0.85);
}

#[test]
fn what_a_client_pause_holds_is_no_work() {
    let mut scene = Scene::with_background(100, 1000);
    scene.call(200, Conn::from(2), "CLIENT PAUSE 500", "+OK\r\n");
    scene.ask(210, Conn::from(3), "EVAL s 0");
    scene.answer(750, Conn::from(3), ":1\r\n");
    assert!(millis(&summary(scene), "EVAL") < 1.0);
}
