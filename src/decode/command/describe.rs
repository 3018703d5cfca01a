//! Reads a server's description of its commands: the output of `redis-cli --json COMMAND`.

use super::definition::Command;
use super::keys::{Begin, Find, KeySpec};
use super::roles;
use anyhow::{Context, Result, bail};
use serde_json::Value;

/// No real command has a key position beyond this, and sums of such numbers cannot overflow.
const FURTHEST: i64 = 1 << 16;

/// Commands and subcommands, side by side.
pub fn parse(json: &str) -> Result<Vec<Command>> {
    const EXPECTED: &str = "expected the output of `redis-cli --json COMMAND`";
    let Value::Array(entries) = serde_json::from_str(json).context(EXPECTED)? else { bail!(EXPECTED) };
    let subcommands = entries.iter().flat_map(|entry| list(&entry[9]));
    let entries = entries.iter().chain(subcommands).filter(|entry| !entry.is_null()).zip(1..);
    entries.map(|(entry, number)| command(entry).with_context(|| format!("entry {number}: {EXPECTED}"))).collect()
}

fn command(entry: &Value) -> Option<Command> {
    let name = entry[0].as_str().filter(|name| !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_graphic()))?;
    let name = name.to_ascii_uppercase().replace('|', " ");
    let flag = |flag| has(&entry[2], flag);
    let mut keys: Vec<_> = match list(&entry[8]) {
        // Servers before 7.0, and most modules, give only first, last and step.
        [] => first_last_step(entry, !flag("readonly"))?.into_iter().collect(),
        specs => specs.iter().filter_map(|spec| key_spec(spec, flag("readonly"))).collect(),
    };
    match name.as_str() {
        "SORT" => keys.push(KeySpec::SortStore),
        // It moves its group's cursor, so a replica refuses it, although its keys are declared read-only.
        "XREADGROUP" => keys.iter_mut().for_each(|spec| {
            if let KeySpec::Declared { writes, .. } = spec {
                *writes = true;
            }
        }),
        "MIGRATE" => keys = vec![KeySpec::Migrate],
        "GEORADIUS" | "GEORADIUSBYMEMBER" => {
            keys.truncate(1);
            keys.push(KeySpec::GeoStore(if name == "GEORADIUS" { 6 } else { 5 }));
        }
        _ => {}
    }
    Some(Command {
        arity: number(&entry[1])?,
        blocking: flag("blocking"),
        writes: flag("write"),
        can_be_slow: !flag("fast") && !roles::costs_its_bytes(&name),
        keys,
        ..Command::new(name)
    })
}

fn first_last_step(entry: &Value, writes: bool) -> Option<Option<KeySpec>> {
    let first = position(&entry[3])?;
    let last = number(&entry[4])?;
    let step = position(&entry[5])?;
    let find = Find::Range { last: if last < 0 { last } else { (last - first as i64).max(0) }, step, limit: 0 };
    Some((first > 0 && step > 0).then_some(KeySpec::Declared { begin: Begin::Index(first), find, writes }))
}

/// None for what is not a key, or cannot be found from the arguments.
fn key_spec(spec: &Value, read_only: bool) -> Option<KeySpec> {
    let flags = field(spec, "flags");
    let [begin, find] = ["begin_search", "find_keys"].map(|part| field(field(spec, part), "spec"));
    let begin = match field(begin, "keyword").as_str() {
        Some(keyword) => Begin::Keyword(keyword.to_owned(), number(field(begin, "startfrom"))?),
        None => Begin::Index(position(field(begin, "index")).filter(|&index| index > 0)?),
    };
    let step = position(field(find, "keystep"))?.max(1);
    let find = match number(field(find, "lastkey")) {
        Some(last) => Find::Range { last, step, limit: position(field(find, "limit"))? },
        None => Find::AfterCount {
            count_at: position(field(find, "keynumidx"))?,
            first: position(field(find, "firstkey"))?,
            step,
        },
    };
    (!has(flags, "not_key")).then(|| KeySpec::Declared { begin, find, writes: !read_only && !has(flags, "RO") })
}

/// A map's field. In RESP2 a map is a list of names and values.
fn field<'a>(map: &'a Value, name: &str) -> &'a Value {
    list(map).chunks_exact(2).find(|pair| pair[0] == name).map_or(&map[name], |pair| &pair[1])
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn has(flags: &Value, flag: &str) -> bool {
    list(flags).iter().any(|each| each == flag)
}

fn number(value: &Value) -> Option<i64> {
    value.as_i64().filter(|number| (-FURTHEST..=FURTHEST).contains(number))
}

fn position(value: &Value) -> Option<usize> {
    number(value)?.try_into().ok()
}
