//! LSTMs, GRUs and Elman networks, unrolled over time.

use xrun_engine::{Axis, LstmState, LstmWeights, Tensor};
use xrun_nn::split;

use super::arguments::wrong;
use super::matmul::affine;
use super::rearranging::reversed;
use super::{Call, Rule, Table};
use crate::Mode;
use crate::error::Translated;
use crate::value::Value;

pub const OPS: Table = &[
    ("lstm", Rule::Many(|call| layers(call, lstm))),
    ("gru", Rule::Many(|call| layers(call, |layer| unroll(layer, gru)))),
    ("rnn_tanh", Rule::Many(|call| layers(call, |layer| unroll(layer, |x, h, _| (x + h).tanh())))),
    ("rnn_relu", Rule::Many(|call| layers(call, |layer| unroll(layer, |x, h, _| (x + h).relu())))),
    ("lstm_cell", Rule::Many(|call| cell(call, lstm))),
    ("gru_cell", Rule::Many(|call| cell(call, |layer| unroll(layer, gru)))),
    (
        "rnn_tanh_cell",
        Rule::Many(|call| cell(call, |layer| unroll(layer, |x, h, _| (x + h).tanh()))),
    ),
    (
        "rnn_relu_cell",
        Rule::Many(|call| cell(call, |layer| unroll(layer, |x, h, _| (x + h).relu()))),
    ),
];

/// One direction of one layer.
struct Layer<'g> {
    /// The input's term of the gates, as `[time, batch, gates]`.
    terms: Tensor<'g>,
    recurrent: Tensor<'g>,
    recurrent_bias: Option<Tensor<'g>>,
    projection: Option<Tensor<'g>>,
    /// The hidden state, and an LSTM's cells.
    state: Vec<Tensor<'g>>,
}

/// A layer's outputs over time, and its last state.
type Run<'g> = (Tensor<'g>, Vec<Tensor<'g>>);

fn first_states<'g>(call: &Call<'_, 'g>, rank: usize) -> Translated<Vec<Value<'g>>> {
    let states = call.values("hx").or_else(|_| call.value("hx").map(|it| vec![it]))?;
    states.into_iter().map(|it| it.of_rank(rank..=rank)).collect()
}

/// One step of one layer.
fn cell<'g>(call: &Call<'_, 'g>, run: fn(Layer<'g>) -> Run<'g>) -> Translated<Vec<Value<'g>>> {
    let x = call.x()?.of_rank(2..=2)?.unsqueeze(0);
    let (_, state) = run(Layer {
        terms: affine(&x, &call.value("w_ih")?, call.optional("b_ih")?.as_ref()).plain(),
        recurrent: call.value("w_hh")?.plain(),
        recurrent_bias: call.optional("b_hh")?.map(|bias| bias.vector()),
        projection: None,
        state: first_states(call, 2)?.iter().map(Value::plain).collect(),
    });
    Ok(state.into_iter().map(Value::new).collect())
}

fn layers<'g>(call: &Call<'_, 'g>, run: fn(Layer<'g>) -> Run<'g>) -> Translated<Vec<Value<'g>>> {
    let first_states = first_states(call, 3)?;
    let (has_biases, time_axis) =
        (call.flag("has_biases", true)?, call.flag("batch_first", false)?.into());
    let (depth, directions) =
        (call.count("num_layers", 1)?, 1 + usize::from(call.flag("bidirectional", false)?));
    let is_training = call.flag("train", false)? && call.mode == Mode::Train;
    let dropout = call.float("dropout", 0.0)? * f32::from(is_training);
    let parameters = call.values("params")?;
    let each = parameters
        .len()
        .checked_div(depth * directions)
        .filter(|&each| each >= 2 + 2 * usize::from(has_biases));
    let mut parameters =
        parameters.chunks(each.ok_or_else(|| wrong("params", "those of every layer"))?);

    let (mut x, mut last_states) = (call.x()?.of_rank(3..=3)?.move_axis(time_axis, 0), Vec::new());
    for level in 0..depth {
        x = x.map(|x| x.dropout(if level > 0 { dropout } else { 0.0 }));
        let mut outputs = Vec::new();
        for (is_reversed, own) in [false, true].into_iter().take(directions).zip(&mut parameters) {
            let turned = |x: Value<'g>| if is_reversed { reversed(call, &x, 0) } else { Ok(x) };
            let (biases, projection) = own[2..].split_at(2 * usize::from(has_biases));
            let at = last_states.len();
            let state = first_states
                .iter()
                .map(|all| all.narrow(0, at..at + 1).reshape(&all.shape()[1..]).plain());
            let (y, state) = run(Layer {
                terms: affine(&turned(x.clone())?, &own[0], biases.first()).plain(),
                recurrent: own[1].plain(),
                recurrent_bias: biases.get(1).map(Value::vector),
                projection: projection.first().map(Value::plain),
                state: state.collect(),
            });
            outputs.push(turned(Value::arranged(y, &[0, 1, 2]))?);
            last_states.push(state);
        }
        x = Value::concat(&outputs, 2);
    }
    let stacked = (0..last_states[0].len()).map(|part| {
        let each =
            last_states.iter().map(|state| Value::arranged(state[part], &[0, 1]).unsqueeze(0));
        Value::concat(&each.collect::<Vec<_>>(), 0)
    });
    // PyTorch 2.11 records an axis too many for an LSTM's last state.
    let results = [x.move_axis(0, time_axis)].into_iter().chain(stacked).zip(&call.node.results);
    Ok(results.map(|(result, &it)| result.reshape(&call.tensors[it].shape)).collect())
}

fn lstm(Layer { terms, recurrent, recurrent_bias, projection, state }: Layer) -> Run {
    let first = LstmState { hidden: state[0], cell: state[state.len() - 1] };
    let terms = recurrent_bias.map_or(terms, |bias| terms + bias);
    let (outputs, last) = terms.lstm(LstmWeights { recurrent, projection }, first, None);
    (outputs, vec![last.hidden, last.cell])
}

/// `cell` is given the input's and the state's terms of the gates, and the state.
fn unroll<'g>(
    layer: Layer<'g>,
    cell: fn(Tensor<'g>, Tensor<'g>, Tensor<'g>) -> Tensor<'g>,
) -> Run<'g> {
    let [time, batch, gates] = [0, 1, 2].map(|axis| layer.terms.length(Axis(axis)));
    let (mut hidden, mut outputs) = (layer.state[0], Vec::new());
    for step in 0..time {
        let input = layer.terms.narrow(Axis(0), step..step + 1).reshape(&[batch, gates]);
        let own = hidden.linear(layer.recurrent);
        hidden = cell(input, layer.recurrent_bias.map_or(own, |bias| own + bias), hidden);
        outputs.push(hidden);
    }
    let shape = [time, batch, hidden.length(Axis::CHANNEL)];
    (hidden.graph().join(&outputs, Axis(0)).reshape(&shape), vec![hidden])
}

fn gru<'g>(input: Tensor<'g>, own: Tensor<'g>, hidden: Tensor<'g>) -> Tensor<'g> {
    let [input, own] = [input, own].map(split::<3>);
    let [reset, update] = [0, 1].map(|gate| (input[gate] + own[gate]).sigmoid());
    let candidate = (input[2] + reset * own[2]).tanh();
    candidate + update * (hidden - candidate)
}
