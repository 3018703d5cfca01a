//! The names in a request, packed so that an ordinary command allocates nothing.

use super::outcome::Outcome;
use crate::decode::resp::{Kind, Value};

/// A record is its kind, the name's length (2 bytes), a key's own request and reply bytes (4 each), and the name.
const HEADER: usize = 11;
const INLINE: usize = 75;
const WRITES: u8 = 1;
const HIT: u8 = 2;
const MISS: u8 = 4;
const HIDDEN: u8 = 8;

/// A name that is not a key.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Label {
    Script = 16,
    Function = 32,
    Channel = 48,
    ClientName = 64,
    Library = 80,
    LibraryVersion = 96,
}

/// Keys first, then labels.
#[derive(Clone, Debug)]
pub struct Names {
    inline: [u8; INLINE],
    inline_length: u8,
    key_count: u32,
    /// Takes over when the records outgrow `inline`.
    heap: Vec<u8>,
}

impl Default for Names {
    #[inline(always)]
    fn default() -> Self {
        Names { inline: [0; INLINE], inline_length: 0, key_count: 0, heap: Vec::new() }
    }
}

pub struct Key<'a> {
    pub name: &'a [u8],
    pub writes: bool,
    pub hidden: bool,
    pub request_bytes: u64,
    pub reply_bytes: u64,
    pub outcome: Option<Outcome>,
}

impl Names {
    #[inline(always)]
    pub(super) fn push_key(&mut self, name: &[u8], writes: bool, own_request_bytes: u32) {
        self.key_count += 1;
        self.push(u8::from(writes), name, own_request_bytes);
    }

    pub(super) fn push_label(&mut self, label: Label, name: &[u8]) {
        self.push(label as u8, name, 0);
    }

    #[inline(always)]
    fn push(&mut self, kind: u8, name: &[u8], own_request_bytes: u32) {
        let start = usize::from(self.inline_length);
        match self.inline.get_mut(start..start + HEADER + name.len()).and_then(|room| room.split_first_chunk_mut()) {
            Some((head, tail)) if self.heap.is_empty() => {
                *head = header(kind, name, own_request_bytes);
                tail.copy_from_slice(name);
                self.inline_length += (HEADER + name.len()) as u8;
            }
            _ => self.push_on_heap(kind, &crate::decode::key::shorten(name), own_request_bytes),
        }
    }

    fn push_on_heap(&mut self, kind: u8, name: &[u8], own_request_bytes: u32) {
        if self.heap.is_empty() {
            self.heap.reserve(4 * INLINE);
            self.heap.extend_from_slice(&self.inline[..self.inline_length.into()]);
        }
        self.heap.extend_from_slice(&header(kind, name, own_request_bytes));
        self.heap.extend_from_slice(name);
    }

    #[inline]
    pub fn key_count(&self) -> u32 {
        self.key_count
    }

    #[inline]
    pub(super) fn heap_bytes(&self) -> usize {
        self.heap.capacity()
    }

    #[inline]
    fn records(&self) -> impl Iterator<Item = (&[u8; HEADER], &[u8])> {
        let mut rest = if self.heap.is_empty() { &self.inline[..self.inline_length.into()] } else { &self.heap[..] };
        std::iter::from_fn(move || {
            let (header, tail) = rest.split_first_chunk::<HEADER>()?;
            let name;
            (name, rest) = tail.split_at(usize::from(u16::from_le_bytes([header[1], header[2]])));
            Some((header, name))
        })
    }

    #[inline]
    pub fn keys(&self) -> impl Iterator<Item = Key<'_>> {
        self.records().take(self.key_count as usize).map(|(&[kind, _, _, a, b, c, d, e, f, g, h], name)| Key {
            name,
            writes: kind & WRITES != 0,
            hidden: kind & HIDDEN != 0,
            request_bytes: u32::from_le_bytes([a, b, c, d]).into(),
            reply_bytes: u32::from_le_bytes([e, f, g, h]).into(),
            outcome: match kind & (HIT | MISS) {
                HIT => Some(Outcome::Hit),
                MISS => Some(Outcome::Miss),
                _ => None,
            },
        })
    }

    /// The name of a request's only key, and whether it is written.
    #[inline(always)]
    pub fn only_key(&self) -> Option<(&[u8], bool)> {
        let [kind, length, ..] = self.inline;
        let is_only = self.key_count == 1 && self.inline_length > 0 && kind & HIDDEN == 0 && self.heap.is_empty();
        self.inline.get(HEADER..HEADER + usize::from(length)).filter(|_| is_only).map(|name| (name, kind & WRITES != 0))
    }

    pub fn labels(&self, label: Label) -> impl Iterator<Item = &[u8]> {
        self.records().filter(move |(header, _)| header[0] == label as u8).map(|(_, name)| name)
    }

    pub(super) fn set_replies(&mut self, elements: &[Value]) {
        let mut elements = elements.iter();
        self.edit_keys(|header, _| {
            let Some(element) = elements.next() else { return };
            header[0] |= if element.kind == Kind::Null { MISS } else { HIT };
            header[7..].copy_from_slice(&u32::try_from(element.bytes).unwrap_or(0).to_le_bytes());
        });
    }

    pub(super) fn forget_replies(&mut self) {
        self.edit_keys(|header, _| {
            header[0] &= !(HIT | MISS);
            header[7..].fill(0);
        });
    }

    /// Leaves the other keys out of [`Exchange::keys`](super::Exchange::keys), and says whether any key is left.
    pub fn show_only(&mut self, mut wanted: impl FnMut(&[u8]) -> bool) -> bool {
        let mut any = false;
        self.edit_keys(|header, name| match wanted(name) {
            true => any = true,
            false => header[0] |= HIDDEN,
        });
        any
    }

    fn edit_keys(&mut self, mut edit: impl FnMut(&mut [u8; HEADER], &[u8])) {
        let mut rest = if self.heap.is_empty() { &mut self.inline[..] } else { &mut self.heap[..] };
        for _ in 0..self.key_count {
            let Some((header, tail)) = rest.split_first_chunk_mut::<HEADER>() else { return };
            let name;
            (name, rest) = tail.split_at_mut(usize::from(u16::from_le_bytes([header[1], header[2]])));
            edit(header, name);
        }
    }
}

#[inline(always)]
fn header(kind: u8, name: &[u8], own_request_bytes: u32) -> [u8; HEADER] {
    let [low, high] = (name.len() as u16).to_le_bytes();
    let [a, b, c, d] = own_request_bytes.to_le_bytes();
    [kind, low, high, a, b, c, d, 0, 0, 0, 0]
}
