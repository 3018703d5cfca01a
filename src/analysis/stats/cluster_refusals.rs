//! The commands that a cluster would refuse, and who sends them.

use crate::analysis::summary::{ClusterRefusals, Summary, Top};
use crate::decode::Host;
use std::collections::BTreeMap;

const MOST_CLIENTS: usize = 64;

#[derive(Default)]
pub struct RefusalTable(BTreeMap<&'static str, Row>);

struct Row {
    cross_slot: u64,
    unsupported: u64,
    clients: Top<Host, u64>,
}

impl RefusalTable {
    pub fn add_cross_slot(&mut self, command: &'static str, client: Host) {
        self.row(command, client).cross_slot += 1;
    }

    #[cold]
    pub fn add_unsupported(&mut self, command: &'static str, client: Host) {
        self.row(command, client).unsupported += 1;
    }

    fn row(&mut self, command: &'static str, client: Host) -> &mut Row {
        let new = || Row { cross_slot: 0, unsupported: 0, clients: Top::new(MOST_CLIENTS) };
        let row = self.0.entry(command).or_insert_with(new);
        *row.clients.row(&client) += 1;
        row
    }

    pub fn fill_in(&self, summary: &mut Summary) {
        for (&command, row) in &self.0 {
            if row.cross_slot > 0 {
                summary.cross_slot.insert(command.into(), row.cross_slot);
            }
            let clients = row.clients.renamed(Host::to_string);
            summary.cluster_refusals.insert(command.into(), ClusterRefusals { unsupported: row.unsupported, clients });
        }
    }
}
