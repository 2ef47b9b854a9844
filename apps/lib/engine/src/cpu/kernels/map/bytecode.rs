//! Orders a map's steps by how often they change, and gives each a register of one tile.

use super::nest::{COLUMNS, COMBINED, KEPT, Nest, ROWS};
use crate::kernel::{Map, Step};

/// How often a step's value must be computed anew.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rate {
    /// It is the same everywhere.
    Task,
    /// It varies along the columns only.
    Columns,
    /// It is the same in all rows of a plane.
    Plane,
    /// It varies from row to row.
    Tile,
}

pub struct Instruction {
    /// The step's number in the map.
    pub number: usize,
    pub step: Step,
    pub register: usize,
    /// Whether its one row is repeated to fill a tile, for readers at the rate of tiles.
    pub spread: bool,
    /// Whether it is a result, which must outlast the writing of outputs over inputs.
    pub result: bool,
}

pub struct Bytecode {
    /// The instructions of each [`Rate`].
    stages: [Vec<Instruction>; 4],
    pub registers: usize,
}

impl Bytecode {
    pub fn new(map: &Map, nest: &Nest) -> Bytecode {
        let (outer, mut rates) = (&nest.0[KEPT..=COMBINED], Vec::<Rate>::new());
        for &step in &map.steps {
            rates.push(match step {
                Step::Load(input) if nest.0[ROWS].moves(input) => Rate::Tile,
                Step::Load(input) if outer.iter().any(|each| each.moves(input)) => Rate::Plane,
                Step::Load(input) if nest.0[COLUMNS].moves(input) => Rate::Columns,
                Step::Load(_) | Step::Constant(_) | Step::Integer(_) => Rate::Task,
                Step::Unary(_, x) | Step::Row(_, x) => rates[x],
                Step::Binary(_, a, b) => rates[a].max(rates[b]),
            });
        }
        // The last step at the rate of tiles that reads each value; results are read after all.
        let end = map.steps.len();
        let mut last_reader = vec![None; end];
        for number in (0..end).filter(|&number| rates[number] == Rate::Tile) {
            map.steps[number].sources().for_each(|source| last_reader[source] = Some(number));
        }
        for result in &map.results {
            last_reader[result.step] = Some(end);
        }

        let mut bytecode = Bytecode { stages: Default::default(), registers: 0 };
        let (mut assigned, mut free) = (Vec::new(), Vec::new());
        for (number, &step) in map.steps.iter().enumerate() {
            let per_tile = rates[number] == Rate::Tile;
            let register = free.pop_if(|_| per_tile).unwrap_or(bytecode.registers);
            bytecode.registers = bytecode.registers.max(register + 1);
            assigned.push(register);
            // Sources are released only now, so that no step writes over what it reads.
            for source in step.sources() {
                let spent = rates[source] == Rate::Tile && last_reader[source] == Some(number);
                if spent && !free.contains(&assigned[source]) {
                    free.push(assigned[source]);
                }
            }
            let spread = !per_tile && last_reader[number].is_some();
            let result = last_reader[number] == Some(end);
            let instruction = Instruction { number, step, register, spread, result };
            bytecode.stages[rates[number] as usize].push(instruction);
        }
        bytecode
    }

    pub fn stage(&self, rate: Rate) -> &[Instruction] {
        &self.stages[rate as usize]
    }
}
