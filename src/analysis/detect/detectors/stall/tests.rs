use crate::analysis::detect::testing::{analysis_of, findings, findings_in, only_finding};
use crate::analysis::server_time::simulation::{Clients, GETS, Simulation};
use crate::decode::testing::{Conn, Scene};
use crate::report::Report;

/// In a steady load, `first` is answered after so long, and so are requests of other connections sent meanwhile.
fn waiting(first: &str, millis: i64, others: u16) -> Scene {
    let mut scene = Scene::default();
    for time in (0..1000).chain(1001 + millis..2000) {
        scene.call(time, Conn::from(1), &format!("GET user:{time}"), "$-1\r\n");
    }
    scene.ask(1000, Conn::from(9), first);
    scene.answer(1000 + millis, Conn::from(9), "_\r\n");
    for port in 0..others {
        scene.ask(1010, Conn { port, ..Conn::from(2) }, "GET victim");
        scene.answer(1000 + millis, Conn { port, ..Conn::from(2) }, "$-1\r\n");
    }
    scene
}

#[test]
fn a_slow_command_is_blamed_with_its_sender_and_its_victims() {
    let found = only_finding(waiting("SORT big", 300, 4), "stall SORT");
    let figures = ["longest_us", "victims", "lost_us"].map(|name| found["figures"][name].as_u64().unwrap());
    assert_eq!((figures, &found["clients"][0]), ([300_000, 4, 4 * 290_000], &"10.0.1.9".into()));
    assert!(found["evidence"].as_str().unwrap().starts_with("SORT on big held"));
}

#[test]
fn a_quick_command_that_was_first_in_line_is_not_blamed() {
    only_finding(waiting("GET first", 300, 4), "stall 10.0.0.1:6379");
}

#[test]
fn a_short_wait_or_one_without_victims_is_no_stall() {
    for scene in [
        waiting("SORT big", 24, 4),
        waiting("GET first", 49, 4),
        waiting("SORT big", 300, 0),
        waiting("GET first", 300, 1),
    ] {
        assert_eq!(findings_in(scene), [""; 0]);
    }
}

/// A steady load in which `usual` is quick a hundred times, and which stops from the first second for 300 ms.
fn around_a_gap(usual: &str) -> Scene {
    let mut scene = Scene::default();
    for time in (0..1000).chain(1302..2000) {
        let line = if time % 10 == 0 { usual } else { "GET user:#" };
        scene.call(time, Conn::from(1), &line.replace('#', &time.to_string()), ":1\r\n");
    }
    scene
}

/// `first` and three others wait through the gap. `lead` is how many microseconds before those it is answered.
fn first_in_line(mut scene: Scene, first: &str, lead: i64) -> Scene {
    scene.ask(1000, Conn::from(9), first);
    scene.answer_at(1_300_000_000 - 1000 * lead, Conn::from(9), ":1\r\n");
    for conn in (0..3).map(|port| Conn { port, ..Conn::from(2) }) {
        scene.ask(1010, conn, "GET victim");
        scene.answer(1300, conn, "_\r\n");
    }
    scene
}

/// Those whom the one finding names, the likelier first. The tables must give the time to the first of them.
#[track_caller]
fn blamed(scene: Scene) -> Vec<String> {
    let report = Report::new(&mut analysis_of(scene), &Default::default(), Default::default());
    let [finding] = &report.findings[..] else { panic!("{:?}", report.findings) };
    let long = report.commands.iter().find(|row| row.figures.server_time.total_us > Some(250_000));
    let subject = finding.subject.to_string();
    assert_eq!(long.map_or(SERVER, |row| &row.name), subject);
    let others = finding.figures["other_suspects"].as_array().unwrap().iter().map(|it| it.as_str().unwrap().to_owned());
    let host = finding.evidence.contains("Less likely, the host").then(|| SERVER.to_owned());
    [subject].into_iter().chain(others).chain(host).collect()
}

const SERVER: &str = "10.0.0.1:6379";
const HOST: &str = "stall 10.0.0.1:6379";

#[test]
fn the_order_of_the_replies_and_precedents_decide_between_a_command_and_the_host() {
    for (usual, first, as_culprit, after_a_freeze) in [
        ("FCALL limit 1 ip:#", "FCALL limit 1 ip:0", &["FCALL", SERVER][..], &[SERVER][..]),
        ("FCALL limit 1 ip:#", "FCALL report 0", &["FCALL"], &["FCALL", SERVER]),
        ("SET user:# v", "SET user:0 v", &[SERVER, "SET"], &[SERVER]),
        ("SET user:# v", "SET ranking v", &["SET", SERVER], &[SERVER]),
        ("DEL user:#", "DEL user:0", &["DEL", SERVER], &[SERVER]),
        ("EXPIRE user:# 60", "EXPIRE user:0 0", &["EXPIRE", SERVER], &[SERVER]),
        ("LREM list:# 1 v", "LREM list:0 1 v", &["LREM", SERVER], &[SERVER]),
        ("GET user:#", "GET user:0", &[SERVER], &[SERVER]),
    ] {
        assert_eq!(blamed(first_in_line(around_a_gap(usual), first, 50)), as_culprit, "{first}");
        assert_eq!(blamed(first_in_line(around_a_gap(usual), first, -50)), after_a_freeze, "{first}");
    }
}

#[test]
fn a_pause_of_the_host_is_likelier_than_a_script_that_runs_all_the_time() {
    let mut scene = Scene::default();
    for time in (5000..10_000).chain(13_020..15_000).map(|step| step * 100_000) {
        scene.ask_at(time, Conn::from(1), &format!("FCALL limit 1 ip:{time}"));
        scene.answer_at(time + 20_000, Conn::from(1), ":1\r\n");
    }
    assert_eq!(blamed(first_in_line(scene, "FCALL limit 1 ip:0", 50)), [SERVER, "FCALL"]);
}

#[test]
fn a_small_write_that_is_new_takes_no_blame_from_a_script_in_its_pipeline() {
    let mut scene = around_a_gap("FCALL limit 1 ip:#");
    scene.ask(1000, Conn::from(9), "INCR n");
    scene.answer_at(1_300_000_000 - 50_000, Conn::from(9), ":1\r\n");
    assert_eq!(blamed(first_in_line(scene, "FCALL limit 1 ip:0", 50)), ["FCALL", SERVER]);
}

#[test]
fn a_culprit_is_blamed_although_its_large_reply_fills_its_window() {
    let mut scene = around_a_gap("SMEMBERS small:#");
    scene.ask(1000, Conn::from(9), "SMEMBERS big");
    scene.answer(1300, Conn::from(9), &format!("*2\r\n$200000\r\n{}\r\n", "v".repeat(200_000)));
    scene.stop_reading(1301, 50, Conn::from(9));
    scene.answer(1360, Conn::from(9), ":1\r\n");
    for conn in (0..3).map(|port| Conn { port, ..Conn::from(2) }) {
        scene.ask(1010, conn, "GET victim");
        scene.answer(1301, conn, "_\r\n");
    }
    assert_eq!(blamed(scene), ["SMEMBERS"]);
}

#[test]
fn the_long_turns_of_a_full_server_stand_under_its_costly_command() {
    let crowd =
        Clients { connections: 100, rate: 1e9, call: |random| (format!("SINTER fans:{}", random.u8(..20)), 2000) };
    let found =
        findings(Simulation { millis: 4000, ..Simulation::of(&[crowd, Clients { rate: 200.0, ..GETS }]) }.scene());
    assert_eq!(found[0].0, "costly-command SINTER");
    assert!(found[1..].iter().all(|(_, it)| it["caused_by"]["kind"] == "costly-command"), "{found:?}");
}

#[test]
fn a_culprit_is_found_although_its_reply_ends_long_after_or_never() {
    for last_byte in [Some(1320), Some(4000), None] {
        let mut scene = around_a_gap("PING");
        (2000..5000).step_by(5).for_each(|time| scene.call(time, Conn::from(1), &format!("GET user:{time}"), ":1\r\n"));
        scene.ask(1000, Conn::from(9), "SMEMBERS big");
        scene.answer(1300, Conn::from(9), &format!("*2\r\n$200000\r\n{}\r\n", "v".repeat(200_000)));
        last_byte.into_iter().for_each(|time| scene.answer(time, Conn::from(9), ":1\r\n"));
        for conn in (0..3).map(|port| Conn { port, ..Conn::from(2) }) {
            scene.ask(1010, conn, "GET victim");
            scene.answer(1301, conn, "_\r\n");
        }
        assert_eq!(only_finding(scene, "stall SMEMBERS")["clients"][0], "10.0.1.9");
    }
}

#[test]
fn a_script_that_makes_others_fail_is_one_stall_with_the_errors_under_it() {
    for is_answered in [true, false] {
        let mut scene = Scene::default();
        (0..1000)
            .step_by(5)
            .for_each(|time| scene.call(time, Conn::from(1), &format!("FCALL f 1 user:{time}"), ":1\r\n"));
        scene.ask(1000, Conn::from(9), "FCALL f 1 user:0");
        for time in (3000..4000).step_by(50) {
            scene.ask(if time == 3000 { 1010 } else { time - 40 }, Conn::from(1), "GET victim");
            scene.answer(time, Conn::from(1), "-BUSY text\r\n");
        }
        if is_answered {
            scene.answer(4000, Conn::from(9), ":1\r\n");
        }
        let found = findings(scene);
        assert_eq!(found.iter().map(|it| &it.0).collect::<Vec<_>>(), ["stall FCALL", "errors BUSY"]);
        let stall = &found[0].1;
        assert!(
            stall["severity"] == "critical"
                && stall["figures"]["stalls"] == 1
                && stall["effects"][0]["kind"] == "errors"
        );
        assert!(
            stall["figures"]["longest_us"].as_u64() >= Some(2_950_000) && stall["figures"]["victims"] == 20,
            "{stall}"
        );
        assert!(stall["figures"]["lost_us"].as_u64().unwrap().abs_diff(1_990_000 + 19 * 40_000) < 1000, "{stall}");
    }
}

#[test]
fn a_pause_is_blamed_for_the_writes_that_it_holds_while_reads_go_on() {
    let pausing = |writers: u16| {
        let mut scene = Scene::with_background(3000, 400);
        scene.call(1000, Conn::from(9), "CLIENT PAUSE 800 WRITE", "+OK\r\n");
        for conn in (0..writers).map(|port| Conn { port, ..Conn::from(2) }) {
            scene.ask(1100, conn, "SET k v");
            scene.answer(1850, conn, "+OK\r\n");
        }
        scene
    };
    let found = only_finding(pausing(2), "stall CLIENT PAUSE");
    assert!(found["clients"][0] == "10.0.1.9" && found["figures"]["lost_us"] == 1_500_000, "{found}");
    assert_eq!(findings_in(pausing(0)), [""; 0]);
}

#[test]
fn one_connection_shows_a_freeze_unless_its_requests_had_another_reason_to_wait() {
    let pipelining = |first: &str, is_stuck: bool| {
        let mut scene = around_a_gap("PING");
        scene.ask(1000, Conn::from(1), first);
        (1..10).for_each(|id| scene.ask(1000 + 10 * id, Conn::from(1), "GET victim"));
        if is_stuck {
            scene.stop_reading(1001, 298, Conn::from(1));
        }
        scene.answer(1300, Conn::from(1), &"_\r\n".repeat(10));
        findings_in(scene).concat()
    };
    assert_eq!([pipelining("GET a", false), pipelining("BLPOP a 1", false), pipelining("GET a", true)], [HOST, "", ""]);
}

#[test]
fn a_client_that_was_stuck_earlier_can_be_the_culprit() {
    let mut scene = waiting("KEYS *", 300, 4);
    scene.call(100, Conn::from(9), "PING", "+PONG\r\n");
    scene.stop_reading(200, 20, Conn::from(9));
    only_finding(scene, "stall KEYS");
}

#[test]
fn a_transaction_s_one_slow_command_is_named() {
    let mut scene = around_a_gap("PING");
    ["MULTI", "GET a", "DEL big", "EXEC"].into_iter().for_each(|line| scene.ask(1000, Conn::from(9), line));
    scene.answer(1300, Conn::from(9), "+OK\r\n+QUEUED\r\n+QUEUED\r\n*2\r\n_\r\n:1\r\n");
    scene.ask(1010, Conn::from(2), "GET victim");
    scene.answer(1301, Conn::from(2), "_\r\n");
    assert_eq!(only_finding(scene, "stall DEL")["actions"][0], "unlink");
}

#[test]
fn a_script_is_not_blamed_because_the_capture_has_only_begun() {
    let mut scene = Scene::default();
    (0..10).for_each(|id| scene.ask(10 * id, Conn::from(1), &format!("FCALL limit 1 ip:{id}")));
    scene.answer(300, Conn::from(1), &":1\r\n".repeat(10));
    (301..600).for_each(|time| scene.call(time, Conn::from(1), &format!("FCALL limit 1 ip:{time}"), ":1\r\n"));
    only_finding(scene, HOST);
}

/// A second of steady load, and then requests on so many connections that are never answered. Another server goes on.
fn hanging(first: &str, others: u16) -> Scene {
    let mut scene = Scene::with_background(1000, 400);
    scene.ask(1000, Conn::from(9), first);
    (0..others).for_each(|port| scene.ask(1010, Conn { port, ..Conn::from(2) }, "GET victim"));
    let server = crate::decode::Endpoint::parse("10.0.0.2:6379").unwrap();
    (0..5000).step_by(100).for_each(|time| scene.call(time, Conn { server, ..Conn::from(1) }, "PING", "+PONG\r\n"));
    scene
}

#[test]
fn a_stall_that_never_ends_is_found() {
    let found = only_finding(hanging("GET first", 3), HOST);
    assert!(found["severity"] == "critical" && found["figures"]["goes_on"] == true, "{found}");
    assert_eq!(only_finding(hanging("KEYS *", 3), "stall KEYS")["clients"][0], "10.0.1.9");
    assert_eq!(findings_in(hanging("BLPOP jobs 0", 2)), [""; 0]);
}

#[test]
fn a_long_stall_is_one_when_it_has_ended() {
    for (first, title) in [("GET first", HOST), ("DEL big", "stall DEL")] {
        let mut scene = hanging(first, 3);
        scene.answer(4000, Conn::from(9), "_\r\n");
        (0..3).for_each(|port| scene.answer(4001, Conn { port, ..Conn::from(2) }, "_\r\n"));
        let figures = only_finding(scene, title)["figures"].take();
        assert!(figures["stalls"] == 1 && figures["goes_on"] == false && figures["total_us"] == 3_000_000, "{figures}");
    }
}
