//! Several captures as one timeline.

use super::buffer::Buffer;
use super::input::Input;
use super::packet::{Packet, Receiver, Site, Source};
use super::quality::{Circumstance, Quality};
use super::reader::Reader;
use super::sites::{Head, LONGEST_LULL, Sighting, Sites};
use super::spool::Spool;
use crate::memory::Budget;
use crate::time::Nanos;
use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

/// Both sides of a diff stay well within the usual limit of 1,024 descriptors.
const MOST_OPEN: usize = 256;
/// About what an open file takes beside a zstd window, once it has held a large packet.
const READER_BYTES: usize = 128 << 10;
const ZSTD_BYTES: usize = 384 << 10;

pub struct Files {
    members: Vec<Member>,
    sites: Sites,
    threaded: bool,
    /// Bytes for the files that are open at once. Past that, they are joined in temporary files.
    memory: usize,
    /// Bytes read so far, for a progress bar.
    pub progress: Arc<AtomicU64>,
    /// The bytes of all files, unless one is a pipe.
    pub size: Option<u64>,
    /// Say when a pipe has nothing more for now, so that output need not wait for a full batch.
    pub reports_idle: bool,
}

/// A regular file stays closed until the timeline reaches it, so that thousands of rotations cost one descriptor.
struct Member {
    name: String,
    path: Option<PathBuf>,
    start: Nanos,
    /// A hash of its first packet's time and headers.
    fingerprint: u64,
    footprint: usize,
    head: Head,
    /// As the user has named it, or else once it has begun. A spool's packets each have their own.
    site: Option<Site>,
    /// How often its packets have been through a [`Spool`].
    generation: u32,
    reader: Option<Reader>,
}

/// The time of each member's next packet, earliest first.
type Queue = BinaryHeap<Reverse<(Nanos, usize)>>;

impl Member {
    fn survey(input: Input, progress: &Arc<AtomicU64>, threaded: bool) -> Result<Member> {
        let name = input.name.clone();
        let path = input.path.clone();
        let footprint = READER_BYTES + input.zstd_window().map_or(0, |window| ZSTD_BYTES + window);
        let reader = match path {
            Some(_) => read(input, Arc::default(), 4096, false)?,
            None => read(input, progress.clone(), READER_BYTES, threaded)?,
        };
        let start = reader.packet().map_or(0, |packet| packet.time);
        let headers = reader.packet().map_or(&[][..], |packet| &packet.data[..packet.data.len().min(40)]);
        let fingerprint = xxhash_rust::xxh3::xxh3_64_with_seed(headers, start as u64);
        Ok(Member {
            head: Head::default(),
            site: None,
            name,
            start,
            fingerprint,
            footprint,
            generation: 0,
            reader: path.is_none().then_some(reader),
            path,
        })
    }

    fn read_head(&mut self, sight: fn(Packet) -> Option<Sighting>) -> Result<()> {
        let Some(path) = &self.path else {
            // What is read of a stream is gone, so its first packet must do.
            if let Some(packet) = self.reader.as_ref().and_then(Reader::packet) {
                self.head.add(packet, sight(packet));
            }
            return Ok(());
        };
        let mut reader = read(Input::open(path)?, Arc::default(), READER_BYTES / 8, false)?;
        while reader.packet().is_some_and(|packet| self.head.add(packet, sight(packet))) {
            reader.advance();
        }
        Ok(())
    }

    /// The time of its last packet, unless it can be read only once.
    fn end(&self) -> Option<Nanos> {
        let mut reader = read(Input::open(self.path.as_ref()?).ok()?, Arc::default(), READER_BYTES, false).ok()?;
        let mut end = self.start;
        while let Some(packet) = reader.packet() {
            end = end.max(packet.time);
            reader.advance();
        }
        Some(end)
    }

    fn close(&mut self, quality: &mut Quality) -> Result<()> {
        let Some(reader) = self.reader.take() else { return Ok(()) };
        reader.check_links().context(self.name.clone())?;
        quality.add_drops(reader.dropped);
        if let Some(damage) = &reader.damage {
            let name = self.path.as_ref().and_then(|path| path.file_name()?.to_str()).unwrap_or(&self.name);
            quality.interruptions.insert(format!("{} {damage}", crate::printable::text(name.as_bytes())));
        }
        Ok(())
    }
}

fn read(input: Input, progress: Arc<AtomicU64>, buffer: usize, threaded: bool) -> Result<Reader> {
    let name = input.name.clone();
    Reader::open(Buffer::new(input.content(progress, threaded)?, buffer)).context(name)
}

impl Files {
    /// Checks that every input is a capture. With `threaded`, compressed files get a thread of their own.
    pub fn open(inputs: impl IntoParallelIterator<Item = Result<Input>>, threaded: bool) -> Result<Self> {
        let progress = Arc::<AtomicU64>::default();
        let inputs: Vec<_> = inputs.into_par_iter().map(|input| Member::survey(input?, &progress, threaded)).collect();
        let mut members = inputs.into_iter().collect::<Result<Vec<_>>>()?;
        // Shorter names first, so that `dump9` precedes `dump10` where their clocks tie.
        members.sort_by(|a, b| (a.start, a.name.len(), &a.name).cmp(&(b.start, b.name.len(), &b.name)));
        let size = members.iter().map(|member| Some(member.path.as_ref()?.metadata().ok()?.len())).sum();
        Ok(Files {
            members,
            threaded,
            memory: Budget::default().files(),
            progress,
            sites: Sites::default(),
            size,
            reports_idle: false,
        })
    }

    pub fn paths(paths: &[PathBuf], threaded: bool) -> Result<Self> {
        Files::open(paths.par_iter().map(|path| Input::open(path)), threaded)
    }

    pub fn within(self, memory: usize) -> Self {
        Files { memory, ..self }
    }

    /// The time of the first packet.
    pub fn start(&self) -> Option<Nanos> {
        self.members.iter().map(|member| member.start).find(|&start| start > 0)
    }

    /// The time of the last packet, unless one is a pipe. This reads all of them.
    pub fn end(&self) -> Option<Nanos> {
        self.members.iter().try_fold(0, |end, member| Some(member.end()?.max(end)))
    }

    /// By the [`Site`] that each would found.
    pub fn names(&self) -> Vec<String> {
        self.members.iter().map(|member| crate::printable::text(member.name.as_bytes()).into()).collect()
    }

    /// Lets the loopback connections that files begin with tell which are of one host.
    pub(crate) fn read_heads(&mut self, sight: fn(Packet) -> Option<Sighting>) -> Result<()> {
        self.members.par_iter_mut().try_for_each(|member| member.read_head(sight))
    }

    /// Takes the files with such names, and no others, for those of one host.
    pub fn name_one_host(&mut self, is_its_file: impl Fn(&str) -> bool) -> Result<()> {
        let mut first = None;
        for (member, place) in self.members.iter_mut().zip(0..).filter(|(member, _)| is_its_file(&member.name)) {
            ensure!(member.site.is_none(), "{} is named for two hosts", member.name);
            member.site = Some(*first.get_or_insert(place));
        }
        Ok(())
    }

    pub fn are_several(&self) -> bool {
        self.members.len() > 1
    }

    /// The same whenever these captures are read, by any name.
    pub fn fingerprint(&self) -> u64 {
        self.members.iter().fold(0, |all, member| all.wrapping_add(member.fingerprint))
    }

    /// Hands on a member's packets up to the next one of another, and returns the time of the last.
    #[inline(always)]
    fn play(&mut self, index: usize, queue: &mut Queue, receiver: &mut impl Receiver) -> Result<Nanos> {
        let member = &mut self.members[index];
        let reader = member.reader.as_mut().expect("it is open");
        let reports_idle = self.reports_idle && member.path.is_none() && member.generation == 0;
        let next = queue.peek().map_or((Nanos::MAX, 0), |next| next.0);
        let mut latest = 0;
        loop {
            receiver.site(member.site.unwrap_or(reader.site));
            if !reader.secrets.is_empty() {
                receiver.secrets(&std::mem::take(&mut reader.secrets));
            }
            let run = reader.offer_buffered(
                #[inline(always)]
                |packet| {
                    let is_due = packet.time < next.0 && receiver.wants_more();
                    if is_due {
                        receiver.packet(packet);
                    }
                    is_due
                },
            );
            latest = match (run, reader.packet()) {
                (Some(time), _) => time,
                (_, Some(packet)) if (packet.time, index) < next => {
                    receiver.packet(packet);
                    packet.time
                }
                _ => break,
            };
            if reports_idle && reader.is_drained() {
                receiver.idle(latest);
            }
            if !receiver.wants_more() {
                return Ok(latest);
            }
            reader.advance();
        }
        match reader.packet() {
            Some(packet) => queue.push(Reverse((packet.time, index))),
            None => {
                member.close(receiver.quality())?;
                if let Some(site) = member.site {
                    self.sites.end(site, latest.max(member.start));
                }
            }
        }
        Ok(latest)
    }

    fn footprint(&self, index: usize) -> usize {
        self.members[index].footprint.max(self.memory / MOST_OPEN)
    }

    /// Opens a member beside those that are `open`.
    fn begin(
        &mut self,
        index: usize,
        open: &mut Vec<usize>,
        queue: &mut Queue,
        receiver: &mut impl Receiver,
    ) -> Result<()> {
        let held: usize = open.iter().map(|&index| self.footprint(index)).sum();
        if held + self.footprint(index) > self.memory && held > self.memory / 2 {
            self.join(open, queue, receiver.quality()).with_context(|| {
                format!(
                    "too many captures cover the same time, and they cannot be joined in {}; set TMPDIR",
                    std::env::temp_dir().display()
                )
            })?;
        }
        let member = &mut self.members[index];
        let head = std::mem::take(&mut member.head);
        member.site = Some(self.sites.begin(index as Site, member.site, &head, member.start));
        if self.sites.is_ambiguous {
            receiver.quality().circumstances.insert(Circumstance::HostsAreAmbiguous);
        }
        if let Some(path) = &member.path {
            let are_few = open.len() < 4;
            let buffer = if are_few { 2 * READER_BYTES } else { READER_BYTES / 8 };
            member.reader = Some(read(Input::open(path)?, self.progress.clone(), buffer, are_few && self.threaded)?);
        }
        open.push(index);
        receiver.note_buffers(open.iter().map(|&index| self.members[index].footprint).sum());
        Ok(())
    }

    /// Makes one member of the generation that holds the most memory. So a packet is copied only a few times.
    fn join(&mut self, open: &mut Vec<usize>, queue: &mut Queue, quality: &mut Quality) -> Result<()> {
        let mut held = BTreeMap::<u32, usize>::new();
        open.iter()
            .for_each(|&index| *held.entry(self.members[index].generation).or_default() += self.footprint(index));
        let Some((&generation, _)) = held.iter().max_by_key(|(_, bytes)| **bytes) else { return Ok(()) };
        let joined: Vec<_> = open.extract_if(.., |index| self.members[*index].generation == generation).collect();
        let mut theirs: Queue;
        (theirs, *queue) = queue.drain().partition(|Reverse((_, index))| joined.contains(index));
        let mut spool = Spool::new()?;
        while let Some(Reverse((_, index))) = theirs.pop().filter(|_| spool.wants_more()) {
            self.play(index, &mut theirs, &mut spool)?;
        }
        quality.absorb(&spool.quality);
        let member = Member::survey(spool.read_back()?, &Arc::default(), false)?;
        queue.push(Reverse((member.start, joined[0])));
        open.push(joined[0]);
        self.members[joined[0]] = Member { generation: generation + 1, ..member };
        Ok(())
    }
}

impl Source for Files {
    fn feed(mut self, receiver: &mut impl Receiver) -> Result<()> {
        let mut queue: Queue =
            self.members.iter().zip(0..).map(|(member, index)| Reverse((member.start, index))).collect();
        let mut open = Vec::new();
        // Members begin in their order.
        let mut begun = 0;
        let mut latest = 0;
        while let Some(Reverse((time, index))) = queue.pop().filter(|_| receiver.wants_more()) {
            if index == begun {
                begun += 1;
                open.retain(|&index: &usize| self.members[index].reader.is_some());
                if open.is_empty() && latest > 0 && time - latest > LONGEST_LULL {
                    receiver.pause();
                }
                self.begin(index, &mut open, &mut queue, receiver)?;
            }
            latest = latest.max(self.play(index, &mut queue, receiver)?);
        }
        Ok(())
    }
}
