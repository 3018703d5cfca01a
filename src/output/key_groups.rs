//! Keys that always come together, as those of a queue's scripts do, in one row.

use crate::analysis::summary::Ranking;
use crate::report::{Figures, KeyRow, Report, common_start};

/// Their counts may differ by this share.
const SLACK: f64 = 0.02;
/// Keys that were used less often may have met by chance.
const FEWEST_USES: u64 = 10;
const NAMED: usize = 3;

/// The first key stands for all.
pub struct KeyGroup<'a>(pub Vec<&'a KeyRow>);

impl<'a> KeyGroup<'a> {
    /// In the order of their first keys. Unless `joins`, each key is alone.
    pub fn all(keys: impl IntoIterator<Item = &'a KeyRow>, report: &Report, joins: bool) -> Vec<Self> {
        let mut groups = Vec::<KeyGroup>::new();
        for key in keys {
            match joins.then(|| groups.iter_mut().find(|group| come_together(group.first(), key, report))).flatten() {
                Some(group) => group.0.push(key),
                None => groups.push(KeyGroup(vec![key])),
            }
        }
        groups
    }

    /// Bytes and time are shown as sums, so those decide the order.
    pub fn rank(groups: &mut [Self], ranking: Ranking) {
        if matches!(ranking, Ranking::Bytes | Ranking::Time | Ranking::Cost) {
            groups.sort_by_key(|group| std::cmp::Reverse(group.sum(|it| Some(it.counts.rank(ranking)[0]))));
        }
    }

    pub fn first(&self) -> &'a KeyRow {
        self.0[0]
    }

    /// `bull:email:(wait|meta|paused|…)`
    pub fn name(&self) -> String {
        let [_, _, ..] = self.0[..] else { return self.first().key.clone() };
        let start = common_start(self.0.iter().map(|row| row.key.as_str()));
        let ends = self.0.iter().take(NAMED).map(|row| &row.key[start.len()..]);
        let ends: Vec<_> = ends.chain((self.0.len() > NAMED).then_some("…")).collect();
        format!("{start}({})", ends.join("|"))
    }

    pub fn sum(&self, figure: impl Fn(&Figures) -> Option<u64>) -> Option<u64> {
        self.0.iter().map(|row| figure(&row.figures)).sum()
    }

    pub fn share(&self, figure: impl Fn(&Figures) -> Option<f64>) -> Option<f64> {
        self.0.iter().map(|row| figure(&row.figures)).sum()
    }
}

/// Both are used about as often, mostly by one command that takes several keys, and have the same slowest call.
pub fn come_together(a: &KeyRow, b: &KeyRow, report: &Report) -> bool {
    let command = |row: &KeyRow| Some(row.commands.as_ref()?.first()?.name.clone());
    let slowest = |row: &KeyRow| row.figures.latency_us.as_ref().map(|latency| latency.max);
    a.figures.count >= FEWEST_USES
        && a.figures.count.abs_diff(b.figures.count) as f64 <= SLACK * a.figures.count as f64
        && slowest(a).is_some_and(|max| slowest(b) == Some(max))
        && command(a).is_some_and(|it| report.commands_with_many_keys.contains(&it) && command(b) == Some(it))
        && !common_start([a, b].map(|row| row.key.as_str()).into_iter()).is_empty()
}
