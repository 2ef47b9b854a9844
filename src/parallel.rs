//! Reading and formatting on several cores, while no program is being measured.

use rayon::prelude::*;

/// Each may hold a whole run in memory.
const MOST_THREADS: usize = 4;

/// In the order of the items. The threads end with the call.
pub fn map<I: IntoParallelIterator, T: Send>(
    items: I,
    work: impl Fn(I::Item) -> T + Sync,
) -> Vec<T> {
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
    let items = items.into_par_iter();
    pool.expect("threads can be started").install(|| items.map(&work).collect())
}
