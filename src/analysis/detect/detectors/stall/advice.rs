//! What to do about a stall.

use crate::analysis::detect::action::Action;
use crate::decode::command::{Purpose, Role};

pub const AT_THE_HOST: &str = "Look at the host: a fork for a snapshot, swapping, CPU limits, a slow disk under AOF, many TLS \
    handshakes, or a client that was not watched. SLOWLOG GET shows whether a command that is usually quick was slow. After CONFIG SET \
    latency-monitor-threshold 25, LATENCY DOCTOR names the server's own stalls, such as a large key that expires.";

/// To follow the advice for a command.
pub const OR_THE_HOST: &str =
    " If SLOWLOG GET does not list the command, look at the host: a fork, swapping, CPU limits or a slow disk.";

pub fn advice(command: &str) -> (&'static str, Action) {
    match (command, Role::of(command), Purpose::of(command)) {
        ("KEYS", ..) => ("Use SCAN with a small COUNT.", Action::Page),
        ("DEL" | "DELEX", ..) => (
            "If the key held a large collection, use UNLINK, which frees that in the background. A large string is freed \
             on the spot even then, so split it over several keys.",
            Action::Unlink,
        ),
        (.., Purpose::Delete) => (
            "It frees a large string on the spot, whatever the settings for lazy freeing. Split the string over several keys.",
            Action::Shrink,
        ),
        ("EXPIRE" | "PEXPIRE" | "EXPIREAT" | "PEXPIREAT", ..) => (
            "If the key's time had passed, it was freed. For a large collection, lazyfree-lazy-expire yes does that in the \
             background. It does not help a large string, so split that over several keys.",
            Action::Unlink,
        ),
        ("RENAME", ..) | (.., Purpose::Store) => (
            "If it replaced a large value, the time went into freeing that. For a collection, lazyfree-lazy-server-del yes \
             does it in the background. It does not help a large string, so split that over several keys.",
            Action::Unlink,
        ),
        ("FLUSHALL" | "FLUSHDB", ..) => ("Add ASYNC.", Action::Unlink),
        ("SAVE", ..) => ("Use BGSAVE.", Action::Rewrite),
        ("BGSAVE" | "BGREWRITEAOF", ..) => (
            "It forks, which takes longer the more memory is in use: see latest_fork_usec in INFO stats. Save on a replica, \
             or keep less data on each server.",
            Action::CheckHost,
        ),
        ("DEBUG", ..) => {
            ("Find the program on that host. An ACL rule, -debug, forbids the command.", Action::FixClient)
        }
        (_, Role::Pause, _) => (
            "A failover or an upgrade sends this. If it was not meant, find the program on that host. CLIENT UNPAUSE ends \
             a pause of writes.",
            Action::FixClient,
        ),
        (.., Purpose::Script) => (
            "Give each call of the script less to do. If it need not be atomic as a whole, split it into calls of a \
             millisecond or two.",
            Action::Rewrite,
        ),
        (_, Role::Exec, _) => {
            ("If the transaction's slow command need not be atomic with the rest, take it out.", Action::Rewrite)
        }
        (_, Role::WholeCollection | Role::IndexRange | Role::ScoreRange, _) => ("Read it in pages.", Action::Page),
        _ => ("SLOWLOG GET shows whether it was slow itself. If so, give each call less to work on.", Action::Rewrite),
    }
}
