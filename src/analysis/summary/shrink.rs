//! Keeps a summary that takes in others within a number of bytes. What goes leaves a bound, or joins `(other)`.

use super::flows::{MOST_FLOWS, Way, condensed};
use super::keys::MOST_SERVERS;
use super::merge::Merge;
use super::rows::Server;
use super::tables::Summary;
use super::top::{Counted, Top};
use crate::analysis::pattern::OTHER;
use crate::decode::key::SLOTS;
use std::collections::BTreeMap;

/// No table shrinks below so many rows.
const LEAST_ROWS: usize = 128;
/// Room for a cluster and its replicas.
const LEAST_SLOT_LOADS: usize = 2 * SLOTS;

/// A table's bytes, and how to make it a quarter smaller.
type Table = (fn(&Summary) -> usize, fn(&mut Summary));

const TABLES: [Table; 10] = [
    (|it| it.keys.footprint(), |it| it.keys.keep_within(it.keys.footprint() / 4 * 3)),
    (|it| 80 * slot_loads(it), shrink_slots),
    (|it| bytes(it.patterns.iter(), |row| 1500 + row.usage.latency.heap_bytes()), shrink_patterns),
    (|it| bytes(it.servers.iter(), server_bytes), |it| fold_servers(it, fewer(it.servers.len()))),
    (
        |it| bytes(it.clients.iter(), |row| 400 + row.usage.latency.heap_bytes() + 300 * row.names.len()),
        |it| shrink(&mut it.clients),
    ),
    (|it| bytes(it.scripts.iter(), |row| 300 + row.latency.heap_bytes()), |it| shrink(&mut it.scripts)),
    (|it| bytes(it.tags.iter(), |_| 150), |it| shrink(&mut it.tags)),
    (|it| bytes(it.channels.iter(), |_| 150), |it| shrink(&mut it.channels)),
    (|it| bytes(it.channel_shapes.iter(), |_| 150), shrink_channel_shapes),
    (|it| it.flows.keys().map(flow_bytes).sum(), |it| condense_flows(it, fewer(it.flows.len()))),
];

impl Summary {
    /// The largest table gives way first.
    pub fn keep_within(&mut self, bytes: usize) {
        fold_servers(self, MOST_SERVERS);
        condense_flows(self, 2 * MOST_FLOWS);
        let mut sizes = TABLES.map(|(size, _)| size(self));
        let mut can_shrink: Vec<_> = (0..TABLES.len()).collect();
        while sizes.iter().sum::<usize>() > bytes
            && let Some(&largest) = can_shrink.iter().max_by_key(|&&table| sizes[table])
        {
            let (size, shrink) = TABLES[largest];
            shrink(self);
            if std::mem::replace(&mut sizes[largest], size(self)) <= sizes[largest] {
                can_shrink.retain(|&table| table != largest);
            }
        }
    }
}

fn bytes<'a, Row: 'a>(rows: impl Iterator<Item = (&'a String, &'a Row)>, of_row: fn(&Row) -> usize) -> usize {
    rows.map(|(name, row)| name.len() + of_row(row)).sum()
}

fn server_bytes(row: &Server) -> usize {
    1500 + row.usage.latency.heap_bytes() + 90 * row.commands.len() + 24 * row.busy.course.buckets().len()
}

fn fewer(rows: usize) -> usize {
    (rows / 4 * 3).max(LEAST_ROWS)
}

fn shrink<Row: Counted + Default>(table: &mut Top<String, Row>) {
    table.keep_busiest(fewer(table.len()));
}

/// Keeps the heaviest rows, and adds the rest to `(other)`.
fn fold<Row: Merge + Default>(table: &mut BTreeMap<String, Row>, kept: usize, weight: fn(&Row) -> u64) {
    if table.len() > kept + 1 {
        let mut rows: Vec<_> = std::mem::take(table).into_iter().collect();
        rows.sort_by_cached_key(|(_, row)| std::cmp::Reverse(weight(row)));
        let rest = rows.split_off(kept);
        table.extend(rows);
        let other = table.entry(OTHER.into()).or_default();
        rest.iter().for_each(|(_, row)| other.absorb(row));
    }
}

fn fold_servers(summary: &mut Summary, kept: usize) {
    fold(&mut summary.servers, kept, |server| server.usage.counts.count);
    let folded: Vec<_> = summary.slots.keys().filter(|name| !summary.servers.contains_key(*name)).cloned().collect();
    for slots in folded.iter().filter_map(|name| summary.slots.remove(name)).collect::<Vec<_>>() {
        summary.slots.entry(OTHER.into()).or_default().absorb(&slots);
    }
}

fn shrink_patterns(summary: &mut Summary) {
    let kept = fewer(summary.patterns.len());
    if summary.patterns.len() > kept {
        summary.fold_patterns();
        fold(&mut summary.patterns, kept, |pattern| pattern.usage.counts.count);
    }
}

fn shrink_channel_shapes(summary: &mut Summary) {
    let kept = fewer(summary.channel_shapes.len());
    fold(&mut summary.channel_shapes, kept, Counted::count);
}

fn flow_bytes(way: &Way) -> usize {
    450 + [&way.application, &way.script, &way.pattern].into_iter().flatten().map(String::len).sum::<usize>()
}

fn condense_flows(summary: &mut Summary, most: usize) {
    if summary.flows.len() > most {
        summary.flows = condensed(std::mem::take(&mut summary.flows), most);
    }
}

fn slot_loads(summary: &Summary) -> usize {
    summary.slots.values().map(BTreeMap::len).sum()
}

/// Many separate servers each have all slots. Each slot's total stays right.
fn shrink_slots(summary: &mut Summary) {
    if slot_loads(summary) > LEAST_SLOT_LOADS {
        let kept = summary.slots.len().saturating_sub(2) / 4 * 3;
        fold(&mut summary.slots, kept, |slots| slots.values().map(|load| load.count).sum());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::detect::analysis_of;
    use crate::decode::testing::{Conn, Scene};

    fn node(number: u16) -> Summary {
        let mut scene = Scene::default();
        let server = crate::decode::Endpoint { port: 7000 + number, ..Conn::from(1).server };
        for id in 0..1000 {
            let line = if id < 50 { "GET everywhere".into() } else { format!("GET user:{number}:{}", id / 2) };
            scene.call(id, Conn { server, ..Conn::from(1) }, &line, "$-1\r\n");
        }
        analysis_of(scene).whole
    }

    #[test]
    fn many_nodes_fit_with_their_totals_right_and_their_keys_bounded() {
        const BYTES: usize = 4 << 20;
        let mut all = Summary::default();
        for number in 0..100 {
            all.absorb(&node(number));
            all.keep_within(BYTES);
        }
        assert!(TABLES.iter().map(|(size, _)| size(&all)).sum::<usize>() <= BYTES && all.slots.contains_key(OTHER));
        let slot_uses: u64 = all.slot_totals().values().map(|(load, _)| load.count).sum();
        let key_uses = all.patterns.values().map(|pattern| pattern.usage.counts.count).sum();
        assert_eq!([all.totals().counts.count, key_uses, slot_uses], [100_000; 3]);
        for (name, key) in &all.keys.rows {
            assert!((key.usage.counts.count..=key.most()[0]).contains(if name == "everywhere" { &5000 } else { &2 }));
        }
        assert!(all.keys.rows["everywhere"].usage.counts.count == 5000 && all.keys.unlisted[0] >= 2);
    }
}
