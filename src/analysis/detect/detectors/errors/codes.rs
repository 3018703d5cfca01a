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
    /// A script may have made the code up, perhaps as an answer.
    Unknown,
}

const CONFIG: &[&str] = &["CONFIG SET"];
const ROLE: &[&str] = &["REPLICAOF", "SLAVEOF", "FAILOVER", "CLUSTER FAILOVER"];
const UNBLOCKING: &[&str] = &[
    "REPLICAOF",
    "SLAVEOF",
    "FAILOVER",
    "CLUSTER FAILOVER",
    "CLUSTER REPLICATE",
    "CLIENT UNBLOCK",
    "FLUSHDB",
    "FLUSHALL",
];
const ACCESS: &[&str] = &["ACL SETUSER", "ACL DELUSER", "ACL LOAD", "CONFIG SET"];
const SLOTS: &[&str] = &["CLUSTER DELSLOTS", "CLUSTER DELSLOTSRANGE", "CLUSTER RESET"];

const READ_THE_LOGS: &str = "The clients' logs have the message, which resptap does not keep.";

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
        "DENIED" => of_server(
            CONFIG,
            Reconfigure,
            "The server is in protected mode: its default user has no password, so it turns other hosts away",
            "Set a password for the default user, and give it to these clients. Turn protected-mode off only where \
             nothing untrusted can reach the port.",
        ),
        "NOMASTERLINK" => of_server(
            ROLE,
            CheckHost,
            "A replica asked this one for its data, but this one has lost its own primary",
            "INFO replication shows the link. Restore it, and the other replica will try again.",
        ),
        "IOERR" => of_server(
            &[],
            CheckHost,
            "MIGRATE could not reach the other server, or its reply did not come in time",
            "Check that server, and give large keys a longer timeout. The key may now be on both.",
        ),
        "NOGOODSLAVE" | "NOGOODPRIMARY" => of_server(
            &[],
            CheckHost,
            "Sentinel was asked for a failover, and has no suitable server for it",
            "SENTINEL REPLICAS shows them. Look for links that are down, and for a replica-priority of 0.",
        ),
        "NOQUORUM" => of_server(
            &[],
            CheckHost,
            "Too few Sentinels can be reached to agree on a failover",
            "SENTINEL SENTINELS shows which are down. Bring them back.",
        ),
        "UNKILLABLE" => of_server(
            &[],
            Rewrite,
            "The running script has written, or came from the primary, so it cannot be killed",
            "Wait for it. SHUTDOWN NOSAVE is the only other way, and loses what is not saved.",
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
        "BUSYKEY" => of_command(
            &[],
            "RESTORE or MIGRATE found that the key is already there",
            "Find out which copy is right. REPLACE overwrites the one that is there.",
        ),
        "BUSYGROUP" => of_command(
            &[],
            "The consumer group already exists",
            "Consumers that create their group when they start can ignore this.",
        ),
        "NOPROTO" => of_command(
            &[],
            "HELLO asked for a version of the protocol that the server does not speak",
            "Set these clients to protocol 2.",
        ),
        "NOTBUSY" => {
            of_command(&[], "SCRIPT KILL or FUNCTION KILL found nothing running", "Find the program that sends it.")
        }
        "INVALIDOBJ" => {
            of_command(&[], "A HyperLogLog is corrupt", "Find what else writes to this string, and build it again.")
        }
        "TESTFAILED" => code(
            Scope::Command,
            &[],
            CheckHost,
            "PFSELFTEST found a fault in the server's HyperLogLog",
            "Run it again on another host or build of the server.",
        ),
        "MOVED" | "ASK" | "REDIRECT" => of_command(
            ROLE,
            "The command belongs on another node",
            "Use a client that follows redirects, and remembers where they lead.",
        ),
        "UNBLOCKED" => code(
            Scope::Retried,
            UNBLOCKING,
            FixClient,
            "The server ended the wait of a blocking command. It does so when it becomes a replica, as with REPLICAOF \
             or a failover, on CLIENT UNBLOCK, and when a stream that a group waits for is deleted",
            "Have clients look the primary up again, and repeat the command there.",
        ),
        "INPROG" | "IDONTKNOW" | "NOTREADY" => code(
            Scope::Retried,
            &[],
            BackOff,
            "The server cannot answer yet, as when a failover is under way or Sentinel has just started",
            "Have clients retry after a moment, or ask another Sentinel.",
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
        "ERR" => of_command(
            &[],
            "This is the general code. Most often the server does not know the command or rejects its arguments, or a \
             script failed",
            READ_THE_LOGS,
        ),
        _ => code(
            Scope::Unknown,
            &[],
            FixClient,
            "This code is unknown to resptap. A script, a module, a proxy or a newer server may have given it",
            READ_THE_LOGS,
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::{Scope, describe};
    use crate::decode::resp::ErrorCode;

    #[test]
    fn each_code_of_a_server_is_explained_and_any_other_is_called_unknown() {
        for name in ErrorCode::OF_SERVERS.split(' ').filter(|name| !["ERR", "OTHER"].contains(name)) {
            let code = describe(name);
            assert!(code.scope != Scope::Unknown && code.meaning != describe("ERR").meaning, "{name}");
        }
        assert!(["OTHER", "LIMITED"].iter().all(|name| describe(name).meaning.contains("unknown")));
    }
}
