//! `hot-slot`: one slot is hot, and no single key or tag explains it.

use super::finding::{Context, Verdict, option, some_of};
use super::incident::{Incident, busiest};
use super::slot_watch::SlotHeat;
use super::thresholds::LOAD_LEVELS;
use crate::units::{count, percent, rate, share};
use serde_json::json;

pub(super) fn judge(heat: &SlotHeat, incident: &Incident, context: &Context) -> Option<Verdict> {
    let server = incident.server.as_deref()?;
    context.cluster?.node_of(server, heat.slot).filter(|_| context.has_lasted(incident))?;
    let part = share(incident.amount, heat.server_operations);
    let keys = busiest(&incident.keys);
    let patterns = busiest(&incident.patterns);
    let (top_keys, top_patterns): (Vec<_>, Vec<_>) =
        (keys.iter().take(3).map(|key| key.0).collect(), patterns.iter().take(3).map(|it| it.0).collect());
    let top_share = share(keys.iter().take(3).map(|key| key.1).sum(), incident.amount);
    Some(Verdict {
        measure: incident.rate(),
        levels: LOAD_LEVELS,
        evidence: format!(
            "It took {} of the commands on {server} ({}), over about {} keys of {}. The busiest are {}.",
            percent(part),
            rate(incident.rate()),
            count(heat.keys.count()),
            some_of(&top_patterns, 3),
            some_of(&top_keys, 3)
        ),
        remedy: format!(
            "Rename or retag the busiest keys so that they hash elsewhere, which takes at least {} of the load off the slot. \
             Or move the slot to a quiet node, which leaves this one {} of its load.",
            percent(top_share),
            percent(1.0 - part)
        ),
        figures: json!({"count": incident.amount, "share": part, "rate": incident.rate(), "top_keys": top_keys, "top_patterns": top_patterns}),
        prediction: json!({"slot_share_of_top_keys": top_share, "node_load_after_move": 1.0 - part}),
        options: option("slot", &incident.subject),
    })
}
