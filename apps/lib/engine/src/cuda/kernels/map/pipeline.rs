//! Shapes the blocks of `rows.cu`, and shares a processor's registers between them and their rows in flight.

use super::expression::Expression;
use crate::cuda::kernels::spec::{Chip, Defines, THREADS};

/// What a thread should have in flight, so that 512 of them keep a processor's share of memory busy.
const WORDS_IN_FLIGHT: usize = 16;
/// With more registers, a processor holds fewer than 512 threads.
const MOST_REGISTERS: usize = 128;
/// A block that has this many batches of rows hides the time that it takes to start.
const LONG_RUN: usize = 8;
/// Times, counted in trips to memory: to start a block, and to find the last of those that share a total.
const START: usize = 1;
const MEETING: usize = 3;
/// What it costs to start on a piece of a row, in elements.
const PIECE_OVERHEAD: usize = 8;

pub struct Pipeline {
    /// Packs of columns, and rows.
    pub block: [usize; 2],
    /// How many blocks share the rows of each outer position and tile of columns.
    pub splits: usize,
    /// The rows that a thread loads at once.
    unroll: usize,
    /// The blocks that a processor must have room for.
    resident: usize,
    /// An estimate, in trips to memory.
    time: usize,
}

impl Pipeline {
    /// The widest pack that leaves registers for rows in flight.
    pub fn width(expression: &Expression) -> usize {
        let (width, rows) = (expression.width(), expression.extent()[1]);
        let is_crowded = registers(expression, width)(2) > MOST_REGISTERS;
        if width == 8 && rows > 1 && is_crowded && !expression.combines_columns() {
            4
        } else {
            width
        }
    }

    /// With the block that should take the least time, and else the widest. Narrow ones leave a
    /// reduction fewer partial results, and even ones do not share a 32-byte sector of memory.
    pub fn best(expression: &Expression, width: usize, chip: Chip) -> Pipeline {
        let [_, rows, columns] = expression.extent();
        let (packs, widest) = (columns / width, (THREADS / rows).max(64));
        let narrowest = (32 / width).max(8).max(THREADS / rows).next_multiple_of(2);
        let parts = (narrowest..widest.min(packs)).step_by(2).rev();
        let block = |across: usize| [across, rows.min(THREADS / across)];
        let all = [widest.min(packs)].into_iter().chain(parts).map(block);
        let all = all.map(|block| Pipeline::new(expression, width, block, THREADS, chip));
        // Memory is slower in short pieces.
        let cost = |&Pipeline { block: [across, _], time, .. }: &Pipeline| {
            time * (1024 + 1024 * PIECE_OVERHEAD / (across * width))
        };
        all.min_by_key(cost).expect("the widest is always there")
    }

    /// For a kernel that is compiled for blocks of up to so many threads.
    pub fn new(
        expression: &Expression,
        width: usize,
        block: [usize; 2],
        threads: usize,
        chip: Chip,
    ) -> Pipeline {
        let ([across, down], [outer, rows, columns]) = (block, expression.extent());
        let (tiles, reduces) =
            (outer * (columns / width).div_ceil(across), expression.reductions() > 0);
        let registers = registers(expression, width);
        // A small tensor is better spread over the processors, unless they must then meet.
        let spread = if reduces { 1 } else { chip.processors.div_ceil(tiles) };
        let wanted = WORDS_IN_FLIGHT / expression.loaded_registers(width).max(1);
        let fits = |&unroll: &usize| {
            unroll <= wanted.min(rows.div_ceil(down * spread))
                && registers(unroll) <= MOST_REGISTERS
        };
        let unroll = [8, 4, 2].into_iter().find(fits).unwrap_or(1);
        // Each quarter of a processor has 512 registers for each lane, and holds whole warps.
        let warps = 4 * (512 / registers(unroll).next_multiple_of(8)).min(8);
        let resident = (warps / threads.div_ceil(32)).max(1);

        let (wave, batches) = (chip.processors * resident, rows.div_ceil(down * unroll));
        let time = |splits: usize| {
            let parts = expression.groups * splits;
            let meeting = if reduces && parts > 1 { MEETING + parts / (4 * down) } else { 0 };
            (tiles * splits).div_ceil(wave) * (START + batches.div_ceil(splits)) + meeting
        };
        let filling = |waves: usize| (wave * waves / tiles).clamp(1, batches);
        let splits = match tiles * batches / wave / LONG_RUN {
            // Several waves of long blocks even out the processors' speeds.
            waves @ 2.. if !reduces => filling(waves.min(8)),
            _ => (0..=4).map(filling).min_by_key(|&splits| time(splits)).expect("there are five"),
        };
        let splits = batches.div_ceil(batches.div_ceil(splits));
        // With one row there is no loop, and no need to hold the compiler to an estimate.
        let resident = if rows == 1 { 1 } else { resident };
        Pipeline { block, splits, unroll, resident, time: time(splits) }
    }

    pub fn defines(&self, defines: Defines) -> Defines {
        defines.with("UNROLL", self.unroll).with("RESIDENT", self.resident)
    }
}

/// About how many a thread needs for each `unroll`: for indices, for values in the making, for what it
/// keeps, and for two batches of rows.
fn registers(expression: &Expression, width: usize) -> impl Fn(usize) -> usize + use<> {
    let (held, loaded) = (expression.held_registers(width), expression.loaded_registers(width));
    move |unroll| 28 + 2 * width + held + 2 * unroll * loaded
}
