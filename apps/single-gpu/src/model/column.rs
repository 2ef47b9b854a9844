//! The arrays that a step reads, and what each may hold.

use std::ops::RangeInclusive;

use xrun_data::npy::Kind;
use xrun_engine::Random;
use xrun_import::{Choice, Input};
use xrun_pt2::ScalarType;

use crate::feed::noise;

/// An argument of `forward`, or the target.
#[derive(Clone)]
pub struct Column {
    pub name: String,
    /// Of one batch.
    pub shape: Vec<usize>,
    pub kind: Kind,
    choices: Vec<Choice>,
    /// If it is a mask, the value that hides nothing.
    unmasked: Option<bool>,
    /// What an integer may be that no choice reads.
    plain: RangeInclusive<i64>,
}

/// Elements in PyTorch's order.
pub enum Values {
    Floats(Vec<f32>),
    Integers(Vec<i64>),
}

impl Column {
    pub fn of(input: &Input) -> Column {
        let Input { name, dtype, shape, choices, unmasked, .. } = input.clone();
        Column { name, shape, kind: kind(dtype), choices, unmasked, plain: input.plain_range() }
    }

    /// Labels, if there are classes, and otherwise floats.
    pub fn target(shape: Vec<usize>, classes: Option<usize>) -> Column {
        let kind = if classes.is_some() { Kind::Integer } else { Kind::Float };
        let choices = Vec::from_iter(classes.map(Choice::labels));
        Column { name: "target".into(), shape, kind, choices, unmasked: None, plain: 0..=0 }
    }

    /// Values that the model takes, for timing it.
    pub fn generate(&self, random: &mut Random) -> Values {
        let count = self.shape.iter().product();
        let integer = |at| {
            let choices = self.choices.iter().filter(|choice| choice.reads(at));
            match (choices.map(|choice| *choice.range.end()).min(), self.unmasked) {
                (None, Some(unmasked)) => unmasked.into(),
                (last, _) => random.below(last.unwrap_or(1) as usize + 1) as i64,
            }
        };
        match (self.kind, self.unmasked) {
            (Kind::Float, Some(unmasked)) => Values::Floats(vec![unmasked.into(); count]),
            (Kind::Float, None) => Values::Floats(noise(random, count)),
            _ => Values::Integers((0..count).map(integer).collect()),
        }
    }

    /// What is wrong with an array of this kind, and the fix.
    pub fn refuses(&self, found: Kind) -> Option<&'static str> {
        let is_labels = self.choices.iter().any(|choice| choice.ignored.is_some());
        match (self.kind, found) {
            (Kind::Float, Kind::Integer) if self.unmasked.is_none() => Some(
                "holds integers, where floats are needed; scale it as the model expects, and save \
                 array.astype(\"float32\")",
            ),
            (Kind::Integer, Kind::Float) if is_labels => Some(
                "holds floats, where class numbers are needed; save array.astype(\"int64\"), or \
                 for a regression pass --loss mse",
            ),
            (Kind::Integer, Kind::Float) => {
                Some("holds floats, where integers are needed; save array.astype(\"int64\")")
            }
            (Kind::Bool, Kind::Float) => {
                Some("holds floats, where booleans are needed; save array.astype(\"bool\")")
            }
            _ => None,
        }
    }

    /// The place of the first value that the model cannot take, and what is wrong with it.
    pub fn fault(&self, values: &Values) -> Option<(usize, String)> {
        match values {
            Values::Floats(values) => {
                let is_bad = |&value: &f32| {
                    !(value.is_finite() || (self.unmasked.is_some() && value == f32::NEG_INFINITY))
                };
                // Without a branch for each element, the usual case is many times faster.
                values.iter().fold(false, |any, value| any | is_bad(value)).then_some(())?;
                let at = values.iter().position(is_bad)?;
                Some((at, format!("holds {} as a float32; drop or fill that sample", values[at])))
            }
            Values::Integers(values) => {
                let (at, choice) = Choice::first_fault(&self.choices, self.plain.clone(), values)?;
                let other = "correct or drop that sample";
                let (what, fix) = match choice.map(|choice| choice.ignored) {
                    Some(Some(ignored)) => (
                        "the classes are",
                        &*format!("count them from 0, and write {ignored} for one to ignore"),
                    ),
                    Some(None) => (
                        "what it indexes in the model has the rows",
                        "if these are tokens, use the model's own tokenizer",
                    ),
                    None if self.kind == Kind::Bool => ("a boolean must be", other),
                    None => ("for the model to stay within 32 bits it must be", other),
                };
                let range = choice.map_or(&self.plain, |choice| &choice.range);
                let (value, low, high) = (values[at], range.start(), range.end());
                Some((at, format!("holds {value}, but {what} {low} to {high}; {fix}")))
            }
        }
    }
}

pub fn kind(dtype: ScalarType) -> Kind {
    match dtype {
        ScalarType::Bool => Kind::Bool,
        _ if dtype.is_float() => Kind::Float,
        _ => Kind::Integer,
    }
}
