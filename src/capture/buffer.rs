//! A read buffer that lends whole records without copying them.

use super::input::Bytes;
use std::io::{self, ErrorKind, Read};

pub struct Buffer {
    source: Bytes,
    bytes: Vec<u8>,
    start: usize,
    end: usize,
    /// Bytes consumed so far.
    pub position: u64,
}

impl Buffer {
    pub fn new(source: Bytes, size: usize) -> Self {
        Buffer { source, bytes: vec![0; size], start: 0, end: 0, position: 0 }
    }

    #[inline]
    pub fn unread(&self) -> &[u8] {
        &self.bytes[self.start..self.end]
    }

    #[inline]
    pub fn consume(&mut self, count: usize) {
        self.start += count;
        self.position += count as u64;
    }

    /// Makes `count` bytes unread, and says whether the source had them.
    #[inline]
    pub fn fill(&mut self, count: usize) -> io::Result<bool> {
        if self.end - self.start >= count { Ok(true) } else { self.refill(count) }
    }

    #[cold]
    fn refill(&mut self, count: usize) -> io::Result<bool> {
        // Each byte gets the place in its cache line that it has in the file. Some other offsets slow the kernel's
        // copy fivefold on AMD processors.
        let start = (self.position as usize).wrapping_sub(self.bytes.as_ptr().addr()) % 64;
        if start + self.unread().len() < self.bytes.len() {
            self.bytes.copy_within(self.start..self.end, start);
            (self.start, self.end) = (start, start + self.unread().len());
        }
        while self.unread().len() < count {
            // Growth follows the bytes that have arrived, not the length that a record declares.
            if self.end == self.bytes.len() {
                self.bytes.resize(self.end * 2, 0);
            }
            match self.source.read(&mut self.bytes[self.end..]) {
                Ok(0) => return Ok(false),
                Ok(read) => self.end += read,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(true)
    }
}
