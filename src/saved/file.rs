//! The `.resptap` file: a magic word, a version, and an [`Analysis`] as MessagePack in a checksummed zstd frame.

use super::stored::Stored;
use super::{v1, v2};
use crate::analysis::Analysis;
use anyhow::{Context, Result, ensure};
use std::io::{self, Read, Write};

pub const MAGIC: &[u8; 8] = b"RESPTAP\0";
/// A field that changes its meaning needs a new version, a migration, and a file in `fixtures/`.
pub const VERSION: u32 = 2;
/// The top so many keys of each ranking are saved.
pub const KEYS: usize = 10_000;
const LARGEST_CONTENT: u64 = 2 << 30;

pub fn write(analysis: &Analysis, out: &mut dyn Write) -> io::Result<()> {
    out.write_all(MAGIC)?;
    out.write_all(&VERSION.to_le_bytes())?;
    let mut frame = zstd::Encoder::new(out, 6)?;
    frame.include_checksum(true)?;
    let mut content = io::BufWriter::new(frame);
    rmp_serde::encode::write_named(&mut content, &v2::Analysis::store(analysis)).map_err(io::Error::other)?;
    content.into_inner()?.finish().map(drop)
}

pub fn read(mut file: impl Read) -> Result<Analysis> {
    const DAMAGED: &str = "the summary is damaged";
    let mut magic = [0; 8];
    let mut version = [0; 4];
    let mut content = Vec::new();
    file.read_exact(&mut magic).and_then(|()| file.read_exact(&mut version)).context(DAMAGED)?;
    let version = u32::from_le_bytes(version);
    ensure!(magic == *MAGIC && version > 0, DAMAGED);
    ensure!(
        version <= VERSION,
        "the summary has format version {version}, and this resptap reads up to {VERSION}; use a newer one"
    );
    // The checksum is at the end, so nothing is parsed before all is read.
    zstd::Decoder::new(file)?.take(LARGEST_CONTENT).read_to_end(&mut content).context(DAMAGED)?;
    let saved = match version {
        1 => rmp_serde::from_slice::<v1::Analysis>(&content).map(v2::Analysis::from),
        _ => rmp_serde::from_slice(&content),
    };
    saved.context(DAMAGED)?.restore().context(DAMAGED)
}
