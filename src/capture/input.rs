//! A named stream of bytes, decompressed if its content says so.

use anyhow::{Context, Result};
use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, mpsc};

pub type Bytes = Box<dyn Read + Send>;

pub struct Input {
    pub name: String,
    /// Set for a regular file, which can be closed and opened again. A pipe cannot.
    pub path: Option<PathBuf>,
    head: Vec<u8>,
    rest: Bytes,
}

impl Input {
    /// Opens a file, or standard input for `-`.
    pub fn open(path: &Path) -> Result<Self> {
        if path == Path::new("-") {
            return Input::new("standard input", io::stdin());
        }
        let name = path.display().to_string();
        let file = File::open(path).context(name.clone())?;
        let path = file.metadata()?.is_file().then(|| path.to_owned());
        Ok(Input { path, ..Input::new(&name, file)? })
    }

    pub fn new(name: &str, mut bytes: impl Read + Send + 'static) -> Result<Self> {
        let mut head = Vec::new();
        bytes.by_ref().take(18).read_to_end(&mut head).context(name.to_owned())?;
        Ok(Input { name: name.to_owned(), path: None, head, rest: Box::new(bytes) })
    }

    pub fn starts_with(&self, magic: &[u8]) -> bool {
        self.head.starts_with(magic)
    }

    pub fn raw(self) -> impl Read + Send {
        Cursor::new(self.head).chain(self.rest)
    }

    /// How much of its content a zstd stream makes its reader keep (RFC 8878, 3.1.1.1). None for any other stream.
    pub(super) fn zstd_window(&self) -> Option<usize> {
        const SINGLE_SEGMENT: u8 = 0x20;
        /// The most that any level uses unless asked.
        const USUAL: usize = 8 << 20;
        match self.head[..] {
            [0x28, 0xb5, 0x2f, 0xfd, flags, window, ..] if flags & SINGLE_SEGMENT == 0 => {
                Some((8 + usize::from(window & 7)) << (7 + (window >> 3).min(17)))
            }
            [0x28, 0xb5, 0x2f, 0xfd, ..] => {
                let length = zstd::zstd_safe::get_frame_content_size(&self.head).ok().flatten();
                Some(length.map_or(USUAL, |length| length.min(1 << 27) as usize))
            }
            // Parallel compressors open with a skippable frame.
            [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(USUAL),
            _ => None,
        }
    }

    /// The content, with `progress` counting the bytes read from the file.
    pub(super) fn content(self, progress: Arc<AtomicU64>, threaded: bool) -> io::Result<Bytes> {
        let gzip = self.starts_with(&[0x1f, 0x8b]);
        let zstd = self.zstd_window().is_some();
        let raw = Metered(self.raw(), progress);
        let decompressed: Bytes = match (gzip, zstd) {
            (true, _) => Box::new(flate2::read::MultiGzDecoder::new(raw)),
            (_, true) => Box::new(zstd::Decoder::new(raw)?),
            _ => return Ok(Box::new(raw)),
        };
        Ok(if threaded { Box::new(ReadAhead::spawn(decompressed)) } else { decompressed })
    }
}

struct Metered<R>(R, Arc<AtomicU64>);

impl<R: Read> Read for Metered<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        self.1.fetch_add(count as u64, Ordering::Relaxed);
        Ok(count)
    }
}

/// Reads on a thread of its own.
struct ReadAhead {
    blocks: mpsc::Receiver<io::Result<Vec<u8>>>,
    block: Cursor<Vec<u8>>,
}

impl ReadAhead {
    fn spawn(mut bytes: Bytes) -> Self {
        let (sender, blocks) = mpsc::sync_channel(4);
        std::thread::spawn(move || {
            loop {
                let mut block = vec![0; 1 << 18];
                let read = bytes.read(&mut block);
                let last = !matches!(read, Ok(1..));
                block.truncate(*read.as_ref().unwrap_or(&0));
                if sender.send(read.map(|_| block)).is_err() || last {
                    break;
                }
            }
        });
        ReadAhead { blocks, block: Cursor::default() }
    }
}

impl Read for ReadAhead {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.block.position() == self.block.get_ref().len() as u64 {
            self.block = Cursor::new(self.blocks.recv().unwrap_or(Ok(Vec::new()))?);
        }
        self.block.read(buffer)
    }
}
