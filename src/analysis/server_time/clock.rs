//! One server's time, as its rounds use it up.

use super::costs::{Costs, PER_BYTE, Pause};
use super::families::Families;
use super::job::{Job, Traits, Wait};
use super::pauses::Pauses;
use super::round::{LULL, Round};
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
    spare: VecDeque<Span>,
    /// From one write to the next.
    pub pace: f64,
    lone: f64,
    families: Families,
    pub pauses: Pauses,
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
    pub fn take(&mut self, round: &Round, costs: &mut Costs) -> Span {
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
        let lately = self.pauses.lately(end);
        let pause = seen.and_then(|seen| costs.pause(round, &mut self.families, seen + copying, lately));
        // It cannot have slept for longer than it was silent.
        let may_have_slept = pause.is_some() || span.is_some_and(|span| span.start - round.before > MILLISECOND);
        let slept = if round.jobs.len() > 1 && may_have_slept { round.sleep() as f64 } else { 0.0 };
        if pause.is_some() || slept > MILLISECOND as f64 {
            let lost = pause.and(seen).map_or(0.0, |seen| seen - usual);
            self.pauses.add(end, slept + lost, pause != Some(Pause::Likely));
        }
        let seen = match seen.filter(|_| pause.is_none()) {
            Some(seen) => {
                costs.split(&mut self.families, seen + copying);
                seen
            }
            None => {
                costs.assume(&self.families);
                (usual - copying).min((end - round.before) as f64)
            }
        };
        let turns = self.add_turns(round, costs);
        let used = Span { start: end - seen as Nanos, end: end + (copying + turns) as Nanos };
        if used.start - self.busy_until >= MILLISECOND {
            self.spare.drain(..self.spare.len().saturating_sub(MOST_SPARE - 1));
            self.spare.push_back(Span { start: self.busy_until, end: used.start });
        }
        self.last_reply = end;
        self.busy_until = used.end;
        used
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

    /// Jobs that are late get their usual cost or, if they can be slow, the time before their reply that was nobody's.
    #[cold]
    pub fn take_late(&mut self, round: &Round, costs: &mut Costs) -> Span {
        let trip = TRIP * self.pace;
        let end = round.end();
        if self.last_reply - end > CLOCK_STEP {
            *self = Clock { families: std::mem::take(&mut self.families), pace: self.pace, ..Clock::default() };
        }
        costs.survey(round);
        let usual = costs.expect(round, &mut self.families, trip, 0.0);
        let place = self.spare.partition_point(|spare| spare.end + LULL < end);
        if let Some((spare, waited)) = self.spare.get_mut(place).zip(round.span()) {
            let claim = Span { start: spare.start.max(waited.start), end: spare.end.min(end) };
            let time = (claim.end - claim.start) as f64;
            if time > usual
                && round.traits.include(Traits::CLASS)
                && costs.pause(round, &mut self.families, time, 0.0).is_none()
            {
                costs.split(&mut self.families, time);
                spare.start = spare.end;
                self.pauses.explain(time);
                return claim;
            }
        }
        costs.assume(&self.families);
        Span { start: end - usual as Nanos, end }
    }
}

fn follow_median(median: &mut f64, value: Nanos) {
    *median *= if value as f64 > *median { 1.02 } else { 1.0 / 1.02 };
}
