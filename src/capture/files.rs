//! Several captures as one timeline.

use super::buffer::Buffer;
use super::input::Input;
use super::packet::{Receiver, Source};
use super::reader::Reader;
use crate::time::Nanos;
use anyhow::{Context, Result};
use rayon::prelude::*;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

pub struct Files {
    members: Vec<Member>,
    threaded: bool,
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
    reader: Option<Reader>,
}

impl Files {
    /// Checks that every input is a capture. With `threaded`, compressed files get a thread of their own.
    pub fn open(inputs: impl IntoParallelIterator<Item = Result<Input>>, threaded: bool) -> Result<Self> {
        let progress = Arc::<AtomicU64>::default();
        let survey = |input: Result<Input>| {
            let input = input?;
            let name = input.name.clone();
            let path = input.path.clone();
            let reader = match path {
                Some(_) => read(input, Arc::default(), 4096, false)?,
                None => read(input, progress.clone(), 1 << 17, threaded)?,
            };
            let start = reader.packet().map_or(0, |packet| packet.time);
            Ok(Member { name, start, reader: path.is_none().then_some(reader), path })
        };
        let surveyed: Vec<Result<Member>> = inputs.into_par_iter().map(survey).collect();
        let mut members = surveyed.into_iter().collect::<Result<Vec<_>>>()?;
        // Shorter names first, so that `dump9` precedes `dump10` where their clocks tie.
        members.sort_by(|a, b| (a.start, a.name.len(), &a.name).cmp(&(b.start, b.name.len(), &b.name)));
        let size = members.iter().map(|member| Some(member.path.as_ref()?.metadata().ok()?.len())).sum();
        Ok(Files { members, threaded, progress, size, reports_idle: false })
    }

    pub fn paths(paths: &[PathBuf], threaded: bool) -> Result<Self> {
        Files::open(paths.par_iter().map(|path| Input::open(path)), threaded)
    }

    /// The time of the first packet.
    pub fn start(&self) -> Option<Nanos> {
        self.members.iter().map(|member| member.start).find(|&start| start > 0)
    }
}

fn read(input: Input, progress: Arc<AtomicU64>, buffer: usize, threaded: bool) -> Result<Reader> {
    let name = input.name.clone();
    Reader::open(Buffer::new(input.content(progress, threaded)?, buffer)).context(name)
}

impl Source for Files {
    fn feed(mut self, receiver: &mut impl Receiver) -> Result<()> {
        let starts = self.members.iter().enumerate().map(|(index, member)| Reverse((member.start, index)));
        let mut queue: BinaryHeap<_> = starts.collect();
        let mut open = self.members.iter().filter(|member| member.reader.is_some()).count();
        while let Some(Reverse((_, index))) = queue.pop() {
            let member = &mut self.members[index];
            if let (None, Some(path)) = (&member.reader, &member.path) {
                open += 1;
                let few = open <= 4;
                let buffer = if few { 1 << 17 } else { 1 << 14 };
                member.reader = Some(read(Input::open(path)?, self.progress.clone(), buffer, few && self.threaded)?);
            }
            let reader = member.reader.as_mut().expect("a member is a file or stays open");
            let reports_idle = self.reports_idle && member.path.is_none();
            let next = queue.peek().map_or((Nanos::MAX, 0), |next| next.0);
            while let Some(packet) = reader.packet().filter(|packet| (packet.time, index) < next) {
                receiver.packet(packet);
                if reports_idle && reader.is_drained() {
                    receiver.idle(packet.time);
                }
                if !receiver.wants_more() {
                    return Ok(());
                }
                reader.advance();
            }
            if let Some(packet) = reader.packet() {
                queue.push(Reverse((packet.time, index)));
                continue;
            }
            reader.check_links().context(member.name.clone())?;
            receiver.quality().add_drops(reader.dropped);
            if let Some(damage) = &reader.damage {
                let name = member.path.as_ref().and_then(|path| path.file_name()?.to_str()).unwrap_or(&member.name);
                receiver
                    .quality()
                    .interruptions
                    .insert(format!("{} {damage}", crate::printable::text(name.as_bytes())));
            }
            member.reader = None;
            open -= 1;
        }
        Ok(())
    }
}
