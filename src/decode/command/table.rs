//! Finds a command by the name on the wire.

use super::definition::Command;
use super::describe;
use crate::decode::scatter;
use anyhow::{Result, anyhow};
use hashbrown::HashMap;
use std::collections::BTreeMap;
use std::sync::{LazyLock, Mutex};

const LONGEST_NAME: usize = 128;
const MOST_MODULE_COMMANDS: usize = 256;
const PLACES: usize = 1024;
const DIGEST: &str = "blake3:";

static BUILT_IN: LazyLock<CommandTable> = LazyLock::new(|| {
    let parts = [include_str!("servers.json"), include_str!("modules.json")];
    let mut table = CommandTable {
        by_name: HashMap::new(),
        short: Box::new([[None; 2]; PLACES]),
        digests: Vec::new(),
        unknown: Command::leak(Command::new("UNKNOWN".into())),
    };
    table.add(parts.into_iter().flat_map(|json| describe::parse(json).expect("the built-in table is valid")).collect());
    table
});

/// A command with its packed name.
type Packed = (u64, &'static Command);

#[derive(Clone)]
pub struct CommandTable {
    by_name: HashMap<Vec<u8>, &'static Command>,
    /// A short cut for nearly all traffic: names of up to seven bytes, packed into a number. Two fit in each place.
    short: Box<[[Option<Packed>; 2]; PLACES]>,
    /// New names of which only the digest was given.
    digests: Vec<(String, &'static Command)>,
    unknown: &'static Command,
}

impl Default for CommandTable {
    /// Current Redis, Valkey and Sentinel, with the common modules.
    fn default() -> Self {
        BUILT_IN.clone()
    }
}

impl CommandTable {
    /// Adds the commands in a server's `redis-cli --json COMMAND` output that the table lacks.
    pub fn extend(&mut self, json: &str) -> Result<()> {
        self.add(describe::parse(json)?);
        Ok(())
    }

    /// Makes `secret` another name for a command, as `rename-command` does. Reports keep the original name.
    pub fn rename(&mut self, original: &str, secret: &str) -> Result<()> {
        let command =
            self.known(original.as_bytes()).ok_or_else(|| anyhow!("there is no command '{original}' to rename"))?;
        match secret.starts_with(DIGEST) {
            true => self.digests.push((secret.into(), command)),
            false => self.insert(secret, command),
        }
        Ok(())
    }

    #[inline(always)]
    pub fn known(&self, name: &[u8]) -> Option<&'static Command> {
        if name.len() < 8 && self.digests.is_empty() {
            let packed = pack(name);
            match self.short[scatter(packed, PLACES)] {
                [Some((there, command)), _] | [_, Some((there, command))] if there == packed => return Some(command),
                _ => {}
            }
        }
        self.search(name)
    }

    #[inline(never)]
    fn search(&self, name: &[u8]) -> Option<&'static Command> {
        let command = self.known_by_name(name);
        if self.digests.is_empty() { command } else { self.known_by_digest(name).or(command) }
    }

    #[cold]
    fn known_by_digest(&self, name: &[u8]) -> Option<&'static Command> {
        let digest = digest(name);
        self.digests.iter().find(|(it, _)| *it == digest).map(|&(_, command)| command)
    }

    fn known_by_name(&self, name: &[u8]) -> Option<&'static Command> {
        let mut upper = [0; LONGEST_NAME];
        let upper = upper.get_mut(..name.len())?;
        upper.copy_from_slice(name);
        upper.make_ascii_uppercase();
        self.by_name.get(&*upper).copied()
    }

    /// A name in no table may be a secret, so it is kept only if it is shaped like a module's.
    #[inline(always)]
    pub fn find(&self, name: &[u8]) -> &'static Command {
        self.known(name).or_else(|| module_command(name)).unwrap_or(self.unknown)
    }

    /// A line of text may be a stray value, and `jo.smith` is shaped like a module's command.
    pub fn find_typed(&self, name: &[u8]) -> &'static Command {
        self.known(name).unwrap_or(self.unknown)
    }

    pub fn unknown(&self) -> &'static Command {
        self.unknown
    }

    pub fn is_unknown(&self, command: &Command) -> bool {
        command.id == self.unknown.id
    }

    fn add(&mut self, commands: Vec<Command>) {
        let (subcommands, commands): (Vec<_>, Vec<_>) =
            commands.into_iter().partition(|command| command.name.contains(' '));
        let mut by_parent: HashMap<&str, Vec<&'static Command>> = HashMap::new();
        for subcommand in subcommands.into_iter().map(Command::leak) {
            by_parent.entry(subcommand.name.split(' ').next().unwrap_or_default()).or_default().push(subcommand);
        }
        for command in commands {
            if self.known(command.name.as_bytes()).is_none() {
                let subcommands = by_parent.remove(command.name.as_str()).unwrap_or_default();
                let command = Command::leak(Command { subcommands, ..command });
                self.insert(&command.name, command);
            }
        }
    }

    fn insert(&mut self, name: &str, command: &'static Command) {
        self.by_name.insert(name.to_ascii_uppercase().into_bytes(), command);
        if name.len() < 8 {
            let packed = pack(name.as_bytes());
            let pair = &mut self.short[scatter(packed, PLACES)];
            *pair = [Some((packed, command)), pair[0]];
        }
    }
}

/// Clearing one bit makes letters capitals. It turns other printable characters into ones that no name has.
#[inline(always)]
fn pack(name: &[u8]) -> u64 {
    let word = |bytes: &[u8; 4]| u64::from(u32::from_le_bytes(*bytes));
    let bytes = match (name.first_chunk(), name.last_chunk(), name) {
        (Some(first), Some(last), _) => word(first) | word(last) << (8 * (name.len() - 4)),
        (.., &[a, b, c]) => word(&[a, b, c, 0]),
        _ => name.iter().rfold(0, |packed, &byte| packed << 8 | u64::from(byte)),
    };
    bytes & 0x00df_dfdf_dfdf_dfdf | (name.len() as u64) << 56
}

/// Stands for a command's new name where that must stay secret. [`CommandTable::rename`] takes it in the name's place.
pub fn digest(name: &[u8]) -> String {
    match name.starts_with(DIGEST.as_bytes()) {
        true => String::from_utf8_lossy(name).into(),
        false => format!("{DIGEST}{}", &blake3::hash(&name.to_ascii_uppercase()).to_hex()[..16]),
    }
}

/// Whether a command's name is surely not a stray value such as `JO.SMITH`.
pub fn is_public(name: &str) -> bool {
    const MODULES: &str = "AI BF CF CL CMS FT GRAPH JSON RG SEARCH TDIGEST TOPK TS";
    name.split_once('.').is_none_or(|(module, _)| MODULES.split(' ').any(|known| known == module))
}

/// Two words around a dot, as in `BF.ADD`.
pub fn is_like_module_command(name: &[u8]) -> bool {
    let is_word =
        |word: &[u8]| (1..=20).contains(&word.len()) && word.iter().all(|&b| b.is_ascii_alphabetic() || b == b'_');
    memchr::memchr(b'.', name).is_some_and(|dot| is_word(&name[..dot]) && is_word(&name[dot + 1..]))
}

#[cold]
fn module_command(name: &[u8]) -> Option<&'static Command> {
    static SEEN: Mutex<BTreeMap<String, &'static Command>> = Mutex::new(BTreeMap::new());
    let name = str::from_utf8(name).ok().filter(|_| is_like_module_command(name))?.to_ascii_uppercase();
    let mut seen = SEEN.lock().ok()?;
    if seen.len() < MOST_MODULE_COMMANDS {
        seen.entry(name.clone()).or_insert_with(|| Command::leak(Command::new(name.clone())));
    }
    seen.get(&name).copied()
}
