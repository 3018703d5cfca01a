//! Late starts and lost packets, with complete captures as the truth. `--nocapture` prints the measured shares.

use crate::lab::client::request;
use crate::lab::pcap::{CLIENT, ETHERNET, Frame, SERVER, Script, pcap};
use crate::run::{brief, decode, fixture_frames, notes, report, row, stdout, trace, with_input};
use resptap::decode::session::{Exchange, Grade};
use std::collections::{HashMap, HashSet};

#[derive(Default)]
struct Score {
    found: usize,
    paired: usize,
    wrong: usize,
}

struct Truth {
    requests: HashSet<String>,
    /// Each request, with its time, has these replies; equal requests can share a packet.
    replies: HashMap<(String, i64), Vec<(u64, i64)>>,
}

fn name(exchange: &Exchange) -> String {
    let keys = exchange.keys().map(|key| format!(" {}", key.name.escape_ascii()));
    exchange.request.command.name.clone() + &keys.collect::<String>()
}

impl Truth {
    fn of(frames: &[Frame]) -> Truth {
        let (exchanges, mut replies) = (decode(frames).0, HashMap::<_, Vec<_>>::new());
        for exchange in &exchanges {
            assert_eq!(exchange.grade, Grade::Exact);
            let answer = exchange.answer.unwrap();
            replies.entry((name(exchange), exchange.request.time)).or_default().push((answer.bytes, answer.time));
        }
        Truth { requests: exchanges.iter().map(name).collect(), replies }
    }

    fn judge<'a>(&self, frames: impl IntoIterator<Item = &'a Frame>, score: &mut Score) {
        for exchange in decode(frames).0.iter().filter(|exchange| !exchange.request.keys_lost) {
            assert!(self.requests.contains(&name(exchange)), "{} was never sent", name(exchange));
            score.found += 1;
            let Some(answer) = exchange.answer.filter(|_| exchange.request.sent.is_some()) else { continue };
            let is_right = self
                .replies
                .get(&(name(exchange), exchange.request.time))
                .is_some_and(|replies| replies.contains(&(answer.bytes, answer.time)));
            assert!(is_right || exchange.grade != Grade::Exact, "an exact pair is wrong: {exchange:?}");
            score.paired += 1;
            score.wrong += usize::from(!is_right);
        }
    }
}

/// Each trial must pair at least `least_paired` of the requests it finds, and at most `most_wrong` of those wrongly.
fn sweep(fixture: &str, least_paired: [f64; 3], most_wrong: f64) {
    let frames = fixture_frames(fixture);
    let (truth, mut scores) = (Truth::of(&frames), [(); 3].map(|()| Score::default()));
    for index in 0..frames.len() {
        // Without the last packets, because an orderly close would settle what a real capture's end does not.
        truth.judge(frames[..frames.len() - 20].iter().skip(index), &mut scores[0]);
        truth.judge(frames[..index].iter().chain(&frames[index + 1..]), &mut scores[1]);
        let mut random = fastrand::Rng::with_seed(index as u64);
        truth.judge(frames.iter().filter(|_| random.u8(..50) > 0), &mut scores[2]);
    }
    let shares =
        scores.map(|score| (score.paired as f64 / score.found as f64, score.wrong as f64 / score.paired as f64));
    println!(
        "| {fixture} | {} |",
        shares.map(|(paired, wrong)| format!("{:.1}% | {:.3}%", 100.0 * paired, 100.0 * wrong)).join(" | ")
    );
    for ((paired, wrong), least_paired) in shares.into_iter().zip(least_paired) {
        assert!(paired >= least_paired && wrong <= most_wrong, "{paired} paired, {wrong} wrongly");
    }
}

#[test]
fn a_client_that_waits_for_its_replies() {
    sweep("lockstep", [0.98, 0.99, 0.9], 0.0);
}

#[test]
fn a_multiplexing_client() {
    sweep("multiplexed", [0.95, 0.98, 0.8], 0.001);
}

#[test]
fn a_saturated_client() {
    sweep("saturated", [0.9, 0.95, 0.6], 0.001);
}

#[test]
fn a_saturated_client_whose_replies_all_look_alike() {
    sweep("saturated-uniform", [0.9, 0.95, 0.5], 0.001);
}

#[test]
fn a_gap_inside_a_value_costs_nothing() {
    let (mut script, value) = (Script::redis(), "v".repeat(5000));
    script
        .call(&format!("SET a {value}"), "+OK\r\n")
        .call("GET a", format!("$5000\r\n{value}\r\n"))
        .call("GET b", "$-1\r\n");
    let whole = trace(&script.pcap());
    script.frames.remove(11);
    script.frames.remove(4);
    assert_eq!(trace(&script.pcap()), whole);
    assert_eq!(report(&script.pcap())["quality"]["missing_bytes"], 2 * 1448);
}

#[test]
fn commands_inside_a_value_never_count() {
    let commands = request("GET decoy").repeat(400);
    for value in [commands.clone(), [b"text\r\n", &commands[..], b"more"].concat()] {
        for lost in 5..12 {
            let mut script = Script::redis();
            script
                .call("GET before", "$-1\r\n")
                .send(CLIENT, crate::lab::client::encode([&b"SET"[..], b"log", &value]));
            script.send(SERVER, "+OK\r\n").call("GET after", "$-1\r\n").close();
            script.frames.drain(5..=lost);
            assert_eq!(brief(&script.pcap()), ["GET before: miss 5", "GET after: miss 5"], "up to packet {lost} lost");
        }
    }
}

#[test]
fn what_is_lost_is_unknown_and_not_zero() {
    let mut script = Script::redis();
    script.call("GET a", "$1\r\nx\r\n").call("GET unanswered", "$3\r\nxyz\r\n").lose(1).call("GET b", "$2\r\nxy\r\n");
    script.send(CLIENT, request("SELECT 5")).lose(1).send(SERVER, "+OK\r\n").call("GET c", "$-1\r\n").close();
    assert_eq!(
        brief(&script.pcap()),
        ["GET a: hit 7", "GET unanswered: unknown null", "GET b: hit 8", "GET c: miss 5"]
    );
    assert!(trace(&script.pcap())[3]["db"].is_null());
    let report = report(&script.pcap());
    let key = row(&report["keys"], "key", "unanswered");
    assert!(
        key["count"] == 1 && ["reply_bytes", "latency_us", "misses", "errors"].iter().all(|field| key[field].is_null()),
        "{key}"
    );
    assert_eq!(report["quality"]["exchanges"], serde_json::json!({"exact": 1, "inferred": 2, "unpaired": 1}));
    assert!(notes(&report).contains("larger buffer"));
}

#[test]
fn a_short_snap_length_and_one_direction_get_their_advice() {
    let frames = fixture_frames("lockstep");
    let (truth, mut score) = (Truth::of(&frames), Score::default());
    let cut: Vec<_> = frames
        .iter()
        .map(|frame| Frame { data: frame.data[..frame.data.len().min(256)].to_vec(), ..frame.clone() })
        .collect();
    let (exchanges, _) = decode(&cut);
    assert!(exchanges.iter().all(|it| it.request.keys_lost || truth.requests.contains(&name(it))));
    truth.judge(&cut, &mut score);
    assert!(score.paired > 120 && score.wrong == 0, "{} paired, {} wrong", score.paired, score.wrong);
    assert!(notes(&report(&pcap(ETHERNET, &cut))).contains("-s 0"));

    let requests: Vec<_> =
        frames.iter().filter(|frame| frame.data[36..38] == 6379_u16.to_be_bytes()).cloned().collect();
    let one_way = report(&pcap(ETHERNET, &requests));
    assert_eq!(one_way["totals"]["commands"], decode(&frames).0.len());
    assert!(one_way["totals"]["reply_bytes"].is_null() && notes(&one_way).contains("one direction"));
}

#[test]
fn a_joined_connection_has_the_right_server_whoever_speaks_first() {
    for (client, server) in [("10.0.0.7:50000", "10.0.0.1:7000"), ("10.0.0.7:1025", "10.0.0.1:61000")] {
        let mut script = Script::joined(client, server);
        script.send(SERVER, "*2\r\n$3\r\nget\r\n$6\r\nsecret\r\n");
        for _ in 0..5 {
            script.call("GET a", "$1\r\nx\r\n");
        }
        assert_eq!(brief(&script.pcap()), ["GET a: hit 7"; 5]);
        assert_eq!(trace(&script.pcap())[0]["server"], server);
    }
}

#[test]
fn replies_that_look_like_commands_never_swap_the_sides() {
    let array = |line| String::from_utf8(request(line)).unwrap();
    let (write, read, nested) = (array("SET canary x"), array("GET canary"), format!("*1\r\n{}", array("GET canary")));
    let dialogues: [&[(&str, &str)]; 6] = [
        &[("SMEMBERS list", &array("canary.example app.js"))],
        &[("LRANGE list 0 -1", &write)],
        &[("HVALS list", &read)],
        &[("EVAL s 1 list", &nested)],
        &[("SMEMBERS list", &array("KEYS canary")), ("LLEN list", ":2\r\n")],
        &[("HKEYS list", &read), ("HVALS list", &array("a b")), ("HVALS list", &read), ("GRAPH.QUERY g q", "+OK\r\n")],
    ];
    for (dialogue, port) in dialogues.into_iter().flat_map(|dialogue| [(dialogue, 45_000), (dialogue, 7000)]) {
        let mut script = Script::joined("10.0.0.7:40000", &format!("10.0.0.1:{port}"));
        for (line, reply) in dialogue.iter().cycle().take(12) {
            script.call(line, reply);
        }
        for start in 0..4 {
            let report = report(&pcap(ETHERNET, &script.frames[start..]));
            assert_eq!(report["servers"][0]["address"], format!("10.0.0.1:{port}"), "{dialogue:?} from {start}");
            assert_eq!(report["totals"]["commands"], 12 - start.div_ceil(2), "{dialogue:?} from {start}");
            assert!(!report.to_string().contains("canary"), "{dialogue:?} from {start}");
        }
    }
}

#[test]
fn a_dialogue_that_reads_both_ways_is_not_decoded() {
    let mut script = Script::joined("10.0.0.7:40000", "10.0.0.1:45000");
    for _ in 0..12 {
        script.call("LRANGE list 0 -1", request("SMEMBERS canary"));
    }
    let unsure = report(&script.pcap());
    assert!(unsure["totals"]["commands"] == 0 && notes(&unsure).contains("--port"), "{}", notes(&unsure));
    let mut usual = Script::joined("10.0.0.7:40000", "10.0.0.1:7001");
    assert_eq!(trace(&usual.call("HGETALL a", request("type canary")).pcap())[0]["command"], "HGETALL");
    let told = stdout(with_input("analyze - --port 45000", &script.pcap()));
    assert!(told.contains("LRANGE") && !told.contains("canary"));
}

#[test]
fn joined_subscribers_monitors_and_workers_are_understood() {
    let joined = || Script::joined("10.0.0.7:50000", "10.0.0.1:6379");
    let (mut subscriber, mut monitor, mut worker) = (joined(), joined(), joined());
    let message = "*3\r\n$7\r\nmessage\r\n$4\r\nnews\r\n$2\r\nhi\r\n";
    subscriber
        .send(SERVER, message)
        .wait(300)
        .call("PING", format!("{message}*2\r\n$4\r\npong\r\n$0\r\n\r\n"))
        .send(SERVER, message);
    assert_eq!(brief(&subscriber.pcap()), ["PING: ok 20"]);
    assert_eq!(report(&subscriber.pcap())["quality"]["pushes"], 3);
    monitor.send(SERVER, "+1700000000.000001 [0 10.0.0.8:1] \"get\" \"a\"\r\n".repeat(3));
    assert_eq!([&report(&monitor.pcap())["quality"]["pushes"], &report(&monitor.pcap())["totals"]["commands"]], [3, 0]);
    for _ in 0..3 {
        worker.send(CLIENT, request("BLPOP jobs 30")).packet(SERVER, "A", b"").wait(30_000).send(SERVER, "*-1\r\n");
    }
    assert_eq!(brief(&worker.wait(300).close().pcap()), ["BLPOP jobs: empty 5"; 3]);
}

#[test]
fn a_reply_that_ends_where_the_snap_length_cuts_proves_nothing() {
    let mut script = Script::redis();
    script.call("GET first", "$-1\r\n").call("GET second", "$-1\r\n").send(CLIENT, request("GET lost")).lose(1);
    script.send(CLIENT, request("GET seen")).send(SERVER, "$4\r\nlost\r\n$2\r\nit\r\n");
    let last = &mut script.frames.last_mut().unwrap().data;
    last.truncate(last.len() - 8);
    assert_eq!(brief(&script.pcap())[2], "GET seen: unknown null");
}

#[test]
fn replies_that_cannot_be_paired_still_count_in_bytes() {
    use crate::lab::pcap::{CLIENT, SERVER, Script};
    let reply = format!("$1000\r\n{}\r\n", "v".repeat(1000));
    // Joined late, with fifty replies owed throughout. Every other request of the second is for another pattern.
    for (other, of_pattern) in [("page", Some(3000 * reply.len() as u64)), ("user", None)] {
        let mut script = Script::joined("10.0.0.7:50000", "10.0.0.1:6379");
        for id in 0..3050 {
            let key = format!("{}:{id}", if id % 2 == 0 { "page" } else { other });
            script.send(CLIENT, crate::lab::client::request(&format!("GET {key}"))).wait(1);
            if id >= 50 {
                script.send(SERVER, &reply);
            }
        }
        let report = crate::run::report(&script.pcap());
        for row in [&report["totals"], &report["servers"][0], &report["clients"][0], &report["commands"][0]] {
            assert_eq!(row["reply_bytes"], 3000 * reply.len(), "{row}");
        }
        assert!(report["quality"]["unattributed_bytes"].as_u64() > Some(0));
        assert_eq!(
            report["patterns"][0]["reply_bytes"].as_u64().filter(|&it| it == 3000 * reply.len() as u64),
            of_pattern
        );
    }
}
