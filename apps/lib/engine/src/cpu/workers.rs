//! The threads that compute, and their working memory.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

use super::denormals::flushing_denormals;
use super::memory::{Block, MemorySpan};
use super::rows::add;
use crate::device::Result;

/// The threads of a device. If the system refuses them, the caller's thread does all the work.
pub struct Threads(Option<rayon::ThreadPool>);

impl Threads {
    pub fn start(count: usize) -> Threads {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(count);
        Threads(pool.thread_name(|number| format!("xrun-cpu-{number}")).build().ok())
    }

    pub fn count(&self) -> usize {
        self.0.as_ref().map_or(1, rayon::ThreadPool::current_num_threads)
    }

    pub fn run(&self, work: impl FnOnce() + Send) {
        match &self.0 {
            Some(pool) => pool.install(work),
            None => work(),
        }
    }
}

/// Amounts of working memory, in floats.
#[derive(Clone, Copy, Default)]
pub struct Scratch {
    /// For the kernel as a whole.
    pub shared: usize,
    /// For each thread.
    pub local: usize,
    /// For f32 copies of 16-bit operands.
    pub staging: usize,
}

impl Scratch {
    /// Enough for either.
    pub fn max(self, other: Scratch) -> Scratch {
        let (shared, local) = (self.shared.max(other.shared), self.local.max(other.local));
        Scratch { shared, local, staging: self.staging.max(other.staging) }
    }
}

/// Working memory that every kernel reuses.
#[derive(Default)]
pub struct Workers {
    reserved: Scratch,
    shared: Block,
    staging: Block,
    team: Team,
    /// The addresses of the weights that were last read from their end.
    turned: HashSet<usize>,
}

impl Workers {
    pub fn new(threads: usize) -> Workers {
        let team = Team((0..threads).map(|_| Mutex::default()).collect());
        Workers { team, ..Workers::default() }
    }

    pub fn reserve(&mut self, Scratch { shared, local, staging }: Scratch) -> Result<()> {
        let block = |floats: usize| Block::new(floats.saturating_mul(size_of::<f32>()));
        if staging > self.reserved.staging {
            self.staging = block(staging)?;
            self.reserved.staging = staging;
        }
        if shared > self.reserved.shared {
            self.shared = block(shared)?;
            self.reserved.shared = shared;
        }
        if local > self.reserved.local {
            let blocks = self.team.0.iter().map(|_| block(local).map(Mutex::new));
            self.team = Team(blocks.collect::<Result<_>>()?);
            self.reserved.local = local;
        }
        Ok(())
    }

    pub fn held(&self) -> usize {
        let Scratch { shared, local, staging } = self.reserved;
        (staging + shared + local * self.team.0.len()) * size_of::<f32>()
    }

    /// Memory for copies of operands, which stays in place until the next `reserve`.
    pub fn staging(&mut self) -> MemorySpan {
        MemorySpan::of(self.staging.floats())
    }

    /// True every other time for the same weights. Those that are read at each time step, and are
    /// larger than the cache, are best read from alternate ends: what was read last is still there.
    pub fn turn_round(&mut self, weights: *const u8) -> bool {
        !self.turned.remove(&weights.addr()) && self.turned.insert(weights.addr())
    }

    /// The threads, and the working memory that they share.
    pub fn split(&mut self) -> (&Team, &mut [f32]) {
        (&self.team, self.shared.floats())
    }
}

/// Hands tasks to threads, each with working memory of its own.
#[derive(Default)]
pub struct Team(Vec<Mutex<Block>>);

impl Team {
    /// Runs `task` once for each number below `count`. A lone task stays on this thread.
    pub fn each(&self, count: usize, task: impl Fn(usize, &mut [f32]) + Sync) {
        let next = AtomicUsize::new(0);
        fork(&self.0[..count.min(self.0.len())], &|local| {
            let numbers = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
            for number in numbers.take_while(|&number| number < count) {
                task(number, local);
            }
        });
    }

    /// Runs `task` on each piece of `length` floats, with the piece's number.
    pub fn each_piece(
        &self,
        values: &mut [f32],
        length: usize,
        task: impl Fn(usize, &mut [f32], &mut [f32]) + Sync,
    ) {
        let count = values.len().div_ceil(length);
        let pieces = Mutex::new(values.chunks_mut(length).enumerate());
        self.each(count, |_, local| {
            let next = pieces.lock().unwrap_or_else(PoisonError::into_inner).next();
            if let Some((number, piece)) = next {
                task(number, piece, local);
            }
        });
    }

    /// Has `task` fill each piece of `length` floats, and returns their sum, taken in order.
    pub fn sum_pieces<'a>(
        &self,
        values: &'a mut [f32],
        length: usize,
        task: impl Fn(usize, &mut [f32], &mut [f32]) + Sync,
    ) -> &'a [f32] {
        self.each_piece(values, length, task);
        let (total, rest) = values.split_at_mut(length);
        rest.chunks(length).for_each(|piece| add(total, piece));
        total
    }
}

/// Offers `work` to as many threads as there are blocks.
fn fork(blocks: &[Mutex<Block>], work: &(dyn Fn(&mut [f32]) + Sync)) {
    match blocks {
        [] => {}
        [block] => {
            let mut block = block.lock().unwrap_or_else(PoisonError::into_inner);
            flushing_denormals(|| work(block.floats()));
        }
        _ => {
            let (left, right) = blocks.split_at(blocks.len() / 2);
            rayon::join(|| fork(left, work), || fork(right, work));
        }
    }
}

/// A range that starts at zero, cut into pieces of one size but for the last.
#[derive(Clone, Copy)]
pub struct Cut {
    pub length: usize,
    pub piece: usize,
}

impl Cut {
    /// At most `count` pieces, and at least one, whose size is a multiple of `unit`.
    pub fn new(length: usize, count: usize, unit: usize) -> Cut {
        let piece = length.div_ceil(count.max(1)).next_multiple_of(unit).min(length);
        Cut { length, piece }
    }

    pub fn count(self) -> usize {
        self.length.div_ceil(self.piece)
    }

    pub fn range(self, number: usize) -> Range<usize> {
        number * self.piece..self.length.min((number + 1) * self.piece)
    }
}

/// The consecutive parts of `range` that are at most `size` long.
#[inline(always)]
pub fn tiles(range: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> {
    let end = range.end;
    range.step_by(size).map(move |start| start..end.min(start + size))
}

/// How many tasks share `work` when one is worth handing out from `grain` upwards. It is a power
/// of two, which spreads evenly over the usual numbers of cores.
pub fn task_count(work: usize, grain: usize) -> usize {
    1 << (work / grain).clamp(1, 64).ilog2()
}
