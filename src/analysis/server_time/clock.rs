//! One server's time, as its rounds use it up.

use super::blame::{self, Verdict};
use super::costs::{Costs, LONGEST, PER_BYTE};
use super::families::Families;
use super::job::{Job, Traits, Wait};
use super::pauses::Pauses;
use super::precedents::Precedents;
use super::round::{ASLEEP, LONG_SILENCE, LULL, Round};
use crate::decode::session::Blame;
use crate::time::{MICROSECOND, MILLISECOND, Nanos, SECOND, Span};
use std::collections::VecDeque;

/// Until a server's own is known: the time from one write to the next, and that of a small command when it is idle.
const FIRST_PACE: f64 = 7e3;
const FIRST_LONE: f64 = 30e3;
const LONGEST_PACE: Nanos = 25 * MICROSECOND;
/// In such writes: reading a socket and writing it, a whole turn of the loop for one request, and one without a reply.
const TRIP: f64 = 1.3;
const TURN: f64 = 2.0;
const SILENT_TURN: f64 = 1.0;
/// So many of the latest long stretches that were nobody's are kept, for jobs that become known late.
const MOST_SPARE: usize = 128;
/// No exchange is held back for this long, so the clock has stepped back.
const CLOCK_STEP: Nanos = 15 * SECOND;

pub struct Clock {
    /// The last reply of the settled rounds.
    pub last_reply: Nanos,
    /// When their work ends, with the part that no packet marks.
    busy_until: Nanos,
    spare: VecDeque<Spare>,
    /// From one write to the next.
    pub pace: f64,
    lone: f64,
    families: Families,
    pub pauses: Pauses,
}

/// Of a round, in nanoseconds.
struct Times {
    seen: f64,
    usual: f64,
    /// Of large requests and replies, outside the time that was seen.
    copying: f64,
}

/// A stretch that was nobody's time.
struct Spare {
    span: Span,
    /// If it is long: the latest request that waited for its end.
    victim: Option<Box<Job>>,
}

impl Default for Clock {
    fn default() -> Self {
        Clock {
            last_reply: 0,
            busy_until: 0,
            spare: VecDeque::new(),
            pace: FIRST_PACE,
            lone: FIRST_LONE,
            families: Families::default(),
            pauses: Pauses::default(),
        }
    }
}

impl Clock {
    /// Returns the time that the round used, and leaves its split in `costs`.
    #[inline(always)]
    pub fn take(&mut self, round: &Round, costs: &mut Costs, precedents: &mut Precedents) -> Span {
        costs.survey(round);
        for &gap in costs.gaps.iter().filter(|gap| (MICROSECOND..=LONGEST_PACE).contains(gap)) {
            follow_median(&mut self.pace, gap);
        }
        let trip = TRIP * self.pace;
        let end = round.end();
        let span = round.span();
        let was_idle = span.is_none_or(|span| span.start > self.busy_until);
        if let Some(Job { sent, .. }) = round.lone_small_job().filter(|_| was_idle) {
            follow_median(&mut self.lone, (end - sent).clamp(MICROSECOND, LULL));
        }
        let usual = costs.expect(round, &mut self.families, trip, if was_idle { self.lone - trip } else { 0.0 });
        let unseen_bytes: f32 = round.jobs_if_any(Traits::UNSEEN_BYTES).iter().map(|job| job.unseen_bytes).sum();
        let copying = f64::from(unseen_bytes) * PER_BYTE;
        // What the round before had left to do went into this one's time.
        let seen =
            span.map(|span| ((end - span.start.max(self.busy_until)) as f64).max(trip.min((end - span.start) as f64)));
        // It cannot have slept for longer than it was silent.
        let may_have_slept = round.jobs.len() > 1 && span.is_some_and(|span| span.start - round.before > MILLISECOND);
        let seen = match seen {
            Some(seen) if costs.is_too_slow(round, seen + copying) || may_have_slept && round.sleep() > MILLISECOND => {
                self.account_for_silence(round, costs, precedents, Times { seen, usual, copying })
            }
            Some(seen) => {
                self.split(round, costs, seen + copying);
                Some(seen)
            }
            None => None,
        };
        let seen = seen.unwrap_or_else(|| {
            costs.assume(&self.families);
            (usual - copying).min((end - round.before) as f64)
        });
        let turns = self.add_turns(round, costs);
        let used = Span { start: end - seen as Nanos, end: end + (copying + turns) as Nanos };
        if used.start - self.busy_until >= MILLISECOND {
            self.keep_spare(Span { start: self.busy_until, end: used.start }, round);
        }
        self.last_reply = end;
        self.busy_until = used.end;
        used
    }

    /// For a round that was too slow, or began late. Returns the time that was work, or none if its usual cost must do.
    #[cold]
    fn account_for_silence(
        &mut self,
        round: &Round,
        costs: &mut Costs,
        precedents: &mut Precedents,
        Times { seen, usual, copying }: Times,
    ) -> Option<f64> {
        let end = round.end();
        let is_too_slow = costs.is_too_slow(round, seen + copying);
        let is_worth_judging = (is_too_slow || round.sleep() >= LONG_SILENCE) && seen < LONGEST as f64;
        let verdict = is_worth_judging.then(|| blame::judge(round, precedents, self.pauses.lately(end) as Nanos));
        if let Some(verdict) = verdict.as_ref().filter(|verdict| verdict.blame >= Blame::Likely) {
            let first_sent = verdict.suspects.iter().map(|&place| round.jobs[place].sent).min()?;
            let seen =
                if round.has_ready_job() { seen.max((end - first_sent.max(self.busy_until)) as f64) } else { seen };
            self.charge(round, costs, verdict, seen + copying);
            return Some(seen);
        }
        let lost = if is_too_slow { seen - usual } else { 0.0 };
        let is_sure = verdict.as_ref().is_none_or(|verdict| verdict.blame == Blame::None);
        self.pauses.add(end, round.sleep() as f64 + lost, is_sure);
        for &place in verdict.iter().flat_map(|verdict| &verdict.suspects) {
            costs.parts[place].blame = Blame::Possible;
        }
        if is_too_slow {
            return None;
        }
        self.split(round, costs, seen + copying);
        Some(seen)
    }

    /// For a round that took about as long as its jobs usually do.
    #[inline(always)]
    fn split(&mut self, round: &Round, costs: &mut Costs, time: f64) {
        costs.split(&mut self.families, time);
        if time >= LONG_SILENCE as f64 && time >= round.sleep() as f64 {
            costs.blame_the_costliest(round, Blame::Sure);
        }
    }

    fn charge(&mut self, round: &Round, costs: &mut Costs, verdict: &Verdict, time: f64) {
        costs.charge(&mut self.families, verdict, time);
        if time >= LONG_SILENCE as f64 {
            costs.blame_the_costliest(round, verdict.blame);
        }
    }

    /// `round` is the one that follows the stretch.
    fn keep_spare(&mut self, span: Span, round: &Round) {
        if self.spare.len() == MOST_SPARE {
            // A stall's culprit may send its reply for a long time.
            let oldest_without_victim = self.spare.iter().position(|spare| spare.victim.is_none());
            self.spare.remove(oldest_without_victim.filter(|&place| place < MOST_SPARE / 2).unwrap_or(0));
        }
        let mut victim = None;
        if span.end - span.start >= LONG_SILENCE {
            let has_waited = |job: &&Job| job.wait != Wait::Data && job.sent < round.jobs[0].answered - ASLEEP;
            victim = round.jobs.iter().filter(has_waited).max_by_key(|job| job.sent).map(|&job| Box::new(job));
        }
        self.spare.push_back(Spare { span, victim });
    }

    /// Adds the turns in which jobs were queued or began to block.
    #[inline(always)]
    fn add_turns(&self, round: &Round, costs: &mut Costs) -> f64 {
        let start = round.span().map_or(round.end(), |span| span.start);
        let mut turns = 0.0;
        for (job, part) in round.jobs_if_any(Traits::OTHER_TURN).iter().zip(&mut costs.parts) {
            let turn = match job.wait {
                Wait::Data if job.sent < start => SILENT_TURN * self.pace,
                _ if job.had_a_turn => TURN * self.pace,
                _ => continue,
            };
            part.total += turn;
            part.overhead += turn;
            turns += turn;
        }
        turns
    }

    /// The jobs of one write that became known late get their usual cost or, if they are to blame for it, the time
    /// before their reply that was nobody's.
    #[cold]
    pub fn take_late(&mut self, jobs: &[Job], costs: &mut Costs, precedents: &mut Precedents) -> Span {
        let end = jobs[0].answered;
        if self.last_reply - end > CLOCK_STEP {
            *self = Clock { families: std::mem::take(&mut self.families), pace: self.pace, ..Clock::default() };
        }
        let place = self.spare.partition_point(|spare| spare.span.end + LULL < end);
        let spare = self.spare.get(place).map_or(Span { start: end, end }, |spare| spare.span);
        let victim = self.spare.get(place).and_then(|spare| spare.victim.as_deref().copied());
        let round = &Round::late(jobs, spare.start.min(end), victim.as_slice());
        costs.survey(round);
        let usual = costs.expect(round, &mut self.families, TRIP * self.pace, 0.0);
        let start = round.span().map_or(end, |waited| waited.start.max(spare.start));
        let claim = Span { start, end: spare.end.min(end) };
        let time = (claim.end - claim.start) as f64;
        let can_claim = round.traits.include(Traits::CLASS) || time >= LONG_SILENCE as f64;
        if time > usual && time < LONGEST as f64 && can_claim && self.grant(round, costs, precedents, time) {
            self.spare[place].span.start = spare.end;
            self.pauses.explain(time);
            return claim;
        }
        costs.assume(&self.families);
        Span { start: end - usual as Nanos, end }
    }

    /// Says whether a late round gets the time that it claims.
    fn grant(&mut self, round: &Round, costs: &mut Costs, precedents: &mut Precedents, time: f64) -> bool {
        if !costs.is_too_slow(round, time) {
            self.split(round, costs, time);
            return true;
        }
        let verdict = blame::judge(round, precedents, 0);
        if verdict.blame >= Blame::Likely {
            self.charge(round, costs, &verdict, time);
        } else {
            verdict.suspects.iter().for_each(|&place| costs.parts[place].blame = Blame::Possible);
        }
        verdict.blame >= Blame::Likely
    }
}

fn follow_median(median: &mut f64, value: Nanos) {
    *median *= if value as f64 > *median { 1.02 } else { 1.0 / 1.02 };
}
