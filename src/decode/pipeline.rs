//! Runs a source through the decoder, and hands its batches to a consumer.

use super::decoder::{Batch, Decoder, Settings, Sink};
use crate::capture::Source;
use anyhow::Result;
use std::sync::mpsc;

/// Batches in flight between the two threads.
const QUEUE: usize = 16;

/// The consumer returns whether it wants more. It gets the same batches with one thread as with two.
pub fn run(
    source: impl Source,
    settings: Settings,
    threaded: bool,
    mut consume: impl FnMut(&mut Batch) -> bool + Send,
) -> Result<()> {
    if !threaded {
        return decode(source, settings, &mut consume);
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
        decode(source, settings, &mut hand_over)
    })
}

fn decode(source: impl Source, settings: Settings, sink: Sink) -> Result<()> {
    let mut decoder = Decoder::new(settings, sink);
    source.feed(&mut decoder)?;
    decoder.finish();
    Ok(())
}
