//! The rows of keys. There may be millions, so each is converted as it is written or read.

use super::stored::{ServerTime, SlotNumber, Stored};
use super::usage::Usage;
use crate::analysis::summary::{self, SharedNames, Shares, Weights, heavier};
use anyhow::Result;
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::cell::Cell;
use std::collections::BTreeMap;

thread_local! {
    /// The bytes for the rows that this thread reads. serde has no way to hand a field a setting.
    pub static ROOM: Cell<usize> = const { Cell::new(usize::MAX) };
}

#[derive(Serialize, Deserialize)]
pub struct Keys {
    rows: Rows,
    unlisted: [u64; 3],
    unlisted_server_ns: Option<ServerTime>,
    are_bounded: bool,
}

/// A map from names to [`Key`]s in the file. Its own `unlisted` bounds the rows for which there was no room.
struct Rows(summary::Keys);

#[derive(Serialize, Deserialize)]
struct Key {
    usage: Usage,
    missed: [u64; 3],
    missed_server_ns: Option<ServerTime>,
    slot: SlotNumber,
    pattern: String,
    clients: BTreeMap<String, u64>,
    /// What a listed client can lack, and what another can have.
    clients_bounds: Option<(u64, u64)>,
    servers: BTreeMap<String, u64>,
    databases: Vec<u32>,
    commands: Option<BTreeMap<String, u64>>,
    in_vain: Option<BTreeMap<String, u64>>,
}

impl Stored<summary::Keys> for Keys {
    fn store(keys: &summary::Keys) -> Self {
        let (unlisted, unlisted_server_ns) = store_weights(keys.unlisted);
        Keys { rows: Rows(keys.clone()), unlisted, unlisted_server_ns, are_bounded: keys.are_bounded }
    }

    fn restore(self) -> Result<summary::Keys> {
        let Rows(keys) = self.rows;
        Ok(summary::Keys {
            unlisted: heavier(restore_weights(self.unlisted, self.unlisted_server_ns)?, keys.unlisted),
            are_bounded: self.are_bounded,
            ..keys
        })
    }
}

impl Key {
    fn store(key: &summary::Key) -> Self {
        let summary::Key { usage, missed, slot, pattern, clients, servers, databases, commands, in_vain } = key;
        let (missed, missed_server_ns) = store_weights(*missed);
        Key {
            usage: Stored::store(usage),
            missed,
            missed_server_ns,
            slot: SlotNumber(*slot),
            pattern: pattern.clone(),
            clients: by_name(clients),
            clients_bounds: Some((clients.missed, clients.unlisted)).filter(|&bounds| bounds != (0, 0)),
            servers: by_name(servers),
            commands: Some(by_name(commands)),
            in_vain: Some(by_name(in_vain)),
            databases: Stored::store(databases),
        }
    }

    fn restore(self, names: &mut SharedNames) -> Result<summary::Key> {
        let (missed, unlisted) = self.clients_bounds.unwrap_or_default().restore()?;
        let mut shared = |counts: BTreeMap<String, u64>| -> Result<Vec<_>> {
            let rows = counts.into_iter().map(Stored::<(String, u64)>::restore);
            rows.map(|row| row.map(|(name, count)| (names.get(&name), count))).collect()
        };
        Ok(summary::Key {
            usage: self.usage.restore()?,
            missed: restore_weights(self.missed, self.missed_server_ns)?,
            slot: self.slot.restore()?,
            pattern: self.pattern.restore()?,
            clients: Shares::new(shared(self.clients)?, missed, unlisted),
            servers: Shares::new(shared(self.servers)?, 0, 0),
            commands: Shares::new(shared(self.commands.unwrap_or_default())?, 0, 0),
            in_vain: Shares::new(shared(self.in_vain.unwrap_or_default())?, 0, 0),
            databases: self.databases.restore()?,
        })
    }
}

fn by_name<const MOST: usize>(shares: &Shares<MOST>) -> BTreeMap<String, u64> {
    shares.iter().map(|(name, count)| (name.into(), count)).collect()
}

fn store_weights([count, bytes, time_us, server_ns]: Weights) -> ([u64; 3], Option<ServerTime>) {
    ([count, bytes, time_us], Stored::store(&server_ns))
}

fn restore_weights(first: [u64; 3], server_ns: Option<ServerTime>) -> Result<Weights> {
    let [count, bytes, time_us] = first.map(u64::restore);
    Ok([count?, bytes?, time_us?, server_ns.restore()?])
}

impl Serialize for Rows {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.rows.iter().map(|(name, key)| (name, Key::store(key))))
    }
}

impl<'de> Deserialize<'de> for Rows {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Rows, D::Error> {
        deserializer.deserialize_map(Rows(summary::Keys::default()))
    }
}

impl<'de> Visitor<'de> for Rows {
    type Value = Rows;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("the rows of keys")
    }

    fn visit_map<Map: MapAccess<'de>>(self, mut map: Map) -> Result<Rows, Map::Error> {
        let Rows(mut keys) = self;
        let mut names = SharedNames::default();
        let mut room = ROOM.get();
        let mut bytes = 0;
        while let Some((name, key)) = map.next_entry::<String, Key>()? {
            let name: String = name.restore().map_err(Error::custom)?;
            let key = key.restore(&mut names).map_err(Error::custom)?;
            bytes += key.footprint(&name);
            keys.rows.insert(name, key);
            if bytes > room {
                keys.keep_within(ROOM.get() / 4 * 3);
                bytes = keys.footprint();
                // The fewest rows that are ever kept may take more.
                room = room.max(bytes + bytes / 4);
            }
        }
        Ok(Rows(keys))
    }
}
