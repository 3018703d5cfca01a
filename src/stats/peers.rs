//! Servers and client hosts, and a short number for each way from a host to a database.

use crate::command::Role;
use crate::endpoint::{Endpoint, Host};
use crate::key;
use crate::session::{Exchange, Label, Link};
use crate::summary::{Client, Counts, Server, Top};
use hashbrown::HashMap;
use std::collections::BTreeMap;

pub type ServerId = u16;
pub type RouteId = u16;

const MOST_SERVERS: usize = 1024;
const MOST_CLIENTS: usize = 8192;
/// The servers beyond the limit share the last row.
const OTHER_SERVERS: &str = "(other)";
const CACHED_ROUTES: usize = 2048;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Route {
    pub host: Host,
    pub server: ServerId,
    pub db: Option<u32>,
}

#[derive(Clone, Copy, Default)]
struct CachedRoute {
    connection: Option<(u32, Option<u32>)>,
    route: RouteId,
    server: ServerId,
}

pub struct Peers {
    server_ids: HashMap<Endpoint, ServerId>,
    /// Each with its name, and its counts by command id.
    servers: Vec<(String, Server, Vec<u64>)>,
    clients: Top<Host, Client>,
    route_ids: HashMap<Route, RouteId>,
    routes: Vec<Route>,
    by_connection: Vec<CachedRoute>,
}

impl Default for Peers {
    fn default() -> Self {
        Peers {
            server_ids: HashMap::new(),
            servers: Vec::new(),
            clients: Top::new(MOST_CLIENTS),
            route_ids: HashMap::new(),
            routes: Vec::new(),
            by_connection: vec![CachedRoute::default(); CACHED_ROUTES],
        }
    }
}

impl Peers {
    pub fn server(&mut self, address: Endpoint) -> ServerId {
        if let Some(&id) = self.server_ids.get(&address) {
            return id;
        }
        if self.servers.len() < MOST_SERVERS {
            self.server_ids.insert(address, self.servers.len() as ServerId);
            self.servers.push((address.to_string(), Server::default(), Vec::new()));
        } else if self.servers.len() == MOST_SERVERS {
            self.servers.push((OTHER_SERVERS.into(), Server::default(), Vec::new()));
        }
        self.servers.len() as ServerId - 1
    }

    #[inline]
    pub fn route(&mut self, exchange: &Exchange) -> (RouteId, ServerId) {
        let (connection, place) = (Some((exchange.link.id, exchange.db)), exchange.link.id as usize % CACHED_ROUTES);
        if self.by_connection[place].connection != connection {
            let server = self.server(exchange.link.server);
            let route = self.number(Route { host: exchange.link.client.host, server, db: exchange.db });
            self.by_connection[place] = CachedRoute { connection, route, server };
        }
        (self.by_connection[place].route, self.by_connection[place].server)
    }

    /// The last number stands for all routes that came too late to get one.
    fn number(&mut self, route: Route) -> RouteId {
        if self.routes.len() == usize::from(RouteId::MAX) {
            return self.route_ids.get(&route).copied().unwrap_or(RouteId::MAX);
        }
        *self.route_ids.entry(route).or_insert_with(|| {
            self.routes.push(route);
            self.routes.len() as RouteId - 1
        })
    }

    pub fn route_by_id(&self, id: RouteId) -> Option<&Route> {
        self.routes.get(usize::from(id))
    }

    pub fn server_name(&self, id: ServerId) -> &str {
        &self.servers[usize::from(id)].0
    }

    pub fn open(&mut self, link: &Link) -> ServerId {
        let id = self.server(link.server);
        self.servers[usize::from(id)].1.connections += 1;
        self.clients.row(&link.client.host).connections += 1;
        id
    }

    pub fn refuse(&mut self, link: &Link) -> ServerId {
        let id = self.server(link.server);
        self.servers[usize::from(id)].1.refused += 1;
        id
    }

    #[inline]
    pub fn add(&mut self, exchange: &Exchange, server: ServerId, one: &Counts, latency_us: Option<u64>) {
        let command = exchange.request.command;
        let (_, server, commands) = &mut self.servers[usize::from(server)];
        server.usage.add(one, latency_us);
        if commands.len() <= command.id {
            commands.resize(command.id + 1, 0);
        }
        commands[command.id] += 1;
        let client = self.clients.row(&exchange.link.client.host);
        client.usage.add(one, latency_us);
        if matches!(command.role, Role::Hello | Role::ClientName | Role::ClientInfo) {
            let lists = [&mut client.names, &mut client.libraries, &mut client.library_versions];
            for (list, label) in lists.into_iter().zip([Label::ClientName, Label::Library, Label::LibraryVersion]) {
                exchange.request.names.labels(label).for_each(|name| Client::announce(list, &key::text(name)));
            }
        }
    }

    pub fn servers<'a>(&self, command_name: impl Fn(usize) -> &'a str) -> BTreeMap<String, Server> {
        let row = |(name, server, commands): &(String, Server, Vec<u64>)| {
            let used = commands.iter().enumerate().filter(|(_, count)| **count > 0);
            let commands = used.map(|(id, &count)| (command_name(id).to_owned(), count)).collect();
            (name.clone(), Server { commands, ..server.clone() })
        };
        self.servers.iter().map(row).collect()
    }

    pub fn clients(&self) -> Top<String, Client> {
        self.clients.renamed(Host::to_string)
    }
}
