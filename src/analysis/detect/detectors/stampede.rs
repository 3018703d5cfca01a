//! `stampede`: many callers miss one key together, and several of them refill it.

use crate::analysis::detect::action::Action;
use crate::analysis::detect::context::Context;
use crate::analysis::detect::detector::{Detector, Verdict};
use crate::analysis::detect::evidence::Figure;
use crate::analysis::detect::finding::{Finding, Severity};
use crate::analysis::detect::gauge::Gauge;
use crate::analysis::detect::incident::Incident;
use crate::analysis::detect::subject::Subject;
use crate::analysis::detect::thresholds::Levels;
use crate::analysis::stats::{Access, Chunk, ServerId};
use crate::analysis::window::{Senders, Window};
use crate::decode::command::Purpose;
use crate::time::{MILLISECOND, Nanos, SECOND, Span};
use crate::units::{self, count, counted};
use hashbrown::HashMap;
use serde_json::json;
use std::sync::Arc;

const KIND: &str = "stampede";
const HERDS: Figure = Figure::Sum("herds");
const CONNECTIONS: Figure = Figure::Sum("connections");
const MISSES: Figure = Figure::Sum("misses");
const REFILLS: Figure = Figure::Sum("refills");
const REFILL_US: Figure = Figure::Sum("refill_us");

/// Two or three workers miss a cold key together all the time.
const HERD_CALLERS: usize = 8;
const HERD_REFILLS: u64 = 3;
/// Misses further apart are not together, and a later write is no refill.
const HERD_GAP: Nanos = SECOND;
const REFILL_PATIENCE: Nanos = 10 * SECOND;
/// Redundant refills, each of which was work for the database behind the cache.
const REFILL_LEVELS: Levels = [10.0, 1000.0];
const PLACES: usize = 4096;
const MOST_HERDS: usize = 1024;
/// Of one herd. Each may have a few, and the rest come out of a number that all share.
const MOST_MEMBERS: usize = 4096;
const FEW_MEMBERS: usize = 32;
const SHARED_MEMBERS: usize = 1 << 15;

pub struct Stampedes {
    latest: Box<[LatestMiss; PLACES]>,
    herds: HashMap<u32, Herd>,
    ended: Vec<Herd>,
    /// How many of the shared members are taken.
    shared: usize,
}

/// The latest key to miss here. A herd is followed from its third connection or its eighth miss on.
#[derive(Clone, Copy, Default)]
struct LatestMiss {
    identity: u32,
    first_miss_ms: u32,
    links: [u32; 2],
    /// Of each of those connections.
    misses: [u8; 2],
}

impl LatestMiss {
    fn first(identity: u32, time: Nanos, link: u32) -> LatestMiss {
        LatestMiss { identity, first_miss_ms: (time / MILLISECOND) as u32, links: [link; 2], misses: [1, 0] }
    }

    /// Says whether there was room for it.
    fn add(&mut self, link: u32) -> bool {
        if self.links == FOLLOWED || usize::from(self.misses[0] + self.misses[1]) + 1 >= HERD_CALLERS {
            return false;
        }
        if self.misses[1] == 0 {
            self.links[1] = link;
        }
        let Some(place) = self.links.iter().position(|&known| known == link) else { return false };
        self.misses[place] += 1;
        true
    }
}

/// Stands in `links` once the key has a herd.
const FOLLOWED: [u32; 2] = [u32::MAX; 2];

struct Herd {
    name: Vec<u8>,
    server: ServerId,
    pattern: Arc<str>,
    span: Span,
    last_miss: Nanos,
    misses: u64,
    misses_before_refill: u64,
    /// The connections that missed.
    members: HashMap<u32, Member>,
    refills: u64,
    /// Those that surely were another caller's than the one before.
    sure_refills: u64,
    first_refill: Option<Nanos>,
    senders: Senders,
}

/// Many callers may share a connection.
#[derive(Default)]
struct Member {
    misses: u16,
    refills: u16,
}

impl Default for Stampedes {
    fn default() -> Self {
        Stampedes {
            latest: Box::new([LatestMiss::default(); PLACES]),
            herds: HashMap::new(),
            ended: Vec::new(),
            shared: 0,
        }
    }
}

impl Detector for Stampedes {
    fn kind(&self) -> &'static str {
        KIND
    }

    fn observe(&mut self, chunk: &Chunk) {
        for access in chunk.accesses {
            if access.is_miss() {
                self.miss(access, chunk);
            } else if !self.herds.is_empty() && access.writes() && !access.is_error() {
                self.write(access);
            }
        }
    }

    fn note(&mut self, window: &Window) -> Vec<Incident> {
        let is_over = |_: &u32, herd: &mut Herd| {
            let (last, patience) =
                if herd.refills > 0 { (herd.span.end, HERD_GAP) } else { (herd.span.start, REFILL_PATIENCE) };
            let is_small = herd.misses < HERD_CALLERS as u64 && window.span.end - herd.last_miss >= HERD_GAP;
            window.is_last || is_small || window.span.end - last >= patience
        };
        let ended = self.ended.drain(..).chain(self.herds.extract_if(is_over).map(|(_, herd)| herd));
        let mut stampedes: Vec<_> = ended.filter(Herd::is_stampede).collect();
        self.shared = self.herds.values().map(|herd| herd.members.len().saturating_sub(FEW_MEMBERS)).sum();
        stampedes.sort_by_key(|herd| herd.span.start);
        let note = |herd: Herd| {
            Incident::new(KIND, Subject::key(&herd.name), window, herd.span, herd.misses + herd.refills)
                .on(&window.server(herd.server).name)
                .by(herd.senders.counts())
                .of_pattern(&herd.pattern)
                .with(HERDS, 1)
                .with(CONNECTIONS, herd.members.len() as u64)
                .with(MISSES, herd.misses)
                .with(REFILLS, herd.refills)
                .with(REFILL_US, herd.first_refill.map_or(0, |refill| (refill - herd.span.start).max(0) as u64 / 1000))
        };
        stampedes.into_iter().map(note).collect()
    }

    fn causes(&self, own: &Finding, other: &Finding) -> bool {
        matches!(other.kind, "miss-rise" | "read-burst") && (other.server.is_some() || own.involves(&other.subject))
    }

    fn gauge(&self) -> Gauge {
        Gauge::Misses
    }

    fn judge(&self, incident: &Incident, context: &Context) -> Option<Verdict> {
        let [herds, connections, misses, refills, refill_us] =
            context.needed(incident, [HERDS, CONNECTIONS, MISSES, REFILLS, REFILL_US])?;
        let redundant = refills.saturating_sub(herds);
        let refill_us = refill_us.checked_div(herds)?;
        let are_shared = misses >= 2 * connections;
        let connections = counted(connections / herds, "connection");
        let callers = if are_shared { format!("callers on {connections}") } else { format!("about {connections}") };
        Some(Verdict {
            severity: Severity::of(redundant as f64, REFILL_LEVELS),
            evidence: format!(
                "{}, {callers} missed it together: {} misses and {}, of which {} were redundant. The first refill took {}.",
                if herds == 1 { "Once".into() } else { counted(herds, "time") },
                count(misses),
                counted(refills, "refill"),
                count(redundant),
                units::micros(refill_us)
            ),
            remedy: format!(
                "Let one caller refill it (single flight, or a lock with SET NX PX {}), which removes {} of the refills. \
                 Serving the stale value meanwhile also removes the misses.",
                (4 * refill_us / 1000).max(100),
                units::percent(units::share(redundant, refills))
            ),
            actions: vec![Action::SingleFlight],
            figures: json!({"stampedes": herds, "misses": misses, "refills": refills, "redundant_refills": redundant, "refill_us": refill_us}),
            prediction: json!({"refills_with_single_flight": herds}),
            ..Verdict::default()
        })
    }
}

impl Stampedes {
    #[inline]
    fn miss(&mut self, access: &Access, chunk: &Chunk) {
        let identity = access.identity();
        let link = access.exchange.link.id;
        let latest = &mut self.latest[identity as usize % PLACES];
        let now_ms = (access.exchange.request.time / MILLISECOND) as u32;
        let age = Nanos::from(now_ms.wrapping_sub(latest.first_miss_ms) as i32) * MILLISECOND;
        if latest.identity != identity || age >= HERD_GAP && latest.links != FOLLOWED {
            *latest = LatestMiss::first(identity, access.exchange.request.time, link);
        } else if !latest.add(link) {
            self.follow(access, age, chunk);
        }
    }

    fn follow(&mut self, access: &Access, age: Nanos, chunk: &Chunk) {
        let identity = access.identity();
        let link = access.exchange.link;
        let time = access.exchange.request.time;
        let latest = &mut self.latest[identity as usize % PLACES];
        // A miss well after the refill, or after a pause, is the next expiry.
        let is_over = |herd: &Herd| {
            time - herd.last_miss >= HERD_GAP
                || herd.first_refill.is_some_and(|refill| time - refill > 10 * MILLISECOND)
        };
        match self.herds.get_mut(&identity) {
            Some(herd) if !is_over(herd) => {
                latest.links = FOLLOWED;
                return herd.add_miss(access, &mut self.shared);
            }
            Some(_) => self.ended.extend(
                self.herds.remove(&identity).filter(|herd| herd.is_stampede() && self.ended.len() < MOST_HERDS),
            ),
            None => {}
        }
        if latest.links == FOLLOWED || self.herds.len() >= MOST_HERDS {
            *latest = LatestMiss::first(identity, time, link.id);
            return;
        }
        let mut members = HashMap::<u32, Member>::new();
        for (link, misses) in latest.links.into_iter().zip(latest.misses) {
            members.entry(link).or_default().misses += u16::from(misses);
        }
        let mut herd = Herd {
            name: access.name.to_vec(),
            server: access.server,
            pattern: chunk.pattern(access).text.clone(),
            span: Span { start: time - age, end: time },
            last_miss: time,
            misses: u64::from(latest.misses[0] + latest.misses[1]),
            misses_before_refill: 0,
            members,
            refills: 0,
            sure_refills: 0,
            first_refill: None,
            senders: Senders::default(),
        };
        latest.links = FOLLOWED;
        herd.add_miss(access, &mut self.shared);
        self.herds.insert(identity, herd);
    }

    #[inline]
    fn write(&mut self, access: &Access) {
        let Some(herd) = self.herds.get_mut(&access.identity()).filter(|herd| herd.name == access.name) else { return };
        let request = &access.exchange.request;
        let link = access.exchange.link.id;
        // A counter starts from a miss too, and nothing is refilled.
        if matches!(request.purpose(), Purpose::Delete | Purpose::Expire | Purpose::Count) {
            return;
        }
        // One refill of a collection may take many writes, and one caller may send several at once.
        let is_whole = request.stores() || request.command.name == "JSON.SET";
        let is_another = is_whole && request.time > herd.span.end;
        let (is_refill, is_sure) = match herd.members.get_mut(&link) {
            Some(member) if member.refills < member.misses => {
                member.refills += 1;
                (true, member.refills == 1 || is_another)
            }
            Some(_) => (false, false),
            // A pool may refill on another connection than the one that missed.
            None => (herd.senders.includes(access.exchange.link.client.host), true),
        };
        if is_refill && herd.refills < herd.misses {
            if herd.first_refill.is_none() {
                herd.first_refill = Some(request.time);
                herd.misses_before_refill = herd.misses;
            }
            herd.refills += 1;
            herd.sure_refills += u64::from(is_sure);
            herd.span.add(request.time);
        }
    }
}

impl Herd {
    fn add_miss(&mut self, access: &Access, shared: &mut usize) {
        if self.name != access.name {
            return;
        }
        self.misses += 1;
        self.last_miss = access.time();
        self.span.add(access.time());
        let before = self.members.len();
        let has_room = before < FEW_MEMBERS || *shared < SHARED_MEMBERS;
        let link = access.exchange.link.id;
        if has_room && before < MOST_MEMBERS || self.members.contains_key(&link) {
            let member = self.members.entry(link).or_default();
            member.misses = member.misses.saturating_add(1);
            *shared += usize::from(self.members.len() > before.max(FEW_MEMBERS));
        }
        if has_room || self.senders.includes(access.host()) {
            self.senders.add(access.host());
        }
    }

    /// If no connection that missed it refills it, its writers are other programs.
    fn is_stampede(&self) -> bool {
        let own_refills: u64 = self.members.values().map(|member| u64::from(member.refills)).sum();
        if self.members.len() >= HERD_CALLERS {
            return self.sure_refills >= HERD_REFILLS && own_refills > 0;
        }
        // On few connections, only the refills tell many callers from one that polls, or that asks for a key twice.
        self.misses_before_refill >= HERD_CALLERS as u64
            && self.last_miss > self.span.start
            && self.sure_refills.min(own_refills) >= HERD_CALLERS as u64
            && 2 * own_refills >= self.misses
    }
}

/// Whether stampedes on a hot key are much of its heat.
pub fn explains(heat: &Incident, context: &Context) -> bool {
    context.incidents.of_kind(KIND).any(|it| it.subject == heat.subject && 4 * it.amount >= heat.amount)
}

#[cfg(test)]
mod tests {
    use crate::analysis::detect::testing::{findings_in, only_finding};
    use crate::decode::testing::{Conn, Scene};

    /// So many connections miss a key `apart` from each other, and the first few refill it 50 ms after the last.
    fn missing(connections: u16, apart: i64, refillers: u16) -> Scene {
        let mut scene = Scene::with_background(6000, 400);
        for port in 0..connections {
            let conn = Conn { port, ..Conn::from(2) };
            scene.call(100 + apart * i64::from(port), conn, "GET feed", "$-1\r\n");
            if port < refillers {
                scene.call(150 + apart * i64::from(connections - 1), conn, "SET feed v", "+OK\r\n");
            }
        }
        scene
    }

    #[test]
    fn a_herd_that_refills_one_key_is_found() {
        let found = only_finding(missing(12, 1, 12), "stampede feed");
        let figures = ["misses", "redundant_refills", "refill_us"].map(|name| found["figures"][name].as_u64().unwrap());
        assert_eq!(figures, [12, 11, 61_000]);
    }

    #[test]
    fn a_small_herd_single_flight_or_scattered_misses_are_none() {
        for scene in [missing(7, 1, 7), missing(12, 1, 1), missing(8, 1100, 8)] {
            assert_eq!(findings_in(scene), [""; 0]);
        }
    }

    /// 216 callers on so many connections miss a key, and the first few of them write it with this line.
    fn multiplexed(connections: u16, writers: u16, line: &str) -> Scene {
        let mut scene = Scene::with_background(6000, 400);
        for caller in 0..216 {
            let conn = Conn { port: caller % connections, ..Conn::from(2) };
            scene.call(100 + i64::from(caller), conn, "GET feed", "$-1\r\n");
            if caller < writers {
                scene.call(400 + i64::from(caller), conn, line, "+OK\r\n");
            }
        }
        scene
    }

    #[test]
    fn each_caller_of_a_shared_connection_counts() {
        for (connections, line) in
            [(1, "SET feed v"), (2, "SET feed v NX EX 60"), (12, "SET feed v"), (12, "HSET feed f v")]
        {
            let found = only_finding(multiplexed(connections, 216, line), "stampede feed");
            assert_eq!([&found["figures"]["misses"], &found["figures"]["refills"]], [216, 216]);
        }
        let mut one_batch = Scene::with_background(6000, 400);
        one_batch.call(
            100,
            Conn::from(2),
            &format!("MGET{}", " feed".repeat(12)),
            &format!("*12\r\n{}", "_\r\n".repeat(12)),
        );
        (200..212).for_each(|time| one_batch.call(time, Conn::from(2), "SET feed v", "+OK\r\n"));
        for scene in [multiplexed(1, 20, "SET feed v"), multiplexed(2, 216, "RPUSH feed v"), one_batch] {
            assert!(!findings_in(scene).contains(&"stampede feed".into()));
        }
    }

    #[test]
    fn many_large_herds_share_their_room() {
        use super::{Detector, FEW_MEMBERS, SHARED_MEMBERS, Stampedes};
        let mut scene = Scene::default();
        let line = (0..200).fold("MGET".to_owned(), |line, id| format!("{line} page:{id}"));
        for port in 1..=400 {
            scene.call(
                port.into(),
                Conn { port, ..Conn::from(1) },
                &line,
                &format!("*200\r\n{}", "$-1\r\n".repeat(200)),
            );
        }
        let mut stats = crate::analysis::stats::Stats::new(Default::default(), Default::default(), None);
        let mut stampedes = Stampedes::default();
        scene.play(|batch| stats.add(batch, 0, &mut |chunk| stampedes.observe(chunk)));
        let herds = stampedes.herds.values();
        assert!(herds.len() > 150 && herds.clone().all(|herd| herd.misses == 400));
        assert_eq!(herds.map(|herd| herd.members.len() - FEW_MEMBERS).sum::<usize>(), SHARED_MEMBERS);
    }
}
