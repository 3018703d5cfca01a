//! Which servers form a cluster, and which of them owns each slot.

mod aliases;
mod evidence;
mod nodes_file;
mod owners;

pub(crate) use evidence::ranged_servers;
pub(crate) use nodes_file::parse_nodes;
pub(crate) use owners::{Cluster, Node, Topology, WATCHED_SHARE, WEIGHED_BUSY, ceiling, shares};
