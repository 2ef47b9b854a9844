//! What can be spelt in several ways must cost the same in each.

use xrun_engine::DType;
use xrun_import::Mode::{Infer, Train};

use super::writer::{BOOL, Writer, flag, float, int, ints};
use super::{Ran, run, run_in};

const TOKENS: [usize; 3] = [2, 5, 12];
const HEADS: [usize; 4] = [2, 3, 5, 4];

/// How attention is written: as the one op, or spelt out with a mask that is added or filled in.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Op,
    Added,
    Filled,
}

/// Causal self-attention, with a linear layer each for queries, keys and values.
pub fn attention(form: Form) -> Writer {
    let mut model = Writer::default();
    let (x, positions) = (model.input("x", &TOKENS), model.parameter("positions", &TOKENS[1..]));
    let x = model.call("add.Tensor", [("self", x), ("other", positions)], &TOKENS);
    let swap = |x, first, second| [("self", x), ("dim0", int(first)), ("dim1", int(second))];
    let [q, k, v] = ["q", "k", "v"].map(|name| {
        let weight = model.parameter(name, &[12, 12]);
        let y = model.call("linear.default", [("input", x.clone()), ("weight", weight)], &TOKENS);
        let y = model.call("view.default", [("self", y)], &[2, 5, 3, 4]);
        model.call("transpose.int", swap(y, 1, 2), &HEADS)
    });
    let y = if form != Form::Op {
        let square = [2, 3, 5, 5];
        let hidden = model.call(
            "full.default",
            [("size", ints(&[5, 5])), ("fill_value", float(-1e30))],
            &[5, 5],
        );
        let mask = model.call("triu.default", [("self", hidden), ("diagonal", int(1))], &[5, 5]);
        let k = model.call("transpose.int", swap(k, 2, 3), &[2, 3, 4, 5]);
        let scores = model.call("matmul.default", [("self", q), ("other", k)], &square);
        let scores = model.call("div.Tensor", [("self", scores), ("other", float(2.0))], &square);
        let scores = if form == Form::Added {
            model.call("add.Tensor", [("self", scores), ("other", mask)], &square)
        } else {
            let mask = model.call("ne.Scalar", [("self", mask), ("other", int(0))], &[5, 5]);
            model.typed(BOOL);
            let lowest = serde_json::json!({ "as_float": "-Infinity" });
            model.call(
                "masked_fill.Scalar",
                [("self", scores), ("mask", mask), ("value", lowest)],
                &square,
            )
        };
        let weights = model.call("softmax.int", [("self", scores), ("dim", int(-1))], &square);
        model.call("matmul.default", [("self", weights), ("other", v)], &HEADS)
    } else {
        let arguments = [("query", q), ("key", k), ("value", v), ("is_causal", flag(true))];
        model.call("scaled_dot_product_attention.default", arguments, &HEADS)
    };
    let y = model.call("transpose.int", swap(y, 1, 2), &[2, 5, 3, 4]);
    model.call("reshape.default", [("self", y)], &TOKENS);
    model
}

#[track_caller]
fn assert_alike(spelt_out: &Ran, whole: &Ran) {
    let is_near = |(a, b): (&f32, &f32)| (a - b).abs() < 1e-4;
    assert!(spelt_out.output.iter().zip(&whole.output).all(is_near));
    assert!(spelt_out.kernels <= whole.kernels, "{} against {}", spelt_out.kernels, whole.kernels);
}

#[test]
fn attention_that_is_spelt_out_with_a_causal_mask_costs_no_more_than_the_op() {
    let [added, filled, whole] = [Form::Added, Form::Filled, Form::Op]
        .map(|form| run(&attention(form).bytes(), Infer).unwrap());
    assert_alike(&added, &whole);
    assert_alike(&filled, &whole);
}

#[test]
fn a_causal_mask_with_padding_anywhere_stores_no_scores_in_16_bits() {
    let [described, as_bias] = [true, false].map(|is_boolean| {
        let (mut model, square) = (Writer::default(), [2, 1, 5, 5]);
        let [q, k, v] = ["q", "k", "v"].map(|name| model.parameter(name, &HEADS));
        let ones = model.call("ones.default", [("size", ints(&[5, 5]))], &[5, 5]);
        let lower = model.call("tril.default", [("self", ones)], &[5, 5]);
        let padding = model.parameter("padding", &[2, 1, 1, 5]);
        let [causal, shown] = [(lower, &[5, 5][..]), (padding, &[2, 1, 1, 5])].map(|(x, shape)| {
            let mask = model.call("gt.Scalar", [("self", x), ("other", int(0))], shape);
            model.typed(BOOL);
            mask
        });
        let mut mask = model.call("__and__.Tensor", [("self", causal), ("other", shown)], &square);
        model.typed(BOOL);
        if !is_boolean {
            let lowest = serde_json::json!({ "as_float": "-Infinity" });
            let arguments = [("condition", mask), ("self", float(0.0)), ("other", lowest)];
            mask = model.call("where.Scalar", arguments, &square);
        }
        let arguments = [("query", q), ("key", k), ("value", v), ("attn_mask", mask)];
        model.call("scaled_dot_product_attention.default", arguments, &HEADS);
        run_in(DType::F16, &model.bytes(), Train).unwrap()
    });
    assert_eq!([described.batched_matmuls, as_bias.batched_matmuls], [0, 2]);
    assert!(described.output.iter().zip(&as_bias.output).all(|(a, b)| (a - b).abs() < 2e-3));
}

#[test]
fn queries_keys_and_values_share_one_weight() {
    assert_eq!(
        run(&attention(Form::Op).bytes(), Train).unwrap().parameters,
        ["positions", "q+k+v"]
    );
}

#[test]
fn an_rms_norm_that_is_spelt_out_is_one_kernel() {
    let [spelt_out, whole] = [true, false].map(|is_spelt_out| {
        let (mut model, column) = (Writer::default(), [2, 5, 1]);
        let x = model.parameter("x", &TOKENS);
        if is_spelt_out {
            let y = model.call(
                "pow.Tensor_Scalar",
                [("self", x.clone()), ("exponent", int(2))],
                &TOKENS,
            );
            let y = model.call(
                "mean.dim",
                [("self", y), ("dim", ints(&[-1])), ("keepdim", flag(true))],
                &column,
            );
            let y = model.call("add.Tensor", [("self", y), ("other", float(0.1))], &column);
            let y = model.call("rsqrt.default", [("self", y)], &column);
            model.call("mul.Tensor", [("self", x), ("other", y)], &TOKENS);
        } else {
            model.call(
                "rms_norm.default",
                [("input", x), ("normalized_shape", ints(&[12])), ("eps", float(0.1))],
                &TOKENS,
            );
        }
        run(&model.bytes(), Train).unwrap()
    });
    assert_alike(&spelt_out, &whole);
    assert_eq!(whole.kernels, 1);
}

#[test]
fn what_depends_on_no_input_takes_no_kernel() {
    let mut model = Writer::default();
    let x = model.input("x", &[4]);
    let ones = model.call("ones_like.default", [("self", x.clone())], &[4]);
    let counts = model.call("cumsum.default", [("self", ones), ("dim", int(0))], &[4]);
    let mask = model.call("gt.Scalar", [("self", counts), ("other", int(2))], &[4]);
    model.typed(BOOL);
    model.call("masked_fill.Scalar", [("self", x), ("mask", mask), ("value", int(7))], &[4]);
    let ran = run(&model.bytes(), Train).unwrap();
    assert_eq!((ran.output, ran.kernels), (vec![1.0, 1.0, 7.0, 7.0], 1));
}
