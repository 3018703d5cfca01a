//! Independent work, shared out if this thread is in a pool. Those of a live capture are not, and stay frugal.

use rayon::prelude::*;

fn is_in_pool() -> bool {
    rayon::current_thread_index().is_some()
}

pub fn side_by_side<A: Send, B: Send>(a: impl FnOnce() -> A + Send, b: impl FnOnce() -> B + Send) -> (A, B) {
    if is_in_pool() { rayon::join(a, b) } else { (a(), b()) }
}

/// Deals the items out to up to `most` threads, for work whose every part has a high fixed cost.
pub fn in_parts<T: Copy + Sync, R: Send>(items: &[T], most: usize, work: impl Fn(&[T]) -> R + Sync) -> Vec<R> {
    if !is_in_pool() {
        return vec![work(items)];
    }
    let parts = rayon::current_num_threads().min(most);
    let part = |first| items.iter().copied().skip(first).step_by(parts).collect::<Vec<_>>();
    (0..parts).into_par_iter().map(|first| work(&part(first))).collect()
}
