//! Packets set aside in a temporary file, as compressed pcapng. It has no name, and is gone when it is closed.

use super::input::Input;
use super::packet::{Packet, Receiver, Site};
use super::quality::Quality;
use super::reader::{SITE_BLOCK, TLS_KEY_LOG};
use crate::time::Nanos;
use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};

/// A number for each [`LinkType`](super::LinkType). The last stands for all that are not supported.
const LINKS: [u32; 8] = [1, 113, 276, 0, 101, 239, 258, 147];

pub struct Spool {
    out: BufWriter<zstd::Encoder<'static, File>>,
    written: io::Result<()>,
    site: Site,
    pub quality: Quality,
}

impl Spool {
    pub fn new() -> io::Result<Spool> {
        const NANOSECOND_CLOCK: [u32; 2] = [9 | 1 << 16, 9];
        let mut encoder = zstd::Encoder::new(tempfile::tempfile()?, 1)?;
        // Many spools are read side by side.
        encoder.window_log(16)?;
        let mut spool = Spool { out: BufWriter::new(encoder), written: Ok(()), site: 0, quality: Quality::default() };
        spool.block(0x0a0d_0d0a, &[0x1a2b_3c4d, 1, u32::MAX, u32::MAX], &[])?;
        for link in LINKS {
            spool.block(1, &[link, 0, NANOSECOND_CLOCK[0], NANOSECOND_CLOCK[1], 0], &[])?;
        }
        Ok(spool)
    }

    pub fn read_back(self) -> anyhow::Result<Input> {
        self.written?;
        let mut file = self.out.into_inner().map_err(|error| error.into_error())?.finish()?;
        file.rewind()?;
        Input::new("a temporary file", file)
    }

    fn block(&mut self, kind: u32, words: &[u32], data: &[u8]) -> io::Result<()> {
        let padding = data.len().next_multiple_of(4) - data.len();
        let length = (12 + 4 * words.len() + data.len() + padding) as u32;
        [kind, length].iter().chain(words).try_for_each(|word| self.out.write_all(&word.to_le_bytes()))?;
        [data, &[0; 3][..padding], &length.to_le_bytes()].iter().try_for_each(|bytes| self.out.write_all(bytes))
    }
}

impl Receiver for Spool {
    fn packet(&mut self, Packet { time, link, data, length }: Packet) {
        let interface = LINKS.iter().position(|&number| link == (number as i32).into()).unwrap_or(LINKS.len() - 1);
        let words = [interface as u32, (time >> 32) as u32, time as u32, data.len() as u32, length as u32];
        self.written = self.block(6, &words, data);
    }

    fn site(&mut self, site: Site) {
        if std::mem::replace(&mut self.site, site) != site {
            self.written = self.block(SITE_BLOCK, &[site], &[]);
        }
    }

    fn secrets(&mut self, lines: &[u8]) {
        self.written = self.block(10, &[TLS_KEY_LOG, lines.len() as u32], lines);
    }

    fn idle(&mut self, _: Nanos) {}

    fn quality(&mut self) -> &mut Quality {
        &mut self.quality
    }

    fn wants_more(&self) -> bool {
        self.written.is_ok()
    }
}
