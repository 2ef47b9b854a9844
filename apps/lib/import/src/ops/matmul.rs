//! Linear layers and products of matrices.

use super::arithmetic::scaled;
use super::attention::attention;
use super::einsum::einsum;
use super::{Call, Rule, Table};
use crate::error::Translated;
use crate::value::Value;

pub const OPS: Table = &[
    ("linear", Rule::One(linear)),
    ("matmul linalg_matmul mm bmm mv dot vdot", Rule::One(matmul)),
    ("addmm baddbmm addmv", Rule::One(add_product)),
    ("outer ger", Rule::One(outer)),
    ("einsum", Rule::One(einsum)),
    ("scaled_dot_product_attention", Rule::One(attention)),
];

/// `x · weightᵀ + bias`. The bias is added before any reshape, so that it joins the matmul's kernel.
pub fn affine<'g>(x: &Value<'g>, weight: &Value<'g>, bias: Option<&Value<'g>>) -> Value<'g> {
    x.along_rows(x.rank() - 1, |rows| {
        let y = rows.linear(weight.plain());
        bias.map_or(y, |bias| y + bias.vector())
    })
}

fn linear<'g>(call: &Call<'_, 'g>) -> Translated<Value<'g>> {
    let (x, weight) = (call.x()?.of_rank(1..)?, call.value("weight")?.with_rank(2));
    Ok(affine(&x, &weight, call.optional("bias")?.as_ref()).reshape(call.shape()))
}

fn matmul<'g>(call: &Call<'_, 'g>) -> Translated<Value<'g>> {
    Ok(product(&call.x()?, &call.second()?).reshape(call.shape()))
}

fn add_product<'g>(call: &Call<'_, 'g>) -> Translated<Value<'g>> {
    let (addend, a, b) =
        (call.x()?, call.value("mat1 batch1 mat")?, call.value("mat2 batch2 vec")?);
    let (alpha, beta) = (call.float("alpha", 1.0)?, call.float("beta", 1.0)?);
    if (alpha, beta, a.rank(), b.rank(), addend.rank()) == (1.0, 1.0, 2, 2, 1) {
        return Ok(affine(&a, &transposed(&b), Some(&addend)));
    }
    let y = product(&a, &b).reshape(call.shape()).map(|y| scaled(y, alpha));
    // With a beta of zero the addend is not read, and may hold anything.
    Ok(if beta == 0.0 { y } else { y.zip(&addend, |y, addend| y + scaled(addend, beta)) })
}

fn outer<'g>(call: &Call<'_, 'g>) -> Translated<Value<'g>> {
    Ok(call.x()?.of_rank(1..=1)?.unsqueeze(1).zip(&call.second()?, |a, b| a * b))
}

fn transposed<'g>(x: &Value<'g>) -> Value<'g> {
    x.move_axis(x.rank() - 1, x.rank() - 2)
}

/// As `torch.matmul`, except that a vector keeps the axis that it is given.
pub fn product<'g>(a: &Value<'g>, b: &Value<'g>) -> Value<'g> {
    let b = if b.rank() < 2 { b.reshape(&[b.elements(), 1]) } else { b.clone() };
    let rank = a.rank().max(b.rank());
    let [a, b] = [a, &b].map(|factor| factor.with_rank(rank));
    let [(a_batch, a_matrix), (b_batch, b_matrix)] =
        [&a, &b].map(|it| it.shape().split_at(rank - 2));
    let is_one = |batch: &[usize]| batch.iter().all(|&length| length == 1);
    if a_matrix[1] == 1 {
        // With nothing to add up, there is no reason to round the factors. Rotary positions rely on it.
        return a.zip(&b, |a, b| a * b);
    } else if is_one(b_batch) {
        return affine(&a, &transposed(&b.reshape(b_matrix)), None);
    } else if is_one(a_batch) {
        return transposed(&affine(&transposed(&b), &a.reshape(a_matrix), None));
    }
    let y = match b.order().last() {
        Some(&innermost) if innermost == rank - 2 => {
            a.plain().matmul_transposed(transposed(&b).plain())
        }
        _ => a.plain().matmul(b.plain()),
    };
    let batch = Value::broadcast_shape(&[a_batch, b_batch]);
    Value::row_major(y, &[&batch[..], &[a_matrix[0], b_matrix[1]]].concat())
}
