//! What is kept of a dialogue beside its pairing.

use super::event::{Event, Exchange};
use super::testing::Dialogue;
use crate::decode::command::Vain;
use crate::time::MILLISECOND;

fn exchanges(script: &str) -> Vec<Exchange> {
    let events = Dialogue::play(script).end().events.into_iter();
    events.filter_map(|event| if let Event::Exchange(exchange) = event { Some(exchange) } else { None }).collect()
}

fn outcomes(script: &str) -> String {
    exchanges(script).iter().map(|it| it.vain().map_or("-", Vain::name)).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_command_that_came_to_nothing_says_how() {
    for (script, expected) in [
        ("> SET a v NX PX 9; SET a v nx; SETNX a v; SETNX a v | < $-1; +OK; :0; :1", "refused - refused -"),
        ("> SET a v XX; SET a v GET; SET a v NX GET; SET a NX | < _; _; _; +OK", "unchanged - - -"),
        ("> LPOP a; ZPOPMIN a; XREAD STREAMS a 0; LPOP a | < $-1; *0; *-1; 0", "empty empty empty -"),
        ("> EXPIRE a 9; EXPIRE a 9; DECR a; GET a | < :0; :1; :0; _", "unchanged - - -"),
        ("> MULTI; SET a v; EXEC; MULTI; EXEC | < +OK; +QUEUED; *-1; +OK; *0", "- aborted aborted - -"),
        ("> MULTI; SETNX a v; EXEC | < +OK; +QUEUED; *1 :0", "- refused -"),
    ] {
        assert_eq!(outcomes(script), expected, "{script}");
    }
}

#[test]
fn the_ttl_of_several_keys_stands_after_their_values() {
    let ttls = exchanges("> MSETEX 2 a EX b 5 NX EX 60; MSETEX 1 a EX | < :1; :1");
    assert_eq!(ttls.iter().map(|it| it.request.ttl_ms()).collect::<Vec<_>>(), [Some(60_000), None]);
}

#[test]
fn options_tell_what_a_command_does_and_no_value_passes_for_one() {
    for (request, verb, ttl_ms) in [
        ("zrange q -inf 5 byscore LIMIT 0 1", "ZRANGE BYSCORE", None),
        ("ZRANGE q 0 0 WITHSCORES", "ZRANGE 0 0", None),
        ("ZRANGE q 0 9", "ZRANGE", None),
        ("ZADD z XX INCR 1 a", "ZADD INCR", None),
        ("ZADD z 1 INCR", "ZADD", None),
        ("INCREX n BYINT 1 UBOUND 10 EX 60 ENX", "INCREX", Some(60_000)),
        ("HSETEX h FNX PX 500 FIELDS 1 a v", "HSETEX FNX", Some(500)),
        ("HSETEX h FIELDS 2 EX 1234 NX v", "HSETEX", None),
        ("HGETEX h EX 5 FIELDS 1 a", "HGETEX", Some(5000)),
        ("HEXPIRE h 7 FIELDS 1 a", "HEXPIRE", Some(7000)),
        ("MSETEX 1 a v NX", "MSETEX NX", None),
        ("SET a v IFEQ NX EX 9", "SET IFEQ", Some(9000)),
    ] {
        let request = &exchanges(&format!("> {request} | < :1"))[0].request;
        assert_eq!((request.verb(), request.ttl_ms()), (verb, ttl_ms));
    }
    assert!(!exchanges("> ZRANGE q 0 -1 BYSCORE | < *0")[0].request.reads_whole_collection());
}

#[test]
fn a_member_and_its_score_are_one_element_in_both_protocols() {
    for reply in ["*4 $1 a $1 1 $1 b $1 2", "*2 *2 $1 a ,1 *2 $1 b ,2"] {
        for request in ["ZRANGE z 0 -1 REV WITHSCORES", "ZRANGEBYSCORE z 0 9 WITHSCORES"] {
            assert_eq!(exchanges(&format!("> {request} | < {reply}"))[0].answer.unwrap().elements, Some(2));
        }
    }
}

#[test]
fn reading_for_a_group_is_a_write() {
    let reads = exchanges("> XREADGROUP GROUP g c STREAMS a >; XREAD STREAMS a 0 | < _; _");
    assert_eq!(reads.iter().flat_map(Exchange::keys).map(|key| key.writes).collect::<Vec<_>>(), [true, false]);
}

/// The events that are no exchanges, and tell of no opening or closing.
fn others(script: &str) -> String {
    let word = |event: &Event| match event {
        Event::Delivered { channel, bytes, .. } => Some(format!("{}:{bytes}", channel.escape_ascii())),
        Event::Stuck { told, time, .. } => Some(format!("stuck:{}", (time - told) / MILLISECOND)),
        Event::CutOff { .. } => Some("cut".into()),
        _ => None,
    };
    Dialogue::play(script).end().events.iter().filter_map(word).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_delivery_names_its_channel_only_if_it_cannot_be_a_value() {
    let by_pattern = "> PSUBSCRIBE n* | < @psubscribe:1 | < *4 $8 pmessage $2 n* $4 news $1 v";
    assert_eq!([others("> SUBSCRIBE c | < @subscribe:1 | < @message"), others(by_pattern)], ["c:31", "news:43"]);
    assert_eq!(others("> LRANGE a 0 -1 | < @message"), "");
    // After a late start, replies to unseen requests come at once, or after more requests.
    let late = "join | > PING | < +PONG | wait 300 | < @message";
    assert_eq!(others(&format!("{late} | < @message | wait 300 | x> LRANGE a 0 -1 | < @message")), "");
    assert_eq!(others(&format!("{late} | wait 300 | < @message | < @message")), "c:31 c:31");
    assert_eq!(others("join | > PING | < @message | wait 300 | < @message"), "c:31");
}

#[test]
fn a_client_without_room_is_told_of_while_that_lasts_and_when_it_is_cut_off() {
    let after = |steps: &str| others(&format!("> GET a | < 1 | full | {steps}"));
    assert_eq!(after("wait 600 | wait 300 | room | wait 100 | cut"), "stuck:600 stuck:300 cut");
    assert_eq!(after("wait 300 | quit | cut"), "stuck:300");
    assert_eq!(after("wait 300 | room | wait 2000 | cut"), "stuck:300");
    assert_eq!(after("wait 9 | room | wait 600"), "");
}
