//! What requests and replies have in common: headers, lengths and lines.

use crate::capture::Limit;

/// The stream is not RESP here, or passes a limit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Malformed(pub Option<Limit>);

/// The bytes that a reply can start with.
pub const SIGNS: &[u8] = b"+-:$*_,#!=(%~|>";
pub const MALFORMED: Malformed = Malformed(None);

/// Reads a sign, a length and a CRLF, and returns the length with the position after them.
#[inline(always)]
pub fn header(bytes: &[u8], sign: u8) -> Option<(usize, usize)> {
    const CRLF: u64 = u16::from_le_bytes(*b"\r\n") as u64;
    if let Some(&start) = bytes.first_chunk::<8>() {
        let word = u64::from_le_bytes(start);
        let [first, second] = [start[1], start[2]].map(|byte| usize::from(byte.wrapping_sub(b'0')));
        if word & 0xffff_00ff == CRLF << 16 | u64::from(sign) && first < 10 {
            return Some((first, 4));
        }
        if word & 0xff_ff00_00ff == CRLF << 24 | u64::from(sign) && first < 10 && second < 10 {
            return Some((10 * first + second, 5));
        }
    }
    if bytes.first() == Some(&sign) { length_at(bytes, 1) } else { None }
}

/// Reads a length of up to ten digits and its CRLF at `at`, and returns it with the position after them.
#[inline(always)]
pub fn length_at(bytes: &[u8], at: usize) -> Option<(usize, usize)> {
    let mut length = usize::from(Some(bytes.get(at)?.wrapping_sub(b'0')).filter(|&digit| digit < 10)?);
    for at in at + 1..at + 11 {
        match *bytes.get(at)? {
            digit @ b'0'..=b'9' => length = length * 10 + usize::from(digit - b'0'),
            _ => return is_crlf(bytes, at).then_some((length, at + 2)),
        }
    }
    None
}

#[inline(always)]
pub fn is_crlf(bytes: &[u8], at: usize) -> bool {
    bytes.get(at..at + 2) == Some(b"\r\n")
}

pub fn integer(digits: &[u8]) -> Option<i64> {
    let (sign, digits) = digits.strip_prefix(b"-").map_or((1, digits), |digits| (-1, digits));
    let push =
        |sum: i64, digit: &u8| sum.checked_mul(10)?.checked_add(sign * i64::from((*digit as char).to_digit(10)?));
    digits.first().and(digits.iter().try_fold(0, push))
}

/// Consumes what `input` has of a bulk string whose `remaining` bytes include its CRLF, and returns that content.
#[inline]
pub fn take_bulk<'a>(input: &mut &'a [u8], remaining: &mut u64) -> Result<&'a [u8], Malformed> {
    let (content, rest) = input.split_at(remaining.saturating_sub(2).min(input.len() as u64) as usize);
    *remaining -= content.len() as u64;
    *input = rest;
    while let (1 | 2, [byte, rest @ ..]) = (*remaining, *input) {
        if *byte != b"\n\r"[*remaining as usize - 1] {
            return Err(MALFORMED);
        }
        *remaining -= 1;
        *input = rest;
    }
    Ok(content)
}

/// Consumes `input` up to and including the next LF, and says whether there was one.
#[inline]
pub fn take_line<'a>(input: &mut &'a [u8]) -> (&'a [u8], bool) {
    let short = input.iter().take(8).position(|&byte| byte == b'\n');
    let end = short.or_else(|| memchr::memchr(b'\n', input));
    let (line, rest) = input.split_at(end.map_or(input.len(), |end| end + 1));
    *input = rest;
    (line, end.is_some())
}
