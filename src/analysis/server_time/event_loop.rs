//! Gathers one server's jobs into rounds, and gives each job its work.

use super::clock::Clock;
use super::costs::{Costs, LONGEST};
use super::job::{Job, Jobs, Place};
use super::module_threads::ModuleThreads;
use super::precedents::Suspicion;
use super::round::{LULL, Round, writes};
use super::witness::Witness;
use crate::decode::command::Role;
use crate::decode::push_with;
use crate::decode::resp::ErrorCode;
use crate::decode::session::{Answer, Blame, Doubt, Exchange, Work};
use crate::time::{Nanos, Span};

#[derive(Default)]
pub struct EventLoop {
    jobs: Jobs,
    witness: Witness,
    module_threads: ModuleThreads,
    /// In the order of their replies, unless they are mixed. So many of the first are settled.
    waiting: Vec<Job>,
    are_mixed: bool,
    settled: usize,
    /// Those whose rounds had been settled when they became known.
    late: Vec<Job>,
    clock: Clock,
    /// When the server last said that a script was running.
    refused: Nanos,
}

impl EventLoop {
    pub fn is_idle(&self) -> bool {
        self.waiting.is_empty() && self.late.is_empty()
    }

    /// `server` is a hash of its address.
    #[inline(always)]
    pub fn push(&mut self, exchange: &mut Exchange, answer: Answer, sent: Nanos, server: u64, place: Place) {
        self.witness.meet(&exchange.link);
        exchange.ran_on_module_thread = self.module_threads.have_run(exchange, Span { start: sent, end: answer.time });
        self.are_mixed |= self.waiting.last().is_some_and(|last| answer.time < last.answered);
        let jobs = if answer.time < self.clock.last_reply { &mut self.late } else { &mut self.waiting };
        push_with(
            jobs,
            #[inline(always)]
            || self.jobs.make(exchange, answer, sent, place),
        );
        if let Some(job) = jobs.last_mut().filter(|job| job.class().is_some()) {
            self.jobs.classify(job, exchange, server);
        }
    }

    /// For a request whose reply is unknown. It counts only if a silence turns out to have begun with it.
    pub fn blame_unanswered(&self, exchange: &Exchange) -> Blame {
        let request = &exchange.request;
        // Without the reply, nothing says how large the collection is.
        let is_suspect = self.jobs.precedents.suspicion(exchange) == Suspicion::Strong
            || request.command.role == Role::WholeCollection;
        if is_suspect && !request.blocking && !request.asks_for_module_thread() { Blame::Likely } else { Blame::None }
    }

    /// A script that runs for seconds lets the server answer `BUSY` meanwhile. Gives the work of such a script.
    #[inline(always)]
    pub fn overlong_script(&mut self, exchange: &Exchange, waited: Span) -> Option<Work> {
        if exchange.error() == Some(ErrorCode::BUSY) {
            self.refused = waited.end;
        } else if (waited.end - LONGEST..self.refused - LULL).contains(&waited.start)
            && exchange.request.script().is_some()
        {
            self.refused = 0;
            let length = (waited.end - waited.start) as f32;
            return Some(Work { start: waited.start, length, overhead: 0, unsure: 0, opens_trip: true });
        }
        None
    }

    /// Settles the rounds that end before `until`, and hands on each job's work.
    pub fn settle(&mut self, until: Nanos, costs: &mut Costs, mut out: impl FnMut(Place, Result<Work, Doubt>, Blame)) {
        let mut late = std::mem::take(&mut self.late);
        late.sort_by_key(|job| job.answered);
        for jobs in writes(&late) {
            let span = self.clock.take_late(jobs, costs, &mut self.jobs.precedents);
            hand_on(jobs, span, costs, self.witness.doubt(jobs[0].answered), &mut out);
        }
        // A large reply is known only at its end, when later ones have passed.
        if std::mem::take(&mut self.are_mixed) {
            self.waiting[self.settled..].sort_by_key(|job| job.answered);
        }
        while let Some(round) = Round::first(&self.waiting[self.settled..], self.clock.last_reply, until) {
            self.settled += round.jobs.len();
            let span = self.clock.take(&round, costs, &mut self.jobs.precedents);
            self.witness.watch(&round, (span.end - span.start) as f64, costs, self.clock.pace);
            let interrupted = self.clock.pauses.keep_coming(round.end()).then_some(Doubt::Interrupted);
            hand_on(round.jobs, span, costs, self.witness.doubt(round.end()).or(interrupted), &mut out);
        }
        let all = self.waiting.len();
        if 3 * self.settled >= 2 * all {
            self.waiting.drain(..std::mem::take(&mut self.settled));
            // Memory that is given back has to be paged in again, so there is much slack.
            self.waiting.shrink_to(if self.waiting.is_empty() { 4 } else { 4 * all });
        }
    }
}

/// Scales the parts of a round to fill its time.
#[inline(always)]
fn hand_on(
    jobs: &[Job],
    span: Span,
    costs: &Costs,
    doubt: Option<Doubt>,
    out: &mut impl FnMut(Place, Result<Work, Doubt>, Blame),
) {
    if let Some(doubt) = doubt {
        return jobs.iter().zip(&costs.parts).for_each(|(job, part)| out(job.place, Err(doubt), part.blame));
    }
    let scale = (span.end - span.start) as f64 / costs.parts.iter().map(|part| part.total).sum::<f64>();
    let mut start = span.start;
    for (job, part) in jobs.iter().zip(&costs.parts) {
        let length = part.total * scale;
        let overhead = (part.overhead * scale) as u16;
        let unsure = if part.unsure > 0.0 { (part.unsure / part.total * f64::from(u8::MAX)) as u8 } else { 0 };
        out(
            job.place,
            Ok(Work { start, length: length as f32, overhead, unsure, opens_trip: part.opens_trip }),
            part.blame,
        );
        start += length as Nanos;
    }
}
