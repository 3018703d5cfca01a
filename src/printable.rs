//! Any bytes as text that cannot steer a terminal, and back.

use std::borrow::Cow;
use std::fmt::Write;

/// Bytes from the wire as text in which each of them shows. Different bytes never give the same text.
pub fn text(bytes: &[u8]) -> Cow<'_, str> {
    let is_plain = bytes.iter().fold(true, |plain, &byte| plain & (b' '..=b'~').contains(&byte) & (byte != b'\\'));
    if is_plain && !bytes.ends_with(b" ") {
        return str::from_utf8(bytes).expect("ASCII").into();
    }
    let mut text = String::with_capacity(bytes.len() + 8);
    for chunk in bytes.utf8_chunks() {
        text += &chunk.valid().replace('\\', "\\\\");
        push_hex(&mut text, chunk.invalid());
    }
    name(&text).into_owned().into()
}

/// A name that was typed or saved, as [`text`] writes it. Its backslashes stay.
pub fn name(text: &str) -> Cow<'_, str> {
    let core = text.trim_end_matches(' ');
    match text.len() - core.len() {
        0 => visible(text),
        spaces => (visible(core).into_owned() + &"\\x20".repeat(spaces)).into(),
    }
}

/// Spells out the characters that do not show, look like a space, move the cursor or reorder the line.
pub fn visible(text: &str) -> Cow<'_, str> {
    if !text.contains(is_hidden) {
        return text.into();
    }
    let mut spelled = String::with_capacity(text.len() + 8);
    for character in text.chars() {
        match is_hidden(character) {
            true => push_hex(&mut spelled, character.encode_utf8(&mut [0; 4]).as_bytes()),
            false => spelled.push(character),
        }
    }
    spelled.into()
}

/// Controls, other spaces, and Unicode's default ignorable code points with the blank of Braille.
fn is_hidden(character: char) -> bool {
    character.is_control()
        || character.is_whitespace() && character != ' '
        || matches!(
            u32::from(character),
            0xad | 0x34f | 0x61c | 0x115f..=0x1160 | 0x17b4..=0x17b5 | 0x180b..=0x180f | 0x200b..=0x200f | 0x202a..=0x202e
                | 0x2060..=0x206f | 0x2800 | 0x3164 | 0xfe00..=0xfe0f | 0xfeff | 0xffa0 | 0xfff0..=0xfffb
                | 0x1bca0..=0x1bca3 | 0x1d173..=0x1d17a | 0xe0000..=0xe0fff
        )
}

/// The bytes that [`text`] made this text from.
pub fn bytes(text: &str) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(text.len());
    let mut rest = text.as_bytes();
    while let [first, tail @ ..] = rest {
        let hex = || u8::from_str_radix(str::from_utf8(tail.strip_prefix(b"x")?.get(..2)?).ok()?, 16).ok();
        let (byte, length) = match first {
            b'\\' => hex().map_or((b'\\', 2), |byte| (byte, 4)),
            _ => (*first, 1),
        };
        bytes.push(byte);
        rest = rest.get(length..).unwrap_or_default();
    }
    bytes
}

fn push_hex(text: &mut String, bytes: &[u8]) {
    for byte in bytes {
        write!(text, "\\x{byte:02x}").expect("strings take any write");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_printable() {
        assert_eq!(bytes(&text(b"a\\x41\x00\xff\\")), b"a\\x41\x00\xff\\");
        assert_eq!(text("사용자:1".as_bytes()), "사용자:1");
        assert_eq!(text(b"a\\x41\x1b[2J\xff\x7f\xc2\x9b"), r"a\\x41\x1b[2J\xff\x7f\xc2\x9b");
    }

    #[test]
    fn names_that_look_alike_are_told_apart() {
        for (wire, shown) in [
            ("a b  ", r"a b\x20\x20"),
            ("a\u{200b}b", r"a\xe2\x80\x8bb"),
            ("\u{feff}a\u{a0}", r"\xef\xbb\xbfa\xc2\xa0"),
            ("\u{202e}cba", r"\xe2\x80\xaecba"),
        ] {
            assert!(text(wire.as_bytes()) == shown && name(wire) == shown && name(shown) == shown, "{shown}");
            assert_eq!(bytes(shown), wire.as_bytes());
        }
    }
}
