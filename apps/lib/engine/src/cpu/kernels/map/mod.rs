//! Element-wise maps: an interpreter whose every instruction works on a whole tile.

mod bytecode;
pub mod curves;
mod integers;
mod lanes;
mod nest;
mod tile;

use half::f16;
use half::slice::HalfFloatSliceExt;

use super::Routine;
use crate::cpu::memory::MemorySpan;
use crate::cpu::rows::vectorized;
use crate::cpu::workers::{Scratch, Workers, tiles};
use crate::device::{DType, View};
use crate::kernel::{Map, MapResult, Reduction, Step};
use bytecode::{Bytecode, Rate};
use nest::{COLUMNS, KEPT, Nest, ROWS};
use tile::Tile;

const RATES: [Rate; 4] = [Rate::Task, Rate::Columns, Rate::Plane, Rate::Tile];

pub struct MapRoutine {
    nest: Nest,
    bytecode: Bytecode,
    steps: usize,
    /// Of the inputs, then the outputs.
    types: Vec<DType>,
    /// The operand and the step of each element-wise output.
    stores: Vec<(usize, usize)>,
    /// The same for each reduced output.
    reductions: Vec<(usize, usize, Reduction)>,
}

impl MapRoutine {
    pub fn new(map: &Map, views: &[&View]) -> MapRoutine {
        let inputs = &views[..views.len() - map.results.len()];
        let (mut stores, mut reductions) = (Vec::new(), Vec::new());
        for (operand, &MapResult { step, reduction }) in (inputs.len()..).zip(&map.results) {
            match reduction {
                None => stores.push((operand, step)),
                Some(reduction) => reductions.push((operand, step, reduction)),
            }
        }
        let reduced = reductions.first().map(|&(operand, ..)| operand);
        let nest = Nest::new(views, reduced, map.spans_rows(), map.steps.len() + 2 * views.len());
        let (bytecode, steps) = (Bytecode::new(map, &nest), map.steps.len());
        let types = views.iter().map(|view| view.dtype).collect();
        MapRoutine { nest, bytecode, steps, types, stores, reductions }
    }

    /// Where a tile lies in an operand, given its first index in each loop.
    #[inline(always)]
    fn tile(&self, operand: usize, corner: [usize; 4], shape: [usize; 2]) -> Tile {
        let loops = &self.nest.0;
        let mut offset = 0;
        for (each, index) in loops.iter().zip(corner) {
            offset += each.offset(operand, index);
        }
        let strides = [loops[ROWS].stride(operand), loops[COLUMNS].stride(operand)];
        Tile { offset, shape, strides }
    }
}

impl Routine for MapRoutine {
    fn scratch(&self) -> Scratch {
        let partials = self.reductions.len() * self.nest.parts();
        let shared = partials.saturating_mul(self.nest.kept_elements());
        Scratch { shared, local: self.bytecode.registers * self.nest.register(), staging: 0 }
    }

    unsafe fn run(&self, operands: &[MemorySpan<u8>], workers: &mut Workers) {
        let (team, shared) = workers.split();
        let (parts, kept) = (self.nest.parts(), self.nest.kept_elements());
        let reductions = self.reductions.iter();
        for (&(.., reduction), partials) in reductions.clone().zip(shared.chunks_mut(parts * kept))
        {
            partials.fill(lanes::identity(reduction));
        }
        let partials = MemorySpan::of(shared);
        team.each(self.nest.tasks(), |number, local| {
            let registers = MemorySpan::of(local);
            let values = vec![registers; self.steps];
            let mut task = Task { routine: self, operands, partials, registers, values };
            vectorized(
                #[inline(always)]
                || task.run(number),
            );
        });

        let shape = [ROWS, COLUMNS].map(|number| self.nest.0[number].kept_length());
        for (&(operand, _, reduction), partials) in reductions.zip(shared.chunks_mut(parts * kept))
        {
            let (totals, rest) = partials.split_at_mut(kept);
            if parts > 1 {
                lanes::fold(reduction, totals, rest);
            }
            for (plane, totals) in totals.chunks(shape[0] * shape[1]).enumerate() {
                let tile = self.tile(operand, [0, plane, 0, 0], shape);
                // SAFETY: the tasks are over, so nothing else touches the output.
                unsafe { tile.store(operands[operand].cast(), totals, |x| x) }
            }
        }
    }
}

/// One thread's run over its part of the loops. It is made only by [`MapRoutine::run`], under that
/// call's promises. No other task has its elements of the outputs or of the partial results.
struct Task<'a> {
    routine: &'a MapRoutine,
    operands: &'a [MemorySpan<u8>],
    /// Laid out as `[reduction, part, kept plane, row, column]`.
    partials: MemorySpan,
    registers: MemorySpan,
    /// Where each step's value is: in its register, or still in a dense input.
    values: Vec<MemorySpan>,
}

impl Task<'_> {
    #[inline(always)]
    fn run(&mut self, number: usize) {
        let loops = &self.routine.nest.0;
        let ([columns, kept, combined, rows], part) = self.routine.nest.task(number);
        let mut stale = Rate::Task;
        for columns in tiles(columns, loops[COLUMNS].tile) {
            stale = stale.min(Rate::Columns);
            for kept in kept.clone() {
                for combined in combined.clone() {
                    stale = stale.min(Rate::Plane);
                    for rows in tiles(rows.clone(), loops[ROWS].tile) {
                        let corner = [columns.start, kept, combined, rows.start];
                        let shape = [rows.len(), columns.len()];
                        // The first tile is the largest, so what it spreads serves the later ones.
                        for &rate in &RATES[stale as usize..] {
                            self.compute(rate, corner, shape);
                        }
                        stale = Rate::Tile;
                        self.write(part, corner, shape);
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn compute(&mut self, rate: Rate, corner: [usize; 4], [rows, columns]: [usize; 2]) {
        let shape = [if rate == Rate::Tile { rows } else { 1 }, columns];
        let (length, pitch) = (shape[0] * columns, self.routine.nest.register());
        for instruction in self.routine.bytecode.stage(rate) {
            let register = self.registers.part(instruction.register * pitch, rows * columns);
            // SAFETY: registers are this thread's, and a step's own is none of its sources'.
            let whole = unsafe { register.all_mut() };
            // SAFETY: as above; and an input's tile is overwritten only by this task, in `write`.
            let value = |step: usize| unsafe { self.values[step].slice(0, length) };
            let out = &mut whole[..length];
            match instruction.step {
                Step::Load(input) => {
                    let (tile, operand) =
                        (self.routine.tile(input, corner, shape), self.operands[input]);
                    let dtype = self.routine.types[input];
                    let borrow = shape[0] == rows && !instruction.result;
                    if borrow && dtype == DType::F32 && tile.is_dense() {
                        self.values[instruction.number] = operand.cast().part(tile.offset, length);
                        continue;
                    }
                    // SAFETY: as for `value`.
                    unsafe {
                        match dtype {
                            DType::F32 => tile.load(operand.cast(), out, |x: f32| x),
                            DType::I32 => tile.load(operand.cast(), out, |x: i32| x as f32),
                            DType::F16 if tile.is_dense() => operand
                                .cast::<f16>()
                                .slice(tile.offset, length)
                                .convert_to_f32_slice(out),
                            DType::F16 => tile.load(operand.cast(), out, f16::to_f32),
                            DType::Bf16 => tile.load(operand.cast(), out, lanes::from_bf16),
                            DType::U8 => tile.load(operand, out, f32::from),
                        }
                    }
                }
                Step::Constant(number) => out.fill(number.0),
                Step::Integer(number) => out.fill(f32::from_bits(number.cast_unsigned())),
                Step::Unary(function, x) => lanes::unary(function, out, value(x)),
                Step::Binary(function, a, b) => lanes::binary(function, out, value(a), value(b)),
                Step::Row(reduction, x) => lanes::rows(reduction, out, value(x), columns),
            }
            let mut filled = length;
            while instruction.spread && filled < whole.len() {
                whole.copy_within(..filled.min(whole.len() - filled), filled);
                filled *= 2;
            }
            self.values[instruction.number] = register;
        }
    }

    #[inline(always)]
    fn write(&mut self, part: usize, corner: [usize; 4], shape: [usize; 2]) {
        let MapRoutine { nest, stores, reductions, .. } = self.routine;
        // SAFETY: results are in this thread's registers, which stay as they are until the next tile.
        let value = |step: usize| unsafe { self.values[step].slice(0, shape[0] * shape[1]) };
        for &(operand, step) in stores {
            let tile = self.routine.tile(operand, corner, shape);
            let (output, values) = (self.operands[operand], value(step));
            // SAFETY: the tile is this task's, and it has been read from every input.
            unsafe {
                match self.routine.types[operand] {
                    DType::F16 if tile.is_dense() => output
                        .cast::<f16>()
                        .slice_mut(tile.offset, values.len())
                        .convert_from_f32_slice(values),
                    DType::F16 => tile.store(output.cast(), values, f16::from_f32),
                    DType::Bf16 => tile.store(output.cast(), values, lanes::to_bf16),
                    DType::F32 | DType::I32 | DType::U8 => tile.store(output.cast(), values, |x| x),
                }
            }
        }
        let (rows, columns) = (&nest.0[ROWS], &nest.0[COLUMNS]);
        for (number, &(_, step, reduction)) in reductions.iter().enumerate() {
            let mut start = number * nest.parts() + part;
            for each in [KEPT, ROWS, COLUMNS] {
                let index = if nest.0[each].reduced { 0 } else { corner[each] };
                start = start * nest.0[each].kept_length() + index;
            }
            let width = if columns.reduced { 1 } else { shape[1] };
            let run = if rows.reduced { shape[0] * shape[1] } else { shape[1] };
            for (row, values) in value(step).chunks(run).enumerate() {
                let start = start + row * columns.kept_length();
                // SAFETY: tasks with the same part differ in a loop that is kept, and so in `start`.
                let totals = unsafe { self.partials.slice_mut(start, width) };
                lanes::fold(reduction, totals, values);
            }
        }
    }
}
