//! Inline commands: a line of words, quoted as `redis-cli` quotes them.

use crate::decode::command::Arg;

/// Splits a line into `bytes` and `args`. Returns none for unbalanced quotes.
pub fn split(line: &[u8], bytes: &mut Vec<u8>, args: &mut Vec<Arg>) -> Option<()> {
    bytes.clear();
    args.clear();
    let mut rest = line.trim_ascii_start();
    while !rest.is_empty() {
        let start = bytes.len();
        let wire_offset = (line.len() - rest.len()) as u32;
        rest = word(rest, bytes)?.trim_ascii_start();
        args.push(Arg { start: start as u32, length: (bytes.len() - start) as u32, wire_offset });
    }
    Some(())
}

fn word<'a>(mut rest: &'a [u8], word: &mut Vec<u8>) -> Option<&'a [u8]> {
    let hex = |digit: &u8| (*digit as char).to_digit(16).map(|value| value as u8);
    let mut quote = None;
    loop {
        let (byte, length) = match (quote, rest) {
            (None, []) => return Some(rest),
            (None, [space, ..]) if space.is_ascii_whitespace() => return Some(rest),
            (None, [opening @ (b'"' | b'\''), tail @ ..]) => {
                quote = Some(*opening);
                rest = tail;
                continue;
            }
            (Some(_), []) => return None,
            (Some(quote), [closing, tail @ ..]) if quote == *closing => {
                return tail.first().is_none_or(u8::is_ascii_whitespace).then_some(tail);
            }
            (Some(b'"'), [b'\\', b'x', high, low, ..]) if hex(high).and(hex(low)).is_some() => {
                (hex(high)? << 4 | hex(low)?, 4)
            }
            (Some(b'"'), [b'\\', escaped, ..]) => {
                (b"nrtba".iter().position(|letter| letter == escaped).map_or(*escaped, |at| b"\n\r\t\x08\x07"[at]), 2)
            }
            (Some(b'\''), [b'\\', b'\'', ..]) => (b'\'', 2),
            (_, [byte, ..]) => (*byte, 1),
        };
        word.push(byte);
        rest = &rest[length..];
    }
}

#[cfg(test)]
mod tests {
    use crate::decode::command::Args;

    fn words(line: &str) -> Option<Vec<String>> {
        let mut bytes = Vec::new();
        let mut list = Vec::new();
        super::split(line.as_bytes(), &mut bytes, &mut list)?;
        let args = Args { count: list.len(), list: &list, bytes: &bytes };
        (0..args.count).map(|index| String::from_utf8(args.get(index)?.to_vec()).ok()).collect()
    }

    #[test]
    fn quotes_and_escapes() {
        assert_eq!(words(r#" set  "a \x41\n\"" 'it\'s \n' """#).unwrap(), ["set", "a A\n\"", r"it's \n", ""]);
        assert_eq!(words("get \"open\r\n"), None);
        assert_eq!(words("get \"a\"b"), None);
        assert!(words(" \r\n").unwrap().is_empty());
    }
}
