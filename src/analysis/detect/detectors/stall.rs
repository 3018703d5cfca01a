//! `stall`: the server answered nobody for a while, although requests were waiting.

use crate::analysis::detect::context::Context;
use crate::analysis::detect::detector::{Detector, Verdict, option};
use crate::analysis::detect::evidence::{Figure, KEYS, SCRIPTS};
use crate::analysis::detect::incident::Incident;
use crate::analysis::detect::subject::Subject;
use crate::analysis::detect::thresholds::{HUGE_BYTES, Levels};
use crate::analysis::stats::{Chunk, ServerId};
use crate::analysis::window::Window;
use crate::decode::command::{Command, Role};
use crate::decode::session::{Event, Exchange, Link};
use crate::printable;
use crate::time::{MILLISECOND, Nanos, SECOND, Span};
use crate::units::{self, counted, micros};
use serde_json::json;
use std::collections::HashSet;

const KIND: &str = "stall";
const STALLS: Figure = Figure::Sum("stalls");
const VICTIMS: Figure = Figure::Sum("victims");
const LOST_US: Figure = Figure::Sum("lost_us");
const LONGEST_US: Figure = Figure::Peak("longest_us");
const MOST_CONNECTIONS: Figure = Figure::Peak("most_connections");

/// Two and a half times Redis's own default for a slow command, and beyond a scheduler's hiccup.
const STALL: Nanos = 25 * MILLISECOND;
/// Without a command to blame, a busy host can be the cause of a short silence.
const UNEXPLAINED_STALL: Nanos = 50 * MILLISECOND;
/// One silent connection may be the network's fault. It takes this many, or this many separate sends.
const STALLED_CONNECTIONS: usize = 3;
const STALLED_SENDS: usize = 6;
/// Requests that arrive together take about this long each to run, and that is work, not a stall.
const WORK_PER_COMMAND: Nanos = 10_000;
/// A command that was this often quick is blamed only if it was the very first to wait.
const ROUTINE_RUNS: u8 = 50;
/// The longest stall, in seconds. Clients commonly time out at one.
const STALL_LEVELS: Levels = [0.05, 1.0];
const ROUTINE_CELLS: usize = 1024;
const MOST_SILENCES: usize = 256;
/// The earliest requests of a silence are kept, and the rest only counted.
const MOST_WAITING: usize = 1024;
/// The server reads a batch of sockets before it runs any command, so the culprit may be this far behind the first.
const SAME_TURN: Nanos = 2 * MILLISECOND;

#[derive(Default)]
pub struct Stalls {
    /// By [`ServerId`].
    servers: Vec<Server>,
    ended: Vec<(ServerId, Silence)>,
}

struct Server {
    last_reply: Nanos,
    /// The network's part in every latency.
    quickest: Nanos,
    first_abandoned: Option<Nanos>,
    silence: Silence,
    /// How often each command or script was answered promptly.
    prompt_runs: Box<[u8; ROUTINE_CELLS]>,
}

/// The time between two replies, and the requests that waited through its end.
#[derive(Default)]
struct Silence {
    start: Nanos,
    end: Nanos,
    /// When the first request was sent whose client did not wait for the end.
    first_abandoned: Option<Nanos>,
    waiting: Vec<Waiting>,
    count: u64,
    waited: Nanos,
}

struct Waiting {
    sent: Nanos,
    link: Link,
    /// Set if it could have held the server.
    suspect: Option<Box<Suspect>>,
}

struct Suspect {
    command: &'static Command,
    key: Option<Subject>,
    script: Option<Subject>,
    is_routine: bool,
}

impl Default for Server {
    fn default() -> Self {
        Server {
            last_reply: 0,
            quickest: Nanos::MAX,
            first_abandoned: None,
            silence: Silence::default(),
            prompt_runs: Box::new([0; ROUTINE_CELLS]),
        }
    }
}

impl Detector for Stalls {
    fn kind(&self) -> &'static str {
        KIND
    }

    fn observe(&mut self, chunk: &Chunk) {
        for (event, &id) in chunk.events.iter().zip(chunk.servers) {
            if self.servers.len() <= id.into() {
                self.servers.resize_with(usize::from(id) + 1, Server::default);
            }
            let server = &mut self.servers[usize::from(id)];
            let Event::Exchange(exchange @ Exchange { answer: Some(answer), .. }) = event else {
                if let Event::GaveUp { time, waited, .. } = *event
                    && time - waited >= server.last_reply
                {
                    server.first_abandoned.get_or_insert(time - waited);
                }
                continue;
            };
            if answer.time - server.last_reply >= STALL {
                let ended = std::mem::replace(
                    &mut server.silence,
                    Silence {
                        start: server.last_reply,
                        end: answer.time,
                        first_abandoned: server.first_abandoned.take(),
                        ..Silence::default()
                    },
                );
                self.ended.extend((ended.count > 1 && self.ended.len() < MOST_SILENCES).then_some((id, ended)));
            } else if answer.time < server.silence.end {
                // A reply that was reported late shows that the server was not silent until then.
                server.silence.start = server.silence.start.max(answer.time);
            }
            server.last_reply = server.last_reply.max(answer.time);
            let Some(sent) = exchange.request.sent.filter(|_| !exchange.request.blocking) else { continue };
            server.quickest = server.quickest.min(answer.time - sent);
            if sent < server.silence.end - MILLISECOND && answer.time >= server.silence.end {
                server.silence.add(exchange, sent, &server.prompt_runs);
            } else if exchange.request.command.can_be_slow {
                server.prompt_runs[routine_cell(exchange)] =
                    server.prompt_runs[routine_cell(exchange)].saturating_add(1);
            }
        }
    }

    fn note(&mut self, window: &Window) -> Vec<Incident> {
        for (server, id) in self.servers.iter_mut().zip(0..) {
            // Its last victims may still be on their way.
            if server.silence.count > 1 && (window.is_last || window.span.end - server.silence.end >= SECOND / 4) {
                self.ended.push((id, std::mem::take(&mut server.silence)));
            }
            server.last_reply *= Nanos::from(!window.is_last);
        }
        let note = |(id, silence): (ServerId, Silence)| {
            silence.incident(self.servers[usize::from(id)].quickest, &window.server(id).name, window)
        };
        self.ended.drain(..).filter_map(note).collect()
    }

    /// Two servers do not freeze for one reason.
    fn groups_alike_subjects(&self) -> bool {
        false
    }

    fn judge(&self, incident: &Incident, context: &Context) -> Option<Verdict> {
        let [stalls, victims, lost_us, longest_us, most_connections] =
            context.needed(incident, [STALLS, VICTIMS, LOST_US, LONGEST_US, MOST_CONNECTIONS])?;
        let server = incident.server.as_deref()?;
        // Where a capture was cut during a stall, its later part saw the victims and not the culprit.
        let has_culprit = |other: &Incident| {
            let shared = other.evidence.under_way.shared_with(&incident.evidence.under_way);
            other.subject != incident.subject
                && other.server == incident.server
                && shared.length() / 1000 >= incident.amount as Nanos
        };
        if incident.subject.name() == server && context.incidents.of_kind(KIND).any(has_culprit) {
            return None;
        }
        let script = incident.evidence.first(SCRIPTS).map_or(String::new(), |script| format!(" {script}"));
        let key = incident.evidence.first(KEYS).map_or(String::new(), |key| format!(" on {key}"));
        let (cause, advice) = match &incident.subject {
            Subject::Command(command) => (format!("{command}{script}{key} held {server}"), advice(command)),
            _ => (
                format!("With no command to explain it, {server} answered nobody"),
                "Look at the host: a fork for a snapshot, swapping, CPU limits, a slow disk under AOF, CLIENT PAUSE, or a \
                 client on a Unix socket. LATENCY DOCTOR names most",
            ),
        };
        let how_long = if stalls == 1 {
            format!("for {}", micros(longest_us))
        } else {
            format!("for up to {}, {} times", micros(longest_us), stalls)
        };
        let lost = units::micros(lost_us);
        Some(Verdict {
            measure: longest_us as f64 / 1e6,
            levels: STALL_LEVELS,
            evidence: format!(
                "{cause} {how_long}. {} on up to {} waited {lost} in all.",
                counted(victims, "other request"),
                counted(most_connections, "connection")
            ),
            remedy: format!(
                "{advice}. That spares each of those requests {}, on average.",
                micros(lost_us / victims.max(1))
            ),
            figures: json!({"stalls": stalls, "longest_us": longest_us, "total_us": incident.amount, "victims": victims, "lost_us": lost_us}),
            prediction: json!({"waiting_removed_us": lost_us}),
            options: option("server", server) + &format!(" --slower-than {}ms", STALL / MILLISECOND),
        })
    }
}

fn advice(command: &str) -> &'static str {
    match (command, Role::of(command)) {
        ("KEYS", _) => "Use SCAN with a small COUNT",
        ("DEL", _) => "Use UNLINK, which frees memory in the background",
        ("FLUSHALL" | "FLUSHDB", _) => "Add ASYNC",
        ("SAVE", _) => "Use BGSAVE",
        (_, Role::Eval | Role::EvalSha | Role::Function) => {
            "Split the script into calls of a millisecond or two, or move its work to the client"
        }
        (_, Role::Exec) => "Split the transaction, or take its slow command out",
        _ => "Do its work in small steps, or on a replica",
    }
}

fn routine_cell(exchange: &Exchange) -> usize {
    let script = exchange.request.script().unwrap_or_default().iter().take(8);
    script.fold(exchange.request.command.id, |hash, &byte| hash.wrapping_mul(31) + usize::from(byte)) % ROUTINE_CELLS
}

impl Silence {
    #[cold]
    fn add(&mut self, exchange: &Exchange, sent: Nanos, prompt_runs: &[u8; ROUTINE_CELLS]) {
        self.count += 1;
        self.waited += self.end - sent.max(self.start);
        if self.waiting.len() >= MOST_WAITING {
            return;
        }
        let request = &exchange.request;
        let is_huge = request.bytes + exchange.answer.map_or(0, |answer| answer.bytes) >= HUGE_BYTES;
        // What a transaction ran is EXEC's doing.
        let suspect = ((request.command.can_be_slow || is_huge) && !request.ran_in_exec).then(|| {
            let key = exchange.keys().next().map(|key| Subject::key(key.name));
            let script = request.script().map(|name| Subject::Script(printable::text(name).into()));
            Box::new(Suspect {
                command: request.command,
                key,
                script,
                is_routine: !is_huge && prompt_runs[routine_cell(exchange)] >= ROUTINE_RUNS,
            })
        });
        self.waiting.push(Waiting { sent, link: exchange.link, suspect });
    }

    fn incident(mut self, network: Nanos, server: &str, window: &Window) -> Option<Incident> {
        self.waiting.sort_by_key(|waiting| waiting.sent);
        let first = self
            .waiting
            .first()?
            .sent
            .min(self.first_abandoned.filter(|&sent| sent >= self.start).unwrap_or(Nanos::MAX));
        let start = first.max(self.start);
        let earliest = self.waiting[0].sent.max(start);
        let early = &self.waiting[..self.waiting.partition_point(|waiting| waiting.sent <= earliest + SAME_TURN)];
        let suspects = || early.iter().filter_map(|waiting| Some((waiting, waiting.suspect.as_deref()?)));
        let culprit = suspects()
            .find(|(_, suspect)| !suspect.is_routine)
            .or_else(|| suspects().find(|(waiting, _)| waiting.sent == first));
        let culprit = culprit.filter(|(waiting, _)| waiting.sent <= start + SAME_TURN);

        let length = self.end - start;
        let connections = self.waiting.iter().map(|waiting| waiting.link.id).collect::<HashSet<_>>().len();
        let sends = self.waiting.chunk_by(|a, b| b.sent - a.sent < MILLISECOND).count();
        let has_victims = connections + usize::from(culprit.is_some()) >= STALLED_CONNECTIONS
            || sends >= STALLED_SENDS && culprit.is_some();
        let work =
            WORK_PER_COMMAND * if early.len() == MOST_WAITING { self.count as Nanos } else { early.len() as Nanos };
        // On the clients' side every request waits a round trip. If none was ever quick, nothing says how long that is.
        let network = if network < length / 2 || culprit.is_some_and(|(_, it)| !it.is_routine) {
            network.min(length / 2)
        } else {
            length
        };
        if !has_victims || length - network.max(0) < work.max(if culprit.is_some() { STALL } else { UNEXPLAINED_STALL })
        {
            return None;
        }

        let length_us = length as u64 / 1000;
        let own = u64::from(culprit.is_some());
        let lost_us = (self.waited as u64 / 1000).saturating_sub(own * length_us);
        let subject =
            culprit.map_or(Subject::Server(server.into()), |(_, it)| Subject::Command(it.command.name.clone()));
        let incident = Incident::new(KIND, subject, window, Span { start, end: self.end }, length_us)
            .on(server)
            .under_way(Span { start, end: self.end }.into())
            .with(STALLS, 1)
            .with(VICTIMS, self.count - own)
            .with(LOST_US, lost_us)
            .with(LONGEST_US, length_us)
            .with(MOST_CONNECTIONS, connections as u64);
        Some(match culprit {
            Some((waiting, suspect)) => incident
                .by([(waiting.link.client.host, 1)])
                .listing(KEYS, suspect.key.clone().map(|key| (key, 1)))
                .listing(SCRIPTS, suspect.script.clone().map(|script| (script, 1))),
            None => incident.by(self.waiting.iter().map(|waiting| (waiting.link.client.host, 1))),
        })
    }
}

#[cfg(test)]
mod tests {
    use crate::analysis::detect::testing::{findings_in, only_finding};
    use crate::decode::testing::{Conn, Scene};

    /// In a steady load, `first` is answered after so long, and so are requests of other connections sent meanwhile.
    fn waiting(first: &str, millis: i64, others: u16) -> Scene {
        let mut scene = Scene::default();
        for time in (0..1000).chain(1001 + millis..2000) {
            scene.call(time, Conn::from(1), &format!("GET user:{time}"), "$-1\r\n");
        }
        scene.ask(1000, Conn::from(9), first);
        scene.answer(1000 + millis, Conn::from(9), "_\r\n");
        for port in 0..others {
            scene.ask(1010, Conn { port, ..Conn::from(2) }, "GET victim");
            scene.answer(1000 + millis, Conn { port, ..Conn::from(2) }, "$-1\r\n");
        }
        scene
    }

    #[test]
    fn a_slow_command_is_blamed_with_its_sender_and_its_victims() {
        let found = only_finding(waiting("SORT big", 300, 4), "stall SORT");
        let figures = ["longest_us", "victims", "lost_us"].map(|name| found["figures"][name].as_u64().unwrap());
        assert_eq!((figures, &found["clients"][0]), ([300_000, 4, 4 * 290_000], &"10.0.1.9".into()));
        assert!(found["evidence"].as_str().unwrap().starts_with("SORT on big held"));
    }

    #[test]
    fn a_quick_command_that_was_first_in_line_is_not_blamed() {
        only_finding(waiting("GET first", 300, 4), "stall 10.0.0.1:6379");
    }

    #[test]
    fn a_short_wait_or_one_without_victims_is_no_stall() {
        for scene in [
            waiting("SORT big", 24, 4),
            waiting("GET first", 49, 4),
            waiting("SORT big", 300, 0),
            waiting("GET first", 300, 1),
        ] {
            assert_eq!(findings_in(scene), [""; 0]);
        }
    }
}
