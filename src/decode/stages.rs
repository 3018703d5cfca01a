//! Takes batches through a line of stages, on any number of threads.
//!
//! Each stage gets the batches in order, so the result is the same whichever thread runs it. A thread that would wait
//! runs any stage that has work, which evens out the load on fewer cores than stages.

use super::batcher::{BATCH, Batch};
use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

/// Takes a batch, adds those that it has done with to the list, and says whether it wants more.
pub type Stage<'a> = &'a mut (dyn FnMut(Batch, &mut Vec<Batch>) -> bool + Send);

pub struct Stages<'a> {
    pub all: Vec<Stage<'a>>,
    /// The place of the one with the most work and state. It keeps to one thread, and so to one cache and one heap.
    pub heaviest: usize,
}

/// A stage waits while so many of its batches wait for the next.
pub const MOST_AHEAD: usize = 32;
const MOST_SPARE: usize = 16;

pub struct Line<'a> {
    state: Mutex<State<'a>>,
    changed: Condvar,
    heaviest: usize,
    /// Of the batches that wait for a stage or are in one.
    most_bytes: usize,
}

struct State<'a> {
    /// Each stage, unless a thread is running it, with the batches that wait for it.
    stations: Vec<(Option<Stage<'a>>, VecDeque<Batch>)>,
    bytes: usize,
    /// Those that have passed all stages.
    spare: Vec<Batch>,
    bytes_wanted: usize,
    sleepers: usize,
    is_closed: bool,
}

type Held<'line, 'a> = MutexGuard<'line, State<'a>>;

/// Lets no thread wait for one that has left, even by a panic.
pub struct Closing<'line, 'a>(pub &'line Line<'a>);

impl Drop for Closing<'_, '_> {
    fn drop(&mut self) {
        self.0.lock().is_closed = true;
        self.0.changed.notify_all();
    }
}

impl<'a> Line<'a> {
    /// With no bytes, the source's own thread takes each batch through all stages.
    pub fn new(Stages { all, heaviest }: Stages<'a>, most_bytes: usize) -> Self {
        let stations = all.into_iter().map(|stage| (Some(stage), VecDeque::new())).collect();
        let state = State { stations, bytes: 0, spare: Vec::new(), bytes_wanted: 0, sleepers: 0, is_closed: false };
        Line { state: Mutex::new(state), changed: Condvar::new(), heaviest, most_bytes }
    }

    /// For the source: takes its batch, leaves a spare one, and says whether the stages want more.
    pub fn feed(&self, batch: &mut Batch) -> bool {
        let mut state = self.lock();
        let is_oversized = batch.is_oversized;
        // Waking a thread costs as much as a few dozen events. A small batch may be the last for a while, though.
        let is_urgent = batch.events.len() < BATCH;
        state.bytes += batch.bytes();
        state.stations[0].1.push_back(std::mem::take(batch));
        if is_urgent || state.bytes > self.most_bytes / 4 {
            self.wake(&state);
        }
        if is_oversized {
            state = self.help_until(state, 0);
        }
        // While the others are behind, the source does what it can for them. It sleeps only when they are far behind.
        while state.bytes > self.most_bytes / 2
            && let Some(place) = self.work_for_source(&state)
        {
            state = self.run(state, place);
        }
        if state.bytes > self.most_bytes {
            state = self.help_until(state, self.low_bytes());
        }
        *batch = Batch { bytes_wanted: state.bytes_wanted, ..state.spare.pop().unwrap_or_default() };
        let wants_more = !state.is_closed;
        drop(state);
        // Memory is cheapest to free on the thread that took it.
        batch.events.clear();
        wants_more
    }

    /// For the source: returns when all its batches have passed.
    pub fn drain(&self) {
        drop(self.help_until(self.lock(), 0));
    }

    /// For any other thread, with its number from 0: runs stages until the line is closed.
    pub fn work(&self, number: usize) {
        let _closing = Closing(self);
        let mut state = self.lock();
        while !state.is_closed {
            state = match self.next_work(&state, number == 0) {
                Some(place) => self.run(state, place),
                None => self.sleep(state),
            };
        }
    }

    /// A source that sleeps wakes at so many.
    fn low_bytes(&self) -> usize {
        self.most_bytes / 4 * 3
    }

    /// The heaviest stage for the thread that owns it, and otherwise the last that can run.
    fn next_work(&self, state: &State, owns_heaviest: bool) -> Option<usize> {
        let allowed = state.ready().filter(|&place| owns_heaviest || place != self.heaviest);
        allowed.max_by_key(|&place| (place == self.heaviest, place))
    }

    fn work_for_source(&self, state: &State) -> Option<usize> {
        self.next_work(state, self.most_bytes == 0)
    }

    fn help_until<'line>(&'line self, mut state: Held<'line, 'a>, bytes: usize) -> Held<'line, 'a> {
        while state.bytes > bytes && !state.is_closed {
            self.wake(&state);
            state = match self.work_for_source(&state) {
                Some(place) => self.run(state, place),
                None => self.sleep(state),
            };
        }
        state
    }

    fn sleep<'line>(&'line self, mut state: Held<'line, 'a>) -> Held<'line, 'a> {
        state.sleepers += 1;
        state = self.changed.wait(state).unwrap_or_else(PoisonError::into_inner);
        state.sleepers -= 1;
        state
    }

    fn run<'line>(&'line self, mut state: Held<'line, 'a>, place: usize) -> Held<'line, 'a> {
        let (stage, waiting) = &mut state.stations[place];
        let (stage, batch) = stage.take().zip(waiting.pop_front()).expect("it is ready");
        drop(state);

        let bytes = batch.bytes();
        let mut done = Vec::new();
        let wants_more = stage(batch, &mut done);

        let mut state = self.lock();
        state.stations[place].0 = Some(stage);
        state.is_closed |= !wants_more;
        state.bytes -= bytes;
        done.into_iter().for_each(|batch| state.pass_on(batch, place + 1));
        if state.bytes <= self.low_bytes() || state.ready().any(|other| other != place) || state.is_closed {
            self.wake(&state);
        }
        state
    }

    fn wake(&self, state: &State) {
        if state.sleepers > 0 {
            self.changed.notify_all();
        }
    }

    fn lock(&self) -> Held<'_, 'a> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State<'_> {
    /// The places of the stages that can run.
    fn ready(&self) -> impl Iterator<Item = usize> {
        let has_room = |place: usize| self.stations.get(place).is_none_or(|(_, waiting)| waiting.len() < MOST_AHEAD);
        let stations = self.stations.iter().enumerate().filter(|_| !self.is_closed);
        stations
            .filter(move |&(place, (stage, waiting))| stage.is_some() && !waiting.is_empty() && has_room(place + 1))
            .map(|(place, _)| place)
    }

    fn pass_on(&mut self, batch: Batch, place: usize) {
        if let Some((_, waiting)) = self.stations.get_mut(place) {
            self.bytes += batch.bytes();
            return waiting.push_back(batch);
        }
        self.bytes_wanted = batch.bytes_wanted;
        if !batch.is_oversized && self.spare.len() < MOST_SPARE {
            self.spare.push(batch);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

    /// Feeds batches that are numbered by their `footprint`, and returns how many were wanted.
    fn feed(stages: Vec<Stage>, helpers: usize, before_each: impl Fn(usize)) -> usize {
        let stages = Stages { heaviest: stages.len() / 2, all: stages };
        let line = Line::new(stages, if helpers == 0 { 0 } else { 8 * Batch::default().bytes() });
        std::thread::scope(|scope| {
            let _closing = Closing(&line);
            let line = &line;
            (0..helpers).for_each(|number| drop(scope.spawn(move || line.work(number))));
            let batch = |number| Batch { footprint: number, is_oversized: number == 77, ..Batch::default() };
            let fed = (0..3000)
                .inspect(|&number| before_each(number))
                .take_while(|&number| line.feed(&mut batch(number)))
                .count();
            line.drain();
            fed
        })
    }

    #[test]
    fn every_stage_gets_every_batch_in_order_and_few_are_on_their_way() {
        for helpers in 0..4 {
            let (mut held, seen) = (Vec::new(), AtomicUsize::new(0));
            let mut in_threes = |batch: Batch, done: &mut Vec<Batch>| {
                held.push(batch);
                done.extend(held.drain(..held.len() / 3 * 3));
                true
            };
            let mut pass = |batch, done: &mut Vec<Batch>| {
                done.push(batch);
                true
            };
            let mut check = |batch: Batch, _: &mut Vec<Batch>| seen.fetch_add(1, SeqCst) == batch.footprint;
            let is_near = |number: usize| assert!(number - seen.load(SeqCst) <= if number == 78 { 0 } else { 10 });
            assert_eq!(feed(vec![&mut in_threes, &mut pass, &mut check], helpers, is_near), 3000);
            assert_eq!(seen.into_inner(), 3000);
        }
    }

    #[test]
    fn no_stage_gets_far_ahead_of_the_next() {
        for helpers in 0..4 {
            let (mut held, seen) = (Vec::new(), AtomicUsize::new(0));
            let mut in_hundreds = |batch: Batch, done: &mut Vec<Batch>| {
                held.push(batch);
                done.extend(held.drain(..held.len() / 100 * 100));
                true
            };
            let mut check = |batch: Batch, done: &mut Vec<Batch>| {
                assert!(batch.footprint - seen.load(SeqCst) <= MOST_AHEAD);
                done.push(batch);
                true
            };
            let mut count = |_: Batch, _: &mut Vec<Batch>| seen.fetch_add(1, SeqCst) < usize::MAX;
            assert_eq!(feed(vec![&mut in_hundreds, &mut check, &mut count], helpers, |_| ()), 3000);
        }
    }

    #[test]
    fn a_stage_that_has_enough_or_panics_stops_the_source() {
        for helpers in 0..3 {
            let mut stop = |batch: Batch, _: &mut Vec<Batch>| batch.footprint < 100;
            assert!((100..110).contains(&feed(vec![&mut stop], helpers, |_| ())));
            let mut fail = |batch: Batch, _: &mut Vec<Batch>| batch.footprint < 100 || panic!("on purpose");
            let run = std::panic::AssertUnwindSafe(|| feed(vec![&mut fail], helpers, |_| ()));
            assert!(std::panic::catch_unwind(run).is_err());
        }
    }
}
