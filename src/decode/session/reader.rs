//! Whether a client takes what the server sends it.

use super::event::{Event, Link, Output};
use crate::time::{MILLISECOND, Nanos, SECOND};

/// A window closes for a moment under any large reply.
const BRIEF: Nanos = 10 * MILLISECOND;
/// A spell that goes on is told so often.
const PERIOD: Nanos = SECOND / 2;
/// The server's end of the connection stands behind all that it had written, so it shows only after the client has read
/// that. It counts as cutting the client off if it comes this soon after a spell.
const AFTERMATH: Nanos = 2 * SECOND;

/// The latest spell in which the client had no room.
pub struct Spell {
    since: Nanos,
    told: Nanos,
    pub goes_on: bool,
}

impl Spell {
    pub fn new(since: Nanos) -> Self {
        Spell { since, told: since, goes_on: true }
    }

    pub fn tick(&mut self, now: Nanos, link: Link, out: &mut Output) {
        if now - self.told >= PERIOD {
            self.tell(now, link, out);
        }
    }

    pub fn end(&mut self, time: Nanos, link: Link, out: &mut Output) {
        self.tell(time, link, out);
        self.goes_on = false;
    }

    pub fn server_left(&mut self, time: Nanos, link: Link, out: &mut Output) {
        self.end(time, link, out);
        out.events.extend((time - self.told < AFTERMATH).then_some(Event::CutOff { link, time }));
    }

    fn tell(&mut self, time: Nanos, link: Link, out: &mut Output) {
        if self.goes_on && time > self.told {
            let told = std::mem::replace(&mut self.told, time);
            out.events.extend((time - self.since >= BRIEF).then_some(Event::Stuck {
                link,
                since: self.since,
                told,
                time,
            }));
        }
    }
}
