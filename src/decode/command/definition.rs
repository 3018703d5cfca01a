//! One command: its arity, its keys and its role.

use super::args::Args;
use super::keys::KeySpec;
use super::purpose::{Purpose, Vain};
use super::roles::{self, Replies, Role};
use std::sync::atomic::{AtomicUsize, Ordering};

/// Commands live as long as the program, so that a request names its command with one pointer.
#[derive(Debug)]
pub struct Command {
    /// A small number, unique in the process.
    pub id: usize,
    /// In upper case, with its subcommand: `CONFIG GET`.
    pub name: String,
    pub role: Role,
    pub purpose: Purpose,
    pub replies: Replies,
    /// A null reply means that the value is not there.
    pub can_miss: bool,
    /// What a reply of null, zero or no elements means, unless an option changes that.
    pub if_nothing: Option<Vain>,
    pub writes: bool,
    /// Its running time can dwarf its request and reply.
    pub can_be_slow: bool,
    pub is_usually_quick: bool,
    pub can_use_module_threads: bool,
    /// It is none of the few that the analysis follows one by one: locks, queues, channels and changes to the server.
    pub is_usual: bool,
    /// The exact number of arguments or, negated, the least.
    pub(super) arity: i64,
    pub(super) blocking: bool,
    pub(super) keys: Vec<KeySpec>,
    pub(super) only_key_writes: Option<bool>,
    pub(super) subcommands: Vec<&'static Command>,
}

impl Command {
    pub(super) fn new(name: String) -> Self {
        static NEXT_ID: AtomicUsize = AtomicUsize::new(0);
        let (role, purpose) = (Role::of(&name), Purpose::of(&name));
        Command {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            role,
            purpose,
            is_usual: !matches!(role, Role::Publish | Role::Subscribe(_))
                && !matches!(
                    purpose,
                    Purpose::Claim | Purpose::Pop | Purpose::Watch | Purpose::Flush | Purpose::Reconfigure
                ),
            if_nothing: Vain::of(&name),
            replies: Replies::of(&name),
            can_miss: roles::can_miss(&name),
            writes: false,
            can_be_slow: true,
            is_usually_quick: roles::is_usually_quick(&name),
            can_use_module_threads: roles::can_use_module_threads(&name),
            arity: -1,
            blocking: false,
            keys: Vec::new(),
            only_key_writes: None,
            subcommands: Vec::new(),
            name,
        }
    }

    #[inline]
    pub fn takes(&self, count: usize) -> bool {
        if self.arity < 0 { count as i64 >= -self.arity } else { count as i64 == self.arity }
    }

    /// The subcommand that the second argument names, or else the command itself.
    #[inline(always)]
    pub fn resolve(&'static self, args: &Args) -> &'static Command {
        if self.subcommands.is_empty() {
            return self;
        }
        let named = |sub: &&Command| args.is(1, &sub.name[self.name.len() + 1..]);
        self.subcommands.iter().copied().find(named).unwrap_or(self)
    }

    /// Whether no subcommand was lost.
    pub fn is_resolved(&self, args: &Args) -> bool {
        self.subcommands.is_empty() || args.get(1).is_some()
    }

    /// Whether the argument after `seen` can be a key or a setting. All others are values, and are skipped.
    pub fn needs_next(&self, seen: &Args, index: usize) -> bool {
        (index == 1 && !self.subcommands.is_empty())
            || self.role.reads(seen, index)
            || self.keys.iter().any(|spec| spec.may_need(seen, index))
    }

    /// Whether its first argument is its only key, and if so whether it is written.
    #[inline(always)]
    pub fn only_key_writes(&self) -> Option<bool> {
        self.only_key_writes
    }

    /// Once its keys are known.
    pub(super) fn leak(mut self) -> &'static Command {
        self.only_key_writes = if let [only] = &self.keys[..] { only.first_argument_writes() } else { None };
        Box::leak(Box::new(self))
    }

    /// Visits the position of each key, and whether it is written. Returns none if a deciding argument was lost.
    #[inline]
    pub fn visit_keys(&self, args: &Args, mut visit: impl FnMut(usize, bool) -> Option<()>) -> Option<()> {
        self.keys.iter().try_for_each(|spec| spec.visit(args, &mut visit))
    }

    /// Whether this request waits on purpose.
    #[inline(always)]
    pub fn blocks(&self, args: &Args) -> bool {
        if let Role::ReadStream { options } = self.role {
            has_block_option(args, options.into())
        } else {
            self.blocking
        }
    }
}

#[inline(never)]
fn has_block_option(args: &Args, first: usize) -> bool {
    (first..args.count).take_while(|&at| !args.is(at, "STREAMS")).any(|at| args.is(at, "BLOCK"))
}
