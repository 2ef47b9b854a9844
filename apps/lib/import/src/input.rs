//! The tensors that a model is given, and what it takes them for.

use xrun_engine::{DType, Engine, Graph};
use xrun_pt2::{Named, ScalarType, TensorId};

use crate::error::Error;
use crate::program::{Instruction, Op, Program};
use crate::value::Value;

/// The label that PyTorch's losses pass over, unless they are told another.
const IGNORED: i64 = -100;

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
    /// What its integers must stay below: the rows of the smallest table that they index, or the
    /// classes of a loss.
    pub rows: Option<usize>,
    /// Whether it is a mask, by its type or its name.
    pub is_mask: bool,
    /// Whether it holds the class numbers of a loss within the model.
    pub is_labels: bool,
    /// The number that such a loss passes over.
    pub ignored: Option<i64>,
    /// Without `rows`, the largest integer of either sign with which no later one can overflow.
    pub limit: i64,
}

impl Input {
    pub(crate) fn new(program: &Program, users: &[Vec<&Instruction>], input: &Named) -> Input {
        let (name, meta) = (input.name.clone(), &program.tensors[input.tensor]);
        let is_mask = meta.dtype == ScalarType::Bool || name.to_lowercase().contains("mask");
        let (dtype, shape) = (meta.dtype, meta.shape.clone());
        let mut found = Input {
            name,
            dtype,
            shape,
            rows: None,
            is_mask,
            is_labels: false,
            ignored: None,
            limit: 0,
        };
        if !dtype.is_float() {
            found.follow(program, users, input.tensor);
        }
        found
    }

    /// Learns from the ops that read these integers, or the same ones in other places.
    fn follow(&mut self, program: &Program, users: &[Vec<&Instruction>], start: TensorId) {
        let (mut left, mut is_seen) = (vec![start], vec![false; users.len()]);
        while let Some(tensor) = left.pop() {
            if std::mem::replace(&mut is_seen[tensor], true) {
                continue;
            }
            for user in &users[tensor] {
                let arguments = program.arguments(&user.node);
                let first = arguments.operand().map_or(&[][..], |meta| &meta.shape);
                let mut rows = None;
                if user.calls("embedding") && user.tensor("indices") == Some(tensor) {
                    rows = first.first();
                } else if user
                    .calls("cross_entropy_loss nll_loss nll_loss_nd nll_loss2d nll_loss_forward")
                {
                    rows = first.get(1).or(first.first());
                    (self.is_labels, self.ignored) =
                        (true, arguments.int("ignore_index", IGNORED).ok());
                } else if matches!(user.op, Op::View(_) | Op::Overwrite(_))
                    || user.calls("cat stack pad constant_pad_nd copy flip roll repeat")
                {
                    left.extend(&user.node.results);
                }
                self.rows = self.rows.into_iter().chain(rows.copied()).min();
            }
        }
    }

    /// The largest magnitude of its numbers, if that is known.
    pub(crate) fn bound(&self) -> Option<usize> {
        let ignored = self.ignored.map_or(0, |it| it.unsigned_abs() as usize);
        let is_integer = !self.dtype.is_float() && self.dtype != ScalarType::Bool;
        if is_integer { self.rows.map(|rows| rows.max(ignored)) } else { Some(1) }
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
        let (least, most) = match self.rows {
            Some(rows) => (0, rows as i64 - 1),
            None if self.dtype == ScalarType::Bool => (0, 1),
            None => (-self.limit, self.limit),
        };
        let is_wrong =
            |&&number: &&i64| !(least..=most).contains(&number) && Some(number) != self.ignored;
        if let Some(&number) = numbers.iter().find(is_wrong) {
            return Err(Error::Range { name: self.name.clone(), number, least, most });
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
