//! Ops that show their operand's memory in another way. All come to a few kinds of view.

use xrun_engine::Tensor;

use super::arguments::{Arguments, wrong};
use super::logic::is_finite;
use super::{Call, Rule, Table};
use crate::error::{Translated, unsupported};
use crate::value::{Value, identity, inverse};

pub const OPS: Table = &[
    (
        "view _unsafe_view view_as reshape reshape_as flatten unflatten ravel squeeze unsqueeze \
         alias contiguous clone lift_fresh resolve_conj resolve_neg",
        Rule::View(reshape),
    ),
    ("expand expand_as broadcast_to", Rule::View(|_| Ok(vec![View::Expand]))),
    ("detach", Rule::View(|_| Ok(vec![View::Detach]))),
    ("permute", Rule::View(|call| permute(call, call.axes("dims", rank(call)?)?))),
    ("transpose swapaxes swapdims", Rule::View(|call| swap(call, "dim0 axis0", "dim1 axis1"))),
    ("mT mH adjoint", Rule::View(|call| swap(call, "", ""))),
    ("t numpy_T matrix_H", Rule::View(|call| permute(call, (0..rank(call)?).rev().collect()))),
    ("movedim moveaxis", Rule::View(move_axes)),
    ("slice narrow", Rule::View(|call| Ok(vec![slice(call, call.shape())?]))),
    ("select", Rule::View(|call| Ok(vec![select(call)?]))),
    ("split split_with_sizes unsafe_split chunk unsafe_chunk tensor_split", Rule::View(split)),
    ("unbind", Rule::View(unbind)),
    ("slice_scatter", Rule::One(slice_scatter)),
    (
        "select_scatter",
        Rule::One(|call| select(call)?.overwrite(call, &call.x()?, &call.value("src")?)),
    ),
    (
        "_assert_tensor_metadata _assert_async _assert_scalar sym_constrain_range \
         sym_constrain_range_for_size",
        Rule::Ignored,
    ),
];

#[derive(Clone, Debug, PartialEq)]
pub enum View {
    /// To the result's shape, as is an expansion.
    Reshape,
    Expand,
    Permute(Vec<usize>),
    /// The result may lack the axis, if its length is one.
    Slice {
        axis: usize,
        start: usize,
        length: usize,
        step: usize,
    },
    Detach,
}

impl View {
    pub fn of<'g>(&self, x: &Value<'g>, shape: &[usize]) -> Value<'g> {
        match *self {
            View::Reshape => x.reshape(shape),
            View::Expand => x.expand(shape),
            View::Permute(ref order) => x.permute(order),
            View::Slice { axis, start, length, step } => {
                let part = x.narrow(axis, start..start + (length - 1) * step + 1);
                match step {
                    1 => part.reshape(shape),
                    _ => part.along(&[axis], |x, axes| x.step_by(axes[0], step)).reshape(shape),
                }
            }
            View::Detach => x.map(Tensor::detach),
        }
    }

    /// `base` with `part` in the place that this view shows.
    pub fn overwrite<'g>(
        &self,
        call: &Call<'_, 'g>,
        base: &Value<'g>,
        part: &Value<'g>,
    ) -> Translated<Value<'g>> {
        Ok(match *self {
            View::Expand if part.elements() != base.elements() => {
                return unsupported("it writes to an expanded tensor");
            }
            View::Reshape | View::Expand => part.reshape(base.shape()),
            View::Permute(ref order) => {
                part.clone().of_rank(order.len()..=order.len())?.permute(&inverse(order))
            }
            View::Slice { axis, start, length, step } => {
                let (part, whole) =
                    (part.reshape(&base.shape_with(axis, &[length])), base.shape()[axis]);
                if step == 1 {
                    let kept = [0..start, start + length..whole]
                        .map(|range| (!range.is_empty()).then(|| base.narrow(axis, range)));
                    let [before, after] = kept;
                    let parts: Vec<_> = [before, Some(part), after].into_iter().flatten().collect();
                    return Ok(Value::concat(&parts, axis));
                }
                let source = |at: usize| match at.checked_sub(start) {
                    Some(past) if past % step == 0 && past / step < length => whole + past / step,
                    _ => at,
                };
                call.rearranged(&Value::concat(&[base.clone(), part], axis), axis, whole, source)?
            }
            View::Detach => {
                base.zip(part, |old, new| new.detach() + (old - old.detach()).when(is_finite(old)))
            }
        })
    }
}

fn rank(call: &Arguments) -> Translated<usize> {
    Ok(call.operand()?.shape.len())
}

fn reshape(call: &Arguments) -> Translated<Vec<View>> {
    match call.operand()?.dtype == call.result().dtype {
        true => Ok(vec![View::Reshape]),
        false => unsupported("it reads the bits of one type as another"),
    }
}

fn permute(call: &Arguments, order: Vec<usize>) -> Translated<Vec<View>> {
    let is_whole = order.len() == rank(call)?;
    is_whole.then(|| vec![View::Permute(order)]).ok_or_else(|| wrong("dims", "all the axes"))
}

fn swap(call: &Arguments, first: &str, second: &str) -> Translated<Vec<View>> {
    let rank = rank(call)?;
    let mut order = identity(rank);
    order.swap(call.axis(first, -2, rank)?, call.axis(second, -1, rank)?);
    permute(call, order)
}

fn move_axes(call: &Arguments) -> Translated<Vec<View>> {
    let rank = rank(call)?;
    let (from, to) = (call.axes("source", rank)?, call.axes("destination", rank)?);
    let mut others = (0..rank).filter(|axis| !from.contains(axis));
    let source = |place| match to.iter().position(|&it| it == place) {
        Some(at) => from.get(at).copied(),
        None => others.next(),
    };
    permute(call, (0..rank).filter_map(source).collect())
}

/// A part that lies within the operand.
fn part(
    call: &Arguments,
    axis: usize,
    start: usize,
    length: usize,
    step: usize,
) -> Translated<View> {
    let last = start.saturating_add(length.saturating_sub(1).saturating_mul(step));
    match step > 0 && (length == 0 || last < call.operand()?.shape[axis]) {
        true => Ok(View::Slice { axis, start, length, step }),
        false => unsupported("it reaches past the end of its operand"),
    }
}

/// The axis, and an index along it that counts from the end if it is negative.
fn place(call: &Arguments, index: &str) -> Translated<(usize, usize)> {
    let axis = call.axis("dim", 0, rank(call)?)?;
    let (index, length) = (call.int(index, 0)?, call.operand()?.shape[axis]);
    let distance = index.unsigned_abs() as usize;
    Ok((axis, if index < 0 { length.saturating_sub(distance) } else { distance }))
}

fn slice(call: &Arguments, shape: &[usize]) -> Translated<View> {
    let (axis, start) = place(call, "start")?;
    part(call, axis, start, shape.get(axis).copied().unwrap_or(1), call.count("step", 1)?)
}

fn select(call: &Arguments) -> Translated<View> {
    let (axis, index) = place(call, "index")?;
    part(call, axis, index, 1, 1)
}

fn split(call: &Arguments) -> Translated<Vec<View>> {
    let (axis, mut end) = (call.axis("dim", 0, rank(call)?)?, 0usize);
    let lengths = call.node.results.iter().map(|&it| call.tensors[it].shape.get(axis).copied());
    let parts = lengths.map(|length| {
        let (start, length) = (end, length.unwrap_or(1));
        end = end.saturating_add(length);
        part(call, axis, start, length, 1)
    });
    parts.collect()
}

fn unbind(call: &Arguments) -> Translated<Vec<View>> {
    let axis = call.axis("dim", 0, rank(call)?)?;
    (0..call.node.results.len()).map(|index| part(call, axis, index, 1, 1)).collect()
}

fn slice_scatter<'g>(call: &Call<'_, 'g>) -> Translated<Value<'g>> {
    // The part's own length says where it ends.
    let (part, _) = (call.value("src")?, call.get("end"));
    slice(call, part.shape())?.overwrite(call, &call.x()?, &part)
}
