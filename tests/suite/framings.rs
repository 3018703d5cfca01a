//! The same traffic gives the same answer, however it was captured.

use crate::lab::pcap::{self, CLIENT, ETHERNET, Frame, SERVER, Script, pcap, pcapng};
use crate::run::{Scratch, brief, counts, fixture_frames, json, notes, report, trace};
use serde_json::Value;
use std::io::Write;

fn original() -> Vec<Frame> {
    fixture_frames("lockstep")
}

fn answer(report: &Value) -> [&Value; 6] {
    ["totals", "keys", "commands", "clients", "servers", "timeline"].map(|section| &report[section])
}

#[track_caller]
fn assert_same(what: &str, report: &Value) {
    let expected = self::report(&pcap(ETHERNET, &original()));
    assert!(expected["totals"]["commands"].as_u64() > Some(300));
    assert!(answer(report) == answer(&expected), "{what}: {} differs from {}", report["totals"], expected["totals"]);
    assert_eq!(report["quality"]["missing_bytes"], 0, "{what}");
}

fn ipv4(protocol: u8, payload: &[u8]) -> Vec<u8> {
    let [high, low] = (20 + payload.len() as u16).to_be_bytes();
    [&[0x45, 0, high, low, 0, 0, 0, 0, 64, protocol, 0, 0, 192, 0, 2, 1, 192, 0, 2, 2], payload].concat()
}

fn udp(port: u16, header: &[u8], frame: &[u8]) -> Vec<u8> {
    ipv4(17, &[&[0xc0, 0][..], &port.to_be_bytes(), &[0; 4], header, frame].concat())
}

#[test]
fn link_types_and_tunnels() {
    type Wrap = fn(&[u8]) -> Vec<u8>;
    let framings: [(&str, u32, Wrap); 24] = [
        ("two MPLS labels", 1, |frame| [&frame[..12], &[0x88, 0x47, 0, 1, 0, 64, 0, 2, 1, 64], &frame[14..]].concat()),
        ("a pseudowire", 1, |frame| [&frame[..12], &[0x88, 0x47, 0, 1, 1, 64, 0, 0, 0, 0], frame].concat()),
        ("MPLS in UDP", 101, |frame| udp(6635, &[0, 1, 1, 64], &frame[14..])),
        ("ERSPAN III", 101, |frame| ipv4(47, &[&[0x10, 0, 0x22, 0xeb][..], &[0; 16], frame].concat())),
        ("ERSPAN III of IP, with a second header", 101, |frame| {
            ipv4(47, &[&[0, 0, 0x22, 0xeb][..], &[0; 10], &[8, 1], &[0; 8], &frame[14..]].concat())
        }),
        ("NFLOG", 239, |frame| [&[2, 0, 0, 0, 5, 0, 10, 0, 0, 0, 0, 0, 0, 1, 9, 0], &frame[14..]].concat()),
        ("big-endian NFLOG", 239, |frame| [&[2, 0, 0, 0, 0, 8, 0, 1, 8, 0, 1, 0, 1, 0, 0, 9], &frame[14..]].concat()),
        ("PKTAP", 258, |frame| [&[108, 0, 0, 0, 1, 0, 0, 0, 1][..], &[0; 99], frame].concat()),
        ("PKTAP of loopback", 149, |frame| [&[156, 0, 0, 0, 1][..], &[0; 151], &[2, 0, 0, 0], &frame[14..]].concat()),
        ("MPLS in GRE", 101, |frame| ipv4(47, &[&[0, 0, 0x88, 0x47, 0, 1, 1, 64], &frame[14..]].concat())),
        ("two VLAN tags", 1, |frame| [&frame[..12], &[0x88, 0xa8, 0, 1, 0x81, 0, 0, 2], &frame[12..]].concat()),
        ("padding and a trailer", 1, |frame| [frame, &[0xaa; 22]].concat()),
        ("IP length 0", 1, |frame| [&frame[..16], &[0, 0], &frame[18..]].concat()),
        ("cooked", 113, |frame| [&[0, 0, 3, 4, 0, 6, 0, 0, 0, 0, 0, 0, 0, 0], &frame[12..]].concat()),
        ("cooked v2", 276, |frame| [&[8, 0][..], &[0; 18], &frame[14..]].concat()),
        ("BSD loopback", 0, |frame| [&[2, 0, 0, 0], &frame[14..]].concat()),
        ("raw IP", 101, |frame| frame[14..].to_vec()),
        ("VXLAN", 101, |frame| udp(4789, &[8, 0, 0, 0, 0, 0, 1, 0], frame)),
        ("Linux VXLAN", 101, |frame| udp(8472, &[8, 0, 0, 0, 0, 0, 1, 0], frame)),
        ("Geneve with an option", 101, |frame| udp(6081, &[1, 0, 0x65, 0x58, 0, 0, 1, 0, 9, 9, 9, 0], frame)),
        ("GRE with a key", 101, |frame| ipv4(47, &[&[0x20, 0, 8, 0, 0, 0, 0, 7], &frame[14..]].concat())),
        ("ERSPAN", 101, |frame| ipv4(47, &[&[0x10, 0, 0x88, 0xbe][..], &[0; 12], frame].concat())),
        ("IP in IP", 101, |frame| ipv4(4, &frame[14..])),
        ("IP in IPv6 with an option header", 101, |frame| {
            [&[0x60, 0, 0, 0, 0, 0, 60, 64][..], &[1; 32], &[4, 0, 1, 4, 0, 0, 0, 0], &frame[14..]].concat()
        }),
    ];
    for (what, link, wrap) in framings {
        let frames: Vec<_> = original().iter().map(|frame| frame.with(wrap(&frame.data))).collect();
        assert_same(what, &report(&pcap(link, &frames)));
    }
}

#[test]
fn ip_fragments_in_any_order() {
    let v4 = |id: u16, ip: &[u8], offset: u16, more: bool, piece: &[u8]| {
        let fields = [20 + piece.len() as u16, id, (offset / 8) | u16::from(more) << 13].map(u16::to_be_bytes).concat();
        [&ip[..2], &fields, &ip[8..20], piece].concat()
    };
    let v6 = |id: u16, offset: u16, more: bool, piece: &[u8]| {
        let fragment = [4 << 8, offset | u16::from(more), 0, id].map(u16::to_be_bytes).concat();
        [&[0x60, 0, 0, 0][..], &(8 + piece.len() as u16).to_be_bytes(), &[44, 64], &[1; 32], &fragment, piece].concat()
    };
    for is_v6 in [false, true] {
        let mut frames = Vec::new();
        for (frame, id) in original().iter().zip(0..) {
            let (ip, payload) = (&frame.data[14..], &frame.data[if is_v6 { 14 } else { 34 }..]);
            for (index, piece) in payload.chunks(96).enumerate().rev() {
                let (offset, more) = (96 * index as u16, 96 * (index + 1) < payload.len());
                frames.push(frame.with(if is_v6 {
                    v6(id, offset, more, piece)
                } else {
                    v4(id, ip, offset, more, piece)
                }));
            }
        }
        assert_same("fragments", &report(&pcap(101, &frames)));
    }
}

#[test]
fn file_formats_are_told_by_their_content() {
    let (frames, scratch) = (original(), Scratch::new());
    let plain = pcap(ETHERNET, &frames);
    let gzip = |bytes: &[u8]| {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
        encoder.write_all(bytes).unwrap();
        encoder.finish().unwrap()
    };
    let spread = |frames: &[Frame]| -> Vec<_> {
        let alternate = |(index, frame): (usize, &Frame)| {
            if index % 2 == 0 { (1, frame.clone()) } else { (2, frame.with(frame.data[14..].to_vec())) }
        };
        frames.iter().enumerate().map(alternate).collect()
    };
    let interfaces = [(105, 6), (1, 6), (101, 9)];
    let sections = [
        pcapng(false, &interfaces, &spread(&frames[..99]), Some(3)),
        pcapng(true, &interfaces, &spread(&frames[99..]), Some(4)),
    ]
    .concat();
    assert_eq!(report(&sections)["quality"]["dropped_packets"], 7);
    assert!(report(&plain)["quality"]["dropped_packets"].is_null());
    for (what, content) in [
        ("big-endian nanoseconds", pcap::big_endian_nanosecond_pcap(ETHERNET, &frames)),
        ("gzip in two members", [gzip(&plain[..5000]), gzip(&plain[5000..])].concat()),
        ("zstd of pcapng", zstd::encode_all(&sections[..], 1).unwrap()),
        ("pcapng", sections),
    ] {
        assert_same(what, &json(&format!("analyze --top all {}", scratch.file("capture.txt", &content))));
        assert_same(what, &report(&content));
    }
}

#[test]
fn thousands_of_files_in_any_order_are_one_timeline() {
    let (frames, scratch) = (original(), Scratch::new());
    let mut files: Vec<_> = frames
        .iter()
        .enumerate()
        .map(|(index, frame)| scratch.file(&format!("dump{index}"), pcap(ETHERNET, std::slice::from_ref(frame))))
        .collect();
    files.extend((0..3000).map(|index| scratch.file(&format!("idle{index}"), pcap(ETHERNET, &[]))));
    fastrand::Rng::with_seed(1).shuffle(&mut files);
    let limited = std::process::Command::new("prlimit")
        .args(["--nofile=64", crate::run::BINARY, "analyze", "--top=all", "--format=json"])
        .args(&files)
        .output();
    assert_same("rotations", &serde_json::from_str(&crate::run::stdout(limited.unwrap())).unwrap());

    let (requests, replies): (Vec<_>, Vec<_>) =
        frames.into_iter().partition(|frame| frame.data[36..38] == 6379_u16.to_be_bytes());
    let [requests, replies] =
        [("in", requests), ("out", replies)].map(|(name, frames)| scratch.file(name, pcap(ETHERNET, &frames)));
    assert_same("a file for each direction", &json(&format!("analyze --top all {replies} {requests}")));
}

#[test]
fn a_packet_seen_twice_counts_once_and_is_no_retransmission() {
    let translate = |frame: &Frame| {
        let (mut data, to_server) = (frame.data.clone(), frame.data[36..38] == 6379_u16.to_be_bytes());
        data[if to_server { 30..34 } else { 26..30 }].copy_from_slice(&[172, 17, 0, 2]);
        data[if to_server { 37 } else { 35 }] += 1;
        frame.with(data)
    };
    for copy in [Frame::clone, translate] {
        let frames: Vec<_> = original().iter().flat_map(|frame| [frame.clone(), copy(frame)]).collect();
        let whole = report(&pcap(ETHERNET, &frames));
        assert_same("twice", &whole);
        assert!(whole["quality"]["retransmissions"] == 0 && whole["quality"]["duplicate_packets"].as_u64() > Some(300));
        for start in 40..50 {
            let once = trace(&pcap(ETHERNET, &original()[start / 2..]));
            assert_eq!(trace(&pcap(ETHERNET, &frames[start..])).len(), once.len(), "from packet {start}");
        }
    }
}

#[test]
fn retransmissions_keep_alives_and_reused_ports() {
    let mut script = Script::redis();
    script.call("GET a", "$-1\r\n").wait(250);
    script.next[SERVER] -= 5;
    script.send(SERVER, "$-1\r\n").wait(15_000);
    script.next[CLIENT] -= 1;
    script.send(CLIENT, "\0").call("GET b", "$1\r\nx\r\n").call("SELECT 2", "+OK\r\n").packet(CLIENT, "RA", b"");
    script.next = [script.next[CLIENT] + 5000, 7];
    script.handshake().call("GET c", "$2\r\nxy\r\n").close();
    assert_eq!(brief(&script.pcap()), ["GET a: miss 5", "GET b: hit 7", "SELECT: ok 5", "GET c: hit 8"]);
    assert_eq!(trace(&script.pcap())[3]["db"], 0);
    let quality = &report(&script.pcap())["quality"];
    assert_eq!([&quality["retransmissions"], &quality["connections"], &quality["missing_bytes"]], [1, 2, 0]);
}

#[test]
fn a_proxy_header_names_the_client() {
    let binary =
        [&b"\r\n\r\n\0\r\nQUIT\n\x21\x11\x00\x0c"[..], &[192, 0, 2, 9, 10, 0, 0, 1, 0x30, 0x39, 0x18, 0xeb]].concat();
    for (header, segment) in
        [(&b"PROXY TCP4 192.0.2.9 10.0.0.1 12345 6379\r\n"[..], 1448), (&binary, 1448), (&binary, 5)]
    {
        let mut script = Script { segment, ..Script::open("10.0.0.7:50000", "10.0.0.1:22121") };
        script.send(CLIENT, [header, b"*2\r\n$3\r\nGET\r\n$1\r\na\r\n"].concat()).send(SERVER, "$-1\r\n");
        let [record] = &trace(&script.pcap())[..] else { panic!("one command") };
        assert!(
            record["client"] == "192.0.2.9:12345" && record["request_bytes"] == 20 && record["pairing"] == "exact",
            "{record}"
        );
    }
}

#[test]
fn any_port_is_recognised_and_port_narrows() {
    let (mut sentinel, mut other) =
        (Script::open("10.0.0.7:50000", "10.0.0.1:5000"), Script::open("[::7]:50000", "[::1]:61000"));
    sentinel.call("SENTINEL get-master-addr-by-name main", "*-1\r\n");
    other.send(CLIENT, "PING\r\n").send(SERVER, "+PONG\r\n");
    let scratch = Scratch::new();
    let files = format!("{} {}", scratch.file("a", sentinel.pcap()), scratch.file("b", other.pcap()));
    assert!(
        counts(&json(&format!("analyze {files}"))["servers"], "address").keys().eq(["10.0.0.1:5000", "[::1]:61000"])
    );
    assert!(
        counts(&json(&format!("analyze {files} --port 4000-6000"))["commands"], "name")
            .keys()
            .eq(["SENTINEL GET-MASTER-ADDR-BY-NAME"])
    );
}

#[test]
fn a_capture_on_the_client_s_host_says_so() {
    let with_delays = |to_server, to_client| {
        let mut script = Script::joined("10.0.0.7:50000", "10.0.0.1:6379");
        script
            .packet(CLIENT, "S", b"")
            .wait(to_server)
            .packet(SERVER, "SA", b"")
            .wait(to_client)
            .packet(CLIENT, "A", b"");
        notes(&report(&script.call("GET a", "$-1\r\n").pcap()))
    };
    assert!(with_delays(2, 0).contains("includes the network"));
    assert_eq!(with_delays(0, 2), "[]");
    let mut joined = Script { hop_limits: [64, 61], ..Script::joined("10.0.0.7:50000", "10.0.0.1:6379") };
    assert!(notes(&report(&joined.call("GET a", "$-1\r\n").pcap())).contains("includes the network"));
}

#[test]
fn frames_that_are_not_understood_are_counted_and_named() {
    type Wrap = fn(&[u8]) -> Vec<u8>;
    let strangers: [(&str, Wrap); 3] = [
        ("802.11", |frame| [&[8, 1][..], &[0; 22], &[0xaa, 0xaa, 3, 0, 0, 0], &frame[12..]].concat()),
        ("EtherType 0x8864", |frame| [&frame[..12], &[0x88, 0x64], &frame[14..]].concat()),
        ("IPsec", |frame| [&frame[..14], &ipv4(50, &frame[14..])].concat()),
    ];
    for (name, wrap) in strangers {
        let mut frames: Vec<_> = original().iter().map(|frame| frame.with(wrap(&frame.data))).collect();
        let count = frames.len();
        let arp = [&[0; 12][..], &[8, 6], &[0; 28]].concat();
        frames.extend(
            [arp, [&[0; 12][..], &[8, 0], &udp(53, &[], &[])].concat()].map(|data| frames[count - 1].with(data)),
        );
        let report = report(&pcap(ETHERNET, &frames));
        assert_eq!(report["quality"]["unreadable_packets"], count);
        assert!(notes(&report).contains(name) && !notes(&report).contains("Check the interface"), "{}", notes(&report));
    }
}

#[test]
fn packets_that_were_cut_without_their_length_are_cut_and_not_lost() {
    let mut script = Script::redis();
    script.call("GET k", format!("$500\r\n{}\r\n", "v".repeat(500))).call("GET k", "_\r\n");
    let frames: Vec<_> = script.frames.iter().map(|it| it.with(it.data.iter().copied().take(128).collect())).collect();
    let report = report(&pcap(ETHERNET, &frames));
    assert!(report["quality"]["truncated_packets"] == 1 && !notes(&report).contains("lost"), "{}", notes(&report));
}

#[test]
fn drops_that_packets_report_count_once_beside_the_statistics() {
    let frame = Script::redis().frames.remove(0).data;
    let words = [6, 112, 0, 0, 1, 54, 54].map(u32::to_le_bytes).concat();
    let options = [1 | 1 << 16, 7, 4 | 8 << 16, 5, 0, 0, 112].map(u32::to_le_bytes).concat();
    let block = [&words[..], &frame, &[0; 2], &options].concat();
    for (by_statistics, dropped) in [(None, 10), (Some(4), 10), (Some(12), 12)] {
        let file = [pcapng(false, &[(1, 6)], &[], by_statistics), block.repeat(2)].concat();
        assert_eq!(report(&file)["quality"]["dropped_packets"], dropped);
    }
}
