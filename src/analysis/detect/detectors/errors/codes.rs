//! What each error code means, and what to do about it.

use crate::analysis::detect::action::Action::{self, *};

pub struct Code {
    pub meaning: &'static str,
    pub remedy: &'static str,
    pub action: Action,
    pub scope: Scope,
    /// The commands that can bring it about.
    pub causes: &'static [&'static str],
}

#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    /// The server refuses sound commands, so even a few matter.
    Server,
    Command,
    /// Clients recover by themselves, at a price.
    Retried,
    /// A script made the code up, perhaps as an answer.
    Script,
}

const CONFIG: &[&str] = &["CONFIG SET"];
const ROLE: &[&str] = &["REPLICAOF", "SLAVEOF", "FAILOVER", "CLUSTER FAILOVER"];
const ACCESS: &[&str] = &["ACL SETUSER", "ACL DELUSER", "ACL LOAD", "CONFIG SET"];
const SLOTS: &[&str] = &["CLUSTER DELSLOTS", "CLUSTER DELSLOTSRANGE", "CLUSTER RESET"];

pub fn describe(name: &str) -> Code {
    let code = |scope, causes, action, meaning, remedy| Code { meaning, remedy, action, scope, causes };
    let of_server = |causes, action, meaning, remedy| code(Scope::Server, causes, action, meaning, remedy);
    let of_command = |causes, meaning, remedy| code(Scope::Command, causes, FixClient, meaning, remedy);
    match name {
        "OOM" => of_server(
            CONFIG,
            Reconfigure,
            "Memory is above maxmemory and no key may be evicted, so commands that could add data are refused",
            "Raise maxmemory, or delete data that is no longer needed. Let maxmemory-policy evict only if every key may \
             be lost, which is not so of queues, locks and sessions.",
        ),
        "READONLY" => of_server(
            ROLE,
            FixClient,
            "The server is a replica, and refuses writes",
            "Point these clients at the primary. After a failover they must reconnect, and look its address up again.",
        ),
        "BUSY" => of_server(
            &[],
            Rewrite,
            "A script or function has run for longer than busy-reply-threshold, and is still running",
            "SCRIPT KILL or FUNCTION KILL ends it. If it has written, wait for it: SHUTDOWN NOSAVE is the only other \
             way, and loses what is not saved. Afterwards give it less to do in one call.",
        ),
        "LOADING" => of_server(
            ROLE,
            BackOff,
            "The server is loading its data, after a start or a full resynchronization",
            "INFO persistence tells how long that will take. Have clients retry with a growing delay, and read the log \
             for why it started.",
        ),
        "MISCONF" => of_server(
            CONFIG,
            CheckHost,
            "The last snapshot or write to the append-only file failed, so writes are refused",
            "Read the server's log. Look at the disk's space and permissions, and at the memory that a fork needs.",
        ),
        "CLUSTERDOWN" => of_server(
            SLOTS,
            CheckHost,
            "A slot has no working node, or this node cannot reach most primaries",
            "CLUSTER INFO and CLUSTER NODES show which. Bring that node back, or let its replica take over.",
        ),
        "MASTERDOWN" => of_server(
            ROLE,
            CheckHost,
            "This replica has lost its primary, and replica-serve-stale-data is off",
            "INFO replication shows the link. Restore it, or send the reads elsewhere.",
        ),
        "NOREPLICAS" => of_server(
            CONFIG,
            CheckHost,
            "Fewer replicas are keeping up than min-replicas-to-write demands, so writes are refused",
            "INFO replication shows which are missing or behind. Bring them back.",
        ),
        "MAXCLIENTS" => of_server(
            CONFIG,
            Pool,
            "The server has as many connections as maxclients allows",
            "Cap the pools of all hosts below maxclients, or raise it.",
        ),
        "NOAUTH" => of_command(ACCESS, "The connection has not authenticated", "Give these clients the password."),
        "WRONGPASS" => of_command(
            ACCESS,
            "The user or the password is wrong, or the user is switched off",
            "Give these clients the current credentials. ACL LOG lists the attempts.",
        ),
        "NOPERM" => of_command(
            ACCESS,
            "The user may not run this command, or use this key or channel",
            "ACL LOG names the user and what was denied. Mend the client, or the rule.",
        ),
        "CROSSSLOT" => of_command(
            &[],
            "The keys of one command or transaction lie in different slots",
            "Send a command for each slot, or give keys that must be used together the same hash tag.",
        ),
        "WRONGTYPE" => of_command(
            &[],
            "The key holds another type than the command works on",
            "Two programs, or two versions of one, use the same name. TYPE shows what the key holds.",
        ),
        "NOGROUP" => of_command(
            &["XGROUP DESTROY", "FLUSHDB", "FLUSHALL"],
            "The stream or its consumer group does not exist",
            "Have consumers create it again, with XGROUP CREATE and MKSTREAM. Starting at 0 delivers old entries again, \
             and $ skips them.",
        ),
        "EXECABORT" => of_command(
            &[],
            "A transaction was discarded, because one of its commands was refused",
            "Mend the command that fails before EXEC.",
        ),
        "NOSCRIPT" => code(
            Scope::Retried,
            &["SCRIPT FLUSH"],
            FixClient,
            "The server does not know a script's hash. Once for each script that is normal, but here it goes on",
            "Have clients load the script again on this error, on the node that gave it. If they do, something keeps \
             flushing scripts or restarting the server, or hundreds of different EVAL texts push them out.",
        ),
        "TRYAGAIN" => code(
            Scope::Retried,
            &[],
            BackOff,
            "A slot is being moved, and the command's keys are on both nodes",
            "Have clients retry after a moment. If it goes on, finish the migration.",
        ),
        _ if name != "OTHER" && crate::decode::resp::ErrorCode::is_a_server_s(name) => of_command(
            &[],
            "The server does not know the command or rejects its arguments, or a script failed",
            "The clients' logs have the message, which resptap does not keep.",
        ),
        _ => code(
            Scope::Script,
            &[],
            FixClient,
            "This is none of the server's own codes, so a script, a module or a proxy gave it",
            "The clients' logs have the message, which resptap does not keep.",
        ),
    }
}
