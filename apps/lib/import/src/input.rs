//! The tensors that a model is given, and what it takes them for.

use std::ops::RangeInclusive;

use xrun_engine::{DType, Engine, Graph};
use xrun_pt2::{Named, ScalarType};

use crate::choice::{Choice, Uses};
use crate::error::Error;
use crate::program::{Instruction, Program};
use crate::value::Value;

/// A tensor that `forward` takes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Input {
    /// The argument's name.
    pub name: String,
    /// The type that it was exported with.
    pub dtype: ScalarType,
    /// In PyTorch's order of axes.
    pub shape: Vec<usize>,
    /// The ops that take its integers for the numbers of rows or classes.
    pub choices: Vec<Choice>,
    /// If it is a mask, by its type or its name, the value that hides nothing.
    pub unmasked: Option<bool>,
    /// Where no choice reads it, the largest integer of either sign with which no later one can overflow.
    pub limit: i64,
    /// The argument that is read in its place, as both were exported with one tensor.
    pub stand_in: Option<String>,
}

impl Input {
    pub(crate) fn new(program: &Program, users: &[Vec<&Instruction>], input: &Named) -> Input {
        let (name, meta) = (input.name.clone(), &program.tensors[input.tensor]);
        let Uses { mut choices, fills } = match meta.dtype.is_float() {
            true => Uses::default(),
            false => Uses::of(program, users, input.tensor),
        };
        choices.retain(|_| meta.dtype != ScalarType::Bool);
        let is_mask = meta.dtype == ScalarType::Bool || name.to_lowercase().contains("mask");
        // In the masks of torch.nn, true hides its token.
        let unmasked = is_mask.then_some(!fills && !name.ends_with("key_padding_mask"));
        let stand_in = program.export.stand_in(input).map(|other| other.name.clone());
        let (dtype, shape) = (meta.dtype, meta.shape.clone());
        Input { name, dtype, shape, choices, unmasked, limit: 0, stand_in }
    }

    /// The largest magnitude of its numbers under some limit.
    pub(crate) fn bound(&self, limit: u64) -> u64 {
        if self.dtype.is_float() || self.dtype == ScalarType::Bool {
            return 1;
        }
        let others = if self.choices.iter().any(Choice::reads_all) { 0 } else { limit };
        self.choices.iter().map(Choice::magnitude).fold(others, u64::max)
    }

    /// What an integer may be that no choice reads.
    pub fn plain_range(&self) -> RangeInclusive<i64> {
        if self.dtype == ScalarType::Bool { 0..=1 } else { -self.limit..=self.limit }
    }

    pub(crate) fn declare<'g>(&self, graph: &'g Graph) -> Value<'g> {
        let dtype = if self.dtype.is_float() { DType::F32 } else { DType::I32 };
        Value::row_major(graph.input(&self.variable(), dtype, &self.shape), &self.shape)
    }

    /// Sets it for the steps to come, from numbers in PyTorch's order.
    pub fn write_floats(&self, engine: &mut Engine, numbers: &[f32]) -> Result<(), Error> {
        Ok(engine.write_floats(&self.variable(), numbers)?)
    }

    /// As [`Input::write_floats`]. A number that the model has no row or class for is refused.
    pub fn write_integers(&self, engine: &mut Engine, numbers: &[i64]) -> Result<(), Error> {
        if let Some((at, choice)) = Choice::first_fault(&self.choices, self.plain_range(), numbers)
        {
            let (least, most) =
                choice.map_or(self.plain_range(), |it| it.range.clone()).into_inner();
            return Err(Error::Range { name: self.name.clone(), number: numbers[at], least, most });
        }
        match self.dtype.is_float() {
            true => self.write_floats(engine, &Vec::from_iter(numbers.iter().map(|&it| it as f32))),
            false => Ok(engine
                .write(&self.variable(), &Vec::from_iter(numbers.iter().map(|&it| it as i32)))?),
        }
    }

    fn variable(&self) -> String {
        format!("input/{}", self.name)
    }
}
