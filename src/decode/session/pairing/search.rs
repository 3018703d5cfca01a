//! Finds which of the pending requests a run of replies answers, after a late start or a gap.
//!
//! Reply `j` of the run answers pending request `j + offset`. Acknowledgements bound the offset from above, and the
//! types of replies rule some offsets out. Too new a pairing is caught later and too old a one never is, so the
//! search takes the bound, once the connection has met it often enough. `docs/pairing.md` has the reasoning.

use super::queue::{Arrival, Queue, Turn};
use crate::decode::command::Replies;
use crate::decode::resp::{Reply, Value};
use crate::time::Nanos;

/// How far below the bound the offset is looked for.
pub const DEPTH: i64 = 64;
/// Rounds that must meet the bound when there is time to wait for them.
const PATIENT_ROUNDS: u32 = 8;
/// Pairs that must fit before types alone decide.
const ENOUGH_PAIRS: i64 = 24;
/// The accepted chance of taking a bound that the server never reached.
const RISK: f64 = 1e-4;

/// How the connection behaved while its pairing was known.
#[derive(Clone, Copy, Default)]
pub struct History {
    /// Times the client had all its replies before it sent more, and times it did not wait.
    turns_kept: u64,
    turns_broken: u64,
    /// Writes of the server that answered all it had received, and writes that left some.
    drained: u64,
    behind: u64,
}

impl History {
    #[inline]
    pub fn note_turn(&mut self, was_kept: bool) {
        self.turns_kept += u64::from(was_kept);
        self.turns_broken += u64::from(!was_kept);
    }

    #[inline]
    pub fn note_write(&mut self, was_behind: bool) {
        self.behind += u64::from(was_behind);
        self.drained += u64::from(!was_behind);
    }

    /// A wrong pairing made the connection look calmer than it is.
    pub fn note_correction(&mut self) {
        self.turns_broken += 1;
        self.behind += self.drained.min(64);
    }

    /// How many rounds must meet the bound before it is taken.
    fn rounds_needed(&self) -> u32 {
        if self.turns_broken == 0 {
            return if self.turns_kept > 0 { 1 } else { 3 };
        }
        let behind = (self.behind + 1) as f64 / (self.behind + self.drained + 2) as f64;
        (RISK.ln() / behind.ln()).ceil().max(2.0) as u32
    }
}

/// Why a decision is asked for.
#[derive(Clone, Copy, PartialEq)]
pub enum Occasion {
    /// More replies can be waited for.
    Routine,
    /// The run ends here.
    Last,
    /// So does the capture, between two frames.
    End,
    /// The server has gone quiet or closed in order, so it owes nothing.
    Drained,
}

pub struct Seen {
    pub reply: Reply,
    pub arrival: Arrival,
    /// The offset at which it answers the request that the client sent on reaching it, which proves its framing.
    turn_offset: Option<i64>,
}

/// The bytes of replies that were given up, and are not handed on yet.
pub struct Unpaired {
    pub bytes: u64,
    pub since: Nanos,
}

#[derive(Default)]
pub struct Search {
    pub unpaired: Option<Unpaired>,
    pub replies: Vec<Seen>,
    parts: usize,
    /// The run starts at a true start of frame. Otherwise its first replies may be the tail of an array.
    pub is_framed: bool,
    /// The least upper bound on the offset.
    bound: Option<i64>,
    /// Rounds that met the bound, and the acknowledgement of the latest.
    tight_rounds: u32,
    tight_ack: u64,
    met_after_quiet: bool,
    /// Pending requests before this index follow each other without a gap.
    unbroken: usize,
}

/// Reply `j` answers request `j + offset`, from reply `first` on.
pub struct Alignment {
    pub offset: i64,
    pub first: usize,
}

impl Search {
    pub fn new(is_framed: bool) -> Self {
        Search { is_framed, ..Search::default() }
    }

    /// Adds a reply to the run, unless it may answer a request beyond a gap. Then it returns how many lie before that.
    pub fn add(&mut self, pending: &Queue, reply: &Reply, arrival: Arrival) -> Result<(), usize> {
        self.unbroken = self.unbroken.max(1).min(pending.len());
        while pending.get(self.unbroken).is_some_and(|next| next.gap_before.is_none()) {
            self.unbroken += 1;
        }
        let gap = pending
            .get(self.unbroken)
            .map_or(pending.open_gap().filter(|_| !pending.is_empty()), |next| next.gap_before);
        let index = self.replies.len() as i64;

        // The server cannot answer a request that it has not received.
        let received = pending.partition_point(|request| request.position.end <= arrival.stamp.ack) as i64;
        let by_server = gap.is_none_or(|gap| arrival.stamp.ack <= gap).then_some(received - 1 - index);
        // Nor can the client acknowledge a reply before it has sent the request.
        let later = pending.partition_point(|request| request.position.acked < arrival.start);
        let later_request = pending.get(later).filter(|_| later < self.unbroken).map(|request| &request.position);
        let by_client = later_request.map(|position| later as i64 - i64::from(position.acked > arrival.start) - index);
        let turn = later_request.filter(|position| position.acked == arrival.start).map(|position| position.turn);
        let turn_offset = turn.and(by_client);

        let bound = [self.bound, by_server, by_client].into_iter().flatten().min();
        let bound = bound.filter(|bound| gap.is_none() || bound + index < self.unbroken as i64).ok_or(self.unbroken)?;
        if self.bound.replace(bound) != Some(bound) {
            self.tight_rounds = 0;
            self.tight_ack = 0;
            self.met_after_quiet = false;
        }
        let opens_turn = turn_offset == Some(bound) && turn != Some(Turn::Goes);

        let is_tight = opens_turn || arrival.ends_write && by_server == Some(bound);
        let answered = usize::try_from(bound + index).ok().and_then(|at| pending.get(at));
        self.met_after_quiet |= is_tight && answered.is_some_and(|it| it.position.turn == Turn::OpensAfterQuiet);
        if is_tight && arrival.stamp.ack != self.tight_ack && bound + index >= 0 {
            self.tight_rounds += 1;
            self.tight_ack = arrival.stamp.ack;
        }
        self.parts += reply.parts.len() + reply.channel.len() / size_of::<Value>();
        self.replies.push(Seen { reply: reply.clone(), arrival, turn_offset });
        Ok(())
    }

    /// Whether the run has grown enough for another look.
    pub fn is_ripe(&self, history: &History) -> bool {
        let replies = self.replies.len();
        let has_rounds = self.tight_rounds == history.rounds_needed().max(PATIENT_ROUNDS);
        has_rounds && self.replies[replies - 1].arrival.ends_write || replies >= 32 && replies.is_power_of_two()
    }

    /// When the run's first and last reply came.
    pub fn reply_times(&self) -> Option<(Nanos, Nanos)> {
        Some((self.replies.first()?.arrival.stamp.time, self.replies.last()?.arrival.stamp.time))
    }

    /// The newest pending request that the run can have answered.
    pub fn reach(&self) -> i64 {
        self.bound.map_or(-1, |bound| bound + self.replies.len() as i64 - 1)
    }

    pub fn decide(&self, pending: &Queue, history: &History, occasion: Occasion) -> Option<Alignment> {
        let bound = self.bound.filter(|_| self.reach() >= 0)?;
        let rounds_needed = match occasion {
            Occasion::Drained if self.leaves_nothing_owed(pending) => 0,
            Occasion::Routine => history.rounds_needed().max(PATIENT_ROUNDS),
            _ if self.met_after_quiet => 0,
            Occasion::End if history.turns_broken == 0 && self.is_all_there_was(pending) => 1,
            _ => history.rounds_needed(),
        };
        if self.tight_rounds >= rounds_needed
            && let Some(alignment) = self.test(pending, bound)
        {
            return Some(alignment);
        }
        // An offset that leaves few pairs to test cannot be ruled out, so it stands in the way of the others.
        let lowest = (bound - DEPTH).max(if self.is_framed && pending[0].gap_before.is_none() { 0 } else { i64::MIN });
        let replies = self.replies.len() as i64;
        let lowest = lowest.max(ENOUGH_PAIRS - replies).min(bound);
        let mut fitting = (lowest..=bound).filter_map(|offset| self.test(pending, offset));
        let only =
            fitting.next().filter(|only| replies + only.offset.min(0) - only.first as i64 >= 2 * ENOUGH_PAIRS)?;
        fitting.next().is_none().then_some(only)
    }

    /// Whether the connection has shown nothing but these requests, each answered in its turn. For that to mislead, a
    /// reply would have to be under way at both ends of the capture.
    fn is_all_there_was(&self, pending: &Queue) -> bool {
        self.bound == Some(0)
            && self.replies[0].turn_offset == Some(0)
            && pending[0].gap_before == Some(0)
            && pending.get(self.replies.len()).is_none_or(|next| next.position.turn != Turn::Goes)
    }

    /// Whether the bound answers every request, but for one that was sent afterwards and waits on purpose.
    fn leaves_nothing_owed(&self, pending: &Queue) -> bool {
        let mut unanswered = pending.iter().skip(self.reach() as usize + 1);
        unanswered
            .next()
            .is_none_or(|next| next.request.blocking && next.position.turn != Turn::Goes && unanswered.next().is_none())
    }

    /// Whether no offset fits any more, so that waiting will not help.
    pub fn is_hopeless(&self, pending: &Queue) -> bool {
        let lowest = ENOUGH_PAIRS.min(self.replies.len() as i64) - self.replies.len() as i64;
        self.bound.is_some_and(|bound| {
            ((bound - DEPTH).max(lowest).min(bound)..=bound).all(|offset| self.test(pending, offset).is_none())
        })
    }

    fn test(&self, pending: &Queue, offset: i64) -> Option<Alignment> {
        let request = |index: usize| pending.get(usize::try_from(index as i64 + offset).ok()?);
        let mut first = offset.min(0).unsigned_abs() as usize;
        let start = self.replies.first()?;
        if !self.is_framed && start.turn_offset != Some(offset) {
            // If the run starts in an array, the last of its elements lines up with the request for that array.
            let in_first_write =
                |seen: &&Seen| seen.arrival.stamp.ack == start.arrival.stamp.ack && seen.turn_offset != Some(offset);
            let suspects = self.replies.iter().take_while(in_first_write).count();
            let asks_for_array = |&index: &usize| {
                request(index).is_some_and(|it| it.request.command.replies.include(Replies::AGGREGATE))
            };
            first = first.max((0..suspects).rfind(asks_for_array).map_or(0, |index| index + 1));
        }
        let fits = |index: usize| request(index).is_some_and(|request| request.fits(&self.replies[index].reply.value));
        (first..self.replies.len()).all(fits).then_some(Alignment { offset, first })
    }

    pub fn footprint(&self) -> usize {
        size_of::<Search>() + self.replies.capacity() * size_of::<Seen>() + self.parts * size_of::<Value>()
    }
}
