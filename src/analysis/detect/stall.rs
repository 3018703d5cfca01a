//! `stall`: the server answered nobody for a while, although requests were waiting.

use super::detector::Detector;
use super::finding::{Verdict, option};
use super::incident::{Evidence, Incident, Incidents, Kind, busiest};
use super::thresholds::{
    HUGE_BYTES, ROUTINE_RUNS, STALL, STALL_LEVELS, STALLED_CONNECTIONS, STALLED_SENDS, UNEXPLAINED_STALL,
    WORK_PER_COMMAND,
};
use super::window::{Span, Window};
use crate::analysis::stats::{Chunk, Names, ServerId};
use crate::analysis::summary::Merge;
use crate::decode::command::{Command, Role};
use crate::decode::key;
use crate::decode::session::{Event, Exchange, Link};
use crate::time::{MILLISECOND, Nanos, SECOND};
use crate::units::{self, counted, micros};
use hashbrown::HashSet;
use serde::{Deserialize, Serialize};
use serde_json::json;

const ROUTINE_CELLS: usize = 1024;
const MOST_SILENCES: usize = 256;
/// The earliest requests of a silence are kept, and the rest only counted.
const MOST_WAITING: usize = 1024;
/// The server reads a batch of sockets before it runs any command, so the culprit may be this far behind the first.
const SAME_TURN: Nanos = 2 * MILLISECOND;

pub struct Stalls {
    /// By [`ServerId`].
    servers: Vec<Server>,
    ended: Vec<(ServerId, Silence)>,
    /// How often each command or script was answered promptly.
    prompt_runs: Box<[u32; ROUTINE_CELLS]>,
}

struct Server {
    last_reply: Nanos,
    /// The network's part in every latency.
    quickest: Nanos,
    first_abandoned: Option<Nanos>,
    silence: Silence,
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
    key: Option<String>,
    script: Option<String>,
    is_routine: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Silences {
    stalls: u64,
    longest_us: u64,
    victims: u64,
    lost_us: u64,
    most_connections: u64,
}

impl Merge for Silences {
    fn absorb(&mut self, other: &Silences) {
        self.stalls += other.stalls;
        self.victims += other.victims;
        self.lost_us += other.lost_us;
        self.longest_us = self.longest_us.max(other.longest_us);
        self.most_connections = self.most_connections.max(other.most_connections);
    }
}

impl Default for Stalls {
    fn default() -> Self {
        Stalls { servers: Vec::new(), ended: Vec::new(), prompt_runs: Box::new([0; ROUTINE_CELLS]) }
    }
}

impl Detector for Stalls {
    fn observe(&mut self, counted: &Chunk, window: &Window) {
        self.servers.resize_with(window.servers.len().max(self.servers.len()), || Server {
            last_reply: 0,
            quickest: Nanos::MAX,
            first_abandoned: None,
            silence: Silence::default(),
        });
        for (event, &id) in counted.events.iter().zip(counted.servers) {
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
                server.silence.add(exchange, sent, &self.prompt_runs);
            } else if exchange.request.command.can_be_slow {
                self.prompt_runs[routine_cell(exchange)] = self.prompt_runs[routine_cell(exchange)].saturating_add(1);
            }
        }
    }

    fn close(&mut self, window: &Window, names: Names, found: &mut Incidents) {
        for (server, id) in self.servers.iter_mut().zip(0..) {
            // Its last victims may still be on their way.
            if server.silence.count > 1 && (window.is_last || window.end - server.silence.end >= SECOND / 4) {
                self.ended.push((id, std::mem::take(&mut server.silence)));
            }
            server.last_reply *= Nanos::from(!window.is_last);
        }
        for (id, silence) in self.ended.drain(..) {
            silence
                .incident(self.servers[usize::from(id)].quickest, names.server(id), window)
                .into_iter()
                .for_each(|incident| found.add(incident));
        }
    }
}

fn routine_cell(exchange: &Exchange) -> usize {
    let script = exchange.request.script().unwrap_or_default().iter().take(8);
    script.fold(exchange.request.command.id, |hash, &byte| hash.wrapping_mul(31) + usize::from(byte)) % ROUTINE_CELLS
}

impl Silence {
    #[cold]
    fn add(&mut self, exchange: &Exchange, sent: Nanos, prompt_runs: &[u32; ROUTINE_CELLS]) {
        self.count += 1;
        self.waited += self.end - sent.max(self.start);
        if self.waiting.len() >= MOST_WAITING {
            return;
        }
        let request = &exchange.request;
        let is_huge = request.bytes + exchange.answer.map_or(0, |answer| answer.bytes) >= HUGE_BYTES;
        // What a transaction ran is EXEC's doing.
        let suspect = ((request.command.can_be_slow || is_huge) && !request.ran_in_exec).then(|| {
            let (key, script) = (
                exchange.keys().next().map(|key| key::text(key.name).into()),
                request.script().map(|name| key::text(name).into()),
            );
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
        let silences = Silences {
            stalls: 1,
            longest_us: length_us,
            victims: self.count - own,
            lost_us,
            most_connections: connections as u64,
        };
        let subject = culprit.map_or(server, |(_, suspect)| &suspect.command.name);
        let mut incident =
            Incident::new(Kind::Stall, subject, window, Span(start, self.end), length_us, Evidence::Stall(silences));
        incident.server = Some(server.into());
        match culprit {
            Some((waiting, suspect)) => {
                incident.clients.insert(waiting.link.client.host.to_string(), 1);
                incident.keys.extend(suspect.key.clone().map(|key| (key, 1)));
                incident.commands.extend(suspect.script.clone().map(|script| (script, 1)));
            }
            None => self
                .waiting
                .iter()
                .for_each(|waiting| *incident.clients.entry(waiting.link.client.host.to_string()).or_default() += 1),
        }
        Some(incident)
    }
}

impl Silences {
    pub(super) fn judge(&self, incident: &Incident) -> Option<Verdict> {
        let server = incident.server.as_deref()?;
        let command = incident.subject.as_str();
        let script = busiest(&incident.commands).first().map_or(String::new(), |(script, _)| format!(" {script}"));
        let key = busiest(&incident.keys).first().map_or(String::new(), |(key, _)| format!(" on {key}"));
        let cause = if command == server {
            format!("With no command to explain it, {server} answered nobody")
        } else {
            format!("{command}{script}{key} held {server}")
        };
        let how_long = if self.stalls == 1 {
            format!("for {}", micros(self.longest_us))
        } else {
            format!("for up to {}, {} times", micros(self.longest_us), self.stalls)
        };
        let advice = match (command, Role::of(command)) {
            _ if command == server => {
                "Look at the host: a fork for a snapshot, swapping, CPU limits, a slow disk under AOF, CLIENT PAUSE, or a client on a Unix socket. LATENCY DOCTOR names most"
            }
            ("KEYS", _) => "Use SCAN with a small COUNT",
            ("DEL", _) => "Use UNLINK, which frees memory in the background",
            ("FLUSHALL" | "FLUSHDB", _) => "Add ASYNC",
            ("SAVE", _) => "Use BGSAVE",
            (_, Role::Eval | Role::EvalSha | Role::Function) => {
                "Split the script into calls of a millisecond or two, or move its work to the client"
            }
            (_, Role::Exec) => "Split the transaction, or take its slow command out",
            _ => "Do its work in small steps, or on a replica",
        };
        let lost = units::micros(self.lost_us);
        Some(Verdict {
            measure: self.longest_us as f64 / 1e6,
            levels: STALL_LEVELS,
            evidence: format!(
                "{cause} {how_long}. {} on up to {} waited {lost} in all.",
                counted(self.victims, "other request"),
                counted(self.most_connections, "connection")
            ),
            remedy: format!(
                "{advice}. That spares each of those requests {}, on average.",
                micros(self.lost_us / self.victims.max(1))
            ),
            figures: json!({"stalls": self.stalls, "longest_us": self.longest_us, "total_us": incident.amount, "victims": self.victims, "lost_us": self.lost_us}),
            prediction: json!({"waiting_removed_us": self.lost_us}),
            options: option("server", server) + &format!(" --slower-than {}ms", STALL / MILLISECOND),
        })
    }
}
