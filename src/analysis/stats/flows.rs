//! The table of flows, by the numbers of routes, commands and patterns.

use super::access::{Access, PatternId};
use super::patterns::Patterns;
use super::peers::{Peers, RouteId};
use super::tally::Mark;
use crate::analysis::pattern::OTHER;
use crate::analysis::summary::{Blur, Flow, Flows, MOST_FLOWS, Way, condensed, gathered};
use crate::decode::session::{Application, Exchange};
use crate::memory::Budget;
use crate::printable;
use hashbrown::HashMap;
use indexmap::IndexSet;

const MOST_SCRIPTS: usize = 1024;
const NONE: u16 = u16::MAX;
const OTHERS: u16 = u16::MAX - 1;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Numbers {
    /// Or `OTHERS` without the host, and `NONE` without the application too.
    route: RouteId,
    application: Application,
    command: u16,
    script: u16,
    pattern: PatternId,
}

impl std::hash::Hash for Numbers {
    #[inline(always)]
    fn hash<H: std::hash::Hasher>(&self, hasher: &mut H) {
        let parts = [self.route, self.command, self.script, self.pattern];
        hasher.write_u64(parts.into_iter().fold(0, |all, part| all << 16 | u64::from(part)));
        // A route tells it.
        if self.route == OTHERS {
            self.application.hash(hasher);
        }
    }
}

impl Blur for Numbers {
    fn without_host(self) -> Self {
        Numbers { route: self.route.max(OTHERS), ..self }
    }

    fn without_client(self) -> Self {
        Numbers { route: NONE, application: Application::default(), ..self }
    }

    fn without_keys(self) -> Self {
        Numbers { script: NONE, pattern: self.pattern.max(OTHERS), ..self }
    }
}

pub struct FlowTable {
    rows: HashMap<Numbers, Flow>,
    most: usize,
    /// It is condensed at so many rows.
    limit: usize,
    scripts: IndexSet<Vec<u8>, foldhash::fast::RandomState>,
}

impl FlowTable {
    pub fn new(budget: Budget) -> Self {
        let most = budget.capacity(MOST_FLOWS);
        FlowTable { rows: HashMap::new(), most, limit: 8 * most, scripts: IndexSet::default() }
    }

    #[inline(always)]
    pub fn add(&mut self, access: &Access) {
        self.add_to(access.exchange, access.route, access.facts.pattern, &access.mark, access.is_first);
    }

    pub fn add_keyless(&mut self, exchange: &Exchange, route: RouteId, mark: &Mark) {
        self.add_to(exchange, route, NONE, mark, true);
    }

    #[inline(always)]
    fn add_to(&mut self, exchange: &Exchange, route: RouteId, pattern: PatternId, mark: &Mark, is_first: bool) {
        let Exchange { request, link, .. } = exchange;
        let script = request.script().map_or(NONE, |name| self.script_number(name));
        let numbers = Numbers {
            route: route.min(OTHERS),
            application: link.application,
            command: request.command.id as u16,
            script,
            pattern,
        };
        let flow = Flow { commands: is_first.into(), uses: 1, bytes: mark.bytes(), server_ns: mark.server_ns };
        match self.rows.get_mut(&numbers) {
            Some(row) => *row += flow,
            None => self.insert(numbers, flow),
        }
    }

    #[cold]
    fn insert(&mut self, numbers: Numbers, flow: Flow) {
        self.rows.insert(numbers, flow);
        if self.rows.len() >= self.limit {
            let rows = condensed(self.rows.drain().collect(), 2 * self.most);
            self.limit = self.limit.max(2 * rows.len());
            self.rows.extend(rows);
        }
    }

    #[inline(never)]
    fn script_number(&mut self, name: &[u8]) -> u16 {
        let has_room = self.scripts.len() < MOST_SCRIPTS;
        let added = |scripts: &mut IndexSet<_, _>| has_room.then(|| scripts.insert_full(name.to_vec()).0);
        self.scripts.get_index_of(name).or_else(|| added(&mut self.scripts)).map_or(NONE, |index| index as u16)
    }

    pub fn renumber_patterns(&mut self, new_ids: &[PatternId]) {
        let new_id = |old: PatternId| new_ids.get(usize::from(old)).copied().unwrap_or(old);
        let rows = gathered(self.rows.drain().map(|(it, flow)| (Numbers { pattern: new_id(it.pattern), ..it }, flow)));
        self.rows.extend(rows);
    }

    /// With its rows in a summary.
    pub fn footprint(&self) -> usize {
        2 * self.rows.allocation_size() + 500 * self.rows.len().min(2 * self.most)
    }

    /// `commands` holds the name of each id.
    pub fn by_name(&self, peers: &Peers, patterns: &Patterns, commands: &[&str]) -> Flows {
        // An application's routes differ by server and database.
        let mut firsts = HashMap::new();
        let routes = peers.routes().iter().zip(0..);
        let firsts: Vec<_> = routes.map(|(it, id)| *firsts.entry((it.host, it.application)).or_insert(id)).collect();
        let first = |route: RouteId| firsts.get(usize::from(route)).copied().unwrap_or(route);
        let rows = gathered(self.rows.iter().map(|(&it, &flow)| (Numbers { route: first(it.route), ..it }, flow)));
        let way = |Numbers { route, application, command, script, pattern }| {
            let (application, is_library) =
                if route == NONE { Some((OTHER.into(), false)) } else { application.name() }.unzip();
            let route = peers.routes().get(usize::from(route));
            Way {
                host: route.map_or(OTHER.into(), |route| route.host.to_string()),
                application,
                is_library: is_library == Some(true),
                command: commands.get(usize::from(command)).copied().unwrap_or(OTHER).into(),
                script: self.scripts.get_index(script.into()).map(|name| printable::text(name).into()),
                pattern: match pattern {
                    NONE => None,
                    OTHERS => Some(OTHER.into()),
                    id => Some(patterns.name(id).text.to_string()),
                },
            }
        };
        gathered(condensed(rows, 2 * self.most).into_iter().map(|(numbers, flow)| (way(numbers), flow)))
    }
}
