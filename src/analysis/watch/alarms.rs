//! When findings start and end.

use crate::analysis::detect::Finding;
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Change {
    Start,
    End,
}

#[derive(Default)]
pub struct Alarms {
    pub active: Vec<Finding>,
}

impl Alarms {
    /// Takes the findings that are active now, and returns those that have started or ended.
    pub fn update(&mut self, now_active: Vec<Finding>) -> Vec<(Change, Finding)> {
        let mut earlier = std::mem::replace(&mut self.active, now_active);
        let mut changes = Vec::new();
        for finding in &mut self.active {
            match earlier.iter().position(|other| other.has_the_cause_of(finding)) {
                // Its start may have left the minute that it is judged by.
                Some(place) => finding.start = finding.start.min(earlier.swap_remove(place).start),
                None => changes.push((Change::Start, finding.clone())),
            }
        }
        earlier.into_iter().map(|finding| (Change::End, finding)).chain(changes).collect()
    }
}
