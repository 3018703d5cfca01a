use crate::analysis::detect::analysis_of;
use crate::analysis::summary::Summary;
use crate::decode::Endpoint;
use crate::decode::testing::{Conn, Scene};
use crate::time::{MICROSECOND, MILLISECOND, Nanos};

const VALUE: &str = "$1\r\nv\r\n";

fn conn(client: &str, server: &str) -> Conn {
    let client = Endpoint::parse(client).unwrap();
    Conn { client: client.host, port: client.port, server: Endpoint::parse(server).unwrap() }
}

/// An exchange from and to so many microseconds into a millisecond.
fn hop(scene: &mut Scene, step: Nanos, conn: Conn, line: &str, [sent, answered]: [Nanos; 2]) {
    scene.ask_at(step * MILLISECOND + sent * MICROSECOND, conn, line);
    scene.answer_at(step * MILLISECOND + answered * MICROSECOND, conn, VALUE);
}

fn counts(summary: &Summary) -> Vec<String> {
    let servers = summary.servers.iter().map(|(name, row)| (name, row.usage.counts.count));
    let clients = summary.clients.ranked().into_iter().map(|(name, row, _)| (name, row.usage.counts.count));
    servers.chain(clients).filter(|it| it.1 > 0).map(|(name, count)| format!("{name} {count}")).collect()
}

#[test]
fn a_command_counts_once_for_its_server_and_its_real_client_behind_any_number_of_proxies() {
    for (key, has_two) in [("user:#", false), ("hot", false), ("user:#", true)] {
        let mut scene = Scene::default();
        for step in 0..1000 {
            let line = format!("GET {}", key.replace('#', &step.to_string()));
            let client = if step % 4 == 0 { "10.0.1.2:1" } else { "10.0.1.1:1" };
            hop(&mut scene, step, conn(client, "10.0.0.1:6379"), &line, [0, 300]);
            if has_two {
                hop(&mut scene, step, conn("127.0.0.6:1", "127.0.0.1:22121"), &line, [50, 250]);
            }
            hop(&mut scene, step, conn("127.0.0.6:2", "127.0.0.1:6379"), &line, [100, 200]);
        }
        let summary = analysis_of(scene).whole;
        assert_eq!(counts(&summary), ["127.0.0.1:6379 1000", "10.0.1.1 750", "10.0.1.2 250"], "{key}");
        let added = &summary.proxies["10.0.0.1:6379"].added;
        assert_eq!((added.count(), added.max()), (1000, if has_two { 100 } else { 200 }));
    }
}

#[test]
fn a_split_command_counts_as_its_parts_and_what_no_captured_server_ran_stays_the_proxy_s() {
    let mut scene = Scene::default();
    let outer = conn("10.0.1.1:1", "10.0.0.1:22121");
    let shards = ["10.0.0.2:6379", "10.0.0.3:6379"].map(|shard| conn("10.0.0.1:1", shard));
    for step in 0..1000 {
        let line = if step == 900 { "MGET a b".into() } else { format!("GET user:{step}") };
        hop(&mut scene, step, outer, &line, [0, 300]);
        match step {
            900 => shards
                .into_iter()
                .zip(["GET a", "GET b"])
                .for_each(|(shard, line)| hop(&mut scene, step, shard, line, [100, 200])),
            _ if step % 2 == 0 => hop(&mut scene, step, shards[0], &line, [100, 200]),
            _ => {}
        }
    }
    let expected = ["10.0.0.1:22121 500", "10.0.0.2:6379 500", "10.0.0.3:6379 1", "10.0.1.1 1001"];
    assert_eq!(counts(&analysis_of(scene).whole), expected);
}

#[test]
fn a_client_of_several_servers_and_a_slow_primary_beside_its_replica_make_no_proxy() {
    let [first, second] = ["127.0.0.1:7001", "127.0.0.1:7002"].map(|server| conn("127.0.0.1:1", server));
    let mut random = fastrand::Rng::with_seed(1);
    let (mut redlock, mut replicated) = (Scene::default(), Scene::default());
    for step in 0..1000 {
        let line = format!("SET lock:{step} v NX");
        hop(&mut redlock, step, first, &line, [0, random.i64(100..200)]);
        hop(&mut redlock, step, second, &line, [10, random.i64(50..150)]);
        let line = |is_hot: bool| if is_hot { "GET hot".into() } else { format!("GET user:{step}") };
        hop(&mut replicated, step, first, &line(random.bool()), [0, 900]);
        hop(&mut replicated, step, second, &line(random.bool()).replace("user", "item"), [100, 200]);
    }
    for scene in [redlock, replicated] {
        let summary = analysis_of(scene).whole;
        assert!(summary.proxies.is_empty() && summary.totals().counts.count == 2000);
    }
}

#[test]
fn a_client_that_writes_to_a_slow_server_and_a_quick_one_makes_no_proxy() {
    let [slow, quick] = ["127.0.0.1:7001", "127.0.0.1:7002"].map(|server| conn("127.0.0.1:1", server));
    let mut scene = Scene::default();
    for step in 0..500 {
        hop(&mut scene, step, slow, &format!("SET user:{step} v"), [0, 800]);
        hop(&mut scene, step, quick, &format!("SET user:{step} v"), [30, 90]);
    }
    assert_eq!(analysis_of(scene).whole.totals().counts.count, 1000);
}

#[test]
fn deep_pipelines_commands_without_a_single_key_and_direct_traffic_count_once() {
    let [outer, inner, direct] = [("10.0.1.1:1", ":22121"), ("10.0.0.1:1", ":6379"), ("10.0.1.2:1", ":6379")]
        .map(|(client, port)| conn(client, &format!("10.0.0.1{port}")));
    for line in ["GET user:#", "GET hot", "MGET a:# b:#", "PUBLISH news #"] {
        let mut scene = Scene::default();
        for id in 0..12_000 {
            let (line, step) = (line.replace('#', &id.to_string()), id / 6000 * 100);
            hop(&mut scene, step, outer, &line, [0, 60_000]);
            hop(&mut scene, step, inner, &line, [10_000, 20_000]);
        }
        (200..300).for_each(|step| hop(&mut scene, step, direct, "GET hot", [0, 50]));
        assert_eq!(analysis_of(scene).whole.totals().counts.count, 12_100, "{line}");
    }
}

#[test]
fn two_servers_with_the_same_hot_key_make_no_proxy() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut scene = Scene::default();
    for step in 0..1000 {
        for (port, server) in (0..8).zip(["127.0.0.1:7001", "127.0.0.1:7002"].into_iter().cycle()) {
            let sent = random.i64(0..200);
            hop(
                &mut scene,
                step,
                conn(&format!("127.0.0.1:{port}"), server),
                "GET hot",
                [sent, sent + random.i64(50..700)],
            );
        }
    }
    assert_eq!(analysis_of(scene).whole.totals().counts.count, 8000);
}

#[test]
fn on_one_host_writes_make_a_proxy_only_if_its_replies_follow_its_server_s() {
    let [outer, inner] = ["127.0.0.1:7001", "127.0.0.1:7002"].map(|server| conn("127.0.0.1:1", server));
    for (is_proxy, commands) in [(true, 1000), (false, 2000)] {
        let mut random = fastrand::Rng::with_seed(1);
        let mut scene = Scene::default();
        for step in (0..10_000).step_by(10) {
            let answered = random.i64(70..110);
            let passed_on = if is_proxy { answered + random.i64(25..35) } else { random.i64(140..180) };
            let line = if step % 500 == 0 { format!("GET user:{step}") } else { format!("SET user:{step} v") };
            hop(&mut scene, step, outer, &line, [0, passed_on]);
            hop(&mut scene, step, inner, &line, [30, answered]);
        }
        assert_eq!(analysis_of(scene).whole.totals().counts.count, commands);
    }
}

#[test]
fn on_one_host_writes_make_a_proxy_if_it_joins_their_connections() {
    for (inner_connections, commands) in [(1, 1000), (8, 2000)] {
        let mut random = fastrand::Rng::with_seed(1);
        let mut scene = Scene::default();
        for step in 0..1000 {
            let [outer, inner] = [(8, "127.0.0.1:7001"), (inner_connections, "127.0.0.1:7002")]
                .map(|(connections, server)| conn(&format!("127.0.0.1:{}", step % connections), server));
            hop(&mut scene, step, outer, &format!("SET user:{step} v"), [0, random.i64(140..180)]);
            hop(&mut scene, step, inner, &format!("SET user:{step} v"), [30, random.i64(70..110)]);
        }
        assert_eq!(analysis_of(scene).whole.totals().counts.count, commands);
    }
}

#[test]
fn the_first_commands_of_a_quiet_proxy_count_once() {
    for (client, sender, calls) in [("10.0.1.1:1", "10.0.0.1:1", 3), ("127.0.0.1:1", "127.0.0.1:2", 20)] {
        let mut scene = Scene::default();
        for step in (0..calls).map(|call| 500 * call) {
            hop(&mut scene, step, conn(client, "10.0.0.1:22121"), &format!("GET user:{step}"), [0, 300]);
            hop(&mut scene, step, conn(sender, "10.0.0.2:6379"), &format!("GET user:{step}"), [100, 200]);
        }
        assert_eq!(analysis_of(scene).whole.totals().counts.count, calls as u64);
    }
}
