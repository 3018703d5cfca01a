//! The table of flows, by the numbers of routes, commands and patterns.

use super::access::{Access, PatternId};
use super::patterns::Patterns;
use super::peers::{Peers, RouteId};
use super::tally::Mark;
use crate::analysis::pattern::OTHER;
use crate::analysis::summary::{Blur, Flow, Flows, MOST_FLOWS, Way, condensed, gathered};
use crate::decode::scatter;
use crate::decode::session::{Application, Exchange};
use crate::memory::Budget;
use crate::printable;
use hashbrown::HashMap;
use indexmap::IndexSet;

const MOST_SCRIPTS: usize = 1024;
const RECENT: usize = 2048;
const NONE: u16 = u16::MAX;
const OTHERS: u16 = u16::MAX - 1;

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Numbers {
    /// Or `OTHERS` without the host, and `NONE` without the application too.
    route: RouteId,
    application: Application,
    command: u16,
    script: u16,
    pattern: PatternId,
}

impl Numbers {
    /// The same in every run. A route tells its application.
    #[inline(always)]
    fn place(self) -> usize {
        let parts = [self.route, self.command, self.script, self.pattern];
        let number = parts.into_iter().rfold(0, |all, part| all << 16 | u64::from(part));
        scatter(number, RECENT)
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
    /// By [`Numbers::place`], what is not in `rows` yet.
    recent: Box<[(Numbers, Flow); RECENT]>,
    most: usize,
    /// It is condensed at so many rows.
    limit: usize,
    scripts: IndexSet<Vec<u8>, foldhash::fast::RandomState>,
    /// That of the command whose keys are being added.
    script: u16,
}

impl FlowTable {
    pub fn new(budget: Budget) -> Self {
        let most = budget.capacity(MOST_FLOWS);
        let recent = Box::new([Default::default(); RECENT]);
        FlowTable { rows: HashMap::new(), recent, most, limit: 8 * most, scripts: IndexSet::default(), script: NONE }
    }

    /// A command's keys must come in their order.
    #[inline(always)]
    pub fn add(&mut self, access: &Access) {
        if access.is_first {
            self.script = self.script_of(access.exchange);
        }
        let what = (self.script, access.facts.pattern);
        self.add_to(access.exchange, access.route, what, &access.mark, access.is_first);
    }

    pub fn add_keyless(&mut self, exchange: &Exchange, route: RouteId, mark: &Mark) {
        let script = self.script_of(exchange);
        self.add_to(exchange, route, (script, NONE), mark, true);
    }

    #[inline(always)]
    fn script_of(&mut self, exchange: &Exchange) -> u16 {
        exchange.request.script().map_or(NONE, |name| self.script_number(name))
    }

    #[inline(always)]
    fn add_to(
        &mut self,
        exchange: &Exchange,
        route: RouteId,
        (script, pattern): (u16, PatternId),
        mark: &Mark,
        is_first: bool,
    ) {
        let Exchange { request, link, .. } = exchange;
        let numbers = Numbers {
            route: route.min(OTHERS),
            application: link.application,
            command: request.command.id as u16,
            script,
            pattern,
        };
        let flow = Flow { commands: is_first.into(), uses: 1, bytes: mark.bytes(), server_ns: mark.server_ns };
        match &mut self.recent[numbers.place()] {
            (there, sum) if *there == numbers => *sum += flow,
            other => {
                let (numbers, flow) = std::mem::replace(other, (numbers, flow));
                self.insert(numbers, flow);
            }
        }
    }

    #[inline(never)]
    fn insert(&mut self, numbers: Numbers, flow: Flow) {
        if flow.uses > 0 {
            *self.rows.entry(numbers).or_default() += flow;
        }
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
        let rows = gathered(self.all().map(|(it, flow)| (Numbers { pattern: new_id(it.pattern), ..it }, flow)));
        self.recent.fill(Default::default());
        self.rows.clear();
        self.rows.extend(rows);
    }

    fn all(&self) -> impl Iterator<Item = (Numbers, Flow)> {
        let recent = self.recent.iter().copied().filter(|(_, flow)| flow.uses > 0);
        self.rows.iter().map(|(&numbers, &flow)| (numbers, flow)).chain(recent)
    }

    /// With its rows in a summary.
    pub fn footprint(&self) -> usize {
        2 * self.rows.allocation_size() + 500 * (self.rows.len() + RECENT).min(2 * self.most)
    }

    /// `commands` holds the name of each id.
    pub fn by_name(&self, peers: &Peers, patterns: &Patterns, commands: &[&str]) -> Flows {
        // An application's routes differ by server and database.
        let mut firsts = HashMap::new();
        let routes = peers.routes().iter().zip(0..);
        let firsts: Vec<_> = routes.map(|(it, id)| *firsts.entry((it.host, it.application)).or_insert(id)).collect();
        let first = |route: RouteId| firsts.get(usize::from(route)).copied().unwrap_or(route);
        let rows = gathered(self.all().map(|(it, flow)| (Numbers { route: first(it.route), ..it }, flow)));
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
