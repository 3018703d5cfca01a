//! redis-server, alone or as a cluster.

use super::client::Client;
use super::{Process, run, wait_for};
use std::collections::BTreeMap;
use std::process::{Command, Stdio};

pub struct Server {
    pub process: Process,
    pub port: u16,
    folder: tempfile::TempDir,
}

impl Server {
    /// Starts `$REDIS_SERVER`, or else the `redis-server` on the path.
    pub fn start(port: u16, options: &str) -> Server {
        let folder = tempfile::tempdir().unwrap();
        let mut command = Command::new(std::env::var("REDIS_SERVER").unwrap_or("redis-server".into()));
        command.args([
            "--port",
            &port.to_string(),
            "--save",
            "",
            "--protected-mode",
            "no",
            "--enable-debug-command",
            "yes",
        ]);
        command
            .args(["--unixsocket", "socket"])
            .args(options.split_whitespace())
            .current_dir(&folder)
            .stdout(Stdio::null());
        let server = Server { process: Process::start(&mut command), port, folder };
        wait_for("redis-server", || server.folder.path().join("socket").exists().then_some(()));
        server
    }

    pub fn client(&self) -> Client {
        Client::new(self.port)
    }

    pub fn socket(&self) -> String {
        self.folder.path().join("socket").display().to_string()
    }

    /// Runs redis-cli over the Unix socket, which no capture sees.
    pub fn cli(&self, args: &str) -> String {
        run("redis-cli", &format!("-s {} {args}", self.socket()))
    }

    /// Calls by command since `CONFIG RESETSTAT`, without that one, named as resptap names them.
    pub fn command_counts(&self) -> BTreeMap<String, u64> {
        let count = |line: &str| {
            let (name, calls) = line.strip_prefix("cmdstat_")?.split_once(":calls=")?;
            Some((name.to_uppercase().replace('|', " "), calls.split(',').next()?.parse().ok()?))
        };
        self.cli("INFO commandstats").lines().filter_map(count).filter(|(name, _)| name != "CONFIG RESETSTAT").collect()
    }

    pub fn benchmark(&self, options: &str) -> String {
        run("redis-benchmark", &format!("-q -p {} {options}", self.port))
    }
}

pub const NODES: [u16; 3] = [7001, 7002, 7003];

pub struct Cluster(pub Vec<Server>);

impl Cluster {
    /// Three primaries, each with a third of the slots.
    pub fn start() -> Cluster {
        let nodes: Vec<_> = NODES.iter().map(|&port| Server::start(port, "--cluster-enabled yes")).collect();
        for (index, node) in nodes.iter().enumerate() {
            let mut slots = (0..16384).filter(|&slot| Cluster::first_owner(slot) == index);
            node.cli(&format!("CLUSTER ADDSLOTSRANGE {} {}", slots.next().unwrap(), slots.next_back().unwrap()));
            node.cli(&format!("CLUSTER SET-CONFIG-EPOCH {}", index + 1));
        }
        for port in &NODES[1..] {
            nodes[0].cli(&format!("CLUSTER MEET 127.0.0.1 {port}"));
        }
        wait_for("the cluster", || {
            nodes.iter().all(|node| node.cli("CLUSTER INFO").contains("cluster_state:ok")).then_some(())
        });
        Cluster(nodes)
    }

    pub fn first_owner(slot: u16) -> usize {
        usize::from(slot) * 3 / 16384
    }

    /// Moves a slot with its keys, as `redis-cli --cluster reshard` does.
    pub fn move_slot(&self, slot: u16, from: usize, to: usize) {
        let (source, target) = (&self.0[from], &self.0[to]);
        let id = |node: &Server| node.cli("CLUSTER MYID");
        target.cli(&format!("CLUSTER SETSLOT {slot} IMPORTING {}", id(source)));
        source.cli(&format!("CLUSTER SETSLOT {slot} MIGRATING {}", id(target)));
        for key in source.cli(&format!("CLUSTER GETKEYSINSLOT {slot} 100000")).split_whitespace() {
            source.cli(&format!("MIGRATE 127.0.0.1 {} {key} 0 5000", target.port));
        }
        for node in [target, source, &self.0[3 - from - to]] {
            assert_eq!(node.cli(&format!("CLUSTER SETSLOT {slot} NODE {}", id(target))).trim(), "OK");
        }
    }
}

/// A connection to each node, with a slot map that follows `MOVED`.
pub struct ClusterClient {
    nodes: Vec<Client>,
    owners: Vec<usize>,
    /// A stale client follows each redirect and learns nothing from it.
    pub is_stale: bool,
}

impl ClusterClient {
    pub fn from(host: u8) -> ClusterClient {
        let nodes = NODES.iter().map(|&port| Client::from(host, port)).collect();
        ClusterClient { nodes, owners: (0..16384).map(Cluster::first_owner).collect(), is_stale: false }
    }

    /// The line's second word is its key.
    pub fn call(&mut self, line: &str) -> super::client::Reply {
        let slot = usize::from(redis_protocol::redis_keyslot(line.split(' ').nth(1).unwrap().as_bytes()));
        let reply = self.nodes[if self.is_stale { 0 } else { self.owners[slot] }].call(line);
        let super::client::Reply::Error(redirect) = &reply else { return reply };
        let Some(node) = NODES.iter().position(|port| redirect.ends_with(&format!(":{port}"))) else { return reply };
        match redirect.starts_with("ASK") {
            true => drop(self.nodes[node].call("ASKING")),
            false => self.owners[slot] = node,
        }
        self.nodes[node].call(line)
    }
}
