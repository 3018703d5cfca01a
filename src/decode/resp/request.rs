//! Requests: arrays of bulk strings, or inline lines.

use super::framing::{MALFORMED, Malformed, header, integer, take_bulk, take_line};
use super::inline;
use crate::capture::Limit;
use crate::decode::command::{Arg, Args, Command, CommandTable};
use crate::decode::fast_paths;

/// The server's own limit.
const LONGEST_INLINE: usize = 64 << 10;
const LONGEST_HEADER: usize = 24;
/// A longer key or script is skipped like a value.
const LONGEST_ARGUMENT: u64 = 1 << 20;
const MOST_KEPT_BYTES: usize = 32 << 20;
const MOST_KEPT_ARGUMENTS: usize = 1 << 21;

/// A whole request, or the start of one whose rest was lost.
pub struct Frame<'a> {
    /// None for a blank line or an empty array, which the server ignores.
    pub command: Option<&'static Command>,
    pub args: Args<'a>,
    pub bytes: u64,
    pub inline: bool,
    pub limit: Option<Limit>,
}

/// Memory that all connections share, and that the latest [`Frame`] borrows.
#[derive(Default)]
pub struct Scratch {
    args: Vec<Arg>,
    words: Vec<u8>,
    spare: Option<Box<Partial>>,
}

#[derive(Default)]
pub struct RequestDecoder {
    partial: Option<Box<Partial>>,
}

/// A request that spans segments. Only the arguments that its command needs are kept.
#[derive(Default)]
struct Partial {
    state: State,
    line: Vec<u8>,
    count: usize,
    index: usize,
    bytes: u64,
    command: Option<&'static Command>,
    kept: Vec<u8>,
    args: Vec<Arg>,
    limit: Option<Limit>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    FirstLine,
    Header,
    Bulk {
        remaining: u64,
        keep: bool,
    },
    Inline,
    Complete,
}

impl RequestDecoder {
    /// Consumes `input` up to the end of the next request, or all of it if the request goes on.
    #[inline]
    pub fn next<'input: 'frame, 'frame>(
        &mut self,
        input: &mut &'input [u8],
        scratch: &'frame mut Scratch,
        table: &CommandTable,
    ) -> Result<Option<Frame<'frame>>, Malformed> {
        if self.partial.is_none()
            && fast_paths::are_on()
            && let Some(length) = whole(input, &mut scratch.args)
        {
            let bytes;
            (bytes, *input) = input.split_at(length);
            return Ok(Some(Frame::new(bytes, &scratch.args, length as u64, table)));
        }
        self.resume(input, scratch, table)
    }

    fn resume<'a>(
        &mut self,
        input: &mut &[u8],
        scratch: &'a mut Scratch,
        table: &CommandTable,
    ) -> Result<Option<Frame<'a>>, Malformed> {
        let mut partial = self.partial.take().unwrap_or_else(|| Partial::recycled(scratch.spare.take()));
        partial.read(input, table)?;
        match partial.state {
            State::Complete => Ok(Some(scratch.spare.insert(partial).frame())),
            State::Inline => {
                let partial = scratch.spare.insert(partial);
                inline::split(&partial.line, &mut scratch.words, &mut scratch.args).ok_or(MALFORMED)?;
                let args = Args { count: scratch.args.len(), list: &scratch.args, bytes: &scratch.words };
                let command = args.get(0).map(|name| table.find_typed(name).resolve(&args));
                Ok(Some(Frame { command, args, bytes: partial.bytes, inline: true, limit: None }))
            }
            _ => {
                self.partial = Some(partial);
                Ok(None)
            }
        }
    }

    /// Passes over lost bytes as far as they lie in the current bulk string, and returns how many do.
    pub fn skip(&mut self, length: u64) -> u64 {
        let Some(partial) = &mut self.partial else { return 0 };
        let State::Bulk { remaining, keep } = partial.state else { return 0 };
        let lost = keep && remaining > 2;
        if lost && partial.command.is_none() {
            return 0;
        }
        if lost {
            partial.args.pop();
        }
        let skipped = length.min(remaining);
        partial.bytes += skipped;
        partial.state = State::Bulk { remaining: remaining - skipped, keep: keep && !lost };
        skipped
    }

    /// Gives up the request in progress, and returns what is known of it, if that includes its name.
    pub fn abandon<'a>(&mut self, scratch: &'a mut Scratch) -> Option<Frame<'a>> {
        let partial = scratch.spare.insert(self.partial.take()?);
        if matches!(partial.state, State::Bulk { remaining: 3.., keep: true }) {
            partial.args.pop();
        }
        let frame = partial.frame();
        frame.command.filter(|command| command.is_resolved(&frame.args)).map(|_| frame)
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

impl<'a> Frame<'a> {
    #[inline(always)]
    fn new(bytes: &'a [u8], list: &'a [Arg], wire_bytes: u64, table: &CommandTable) -> Self {
        let args = Args { count: list.len(), list, bytes };
        #[allow(clippy::manual_map, reason = "`map` would not be inlined")]
        let command = match args.get(0) {
            Some(name) => Some(table.find(name).resolve(&args)),
            None => None,
        };
        Frame { command, args, bytes: wire_bytes, inline: false, limit: None }
    }
}

/// The array at the start of `input`, if all of it is there.
#[inline(always)]
pub fn whole_request<'a>(input: &'a [u8], scratch: &'a mut Scratch, table: &CommandTable) -> Option<Frame<'a>> {
    let length = whole(input, &mut scratch.args)?;
    Some(Frame::new(input, &scratch.args, length as u64, table))
}

#[inline(always)]
fn whole(input: &[u8], args: &mut Vec<Arg>) -> Option<usize> {
    args.clear();
    let (count, at) = header(input, b'*')?;
    let mut rest = input.get(at..)?;
    for _ in 0..count {
        let at = input.len() - rest.len();
        let (length, start) = header(rest, b'$').filter(|&(length, _)| length as u64 <= LONGEST_ARGUMENT)?;
        rest = rest.get(start + length..)?.strip_prefix(b"\r\n")?;
        args.push(Arg { start: (at + start) as u32, length: length as u32, wire_offset: at as u32 });
    }
    Some(input.len() - rest.len())
}

impl Partial {
    fn recycled(spare: Option<Box<Partial>>) -> Box<Partial> {
        let Some(mut spare) = spare.filter(|spare| spare.footprint() < 2048) else { return Box::default() };
        let Partial { mut line, mut kept, mut args, .. } = std::mem::take(&mut *spare);
        line.clear();
        kept.clear();
        args.clear();
        *spare = Partial { line, kept, args, ..Partial::default() };
        spare
    }

    /// With room for the copy of its keys that the finished request will hold.
    fn footprint(&self) -> usize {
        size_of::<Partial>() + self.line.capacity() + 2 * (self.kept.len() + self.args.len() * size_of::<Arg>())
    }

    fn seen(&self) -> Args<'_> {
        Args { count: self.count, list: &self.args, bytes: &self.kept }
    }

    fn frame(&self) -> Frame<'_> {
        Frame { command: self.command, args: self.seen(), bytes: self.bytes, inline: false, limit: self.limit }
    }

    fn read(&mut self, input: &mut &[u8], table: &CommandTable) -> Result<(), Malformed> {
        loop {
            let available = input.len();
            match self.state {
                State::Complete | State::Inline => return Ok(()),
                State::Bulk { remaining: 0, .. } => self.end_bulk(table),
                _ if input.is_empty() => return Ok(()),
                State::Bulk { mut remaining, keep } => {
                    let content = take_bulk(input, &mut remaining)?;
                    if keep {
                        self.kept.extend_from_slice(content);
                    }
                    self.bytes += (available - input.len()) as u64;
                    self.state = State::Bulk { remaining, keep };
                }
                State::FirstLine | State::Header => self.read_line(input)?,
            }
        }
    }

    fn read_line(&mut self, input: &mut &[u8]) -> Result<(), Malformed> {
        let sign = if self.state == State::Header { b'$' } else { b'*' };
        if let Some((number, length)) = header(input, sign).filter(|_| self.line.is_empty() && fast_paths::are_on()) {
            *input = &input[length..];
            self.bytes += length as u64;
            return self.take_header(sign, number as i64, length);
        }
        let (piece, complete) = take_line(input);
        let first = *self.line.first().unwrap_or(&piece[0]);
        let longest = match (self.state, first) {
            (State::FirstLine, b'*') | (State::Header, b'$') => LONGEST_HEADER,
            (State::FirstLine, _) => LONGEST_INLINE,
            _ => return Err(MALFORMED),
        };
        if self.line.len() + piece.len() > longest {
            return Err(MALFORMED);
        }
        self.line.extend_from_slice(piece);
        self.bytes += piece.len() as u64;
        if complete && longest == LONGEST_INLINE {
            self.state = State::Inline;
        } else if complete {
            let number = self.line[1..].strip_suffix(b"\r\n").and_then(integer).ok_or(MALFORMED)?;
            self.take_header(first, number, self.line.len())?;
            self.line.clear();
        }
        Ok(())
    }

    /// Its line was of this `length`.
    #[inline]
    fn take_header(&mut self, sign: u8, number: i64, length: usize) -> Result<(), Malformed> {
        match (sign, number) {
            (b'*', ..=0) => self.state = State::Complete,
            (b'*', ..=0x7fff_ffff) => (self.state, self.count) = (State::Header, number as usize),
            (b'$', 0..) => self.begin_bulk(number as u64, self.bytes - length as u64),
            _ => return Err(MALFORMED),
        }
        Ok(())
    }

    fn begin_bulk(&mut self, length: u64, wire_offset: u64) {
        let mut keep = self.command.is_none_or(|command| command.needs_next(&self.seen(), self.index));
        if keep && length > LONGEST_ARGUMENT {
            keep = false;
            self.limit = Some(Limit::KeyLength);
        } else if keep && (self.kept.len() > MOST_KEPT_BYTES || self.index > MOST_KEPT_ARGUMENTS) {
            keep = false;
            self.limit = Some(Limit::KeysPerCommand);
        }
        if keep {
            let wire_offset = wire_offset as u32;
            self.args.resize(self.index, Arg::UNSEEN);
            self.args.push(Arg { start: self.kept.len() as u32, length: length as u32, wire_offset });
        }
        self.state = State::Bulk { remaining: length + 2, keep };
    }

    fn end_bulk(&mut self, table: &CommandTable) {
        match self.index {
            0 => self.command = Some(table.find(self.seen().get(0).unwrap_or_default())),
            1 => self.command = self.command.map(|command| command.resolve(&self.seen())),
            _ => {}
        }
        self.index += 1;
        self.state = if self.index == self.count { State::Complete } else { State::Header };
    }
}
