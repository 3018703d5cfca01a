//! Plays a server's queue again without some of its requests.

use crate::analysis::window::Request;

/// A round trip to an idle server costs at most this many of those to a busy one.
const FROM_IDLE: f64 = 3.5;
/// Even with no queue, deep sleep and cold caches make the p99 this many times the median.
const JITTER: f64 = 2.5;
/// So many requests to an idle server tell what waking it takes.
const ENOUGH_LONE: usize = 20;

/// What the requests that stay went through, and what they would.
pub struct Replay {
    /// In nanoseconds, as it was and as it would be.
    pub p99: [f64; 2],
    pub mean: [f64; 2],
    pub work: [f64; 2],
}

impl Replay {
    /// The requests come when they did, and the server answers all that wait in one round. None without any.
    pub fn of(requests: impl Iterator<Item = Request>) -> Option<Replay> {
        let mut requests: Vec<_> = requests.collect();
        let trip = quick_trip(&requests)?;
        let from_idle = lone_trip(&requests).unwrap_or(f64::MAX).clamp(trip, FROM_IDLE * trip);
        requests.sort_by_key(|request| request.sent);
        let origin = requests.first()?.sent;
        let arrival = |request: &Request| (request.sent - origin) as f64;
        let mut latencies = Vec::with_capacity(requests.len());
        let mut rest = &requests[..];
        let mut now = 0.0;
        let mut work = 0.0;
        while let Some(first) = rest.first() {
            let waking = if arrival(first) >= now { from_idle - trip } else { 0.0 };
            now = arrival(first).max(now);
            let round;
            (round, rest) = rest.split_at(rest.partition_point(|request| arrival(request) <= now));
            let cost = |Request { work, .. }: &Request| {
                (f64::from(work.length) - f64::from(work.overhead)).max(0.0) + if work.opens_trip { trip } else { 0.0 }
            };
            let time = waking + round.iter().map(cost).sum::<f64>();
            now += time;
            work += time;
            latencies.extend(round.iter().map(|request| now - arrival(request)));
        }
        let mut both: [Vec<f64>; 2] =
            [requests.iter().map(|request| f64::from(request.latency).max(0.0)).collect(), latencies];
        let mut quantile = |side: usize, quantile: f64| {
            let rank = (quantile * requests.len() as f64).ceil() as usize - 1;
            *both[side].select_nth_unstable_by(rank, f64::total_cmp).1
        };
        let before = quantile(0, 0.99);
        let after = quantile(1, 0.99).max(JITTER * quantile(1, 0.5));
        Some(Replay {
            p99: [before, after.min(before)],
            mean: both.map(|all| all.iter().sum::<f64>() / all.len() as f64),
            work: [requests.iter().map(|request| f64::from(request.work.length)).sum(), work],
        })
    }
}

/// What reading and writing a socket costs without waking up: a low quantile of all trips.
fn quick_trip(requests: &[Request]) -> Option<f64> {
    let trips = requests.chunk_by(|_, next| !next.work.opens_trip);
    let mut costs: Vec<u32> = trips.map(|trip| trip.iter().map(|it| u32::from(it.work.overhead)).sum()).collect();
    costs.sort_unstable();
    costs.get(costs.len() / 10).map(|&cost| cost.into())
}

/// The same for the median request that had the server to itself, if there were enough.
fn lone_trip(requests: &[Request]) -> Option<f64> {
    let is_lone = |it: &&Request| it.work.start == it.sent && it.work.length >= it.latency - 1.0;
    let mut costs: Vec<_> = requests.iter().filter(is_lone).map(|it| it.work.overhead).collect();
    costs.sort_unstable();
    (costs.len() >= ENOUGH_LONE).then(|| costs[costs.len() / 2].into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::decode::session::Work;

    #[test]
    fn requests_that_come_during_a_round_share_the_next_and_the_others_wake_the_server() {
        let request = |(sent, length, overhead)| {
            let work = Work { start: 0, length, overhead, unsure: 0, opens_trip: true };
            Request { server: 0, spender: None, sent, latency: 900e3, work }
        };
        let requests = [(0, 100e3, 4000), (40_000, 5e3, 4000), (10_000, 31e3, 30_000), (500_000, 5e3, 4000)];
        let Replay { p99, mean, work } = Replay::of(requests.into_iter().map(request)).unwrap();
        assert_eq!([p99, work], [[900e3, JITTER * 80e3], [141e3, 135e3]]);
        assert_eq!(mean, [900e3, (110e3 + 110e3 + 80e3 + 15e3) / 4.0]);
    }
}
