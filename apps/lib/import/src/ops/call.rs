//! What a translation is given: a call's arguments, with the values of its tensors.

use std::cell::Cell;
use std::ops::{Deref, RangeBounds};

use xrun_engine::{Graph, Init};
use xrun_pt2::{Argument, TensorId};

use super::Arguments;
use super::arguments::{number, wrong};
use crate::error::{Translated, Unsupported, unsupported};
use crate::value::Value;
use crate::{Mode, WHOLE_NUMBERS};

pub struct Call<'a, 'g> {
    pub arguments: Arguments<'a>,
    pub graph: &'g Graph,
    pub mode: Mode,
    /// Whether its model was in training mode, if the export shows that.
    pub was_training: Option<bool>,
    pub values: &'a [Option<Value<'g>>],
    /// How many tables the graph has so far.
    pub tables: &'a Cell<usize>,
}

impl<'a> Deref for Call<'a, '_> {
    type Target = Arguments<'a>;

    fn deref(&self) -> &Arguments<'a> {
        &self.arguments
    }
}

impl<'g> Call<'_, 'g> {
    /// The first argument, whatever its name. A number will do for this and the next.
    pub fn x(&self) -> Translated<Value<'g>> {
        self.value_of("self", self.at(0))
    }

    pub fn second(&self) -> Translated<Value<'g>> {
        self.value_of("other", self.at(1))
    }

    pub fn value(&self, name: &str) -> Translated<Value<'g>> {
        self.value_of(name, self.get(name))
    }

    pub fn optional(&self, name: &str) -> Translated<Option<Value<'g>>> {
        self.get(name).map(|given| self.value_of(name, Some(given))).transpose()
    }

    pub fn values(&self, name: &str) -> Translated<Vec<Value<'g>>> {
        self.list(name)?.iter().flatten().map(|&tensor| self.tensor(tensor)).collect()
    }

    pub fn tensor(&self, tensor: TensorId) -> Translated<Value<'g>> {
        self.values[tensor].clone().ok_or_else(|| Unsupported("it reads an empty tensor".into()))
    }

    pub fn constant(&self, number: f32) -> Value<'g> {
        Value::new(self.graph.constant(number))
    }

    /// Each element's index along one axis, in a shape that broadcasts to a value of `rank` axes.
    pub fn counting(&self, length: usize, axis: usize, rank: usize) -> Translated<Value<'g>> {
        check_length(length)?;
        let shape: Vec<_> = (0..rank).map(|at| if at == axis { length } else { 1 }).collect();
        Ok(Value::row_major(self.graph.count_to(length), &shape))
    }

    /// Numbers that are worked out now, rather than in each step.
    pub fn table(&self, length: usize, number: impl Fn(usize) -> f32) -> Translated<Value<'g>> {
        check_length(length)?;
        let name = format!("{:?}/table.{}", self.mode, self.tables.replace(self.tables.get() + 1));
        let numbers = Init::Values((0..length).map(number).collect());
        Ok(Value::row_major(self.graph.variable(&name, &[length], numbers), &[length]))
    }

    /// `x` with `length` slices along `axis`, each from the place that `source` gives.
    pub fn rearranged(
        &self,
        x: &Value<'g>,
        axis: usize,
        length: usize,
        source: impl Fn(usize) -> usize,
    ) -> Translated<Value<'g>> {
        check_length(length)?;
        let places: Vec<_> = (0..length).map(source).collect();
        Ok(x.along(&[axis], |x, axes| x.take(axes[0], &places)))
    }

    fn value_of(&self, name: &str, given: Option<&Argument>) -> Translated<Value<'g>> {
        match given {
            Some(&Argument::Tensor(tensor)) => self.tensor(tensor),
            _ => match given.and_then(number) {
                Some(number) => Ok(self.constant(number as f32)),
                None => Err(wrong(name, "a tensor or a fixed number, which .item() is not")),
            },
        }
    }
}

impl Value<'_> {
    /// Itself, if it has one of these numbers of axes.
    pub fn of_rank(self, ranks: impl RangeBounds<usize>) -> Translated<Self> {
        match ranks.contains(&self.rank()) {
            true => Ok(self),
            false => unsupported(format!("it cannot take a tensor of {:?}", self.shape())),
        }
    }
}

fn check_length(length: usize) -> Translated<()> {
    match length {
        ..=WHOLE_NUMBERS => Ok(()),
        _ => unsupported(format!("it counts to {length}, and the most is 2^24")),
    }
}
