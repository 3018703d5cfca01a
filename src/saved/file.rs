//! The `.resptap` file: a magic word, a version, and an [`Analysis`] as MessagePack in a checksummed zstd frame.

use super::stored::Stored;
use super::{keys, v1, v2};
use crate::analysis::Analysis;
use crate::analysis::summary::Merge;
use anyhow::{Context, Result, ensure};
use std::io::{self, Read, Write};

pub const MAGIC: &[u8; 8] = b"RESPTAP\0";
/// A field that changes its meaning needs a new version, a migration, and a file in `fixtures/`.
pub const VERSION: u32 = 2;
const LARGEST_CONTENT: u64 = 2 << 30;
const DAMAGED: &str = "the summary is damaged";

/// The memory that reading may take.
pub struct Room<'a> {
    /// For the rows of keys. The lightest are left out, with a bound, until the rest fit.
    pub key_bytes: usize,
    /// Asked now and then, because a few bytes of a file can stand for any amount of content.
    pub is_exhausted: &'a dyn Fn() -> bool,
}

pub fn write(analysis: &Analysis, out: &mut dyn Write) -> io::Result<()> {
    write_parts(analysis, &[], out)
}

/// The `lead_ins` are the time before the analysis. An earlier file holds each of them too, whole.
pub fn write_parts(analysis: &Analysis, lead_ins: &[Analysis], out: &mut dyn Write) -> io::Result<()> {
    out.write_all(MAGIC)?;
    out.write_all(&VERSION.to_le_bytes())?;
    let mut frame = zstd::Encoder::new(out, 8)?;
    frame.include_checksum(true)?;
    let mut content = io::BufWriter::new(frame);
    let saved = v2::Analysis { lead_ins: lead_ins.iter().map(Stored::store).collect(), ..Stored::store(analysis) };
    rmp_serde::encode::write_named(&mut content, &saved).map_err(io::Error::other)?;
    content.into_inner()?.finish().map(drop)
}

pub fn read(file: impl Read) -> Result<Analysis> {
    let (mut analysis, lead_ins) = read_parts(file, Room { key_bytes: usize::MAX, is_exhausted: &|| false })?;
    lead_ins.iter().for_each(|lead_in| analysis.absorb(lead_in));
    Ok(analysis)
}

/// The analysis and its lead-ins.
pub fn read_parts(mut file: impl Read, room: Room) -> Result<(Analysis, Vec<Analysis>)> {
    let mut magic = [0; 8];
    let mut version = [0; 4];
    file.read_exact(&mut magic).and_then(|()| file.read_exact(&mut version)).context(DAMAGED)?;
    let version = u32::from_le_bytes(version);
    ensure!(magic == *MAGIC && version > 0, DAMAGED);
    ensure!(
        version <= VERSION,
        "the summary has format version {version}, and this resptap reads up to {VERSION}; use a newer one"
    );
    keys::ROOM.set(room.key_bytes);
    let content = Watched { content: zstd::Decoder::new(file)?.take(LARGEST_CONTENT), room, was_stopped: false };
    let mut content = io::BufReader::with_capacity(1 << 18, content);
    let parts = parse(version, &mut content);
    ensure!(!content.get_ref().was_stopped, "the summary is damaged, or too large for --memory");
    parts.context(DAMAGED)
}

fn parse(version: u32, content: &mut impl Read) -> Result<(Analysis, Vec<Analysis>)> {
    let parts = if version == 1 {
        (rmp_serde::from_read::<_, v1::Analysis>(&mut *content)?.restore()?, Vec::new())
    } else {
        let mut saved: v2::Analysis = rmp_serde::from_read(&mut *content)?;
        let lead_ins = std::mem::take(&mut saved.lead_ins).restore()?;
        (saved.restore()?, lead_ins)
    };
    // Reading on checks the checksum.
    ensure!(content.read(&mut [0])? == 0, "it goes on after its end");
    Ok(parts)
}

struct Watched<'a, Content> {
    content: Content,
    room: Room<'a>,
    was_stopped: bool,
}

impl<Content: Read> Read for Watched<'_, Content> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.was_stopped |= (self.room.is_exhausted)();
        if self.was_stopped { Err(io::ErrorKind::OutOfMemory.into()) } else { self.content.read(buffer) }
    }
}
