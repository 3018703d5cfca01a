//! Short dialogues for each rule. `tests/suite/loss.rs` measures the whole on real captures.

use crate::decode::session::Event;
use crate::decode::session::testing::{Dialogue, told};

const GREETED: &str = "> PING | < +PONG |";
/// A client that has always waited has lost a reply, and is paired again.
const RECOVERED: &str = "> GET a | < 1 | > GET b | x< 2 | > GET c | < 3 | wait 300 |";

/// Each case is a script, and what it must give after what `start` gives.
#[track_caller]
fn check(start: &str, cases: &[(&str, &str)]) {
    let before = told(start).replace("/ PING", "PING");
    for (script, expected) in cases {
        let whole = told(&format!("{start}{script}")).replace("/ PING", "PING");
        assert_eq!(whole.strip_prefix(&before).map(str::trim), Some(*expected), "{script}: {whole}");
    }
}

#[test]
fn replies_answer_the_oldest_request_whatever_their_type() {
    check(
        "",
        &[
            ("> GET a; GET b | < 1 | >> GET c | < 2; 3", "a=1 b=2 c=3"),
            ("> GET a; INCR b; SET c 1 | < :1; -ERR; +OK", "a=4B b=error c=5B"),
            ("> GET a | < 1 | > GET b", "a=1 / b?"),
            ("> GET a | < 1 | > GET b; GET c | quit", "a=1 gave-up:0ms / b= c="),
            ("> MULTI; GET a | < +OK; +QUEUED | > EXEC | quit", "MULTI=5B gave-up:0ms / a? EXEC?"),
            ("> MULTI; GET a | < +OK; +QUEUED | quit", "MULTI=5B / a=9B"),
            (
                "> MULTI; GET a; MGET b c; EXEC | < +OK; +QUEUED; +QUEUED; *2 $1 v *2 $2 vv $-1",
                "MULTI=5B a=16B b=26B EXEC=4B",
            ),
            ("> GET a | < 1 | x> GET b | > GET c | quit", "a=1 / c?"),
        ],
    );
}

#[test]
fn an_error_that_comes_before_its_request_answers_nothing() {
    check(
        GREETED,
        &[
            ("< -ERR~max~number~of~clients~reached", "refused stray:36"),
            ("> GET a | << -ERR~x | < 1", "a=1 / stray:8"),
            ("> GET a | << 1", "a=1"),
            ("< -DENIED~x | < 1", "refused stray:18"),
        ],
    );
}

#[test]
fn a_client_gives_up_only_on_a_request_that_was_owed_a_prompt_reply() {
    check(
        GREETED,
        &[
            ("> GET a | wait 50 | quit", "/ gave-up:50ms / a="),
            ("> BLPOP a 0 | wait 50 | quit", "/ / a="),
            ("> CLIENT REPLY OFF; GET a | wait 50 | quit", "/ / REPLY= a="),
            ("> GET a | x< 1 | > GET b | wait 50 | quit", "/ / a? b?"),
        ],
    );
}

#[test]
fn client_reply_silences_requests() {
    check(
        GREETED,
        &[
            ("> CLIENT REPLY OFF; GET a; CLIENT REPLY ON; GET b | < +OK; 2", "REPLY= a= REPLY=5B b=2"),
            ("> CLIENT REPLY SKIP; GET a; GET b | < 2", "REPLY= a= b=2"),
            ("> CLIENT REPLY SKIP; ; GET b | < 2", "REPLY= b=2"),
            ("> CLIENT REPLY SKIP; CLIENT REPLY ON; GET b | < +OK; 2", "REPLY= REPLY=5B b=2"),
            ("> CLIENT REPLY SKIP; CLIENT REPLY SKIP; GET a; GET b | < 2", "REPLY= REPLY= a= b=2"),
            ("> CLIENT REPLY SKIP; GET a; GET b | < -WRONGTYPE", "REPLY= a= b=error"),
            ("> CLIENT REPLY SKIP; ; GET b | < -WRONGTYPE", "REPLY= b=error"),
            ("> CLIENT REPLY OFF; GET a; RESET; GET b | < +RESET; 2", "REPLY= a= RESET=8B b=2"),
            ("> CLIENT REPLY OFF; GET a | wait 199 | wait 2 | > GET b | wait 300", "/ REPLY= a= / b="),
            ("> CLIENT REPLY SKIP | wait 300 | > GET a | wait 300", "/ REPLY= a="),
            (
                "> CLIENT REPLY OFF; GET a | wait 300 | x> CLIENT REPLY ON | < +OK | > GET b | < 2 | wait 300 | > GET c | < 3",
                "REPLY= a= / b~2 / c~3 / stray:5",
            ),
        ],
    );
}

#[test]
fn a_refused_client_reply_silences_nothing() {
    check(
        GREETED,
        &[
            ("> CLIENT REPLY OFF; GET a | < -NOPERM; 1", "REPLY=error a=1"),
            ("> CLIENT REPLY SKIP; GET a; GET b | < -NOAUTH; 1; 2", "REPLY=error a=1 b=2"),
            ("> CLIENT REPLY SKIP; GET a | < -ERR; 1", "REPLY=error a=1"),
            ("> CLIENT REPLY SKIP; | < -ERR", "REPLY=error"),
        ],
    );
}

#[test]
fn confirmations_answer_a_subscription_together_and_deliveries_answer_nothing() {
    check(
        "",
        &[
            (
                "> SUBSCRIBE a b; PING | < @subscribe:1 | < @message; @subscribe:2; +PONG",
                "SUBSCRIBE=60B PING=7B / pushes:1 pushed:31",
            ),
            (
                "> SUBSCRIBE a b | < @subscribe:1; @subscribe:2 | > UNSUBSCRIBE; PING | < @unsubscribe:1; @unsubscribe:0; +PONG",
                "SUBSCRIBE=60B UNSUBSCRIBE=66B PING=7B",
            ),
            (
                "> SUBSCRIBE a | < @subscribe:1 | < @unsubscribe:0 | < @message",
                "SUBSCRIBE=30B / stray:31 pushes:1 pushed:33",
            ),
            ("> LRANGE a 0 2 | < @message", "a=31B"),
            (
                "> SUBSCRIBE a | < @subscribe:1 | > LRANGE b 0 2 | << @message | < @message",
                "SUBSCRIBE=30B b=31B / pushes:1 pushed:31",
            ),
            ("> SUBSCRIBE a | < @subscribe:1 | > EVAL x 0 | < @message", "SUBSCRIBE=30B EVAL=31B"),
            (
                "> SUBSCRIBE a | < @subscribe:1 | > PING | < @message; +PONG",
                "SUBSCRIBE=30B PING=7B / pushes:1 pushed:31",
            ),
            ("> GET a | < >2 $10 invalidate *1 $1 a; 1", "a=1 / pushes:1 pushed:32"),
            ("> MONITOR | < +OK | < +1700000000.000001~[0~lua]~\"get\"", "MONITOR=5B / pushes:1 pushed:34"),
            ("> EVAL x 0 | < +1700000000.000001~[0~lua]~\"get\"", "EVAL=34B"),
            ("> SUBSCRIBE a b | < @subscribe:1 | x< @subscribe:2", "/ SUBSCRIBE? stray:30"),
            ("join | > GET a; SUBSCRIBE b | < @subscribe:1 | > PING | < +PONG", "a? SUBSCRIBE~30B PING~7B"),
        ],
    );
}

#[test]
fn after_a_loss_a_client_that_always_waited_is_paired_by_one_round() {
    check(
        "",
        &[
            ("> GET a | < 1 | > GET b | x< 2 | > GET c | < 3 | > GET d | < 4", "a=1 / b? c~3 d~4"),
            ("> GET a | < 1 | x> GET b | < 2 | > GET c | < 3 | > GET d | < 4", "a=1 / c~3 d~4 stray:8"),
            ("> GET a | < 1 | > GET b; GET c | x< 2 | < 3 | > GET d | < 4", "a=1 / b? c~3 d~4"),
            ("> GET a | < 1 | > GET b | x> GET c | >> GET d | < 2; 3; 4", "a=1 b=2 / d~4 stray:9"),
            (
                "> GET a | < 1 | > GET b | x< 2 | > GET c | < 3 | x> GET d | < 4 | > GET e | < 5",
                "a=1 b? c~3 / e~5 stray:10",
            ),
            (
                "> GET a | < 1 | > GET b | x< 2 | > MGET c d | x< *2 $1 v | < 4 | > GET e | < 5",
                "a=1 / b? c? e~5 stray:10",
            ),
            ("> GET a | < 1 | > GET b | < &junk | > GET c | < 3", "a=1 / b? c~3 stray:7"),
        ],
    );
}

#[test]
fn without_history_it_takes_three_rounds_or_silence() {
    check(
        "",
        &[
            ("join | > GET a | < 1 | > GET b | < 2", "/ a~1 b~2"),
            ("join | > GET a | < 1 | > GET b | < 2 | > GET c | < 3", "/ a~1 b~2 c~3"),
            ("join | > GET a | < 1 | > GET b | < 2 | wait 199 | wait 2", "/ a~1 b~2"),
            ("join | > GET a | < 1 | > GET b | < 2 | quit", "/ a~1 b~2"),
            ("join | > GET a | < 1 | > GET b | < 2 | > BLPOP c 0 | wait 300", "a~1 b~2 / / c?"),
            (
                "join | > GET a | < 1 | > GET b | < 2 | > GET c | wait 300 | wait 800 | wait 1000",
                "/ / a? b? c? / / stray:15",
            ),
            (
                "join | > GET a | < 1 | wait 100 | > GET b | < 2 | > GET c | < 3 | > GET d | wait 800 | wait 101",
                "/ a~1 b~2 c~3 / / / d?",
            ),
        ],
    );
}

#[test]
fn a_request_is_not_held_for_ever() {
    check(
        "",
        &[
            ("> GET a | wait 999 | wait 2", "a?"),
            ("> GET a | < 1 | > GET b | x< 2 | > GET c | wait 9999 | wait 2", "a=1 / b? c?"),
            ("> GET a | < 1 | > GET b | x< 2 | > BLPOP c 0 | wait 10001", "a=1 b? / / c?"),
            ("> GET a | < 1 | > GET b | x< 2 | wait 5000 | > GET c | wait 5001", "a=1 / b? / / c?"),
            ("> GET a | < 1 | > GET b | x< 2 | > GET c | wait 900 | < 3 | wait 300", "a=1 / b? c~3"),
            ("> GET a | < 1 | > GET b | wait 60000 | < 2", "a=1 / b=2"),
        ],
    );
}

#[test]
fn a_pair_that_cannot_be_is_corrected() {
    check(
        RECOVERED,
        &[
            ("> GET d | < :4 | > GET e | < 5 | wait 300", "/ / / d? e? stray:15 corrections:1"),
            ("> GET d | << 4 | < 5 | wait 300", "/ d~5 / / stray:10 corrections:1"),
            ("> GET d | < 4 | > GET e; GET f | < 5 | > GET g | < 6; 7", "/ d~4 e~5 f~6 g~7"),
            ("> MGET d e | < *1 $1 v | wait 300", "/ / / d? stray:11 corrections:1"),
            ("> MGET d e | < *2 $1 v $1 v", "/ d~18B"),
            ("> SET d 1 | < 4 | wait 300", "/ / / d? stray:10 corrections:1"),
            ("> SET d 1 GET | < 4 | wait 300", "/ d~10B"),
        ],
    );
}

fn times(count: usize, steps: &str) -> String {
    format!("{steps} |").repeat(count)
}

/// How many requests were paired by inference and how many not at all, before the capture's end and with it.
fn tally(script: &str) -> [[usize; 2]; 2] {
    let whole = told(script);
    let before_end = told(&format!("{script} | wait 0"));
    let early = before_end.rsplit_once("/ /").map_or(&before_end[..], |parts| parts.0);
    [early, &whole].map(|text| ['~', '?'].map(|grade| text.matches(grade).count()))
}

#[test]
fn a_search_that_can_wait_takes_eight_rounds() {
    assert_eq!(tally(&format!("join | {}", times(7, "> GET a | < 1"))), [[0, 0], [7, 0]]);
    assert_eq!(tally(&format!("join | {}", times(8, "> GET a | < 1"))), [[8, 0], [8, 0]]);
}

#[test]
fn the_more_often_the_server_was_behind_the_more_rounds_it_takes() {
    let rounds_needed = |calm: usize, behind: usize| {
        let history = times(calm, "> GET a | < 1") + &times(behind, "> GET a; GET a | < 1 | > GET a | < 1; 1");
        let script = |rounds| format!("{history} > GET a | x< 1 | {}", times(rounds, "> GET a | < 1"));
        (1..40).find(|&rounds| tally(&script(rounds))[1][0] > 0)
    };
    assert_eq!(
        [(10, 0), (2000, 1), (100, 1), (10, 10), (0, 30)].map(|(calm, behind)| rounds_needed(calm, behind)),
        [1, 2, 3, 9, 14].map(Some)
    );
}

/// The client always has three requests open, so the server never answers all that it has. Key `k1` gets one byte.
fn saturated(count: usize, is_counter: impl Fn(usize) -> bool) -> String {
    let request = |index| if is_counter(index) { "INCR n".into() } else { format!("GET k{}", index % 9 + 1) };
    let reply = |index| if is_counter(index) { ":1".into() } else { (index % 9 + 1).to_string() };
    (0..count).map(|index| format!("> {} | < {} |", request(index + 3), reply(index))).collect()
}

#[test]
fn types_alone_place_the_replies_of_a_client_that_never_waits() {
    let script = format!("join | {}", saturated(130, |index| fastrand::Rng::with_seed(index as u64).bool()));
    assert_eq!(tally(&script), [[122, 5], [122, 8]]);
    let is_right =
        |word: &str| word.strip_prefix('k').and_then(|it| it.split_once('~')).is_none_or(|(key, reply)| key == reply);
    assert!(told(&script).split(' ').all(is_right));
}

#[test]
fn replies_that_fit_no_request_are_given_up_as_they_come() {
    let [[paired, given_up], _] = tally(&format!("join | {}", times(300, "> GET a | < :1")));
    assert!(paired == 0 && given_up >= 300 - 32 - 65, "{given_up}");
}

#[test]
fn a_value_that_holds_commands_is_taken_back() {
    check(
        RECOVERED,
        &[
            ("x> SET d | >> GET fake; | < +OK | > GET e | < 5 | wait 300", "/ e~5 / / stray:5"),
            ("x> SET d | >> GET fake | << +OK | >> | > GET e | < 5 | wait 300", "/ e~5 / / stray:5"),
        ],
    );
}

#[test]
fn a_queue_counts_its_memory_gives_it_back_and_has_a_limit() {
    let footprint = |script: &str| Dialogue::play(&format!("{GREETED} > GET a | < 1 | {script}")).footprint();
    let [short, long] =
        [1, 1000].map(|length| format!("> {}|", vec![format!("GET {}", "k".repeat(length)); 1000].join(";")));
    let replies = format!("< {}", ["1"; 1000].join(";"));
    assert!((100_000..500_000).contains(&footprint(&short)));
    assert!((1_000_000..1_200_000).contains(&(footprint(&long) - footprint(&short))));
    assert!(footprint(&format!("{long} {replies}")) < footprint(&short) / 3);
    let searching = footprint(&format!("x< 1 | {short} < {}", ["1"; 30].join(";"))) - footprint(&short);
    assert!((3000..20_000).contains(&searching), "{searching}");

    let flood = |count| {
        Dialogue::play(&format!("{GREETED} > {}", vec!["PING"; count].join(";"))).end().quality.limits_passed.len()
    };
    assert_eq!([1 << 18, (1 << 18) + 1].map(flood), [0, 1]);
}

#[test]
fn a_subscription_is_answered_when_its_first_confirmation_comes() {
    let events = Dialogue::play("> SUBSCRIBE a b | < @subscribe:1 | wait 50 | < @subscribe:2").end().events;
    assert!(matches!(&events[1], Event::Exchange(it) if it.latency_us() == Some(10)), "{events:?}");
}

#[test]
fn a_correction_makes_the_next_search_take_more_rounds() {
    let rounds_needed = |history: &str| {
        let start = format!("{} {RECOVERED} {history} > GET a | x< 1 |", times(60, "> GET a | < 1"));
        (1..40).find(|&rounds| told(&format!("{start} {}", times(rounds, "> GET z | < 1"))).contains("z~"))
    };
    let corrected = "> GET d | << 4 | < 5 | wait 300 |";
    assert_eq!([rounds_needed(""), rounds_needed(corrected)], [Some(1), Some(14)]);
}

#[test]
fn exchanges_that_are_all_a_connection_shows_are_paired_at_the_end() {
    for (script, expected) in [
        ("join | > GET a | < 1", "/ a~1"),
        ("join | > GET a | < -NOAUTH~no | > GET b | < 2 | > GET c", "/ a~error b~2 c?"),
        ("join | > GET a | >> GET b | < 1", "/ a? b? stray:7"),
    ] {
        assert_eq!(told(script), expected, "{script}");
    }
}

#[test]
fn a_bare_unsubscribe_after_a_late_start_ends_at_the_next_reply() {
    let leaving = "join | > UNSUBSCRIBE | < @unsubscribe:2; @unsubscribe:1 |";
    for (script, expected) in [
        ("> PING | < +PONG", "UNSUBSCRIBE~66B PING~7B"),
        ("> UNSUBSCRIBE | < @unsubscribe:1 | wait 300", "UNSUBSCRIBE~66B UNSUBSCRIBE~33B"),
        ("> PUNSUBSCRIBE | < @punsubscribe:0", "UNSUBSCRIBE~66B PUNSUBSCRIBE~34B"),
        ("wait 10", "/ / UNSUBSCRIBE~66B"),
    ] {
        assert_eq!(told(&format!("{leaving}{script}")), expected);
    }
}

#[test]
fn a_subscriber_cannot_turn_its_replies_on() {
    let script =
        "> CLIENT REPLY OFF; SUBSCRIBE c | < @subscribe:1 | > CLIENT REPLY ON; PING; RESET | < +RESET | > GET a | < 1";
    assert_eq!(told(script), "REPLY= SUBSCRIBE=30B REPLY= PING= RESET=8B a=1");
}

#[test]
fn a_message_inside_a_transaction_s_reply_is_no_element() {
    let script =
        "> MULTI; PUBLISH c v; GET a; EXEC | < +OK; +QUEUED; +QUEUED; *2 >3 $7 message $1 c $1 v :1 _ | > GET b | < 2";
    assert_eq!(told(script), "MULTI=5B PUBLISH=13B a=12B EXEC=4B b=2 / pushes:1 pushed:31");
}

#[test]
fn a_protocol_error_counts_although_no_request_was_read() {
    assert_eq!(told("> GET a | < 1 | < -ERR~Protocol~error"), "a=1 UNKNOWN=error");
}
