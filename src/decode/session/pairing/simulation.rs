//! Random dialogues whose true pairs are known: key `k3` always holds three bytes.

use crate::decode::session::testing::{Dialogue, told};
use fastrand::Rng;
use std::collections::VecDeque;

fn command(random: &mut Rng, variety: u8) -> (String, Option<String>) {
    let size = random.u8(1..10);
    let (request, reply) = match random.u8(..variety) {
        ..6 => (format!("GET k{size}"), size.to_string()),
        6..9 => ("INCR n".into(), ":1".into()),
        9 => ("MGET m m".into(), "*2 $1 v $1 v".into()),
        10 => ("SET s v".into(), "+OK".into()),
        _ => return ("CLIENT REPLY SKIP; SET s v".into(), None),
    };
    (request, Some(reply))
}

/// Each seed has its own habits: how far the client runs ahead, how far the server lags, and how much is lost.
fn dialogue(seed: u64) -> String {
    let random = &mut Rng::with_seed(seed);
    let variety = [6, 9, 11, 12][random.usize(..4)];
    let [impatience, lag] = [(); 2].map(|()| [0, 0, 20, 100][random.usize(..4)]);
    let loss = [0, 1, 8][random.usize(..3)];
    let pipeline = [1, 3, 30][random.usize(..3)];
    let mut owed = VecDeque::new();
    let mut steps = vec![if random.bool() { "join" } else { "" }.to_owned()];
    for _ in 0..random.usize(2..70) {
        let verb = |random: &mut Rng, sign: &str, is_blind: bool| match random.u8(..100) {
            chance if chance < loss => format!("x{sign}"),
            _ => sign.repeat(1 + usize::from(is_blind)),
        };
        if owed.is_empty() || random.u8(..100) < impatience {
            let (requests, replies): (Vec<_>, Vec<_>) =
                (0..random.usize(1..=pipeline)).map(|_| command(random, variety)).unzip();
            let is_blind = random.u8(..200) < impatience;
            steps.push(format!("{} {}", verb(random, ">", is_blind), requests.join(";")));
            owed.extend(replies.into_iter().flatten());
        }
        if !owed.is_empty() {
            let count = if random.u8(..100) < lag { random.usize(1..=owed.len()) } else { owed.len() };
            steps.push(format!("{} {}", verb(random, "<", false), owed.drain(..count).collect::<Vec<_>>().join(";")));
        }
        if random.u8(..12) == 0 {
            steps.push(format!("wait {}", if owed.is_empty() { [30, 250, 1100][random.usize(..3)] } else { 30 }));
        }
    }
    // The capture may also start in the middle of a round.
    if steps[0] == "join" {
        steps.drain(1..random.usize(1..steps.len().min(4)));
    }
    steps.join("|")
}

/// The counts are pinned, so that a change to any rule shows what it gains and what it costs.
#[test]
fn few_replies_go_to_the_wrong_request_and_most_find_their_own() {
    let [mut right, mut wrong, mut unpaired, mut delay, mut waiting] = [0; 5];
    for seed in 0..1500 {
        let script = dialogue(seed);
        let mut pauses = 0;
        for word in told(&script).split(' ') {
            match word.strip_prefix('k').and_then(|word| word.split_once(['~', '='])) {
                Some((size, reply)) if size == reply => right += 1,
                Some(_) => wrong += 1,
                None => unpaired += usize::from(word.ends_with('?')),
            }
            pauses += usize::from(word == "/");
            delay += pauses;
        }
        waiting += usize::from(Dialogue::play(&script).is_waiting());
    }
    assert!(100 * wrong < right && 4 * unpaired < right, "{:?}", [right, wrong, unpaired, delay, waiting]);
    assert_eq!([right, wrong, unpaired, delay, waiting], [165_024, 764, 24_892, 553_682, 487]);
}
