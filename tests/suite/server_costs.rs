//! Byte costs against the servers' own. `tests/newer-servers` installs those and runs these.

use crate::findings::number;
use crate::lab::server::Server;
use crate::lab::{isolated, load, wait_for};
use crate::run::{Scratch, json, row, rows};
use serde_json::Value;

fn report_of_keyed_commands(server: &Server) -> Value {
    let (scratch, mut random) = (Scratch::new(), fastrand::Rng::with_seed(1));
    let capture = scratch.record("capture", || {
        let mut client = server.client();
        for _ in 0..3000 {
            let id = load::skewed(&mut random, 12);
            let set = format!("SET text:{id} {}", load::value(random.usize(..3000)));
            let lines = [
                set,
                format!("GET text:{id}"),
                format!("INCR count:{id}"),
                format!("HSET hash:{id} f{} v", random.u8(..)),
                format!("HGETALL hash:{id}"),
            ];
            client.call(random.choice(&lines).unwrap());
        }
    });
    json(&format!("analyze {capture} --top all"))
}

#[test]
#[ignore = "needs Redis 8.6 or later; run tests/newer-servers"]
fn bytes_agree_with_hotkeys() {
    isolated(|| {
        let server = Server::start(6379, "");
        assert_eq!(server.cli("HOTKEYS START METRICS 1 NET COUNT 10").trim(), "OK");
        let report = report_of_keyed_commands(&server);
        let theirs: Value = serde_json::from_str(&server.cli("--json HOTKEYS GET")).unwrap();
        let pairs = rows(&theirs.get(0).unwrap_or(&theirs)["by-net-bytes"]);
        assert_eq!(pairs.len(), 20);
        for pair in pairs.chunks(2) {
            let ours = row(&report["keys"], "key", pair[0].as_str().unwrap());
            assert_eq!(number(&ours["request_bytes"]) + number(&ours["reply_bytes"]), number(&pair[1]), "{}", pair[0]);
        }
    });
}

#[test]
#[ignore = "needs Valkey 8 or later; run tests/newer-servers"]
fn bytes_agree_with_slot_stats() {
    isolated(|| {
        let server = Server::start(6379, "--cluster-enabled yes --cluster-slot-stats-enabled yes");
        server.cli("CLUSTER ADDSLOTSRANGE 0 16383");
        wait_for("the cluster", || server.cli("CLUSTER INFO").contains("cluster_state:ok").then_some(()));
        let report = report_of_keyed_commands(&server);
        assert_eq!(rows(&report["slots"]).len(), 36);
        for ours in rows(&report["slots"]) {
            let theirs: Value = serde_json::from_str(
                &server.cli(&format!("--json CLUSTER SLOT-STATS SLOTSRANGE {0} {0}", ours["slot"])),
            )
            .unwrap();
            assert_eq!(
                number(&ours["bytes"]),
                number(&theirs[0][1]["network-bytes-in"]) + number(&theirs[0][1]["network-bytes-out"]),
                "{ours}"
            );
        }
    });
}
