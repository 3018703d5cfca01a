use super::CallDecoder;
use crate::analysis::Analyzer;
use crate::capture::{Address, Call, Circumstance, Deed, Listener, Socket};
use crate::decode::Batch;
use crate::decode::session::Exchange;
use crate::lab::client::request;
use crate::time::{MICROSECOND, Nanos, SECOND};

/// A server's calls on one connection, at times in microseconds.
struct Server<'a, 'b> {
    decoder: &'a mut CallDecoder<'b>,
    passed: [u64; 2],
    is_main_thread: bool,
}

impl Server<'_, '_> {
    fn does(&mut self, micros: Nanos, deed: Deed) {
        self.decoder.call(Call { stream: 1, time: SECOND + micros * MICROSECOND, passed: self.passed, deed });
    }

    fn reads(&mut self, micros: Nanos, arrived: [Nanos; 2], lines: &[&str]) {
        let bytes: Vec<_> = lines.iter().flat_map(|line| request(line)).collect();
        let arrived = arrived.map(|micros| (micros > 0).then_some(SECOND + micros * MICROSECOND));
        self.does(micros, Deed::Read { bytes: &bytes, arrived, is_main_thread: self.is_main_thread });
        self.passed[0] += bytes.len() as u64;
    }

    fn writes(&mut self, micros: Nanos, text: &str) {
        self.does(micros, Deed::Written { bytes: text.as_bytes(), is_main_thread: self.is_main_thread });
        self.passed[1] += text.len() as u64;
    }
}

fn play(circumstance: Circumstance, scene: impl FnOnce(&mut Server), mut take: impl FnMut(&mut Batch)) {
    let mut sink = |batch: &mut Batch| {
        take(batch);
        true
    };
    let mut decoder = CallDecoder::new(Default::default(), &mut sink);
    decoder.quality().circumstances.insert(circumstance);
    decoder.idle(SECOND);
    let [client, server] = ["php", "/run/redis.sock"].map(|name| Address::Unix(name.into()));
    let socket = Socket { pid: 7, client, server, is_accepted: true, is_from_start: true, is_tls: false };
    let mut server = Server { decoder: &mut decoder, passed: [0; 2], is_main_thread: true };
    server.does(0, Deed::Opened(socket.into()));
    scene(&mut server);
    decoder.pause();
}

fn latencies(scene: impl FnOnce(&mut Server)) -> Vec<Option<u64>> {
    let mut all = Vec::new();
    play(Circumstance::ProbedServer, scene, |batch| all.extend(batch.exchanges().map(Exchange::latency_us)));
    all
}

#[test]
fn latency_runs_from_the_arrival_that_is_known_for_sure() {
    let latencies = latencies(|server| {
        server.reads(500, [100, 100], &["GET a"]);
        server.writes(510, ":1\r\n");
        server.reads(900, [600, 800], &["GET first", "GET between", "GET last"]);
        server.writes(910, ":1\r\n:1\r\n:1\r\n");
        server.reads(2000, [905, 1990], &["GET after-a-stale-time"]);
        server.writes(2010, ":1\r\n");
        server.reads(3000, [0, 0], &["GET without-a-time"]);
        server.writes(3010, ":1\r\n");
    });
    assert_eq!(latencies, [410, 310, 110, 110, 20, 10].map(Some));
}

#[test]
fn records_that_found_no_room_shift_no_reply_to_another_request() {
    let latencies = latencies(|server| {
        server.reads(10, [0, 0], &["GET its-reply-is-lost"]);
        server.passed = [server.passed[0] + request("GET lost").len() as u64, 10];
        for round in 1..=20 {
            server.reads(round * 100, [0, 0], &["GET a"]);
            server.writes(round * 100 + 7, "$-1\r\n");
        }
    });
    assert_eq!(latencies, [vec![None], vec![Some(7); 20]].concat());
}

#[test]
fn server_time_is_unknown_with_threads_and_without_arrivals() {
    let cases = [
        (Circumstance::ProbedServer, true, None),
        (Circumstance::ProbedServer, false, Some("io-threads")),
        (Circumstance::ProbedWithoutArrivals, true, Some("no-arrivals")),
    ];
    for (circumstance, is_main_thread, reason) in cases {
        let mut analyzer = Analyzer::default();
        let scene = |server: &mut Server| {
            server.is_main_thread = is_main_thread;
            for round in (1..2000).map(|round| round * 1000) {
                server.reads(round + 10, [round, round], &["GET a"]);
                server.writes(round + 20, "$-1\r\n");
            }
        };
        play(circumstance, scene, |batch| analyzer.add(batch));
        assert_eq!(analyzer.finish(1).whole.busy_share("unix:/run/redis.sock").err(), reason);
    }
}
