//! Tells the client from the server by what they say, where neither a handshake nor a port does.
//!
//! A reply can look exactly like a command: a list that holds `SET`, a key and a value. Taking it for one would print
//! that value as a key, so each turn of the dialogue is tested against both readings.

use crate::decode::command::{Command, CommandTable, Replies, is_like_module_command};
use crate::decode::resp;
use crate::decode::stream::{Side, Stamp};

/// One odd turn may be a frame that the capture's start cut in two.
const CONVINCING: u32 = 3;

#[derive(Default)]
pub struct Sides([Speaker; 2]);

#[derive(Default)]
struct Speaker {
    latest: Option<Stamp>,
    /// The command that its latest turn began with.
    opener: Option<&'static Command>,
    has_sent_command: bool,
    /// Turns that cannot be explained if it is the client.
    doubts: u32,
}

impl Sides {
    pub fn hear(&mut self, side: Side, bytes: &[u8], stamp: Stamp, table: &CommandTable) {
        let [speaker, other] = self.0.get_disjoint_mut([side, 1 - side]).expect("two sides");
        let command = resp::starts_request(bytes, table);
        speaker.has_sent_command |= command.is_some();
        let is_turn = match speaker.latest.replace(stamp) {
            Some(before) => stamp.ack > before.ack && !before.goes_on,
            None => other.latest.is_some(),
        };
        if is_turn || other.latest.is_none() {
            speaker.opener = command;
        }
        if !is_turn {
            return;
        }
        let Some((_, name)) = resp::first_argument(bytes) else {
            speaker.doubts += u32::from(resp::may_start_reply(bytes));
            return;
        };
        match other.opener {
            Some(asked) if !asked.replies.include(Replies::AGGREGATE) => other.doubts += 1,
            Some(_) if command.is_none() && !is_like_module_command(name) => speaker.doubts += 1,
            _ => {}
        }
    }

    /// The client, if there is no need to hear more. `by_port` is the side with the higher port.
    pub fn sure_client(&self, by_port: Side) -> Option<Side> {
        (0..2).find(|&side| self.lead(side) >= if side == by_port { 1 } else { CONVINCING })
    }

    /// The side that has been answered as a client.
    pub fn answered_client(&self) -> Option<Side> {
        (0..2).find(|&side| self.lead(side) > 0)
    }

    /// The only side that has sent commands. If the other has said nothing, they may as well be replies that look like
    /// commands, or a primary's writes to its replica. Then the ports must agree.
    pub fn only_client(&self, by_range: Option<Side>) -> Option<Side> {
        (0..2).find(|&side| {
            let speaker = &self.0[side];
            let other = &self.0[1 - side];
            let is_alone = speaker.has_sent_command && !other.has_sent_command && speaker.doubts <= other.doubts;
            is_alone && (by_range == Some(side) || other.latest.is_some())
        })
    }

    /// Whether both sides have sent commands, and nothing speaks against either.
    pub fn read_both_ways(&self) -> bool {
        self.0.iter().all(|speaker| speaker.has_sent_command && speaker.doubts == 0)
    }

    /// By how many turns a side is the likelier client.
    fn lead(&self, side: Side) -> u32 {
        let speaker = &self.0[side];
        let other = &self.0[1 - side];
        if speaker.has_sent_command { other.doubts.saturating_sub(speaker.doubts) } else { 0 }
    }
}
