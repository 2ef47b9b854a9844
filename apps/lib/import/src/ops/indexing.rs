//! Ops that read or write at places given by a tensor.

use xrun_engine::Tensor;
use xrun_pt2::ScalarType;

use super::arguments::wrong;
use super::integers::place;
use super::logic::not;
use super::{Call, Rule, Table};
use crate::error::{Translated, unsupported};
use crate::value::{Value, identity, inverse, permuted};

pub const OPS: Table = &[
    ("embedding", Rule::One(embedding)),
    ("index_select", Rule::One(index_select)),
    ("index _unsafe_index", Rule::One(index)),
    ("gather take_along_dim", Rule::One(gather)),
    ("one_hot", Rule::One(one_hot)),
    ("index_put _unsafe_index_put", Rule::One(index_put)),
    ("scatter", Rule::One(|call| scatter(call, false))),
    ("scatter_add", Rule::One(|call| scatter(call, true))),
    ("index_add", Rule::One(|call| index_write(call, true))),
    ("index_copy index_fill", Rule::One(|call| index_write(call, false))),
];

fn embedding<'g>(call: &Call<'_, 'g>) -> Translated<Value<'g>> {
    if call.flag("scale_grad_by_freq", false)? {
        return Err(wrong("scale_grad_by_freq", "False"));
    }
    let numbers = call.value("indices")?;
    let rows = call.x()?.of_rank(2..=2)?.take(0, &numbers);
    Ok(match call.int("padding_idx", -1)? {
        ..0 => rows,
        // That row is never trained.
        padding => rows.zip(&numbers.unsqueeze(numbers.rank()), |row, number| {
            number.equals(call.graph.constant(padding as f32)).select(row.detach(), row)
        }),
    })
}

fn index_select<'g>(call: &Call<'_, 'g>) -> Translated<Value<'g>> {
    let x = call.x()?;
    Ok(x.take(call.axis("dim", 0, x.rank())?, &call.value("index")?).reshape(call.shape()))
}

/// NumPy's advanced indexing, as a choice among the slices of one axis.
struct Selection<'g> {
    /// The indexed axes, and then the others.
    order: Vec<usize>,
    /// The operand with its indexed axes as one, the first.
    slices: Value<'g>,
    numbers: Value<'g>,
    /// Brings the axes of the chosen slices into the order of the result.
    placing: Vec<usize>,
}

fn selection<'g>(call: &Call<'_, 'g>) -> Translated<Selection<'g>> {
    let (x, mut numbers, mut indexed) = (call.x()?, call.constant(0.0), Vec::new());
    for (axis, (&index, &length)) in call.list("indices")?.iter().zip(x.shape()).enumerate() {
        let Some(index) = index else { continue };
        if call.tensors[index].dtype == ScalarType::Bool {
            return unsupported("it picks by a mask; use torch.where");
        }
        let index = call.tensor(index)?;
        let is_negative = index.map(|index| index.less(call.graph.constant(0.0)));
        numbers = place(&numbers, length, &place(&is_negative, length, &index));
        indexed.push(axis);
    }
    let mut order = identity(x.rank());
    order.sort_by_key(|axis| !indexed.contains(axis));
    let shape = permuted(x.shape(), &order);
    let (chosen, others) = shape.split_at(indexed.len());
    let slices = x.permute(&order).reshape(&[&[chosen.iter().product()], others].concat());

    // Indices that stand side by side keep their place; otherwise they go first.
    let is_adjacent = indexed.windows(2).all(|pair| pair[0] + 1 == pair[1]);
    let before = indexed.first().filter(|_| is_adjacent).map_or(0, |&first| first);
    let mut placing = identity(numbers.rank() + others.len());
    placing[..numbers.rank() + before].rotate_left(numbers.rank());
    Ok(Selection { order, slices, numbers, placing })
}

fn index<'g>(call: &Call<'_, 'g>) -> Translated<Value<'g>> {
    let Selection { slices, numbers, placing, .. } = selection(call)?;
    Ok(slices.take(0, &numbers).permute(&placing))
}

fn index_put<'g>(call: &Call<'_, 'g>) -> Translated<Value<'g>> {
    let (x, values, adds) = (call.x()?, call.value("values")?, call.flag("accumulate", false)?);
    if let [whole @ .., Some(mask)] = call.list("indices")?
        && whole.iter().all(Option::is_none)
        && call.tensors[*mask].dtype == ScalarType::Bool
        && values.elements() == 1
    {
        let mask = call.tensor(*mask)?;
        let after = x.rank().saturating_sub(whole.len() + mask.rank());
        let mask = mask.reshape(&[mask.shape(), &vec![1; after]].concat());
        let put = |[x, mask, value]: [Tensor<'g>; 3]| {
            mask.select(if adds { x + value } else { value }, x)
        };
        return Ok(Value::pointwise([&x, &mask, &values.reshape(&[])], put));
    }
    let Selection { order, slices, numbers, placing } = selection(call)?;
    let chosen = slices.shape_with(0, numbers.shape());
    let values = values.expand(&permuted(&chosen, &placing)).permute(&inverse(&placing));
    let values = values.reshape(&slices.shape_with(0, &[numbers.elements()]));
    let written = put(call, &slices, 0, &along_axis(&numbers, 0, slices.rank()), &values, adds)?;
    Ok(written.reshape(&permuted(x.shape(), &order)).permute(&inverse(&order)))
}

fn gather<'g>(call: &Call<'_, 'g>) -> Translated<Value<'g>> {
    let (x, shape) = (call.x()?, call.shape());
    let (x, index) = (x.of_rank(shape.len()..=shape.len())?, call.value("index indices")?);
    let axis = call.axis("dim", 0, x.rank())?;
    if shape[axis] == 1 && x.shape_with(axis, &[1]) == shape {
        return picked(call, &x, axis, &index);
    }
    let mut numbers = call.constant(0.0);
    for (other, &length) in x.shape().iter().enumerate() {
        let own = if other == axis {
            index.clone()
        } else {
            call.counting(shape[other].min(length), other, x.rank())?
        };
        numbers = place(&numbers, length, &own);
    }
    Ok(x.reshape(&[x.elements()]).take(0, &numbers.expand(shape)))
}

/// The one element along `axis` that `index` names. It needs no count of all the elements, so it suits
/// tensors of any size.
pub fn picked<'g>(
    call: &Call<'_, 'g>,
    x: &Value<'g>,
    axis: usize,
    index: &Value<'g>,
) -> Translated<Value<'g>> {
    let places = call.counting(x.shape()[axis], axis, x.rank())?;
    let alone =
        Value::pointwise([x, index, &places], |[x, index, place]| x.when(index.equals(place)));
    Ok(alone.along(&[axis], Tensor::sum))
}

fn one_hot<'g>(call: &Call<'_, 'g>) -> Translated<Value<'g>> {
    let (x, classes) = (call.x()?, call.count("num_classes", 1)?);
    Ok(x.unsqueeze(x.rank()).zip(&call.counting(classes, 0, 1)?, Tensor::equals))
}

fn scatter<'g>(call: &Call<'_, 'g>, adds: bool) -> Translated<Value<'g>> {
    let (x, mut values) = (call.x()?, call.value("src value")?);
    let (index, axis) =
        (call.value("index")?.of_rank(x.rank()..=x.rank())?, call.axis("dim", 0, x.rank())?);
    if index.shape_with(axis, &[]) != x.shape_with(axis, &[]) {
        return Err(wrong("index", "as long as `self` on every axis but `dim`"));
    }
    for (other, &length) in index.shape().iter().enumerate().take(values.rank()) {
        values = values.narrow(other, 0..length);
    }
    put(call, &x, axis, &index, &values, adds)
}

fn index_write<'g>(call: &Call<'_, 'g>, adds: bool) -> Translated<Value<'g>> {
    let (x, alpha) = (call.x()?, call.float("alpha", 1.0)?);
    let (axis, values) =
        (call.axis("dim", 0, x.rank())?, call.value("source value")?.map(|it| it * alpha));
    put(call, &x, axis, &along_axis(&call.value("index")?, axis, x.rank()), &values, adds)
}

/// All of a value along one of `rank` axes.
pub fn along_axis<'g>(x: &Value<'g>, axis: usize, rank: usize) -> Value<'g> {
    x.reshape(&(0..rank).map(|at| if at == axis { x.elements() } else { 1 }).collect::<Vec<_>>())
}

/// Writes or adds `values` at `index` along `axis`. Of several writes to one place, the last wins.
/// Every value is tried at every place, which suits the small tensors that models do this to.
fn put<'g>(
    call: &Call<'_, 'g>,
    x: &Value<'g>,
    axis: usize,
    index: &Value<'g>,
    values: &Value<'g>,
    adds: bool,
) -> Translated<Value<'g>> {
    let rank = x.rank() + 1;
    let places = call.counting(x.shape()[axis], axis + 1, rank)?;
    let mut hits = index.unsqueeze(axis + 1).zip(&places, Tensor::equals);
    let mut kept = x.unsqueeze(axis);
    if !adds {
        let turns =
            hits.zip(&call.counting(index.shape()[axis], axis, rank)?, |hit, at| hit * (at + 1.0));
        let last = turns.along(&[axis], Tensor::detached_max);
        hits =
            Value::pointwise([&hits, &turns, &last], |[hit, turn, last]| hit * turn.equals(last));
        kept = kept.zip(&last, |x, last| x.when(not(last)));
    }
    let written = values.with_rank(x.rank()).unsqueeze(axis + 1).zip(&hits, Tensor::when);
    Ok(kept.zip(&written.along(&[axis], Tensor::sum), |kept, new| kept + new).reshape(x.shape()))
}
