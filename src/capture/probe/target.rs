//! The processes to watch.

use super::naming;
use crate::capture::call::Address;
use crate::capture::listeners::{Listeners, Server};
use crate::capture::ports::Ports;
use anyhow::{Context, Result, ensure};
use procfs::process::{FDInfo, FDTarget, Process};
use std::collections::BTreeSet;
use std::num::NonZeroU32;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};

/// Each takes up to twenty descriptors.
const MOST: usize = 48;

pub struct Target {
    pub pid: NonZeroU32,
    pub is_server: bool,
    /// A server's.
    pub address: Option<Address>,
    pub ports: Vec<u16>,
    /// What passes through it makes no system call that probes could see.
    pub uses_io_uring: bool,
    name: String,
    /// It tells of the process's end without any rights.
    handle: OwnedFd,
}

impl Target {
    /// The processes that are named, or else the local servers on these ports.
    pub fn all(pids: &[u32], ports: &Ports) -> Result<Vec<Target>> {
        let servers = Listeners::find().servers;
        let is_wanted = |it: &&Server| ports.is_any() || it.ports.iter().any(|&port| ports.contains(port));
        let pids: BTreeSet<_> = match pids {
            [] => servers.iter().filter(is_wanted).map(|server| server.pid as u32).collect(),
            _ => pids.iter().copied().collect(),
        };
        ensure!(
            !pids.is_empty(),
            "no local server{} to probe; name a process with --pid",
            if ports.is_any() { String::new() } else { format!(" on port {ports}") }
        );
        ensure!(
            pids.len() <= MOST,
            "at most {MOST} processes can be probed, and not {}; name some with --pid",
            pids.len()
        );
        let mut targets = Vec::<Target>::new();
        for pid in pids {
            let server = servers.iter().find(|server| server.pid as u32 == pid);
            let mut target = Target::new(pid, server).with_context(|| format!("there is no process {pid}"))?;
            // Containers may use the same loopback address or path.
            if target.address.is_some() && targets.iter().any(|other| other.address == target.address) {
                target.address = Some(Address::Unix(format!("{}[{pid}]", target.name).into()));
            }
            targets.push(target);
        }
        if let [Some(server), Some(client)] = [true, false].map(|kind| targets.iter().find(|it| it.is_server == kind)) {
            anyhow::bail!("{server} is a server and {client} is not, so commands could count twice; probe one kind");
        }
        Ok(targets)
    }

    fn new(pid: u32, server: Option<&Server>) -> Option<Target> {
        let process = Process::new(pid.try_into().ok()?).ok()?;
        let name = process.stat().ok()?.comm;
        let is_ring = |file: FDInfo| matches!(file.target, FDTarget::AnonInode(kind) if kind == "[io_uring]");
        // SAFETY: the call takes no pointer, and the descriptor that it returns is new.
        let handle = unsafe {
            let descriptor = libc::syscall(libc::SYS_pidfd_open, pid, 0);
            (descriptor >= 0).then(|| OwnedFd::from_raw_fd(descriptor as i32))?
        };
        Some(Target {
            pid: NonZeroU32::new(pid)?,
            is_server: server.is_some(),
            address: server.and_then(naming::name_of),
            ports: server.iter().flat_map(|server| &server.ports).copied().collect(),
            uses_io_uring: server.is_some() && process.fd().into_iter().flatten().flatten().any(is_ring),
            name: crate::printable::text(name.as_bytes()).into(),
            handle,
        })
    }

    pub fn has_ended(&self) -> bool {
        let mut handle = libc::pollfd { fd: self.handle.as_raw_fd(), events: libc::POLLIN, revents: 0 };
        // SAFETY: the pointer is to one live element.
        unsafe { libc::poll(&mut handle, 1, 0) > 0 }
    }
}

impl std::fmt::Display for Target {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} (process {})", self.name, self.pid)
    }
}
