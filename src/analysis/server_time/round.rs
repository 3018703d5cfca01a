//! A round is one turn of the event loop: the server reads the sockets that are ready, runs their commands, and then
//! writes all the replies, a few microseconds apart and in any order.

use super::job::{Job, Traits, Wait};
use super::sizes::SIZABLE_BYTES;
use crate::time::{MICROSECOND, MILLISECOND, Nanos, Span};

/// The longest that one write follows another, unless the writer was interrupted.
const NEXT_WRITE: Nanos = 25 * MICROSECOND;
/// No round goes on after a silence of this length.
pub const LULL: Nanos = MILLISECOND;
/// A round that is longer is cut, so that a deep pipeline holds nothing up.
const MOST_JOBS: usize = 2048;
/// In nanoseconds, for building a reply of many small elements.
const SLOWEST_PER_BYTE: f32 = 20.0;
/// A server that leaves a request unread for this long is not just waking up.
pub const ASLEEP: Nanos = 300 * MICROSECOND;
/// A silence of this length may be a stall, so its round says who is to blame.
pub const LONG_SILENCE: Nanos = 10 * MILLISECOND;
/// The requests that waited through such a silence are answered within its own length, and within this time.
const AFTERMATH: Nanos = 250 * MILLISECOND;

pub struct Round<'a> {
    /// In the order of their replies.
    pub jobs: &'a [Job],
    /// Those that were answered after it, as far as they are known yet.
    pub later: &'a [Job],
    /// The last reply before it.
    pub before: Nanos,
    /// Unknown if all its jobs may have waited for something else.
    start: Option<Nanos>,
    pub traits: Traits,
}

impl<'a> Round<'a> {
    /// The first round of these jobs, or none if one that is answered after `until` may still join it.
    #[inline(always)]
    pub fn first(jobs: &'a [Job], before: Nanos, until: Nanos) -> Option<Round<'a>> {
        // The sockets were read after each of its requests had come. So a time in which they lay unread is in no round.
        let start_by = |job: &Job| (job.wait == Wait::Nothing).then_some(job.sent.max(before));
        let first = jobs.first()?;
        let mut start = start_by(first);
        let mut last = first.answered;
        let mut traits = first.traits;
        let mut count = 1;
        let mut is_complete = false;
        while let Some(job) = jobs.get(count).filter(|job| job.answered <= until) {
            let gap = job.answered - last;
            // A server polls its sockets a moment after its last write, which is nothing beside a long round.
            let was_there = || {
                let moment = start.map_or(0, |start| (first.answered - start) / 16);
                let slack = if gap <= moment { moment } else { 0 };
                job.wait == Wait::Nothing && start.is_some_and(|start| job.sent <= start + slack)
            };
            if job.sent > first.answered || gap > NEXT_WRITE && (gap > LULL || !was_there()) || count == MOST_JOBS {
                is_complete = true;
                break;
            }
            if start.is_none() {
                start = start_by(job);
            }
            traits = traits.with(job.traits);
            last = job.answered;
            count += 1;
        }
        let silence = start.map_or(0, |start| first.answered - start);
        let can_be_judged = silence < LONG_SILENCE || last + silence.min(AFTERMATH) < until;
        let (jobs, later) = jobs.split_at(count);
        ((is_complete || last + LULL < until) && can_be_judged).then_some(Round { jobs, later, before, start, traits })
    }

    /// The jobs of one write, which became known after its round was settled.
    pub fn late(jobs: &'a [Job], before: Nanos, later: &'a [Job]) -> Round<'a> {
        let start = Some(jobs[0].sent).filter(|_| jobs[0].wait == Wait::Nothing);
        let traits = jobs.iter().fold(Traits::default(), |all, job| all.with(job.traits));
        Round { jobs, later, before, start, traits }
    }

    #[inline(always)]
    pub fn end(&self) -> Nanos {
        self.jobs[self.jobs.len() - 1].answered
    }

    /// The time that the server took, if the packets show it.
    #[inline(always)]
    pub fn span(&self) -> Option<Span> {
        self.start.or_else(|| self.start_of_blocked()).map(|start| Span { start, end: self.end() })
    }

    #[cold]
    fn start_of_blocked(&self) -> Option<Nanos> {
        let end = self.end();
        let first = self.jobs[0];
        let start = first.sent.max(self.before);
        // Left to itself, a command that blocks was served at once if its size explains the time, or others had to wait.
        let is_quick = || end - first.sent < LULL + (first.bytes * SLOWEST_PER_BYTE) as Nanos;
        let was_held = |next: &&Job| next.wait == Wait::Nothing && next.sent < first.answered - ASLEEP;
        // A small reply was woken by the request that waited for it.
        let held_others = || {
            let next = self.later.first().filter(was_held).filter(|_| first.class().is_some())?;
            Some(if first.bytes < SIZABLE_BYTES as f32 { next.sent.max(start) } else { start })
        };
        match first.wait {
            Wait::Data if !first.surely_waited => is_quick().then_some(start).or_else(held_others),
            _ => None,
        }
    }

    /// Its only job, if that is small and waited for nothing else.
    #[inline(always)]
    pub fn lone_small_job(&self) -> Option<&'a Job> {
        self.jobs.first().filter(|job| self.jobs.len() == 1 && job.class().is_none() && job.wait == Wait::Nothing)
    }

    /// All its jobs, or none if none has the trait.
    #[inline(always)]
    pub fn jobs_if_any(&self, wanted: Traits) -> &'a [Job] {
        if self.traits.include(wanted) { self.jobs } else { &[] }
    }

    /// How long the server had left requests unread while it had nothing else to do.
    pub fn sleep(&self) -> Nanos {
        let oldest = self.jobs.iter().filter(|job| job.wait == Wait::Nothing).map(|job| job.sent).min();
        self.start.zip(oldest).map_or(0, |(start, oldest)| start - oldest.max(self.before))
    }

    /// Whether that was for longer than waking up takes.
    pub fn follows_sleep(&self) -> bool {
        let Some(start) = self.start else { return false };
        // What one write answers was read together, so none of it ran before the last had come.
        let is_suspect = |jobs: &&[Job]| jobs.iter().any(|job| job.class().is_some());
        let read = writes(self.jobs).filter(is_suspect).map(|jobs| jobs[jobs.len() - 1].sent).min();
        self.sleep() > ASLEEP || read.is_some_and(|read| read - start > ASLEEP)
    }

    /// Whether any of its jobs waited for nothing but the server.
    pub fn has_ready_job(&self) -> bool {
        self.start.is_some()
    }

    /// From when the server had work to its first reply.
    pub fn silence(&self) -> Span {
        let start = self.span().map_or(self.jobs[0].answered, |span| span.start - self.sleep());
        Span { start, end: self.jobs[0].answered }
    }
}

/// The jobs whose replies began in one packet.
pub fn writes(jobs: &[Job]) -> impl Iterator<Item = &[Job]> {
    jobs.chunk_by(|a, b| (a.link, a.answered) == (b.link, b.answered))
}
