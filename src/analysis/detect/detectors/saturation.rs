//! `saturation`: a server has no room left.

use crate::analysis::detect::action::Action;
use crate::analysis::detect::busy;
use crate::analysis::detect::context::Context;
use crate::analysis::detect::detector::{Detector, Verdict};
use crate::analysis::detect::evidence::{COMMANDS, Figure};
use crate::analysis::detect::finding::{Finding, Severity};
use crate::analysis::detect::incident::Incident;
use crate::analysis::detect::subject::Subject;
use crate::analysis::detect::thresholds::Levels;
use crate::analysis::window::{ServerSpending, Traffic, Window};
use crate::units::{option, percent, rate, share};
use serde_json::json;
use std::collections::BTreeMap;

const KIND: &str = "saturation";
const CALLS: Figure = Figure::Sum("calls");
const TRIPS: Figure = Figure::Sum("trips");
const SHARED_TRIPS: Figure = Figure::Sum("shared_trips");
const OVERHEAD_US: Figure = Figure::Sum("overhead_us");

/// Busy shares. From the first on, a request that comes at a random time waits for nine others.
const FULL_LEVELS: Levels = [0.9, 0.98];
const PIPELINE: u64 = 10;
/// A round trip to an idle server costs this many of those to a full one. Machines differ, from about 1.5 to 3.5.
const FROM_IDLE: f64 = 2.5;
/// A remedy is named if it frees this much of the server.
const WORTHWHILE: f64 = 0.2;

pub struct Saturation;

impl Detector for Saturation {
    fn kind(&self) -> &'static str {
        KIND
    }

    fn note(&mut self, window: &Window) -> Vec<Incident> {
        let note = |(server, spending): (&Traffic, &ServerSpending)| {
            let time = busy::time_of(window, spending.span);
            let nanos = server.known_server_ns().filter(|&nanos| busy::share_of(nanos, time) >= FULL_LEVELS[0])?;
            let commands = spending.commands.iter().map(|(_, it)| (Subject::Command(it.name.into()), it.nanos / 1000));
            let incident =
                Incident::new(KIND, Subject::Server(server.name.clone()), window, spending.span, nanos / 1000)
                    .on(&server.name)
                    .during(time.into())
                    .by(spending.hosts.iter().map(|(&host, it)| (host, it.nanos / 1000)))
                    .listing(COMMANDS, commands)
                    .with(CALLS, server.metered)
                    .with(TRIPS, spending.trips)
                    .with(SHARED_TRIPS, spending.shared_trips)
                    .with(OVERHEAD_US, spending.overhead_ns / 1000);
            Some(incident)
        };
        window.servers.iter().zip(&window.spending.servers).filter_map(note).collect()
    }

    fn matters_when_idle(&self) -> bool {
        true
    }

    /// Each server is filled by its own traffic.
    fn groups_alike_subjects(&self) -> bool {
        false
    }

    /// Its own remedy weighs the round trips.
    fn causes(&self, _: &Finding, other: &Finding) -> bool {
        other.kind == "round-trips"
    }

    fn judge(&self, incident: &Incident, context: &Context) -> Option<Verdict> {
        let [calls, trips, shared_trips, overhead_us] =
            context.needed(incident, [CALLS, TRIPS, SHARED_TRIPS, OVERHEAD_US])?;
        if !busy::stands_by_itself(incident, context) {
            return None;
        }
        let busy = busy::share_during(incident.amount, incident);
        let overhead = share(overhead_us, incident.amount).min(1.0);
        let commands = incident.evidence.busiest(COMMANDS).into_iter().take(3);
        let commands: Vec<_> = commands.map(|(name, time)| (name, share(time, incident.amount))).collect();
        let fillers: Vec<_> = commands.iter().map(|(name, share)| format!("{name} {}", percent(*share))).collect();
        let with_trips = |fewer: u64| {
            let sockets = busy * overhead * share(fewer, trips).min(1.0);
            // The trips that then find the server idle have to wake it.
            let after = (busy * (1.0 - overhead) + FROM_IDLE * sockets) / (1.0 + (FROM_IDLE - 1.0) * sockets);
            (busy - after >= WORTHWHILE).then_some(after)
        };
        let [pipelined, shared] = [calls / PIPELINE, shared_trips].map(with_trips);
        let (first, _) = commands.first()?;
        Some(Verdict {
            severity: Severity::of(busy, FULL_LEVELS),
            evidence: format!(
                "It was about {} busy at {}, so every request waits for others. Its time went to {}.",
                percent(busy),
                rate(calls as f64 / incident.duration()),
                fillers.join(", ")
            ),
            remedy: match pipelined {
                Some(after) => format!(
                    "The commands are cheap: {} of the time is reading and writing sockets. Pipelines of {PIPELINE} \
                     would leave it about {} busy at this rate.{}",
                    percent(overhead),
                    percent(after),
                    shared.map_or("", |_| " Fewer connections help too, in a client that pipelines by itself.")
                ),
                None => format!(
                    "Pipelines would not help. Make fewer or cheaper calls of {first}, or spread the keys over more servers."
                ),
            },
            actions: vec![if pipelined.is_some() { Action::Pipeline } else { Action::CallLess }],
            figures: json!({
                "busy_share": busy,
                "rate": calls as f64 / incident.duration(),
                "commands": commands.iter().copied().collect::<BTreeMap<_, _>>(),
                "socket_share": overhead,
                "commands_per_round_trip": share(calls, trips),
            }),
            prediction: json!({
                "busy_share_with_pipelines_of_10": pipelined,
            }),
            options: Some(option("server", &incident.subject) + " --sort cost"),
            rests_on_server_time: true,
        })
    }
}

#[cfg(test)]
mod tests {
    use crate::analysis::detect::testing::{findings, findings_in, only_finding};
    use crate::analysis::server_time::simulation::{Clients, GETS, Simulation};

    const TITLE: &str = "saturation 10.0.0.1:6379";

    fn gets(rate: f64) -> Simulation {
        Simulation { millis: 700, ..Simulation::of(&[Clients { connections: 40, rate, ..GETS }, GETS]) }
    }

    #[test]
    fn cheap_commands_are_told_to_pipeline_and_four_fifths_is_no_saturation() {
        let (title, found) = findings(gets(1e9).scene()).remove(0);
        assert_eq!(title, TITLE);
        let pipelined = found["prediction"]["busy_share_with_pipelines_of_10"].as_f64().unwrap();
        assert!((0.2..0.4).contains(&pipelined) && found["severity"] == "critical", "{found}");
        assert!(found["remedy"].as_str().unwrap().contains("Fewer connections"), "{found}");
        assert_eq!(findings_in(gets(75_000.0).scene()), [""; 0]);
    }

    #[test]
    fn costly_commands_of_which_none_leads_are_listed_and_not_told_to_pipeline() {
        let flat_out = |call| Clients { connections: 3, rate: 1e9, call };
        let hosts = [
            flat_out(|random| (format!("SINTER fans:{}", random.u8(..)), 300)),
            flat_out(|random| (format!("SORT board:{}", random.u8(..)), 250)),
            flat_out(|random| (format!("LREM inbox:{} 1 x", random.u8(..)), 200)),
            flat_out(|random| (format!("SUNION likes:{}", random.u8(..)), 250)),
        ];
        let found = only_finding(Simulation::of(&hosts).scene(), TITLE);
        assert!((found["figures"]["commands"]["SINTER"].as_f64().unwrap() - 0.3).abs() < 0.05, "{found}");
        assert!(found["prediction"]["busy_share_with_pipelines_of_10"].is_null());
    }
}
