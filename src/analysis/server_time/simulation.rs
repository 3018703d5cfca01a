//! A made-up server with an event loop, whose true times are known.

use crate::decode::Endpoint;
use crate::decode::testing::{Conn, Scene};
use crate::time::{MICROSECOND, MILLISECOND, Nanos};
use fastrand::Rng;
use std::collections::BTreeMap;

const READ: Nanos = 2 * MICROSECOND;
const WAKING: Nanos = 20 * MICROSECOND;
const WRITE: Nanos = 7 * MICROSECOND;

/// Gives a command, and the microseconds that it runs for.
pub type Call = fn(&mut Rng) -> (String, Nanos);

/// The clients of one host, each of which waits for its reply.
#[derive(Clone, Copy)]
pub struct Clients {
    pub connections: u16,
    /// Of all together.
    pub rate: f64,
    pub call: Call,
}

pub const GETS: Clients =
    Clients { connections: 16, rate: 3000.0, call: |random| (format!("GET user:{}", random.u32(..5000)), 1) };

#[derive(Clone)]
pub struct Simulation {
    /// The first are on `10.0.1.1`, and so on.
    pub hosts: Vec<Clients>,
    pub millis: Nanos,
    pub server: Endpoint,
    /// The host stands still from and until these milliseconds.
    pub pause: (Nanos, Nanos),
    /// Between the capture and the server, there and back.
    pub distance: Nanos,
    /// From one reply of a round to the next.
    pub write: Nanos,
    pub seed: u64,
}

struct Client {
    conn: Conn,
    host: usize,
    due: Nanos,
}

impl Simulation {
    pub fn of(hosts: &[Clients]) -> Self {
        let server = Conn::from(1).server;
        Simulation { hosts: hosts.into(), millis: 2000, server, pause: (0, 0), distance: 0, write: WRITE, seed: 1 }
    }

    /// Adds its traffic to a scene. Returns the true nanoseconds of each command name, key and host.
    pub fn play(&self, scene: &mut Scene) -> BTreeMap<String, Nanos> {
        let mut random = Rng::with_seed(self.seed);
        let wait = |clients: &Clients, random: &mut Rng| {
            (-(1.0 - random.f64()).ln() * 1e9 * f64::from(clients.connections) / clients.rate) as Nanos
        };
        let mut clients = Vec::new();
        for (host, those) in self.hosts.iter().enumerate() {
            let conn = |port| Conn { port, server: self.server, ..Conn::from(host as u8 + 1) };
            clients.extend((0..those.connections).map(|port| Client {
                conn: conn(port),
                host,
                due: wait(those, &mut random),
            }));
        }
        let mut truth = BTreeMap::new();
        let mut now = 0;
        while now < self.millis * MILLISECOND {
            clients.sort_by_key(|client| client.due);
            let mut waking = if clients[0].due > now { WAKING } else { 0 };
            now = now.max(clients[0].due) + waking;
            if (self.pause.0..self.pause.1).contains(&(now / MILLISECOND)) {
                now = self.pause.1 * MILLISECOND;
            }
            let ready = clients.partition_point(|client| client.due <= now);
            for client in &clients[..ready] {
                let (line, micros) = (self.hosts[client.host].call)(&mut random);
                let running = micros * random.i64(800..1200);
                now += READ + running;
                scene.ask_at(client.due - self.distance, client.conn, &line);
                let words = line.split(' ').take(2).map(str::to_owned).chain([client.conn.client.to_string()]);
                words.for_each(|name| *truth.entry(name).or_default() += waking + READ + running + self.write);
                waking = 0;
            }
            for client in clients[..ready].iter_mut().rev() {
                now += self.write;
                scene.answer_at(now, client.conn, ":1\r\n");
                client.due = now
                    + self.distance
                    + random.i64(10..100) * MICROSECOND
                    + wait(&self.hosts[client.host], &mut random);
            }
        }
        truth
    }

    pub fn scene(&self) -> Scene {
        let mut scene = Scene::default();
        self.play(&mut scene);
        scene
    }
}
