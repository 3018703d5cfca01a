//! Guesses at where a frame starts, for a stream that was joined late or has lost bytes.

use super::framing::{header, is_crlf, length_at};
use super::value::ErrorCode;
use super::{inline, reply};
use crate::decode::command::{Args, Command, CommandTable};

/// The length and the first element of an array of bulk strings at the start of `bytes`.
pub fn first_argument(bytes: &[u8]) -> Option<(usize, &[u8])> {
    let (count, at) = header(bytes, b'*')?;
    let (length, start) = header(&bytes[at..], b'$').map(|(length, start)| (length, at + start))?;
    Some((count, bytes.get(start..start + length).filter(|_| is_crlf(bytes, start + length))?))
}

/// The command of an array at the start of `bytes`, if it is a known one with a fitting number of arguments.
pub fn starts_request(bytes: &[u8], table: &CommandTable) -> Option<&'static Command> {
    let (count, name) = first_argument(bytes)?;
    table.known(name).filter(|command| command.takes(count))
}

/// Where the first request starts, at or after `from`.
pub fn find_request(bytes: &[u8], from: usize, table: &CommandTable) -> Option<usize> {
    let mut stars = memchr::memchr_iter(b'*', bytes.get(from..)?).map(|at| from + at);
    stars.find(|&at| may_end_request(&bytes[..at]) && starts_request(&bytes[at..], table).is_some())
}

/// A request ends with a line end, and never with a bulk string's header: what follows that is a value.
fn may_end_request(bytes: &[u8]) -> bool {
    let Some(line) = bytes.strip_suffix(b"\r\n") else { return bytes.is_empty() || bytes == b"\n" };
    let digits = line.iter().rev().take(10).take_while(|byte| byte.is_ascii_digit()).count();
    digits == 0 || !matches!(line[..line.len() - digits], [b'$'] | [.., b'\n', b'$'])
}

/// Whether `bytes` begins with a whole line that is a known command with a fitting number of arguments.
pub fn is_inline_request(bytes: &[u8], table: &CommandTable) -> bool {
    let Some(end) = memchr::memchr(b'\n', bytes).filter(|_| bytes[0].is_ascii_alphabetic()) else { return false };
    let mut words = Vec::new();
    let mut list = Vec::new();
    let balanced = inline::split(&bytes[..end], &mut words, &mut list).is_some();
    let args = Args { count: list.len(), list: &list, bytes: &words };
    balanced && args.get(0).and_then(|name| table.known(name)).is_some_and(|command| command.takes(args.count))
}

/// Whether `bytes` begins like a reply. Free text does not count, because the end of a value can look like it.
pub fn may_start_reply(bytes: &[u8]) -> bool {
    match bytes {
        [b'$' | b'*' | b':', b'-', ..] => length_at(bytes, 2).is_some(),
        [b'$' | b'*' | b':' | b'%' | b'~' | b'>' | b'|' | b'=', ..] => length_at(bytes, 1).is_some(),
        [b'_', ..] => is_crlf(bytes, 1),
        [b'#', b't' | b'f', ..] => is_crlf(bytes, 2),
        [b',', number @ ..] => number.split(|&byte| byte == b'\r').next().is_some_and(is_double),
        [b'-', text @ ..] => ErrorCode::of(text) != ErrorCode::OTHER && text.iter().take(13).any(|&byte| byte == b' '),
        [b'+', text @ ..] => {
            STATUSES.iter().any(|status| text.starts_with(status.as_bytes()) && is_crlf(text, status.len()))
                || reply::is_monitor_line(text)
        }
        _ => false,
    }
}

const STATUSES: [&str; 10] = ["OK", "PONG", "QUEUED", "none", "string", "list", "set", "zset", "hash", "stream"];

fn is_double(text: &[u8]) -> bool {
    text.len() < 32 && str::from_utf8(text).is_ok_and(|text| text.parse::<f64>().is_ok())
}
