//! Whether a command or the host kept a server silent. Server time and the `stall` finding both follow this verdict.
//!
//! A slow command is answered before the requests that came while it ran. After a pause of the host, all requests are
//! read together, and the earliest is answered last or in one write with the others. A pause that begins while a
//! command runs looks like a slow command, so the verdict also weighs how that command has behaved before.

use super::job::{Job, Wait};
use super::precedents::{Precedents, Suspicion};
use super::round::{ASLEEP, Round};
use crate::decode::session::Blame;
use crate::time::{MICROSECOND, MILLISECOND, Nanos, Span};

/// So many of the replies after a round are looked at for requests that waited through it.
const LATER_JOBS: usize = 64;
/// Requests this close together may be read in one turn: by a server that is awake, and by one that is slow to wake.
const SHORTEST_MOMENT: Nanos = 50 * MICROSECOND;
const LONGEST_MOMENT: Nanos = 3 * MILLISECOND;

pub struct Verdict {
    pub blame: Blame,
    /// The places in the round of the jobs that are most suspect. Empty without any blame.
    pub suspects: Vec<usize>,
    /// They are rare or were slow before, so this time tells what they cost.
    pub is_typical: bool,
}

/// How a job was answered beside the requests that came later in the silence.
#[derive(Clone, Copy, PartialEq)]
enum Order {
    Before,
    Unknown,
    After,
    /// After a call of its own kind, which therefore is nothing rare.
    AfterItsLike,
}

/// `host_pause` is the longest that the host is known to have stood still in the last second.
#[cold]
pub fn judge(round: &Round, precedents: &mut Precedents, host_pause: Nanos) -> Verdict {
    let silence = round.silence();
    let length = silence.end - silence.start;
    let mut points = Vec::with_capacity(round.jobs.len());
    for alike in round.jobs.chunk_by(are_alike) {
        points.extend(std::iter::repeat_n(points_of(&alike[0], round, silence, precedents), alike.len()));
    }
    let most = points.iter().copied().max().unwrap_or(0);
    let blame = match if length < 2 * host_pause { most - 2 } else { most } {
        ..=0 => return Verdict { blame: Blame::None, suspects: Vec::new(), is_typical: false },
        1 => Blame::Possible,
        2 => Blame::Likely,
        3.. => Blame::Sure,
    };
    let mut suspects: Vec<_> = (0..points.len()).filter(|&place| points[place] == most).collect();
    let strongest = suspects.iter().map(|&place| round.jobs[place].suspicion).max();
    suspects.retain(|&place| Some(round.jobs[place].suspicion) == strongest);
    let jobs = suspects.iter().map(|&place| &round.jobs[place]);
    let is_typical =
        jobs.clone().all(|job| job.suspicion == Suspicion::Strong || precedents.was_as_slow_lately(job.kind, length));
    for job in jobs.filter(|job| job.suspicion != Suspicion::Slight) {
        precedents.note_slow(job.kind, length);
    }
    Verdict { blame, suspects, is_typical }
}

/// As the calls of a pipeline are.
fn are_alike(a: &Job, b: &Job) -> bool {
    let evidence = |job: &Job| (job.link, job.sent, job.answered, job.kind, job.suspicion, job.wait);
    evidence(a) == evidence(b)
}

/// The evidence against a job. One point makes it a possible cause, two the likelier one, and three a sure one.
fn points_of(job: &Job, round: &Round, silence: Span, precedents: &Precedents) -> i32 {
    let for_its_kind = match job.suspicion {
        Suspicion::None => return 0,
        Suspicion::Slight => 0,
        Suspicion::New | Suspicion::Fair => 1,
        Suspicion::Strong => 3,
    };
    let length = silence.end - silence.start;
    if job.wait != Wait::Nothing && round.has_ready_job() || job.sent - silence.start > length / 2 {
        return 0;
    }
    let moment = (length / 16).clamp(ASLEEP, LONGEST_MOMENT);
    let was_first = job.sent <= silence.start + moment;
    let for_its_order = match order(job, round, Span { start: job.sent.max(silence.start), end: silence.end }, moment) {
        Order::Before => i32::from(!precedents.is_often_running(job.kind)),
        Order::Unknown if was_first => 0,
        Order::After if was_first => -1,
        _ => return 0,
    };
    // Only the order speaks for a command that is merely slow again, so the order can clear it too.
    let is_slow_again = for_its_order >= 0 && precedents.was_as_slow_lately(job.kind, length);
    let points = for_its_kind + for_its_order + i32::from(is_slow_again);
    if job.suspicion == Suspicion::Strong { points } else { points.min(2) }
}

/// `waited` is the job's part of the silence. What came within a `moment` of it may have been read with it.
fn order(job: &Job, round: &Round, waited: Span, moment: Nanos) -> Order {
    let others = round.jobs.iter().chain(round.later.iter().take(LATER_JOBS));
    let came_later =
        |other: &&Job| other.wait != Wait::Data && (waited.start + SHORTEST_MOMENT..waited.end).contains(&other.sent);
    let mut order = Order::Unknown;
    for other in others.filter(came_later) {
        let is_same_write = other.link == job.link && other.answered == job.answered;
        if other.answered >= job.answered && !is_same_write {
            if order == Order::Unknown {
                order = Order::Before;
            }
        } else if other.sent > waited.start + moment {
            if other.suspicion != Suspicion::None && other.kind == job.kind {
                return Order::AfterItsLike;
            }
            order = Order::After;
        }
    }
    order
}
