//! The packets of one pcap or pcapng stream.

use super::buffer::Buffer;
use super::packet::{LinkType, Packet};
use crate::time::{Nanos, SECOND};
use anyhow::{Result, anyhow, bail, ensure};
use pcap_parser::{Block, OptionCode, PcapNGOption};
use std::ops::Range;

/// Far above any packet, even with BIG TCP, and far below what a damaged length asks for.
const LONGEST_RECORD: usize = 16 << 20;
const SECTION: [u8; 4] = [0x0a, 0x0d, 0x0d, 0x0a];
/// The kind of a pcapng block of secrets.
pub const TLS_KEY_LOG: u32 = 0x544c_534b;
/// The type of the block in which a spool says where its next packets were captured. It is one for local use.
pub const SITE_BLOCK: u32 = 0x8000_0001;

#[derive(Debug)]
struct CutOff;

impl std::fmt::Display for CutOff {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("it is cut off in the middle of a record")
    }
}

struct Interface {
    link: LinkType,
    ticks_per_second: u64,
    offset_seconds: i64,
    snap_length: usize,
    /// By its statistics, and by the counts on its packets. They may be the same drops.
    dropped: [u64; 2],
}

#[derive(Clone, Copy)]
struct PcapLayout {
    header: usize,
    tick: Nanos,
    link: LinkType,
}

impl PcapLayout {
    /// The record at the start of `bytes`, if all of it is there.
    #[inline(always)]
    fn record(self, bytes: &[u8], big_endian: bool) -> Option<Record> {
        let words = bytes.first_chunk::<16>()?.as_chunks().0;
        let word = |at: usize| if big_endian { u32::from_be_bytes(words[at]) } else { u32::from_le_bytes(words[at]) };
        let time = Nanos::from(word(0)) * SECOND + Nanos::from(word(1)) * self.tick;
        let data = self.header..self.header + word(2) as usize;
        let is_whole = data.end <= bytes.len() && word(2) | word(3) != 0;
        is_whole.then_some(Record { time, link: self.link, data, length: word(3) as usize })
    }
}

struct Record {
    time: Nanos,
    link: LinkType,
    data: Range<usize>,
    length: usize,
}

impl Record {
    #[inline(always)]
    fn packet<'a>(&self, bytes: &'a [u8]) -> Packet<'a> {
        let data = &bytes[self.data.clone()];
        Packet { time: self.time, link: self.link, data, length: self.length.max(data.len()) }
    }
}

pub struct Reader {
    buffer: Buffer,
    big_endian: bool,
    /// None for pcapng.
    pcap: Option<PcapLayout>,
    interfaces: Vec<Interface>,
    has_supported_link: bool,
    /// The size of the record that `current` points into.
    lent: usize,
    current: Option<Record>,
    latest: Nanos,
    pub dropped: Option<u64>,
    /// The lines of key logs that stood before the current packet, until they are taken.
    pub secrets: Vec<u8>,
    /// Of the current packet, if this is a spool.
    pub site: super::Site,
    /// Why the stream ended early.
    pub damage: Option<String>,
}

impl Reader {
    /// Reads up to the first packet. Damage up to there is an error; later it only ends the stream.
    pub fn open(buffer: Buffer) -> Result<Self> {
        let mut reader = Reader {
            buffer,
            big_endian: false,
            pcap: None,
            interfaces: Vec::new(),
            has_supported_link: false,
            lent: 0,
            current: None,
            latest: 0,
            dropped: None,
            secrets: Vec::new(),
            site: 0,
            damage: None,
        };
        reader.read_file_header()?;
        match reader.read_record() {
            Err(error) if error.is::<CutOff>() && reader.buffer.position > 0 => reader.end_early(error),
            read => reader.current = read?,
        }
        // A pcapng file may describe a supported interface later on.
        if reader.pcap.is_some() {
            reader.check_links()?;
        }
        Ok(reader)
    }

    #[inline(always)]
    pub fn packet(&self) -> Option<Packet<'_>> {
        Some(self.current.as_ref()?.packet(self.buffer.unread()))
    }

    /// Offers the current packet and those after it in the buffer, for as long as they are taken. Returns the time of
    /// the last that was, after which the reader must advance. Only the usual kind of pcap file offers any.
    #[inline(always)]
    pub fn offer_buffered(&mut self, mut take: impl FnMut(Packet) -> bool) -> Option<Nanos> {
        let layout = self.pcap.filter(|_| !self.big_endian && self.current.is_some())?;
        let mut rest = self.buffer.unread();
        let mut latest = self.latest;
        while let Some(record) = layout.record(rest, false)
            && take(record.packet(rest))
        {
            (latest, rest) = (record.time, &rest[record.data.end..]);
        }
        let taken = self.buffer.unread().len() - rest.len();
        (taken > 0).then(|| {
            (self.lent, self.latest) = (taken, latest);
            latest
        })
    }

    #[inline(always)]
    pub fn advance(&mut self) {
        self.buffer.consume(std::mem::take(&mut self.lent));
        match self.buffered_pcap_record() {
            Some(record) => (self.lent, self.latest, self.current) = (record.data.end, record.time, Some(record)),
            None => self.advance_slowly(),
        }
    }

    #[inline(never)]
    fn advance_slowly(&mut self) {
        match self.read_record() {
            Ok(record) => self.current = record,
            Err(error) => self.end_early(error),
        }
    }

    /// Whether the next packet has yet to be read from the source.
    pub fn is_drained(&self) -> bool {
        self.buffer.unread().len() == self.lent
    }

    pub fn check_links(&self) -> Result<()> {
        match self.interfaces.first() {
            Some(Interface { link: LinkType::Unsupported(number), .. }) if !self.has_supported_link => bail!(
                "link type {number} is not supported; resptap reads Ethernet, Linux cooked, BSD loopback, raw IP, NFLOG and PKTAP"
            ),
            _ => Ok(()),
        }
    }

    #[cold]
    fn end_early(&mut self, error: anyhow::Error) {
        self.current = None;
        let time = if self.latest > 0 { format!(" ({})", crate::time::rfc3339(self.latest)) } else { String::new() };
        self.damage = Some(format!("ends at byte {}{time}: {error}", self.buffer.position));
    }

    fn read_file_header(&mut self) -> Result<()> {
        let complete = self.buffer.fill(24)?;
        ensure!(!self.buffer.unread().is_empty(), "the file is empty");
        if self.buffer.unread().starts_with(&SECTION) {
            return Ok(());
        }
        let Ok((_, header)) = pcap_parser::parse_pcap_header(self.buffer.unread()) else {
            ensure!(complete, "too short to be a pcap or pcapng capture");
            bail!("not a pcap or pcapng capture (tcpdump writes one with -w FILE)");
        };
        self.big_endian = header.is_bigendian();
        // The upper bits of the field describe the frame check sequence.
        let link = header.network.0 & 0xffff;
        let tick = if header.is_nanosecond_precision() { 1 } else { 1000 };
        self.pcap =
            Some(PcapLayout { header: if header.is_modified_format() { 24 } else { 16 }, tick, link: link.into() });
        self.describe(link, (SECOND / tick) as u64, 0, header.snaplen);
        self.buffer.consume(24);
        Ok(())
    }

    fn describe(&mut self, link: i32, ticks_per_second: u64, offset_seconds: i64, snap_length: u32) {
        let link = LinkType::from(link);
        let snap_length = if snap_length == 0 { usize::MAX } else { snap_length as usize };
        self.has_supported_link |= !matches!(link, LinkType::Unsupported(_));
        self.interfaces.push(Interface { link, ticks_per_second, offset_seconds, snap_length, dropped: [0; 2] });
    }

    #[inline]
    fn read_record(&mut self) -> Result<Option<Record>> {
        loop {
            self.buffer.consume(std::mem::take(&mut self.lent));
            if !self.buffer.fill(self.pcap.map_or(12, |pcap| pcap.header))? {
                ensure!(self.buffer.unread().is_empty(), CutOff);
                return Ok(None);
            }
            let record = match self.pcap {
                Some(pcap) => self.read_pcap_record(pcap.header)?,
                None => self.read_block()?,
            };
            if let Some(record) = record {
                self.latest = record.time;
                return Ok(Some(record));
            }
        }
    }

    #[inline]
    fn word(&self, at: usize) -> u32 {
        let bytes = self.buffer.unread()[at..at + 4].try_into().expect("four bytes");
        if self.big_endian { u32::from_be_bytes(bytes) } else { u32::from_le_bytes(bytes) }
    }

    #[inline]
    fn lend(&mut self, size: usize) -> Result<()> {
        ensure!((12..=LONGEST_RECORD).contains(&size), "a record has the impossible length {size}");
        ensure!(self.buffer.fill(size)?, CutOff);
        self.lent = size;
        Ok(())
    }

    fn read_pcap_record(&mut self, header: usize) -> Result<Option<Record>> {
        self.lend(header + self.word(8) as usize)?;
        // Zeros are what a crash leaves at the end of a file.
        self.buffered_pcap_record().map(Some).ok_or_else(|| anyhow!("a record has the impossible length 0"))
    }

    #[inline(always)]
    fn buffered_pcap_record(&self) -> Option<Record> {
        self.pcap?.record(self.buffer.unread(), self.big_endian)
    }

    fn read_block(&mut self) -> Result<Option<Record>> {
        if self.buffer.unread().starts_with(&SECTION) {
            self.big_endian = self.buffer.unread()[8] == 0x1a;
            ensure!(self.word(8) == 0x1a2b_3c4d, "a section header is damaged");
            self.interfaces.clear();
        }
        self.lend(self.word(4) as usize)?;
        let end = self.lent - 4;
        ensure!(self.word(end) as usize == self.lent, "a block's two lengths differ");
        let (interface, ticks, start, captured, length) = match self.word(0) {
            kind @ (2 | 6) if end >= 28 => {
                // The obsolete packet block has a 16-bit interface number.
                let interface = match (kind, self.big_endian) {
                    (6, _) => self.word(8),
                    (_, true) => self.word(8) >> 16,
                    (_, false) => self.word(8) & 0xffff,
                };
                let ticks = u64::from(self.word(12)) << 32 | u64::from(self.word(16));
                (interface, Some(ticks), 28, self.word(20) as usize, self.word(24) as usize)
            }
            3 if end >= 12 => (0, None, 12, (self.word(8) as usize).min(end - 12), self.word(8) as usize),
            1 | 5 => return self.read_interface_block().map(|()| None),
            10 if end >= 16 && self.word(8) == TLS_KEY_LOG => return self.read_secrets(end).map(|()| None),
            SITE_BLOCK if end >= 12 => {
                self.site = self.word(8);
                return Ok(None);
            }
            _ => return Ok(None),
        };
        ensure!(start + captured <= end, "a packet has the impossible length {captured}");
        if let Some(dropped) = self.drop_count(start + captured.next_multiple_of(4)..end).filter(|_| ticks.is_some()) {
            self.note_drops(interface as usize, |[_, sum]| *sum = sum.saturating_add(dropped));
        }
        let interface = self.interfaces.get(interface as usize).ok_or_else(|| anyhow!("a packet has no interface"))?;
        Ok(Some(match ticks {
            Some(ticks) => {
                Record { time: interface.time(ticks), link: interface.link, data: start..start + captured, length }
            }
            None => {
                let data = start..start + captured.min(interface.snap_length);
                Record { time: self.latest, link: interface.link, data, length }
            }
        }))
    }

    #[cold]
    fn read_secrets(&mut self, end: usize) -> Result<()> {
        let lines = self.buffer.unread()[16..end].get(..self.word(12) as usize);
        self.secrets.extend(lines.ok_or_else(|| anyhow!("a block of secrets is damaged"))?.iter().chain(b"\n"));
        ensure!(
            self.secrets.len() < LONGEST_RECORD - 32,
            "it embeds over 16 MiB of TLS secrets; give them with --keylog"
        );
        Ok(())
    }

    /// The packets lost before this one, if its options say.
    #[inline]
    fn drop_count(&self, mut options: Range<usize>) -> Option<u64> {
        const DROP_COUNT: u32 = 4;
        let halves =
            |word: u32| if self.big_endian { [word >> 16, word & 0xffff] } else { [word & 0xffff, word >> 16] };
        while options.len() >= 12 {
            let [code, length] = halves(self.word(options.start));
            if (code, length) == (DROP_COUNT, 8) {
                let [first, second] = [4, 8].map(|at| u64::from(self.word(options.start + at)));
                return Some(if self.big_endian { first << 32 | second } else { second << 32 | first });
            }
            options.start += 4 + (length as usize).next_multiple_of(4);
        }
        None
    }

    #[cold]
    fn note_drops(&mut self, interface: usize, change: impl FnOnce(&mut [u64; 2])) {
        let Some(Interface { dropped, .. }) = self.interfaces.get_mut(interface) else { return };
        let before = dropped[0].max(dropped[1]);
        change(dropped);
        self.dropped = Some(self.dropped.unwrap_or(0).saturating_add(dropped[0].max(dropped[1]) - before));
    }

    #[cold]
    fn read_interface_block(&mut self) -> Result<()> {
        let big_endian = self.big_endian;
        let parse = if big_endian { pcap_parser::parse_block_be } else { pcap_parser::parse_block_le };
        let number = |options: &[PcapNGOption], code| {
            let bytes = *options.iter().find(|option| option.code == OptionCode(code))?.value().first_chunk()?;
            Some(if big_endian { u64::from_be_bytes(bytes) } else { u64::from_le_bytes(bytes) })
        };
        match parse(&self.buffer.unread()[..self.lent]).map_err(|_| anyhow!("an interface block is damaged"))?.1 {
            Block::InterfaceDescription(block) => {
                let base: u64 = if block.if_tsresol & 0x80 == 0 { 10 } else { 2 };
                let ticks = base.checked_pow((block.if_tsresol & 0x7f).into());
                let ticks = ticks.ok_or_else(|| anyhow!("an interface has an impossible clock"))?;
                let link = block.linktype.0;
                let snap_length = block.snaplen;
                let offset = number(&block.options, 14);
                self.describe(link, ticks, offset.unwrap_or(0) as i64, snap_length);
            }
            Block::InterfaceStatistics(block) => {
                let dropped = [5, 7].into_iter().filter_map(|code| number(&block.options, code));
                let dropped = dropped.reduce(u64::saturating_add);
                let interface = block.if_id as usize;
                dropped.into_iter().for_each(|dropped| self.note_drops(interface, |[all, _]| *all = dropped.max(*all)));
            }
            _ => {}
        }
        Ok(())
    }
}

impl Interface {
    fn time(&self, ticks: u64) -> Nanos {
        let nanos = match self.ticks_per_second {
            1_000_000 => i128::from(ticks) * 1000,
            1_000_000_000 => ticks.into(),
            other => i128::from(ticks) * i128::from(SECOND) / i128::from(other),
        };
        // The range of a pcap file's clock, so that no later sum overflows.
        (nanos + i128::from(self.offset_seconds) * i128::from(SECOND)).clamp(0, i128::from(SECOND) << 32) as Nanos
    }
}
