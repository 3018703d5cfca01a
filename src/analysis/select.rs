//! Filters on events: by time, which narrows everything, and by subject, which narrows the tables.

use super::pattern::{Glob, selects, shape};
use crate::capture::{Files, Site};
use crate::credentials::masked_like;
use crate::decode::command::Command;
use crate::decode::session::is_script_hash;
use crate::decode::session::{Event, Exchange, Grade, Label};
use crate::decode::{Batch, Endpoint, UNIX, key};
use crate::printable;
use crate::time::{Nanos, SECOND};
use ipnet::IpNet;
use std::net::IpAddr;
use std::ops::{Range, RangeInclusive};
use std::str::FromStr;

const DAY: Nanos = 86_400 * SECOND;
/// Where a capture's end is unknown, a time of day that lies further before its start is one of the next day.
const JUST_BEFORE: Nanos = 7200 * SECOND;

/// A point in time, as the user names it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum When {
    At(Nanos),
    /// In UTC, as reports show it.
    TimeOfDay(Nanos),
    AfterStart(Nanos),
}

impl When {
    /// A time of day is its first occurrence in the capture, or else the nearest one.
    pub fn resolve(self, start: Nanos, end: Option<Nanos>) -> Nanos {
        match self {
            When::At(time) => time,
            When::AfterStart(offset) => start.saturating_add(offset),
            When::TimeOfDay(time) => {
                let next = start + (time - start).rem_euclid(DAY);
                let before_start = start - (next - DAY);
                let is_past = match end {
                    Some(end) => next - end > before_start,
                    None => before_start <= JUST_BEFORE,
                };
                if is_past { next - DAY } else { next }
            }
        }
    }
}

/// Hosts, a port, or both.
#[derive(Clone, Debug, PartialEq)]
pub struct Address {
    hosts: Option<IpNet>,
    port: Option<u16>,
    unix: Option<Endpoint>,
    /// The first file of the host that a loopback address is meant on, and that host once the files are known.
    capture: Option<String>,
    site: Option<Site>,
}

impl Address {
    pub fn includes(&self, end: Endpoint) -> bool {
        self.hosts.is_none_or(|hosts| end.host.ip().is_some_and(|ip| hosts.contains(&ip)))
            && self.port.is_none_or(|port| port == end.port)
            && (self.capture.is_none() || self.site == Some(end.host.site()))
            && self.unix.is_none_or(|unix| unix == end)
    }
}

impl FromStr for Address {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let capture = text.split_once('@').map(|(_, capture)| capture.into());
        let text = super::loopback::address(text);
        if let Some(name) = text.strip_prefix(UNIX) {
            return Ok(Address {
                hosts: None,
                port: None,
                unix: Some(Endpoint::unix(&printable::bytes(name))),
                capture: None,
                site: None,
            });
        }
        let hosts = text.parse().ok().or_else(|| text.trim_matches(['[', ']']).parse::<IpAddr>().ok().map(IpNet::from));
        let port = text.strip_prefix(':').unwrap_or(text).parse().ok();
        match (hosts, port, Endpoint::parse(text)) {
            (None, None, None) => {
                Err("expected an IP address, a network such as 10.0.0.0/8, a port, address:port or unix:NAME")
            }
            (None, None, Some(end)) => Ok(Address {
                hosts: end.host.ip().map(Into::into),
                port: Some(end.port),
                unix: None,
                capture,
                site: Some(0),
            }),
            _ => Ok(Address { hosts, port: port.filter(|_| hosts.is_none()), unix: None, capture, site: Some(0) }),
        }
    }
}

/// An event must pass every filter that is set, and any one value of each.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub since: Option<When>,
    pub until: Option<When>,
    pub exact_only: bool,
    pub keys: Vec<Glob>,
    /// These names are as reports write them.
    pub exact_keys: Vec<String>,
    pub key_patterns: Vec<String>,
    pub tags: Vec<String>,
    pub scripts: Vec<String>,
    pub channels: Vec<String>,
    /// In upper case.
    pub commands: Vec<String>,
    pub errors: Vec<String>,
    pub clients: Vec<Address>,
    pub servers: Vec<Address>,
    pub databases: Vec<u32>,
    pub slots: Vec<RangeInclusive<u16>>,
    pub slower_than: Option<Nanos>,
    /// All of it as options, for the report.
    pub description: Option<String>,
    /// The capture's start, once that is known.
    pub start: Option<Nanos>,
    /// Its end, if that is known and matters.
    pub end: Option<Nanos>,
}

fn any<T>(values: &[T], passes: impl Fn(&T) -> bool) -> bool {
    values.is_empty() || values.iter().any(passes)
}

fn is_among(names: &[String], name: Option<&[u8]>) -> bool {
    any(names, |wanted| name.is_some_and(|name| masked_like(&printable::text(name), wanted) == **wanted))
}

/// A hash may be cut short, as a report does.
fn is_script(wanted: &str, name: &[u8]) -> bool {
    printable::text(name) == wanted || is_script_hash(name) && wanted.len() >= 6 && name.starts_with(wanted.as_bytes())
}

impl Selection {
    pub fn has_subject(&self) -> bool {
        self.is_about_commands() || !self.clients.is_empty() || !self.servers.is_empty()
    }

    pub fn is_of_servers_alone(&self) -> bool {
        !self.servers.is_empty() && self.clients.is_empty() && !self.is_about_commands()
    }

    /// Settles what depends on the files: whose a loopback address is, and which day a time of day lies in.
    pub fn fitted_to(mut self, files: &Files) -> Selection {
        let names = files.names();
        for address in &mut self.servers {
            address.site = names.iter().position(|name| Some(name) == address.capture.as_ref()).map(|at| at as Site);
        }
        let start = files.start().unwrap_or(0);
        let times_if = |end| Selection { end: Some(end), ..self.clone() }.times(start);
        if times_if(start) != times_if(start + DAY) {
            self.end = files.end();
        }
        self
    }

    fn times(&self, start: Nanos) -> Range<Nanos> {
        let since = self.since.map_or(0, |since| since.resolve(start, self.end));
        let (Some(When::TimeOfDay(from)), Some(When::TimeOfDay(to))) = (self.since, self.until) else {
            return since..self.until.map_or(Nanos::MAX, |until| until.resolve(start, self.end));
        };
        let until = since + (to - from).rem_euclid(DAY);
        // The capture may lie in the same hours of the day before.
        let is_out_of_reach = since > self.end.unwrap_or(start);
        if is_out_of_reach && until - DAY > start { since - DAY..until - DAY } else { since..until }
    }

    pub fn has_time(&self) -> bool {
        self.since.is_some() || self.until.is_some()
    }

    fn is_about_commands(&self) -> bool {
        self.is_about_requests() || !self.channels.is_empty()
    }

    /// What no delivery can pass.
    fn is_about_requests(&self) -> bool {
        self.commands.len() + self.databases.len() + self.scripts.len() + self.errors.len() > 0
            || self.is_about_keys()
            || self.slower_than.is_some()
    }

    fn is_about_keys(&self) -> bool {
        self.keys.len() + self.exact_keys.len() + self.key_patterns.len() + self.tags.len() + self.slots.len() > 0
    }

    /// Keeps what lies between `since` and `until`, and with `exact_only` forgets inferred replies.
    pub fn narrow_time(&mut self, batch: &mut Batch) {
        self.start = self.start.or(batch.span.map(|(start, _)| start));
        if let (Some(start), true) = (self.start, self.has_time()) {
            let Range { start: since, end: until } = self.times(start);
            batch.events.retain(|event| (since..until).contains(&event.time()));
            batch.span =
                batch.span.map(|(start, end)| (start.max(since), end.min(until))).filter(|(start, end)| start <= end);
        }
        for event in batch.events.iter_mut().filter(|_| self.exact_only) {
            if let Event::Exchange(exchange @ Exchange { grade: Grade::Inferred, .. }) = event {
                exchange.forget_answer();
            }
        }
    }

    /// Keeps the events that pass. Of a command with several keys, the tables count only those that pass.
    pub fn narrow_subject(&self, batch: &mut Batch) {
        batch.events.retain_mut(|event| {
            let is_of_peers = |link: &crate::decode::session::Link| {
                any(&self.clients, |it| it.includes(link.client)) && any(&self.servers, |it| it.includes(link.server))
            };
            event.link().is_none_or(is_of_peers)
                && match event {
                    Event::Exchange(exchange) => self.takes(exchange),
                    Event::Relayed { outer, .. } => self.takes(outer),
                    Event::Delivered { channel, .. } => {
                        !self.is_about_requests() && is_among(&self.channels, Some(channel))
                    }
                    Event::UnpairedReplies { command, keys, .. } => self.takes_unpaired(*command, keys),
                    Event::SlotOwner { .. } => true,
                    _ => !self.is_about_commands(),
                }
        });
    }

    fn takes(&self, exchange: &mut Exchange) -> bool {
        let request = &exchange.request;
        let is_in_slot = exchange.channel_slot().is_some_and(|slot| self.slots.iter().any(|it| it.contains(&slot)));
        self.takes_command(&request.command.name)
            && any(&self.scripts, |wanted| request.script().is_some_and(|name| is_script(wanted, name)))
            && (self.channels.is_empty()
                || request.names.labels(Label::Channel).any(|it| is_among(&self.channels, Some(it))))
            && any(&self.errors, |wanted| exchange.error().is_some_and(|code| code.to_string() == *wanted))
            && any(&self.databases, |&db| exchange.db == Some(db))
            && self.slower_than.is_none_or(|limit| {
                exchange.latency() > Some(limit) && (!exchange.request.blocking || !self.commands.is_empty())
            })
            && (!self.is_about_keys() || is_in_slot || exchange.request.names.show_only(|name| self.takes_key(name)))
    }

    /// Only where all the requests that they may answer would pass.
    fn takes_unpaired(&self, command: Option<&Command>, keys: &[Box<[u8]>]) -> bool {
        let is_about_more = self.databases.len() + self.scripts.len() + self.errors.len() + self.channels.len() > 0;
        !is_about_more
            && self.slower_than.is_none()
            && command.map_or(self.commands.is_empty(), |command| self.takes_command(&command.name))
            && (!self.is_about_keys() || !keys.is_empty() && keys.iter().all(|key| self.takes_key(key)))
    }

    fn takes_key(&self, name: &[u8]) -> bool {
        any(&self.keys, |glob| glob.matches(&masked_like(&printable::text(name), glob.as_str())))
            && is_among(&self.exact_keys, Some(name))
            && any(&self.key_patterns, |it| selects(it, &printable::text(shape(name, &mut Vec::new()))))
            && (self.tags.is_empty() || is_among(&self.tags, key::tag(name)))
            && any(&self.slots, |slots| slots.contains(&key::slot(name)))
    }

    /// `CONFIG` takes `CONFIG GET` too.
    pub fn takes_command(&self, name: &str) -> bool {
        any(&self.commands, |wanted| {
            name.strip_prefix(wanted.as_str()).is_some_and(|rest| rest.is_empty() || rest.starts_with(' '))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_of_day_is_its_first_occurrence_in_the_capture_or_else_the_nearest() {
        const HOUR: Nanos = DAY / 24;
        let hour_of =
            |time, end: Option<i64>| When::TimeOfDay(time * HOUR).resolve(8 * HOUR, end.map(|end| end * HOUR)) / HOUR;
        assert_eq!([21, 23, 7, 4].map(|time| hour_of(time, Some(22))), [21, 23, 7, 4]);
        assert_eq!([7, 9].map(|time| hour_of(time, Some(40))), [31, 9]);
        assert_eq!([21, 7, 4].map(|time| hour_of(time, None)), [21, 7, 28]);
        let [since, until] = [22, 9].map(|time| Some(When::TimeOfDay(time * HOUR)));
        let until_hour = |end: i64| Selection { since, until, end: Some(end * HOUR), ..Selection::default() };
        assert_eq!(until_hour(40).times(8 * HOUR), 22 * HOUR..33 * HOUR);
        assert_eq!(until_hour(21).times(8 * HOUR), -2 * HOUR..9 * HOUR);
    }
}
