//! `hot-hash-tag`: a wide tag such as `{global}` pins many keys to one slot.

use super::finding::{Context, Verdict, option, some_of};
use super::incident::{Incident, busiest};
use super::slot_watch::SlotHeat;
use super::thresholds::LOAD_LEVELS;
use crate::analysis::cluster::shares;
use crate::analysis::pattern::is_separator;
use crate::units::{count, percent, rate, share};
use serde_json::json;

/// The number of the first part of a pattern that varies and lies outside its tag.
fn varying_part(pattern: &[u8]) -> Option<usize> {
    let mut is_in_tag = false;
    pattern.split_inclusive(|&byte| is_separator(byte)).position(|part| {
        let varies = part.contains(&b'*') && !is_in_tag;
        is_in_tag = part.ends_with(b"{") || is_in_tag && !part.ends_with(b"}");
        varies
    })
}

fn without_braces(name: &[u8]) -> Vec<u8> {
    name.iter().copied().filter(|byte| !b"{}".contains(byte)).collect()
}

/// The slot of a key with its first varying part as the tag or, if it has none, with no tag.
pub(super) fn narrowed_slot(name: &[u8], pattern: &str) -> u16 {
    match varying_part(pattern.as_bytes()).and_then(|part| name.split(|&byte| is_separator(byte)).nth(part)) {
        Some(part) => redis_protocol::redis_keyslot(part),
        None => redis_protocol::redis_keyslot(&without_braces(name)),
    }
}

/// `session:{global}:user:*` becomes `session:global:user:{*}`.
fn narrowed_pattern(pattern: &str) -> String {
    let varying = varying_part(pattern.as_bytes());
    let parts = pattern.as_bytes().split_inclusive(|&byte| is_separator(byte)).enumerate().map(|(number, part)| {
        let (word, separator) =
            part.split_at(part.len() - usize::from(part.last().is_some_and(|&last| is_separator(last))));
        let (open, close): (&[u8], &[u8]) = if Some(number) == varying { (b"{", b"}") } else { (b"", b"") };
        [open, word, close, &without_braces(separator)].concat()
    });
    String::from_utf8_lossy(&parts.collect::<Vec<_>>().concat()).into()
}

pub(super) fn judge(heat: &SlotHeat, incident: &Incident, context: &Context) -> Option<Verdict> {
    let cluster = context.cluster?;
    let server = incident.server.as_deref()?;
    let home = cluster.node_of(server, heat.slot).filter(|_| context.has_lasted(incident))?;
    let part = share(incident.amount, heat.server_operations);
    let narrower = narrowed_pattern(&context.pattern(incident)?);
    let crossing: u64 = incident.commands.values().sum();
    let needs = match crossing {
        0 => "No command, script or transaction in the capture needs the wide tag.".into(),
        _ => format!(
            "First change the {} calls of {} that join keys which it would part.",
            count(crossing),
            some_of(busiest(&incident.commands).iter().map(|it| it.0), 3)
        ),
    };
    let mut spread = vec![0.0; cluster.nodes.len()];
    let all = heat.narrowed.values().sum::<u64>() as f64;
    heat.narrowed.iter().for_each(|(&slot, &uses)| spread[cluster.owner(slot)] += uses as f64 / all);
    let loads = context.other_load(incident).filter(|_| cluster.knows_unused_slots).map(|others| {
        let with = |part: &dyn Fn(usize) -> f64| {
            shares(
                &others.iter().enumerate().map(|(node, load)| load + part(node) * incident.rate()).collect::<Vec<_>>(),
            )
        };
        (with(&|node| f64::from(node == home)), with(&|node| spread[node]))
    });
    let effect = match &loads {
        Some((before, after)) => {
            format!("The nodes' shares go from {} to {}.", cluster.describe(before), cluster.describe(after))
        }
        None => format!(
            "Its keys then spread over {} slots; {} to see each one's share.",
            count(heat.narrowed.len() as u64),
            if cluster.knows_unused_slots {
                "capture all nodes"
            } else {
                "read all nodes with --redact and their secret"
            }
        ),
    };
    Some(Verdict {
        measure: incident.rate(),
        levels: LOAD_LEVELS,
        evidence: format!(
            "It pins about {} keys to slot {}, which took {} of the commands on {server} ({}).",
            count(heat.keys.count()),
            context.summary.slot(heat.slot),
            percent(part),
            rate(incident.rate())
        ),
        remedy: format!("Name the keys {narrower}. {effect} {needs}"),
        figures: json!({"count": incident.amount, "share": part, "rate": incident.rate(), "slot": context.summary.slot(heat.slot), "keys": heat.keys.count()}),
        prediction: json!({
            "pattern": narrower,
            "cross_slot_commands": incident.commands,
            "node_shares_before": loads.as_ref().map(|(before, _)| cluster.by_name(before)),
            "node_shares_after": loads.as_ref().map(|(_, after)| cluster.by_name(after)),
        }),
        options: option("key", &format!("*{{{}}}*", incident.subject)),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_advised_name_has_the_predicted_slot() {
        for (key, pattern, advice, renamed) in [
            (
                "session:{global}:user:7",
                "session:{global}:user:*",
                "session:global:user:{*}",
                "session:global:user:{7}",
            ),
            ("{shop:1}:cart:42:items", "{shop:*}:cart:*:items", "shop:*:cart:{*}:items", "shop:1:cart:{42}:items"),
            ("{app}:settings", "{app}:settings", "app:settings", "app:settings"),
        ] {
            assert_eq!(narrowed_pattern(pattern), advice);
            assert_eq!(narrowed_slot(key.as_bytes(), pattern), crate::decode::key::slot(renamed.as_bytes()));
        }
    }
}
