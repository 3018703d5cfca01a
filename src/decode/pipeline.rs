//! Runs a source through the decoder, and hands its batches to consumers.

use super::batcher::{Batch, Sink};
use super::decoder::{Decoder, Settings};
use super::stages::{Closing, Line};
pub(crate) use super::stages::{MOST_AHEAD, Stage, Stages};
use crate::capture::Source;
use anyhow::Result;

/// The batches on their way between threads may take this fraction of what the connections may, up to a limit.
const IN_FLIGHT_FRACTION: usize = 24;
const MOST_IN_FLIGHT: usize = 4 << 20;

/// The consumer returns whether it wants more. It gets the same batches with one thread as with two.
pub fn run(
    source: impl Decodable,
    settings: Settings,
    threaded: bool,
    mut consume: impl FnMut(&mut Batch) -> bool + Send,
) -> Result<()> {
    let mut stage = |mut batch, done: &mut Vec<Batch>| {
        let wants_more = consume(&mut batch);
        done.push(batch);
        wants_more
    };
    run_stages(source, settings, 1 + usize::from(threaded), Stages { all: vec![&mut stage], heaviest: 0 })
}

/// The same with several consumers, one after the other. The source and each of them can use a thread.
pub(crate) fn run_stages(source: impl Decodable, settings: Settings, threads: usize, stages: Stages) -> Result<()> {
    let helpers = stages.all.len().min(threads - 1);
    let in_flight = if helpers == 0 { 0 } else { (settings.memory / IN_FLIGHT_FRACTION).clamp(1, MOST_IN_FLIGHT) };
    let line = Line::new(stages, in_flight);
    std::thread::scope(|scope| {
        let _closing = Closing(&line);
        for number in 0..helpers {
            let line = &line;
            scope.spawn(move || line.work(number));
        }
        let decoded = source.decode(settings, &mut |batch| line.feed(batch));
        line.drain();
        decoded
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
