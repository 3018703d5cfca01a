//! Where the load goes: from an application on a host, through a command, to a pattern.

use super::merge::Merge;
use crate::analysis::pattern::OTHER;
use crate::capture::counters;
use crate::units::share;
use std::collections::BTreeMap;

pub const MOST_FLOWS: usize = 2048;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Way {
    pub host: String,
    pub application: Option<String>,
    /// The application is known only by its library.
    pub is_library: bool,
    pub command: String,
    pub script: Option<String>,
    /// None for a command without keys.
    pub pattern: Option<String>,
}

counters! {
    /// A command with several keys is among the `commands` of its first key's pattern.
    Flow { commands, uses, bytes, server_ns, }
}

pub type Flows = BTreeMap<Way, Flow>;

/// A way that can give up detail, so that it joins others.
pub trait Blur: Ord + Sized {
    fn without_host(self) -> Self;
    fn without_client(self) -> Self;
    fn without_keys(self) -> Self;
}

impl Blur for Way {
    fn without_host(self) -> Way {
        Way { host: OTHER.into(), ..self }
    }

    fn without_client(self) -> Way {
        Way { host: OTHER.into(), application: Some(OTHER.into()), is_library: false, ..self }
    }

    fn without_keys(self) -> Way {
        Way { script: None, pattern: self.pattern.map(|_| OTHER.into()), ..self }
    }
}

impl Merge for Flow {
    fn absorb(&mut self, other: &Flow) {
        *self += *other;
    }
}

/// Adds up those of the same way.
pub fn gathered<W: Ord>(flows: impl IntoIterator<Item = (W, Flow)>) -> BTreeMap<W, Flow> {
    let mut gathered = BTreeMap::<W, Flow>::new();
    flows.into_iter().for_each(|(way, flow)| *gathered.entry(way).or_default() += flow);
    gathered
}

/// Past `most`, the lighter flows lose their hosts, then their applications, and then their patterns. All sums stay right.
pub fn condensed<W: Blur>(mut flows: BTreeMap<W, Flow>, most: usize) -> BTreeMap<W, Flow> {
    let mut all = Flow::default();
    flows.values().for_each(|flow| all += *flow);
    let weight = |it: &Flow| share(it.uses, all.uses) + share(it.bytes, all.bytes) + share(it.server_ns, all.server_ns);
    for blur in [W::without_host, W::without_client, |way: W| way.without_client().without_keys()] {
        if flows.len() > most {
            let mut rows: Vec<_> = flows.into_iter().collect();
            rows.sort_by(|a, b| weight(&b.1).total_cmp(&weight(&a.1)));
            let light = rows.split_off(most / 2).into_iter().map(|(way, flow)| (blur(way), flow));
            flows = gathered(rows.into_iter().chain(light));
        }
    }
    flows
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn condensing_keeps_the_sums_and_the_heaviest_ways() {
        let flow = |number: u64| {
            let way = Way { host: number.to_string(), pattern: Some((number % 70).to_string()), ..Way::default() };
            (way, Flow { commands: 1, uses: 1, bytes: if number == 500 { 9001 } else { 1 }, server_ns: 0 })
        };
        let flows = condensed((0..1000).map(flow).collect(), 64);
        assert!(flows.len() <= 64 && flows[&flow(500).0].bytes == 9001);
        assert_eq!(flows.values().map(|flow| flow.bytes).sum::<u64>(), 10_000);
    }
}
