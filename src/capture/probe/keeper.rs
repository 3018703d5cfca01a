//! A probe in OpenSSL costs its process as long as it is attached, and only root can attach it again. So for a duty
//! cycle a second process keeps that right. It sees no traffic, takes no order but on and off, and ends with ours.

use super::openssl::Uprobes;
use anyhow::{Context, Result, ensure};
use nix::unistd::{ForkResult, fork};
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;

pub struct Keeper {
    orders: UnixStream,
    is_attached: bool,
}

impl Keeper {
    /// The process must have one thread. `not_for_it` is dropped in the keeper.
    pub fn start<T>(mut uprobes: Uprobes, not_for_it: T) -> Result<(Keeper, T)> {
        uprobes.detach();
        let (ours, mut theirs) = UnixStream::pair()?;
        // SAFETY: with one thread, the child may do all that its parent may.
        if let ForkResult::Parent { .. } = unsafe { fork() }? {
            return Ok((Keeper { orders: ours, is_attached: false }, not_for_it));
        }
        drop((ours, not_for_it));
        let mut order = [0];
        while theirs.read_exact(&mut order).is_ok() {
            uprobes.detach();
            let has_failed = order != [0] && uprobes.attach_again().is_err();
            theirs.write_all(&[has_failed.into()]).ok();
        }
        std::process::exit(0)
    }

    pub fn switch(&mut self, attached: bool) -> Result<()> {
        let mut has_failed = [0];
        if std::mem::replace(&mut self.is_attached, attached) != attached {
            let done = self.orders.write_all(&[attached.into()]).and_then(|()| self.orders.read_exact(&mut has_failed));
            done.context("the process that attaches the probes has ended")?;
        }
        ensure!(has_failed == [0], "the probes could not be attached again");
        Ok(())
    }
}
