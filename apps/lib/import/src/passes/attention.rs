//! Attention that is spelt out, as `softmax(q @ kᵀ * scale + bias) @ v` or with a `masked_fill` in the
//! place of the bias, becomes the one op. Keys and values that were repeated for a group of heads
//! are read as they were before.

use xrun_pt2::{Argument, Node, ScalarType, TensorId};

use crate::ops::{View, find};
use crate::program::{Instruction, Op, Program};

const ATTENTION: &str = "aten.scaled_dot_product_attention.default";
const NOT: &str = "aten.logical_not.default";

struct Found {
    /// The queries, the transposed keys, and the values.
    operands: [TensorId; 3],
    scale: f64,
    /// What is added to the scores, or else is true where they are filled with -inf.
    mask: Option<TensorId>,
    dropout: f64,
}

struct Search<'p> {
    program: &'p Program<'p>,
    producers: Vec<Option<&'p Instruction>>,
}

pub fn recognise_attention(program: &mut Program) {
    let search = Search { program, producers: program.producers() };
    let found: Vec<_> = program.instructions.iter().map(|last| search.attention(last)).collect();
    for (mut last, found) in std::mem::take(&mut program.instructions).into_iter().zip(found) {
        if let (
            Some(Found { operands: [q, transposed, v], scale, mask, dropout }),
            (Some(rule), _),
        ) = (found, find(ATTENTION))
        {
            let mut shape = program.tensors[transposed].shape.clone();
            let mut order: Vec<_> = (0..shape.len()).collect();
            for axes in [&mut shape, &mut order] {
                axes.last_chunk_mut::<2>().into_iter().for_each(|pair| pair.reverse());
            }
            let k = program.new_tensor(transposed, shape);
            program.instructions.push(Instruction::derived(
                &last.node,
                Op::View(View::Permute(order)),
                &[transposed],
                k,
            ));
            let mask = mask.map(|mask| as_the_op_takes_it(program, &last.node, mask));
            let arguments = [
                ("query", Argument::Tensor(q)),
                ("key", Argument::Tensor(k)),
                ("value", Argument::Tensor(v)),
                ("attn_mask", mask.map_or(Argument::None, Argument::Tensor)),
                ("dropout_p", Argument::Float(dropout)),
                ("scale", Argument::Float(scale)),
            ];
            (last.op, last.node.target) = (Op::Call(rule), ATTENTION.into());
            last.node.arguments =
                arguments.map(|(name, argument)| (name.to_owned(), argument)).into();
        }
        program.instructions.push(last);
    }

    let search = Search { program, producers: program.producers() };
    let ungrouped: Vec<_> =
        program.instructions.iter().map(|it| search.before_repeating(it)).collect();
    for (attention, operands) in program.instructions.iter_mut().zip(ungrouped) {
        for (name, tensor) in ["key", "value"].into_iter().zip(operands.into_iter().flatten()) {
            attention.set(name, Argument::Tensor(tensor));
        }
    }
}

/// To the op, a boolean says that a key is seen.
fn as_the_op_takes_it(program: &mut Program, origin: &Node, mask: TensorId) -> TensorId {
    let (ScalarType::Bool, (Some(rule), _)) = (program.tensors[mask].dtype, find(NOT)) else {
        return mask;
    };
    let seen = program.new_tensor(mask, program.tensors[mask].shape.clone());
    let mut not = Instruction::derived(origin, Op::Call(rule), &[mask], seen);
    not.node.target = NOT.into();
    program.instructions.push(not);
    seen
}

impl<'p> Search<'p> {
    fn shape(&self, tensor: TensorId) -> &'p [usize] {
        &self.program.tensors[tensor].shape
    }

    /// The call of one of these ops that gives a tensor.
    fn call(&self, tensor: TensorId, names: &str) -> Option<&'p Instruction> {
        self.producers[tensor].filter(|it| it.calls(names) && it.node.tracks_gradients)
    }

    fn attention(&self, last: &Instruction) -> Option<Found> {
        let [mut weights, v] = two_tensors(last).filter(|_| last.calls("matmul bmm"))?;
        let mut dropout = 0.0;
        if let Some(call) = self.call(weights, "dropout") {
            dropout = self.program.arguments(&call.node).number("p").ok()??;
            weights = call.operands().next()?;
        }
        let (softmax, shape) = (self.call(weights, "softmax _softmax")?, self.shape(weights));
        let axis = self.program.arguments(&softmax.node).axis("dim", -1, shape.len()).ok()?;
        let mut scores = softmax.operands().next()?;
        let mut mask = None;
        if let Some([unmasked, by]) = self.masking(scores) {
            (scores, mask) = (unmasked, Some(by));
        }
        let mut scale = 1.0;
        while let Some(call) =
            self.call(scores, "mul div").filter(|it| it.node.arguments.len() == 2)
        {
            let factor = self.program.arguments(&call.node).number("other").ok()??;
            scale *= if call.calls("div") { factor.recip() } else { factor };
            scores = call.operands().next()?;
        }
        let [q, transposed] = two_tensors(self.call(scores, "matmul bmm")?)?;
        let batch = &shape[..shape.len().checked_sub(2)?];
        let is_batched = |tensor| {
            self.shape(tensor).len() == shape.len() && self.shape(tensor).starts_with(batch)
        };
        let fits = axis + 1 == shape.len()
            && self.shape(scores) == shape
            && [q, transposed, v].into_iter().all(is_batched)
            && dropout < 1.0;
        fits.then_some(Found { operands: [q, transposed, v], scale, mask, dropout })
    }

    /// The scores before a bias was added or some were filled with -inf, and the bias or the mask.
    fn masking(&self, scores: TensorId) -> Option<[TensorId; 2]> {
        let dtype = |tensor: TensorId| self.program.tensors[tensor].dtype;
        if let Some(sum) = self.call(scores, "add") {
            return two_tensors(sum).filter(|&[_, bias]| dtype(bias).is_float());
        }
        let fill = self.call(scores, "masked_fill")?;
        let mask = fill.tensor("mask").filter(|&mask| dtype(mask) == ScalarType::Bool)?;
        let hides = fill.argument("value") == Some(&Argument::Float(f64::NEG_INFINITY));
        hides.then_some([fill.operands().next()?, mask])
    }

    /// An attention's keys and values, if both are copies of fewer heads.
    fn before_repeating(&self, attention: &Instruction) -> Option<[TensorId; 2]> {
        let [k, v] = ["key", "value"].map(|name| self.single_heads(attention.tensor(name)?));
        let (k, v) = (k?, v?);
        (attention.calls("scaled_dot_product_attention") && self.shape(k)[1] == self.shape(v)[1])
            .then_some([k, v])
    }

    fn single_heads(&self, mut repeated: TensorId) -> Option<TensorId> {
        let swap = View::Permute(vec![0, 1, 3, 2]);
        if let Some(back) = self.viewed(repeated, &swap).and_then(|it| self.viewed(it, &swap)) {
            repeated = back;
        }
        let copies = self.viewed(repeated, &View::Reshape)?;
        let apart = self.viewed(copies, &View::Expand)?;
        let single = self.viewed(apart, &View::Reshape)?;
        let (&[batch, heads, length, width], &[.., group, _, _]) =
            (self.shape(single), self.shape(copies))
        else {
            return None;
        };
        let fits = self.shape(apart) == [batch, heads, 1, length, width]
            && self.shape(repeated) == [batch, heads * group, length, width];
        fits.then_some(single)
    }

    /// The tensor of which this one is such a view.
    fn viewed(&self, tensor: TensorId, view: &View) -> Option<TensorId> {
        let is_it = |it: &&Instruction| {
            matches!(&it.op, Op::View(own) if own == view) && it.node.tracks_gradients
        };
        self.producers[tensor].filter(is_it)?.operands().next()
    }
}

fn two_tensors(call: &Instruction) -> Option<[TensorId; 2]> {
    match call.node.arguments[..] {
        [(_, Argument::Tensor(first)), (_, Argument::Tensor(second))] => Some([first, second]),
        _ => None,
    }
}
