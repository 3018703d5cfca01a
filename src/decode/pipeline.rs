//! Runs a source through the decoder, and hands its batches to a consumer.

use super::batcher::{Batch, Sink};
use super::decoder::{Decoder, Settings};
use crate::capture::Source;
use anyhow::Result;
use std::sync::mpsc;

/// Batches in flight between the two threads.
const QUEUE: usize = 16;

/// The consumer returns whether it wants more. It gets the same batches with one thread as with two.
pub fn run(
    source: impl Decodable,
    settings: Settings,
    threaded: bool,
    mut consume: impl FnMut(&mut Batch) -> bool + Send,
) -> Result<()> {
    if !threaded {
        return source.decode(settings, &mut consume);
    }
    let (full_sender, full) = mpsc::sync_channel::<Batch>(QUEUE);
    let (used_sender, used) = mpsc::channel();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            for mut batch in full {
                if !consume(&mut batch) {
                    break;
                }
                // Dropping reads every event, and they are in this core's cache.
                batch.events.clear();
                // The decoder may have finished, and then needs no batch back.
                used_sender.send(batch).ok();
            }
        });
        let mut hand_over = move |batch: &mut Batch| {
            let must_wait = batch.is_oversized;
            let spare = used.try_recv().unwrap_or(Batch { bytes_wanted: batch.bytes_wanted, ..Batch::default() });
            let is_taken = full_sender.send(std::mem::replace(batch, spare)).is_ok();
            is_taken && (!must_wait || used.iter().any(|batch: Batch| batch.is_oversized))
        };
        source.decode(settings, &mut hand_over)
    })
}

/// A source of packets, or probes.
pub trait Decodable {
    fn decode(self, settings: Settings, sink: Sink) -> Result<()>;
}

impl<S: Source> Decodable for S {
    fn decode(self, settings: Settings, sink: Sink) -> Result<()> {
        let mut decoder = Decoder::new(settings, sink);
        self.feed(&mut decoder)?;
        decoder.finish();
        Ok(())
    }
}

#[cfg(feature = "live")]
impl Decodable for crate::capture::Probes {
    fn decode(self, settings: Settings, sink: Sink) -> Result<()> {
        let mut decoder = super::probed::CallDecoder::new(settings, sink);
        self.feed(&mut decoder);
        crate::capture::Listener::pause(&mut decoder);
        Ok(())
    }
}
