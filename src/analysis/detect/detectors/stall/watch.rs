//! Follows one server's replies, and keeps the silences between them.

use super::ongoing::OngoingStall;
use super::pause::Pause;
use super::record::{STALL, Stall};
use super::silence::{Silence, Waiting};
use super::suspect::Suspect;
use crate::decode::command::{Purpose, Role};
use crate::decode::resp::ErrorCode;
use crate::decode::session::{Answer, Blame, Event, Exchange};
use crate::time::{MILLISECOND, Nanos, SECOND, Span};

/// The last victims of a silence are reported within this time.
const STRAGGLING: Nanos = SECOND / 4;
/// A stall without a culprit is kept this long, because a large reply becomes known only when it has all left.
const OPEN_CASE: Nanos = 30 * SECOND;
const MOST_ENDED: usize = 32;
const MOST_OPEN_CASES: usize = 2;
const MOST_STUCK: usize = 16;

pub struct Watch {
    last_reply: Nanos,
    /// The network's part in every latency.
    quickest: Nanos,
    first_abandoned: Option<Nanos>,
    latest: Silence,
    /// The latest silence goes on, although the server says `BUSY`.
    is_in_script: bool,
    /// Each with whether it has been noted, without a culprit.
    ended: Vec<(Silence, bool)>,
    pause: Option<Box<Pause>>,
    ongoing: Option<Box<OngoingStall>>,
    /// The connections that have lately had no room for replies, and until when.
    stuck: Vec<(u32, Nanos)>,
}

impl Default for Watch {
    fn default() -> Self {
        Watch {
            last_reply: 0,
            quickest: Nanos::MAX,
            first_abandoned: None,
            latest: Silence::default(),
            is_in_script: false,
            ended: Vec::new(),
            pause: None,
            ongoing: None,
            stuck: Vec::new(),
        }
    }
}

impl Watch {
    #[inline(always)]
    pub fn observe(&mut self, event: &Event) {
        match *event {
            Event::Exchange(ref exchange @ Exchange { answer: Some(answer), .. }) => self.answered(exchange, answer),
            Event::Exchange(ref exchange) => self.unanswered(exchange),
            // A proxy can stand still while its servers do not.
            Event::Relayed { ref outer, .. } => {
                outer.answer.into_iter().for_each(|answer| self.answered(outer, answer))
            }
            Event::GaveUp { ref link, time, waited, .. } if time - waited >= self.last_reply => {
                self.first_abandoned.get_or_insert(time - waited);
                if waited >= STALL {
                    self.ongoing().add(link, Span { start: time - waited, end: time }, 1, None);
                }
            }
            Event::Overdue { ref oldest, sends, time } if !oldest.request.asks_for_module_thread() => {
                self.ongoing().add(
                    &oldest.link,
                    Span { start: oldest.request.time, end: time },
                    sends,
                    Suspect::of(oldest),
                );
            }
            Event::Stuck { link, time, .. } => {
                self.stuck.retain(|&(id, _)| id != link.id);
                self.stuck.drain(..self.stuck.len().saturating_sub(MOST_STUCK));
                self.stuck.push((link.id, time));
            }
            _ => {}
        }
    }

    #[inline(always)]
    fn answered(&mut self, exchange: &Exchange, Answer { time, .. }: Answer) {
        let request = &exchange.request;
        let sent = request.sent.unwrap_or(time);
        let is_plain = time - self.last_reply < STALL && sent >= self.latest.end && time - sent < STALL;
        if !is_plain || self.is_in_script || exchange.error().is_some() || request.pause_ms().is_some() {
            return self.answered_oddly(exchange, Span { start: sent, end: time });
        }
        self.last_reply = self.last_reply.max(time);
        self.note_prompt(exchange, time - sent);
    }

    #[inline(always)]
    fn note_prompt(&mut self, exchange: &Exchange, latency: Nanos) {
        if !exchange.request.blocking && exchange.request.sent.is_some() {
            self.quickest = self.quickest.min(latency);
        }
    }

    #[inline(never)]
    fn answered_oddly(&mut self, exchange: &Exchange, waited: Span) {
        let Span { start: sent, end: answered } = waited;
        let (request, link) = (&exchange.request, exchange.link);
        self.follow_silence(exchange, waited);
        if let Some(millis) = request.pause_ms().filter(|_| exchange.error().is_none()) {
            let pause = self.pause.get_or_insert_with(|| Box::new(Pause::new(exchange)));
            let until = answered.saturating_add((millis as Nanos).saturating_mul(MILLISECOND));
            pause.until = if millis == 0 { until } else { pause.until.max(until) };
        }
        if request.blocking || exchange.ran_on_module_thread {
            // The requests behind it on its connection have waited for it.
            self.silences().filter(|it| it.held(sent, answered)).for_each(|it| it.excuse(link.id));
            return;
        }
        // A culprit's own large reply may fill its client's window afterwards.
        let was_stuck =
            exchange.blame < Blame::Likely && self.stuck.iter().any(|&(id, until)| id == link.id && sent <= until);
        if self.pause.as_mut().is_some_and(|pause| pause.holds(link.id, waited)) || was_stuck {
            return;
        }
        let is_script = request.command.role == Role::Exec || request.command.purpose == Purpose::Script;
        let is_busy = exchange.error() == Some(ErrorCode::BUSY);
        let mut has_waited = false;
        for silence in self.ended.iter_mut().map(|(silence, _)| silence).chain([&mut self.latest]) {
            let is_inside = silence.start < answered && answered < silence.end && !silence.is_by_script;
            let is_refused = is_busy && silence.is_by_script && answered == silence.end;
            if silence.held(sent, answered) || is_refused || is_inside && silence.interrupt(sent, answered) {
                has_waited = true;
                // However often a script was quick, the one that was not refused is the one that ran.
                let suspect = match silence.is_by_script {
                    true => (is_script && !is_busy).then(|| Suspect::proven(exchange)),
                    false => Suspect::of(exchange),
                };
                silence.add(Waiting { sent, answered, link, suspect });
            }
        }
        if !has_waited {
            self.note_prompt(exchange, answered - sent);
        }
    }

    /// Begins a silence, or lets one go on that a script holds.
    fn follow_silence(&mut self, exchange: &Exchange, Span { start: sent, end: answered }: Span) {
        let is_busy = exchange.error() == Some(ErrorCode::BUSY);
        if self.is_in_script {
            // A few commands work while a script runs, and only one of them has keys.
            let purpose = exchange.request.command.purpose;
            let has_run =
                purpose == Purpose::Script || exchange.request.names.key_count() > 0 && purpose != Purpose::Watch;
            self.is_in_script = is_busy || !has_run;
            self.latest.end = self.latest.end.max(answered);
        } else if is_busy || answered - self.last_reply >= STALL {
            let mut silence = Silence::new(self.last_reply, answered);
            silence.first_abandoned = self.first_abandoned.take();
            silence.is_by_script = is_busy;
            self.is_in_script = is_busy;
            // The server answers at once when a lost request comes at last, and then those that had to stay behind it.
            if !silence.held(sent, answered) && !is_busy {
                silence.excuse(exchange.link.id);
            }
            self.end_silence(silence);
        }
        self.last_reply = self.last_reply.max(answered);
    }

    #[cold]
    fn ongoing(&mut self) -> &mut OngoingStall {
        self.ongoing.take_if(|ongoing| ongoing.after != self.last_reply);
        self.ongoing.get_or_insert_with(|| Box::new(OngoingStall::new(self.last_reply)))
    }

    fn end_silence(&mut self, next: Silence) {
        let ended = std::mem::replace(&mut self.latest, next);
        if ended.count > 0 && self.ended.len() < MOST_ENDED {
            self.ended.push((ended, false));
        }
    }

    fn silences(&mut self) -> impl Iterator<Item = &mut Silence> {
        self.ended.iter_mut().map(|(silence, _)| silence).chain([&mut self.latest])
    }

    #[cold]
    fn unanswered(&mut self, exchange: &Exchange) {
        let request = &exchange.request;
        let Some(sent) = request.sent.filter(|_| !request.blocking) else { return };
        let is_script = request.command.purpose == Purpose::Script;
        let Some(silence) = self.silences().find(|silence| silence.began_with(sent)) else { return };
        let suspect =
            if silence.is_by_script && is_script { Some(Suspect::proven(exchange)) } else { Suspect::of(exchange) };
        if suspect.is_some() {
            silence.add_unanswered(Waiting { sent, answered: silence.end, link: exchange.link, suspect });
        }
    }

    /// Hands on the stalls that are known by now, and again one whose culprit has turned up.
    pub fn take(&mut self, now: Nanos, is_last: bool, mut note: impl FnMut(Stall)) {
        if is_last || self.latest.count > 0 && !self.is_in_script && now - self.latest.end >= STRAGGLING {
            self.end_silence(Silence::default());
        }
        if let Some(ongoing) =
            self.ongoing.as_mut().filter(|ongoing| ongoing.after == self.last_reply && self.pause.is_none())
        {
            ongoing.take_stall().into_iter().for_each(&mut note);
        }
        if let Some(pause) = self.pause.take_if(|pause| is_last || pause.is_over(now)) {
            pause.stall().into_iter().for_each(&mut note);
        }
        self.ended.retain_mut(|(silence, was_noted)| {
            if !is_last && now - silence.end < STRAGGLING {
                return true;
            }
            let Some(stall) = silence.stall(self.quickest) else { return false };
            let is_solved = !stall.culprits.is_empty();
            if is_solved || !std::mem::replace(was_noted, true) {
                note(stall);
            }
            !is_solved && now - silence.end < OPEN_CASE
        });
        let noted = self.ended.iter().filter(|(_, was_noted)| *was_noted).count();
        self.ended.drain(..noted.saturating_sub(MOST_OPEN_CASES));
        if is_last {
            (self.last_reply, self.is_in_script) = (0, false);
            self.ongoing = None;
            self.ended.clear();
        }
    }
}
