//! Servers and client hosts, and a short number for each way from an application to a database.

use super::tally::{Mark, Tally};
use super::workload::Workload;
use crate::analysis::pattern::OTHER;
use crate::analysis::summary::{Client, Counted, MOST_SERVERS, Server, Spans, Top};
use crate::decode::session::{Application, Exchange, Label, Link};
use crate::decode::{Endpoint, Host};
use crate::memory::Budget;
use crate::printable;
use crate::time::Span;
use hashbrown::HashMap;
use std::collections::BTreeMap;

pub type ServerId = u16;
pub type RouteId = u16;

const MOST_CLIENTS: usize = 8192;
const CACHED_ROUTES: usize = 2048;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Route {
    pub host: Host,
    pub application: Application,
    pub server: ServerId,
    pub db: Option<u32>,
}

/// All that decides a route.
type Connection = ([u32; 2], Application, Option<u32>);

#[inline(always)]
fn connection_of(exchange: &Exchange) -> Connection {
    ([exchange.link.id, exchange.link.last_hop], exchange.link.application, exchange.db)
}

#[derive(Clone, Copy, Default)]
struct CachedRoute {
    connection: Option<Connection>,
    route: RouteId,
    server: ServerId,
    client_place: usize,
}

#[derive(Default)]
struct ServerRow {
    /// From its first command to its last.
    active: Span,
    tally: Tally<2>,
    /// By command id.
    commands: Vec<u64>,
    connections: u64,
    refused: u64,
    workload: Workload,
}

#[derive(Default)]
struct ClientRow {
    tally: Tally<1>,
    /// All but its usage.
    client: Client,
}

impl Counted for ClientRow {
    fn count(&self) -> u64 {
        self.tally.count()
    }
}

pub struct Peers {
    server_ids: HashMap<Endpoint, ServerId>,
    most_servers: usize,
    server_names: Vec<String>,
    servers: Vec<ServerRow>,
    clients: Top<Host, ClientRow>,
    route_ids: HashMap<Route, RouteId>,
    routes: Vec<Route>,
    most_routes: usize,
    by_connection: Box<[CachedRoute; CACHED_ROUTES]>,
}

impl Peers {
    pub fn new(budget: Budget) -> Self {
        Peers {
            server_ids: HashMap::new(),
            most_servers: budget.servers(MOST_SERVERS),
            server_names: Vec::new(),
            servers: Vec::new(),
            clients: Top::new(budget.capacity(MOST_CLIENTS)),
            route_ids: HashMap::new(),
            routes: Vec::new(),
            most_routes: budget.servers(usize::from(RouteId::MAX) - 1),
            by_connection: Box::new([CachedRoute::default(); CACHED_ROUTES]),
        }
    }

    pub fn server(&mut self, address: Endpoint) -> ServerId {
        if let Some(&id) = self.server_ids.get(&address) {
            return id;
        }
        if self.servers.len() < self.most_servers {
            self.server_ids.insert(address, self.servers.len() as ServerId);
            self.server_names.push(address.with_site());
        } else if self.servers.len() == self.most_servers {
            self.server_names.push(OTHER.into());
        }
        self.servers.resize_with(self.server_names.len(), ServerRow::default);
        self.servers.len() as ServerId - 1
    }

    #[inline(always)]
    pub fn route(&mut self, exchange: &Exchange) -> (RouteId, ServerId) {
        let place = exchange.link.id as usize % CACHED_ROUTES;
        if self.by_connection[place].connection != Some(connection_of(exchange)) {
            self.by_connection[place] = self.find_route(exchange);
        }
        (self.by_connection[place].route, self.by_connection[place].server)
    }

    #[inline(never)]
    fn find_route(&mut self, exchange: &Exchange) -> CachedRoute {
        let server = self.server(exchange.link.server);
        let Link { client, application, .. } = exchange.link;
        let route = self.number(Route { host: client.host, application, server, db: exchange.db });
        CachedRoute { connection: Some(connection_of(exchange)), route, server, client_place: 0 }
    }

    /// The last number stands for all routes that came too late to get one.
    fn number(&mut self, route: Route) -> RouteId {
        if self.routes.len() == self.most_routes {
            return self.route_ids.get(&route).copied().unwrap_or(RouteId::MAX);
        }
        *self.route_ids.entry(route).or_insert_with(|| {
            self.routes.push(route);
            self.routes.len() as RouteId - 1
        })
    }

    /// By [`RouteId`].
    pub fn routes(&self) -> &[Route] {
        &self.routes
    }

    /// About what the rows take at most, here and again in a summary.
    pub fn footprint(&self) -> usize {
        self.servers.len() * (40 << 10) + self.clients.len() * (3 << 10) + self.routes.len() * 150
    }

    /// By [`ServerId`].
    pub fn server_names(&self) -> &[String] {
        &self.server_names
    }

    pub fn server_name(&self, id: ServerId) -> &str {
        &self.server_names[usize::from(id)]
    }

    pub fn open(&mut self, link: &Link) -> ServerId {
        let id = self.server(link.server);
        let server = &mut self.servers[usize::from(id)];
        server.connections += 1;
        server.workload.add_handshakes(link.is_tls.into());
        self.clients.row(&link.client.host).client.connections += 1;
        id
    }

    pub fn add_unpaired_replies(&mut self, link: &Link, bytes: u64) -> ServerId {
        let id = self.server(link.server);
        self.servers[usize::from(id)].tally.add_unpaired_replies(bytes);
        self.clients.row(&link.client.host).tally.add_unpaired_replies(bytes);
        id
    }

    pub fn refuse(&mut self, link: &Link) -> ServerId {
        let id = self.server(link.server);
        self.servers[usize::from(id)].refused += 1;
        id
    }

    /// Follows [`Peers::route`] for the same exchange.
    #[inline(always)]
    pub fn add(&mut self, exchange: &Exchange, mark: &Mark, lookups: Option<[u64; 2]>) {
        let command = exchange.request.command;
        let cached = &mut self.by_connection[exchange.link.id as usize % CACHED_ROUTES];
        let server = &mut self.servers[usize::from(cached.server)];
        let client = self.clients.row_near(&mut cached.client_place, &exchange.link.client.host);
        server.active.add(exchange.request.time);
        server.tally.add(mark);
        server.workload.add(exchange.work);
        client.tally.add(mark);
        if let Some(lookups) = lookups {
            server.tally.add_lookups(lookups);
            client.tally.add_lookups(lookups);
        }
        if server.commands.len() <= command.id {
            server.commands.resize(command.id + 1, 0);
        }
        server.commands[command.id] += 1;
        if command.role.announces() {
            note_names(&mut client.client, exchange);
        }
    }

    pub fn servers<'a>(&self, watched: &Spans, command_name: impl Fn(usize) -> &'a str) -> BTreeMap<String, Server> {
        let row = |row: &ServerRow| {
            let used = row.commands.iter().enumerate().filter(|(_, count)| **count > 0);
            let commands = used.map(|(id, &count)| (command_name(id).to_owned(), count)).collect();
            Server {
                watched: watched.within(row.active),
                usage: row.tally.usage(),
                commands,
                connections: row.connections,
                refused: row.refused,
                busy: row.workload.busy(),
            }
        };
        self.server_names.iter().cloned().zip(self.servers.iter().map(row)).collect()
    }

    pub fn clients(&self) -> Top<String, Client> {
        self.clients.map(|host, row| (host.to_string(), Client { usage: row.tally.usage(), ..row.client.clone() }))
    }
}

#[cold]
fn note_names(client: &mut Client, exchange: &Exchange) {
    let lists = [&mut client.names, &mut client.libraries, &mut client.library_versions];
    for (list, label) in lists.into_iter().zip([Label::ClientName, Label::Library, Label::LibraryVersion]) {
        exchange.request.names.labels(label).for_each(|name| Client::announce(list, &printable::text(name)));
    }
}
