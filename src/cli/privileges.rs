//! Gives up root and every capability once the capture is open. This must happen before any thread starts.

use anyhow::{Context, Result};
use nix::errno::Errno;
use nix::unistd::{self, Gid, Uid, User};

const NOBODY: u32 = 65_534;

/// Runs `prepare` with the rights of whoever asked for the capture, and leaves the process with none beyond them.
/// `prepare` learns whether that is root, whose files then need a clerk.
pub fn shed<T>(prepare: impl FnOnce(bool) -> Result<T>) -> Result<T> {
    let number = |name| std::env::var(name).ok()?.parse().ok();
    let caller = number("SUDO_UID").zip(number("SUDO_GID")).filter(|&(user, _)| user != 0);
    match (Uid::effective().is_root(), caller) {
        (true, None) => {
            let prepared = prepare(true)?;
            become_user(Uid::from_raw(NOBODY), Gid::from_raw(NOBODY), None).map(|()| prepared)
        }
        (true, Some((user, group))) => {
            let account = User::from_uid(Uid::from_raw(user)).ok().flatten();
            if let Some(account) = &account {
                // SAFETY: the process has one thread.
                unsafe { std::env::set_var("HOME", &account.dir) };
            }
            become_user(Uid::from_raw(user), Gid::from_raw(group), account.map(|account| account.name))?;
            prepare(false)
        }
        (false, _) => drop_capabilities().and_then(|()| prepare(false)),
    }
}

fn become_user(user: Uid, group: Gid, name: Option<String>) -> Result<()> {
    // This takes a capability that we may lack. Then `no_new_privs` keeps the set from being used.
    caps::clear(None, caps::CapSet::Bounding).ok();
    let groups = name.and_then(|name| unistd::getgrouplist(&std::ffi::CString::new(name).ok()?, group).ok());
    match unistd::setgroups(&groups.unwrap_or_default())
        .and_then(|()| unistd::setgid(group))
        .and_then(|()| unistd::setuid(user))
    {
        // A container may have no other user, or no right to become one.
        Err(Errno::EPERM | Errno::EINVAL) => {
            super::messages::say("cannot change user here, so running as user 0 without any capability")
        }
        changed => changed.context("cannot give up root")?,
    }
    drop_capabilities()
}

fn drop_capabilities() -> Result<()> {
    use caps::CapSet::{Effective, Inheritable, Permitted};
    nix::sys::prctl::set_no_new_privs().context("cannot give up privileges")?;
    [Inheritable, Effective, Permitted]
        .into_iter()
        .try_for_each(|set| caps::clear(None, set))
        .context("cannot give up capabilities")
}
