//! The errors with each code, and which of them healthy clients get too.

use super::merge::Merge;
use super::top::Counted;
use std::collections::BTreeMap;

/// The errors with one code, by command.
#[derive(Clone, Debug, Default)]
pub struct Errors(pub BTreeMap<String, u64>);

/// Whether the error is a step of a protocol, or the refusal of an extra that a client tries when it connects.
pub fn is_routine_error(code: &str, command: &str) -> bool {
    let family = command.split(' ').next().unwrap_or_default();
    let is_extra =
        matches!(family, "HELLO" | "AUTH" | "PING" | "CLIENT" | "COMMAND" | "INFO" | "READONLY" | "SENTINEL")
            || matches!(
                command,
                "CONFIG"
                    | "CONFIG GET"
                    | "CLUSTER"
                    | "CLUSTER INFO"
                    | "CLUSTER NODES"
                    | "CLUSTER SHARDS"
                    | "CLUSTER SLOTS"
            );
    match code {
        "MOVED" | "ASK" | "REDIRECT" | "BUSYGROUP" => true,
        "ERR" | "NOPROTO" | "NOPERM" | "NOAUTH" => {
            is_extra && !matches!(command, "CLIENT KILL" | "CLIENT PAUSE" | "CLIENT UNBLOCK")
        }
        _ => false,
    }
}

impl Merge for Errors {
    fn absorb(&mut self, other: &Errors) {
        self.0.absorb(&other.0);
    }
}

impl Counted for Errors {
    fn count(&self) -> u64 {
        self.0.values().sum()
    }
}
