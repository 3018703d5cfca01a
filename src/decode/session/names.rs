//! The names in a request, packed so that an ordinary command allocates nothing.

use super::outcome::Outcome;
use crate::decode::resp::{Kind, Value};

/// A record is its kind, the name's length (2 bytes) and the name. With [`SIZED`], a key's own request and reply bytes
/// (4 each) follow.
const HEADER: usize = 3;
const SIZES: usize = 8;
const INLINE: usize = 74;
const SIZED: u8 = 128;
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
pub struct Names(Records);

#[derive(Clone, Debug)]
#[repr(u8)]
enum Records {
    Inline {
        length: u8,
        bytes: [u8; INLINE],
        keys: u32,
    },
    /// No label starts before `labels`.
    Heap {
        keys: u32,
        bytes: Vec<u8>,
        labels: usize,
    },
}

impl Default for Names {
    #[inline(always)]
    fn default() -> Self {
        Names(Records::Inline { length: 0, bytes: [0; INLINE], keys: 0 })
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
    pub(super) fn push_key(&mut self, name: &[u8], writes: bool) {
        *self.keys_mut() += 1;
        self.push(u8::from(writes), name, &[]);
    }

    /// For a key that has its own part of the request or the reply.
    pub(super) fn push_sized_key(&mut self, name: &[u8], writes: bool, request_bytes: u32) {
        *self.keys_mut() += 1;
        self.push(u8::from(writes) | SIZED, name, &u64::from(request_bytes).to_le_bytes());
    }

    pub(super) fn push_label(&mut self, label: Label, name: &[u8]) {
        self.push(label as u8, name, &[]);
    }

    #[inline(always)]
    fn push(&mut self, kind: u8, name: &[u8], sizes: &[u8]) {
        if let Records::Inline { length, bytes, .. } = &mut self.0
            && let Some(room) =
                bytes.get_mut(usize::from(*length)..usize::from(*length) + HEADER + name.len() + sizes.len())
        {
            *length += room.len() as u8;
            room[..HEADER].copy_from_slice(&header(kind, name));
            room[HEADER + name.len()..].copy_from_slice(sizes);
            room[HEADER..HEADER + name.len()].copy_from_slice(name);
        } else {
            self.push_on_heap(kind, name, sizes);
        }
    }

    #[inline(never)]
    fn push_on_heap(&mut self, kind: u8, name: &[u8], sizes: &[u8]) {
        if let Records::Inline { keys, .. } = self.0 {
            let mut bytes = Vec::with_capacity(4 * INLINE);
            bytes.extend_from_slice(self.bytes());
            self.0 = Records::Heap { keys, bytes, labels: 0 };
        }
        if let Records::Heap { bytes, labels, .. } = &mut self.0 {
            let name = crate::decode::key::shorten(name);
            bytes.extend_from_slice(&header(kind, &name));
            bytes.extend_from_slice(&name);
            bytes.extend_from_slice(sizes);
            if kind & !SIZED <= WRITES {
                *labels = bytes.len();
            }
        }
    }

    #[inline(always)]
    pub fn key_count(&self) -> u32 {
        let (Records::Inline { keys, .. } | Records::Heap { keys, .. }) = self.0;
        keys
    }

    #[inline(always)]
    fn keys_mut(&mut self) -> &mut u32 {
        let (Records::Inline { keys, .. } | Records::Heap { keys, .. }) = &mut self.0;
        keys
    }

    #[inline(always)]
    pub(super) fn heap_bytes(&self) -> usize {
        if let Records::Heap { bytes, .. } = &self.0 { bytes.capacity() } else { 0 }
    }

    #[inline(always)]
    fn bytes(&self) -> &[u8] {
        match &self.0 {
            Records::Inline { length, bytes, .. } => &bytes[..usize::from(*length)],
            Records::Heap { bytes, .. } => bytes,
        }
    }

    /// Each with its kind, its name and any sizes.
    #[inline]
    fn records(&self, start: usize) -> impl Iterator<Item = (u8, &[u8], &[u8])> {
        let mut rest = &self.bytes()[start..];
        std::iter::from_fn(move || {
            let (header, tail) = rest.split_first_chunk::<HEADER>()?;
            let (name, tail) = tail.split_at(name_length(header));
            let sizes;
            (sizes, rest) = tail.split_at(sizes_length(header));
            Some((header[0], name, sizes))
        })
    }

    #[inline]
    pub fn keys(&self) -> impl Iterator<Item = Key<'_>> {
        self.records(0).take(self.key_count() as usize).map(|(kind, name, sizes)| {
            let sizes = sizes.first_chunk().map_or(0, |&sizes| u64::from_le_bytes(sizes));
            Key {
                name,
                writes: kind & WRITES != 0,
                hidden: kind & HIDDEN != 0,
                request_bytes: sizes & u64::from(u32::MAX),
                reply_bytes: sizes >> 32,
                outcome: match kind & (HIT | MISS) {
                    HIT => Some(Outcome::Hit),
                    MISS => Some(Outcome::Miss),
                    _ => None,
                },
            }
        })
    }

    /// The name of a request's only key, and whether it is written. None if it has sizes of its own.
    #[inline(always)]
    pub fn only_key(&self) -> Option<(&[u8], bool)> {
        let Records::Inline { bytes: bytes @ [kind @ (0 | WRITES), length, ..], keys: 1, .. } = &self.0 else {
            return None;
        };
        Some((bytes.get(HEADER..HEADER + usize::from(*length))?, *kind == WRITES))
    }

    pub fn labels(&self, label: Label) -> impl Iterator<Item = &[u8]> {
        let start = if let Records::Heap { labels, .. } = self.0 { labels } else { 0 };
        self.records(start).filter(move |&(kind, ..)| kind == label as u8).map(|(_, name, _)| name)
    }

    /// The keys must be sized.
    pub(super) fn set_replies(&mut self, elements: &[Value]) {
        let mut elements = elements.iter();
        self.edit_keys(|kind, _, sizes| {
            let Some(element) = elements.next() else { return };
            *kind |= if element.kind == Kind::Null { MISS } else { HIT };
            sizes[SIZES / 2..].copy_from_slice(&u32::try_from(element.bytes).unwrap_or(0).to_le_bytes());
        });
    }

    pub(super) fn forget_replies(&mut self) {
        self.edit_keys(|kind, _, sizes| {
            *kind &= !(HIT | MISS);
            sizes.iter_mut().skip(SIZES / 2).for_each(|byte| *byte = 0);
        });
    }

    /// Leaves the other keys out of [`Exchange::keys`](super::Exchange::keys), and says whether any key is left.
    pub fn show_only(&mut self, mut wanted: impl FnMut(&[u8]) -> bool) -> bool {
        let mut any = false;
        self.edit_keys(|kind, name, _| match wanted(name) {
            true => any = true,
            false => *kind |= HIDDEN,
        });
        any
    }

    fn edit_keys(&mut self, mut edit: impl FnMut(&mut u8, &[u8], &mut [u8])) {
        let (keys, mut rest) = match &mut self.0 {
            Records::Inline { keys, bytes, .. } => (*keys, &mut bytes[..]),
            Records::Heap { keys, bytes, .. } => (*keys, &mut bytes[..]),
        };
        for _ in 0..keys {
            let Some((header, tail)) = rest.split_first_chunk_mut::<HEADER>() else { return };
            let (name, tail) = tail.split_at_mut(name_length(header));
            let sizes;
            (sizes, rest) = tail.split_at_mut(sizes_length(header));
            edit(&mut header[0], name, sizes);
        }
    }
}

#[inline(always)]
fn header(kind: u8, name: &[u8]) -> [u8; HEADER] {
    let [low, high] = (name.len() as u16).to_le_bytes();
    [kind, low, high]
}

#[inline(always)]
fn name_length(&[_, low, high]: &[u8; HEADER]) -> usize {
    u16::from_le_bytes([low, high]).into()
}

#[inline(always)]
fn sizes_length(&[kind, ..]: &[u8; HEADER]) -> usize {
    if kind & SIZED == 0 { 0 } else { SIZES }
}
