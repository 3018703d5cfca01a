//! A command that may have caused a stall, as `analysis::server_time` has judged it.

use crate::analysis::detect::subject::Subject;
use crate::decode::command::Command;
use crate::decode::session::{Blame, Exchange};
use crate::printable;

pub struct Suspect {
    pub command: &'static Command,
    pub key: Option<Subject>,
    pub script: Option<Subject>,
    pub blame: Blame,
    pub ran_in_exec: bool,
}

impl Suspect {
    /// None without any blame.
    pub fn of(exchange: &Exchange) -> Option<Box<Suspect>> {
        (exchange.blame > Blame::None).then(|| Suspect::with_blame(exchange, exchange.blame))
    }

    /// For a command that the server itself has named, by pausing or by answering `BUSY`.
    pub fn proven(exchange: &Exchange) -> Box<Suspect> {
        Suspect::with_blame(exchange, Blame::Sure)
    }

    fn with_blame(exchange: &Exchange, blame: Blame) -> Box<Suspect> {
        let request = &exchange.request;
        // It is slow for the value that it replaces.
        let place = usize::from(request.command.name == "RENAME");
        let key = exchange.keys().nth(place).map(|key| Subject::key(key.name));
        let script = request.script().map(|name| Subject::Script(printable::text(name).into()));
        Box::new(Suspect { command: request.command, key, script, blame, ran_in_exec: request.ran_in_exec })
    }
}
