//! Replies and pushes, of any nesting.

use super::framing::{MALFORMED, Malformed, header, integer, is_crlf, length_at, take_bulk, take_line};
use super::value::{ErrorCode, Kind, Notice, Owner, Reply, Value};
use crate::capture::Limit;
use crate::decode::endpoint::Endpoint;
use crate::decode::fast_paths;

/// A script's reply can nest some thousands of levels; nothing real comes near this.
const DEEPEST: usize = 255;
/// Enough of a line for a number, an error's code or a redirect's address.
const KEPT_OF_LINE: usize = 288;

const LONGEST_CHANNEL: u64 = 1024;

/// The longest aggregates whose elements are wanted: the reply itself, and those directly in it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Detail {
    pub outer: u64,
    pub inner: u64,
}

#[derive(Default)]
pub struct ReplyDecoder {
    partial: Option<Box<Partial>>,
}

#[derive(Default)]
struct Partial {
    reply: Reply,
    detail: Detail,
    /// Bytes of the reply so far, and where its current value began.
    bytes: u64,
    value_start: u64,
    open: Vec<Aggregate>,
    bulk: Option<Bulk>,
    line: Vec<u8>,
    line_ends_in_cr: bool,
    complete: bool,
}

struct Aggregate {
    /// None for attributes, which are no value.
    kind: Option<Kind>,
    elements: u64,
    remaining: u64,
    start: u64,
    records_parts: bool,
    is_nested: bool,
}

struct Bulk {
    kind: Kind,
    remaining: u64,
    keep: Keep,
}

#[derive(Clone, Copy, PartialEq)]
enum Keep {
    Nothing,
    /// An error's text, or what may be the word of a notice.
    Line,
    Channel,
}

impl ReplyDecoder {
    /// A reply that is a status, an integer or a string, and is whole at the start of `input`.
    #[inline(always)]
    pub fn next_simple(&self, input: &mut &[u8]) -> Option<Value> {
        let (kind, length, number) = match **input {
            _ if self.partial.is_some() || !fast_paths::are_on() => return None,
            [b'+', b'O', b'K', b'\r', b'\n', ..] => (Kind::Ok, 5, 0),
            [b'$', b'-', b'1', b'\r', b'\n', ..] => (Kind::Null, 5, 0),
            [b'$', ..] => {
                let (length, start) = header(input, b'$').filter(|(length, start)| is_crlf(input, start + length))?;
                (Kind::String, start + length + 2, 0)
            }
            [b':', ..] => length_at(input, 1).map(|(value, end)| (Kind::Integer, end, u64::from(value != 0)))?,
            _ => return None,
        };
        *input = &input[length..];
        Some(Value { kind, bytes: length as u64, number, ..Value::default() })
    }

    /// Consumes `input` up to the end of the next reply, or all of it if the reply goes on.
    /// `spare` lends its memory to a reply that starts, and takes that of one that ends.
    pub fn next<'a>(
        &mut self,
        input: &mut &[u8],
        detail: Detail,
        spare: &'a mut ReplyDecoder,
    ) -> Result<Option<&'a Reply>, Malformed> {
        let mut partial = self.partial.take().unwrap_or_else(|| Partial::recycled(spare.partial.take(), detail));
        partial.read(input)?;
        if partial.complete {
            return Ok(Some(&spare.partial.insert(partial).reply));
        }
        self.partial = Some(partial);
        Ok(None)
    }

    /// Passes over lost bytes as far as they lie in the current bulk string, and returns how many do.
    pub fn skip(&mut self, length: u64) -> u64 {
        let Some(Partial { bulk: Some(bulk), bytes, line, reply, .. }) = self.partial.as_deref_mut() else { return 0 };
        if bulk.remaining > 2 {
            if std::mem::replace(&mut bulk.keep, Keep::Nothing) == Keep::Channel {
                reply.channel.clear();
            }
            line.clear();
        }
        let skipped = length.min(bulk.remaining);
        bulk.remaining -= skipped;
        *bytes += skipped;
        skipped
    }

    /// Gives up the reply in progress, and returns the bytes it had so far.
    pub fn abandon(&mut self) -> u64 {
        self.partial.take().map_or(0, |partial| partial.bytes)
    }

    #[inline]
    pub fn is_idle(&self) -> bool {
        self.partial.is_none()
    }

    #[inline]
    pub fn footprint(&self) -> usize {
        self.partial.as_ref().map_or(0, |partial| partial.footprint())
    }
}

impl Partial {
    fn recycled(spare: Option<Box<Partial>>, detail: Detail) -> Box<Partial> {
        let mut spare = spare.filter(|spare| spare.footprint() < 4096).unwrap_or_default();
        spare.reply.parts.clear();
        spare.reply.notice = None;
        spare.reply.channel.clear();
        spare.reply.subscriptions = None;
        spare.reply.moved = None;
        spare.reply.is_protocol_error = false;
        spare.reply.inner_pushes = (0, 0);
        spare.detail = detail;
        spare.bytes = 0;
        spare.value_start = 0;
        spare.complete = false;
        spare
    }

    fn footprint(&self) -> usize {
        size_of::<Partial>()
            + self.reply.parts.capacity() * size_of::<Value>()
            + self.reply.channel.capacity()
            + self.open.capacity() * size_of::<Aggregate>()
    }

    fn read(&mut self, input: &mut &[u8]) -> Result<(), Malformed> {
        while !self.complete {
            let available = input.len();
            if let Some(bulk) = &mut self.bulk {
                let content = take_bulk(input, &mut bulk.remaining)?;
                self.bytes += (available - input.len()) as u64;
                match bulk.keep {
                    Keep::Nothing => {}
                    Keep::Line => keep(&mut self.line, content),
                    Keep::Channel => self.reply.channel.extend_from_slice(content),
                }
                let Bulk { kind, remaining: 0, keep } = *bulk else { break };
                self.end_bulk(kind, keep);
            } else if input.is_empty() {
                break;
            } else if self.line.is_empty()
                && !self.awaits_notice()
                && let Some(value) = ReplyDecoder::default().next_simple(input)
            {
                self.bytes += value.bytes;
                self.end_value(value.kind, value.number);
            } else if let sign @ (b'$' | b'*') = input[0]
                && let Some((length, end)) =
                    header(input, sign).filter(|_| self.line.is_empty() && fast_paths::are_on())
            {
                *input = &input[end..];
                self.bytes += end as u64;
                self.take_length(sign, length as u64)?;
            } else {
                self.read_line(input)?;
            }
        }
        Ok(())
    }

    /// Whether the next value may be the first or the last element of a pub/sub notice.
    #[inline]
    fn awaits_notice(&self) -> bool {
        matches!(self.open[..], [Aggregate { kind: Some(_), elements: elements @ 3..=4, remaining, .. }]
            if remaining == elements || self.reply.notice.is_some())
    }

    fn read_line(&mut self, input: &mut &[u8]) -> Result<(), Malformed> {
        if self.line.is_empty() && !super::framing::SIGNS.contains(&input[0]) {
            return Err(MALFORMED);
        }
        let (piece, complete) = take_line(input);
        self.bytes += piece.len() as u64;
        let piece = &piece[..piece.len() - usize::from(complete)];
        self.line_ends_in_cr = piece.last().map_or(self.line_ends_in_cr, |&last| last == b'\r');
        keep(&mut self.line, piece);
        if !complete {
            return Ok(());
        }
        if !self.line_ends_in_cr {
            return Err(MALFORMED);
        }
        let line = std::mem::take(&mut self.line);
        let read = self.take_header(line[0], line[1..].strip_suffix(b"\r").unwrap_or(&line[1..]));
        self.line = line;
        self.line.clear();
        read
    }

    fn take_header(&mut self, sign: u8, text: &[u8]) -> Result<(), Malformed> {
        match (sign, text) {
            (b'+', b"OK") => self.end_value(Kind::Ok, 0),
            (b'+', b"PONG") => self.end_value(Kind::Pong, 0),
            (b'+', b"QUEUED") => self.end_value(Kind::Queued, 0),
            (b'+', _) => self.end_value(if is_monitor_line(text) { Kind::Monitor } else { Kind::Status }, 0),
            (b'-', _) => self.end_error(text),
            (b'_', b"") | (b'$' | b'*', b"-1") => self.end_value(Kind::Null, 0),
            (b',', _) => self.end_value(Kind::String, 0),
            (b'#', b"t" | b"f") | (b'(', _) => self.end_value(Kind::OtherScalar, 0),
            (b':', _) => {
                let value = integer(text.strip_prefix(b"+").unwrap_or(text)).ok_or(MALFORMED)?;
                if self.reply.notice.is_some() && matches!(self.open[..], [Aggregate { remaining: 1, .. }]) {
                    self.reply.subscriptions = value.try_into().ok();
                }
                self.end_value(Kind::Integer, u64::from(value != 0));
            }
            _ => {
                let length = integer(text).and_then(|length| u64::try_from(length).ok()).ok_or(MALFORMED)?;
                self.take_length(sign, length)?;
            }
        }
        Ok(())
    }

    fn take_length(&mut self, sign: u8, length: u64) -> Result<(), Malformed> {
        match sign {
            b'$' | b'=' => {
                let keep = match (self.reply.notice, &self.open[..]) {
                    (None, _) if length <= Notice::LONGEST && self.awaits_notice() => Keep::Line,
                    (Some(Notice::Message), [Aggregate { remaining: 2, .. }]) if length <= LONGEST_CHANNEL => {
                        Keep::Channel
                    }
                    _ => Keep::Nothing,
                };
                self.bulk = Some(Bulk { kind: Kind::String, remaining: length + 2, keep });
            }
            b'!' => self.bulk = Some(Bulk { kind: Kind::Error, remaining: length + 2, keep: Keep::Line }),
            b'*' | b'~' => self.begin_aggregate(Some(Kind::Aggregate), length)?,
            b'%' => self.begin_aggregate(Some(Kind::Aggregate), length * 2)?,
            b'>' => self.begin_aggregate(Some(Kind::Push), length)?,
            b'|' => self.begin_aggregate(None, length * 2)?,
            _ => return Err(MALFORMED),
        }
        Ok(())
    }

    fn begin_aggregate(&mut self, kind: Option<Kind>, elements: u64) -> Result<(), Malformed> {
        let wanted = match self.open[..] {
            [] => self.detail.outer,
            [Aggregate { records_parts: true, .. }] => self.detail.inner,
            _ if self.open.len() >= DEEPEST => return Err(Malformed(Some(Limit::NestingDepth))),
            _ => 0,
        };
        match (kind, elements) {
            (None, 0) => {}
            (Some(kind), 0) => self.end_value(kind, 0),
            _ => {
                let records_parts = kind == Some(Kind::Aggregate) && elements <= wanted;
                self.open.push(Aggregate {
                    kind,
                    elements,
                    remaining: elements,
                    start: self.value_start,
                    records_parts,
                    is_nested: false,
                });
                self.value_start = self.bytes;
            }
        }
        Ok(())
    }

    fn end_bulk(&mut self, kind: Kind, kept: Keep) {
        self.bulk = None;
        if kind == Kind::Error {
            let text = std::mem::take(&mut self.line);
            return self.end_error(&text);
        }
        if kept == Keep::Line {
            self.reply.notice = Notice::of(&self.line, self.open[0].elements);
            self.line.clear();
        }
        self.end_value(kind, 0);
    }

    fn end_error(&mut self, text: &[u8]) {
        let code = ErrorCode::of(text);
        if code == ErrorCode::MOVED {
            self.reply.moved = redirect_target(text);
        }
        self.reply.is_protocol_error = self.open.is_empty() && text.starts_with(b"ERR Protocol error");
        self.end_value(Kind::Error, code.0);
    }

    /// Ends a value, and each aggregate that it completes.
    #[inline]
    fn end_value(&mut self, mut kind: Kind, mut number: u64) {
        let mut is_nested = false;
        loop {
            let bytes = self.bytes - self.value_start;
            let value = Value { kind, depth: self.open.len() as u8, bytes, number, is_nested };
            let Some(parent) = self.open.last_mut() else {
                self.reply.value = value;
                self.complete = true;
                return;
            };
            if parent.records_parts {
                self.reply.parts.push(value);
            }
            parent.is_nested |= kind == Kind::Aggregate;
            parent.remaining -= 1;
            if parent.remaining > 0 {
                self.value_start = self.bytes;
                return;
            }
            let parent_kind = parent.kind;
            let elements = parent.elements;
            is_nested = parent.is_nested;
            self.value_start = parent.start;
            self.open.pop();
            // Attributes end here, and their bytes go to the value that follows.
            let Some(parent_kind) = parent_kind else { return };
            // Only a subscription's confirmation, which ends in a count, stands for an element.
            if parent_kind == Kind::Push && !self.open.is_empty() && (elements, kind) != (3, Kind::Integer) {
                self.reply.inner_pushes.0 += 1;
                self.reply.inner_pushes.1 += self.bytes - self.value_start;
                self.bytes = self.value_start;
                return;
            }
            kind = parent_kind;
            number = elements;
        }
    }
}

fn keep(line: &mut Vec<u8>, bytes: &[u8]) {
    line.extend_from_slice(&bytes[..bytes.len().min(KEPT_OF_LINE - line.len())]);
}

/// As in `1767168000.123456 [0 127.0.0.1:50000] "get" "key"`.
pub(super) fn is_monitor_line(text: &[u8]) -> bool {
    text.get(17..19) == Some(b" [") && text[10] == b'.' && text[..10].iter().all(u8::is_ascii_digit)
}

fn redirect_target(text: &[u8]) -> Option<(u16, Owner)> {
    let (slot, address) = str::from_utf8(text).ok()?.strip_prefix("MOVED ")?.split_once(' ')?;
    let (host, port) = address.rsplit_once(':')?;
    let owner = match (Endpoint::parse(address), port.parse().ok()?) {
        (Some(address), _) => Owner::Address(address),
        (None, port) if host.is_empty() => Owner::Port(port),
        (None, port) => Owner::Named(xxhash_rust::xxh3::xxh3_64(host.as_bytes()) as u16, port),
    };
    Some((slot.parse().ok().filter(|&slot| usize::from(slot) < crate::decode::key::SLOTS)?, owner))
}
