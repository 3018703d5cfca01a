//! Key names: their hash tag and cluster slot.

use crc::{Crc, Table};
use std::borrow::Cow;

pub const SLOTS: usize = 16_384;
/// Longer keys are cut here, and keep their identity in a suffix.
pub const WHOLE: usize = 1024;

/// A slot as a report names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Slot {
    Number(u16),
    /// What redaction put in its place. In JSON it is null, so that no program takes it for the number.
    Alias(u16),
}

impl Slot {
    /// What its summary's tables know it by.
    pub fn index(self) -> u16 {
        let (Slot::Number(index) | Slot::Alias(index)) = self;
        index
    }

    pub fn number(self) -> Option<u16> {
        match self {
            Slot::Number(number) => Some(number),
            Slot::Alias(_) => None,
        }
    }
}

impl std::fmt::Display for Slot {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Slot::Number(number) => write!(f, "{number}"),
            Slot::Alias(alias) => write!(f, "~s{alias:04x}"),
        }
    }
}

impl serde::Serialize for Slot {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.number().serialize(serializer)
    }
}

/// The key itself or, if it is long, its start followed by its length, hash and slot.
#[inline]
pub fn shorten(key: &[u8]) -> Cow<'_, [u8]> {
    if key.len() <= WHOLE {
        return key.into();
    }
    let hash = xxhash_rust::xxh3::xxh3_64(key);
    let slot = slot_of_whole(key);
    [&key[..WHOLE], format!("...[{} bytes, hash {hash:016x}, slot {slot:05}]", key.len()).as_bytes()].concat().into()
}

/// The slot of a key that has been through [`shorten`].
pub fn slot(key: &[u8]) -> u16 {
    slot_with(key, tag(key))
}

/// The same if its [`tag`] is at hand.
#[inline]
pub fn slot_with(key: &[u8], tag: Option<&[u8]>) -> u16 {
    if key.len() <= WHOLE {
        return checksum(tag.unwrap_or(key));
    }
    key[key.len() - 6..key.len() - 1].iter().fold(0, |slot, digit| slot * 10 + u16::from(digit - b'0'))
}

/// The slot of a name of any length.
pub fn slot_of_whole(name: &[u8]) -> u16 {
    checksum(tag(name).unwrap_or(name))
}

#[inline]
fn checksum(bytes: &[u8]) -> u16 {
    static CRC: Crc<u16, Table<16>> = Crc::<u16, Table<16>>::new(&crc::CRC_16_XMODEM);
    CRC.checksum(bytes) % SLOTS as u16
}

/// What stands between the first `{` and the next `}`, unless that is empty.
#[inline]
pub fn tag(key: &[u8]) -> Option<&[u8]> {
    let inside = &key[memchr::memchr(b'{', key)? + 1..];
    Some(&inside[..memchr::memchr(b'}', inside)?]).filter(|tag| !tag.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tags_follow_the_cluster_specification() {
        assert_eq!(tag(b"a{b}{c}"), Some(&b"b"[..]));
        assert_eq!(tag(b"a{{b}}"), Some(&b"{b"[..]));
        assert_eq!(tag(b"{}{a}"), None);
        assert_eq!(slot(b"123456789"), 0x31c3);
    }

    #[test]
    fn slots_agree_with_another_implementation() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let key: Vec<u8> = (0..random.usize(..70)).map(|_| b"{}abcdefghijklmno:\xff"[random.usize(..19)]).collect();
            assert_eq!(slot(&key), redis_protocol::redis_keyslot(&key), "{key:?}");
        }
    }

    #[test]
    fn long_keys_keep_their_identity_and_slot() {
        let long = |end: &str| format!("{}{end}", "k".repeat(2000)).into_bytes();
        assert_ne!(shorten(&long("a")), shorten(&long("b")));
        assert_eq!(slot(&shorten(&long("{user}"))), slot(b"user"));
    }
}
