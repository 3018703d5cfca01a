//! Any bytes as text that cannot steer a terminal, and back.

use std::borrow::Cow;
use std::fmt::Write;

/// Bytes from the wire as printable text. Different bytes never give the same text.
pub fn text(bytes: &[u8]) -> Cow<'_, str> {
    if bytes.iter().fold(true, |plain, &byte| plain & (b' '..=b'~').contains(&byte) & (byte != b'\\')) {
        return str::from_utf8(bytes).expect("ASCII").into();
    }
    let mut text = String::with_capacity(bytes.len() + 8);
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            match character {
                '\\' => text.push_str("\\\\"),
                _ if character.is_control() => push_hex(&mut text, character.encode_utf8(&mut [0; 4]).as_bytes()),
                _ => text.push(character),
            }
        }
        push_hex(&mut text, chunk.invalid());
    }
    text.into()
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
}
