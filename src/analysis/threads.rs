//! The stages that a file's batches pass, by the number of threads. The result is the same for any.

use super::server_time::Meter;
use super::stats::{Packer, Unpacker};
use super::steps::{Counting, Diagnosing};
use crate::decode::pipeline::{self, Decodable, MOST_AHEAD, Stage, Stages};
use crate::decode::{Batch, Settings};
use std::sync::mpsc::channel;

/// With fewer threads, handing the chunks on to a stage of their own costs more than it saves.
const FOR_DIAGNOSIS: usize = 3;

pub fn read(
    source: impl Decodable,
    settings: Settings,
    threads: usize,
    (meter, counting, diagnosing): (&mut Meter, &mut Counting, &mut Diagnosing),
) -> anyhow::Result<()> {
    let mut meter = |batch, done: &mut Vec<Batch>| {
        meter.add(batch);
        done.extend(std::iter::from_fn(|| meter.next_settled()));
        true
    };
    // Counting learns the footprint of diagnosis a fixed number of batches late, however far ahead it really is.
    let (send_footprint, footprints) = channel();
    (0..=MOST_AHEAD).try_for_each(|_| send_footprint.send(0))?;
    let of_diagnosing = move || footprints.try_recv().expect("it is not that far ahead");
    let run = |all: Vec<Stage>| pipeline::run_stages(source, settings, threads, Stages { all, heaviest: 1 });

    if threads < FOR_DIAGNOSIS {
        let mut count_and_diagnose = move |mut batch, done: &mut Vec<Batch>| {
            counting.selection.narrow_time(&mut batch);
            diagnosing
                .add(&mut batch, counting.footprint(), |batch, observe| counting.add(batch, of_diagnosing(), observe));
            done.push(batch);
            send_footprint.send(diagnosing.footprint()).is_ok()
        };
        return run(vec![&mut meter, &mut count_and_diagnose]);
    }

    let (mut packer, mut unpacker) = (Packer::default(), Unpacker::default());
    let (send_counted, counted) = channel();
    let mut count = move |mut batch, done: &mut Vec<Batch>| {
        counting.selection.narrow_time(&mut batch);
        let (of_counting, mut chunks) = (counting.footprint(), Vec::new());
        counting.add(&batch, of_diagnosing(), &mut |chunk| chunks.push(packer.pack(chunk)));
        done.push(batch);
        send_counted.send((of_counting, chunks)).is_ok()
    };
    let mut diagnose = move |mut batch, done: &mut Vec<Batch>| {
        let (of_counting, chunks) = counted.try_recv().expect("it has been counted");
        diagnosing.add(&mut batch, of_counting, |batch, observe| unpacker.unpack(batch, chunks, observe));
        done.push(batch);
        send_footprint.send(diagnosing.footprint()).is_ok()
    };
    run(vec![&mut meter, &mut count, &mut diagnose])
}
