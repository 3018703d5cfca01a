//! The rules that no short dialogue singles out, tested on queues made by hand.

use super::phase::{Confirmations, Phase};
use super::queue::{Arrival, Position, Turn};
use super::search::{Occasion, Search};
use super::state::Pairing;
use crate::decode::Endpoint;
use crate::decode::command::CommandTable;
use crate::decode::resp::{Kind, Reply, Value};
use crate::decode::session::event::{Link, Output};
use crate::decode::session::request::{Request, Setting};
use crate::decode::stream::Stamp;
use crate::time::{MILLISECOND, SECOND};

fn pairing(from_start: bool) -> Pairing {
    let end = Endpoint::parse("10.0.0.1:1").unwrap();
    Pairing::new(Link::new(1, end, end), from_start)
}

impl Pairing {
    /// Each request is ten bytes long, and is sent at the time of its number in seconds.
    fn send(&mut self, name: &str, acked: u64, is_provisional: bool, fill: impl FnOnce(&mut Request)) {
        let number = self.pending.len() as u64 + 1;
        let command = CommandTable::default().find(name.as_bytes());
        let position = Position { end: 10 * number, acked, arguments: 2, turn: Turn::Goes };
        let request = Request::new(command, number as i64 * SECOND, None, 10);
        self.request(request, position, is_provisional, &mut Output::default(), fill);
    }

    fn get(&mut self, acked: u64) {
        self.send("GET", acked, false, |_| ());
    }

    fn collect(&mut self, reply: &Reply, start: u64, ack: u64) -> Result<i64, usize> {
        let search = self.phase.search_mut().unwrap();
        let arrival =
            Arrival { start, stamp: Stamp { time: SECOND, ack, goes_on: true, is_near: None }, ends_write: false };
        search.add(&self.pending, reply, arrival).map(|()| search.reach())
    }
}

fn reply(kind: Kind) -> Reply {
    Reply { value: Value { kind, bytes: 5, ..Value::default() }, ..Reply::default() }
}

fn long_key(request: &mut Request) {
    request.names.push_key(&[b'k'; 1000], false);
}

#[test]
fn a_reply_answers_nothing_that_was_sent_after_the_client_had_it() {
    let reach = |start| {
        let mut pairing = pairing(false);
        [100, 100, 120, 120].into_iter().for_each(|acked| pairing.get(acked));
        pairing.collect(&reply(Kind::String), start, 40)
    };
    assert_eq!([100, 110, 120, 130].map(reach), [0, 1, 2, 3].map(Ok));
}

#[test]
fn a_request_beyond_a_gap_bounds_nothing_before_it() {
    let mut pairing = pairing(false);
    pairing.get(90);
    pairing.requests_lost(10);
    pairing.get(120);
    assert_eq!(pairing.collect(&reply(Kind::String), 100, 20), Err(1));
}

#[test]
fn a_search_stops_inside_a_request_that_breaks_the_count() {
    let mut pairing = pairing(false);
    pairing.send("SUBSCRIBE", 0, false, |request| request.setting = Setting::Topics(2));
    pairing.get(0);
    assert_eq!(pairing.pending[1].gap_before, Some(9));
}

#[test]
fn types_place_replies_before_the_queue_only_where_requests_may_be_missing() {
    let offset = |from_start, is_framed| {
        let mut pairing = pairing(from_start);
        pairing.restart(is_framed, &mut Output::default());
        let is_counter = |index: u64| fastrand::Rng::with_seed(index).bool();
        (2..70).for_each(|index| pairing.send(if is_counter(index) { "INCR" } else { "GET" }, 0, false, |_| ()));
        for index in 0..64 {
            pairing.collect(&reply(if is_counter(index) { Kind::Integer } else { Kind::String }), 1, 999).unwrap();
        }
        let found = pairing.phase.search()?.decide(&pairing.pending, &pairing.history, Occasion::Routine);
        found.map(|alignment| alignment.offset)
    };
    assert_eq!([offset(false, true), offset(true, false), offset(true, true)], [Some(-2), Some(-2), None]);
}

#[test]
fn a_push_shows_where_frames_start_only_before_any_reply() {
    let is_framed_after = |replies: usize| {
        let mut pairing = pairing(false);
        pairing.get(0);
        (0..replies).for_each(|_| assert!(pairing.collect(&reply(Kind::String), 1, 10).is_ok()));
        let arrival = Arrival { start: 9, stamp: Stamp::default(), ends_write: true };
        pairing.reply(&reply(Kind::Push), arrival, &mut Output::default());
        pairing.phase.search().unwrap().is_framed
    };
    assert_eq!([0, 1].map(is_framed_after), [true, false]);
}

#[test]
fn taking_requests_back_frees_them_and_drops_what_was_collected_for_them() {
    let out = &mut Output::default();
    let mut searching = pairing(false);
    searching.get(0);
    assert!(!searching.has_provisional() && !searching.retract(out));
    searching.send("GET", 0, true, long_key);
    searching.collect(&reply(Kind::String), 1, 20).unwrap();
    let with_key = searching.pending.footprint();
    assert!(searching.has_provisional() && searching.retract(out));
    assert!(searching.pending.footprint() + 1000 <= with_key && searching.phase.search().unwrap().replies.is_empty());

    // Confirmations go with their own command only.
    for is_provisional in [false, true] {
        let mut confirming = pairing(true);
        confirming.send("SUBSCRIBE", 0, is_provisional, |request| request.setting = Setting::Topics(2));
        confirming.send("GET", 0, true, |_| ());
        confirming.phase = Phase::Confirming(Box::new(Confirmations {
            count: 1,
            bytes: 30,
            arrival: Arrival { start: 0, stamp: Stamp::default(), ends_write: true },
            total: 1,
        }));
        assert!(confirming.retract(out) && confirming.is_locked() != is_provisional);
    }
}

#[test]
fn time_gives_up_only_the_requests_that_have_waited_long() {
    let left_after = |millis: i64, replies: usize, is_provisional, is_one_way| {
        let mut pairing = pairing(false);
        (0..3).for_each(|_| pairing.send("INCR", 0, is_provisional, |_| ()));
        (0..replies).for_each(|_| assert!(pairing.collect(&reply(Kind::String), 1, 10).is_ok()));
        pairing.tick(millis * MILLISECOND, false, is_one_way, &mut Output::default());
        (pairing.pending.len(), pairing.phase.search().unwrap().replies.len())
    };
    // Without a reply, with one that fits nothing, and where no reply can be seen.
    assert_eq!([10_999, 12_500].map(|millis| left_after(millis, 0, false, false).0), [3, 1]);
    assert_eq!([2999, 3500].map(|millis| left_after(millis, 1, false, false)), [(3, 1), (1, 0)]);
    assert_eq!([1999, 2000].map(|millis| left_after(millis, 0, true, true).0), [3, 0]);
}

#[test]
fn a_reply_s_elements_are_kept_if_its_request_needs_them_or_is_unknown() {
    let kept = |from_start, name| {
        let mut pairing = pairing(from_start);
        pairing.send(name, 0, false, |_| ());
        pairing.detail().outer
    };
    assert_eq!([kept(true, "GET"), kept(true, "SUBSCRIBE"), kept(false, "GET")], [0, 1024, 1024]);
}

#[test]
fn impatience_or_a_correction_ends_the_trust_in_one_round() {
    let is_decided = |event: fn(&mut Pairing)| {
        let mut pairing = pairing(false);
        pairing.history.note_turn(true);
        event(&mut pairing);
        pairing.get(0);
        let mut search = Search::new(true);
        let arrival = Arrival { start: 1, stamp: Stamp { time: 0, ack: 10, ..Stamp::default() }, ends_write: true };
        search.add(&pairing.pending, &reply(Kind::String), arrival).unwrap();
        search.decide(&pairing.pending, &pairing.history, Occasion::Last).is_some()
    };
    let events: [fn(&mut Pairing); 3] = [|_| (), Pairing::note_impatience, |it| it.history.note_correction()];
    assert_eq!(events.map(is_decided), [true, false, false]);
}

#[test]
fn held_elements_and_transactions_count_as_memory() {
    let footprint = |elements: usize| {
        let mut pairing = pairing(false);
        pairing.get(0);
        pairing.collect(&Reply { parts: vec![Value::default(); elements], ..reply(Kind::Aggregate) }, 1, 10).unwrap();
        pairing.footprint()
    };
    assert_eq!(footprint(1000) - footprint(0), 1000 * size_of::<Value>());
    let queued = |script| crate::decode::session::testing::Dialogue::play(script).footprint();
    assert!(queued("> MULTI; GET a | < +OK; +QUEUED") > queued("> GET a; GET a | < 1; 1"));
}

#[test]
#[cfg(debug_assertions)]
#[should_panic(expected = "what a search finds is inferred")]
fn a_phase_that_breaks_its_promise_is_caught() {
    let mut pairing = pairing(true);
    pairing.phase = Phase::Searching(Box::default());
    pairing.get(0);
}

#[test]
fn a_long_queue_keeps_its_memory_until_it_has_drained() {
    let mut pairing = pairing(true);
    (0..600).for_each(|_| pairing.get(0));
    let full = pairing.pending.capacity();
    let arrival = Arrival { start: 0, stamp: Stamp { ack: 6000, ..Stamp::default() }, ends_write: true };
    let capacities = [599, 1].map(|replies| {
        (0..replies).for_each(|_| pairing.reply(&reply(Kind::String), arrival, &mut Output::default()));
        pairing.pending.capacity()
    });
    assert_eq!(capacities, [full, 256]);
}

#[test]
fn the_link_says_where_it_was_captured() {
    let mut pairing = pairing(true);
    pairing.note_place(Some(false));
    assert_eq!(pairing.link().is_near_server, Some(false));
}
