//! What the detectors of server time share. Their amounts and lists are in microseconds of it.

use super::context::Context;
use super::evidence::Figure;
use super::incident::Incident;
use super::thresholds::LASTING_SECONDS;
use crate::analysis::summary::Spans;
use crate::analysis::window::Window;
use crate::time::Span;

/// Of a stall: the time in which calls of one command from several connections held the server together.
pub const BY_CROWDS_US: Figure = Figure::Sum("by_crowds_us");

/// Less than this says nothing, however short the capture.
const LEAST_SECONDS: f64 = 0.5;

/// The time that a window's work lies in. One long command reaches back into the windows before.
pub fn time_of(window: &Window, work: Span) -> Span {
    Span { start: window.span.start.min(work.start), end: window.span.end }
}

pub fn share_of(nanos: u64, time: Span) -> f64 {
    nanos as f64 / 1e9 / time.seconds().max(0.001)
}

/// The part of an incident's time that so many microseconds take.
pub fn share_during(micros: u64, incident: &Incident) -> f64 {
    (micros as f64 / 1e6 / incident.duration()).min(1.0)
}

pub fn has_lasted(incident: &Incident, context: &Context) -> bool {
    incident.duration() >= LASTING_SECONDS.min(context.active_seconds() / 3.0).max(LEAST_SECONDS)
}

/// Whether it has lasted, on a server whose time is known, and stalls that are reported make less than a quarter of it.
pub fn stands_by_itself(incident: &Incident, context: &Context) -> bool {
    let is_its_own =
        |stall: &&Incident| stall.server == incident.server && !context.is_near_idle() && !is_by_crowd(stall);
    let stalls = context.incidents.of_kind("stall").filter(is_its_own);
    let stalled: Spans = stalls.flat_map(|stall| stall.evidence.under_way.iter()).collect();
    let stalled_us = stalled.shared_with(&incident.windows).length() as u64 / 1000;
    has_lasted(incident, context)
        && incident.server.as_deref().is_some_and(|server| context.summary.busy_share(server).is_ok())
        && 4 * stalled_us < incident.amount
}

/// Whether most of a stall is the queue of a server that many connections keep busy with one command.
pub fn is_by_crowd(stall: &Incident) -> bool {
    stall.evidence.figures([BY_CROWDS_US]).is_some_and(|[by_crowds_us]| 2 * by_crowds_us > stall.amount)
}
