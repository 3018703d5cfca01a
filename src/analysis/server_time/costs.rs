//! How a round's time is split.
//!
//! A round takes longer or shorter than its jobs' usual costs add up to. The difference goes to each job in proportion
//! to how uncertain its cost is. So a `GET` takes none of the time of a script beside it.

use super::blame::Verdict;
use super::families::Families;
use super::job::Traits;
use super::members::{Member, Members};
use super::round::Round;
use crate::decode::session::Blame;
use crate::time::{Nanos, SECOND};
use std::collections::BTreeMap;
use std::ops::Range;

/// All in nanoseconds. The keys of a family get costs of their own from this mean on.
const NOTABLE: f64 = 20e3;
/// What a family that was never seen may cost: any, one that is usually quick, and a small command in a pipeline.
const FIRST_DEVIATIONS: [f64; 2] = [300e3, 20e3];
const PIPELINED_DEVIATION: f64 = 10e3;
/// From so many commands in a round trip on, even what small ones cost adds up.
const PIPELINE: usize = 8;
/// Copying a byte into a socket, as measured with replies of 500 kB.
pub const PER_BYTE: f64 = 0.33;
/// A small command in a pipeline, in round trips.
const PER_COMMAND: f64 = 0.05;
/// The host's speed varies by this much from round to round, for all jobs alike.
const UNSTEADINESS: f64 = 0.1;
/// Beside a command that can be slow, small ones take at most this many times their cost.
const MOST_STRETCH: f64 = 4.0;
/// No command runs for longer. The capture's clock has jumped.
pub const LONGEST: Nanos = 3600 * SECOND;
/// A round is far too slow if it is over by this much, by three times its cost, and by six deviations.
const EXCESS: f64 = 1e6;

/// A job with a class.
struct Suspect {
    index: usize,
    /// Its family's place, and its member's id.
    family: usize,
    id: u64,
    member: Member,
    /// The jobs of the round that are of that member, whose error is therefore the same.
    alike: f64,
}

impl Suspect {
    fn variance(&self) -> f64 {
        self.alike * self.member.doubt + self.member.spread
    }
}

/// One job's part of a round, before all are scaled to add up.
#[derive(Clone, Copy)]
pub struct Part {
    pub total: f64,
    pub overhead: f64,
    /// How much of it may belong to another command of the round.
    pub unsure: f64,
    pub opens_trip: bool,
    pub blame: Blame,
}

#[derive(Default)]
pub struct Costs {
    members: Members,
    suspects: Vec<Suspect>,
    /// Runs of one small command in a pipeline, each with its family's place.
    runs: Vec<(Range<usize>, usize)>,
    /// Of the round at hand: the places of each connection's jobs, and the times from one's replies to the next one's.
    pub trips: Vec<Range<usize>>,
    pub gaps: Vec<Nanos>,
    pub parts: Vec<Part>,
    /// What its jobs cost if none has a class, and what their classes add.
    plain: f64,
    special: f64,
    variance: f64,
}

impl Costs {
    /// Takes up a round.
    #[inline(always)]
    pub fn survey(&mut self, round: &Round) {
        self.trips.clear();
        self.gaps.clear();
        let mut first = 0;
        for (pair, next) in round.jobs.windows(2).zip(1..).filter(|(pair, _)| pair[0].link != pair[1].link) {
            self.gaps.push(pair[1].answered - pair[0].answered);
            self.trips.push(std::mem::replace(&mut first, next)..next);
        }
        self.trips.push(first..round.jobs.len());
    }

    /// What the round usually costs, on a server that needs `trip` to read and write a socket and `waking` to begin.
    #[inline(always)]
    pub fn expect(&mut self, round: &Round, families: &mut Families, trip: f64, waking: f64) -> f64 {
        self.parts.clear();
        self.suspects.clear();
        self.runs.clear();
        let mut has_pipeline = false;
        let mut plain = 0.0;
        let each_trip = trip + if waking > 0.0 { waking / self.trips.len() as f64 } else { 0.0 };
        for places in &self.trips {
            let jobs = &round.jobs[places.clone()];
            let overhead = each_trip / f64::from(jobs.len() as u32);
            let mut opens_trip = true;
            for job in jobs {
                let total = overhead + trip * PER_COMMAND + f64::from(job.bytes) * PER_BYTE;
                plain += total;
                self.parts.push(Part {
                    total,
                    overhead,
                    unsure: 0.0,
                    opens_trip: std::mem::take(&mut opens_trip),
                    blame: Blame::None,
                });
            }
            has_pipeline |= jobs.len() >= PIPELINE;
        }
        (self.plain, self.special) = (plain, 0.0);
        if has_pipeline || round.traits.include(Traits::CLASS) {
            families.begin_round();
            self.find_runs(round, families);
            self.find_suspects(round, families, trip);
        }
        self.plain + self.special.max(0.0)
    }

    fn find_runs(&mut self, round: &Round, families: &mut Families) {
        for pipeline in self.trips.iter().filter(|places| places.len() >= PIPELINE) {
            let mut first = pipeline.start;
            let jobs = &round.jobs[pipeline.clone()];
            for run in jobs.chunk_by(|a, b| a.command == b.command && a.class().is_none() == b.class().is_none()) {
                let places = first..first + run.len();
                first = places.end;
                if run[0].class().is_none()
                    && let Some(family) = families.add(run[0].command.into(), run.len(), [0.0, PIPELINED_DEVIATION])
                {
                    self.special += run.len() as f64 * families.all[family].mean;
                    self.runs.push((places, family));
                }
            }
        }
    }

    fn find_suspects(&mut self, round: &Round, families: &mut Families, trip: f64) {
        let jobs = round.jobs_if_any(Traits::CLASS);
        for (index, class) in jobs.iter().enumerate().filter_map(|(index, job)| Some((index, job.class()?))) {
            let first = [trip, FIRST_DEVIATIONS[usize::from(class.is_usually_quick)]];
            let Some(family) = families.add(class.family, 1, first) else { continue };
            let member = self.members.get(class.member, &families.all[family]);
            self.special += families.all[family].mean + member.offset;
            self.suspects.push(Suspect { index, family, id: class.member, member, alike: 1.0 });
        }
        self.suspects.sort_unstable_by_key(|suspect| (suspect.id, suspect.index));
        for alike in self.suspects.chunk_by_mut(|a, b| a.id == b.id) {
            let count = alike.len() as f64;
            alike.iter_mut().for_each(|suspect| suspect.alike = count);
        }
        let of_members: f64 = self.suspects.iter().map(Suspect::variance).sum();
        let of_host = (UNSTEADINESS * (self.plain + self.special)).powi(2);
        self.variance = self.plain_variance() + families.end_round() + of_members + of_host;
    }

    /// Small commands cost what they are expected to, give or take half.
    fn plain_variance(&self) -> f64 {
        (self.plain / 2.0).powi(2)
    }

    /// Whether the round took far longer than its jobs' costs and their spread explain.
    #[inline(always)]
    pub fn is_too_slow(&self, round: &Round, time: f64) -> bool {
        let usual = self.plain + self.special;
        let excess = time - usual;
        let is_within_spread =
            || self.has_families() && excess.powi(2) < 36.0 * self.variance && !round.follows_sleep();
        excess > EXCESS.max(3.0 * usual) && !is_within_spread()
    }

    /// Gives the suspects what the round took beyond its usual cost.
    #[cold]
    pub fn charge(&mut self, families: &mut Families, verdict: &Verdict, time: f64) {
        let is_blamed = |suspect: &Suspect| verdict.suspects.binary_search(&suspect.index).is_ok();
        let are_the_same = self.suspects.len() == verdict.suspects.len() && self.suspects.iter().all(is_blamed);
        if verdict.is_typical && are_the_same {
            return self.split(families, time);
        }
        self.assume(families);
        let usual: f64 = self.parts.iter().map(|part| part.total).sum();
        let each = (time - usual).max(0.0) / verdict.suspects.len() as f64;
        for &place in &verdict.suspects {
            self.parts[place].total += each;
        }
    }

    /// Puts the blame for a long round on the command that has most of its time. Others with much of it are possible.
    #[cold]
    pub fn blame_the_costliest(&mut self, round: &Round, blame: Blame) {
        let mut times = BTreeMap::<u32, f64>::new();
        for (job, part) in round.jobs.iter().zip(&self.parts) {
            *times.entry(job.command).or_default() += part.total;
        }
        let Some((&costliest, &most)) = times.iter().max_by(|a, b| a.1.total_cmp(b.1)) else { return };
        let largest_part = |command: u32| {
            let own = round.jobs.iter().zip(&self.parts).filter(|(job, _)| job.command == command);
            own.map(|(_, part)| part.total).fold(0.0, f64::max)
        };
        let costly = times.iter().filter(|(_, time)| **time >= most / 4.0);
        let largest: BTreeMap<_, _> = costly.map(|(&command, _)| (command, largest_part(command))).collect();
        for (job, part) in round.jobs.iter().zip(&mut self.parts) {
            if largest.get(&job.command).is_some_and(|largest| part.total >= largest / 4.0) {
                part.blame = if job.command == costliest { blame } else { Blame::Possible };
            }
        }
    }

    fn has_families(&self) -> bool {
        !self.suspects.is_empty() || !self.runs.is_empty()
    }

    /// Leaves each job its usual cost.
    pub fn assume(&mut self, families: &Families) {
        self.add_runs(families);
        for Suspect { index, family, member, .. } in &self.suspects {
            self.parts[*index].total += (families.all[*family].mean + member.offset).max(0.0);
        }
    }

    fn add_runs(&mut self, families: &Families) {
        for (places, family) in &self.runs {
            self.parts[places.clone()].iter_mut().for_each(|part| part.total += families.all[*family].mean);
        }
    }

    /// Splits the time that the round took, and learns from it.
    #[inline(always)]
    pub fn split(&mut self, families: &mut Families, time: f64) {
        if self.has_families() {
            self.split_among_families(families, time);
        }
    }

    fn split_among_families(&mut self, families: &mut Families, time: f64) {
        let surprise = (time - self.plain - self.special) / self.variance;
        let stretch = (1.0 + surprise * self.plain_variance() / self.plain).clamp(0.2, MOST_STRETCH);
        for part in &mut self.parts {
            part.total *= stretch;
            part.overhead *= stretch;
        }
        families.learn(surprise, self.variance);
        self.add_runs(families);
        for suspect in &self.suspects {
            let own = suspect.variance();
            let unsure = 2.0 * families.confusion(suspect.family);
            let family = &mut families.all[suspect.family];
            let deviation = suspect.member.offset + surprise * own;
            let cost = (family.mean + deviation).max(0.0);
            self.parts[suspect.index].total += cost;
            self.parts[suspect.index].unsure = unsure.min(cost);
            family.add_use(deviation, own * (1.0 - own / self.variance));
            if family.mean.max(cost / 4.0) >= NOTABLE || suspect.member.uses > 0 {
                self.members.set(suspect.id, suspect.member.after_round(suspect.alike, surprise, self.variance));
            }
        }
    }

    /// The part of the round that its classes explain.
    #[inline(always)]
    pub fn special_share(&self) -> f64 {
        self.special.max(0.0) / (self.plain + self.special.max(0.0))
    }
}
