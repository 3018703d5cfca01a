//! Analyses that become one, and what forbids that.

use super::analyzer::Analysis;
use super::summary::Merge;
use anyhow::{Result, ensure};

/// An analysis, with the name that a refusal calls it by.
pub struct Part {
    pub name: String,
    pub analysis: Analysis,
}

impl Part {
    /// Refuses analyses that do not describe traffic in the same terms.
    pub fn check_alike(&self, other: &Part) -> Result<()> {
        let both = format!("{} and {}", self.name, other.name);
        let [ours, theirs] = [&self.analysis, &other.analysis];
        ensure!(
            ours.redacted_with == theirs.redacted_with,
            "{both} were not redacted alike; use --redact with one secret for both"
        );
        ensure!(
            ours.is_half_redacted() == theirs.is_half_redacted(),
            "{} was redacted by resptap 0.1.0, so its names cannot be matched with newer ones; add --redact with its secret",
            if ours.is_half_redacted() { &self.name } else { &other.name }
        );
        ensure!(
            ours.selected.as_ref().map(|it| &it.selection) == theirs.selected.as_ref().map(|it| &it.selection),
            "{both} were made with different filters"
        );
        Ok(())
    }

    fn check_adds_up_with(&self, other: &Part) -> Result<()> {
        let both = format!("{} and {}", self.name, other.name);
        let [ours, theirs] = [&self.analysis.whole, &other.analysis.whole];
        self.check_alike(other)?;
        ensure!(ours.quality.sample == theirs.quality.sample, "{both} were made with different --sample");
        ensure!(self.identity() != other.identity() || ours.commands.is_empty(), "{both} hold the same traffic");
        Ok(())
    }

    fn identity(&self) -> impl Ord + use<> {
        let whole = &self.analysis.whole;
        (whole.spans.clone(), whole.servers.keys().cloned().collect::<Vec<_>>(), whole.totals().weights())
    }
}

pub fn merge(mut parts: Vec<Part>) -> Result<Analysis> {
    // One order for any order of naming, which also brings a summary that was named twice next to itself.
    parts.sort_by_cached_key(Part::identity);
    parts.windows(2).try_for_each(|pair| pair[0].check_adds_up_with(&pair[1]))?;
    Ok(merge_halves(parts.into_iter().map(|part| part.analysis).collect()))
}

/// Halves merge side by side, in a tree that depends on the parts alone and not on the threads.
fn merge_halves(mut parts: Vec<Analysis>) -> Analysis {
    if parts.len() <= 1 {
        return parts.pop().unwrap_or_default();
    }
    let later = parts.split_off(parts.len() / 2);
    let (mut earlier, later) = rayon::join(|| merge_halves(parts), || merge_halves(later));
    earlier.absorb(&later);
    earlier
}
