//! A fast path takes a common case early, and must give what the general code would. Tests turn them off to compare.

#[cfg(test)]
thread_local!(pub static ARE_ON: std::cell::Cell<bool> = const { std::cell::Cell::new(true) });

#[cfg(test)]
pub fn are_on() -> bool {
    ARE_ON.get()
}

#[cfg(not(test))]
#[inline(always)]
pub fn are_on() -> bool {
    true
}

#[cfg(test)]
mod tests {
    use super::super::testing::{feed, fixture_frames};
    use super::*;
    use crate::analysis::Analyzer;
    use crate::lab::client::request;
    use crate::lab::pcap::{CLIENT, Frame, SERVER, Script};
    use crate::report::{Options, Report};

    /// Every event, and the report.
    fn results(frames: &[Frame], are_on: bool) -> (Vec<String>, serde_json::Value) {
        ARE_ON.set(are_on);
        let mut events = Vec::new();
        let mut analyzer = Analyzer::default();
        feed(frames, |batch| {
            events.extend(batch.exchanges().map(|it| {
                let request = &it.request;
                let facts = (&request.command.name, request.time, request.sent, request.bytes, request.ttl_ms());
                format!("{facts:?} {:?} {:?}", it.keys().collect::<Vec<_>>(), (it.answer, it.grade, it.db, it.unit))
            }));
            analyzer.add(batch);
        });
        let options = Options { top: usize::MAX, ..Options::default() };
        (events, serde_json::json!(Report::new(&mut analyzer.finish(usize::MAX), &Default::default(), options)))
    }

    fn agreed(frames: &[Frame]) -> serde_json::Value {
        let (fast_events, fast_report) = results(frames, true);
        let (events, report) = results(frames, false);
        assert_eq!(fast_events.iter().zip(&events).find(|(fast, general)| fast != general), None);
        assert!(fast_events.len() == events.len() && fast_report == report);
        report
    }

    #[test]
    fn captures_give_the_same_without_them_whole_and_with_losses() {
        let mut random = fastrand::Rng::with_seed(2);
        for name in ["lockstep", "multiplexed", "saturated", "incident"] {
            let mut frames = fixture_frames(name);
            agreed(&frames);
            frames.retain(|_| random.u8(..40) > 0);
            assert!(agreed(&frames)["quality"]["gaps"].as_u64() > Some(0));
        }
    }

    #[test]
    fn random_commands_give_the_same_without_them() {
        let commands = "GET SET SORT SORT_RO MGET MSET DEL EXPIRE SETEX GETEX BLPOP HGETALL EVAL BITFIELD GEORADIUS OBJECT \
                        MULTI EXEC SELECT PUBLISH XREAD COPY PING get NOSUCH";
        let commands: Vec<_> = commands.split(' ').collect();
        let [fitting_key, longer_key] = [71, 72].map(|length| "k".repeat(length));
        let words = ["a", "{t}b", "0", "1", "10", "EX", "STORE", "GET", "STREAMS", "", &fitting_key, &longer_key];
        let replies =
            ["+OK", "+QUEUED", ":1", "$-1", "_", "$1\r\nv", "-ERR x", "-MOVED 1 10.0.0.2:1", "*1\r\n:1", "*0"];
        for seed in 0..30 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut script = Script { segment: [7, 90, 1400][seed as usize % 3], ..Script::redis() };
            script.call("GET a", "$-1\r\n");
            for _ in 0..100 {
                let mut sent = [Vec::new(), Vec::new()];
                for _ in 0..random.usize(1..5) {
                    let mut line = vec![commands[random.usize(..commands.len())]];
                    line.extend((0..random.usize(..5)).map(|_| words[random.usize(..words.len())]));
                    sent[CLIENT].extend(request(&line.join(" ")));
                    sent[SERVER].extend(format!("{}\r\n", replies[random.usize(..replies.len())]).bytes());
                }
                script.send(CLIENT, &sent[CLIENT]).send(SERVER, &sent[SERVER]);
            }
            assert!(agreed(&script.frames)["totals"]["commands"].as_u64() > Some(100));
        }
    }

    #[test]
    fn sort_counts_alike_whatever_its_key_s_length_and_transactions_in_one_packet_stay_apart() {
        let mut script = Script::redis();
        for length in [71, 72] {
            script.call(&format!("SORT {}", "k".repeat(length)), "*0\r\n");
        }
        script.send(CLIENT, ["MULTI", "GET a", "EXEC", "MULTI", "GET b", "EXEC"].map(request).concat());
        script.send(SERVER, "+OK\r\n+QUEUED\r\n*1\r\n$-1\r\n".repeat(2));
        let mut analyzer = Analyzer::default();
        feed(&script.frames, |batch| analyzer.add(batch));
        let summary = analyzer.finish(10).whole;
        assert_eq!(summary.commands["SORT"].counts.reads, 2);
        assert_eq!(summary.keys.rows.values().map(|key| key.usage.counts.reads).sum::<u64>(), 4);
        assert!(summary.cross_slot.is_empty() && summary.commands["EXEC"].counts.count == 2);
    }
}
