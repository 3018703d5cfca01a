use super::testing::{Peers, SUITES};
use super::{Keyring, Tunnel};
use crate::capture::Tls;
use crate::decode::stream::{Piece, Side, Stamp};
use crate::time::{Nanos, SECOND};

/// A tunnel between two peers, and what has come out of it.
struct Wire {
    peers: Peers,
    tunnel: Tunnel,
    keyring: Keyring,
    sent: [u64; 2],
    time: Nanos,
    out: Vec<(Side, Piece<Vec<u8>>)>,
}

impl Wire {
    fn without_keys(suite: u16) -> Wire {
        let keyring = Keyring::new(Vec::new(), 1 << 20);
        let mut wire =
            Wire { peers: Peers::new(suite), tunnel: Tunnel::new(0), keyring, sent: [9; 2], time: 0, out: Vec::new() };
        (0..2).for_each(|side| wire.send(side, &wire.peers.handshake(side)));
        wire
    }

    fn new(suite: u16) -> Wire {
        let mut wire = Wire::without_keys(suite);
        wire.log_keys();
        wire
    }

    fn log_keys(&mut self) {
        self.peers.secrets().into_iter().for_each(|secret| self.keyring.add(secret));
    }

    fn pass(&mut self, side: Side, piece: Piece<&[u8]>) {
        self.sent[side] += piece.length();
        self.time += 1;
        let out = &mut |side, piece: Piece<&[u8]>| self.out.push((side, piece.map(<[u8]>::to_vec)));
        self.tunnel.piece(side, piece, &mut self.keyring, out);
    }

    fn send(&mut self, side: Side, bytes: &[u8]) {
        let stamp = Stamp { time: self.time, ack: self.sent[1 - side], ..Stamp::default() };
        self.pass(side, Piece::Data { offset: self.sent[side], bytes, stamp });
    }

    fn lose(&mut self, side: Side, bytes: &[u8]) {
        self.pass(side, Piece::Gap { offset: self.sent[side], length: bytes.len() as u64, stamp: None });
    }

    fn say(&mut self, side: Side, text: &str) {
        let record = self.peers.seal(side, text.as_bytes(), 0);
        self.send(side, &record);
    }

    fn say_unheard(&mut self, side: Side, text: &str) {
        let record = self.peers.seal(side, text.as_bytes(), 0);
        self.lose(side, &record);
    }

    /// Each piece after its side: its text, the length of a gap, or `?` for a break.
    fn told(&self) -> String {
        let word = |(side, piece): &(Side, Piece<Vec<u8>>)| match piece {
            Piece::Data { bytes, .. } => format!("{}{}", [">", "<"][*side], String::from_utf8_lossy(bytes)),
            Piece::Gap { length, .. } => format!("{}{length}", [">", "<"][*side]),
            _ => format!("{}?", [">", "<"][*side]),
        };
        self.out.iter().map(word).collect::<Vec<_>>().join(" ")
    }

    fn verdict(&mut self) -> Option<Tls> {
        self.tunnel.close(&mut self.keyring, &mut |_, _| {});
        self.tunnel.take_verdict()
    }
}

#[test]
fn any_cuts_and_losses_cost_only_the_records_they_touch_and_leave_every_byte_in_its_place() {
    let mut random = fastrand::Rng::with_seed(3);
    for suite in SUITES.into_iter().cycle().take(120) {
        let mut wire = Wire::new(suite);
        wire.say(1, "first");
        let contents: Vec<_> = (0..40).map(|number| vec![number; 1 << random.usize(..12)]).chain([vec![40]]).collect();
        let mut expected = Vec::new();
        let mut offset = (1 << 40) + "first".len() as u64;
        for content in &contents {
            let record = wire.peers.seal(1, content, 0);
            let cut = random.usize(5..record.len());
            let mut is_whole = true;
            for part in [&record[..cut], &record[cut..]] {
                let is_lost = content[0] < 40 && random.u8(..8) == 0;
                is_whole &= !is_lost;
                if is_lost { wire.lose(1, part) } else { wire.send(1, part) }
            }
            expected.extend(is_whole.then(|| (offset, content.clone())));
            offset += content.len() as u64;
        }
        let data = wire.out.drain(1..).filter_map(|(_, piece)| match piece {
            Piece::Data { offset, bytes, .. } => Some((offset, bytes)),
            _ => None,
        });
        assert_eq!(data.collect::<Vec<_>>(), expected, "{suite:x}");
    }
}

#[test]
fn a_loss_is_told_before_the_other_side_answers_it() {
    for suite in SUITES {
        let mut wire = Wire::new(suite);
        wire.say(0, "a");
        wire.say(1, "A");
        wire.say_unheard(0, "bb");
        wire.say(1, "B");
        wire.say(0, "c");
        let record = wire.peers.seal(0, b"ddd", 0);
        wire.send(0, &record[..9]);
        wire.lose(0, &record[9..]);
        wire.say(1, "D");
        wire.say(0, "e");
        assert_eq!(wire.told(), ">a <A >? <B >c >3 <D >e");
    }
}

#[test]
fn a_key_update_is_followed_even_if_it_is_lost() {
    let mut wire = Wire::new(0x1301);
    wire.say(0, "a");
    let updates = [wire.peers.update_key(0), wire.peers.update_key(0)].concat();
    wire.send(0, &updates);
    wire.say(0, "b");
    let update = wire.peers.update_key(0);
    wire.lose(0, &update);
    wire.say_unheard(0, "c");
    wire.say(0, "d");
    assert_eq!(wire.told(), ">a >b >? >d");
}

#[test]
fn padding_is_removed_and_hides_the_length_of_a_loss() {
    let mut wire = Wire::new(0x1303);
    let padded = wire.peers.seal(0, b"a\0", 30);
    wire.send(0, &padded);
    wire.say_unheard(0, "b");
    wire.say(0, "c");
    assert_eq!(wire.told(), ">a\0 >? >c");
}

#[test]
fn thousands_of_lost_records_of_another_size_are_found() {
    let mut wire = Wire::new(0xc02f);
    (0..20).for_each(|_| wire.say(0, &"x".repeat(2000)));
    let lost: Vec<_> = (0..5000).flat_map(|_| wire.peers.seal(0, b"yy", 0)).collect();
    wire.lose(0, &lost);
    wire.say(0, "z");
    assert!(wire.told().ends_with("x >10000 >z"));
}

#[test]
fn the_start_of_a_large_value_among_small_ones_is_found_at_once() {
    let mut wire = Wire::new(0x1301);
    (0..20).for_each(|_| wire.say(1, "x"));
    (0..4).for_each(|_| wire.say_unheard(1, &"y".repeat(16_384)));
    wire.say(1, &"z".repeat(16_384));
    assert!(wire.told().contains("x <65536 <zzz"));
}

#[test]
fn a_reply_has_the_time_of_its_first_byte_and_acknowledges_whole_records() {
    let mut wire = Wire::new(0x1302);
    wire.say(0, "one");
    let request = wire.peers.seal(0, b"two", 0);
    wire.send(0, &request[..10]);
    let (reply, began) = (wire.peers.seal(1, b"ONE", 0), wire.time);
    wire.send(1, &reply[..10]);
    wire.send(0, &request[10..]);
    wire.send(1, &reply[10..]);
    let stamps = wire.out.iter().map(|(_, piece)| match piece {
        Piece::Data { stamp, .. } => (stamp.time - began, stamp.ack - (1 << 40)),
        _ => unreachable!(),
    });
    assert_eq!(stamps.collect::<Vec<_>>(), [(-2, 0), (1, 0), (0, 3)]);
}

#[test]
fn a_key_that_is_late_opens_what_was_held_and_one_that_is_too_late_the_rest() {
    for (delay, told, verdict) in [(SECOND, ">a <A >b <B", Tls::Decrypted), (9 * SECOND, ">? <? >b <B", Tls::NoKey)] {
        let mut wire = Wire::without_keys(0x1301);
        wire.keyring.add(crate::capture::Secret { random: [0; 32], ..wire.peers.secrets().remove(0) });
        wire.say(0, "a");
        wire.say(1, "A");
        wire.time += delay;
        wire.tunnel.tick(wire.time, &mut wire.keyring, &mut |_, _| panic!("nothing can be read yet"));
        wire.log_keys();
        wire.say(0, "b");
        wire.say(1, "B");
        assert_eq!((wire.told().as_str(), wire.verdict()), (told, Some(verdict)));
    }
}

#[test]
fn each_connection_that_cannot_be_read_has_its_reason() {
    assert_eq!(Wire::without_keys(0x1301).verdict(), Some(Tls::NoKey));
    assert_eq!(Wire::new(0x1301).verdict(), Some(Tls::Decrypted));

    let mut wire = Wire::without_keys(0x1301);
    for secret in wire.peers.secrets() {
        wire.keyring.add(crate::capture::Secret { bytes: vec![5; 32], ..secret });
    }
    wire.say(0, "a");
    wire.say(1, "A");
    assert_eq!(wire.verdict(), Some(Tls::WrongKey));

    let mut wire = Wire { tunnel: Tunnel::new(0), ..Wire::new(0x1301) };
    wire.say(0, "a");
    assert_eq!(wire.verdict(), Some(Tls::NoHandshake));

    let mut wire = Wire { tunnel: Tunnel::new(0), ..Wire::new(0xc02f) };
    let mut with_cbc = wire.peers.handshake(1);
    with_cbc[45] = 0x13;
    wire.send(0, &wire.peers.handshake(0));
    wire.send(1, &with_cbc);
    assert_eq!(wire.verdict(), Some(Tls::OtherCipher));
}

#[test]
fn a_handshake_of_many_records_is_no_wrong_key() {
    let mut wire = Wire::new(0x1301);
    (0..40).for_each(|_| wire.send(0, &[&[23, 3, 3, 0, 40][..], &[9; 40]].concat()));
    wire.say(0, "a");
    wire.say(1, "A");
    assert_eq!((wire.told().as_str(), wire.verdict()), (">a <A", Some(Tls::Decrypted)));
}
