//! What a model does with an input's integers, which says what they may be.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use xrun_pt2::TensorId;

use crate::ops::View;
use crate::program::{Instruction, Op, Program};

const LOSSES: &str = "cross_entropy_loss nll_loss nll_loss_nd nll_loss2d nll_loss_forward";
const COPIES: &str = "cat stack pad constant_pad_nd copy flip roll repeat";

/// An op that takes some of an input's integers for the numbers of rows or classes.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Choice {
    /// The numbers that choose something.
    pub range: RangeInclusive<i64>,
    /// If they are the labels of a loss, the number that it passes over.
    pub ignored: Option<i64>,
    /// For each axis of the input but the first, the places that the op reads.
    part: Vec<Places>,
}

/// Evenly spaced places along an axis of length `whole`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Places {
    whole: usize,
    start: usize,
    count: usize,
    step: usize,
}

impl Choice {
    /// The label that PyTorch's losses pass over, unless they are told another.
    pub const IGNORED: i64 = -100;

    /// That of a cross-entropy which reads all of an array.
    pub fn labels(classes: usize) -> Choice {
        Choice { range: 0..=classes as i64 - 1, ignored: Some(Choice::IGNORED), part: Vec::new() }
    }

    /// Whether the op reads the element at this place, among any number of samples.
    pub fn reads(&self, mut at: usize) -> bool {
        self.part.iter().rev().all(|&Places { whole, start, count, step }| {
            let past = (at % whole).checked_sub(start);
            at /= whole;
            past.is_some_and(|past| past % step == 0 && past / step < count)
        })
    }

    /// The place of the first number that is out of range, with the choice that refuses it. One
    /// that no choice reads must be within `plain`.
    pub fn first_fault<'c>(
        choices: &'c [Choice],
        plain: RangeInclusive<i64>,
        numbers: &[i64],
    ) -> Option<(usize, Option<&'c Choice>)> {
        numbers.iter().enumerate().find_map(|(at, number)| {
            let refuses = |it: &&Choice| {
                !it.range.contains(number) && it.ignored != Some(*number) && it.reads(at)
            };
            let choice = choices.iter().find(refuses);
            let is_large = !plain.contains(number) && !choices.iter().any(|it| it.reads(at));
            (choice.is_some() || is_large).then_some((at, choice))
        })
    }

    pub(crate) fn reads_all(&self) -> bool {
        self.part.iter().all(|places| places.count == places.whole)
    }

    pub(crate) fn magnitude(&self) -> u64 {
        let ends = [*self.range.start(), *self.range.end(), self.ignored.unwrap_or(0)];
        ends.map(i64::unsigned_abs).into_iter().fold(0, u64::max)
    }
}

/// What is learnt from the ops that read an input's integers, or the same ones in other places.
#[derive(Default)]
pub struct Uses {
    pub choices: Vec<Choice>,
    /// Whether a tensor is filled where they are true.
    pub fills: bool,
}

/// A tensor that holds some of an input's integers.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Holder {
    tensor: TensorId,
    /// For each axis of the input.
    part: Vec<Places>,
    /// Which axis of the input each of the tensor's long axes is, while that is known.
    axes: Option<Vec<usize>>,
}

impl Uses {
    pub fn of(program: &Program, users: &[Vec<&Instruction>], input: TensorId) -> Uses {
        let shape = &program.tensors[input].shape;
        let part = shape.iter().map(|&whole| Places { whole, start: 0, count: whole, step: 1 });
        let first = Holder { tensor: input, part: part.collect(), axes: Some(long_axes(shape)) };
        let (mut uses, mut left, mut seen) = (Uses::default(), vec![first], HashSet::new());
        while let Some(holder) = left.pop() {
            if !seen.insert(holder.clone()) {
                continue;
            }
            for user in &users[holder.tensor] {
                uses.fills |=
                    user.calls("masked_fill") && user.tensor("mask") == Some(holder.tensor);
                uses.choices.extend(holder.choice(program, user).filter(|it| !it.range.is_empty()));
                left.extend(holder.through(program, user));
            }
        }
        uses
    }
}

impl Holder {
    fn choice(&self, program: &Program, user: &Instruction) -> Option<Choice> {
        let call = program.arguments(&user.node);
        let is = |name| user.tensor(name) == Some(self.tensor);
        let first = &call.operand().ok()?.shape;
        let (mut counts_back, mut ignored) = (false, None);
        let count = if user.calls("embedding") && is("indices") {
            *first.first()?
        } else if user.calls("index_select gather") && is("index") {
            first[call.axis("dim", 0, first.len()).ok()?]
        } else if user.calls("index") {
            counts_back = true;
            *first
                .get(call.list("indices").ok()?.iter().position(|&it| it == Some(self.tensor))?)?
        } else if user.calls("one_hot") {
            *call.shape().last()?
        } else if user.calls(LOSSES) && is("target") {
            ignored = call.int("ignore_index", Choice::IGNORED).ok();
            *first.get(1).or(first.first())?
        } else {
            return None;
        } as i64;
        // A sample may come anywhere in a batch.
        let part = self.part.iter().skip(1).copied().collect();
        Some(Choice { range: if counts_back { -count } else { 0 }..=count - 1, ignored, part })
    }

    /// The result of an op that only moves elements.
    fn through(&self, program: &Program, user: &Instruction) -> Option<Holder> {
        let tensor = *user.node.results.first()?;
        let (from, to) = (&program.tensors[self.tensor].shape, &program.tensors[tensor]);
        let moves = matches!(user.op, Op::View(_) | Op::Overwrite(_)) || user.calls(COPIES);
        if !moves || to.dtype.is_float() {
            return None;
        }
        let (long, mut part) = (long_axes(from), self.part.clone());
        let origin =
            |axis| self.axes.as_ref()?.get(long.iter().position(|&it| it == axis)?).copied();
        let axes = match user.op {
            Op::View(View::Permute(ref order)) => {
                Some(order.iter().filter_map(|&it| origin(it)).collect())
            }
            Op::View(View::Slice { axis, start, length, step }) => {
                if let Some(places) = origin(axis).map(|axis| &mut part[axis]) {
                    let start = places.start + start * places.step;
                    let step = places.step.saturating_mul(step);
                    *places = Places { start, count: length, step, ..*places };
                }
                self.axes.clone()
            }
            Op::View(_) => self.axes.clone(),
            _ => None,
        };
        // After a reshape that joins or parts axes, a slice is taken to read all that there is.
        let axes =
            axes.map(|axes| Vec::from_iter(axes.into_iter().filter(|&it| part[it].count > 1)));
        let lengths = || to.shape.iter().copied().filter(|&length| length > 1);
        let axes = axes.filter(|axes| axes.iter().map(|&it| part[it].count).eq(lengths()));
        Some(Holder { tensor, part, axes })
    }
}

fn long_axes(shape: &[usize]) -> Vec<usize> {
    (0..shape.len()).filter(|&axis| shape[axis] > 1).collect()
}
