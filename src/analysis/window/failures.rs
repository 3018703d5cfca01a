//! The commands that failed, and those that flush or reconfigure a server and so may make others fail.

use super::senders::Senders;
use crate::analysis::stats::{Chunk, Item, ServerId};
use crate::analysis::summary::{Counted, Spans, Top, is_routine_error};
use crate::decode::Host;
use crate::decode::command::Purpose;
use crate::decode::resp::ErrorCode;
use crate::decode::session::{Event, Exchange};
use crate::time::{MILLISECOND, Span};
use std::collections::BTreeMap;
use std::sync::Arc;

const MOST_CODES: usize = 64;
const MOST_NAMES: usize = 32;
/// A connection has logged in within so many commands.
const GREETING: u32 = 16;

/// The errors with one code on one server.
pub struct Failed {
    pub count: u64,
    pub span: Span,
    pub senders: Senders,
    pub commands: BTreeMap<&'static str, u64>,
    pub patterns: Top<Arc<str>, u64>,
    pub scripts: Top<Vec<u8>, u64>,
}

/// The calls of one command on one server that worked.
#[derive(Default)]
pub struct Intervention {
    pub count: u64,
    pub moments: Spans,
    pub senders: Senders,
}

pub struct Failures {
    pub by_code: Top<(ServerId, ErrorCode), Failed>,
    pub interventions: BTreeMap<(ServerId, &'static str), Intervention>,
}

impl Default for Failed {
    fn default() -> Self {
        Failed {
            count: 0,
            span: Span::default(),
            senders: Senders::default(),
            commands: BTreeMap::new(),
            patterns: Top::new(MOST_NAMES),
            scripts: Top::new(MOST_NAMES),
        }
    }
}

impl Counted for Failed {
    fn count(&self) -> u64 {
        self.count
    }
}

impl Default for Failures {
    fn default() -> Self {
        Failures { by_code: Top::new(MOST_CODES), interventions: BTreeMap::new() }
    }
}

impl Failures {
    pub fn add(&mut self, chunk: &Chunk) {
        for item @ &Item { event, server, .. } in chunk.unusual() {
            if let Event::Refused { link, time, code: ErrorCode::DENIED } = *event {
                self.count(server, ErrorCode::DENIED, Span { start: time, end: time }, link.client.host);
            }
            let Event::Exchange(exchange) = event else { continue };
            match (exchange.error(), exchange.request.command.purpose) {
                (Some(code), _) => {
                    self.fail(exchange, code, server, chunk.keys(item).first().map(|it| &chunk.pattern(it).text))
                }
                (None, Purpose::Flush | Purpose::Reconfigure) if exchange.vain().is_none() => {
                    self.intervene(exchange, server)
                }
                _ => {}
            }
        }
    }

    /// `pattern` is that of its first key.
    #[cold]
    fn fail(&mut self, exchange: &Exchange, code: ErrorCode, server: ServerId, pattern: Option<&Arc<str>>) {
        let request = &exchange.request;
        let never_logs_in = exchange.unit >= GREETING && (code == ErrorCode::NOAUTH || request.command.name == "AUTH");
        if is_routine_error(&code.to_string(), &request.command.name) && !never_logs_in {
            return;
        }
        let end = exchange.answer.map_or(request.time, |answer| answer.time);
        // A blocking command was sound while it waited.
        let start = if request.blocking { end } else { request.time };
        let failed = self.count(server, code, Span { start, end }, exchange.link.client.host);
        *failed.commands.entry(&request.command.name).or_default() += 1;
        pattern.into_iter().for_each(|pattern| *failed.patterns.row(pattern) += 1);
        request.script().into_iter().for_each(|script| *failed.scripts.row(script) += 1);
    }

    fn count(&mut self, server: ServerId, code: ErrorCode, span: Span, client: Host) -> &mut Failed {
        let failed = self.by_code.row(&(server, code));
        failed.count += 1;
        failed.span.join(span);
        failed.senders.add(client);
        failed
    }

    #[cold]
    fn intervene(&mut self, exchange: &Exchange, server: ServerId) {
        let intervention = self.interventions.entry((server, &exchange.request.command.name)).or_default();
        let start = exchange.request.time;
        intervention.count += 1;
        intervention.moments.add(Span { start, end: start + MILLISECOND });
        intervention.senders.add(exchange.link.client.host);
    }
}
