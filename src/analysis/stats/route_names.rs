//! Turns a key's counts by route into counts by name. A key may have thousands of routes, so they are sorted by number.

use super::keys::Uses;
use super::peers::{Peers, RouteId};
use crate::analysis::summary::Shares;
use hashbrown::HashMap;
use std::cmp::Reverse;
use std::sync::Arc;

pub struct RouteNames {
    pub hosts: Names,
    pub servers: Names,
    /// By route.
    pub databases: Vec<Option<u32>>,
}

pub struct Names {
    sorted: Vec<Arc<str>>,
    /// The place of each route's name.
    places: Vec<u32>,
}

impl RouteNames {
    pub fn new(peers: &Peers) -> Self {
        let routes = peers.routes().iter();
        RouteNames {
            hosts: Names::new(routes.clone().map(|route| route.host.to_string().into()).collect()),
            servers: Names::new(routes.clone().map(|route| peers.server_name(route.server).into()).collect()),
            databases: routes.map(|route| route.db).collect(),
        }
    }
}

impl Names {
    fn new(of_routes: Vec<Arc<str>>) -> Self {
        let mut sorted = of_routes.clone();
        sorted.sort_unstable();
        sorted.dedup();
        let places = of_routes.iter().map(|name| sorted.partition_point(|other| other < name) as u32).collect();
        Names { sorted, places }
    }

    pub fn shares<const MOST: usize>(&self, routes: &HashMap<RouteId, Uses>) -> Shares<MOST> {
        let mut counts = HashMap::<u32, u64>::with_capacity(routes.len().min(self.sorted.len()));
        for (&route, &Uses(count)) in routes {
            self.places
                .get(usize::from(route))
                .into_iter()
                .for_each(|&place| *counts.entry(place).or_default() += count);
        }
        let mut counts: Vec<_> = counts.into_iter().collect();
        // One more than fit gives the bound on the rest.
        if counts.len() > MOST + 1 {
            counts.select_nth_unstable_by_key(MOST, |&(place, count)| (Reverse(count), place));
            counts.truncate(MOST + 1);
        }
        Shares::new(counts.into_iter().map(|(place, count)| (self.sorted[place as usize].clone(), count)), 0, 0)
    }
}
