//! The options that select exactly a finding's traffic.

use super::context::Context;
use super::incident::Incident;
use super::subject::Subject;
use crate::time::{MILLISECOND, SECOND, Span, rfc3339};
use crate::units::option;

pub fn of_subject(subject: &Subject, context: &Context) -> String {
    let rules = &context.summary.rules;
    // A terminal may spell other characters out, which only the exact options read back.
    let is_plain = |name: &str| name.chars().all(|it| it.is_alphanumeric() || it.is_ascii() && !"*?".contains(it));
    match subject {
        Subject::Key(name) => option(if is_plain(name) { "key" } else { "exact-key" }, name),
        Subject::Pattern(name) if rules.is_fixed(name) => option("key", name),
        Subject::Pattern(name) => option("key-pattern", rules.folds.selector(name)),
        Subject::Host(_) => option("client", subject),
        Subject::Tag(_) => option("tag", subject),
        Subject::Slot(_) | Subject::SlotOn(..) => option("slot", subject),
        Subject::Server(_) => option("server", subject),
        Subject::Command(_) => option("command", subject),
        Subject::Script(_) => option("script", subject),
        Subject::Channel(_) => option("channel", subject),
        Subject::ErrorCode(_) => option("error", subject),
    }
}

/// Adds the incident's server and time, where the capture has others.
pub fn narrowed(mut options: String, incident: &Incident, span: Span, context: &Context) -> String {
    let summary = context.summary;
    if let Some(server) = incident.server.as_ref().filter(|_| summary.servers.len() > 1)
        && summary.servers.contains_key(server)
        && !options.starts_with("--server")
    {
        options += &format!(" {}", option("server", server));
    }
    // A key's whole history is of interest. Anything else is shown for its own time, if that is brief.
    let is_brief = 2.0 * span.seconds() < summary.duration() && !matches!(incident.subject, Subject::Key(_));
    let shown = match is_brief {
        true => Some(Span { start: span.start - 10 * MILLISECOND, end: span.end + SECOND / 10 }),
        false => summary.spans.hull().filter(|_| context.is_cut),
    };
    let time = |moment| rfc3339(moment)[..if is_brief { 23 } else { 26 }].to_owned() + "Z";
    options + &shown.map_or(String::new(), |it| format!(" --since {} --until {}", time(it.start), time(it.end)))
}
