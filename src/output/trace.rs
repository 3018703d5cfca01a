//! One line for each command, as text or JSON.

use crate::decode::Endpoint;
use crate::decode::session::{Exchange, Grade, Label, Outcome};
use crate::printable;
use crate::report::redact::Pseudonyms;
use crate::time::{Nanos, SECOND, rfc3339};
use crate::units;
use hashbrown::HashMap;
use std::borrow::Cow;

const MOST_ADDRESSES_REMEMBERED: usize = 1 << 14;

/// Formats lines into `out`. It remembers the text of addresses and of the current second, which cost the most.
#[derive(Default)]
pub struct Lines {
    pub out: Vec<u8>,
    pseudonyms: Option<Pseudonyms>,
    /// Each with whether it is a client's.
    addresses: HashMap<(Endpoint, bool), String>,
    second: (Nanos, String),
}

/// A key or a channel as text.
#[inline]
pub fn shown<'a>(name: &'a [u8], pseudonyms: Option<&Pseudonyms>) -> Cow<'a, str> {
    pseudonyms.map_or_else(|| printable::text(name), |pseudonyms| pseudonyms.key(&printable::text(name)).into())
}

#[inline]
pub fn command(exchange: &Exchange, pseudonyms: Option<&Pseudonyms>) -> Cow<'static, str> {
    let name = &exchange.request.command.name;
    pseudonyms.map_or(name.into(), |pseudonyms| pseudonyms.command(name).into())
}

pub fn script<'a>(exchange: &'a Exchange, pseudonyms: Option<&Pseudonyms>) -> Option<Cow<'a, str>> {
    let name = printable::text(exchange.request.script()?);
    Some(pseudonyms.map(|pseudonyms| pseudonyms.script(&name).into()).unwrap_or(name))
}

pub fn error_code(exchange: &Exchange, pseudonyms: Option<&Pseudonyms>) -> Option<String> {
    let code = exchange.error()?.to_string();
    Some(pseudonyms.map(|pseudonyms| pseudonyms.error_code(&code)).unwrap_or(code))
}

pub fn outcome(exchange: &Exchange) -> &'static str {
    match exchange.answer.map(|answer| answer.outcome) {
        Some(Outcome::Done) => "ok",
        Some(Outcome::Hit) => "hit",
        Some(Outcome::Miss) => "miss",
        Some(Outcome::Vain(vain)) => vain.name(),
        Some(Outcome::Error(_)) => "error",
        None if exchange.grade == Grade::Unpaired => "unknown",
        None => "none",
    }
}

impl Lines {
    pub fn new(pseudonyms: Option<Pseudonyms>) -> Self {
        Lines { pseudonyms, ..Lines::default() }
    }
    pub fn json(&mut self, exchange: &Exchange) {
        let request = &exchange.request;
        self.push("{\"time\":\"");
        self.time(request.time);
        self.push("\",\"client\":\"");
        self.address(exchange.link.client, true);
        self.push("\",\"server\":\"");
        self.address(exchange.link.server, false);
        self.push("\",\"db\":");
        self.number(exchange.db.map(u64::from));
        self.push(",\"command\":");
        self.string(&command(exchange, self.pseudonyms.as_ref()));
        self.push(",\"keys\":");
        match request.keys_lost {
            true => self.push("null"),
            false => self.list(request.names.keys().map(|key| key.name)),
        }
        if let Some(script) = script(exchange, self.pseudonyms.as_ref()) {
            self.push(",\"script\":");
            self.string(&script);
        }
        if request.names.key_count() == 0 && request.names.labels(Label::Channel).next().is_some() {
            self.push(",\"channels\":");
            self.list(request.names.labels(Label::Channel));
        }
        self.push(",\"request_bytes\":");
        self.number(Some(request.bytes));
        self.push(",\"reply_bytes\":");
        self.number(exchange.answer.map(|answer| answer.bytes));
        self.push(",\"latency_us\":");
        self.number(exchange.latency_us());
        self.push(",\"outcome\":\"");
        self.push(outcome(exchange));
        if let Some(code) = error_code(exchange, self.pseudonyms.as_ref()) {
            self.push(&format!("\",\"error\":\"{code}"));
        }
        self.push("\",\"pairing\":\"");
        self.push(exchange.grade.name());
        self.push("\"}\n");
    }

    pub fn text(&mut self, exchange: &Exchange) {
        let request = &exchange.request;
        self.time(request.time);
        self.push(" ");
        self.address(exchange.link.client, true);
        self.push(" > ");
        self.address(exchange.link.server, false);
        self.push(" ");
        self.push(&command(exchange, self.pseudonyms.as_ref()));
        let names = request.names.keys().map(|key| key.name).chain(request.names.labels(Label::Channel));
        let names = names.map(|name| shown(name, self.pseudonyms.as_ref()));
        for name in script(exchange, self.pseudonyms.as_ref()).into_iter().chain(names) {
            self.out.extend(
                [" \"", &printable::visible(&name).replace('"', "\\\""), "\""].into_iter().flat_map(str::bytes),
            );
        }
        let outcome = error_code(exchange, self.pseudonyms.as_ref())
            .map_or(outcome(exchange).into(), |code| format!("error {code}"));
        let reply = exchange.answer.map_or(String::new(), |answer| format!(", {} out", units::bytes(answer.bytes)));
        let latency = exchange.latency_us().map_or(String::new(), |latency| format!(", {}", units::micros(latency)));
        let lost = if request.keys_lost { " (keys lost)" } else { "" };
        self.push(&format!("{lost}  {outcome}, {} in{reply}{latency}\n", units::bytes(request.bytes)));
    }

    #[inline]
    fn push(&mut self, text: &str) {
        self.out.extend_from_slice(text.as_bytes());
    }

    #[inline]
    fn number(&mut self, number: Option<u64>) {
        match number {
            Some(number) => self.push(itoa::Buffer::new().format(number)),
            None => self.push("null"),
        }
    }

    fn string(&mut self, text: &str) {
        serde_json::to_writer(&mut self.out, text).expect("a vector takes any write");
    }

    fn list<'a>(&mut self, names: impl Iterator<Item = &'a [u8]>) {
        self.push("[");
        for (index, name) in names.enumerate() {
            self.push(if index > 0 { "," } else { "" });
            self.string(&shown(name, self.pseudonyms.as_ref()));
        }
        self.push("]");
    }

    fn time(&mut self, time: Nanos) {
        if self.second.0 != time / SECOND || self.second.1.is_empty() {
            self.second = (time / SECOND, rfc3339(time)[..20].to_owned());
        }
        self.out.extend_from_slice(self.second.1.as_bytes());
        self.push(&itoa::Buffer::new().format(1_000_000 + time % SECOND / 1000)[1..]);
        self.push("Z");
    }

    fn address(&mut self, address: Endpoint, is_client: bool) {
        if self.addresses.len() > MOST_ADDRESSES_REMEMBERED {
            self.addresses.clear();
        }
        let text = || {
            self.pseudonyms
                .as_ref()
                .filter(|_| is_client)
                .map_or_else(|| address.to_string(), |pseudonyms| pseudonyms.client(&address.to_string()))
        };
        self.out.extend_from_slice(self.addresses.entry((address, is_client)).or_insert_with(text).as_bytes());
    }
}
