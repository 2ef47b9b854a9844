//! Checks a kernel against the rules of its operation, so that back ends can rely on them.

use super::{
    Attention, Convolution, DType, DeviceError, Kernel, Map, Math, Matmul, Operation, Recurrence,
    Result, Step, Unary, View, Window,
};

/// Passes, or names the rule that is broken.
type Check<T = ()> = std::result::Result<T, &'static str>;

/// No view holds or spans more elements than this, which keeps arithmetic on them from overflowing.
const MOST_ELEMENTS: usize = isize::MAX as usize / 1024;

impl Kernel {
    /// Checks that the operands have the number, types, shapes and layouts that the operation needs.
    pub fn validate(&self) -> Result<()> {
        self.check().map_err(|rule| DeviceError::Invalid(format!("{rule}, in {self:?}")))
    }

    fn check(&self) -> Check {
        let (inputs, outputs) = (&self.inputs[..], &self.outputs[..]);
        inputs.iter().chain(outputs).try_for_each(check_view)?;
        match (&self.operation, inputs, outputs) {
            (Operation::Map(map), _, [_, ..]) => check_map(map, inputs, outputs),
            (Operation::Product(product), [a, b, extras @ ..], [c]) => {
                check_product(product, [a, b, c], extras)
            }
            (Operation::Convolution(convolution), [first, second], [output]) => {
                check_convolution(convolution, convolution.pass.roles([first, second, output]))
            }
            (Operation::MaxPool(window), [x], [y, winners])
            | (Operation::MaxPoolGradient(window), [y, winners], [x]) => {
                check_pool(*window, [x, y, winners])
            }
            (&Operation::Recurrence(sizes), [gates, weights, hidden, cell], [y, last]) => {
                check_recurrence(sizes, [gates, weights, hidden, cell, y, last])
            }
            (Operation::Gather, [table, numbers], [rows]) => {
                check_lookup::<2>([table, numbers, rows])
            }
            (Operation::GatherGradient, [rows, numbers], [table]) => {
                check_lookup::<2>([table, numbers, rows])
            }
            (Operation::BatchProduct(_), [a, b], [c]) => check_batch_product([a, b, c]),
            (Operation::Scatter, [rows, numbers], [table]) => {
                check_lookup::<3>([table, numbers, rows])
            }
            (Operation::Attention(attention), [q, k, v, limits @ ..], [y]) => {
                check_attention(attention, [q, k, v, y], limits)
            }
            (Operation::Pair(pair), ..) => {
                pair.first.check().and(pair.second.check())?;
                require(pair.fits(), "the kernels of a pair do not fit together")?;
                require(
                    pair.clone().kernel() == *self,
                    "a pair's operands are those of its kernels",
                )
            }
            _ => Err("the operation takes another number of operands"),
        }
    }
}

fn require(holds: bool, rule: &'static str) -> Check {
    if holds { Ok(()) } else { Err(rule) }
}

fn require_floats<'a>(views: impl IntoIterator<Item = &'a View>) -> Check {
    let floats = views.into_iter().all(|view| view.dtype == DType::F32);
    require(floats, "an operand must be f32")
}

fn require_one_float_type<'a>(views: impl IntoIterator<Item = &'a View>) -> Check {
    let types: Vec<_> = views.into_iter().map(|view| view.dtype).collect();
    let alike = types.iter().all(|&dtype| dtype.is_float() && dtype == types[0]);
    require(alike, "an operand must be f32, or of the others' 16-bit type")
}

fn shape<const RANK: usize>(view: &View) -> Check<[usize; RANK]> {
    (view.shape[..].try_into()).map_err(|_| "an operand has the wrong number of axes")
}

fn check_view(view: &View) -> Check {
    let paired = view.shape.len() == view.strides.len();
    require(paired, "a view needs one stride for each axis")?;
    require(!view.shape.contains(&0), "an axis is empty")?;
    let (mut elements, mut last) = (1_usize, view.offset);
    for (&length, &stride) in view.shape.iter().zip(&view.strides) {
        elements = elements.saturating_mul(length);
        last = last.saturating_add((length - 1).saturating_mul(stride));
    }
    let largest = view.strides.iter().fold(elements.max(last), |a, &b| a.max(b));
    require(largest <= MOST_ELEMENTS, "a view is too large to address")
}

fn check_map(map: &Map, inputs: &[View], outputs: &[View]) -> Check {
    let shape = &outputs[0].shape;
    require(!shape.is_empty(), "a map needs at least one axis")?;
    let alike = inputs.iter().chain(outputs).all(|view| view.shape == *shape);
    require(alike, "a map's operands must have one shape")?;
    outputs.iter().try_for_each(|output| require_one_float_type([output]))?;
    let row = shape[shape.len() - 1];
    require(
        !map.spans_rows() || (2..=Map::LONGEST_ROW).contains(&row),
        "a row is too long or short to combine",
    )?;
    for (number, &step) in map.steps.iter().enumerate() {
        match step {
            Step::Load(input) => require(input < inputs.len(), "a step loads a missing input"),
            Step::Constant(_) => Ok(()),
            Step::Unary(Unary::Clamp(low, high), _) if low > high || high.is_nan() => {
                Err("a clamp's bounds must be numbers in rising order")
            }
            Step::Unary(_, x) | Step::Row(_, x) => {
                require(x < number, "a step may use only earlier steps")
            }
            Step::Binary(_, a, b) => {
                require(a.max(b) < number, "a step may use only earlier steps")
            }
        }?;
    }
    let paired = map.results.len() == outputs.len();
    require(paired, "a map needs one result for each output")?;
    let mut reduced_axes = None;
    for (result, output) in map.results.iter().zip(outputs) {
        require(result.step < map.steps.len(), "a result names a missing step")?;
        let long = (0..shape.len()).filter(|&axis| shape[axis] > 1);
        let (repeated, kept): (Vec<_>, _) = long.partition(|&axis| output.strides[axis] == 0);
        let distinct = nests(output, kept) && (result.reduction.is_some() || repeated.is_empty());
        require(distinct, "an output's elements must not share memory")?;
        if result.reduction.is_some() {
            require_floats([output])?;
            let keeps_rows = !map.spans_rows() || !repeated.contains(&(shape.len() - 1));
            require(keeps_rows, "a map that combines rows must keep them in its reductions")?;
            let same = *reduced_axes.get_or_insert_with(|| repeated.clone()) == repeated;
            require(same, "a map's reductions must have the same axes")?;
        }
    }
    Ok(())
}

/// Whether each of these axes steps over all the finer ones, so that no two indices meet.
fn nests(view: &View, mut axes: Vec<usize>) -> bool {
    axes.sort_by_key(|&axis| view.strides[axis]);
    let reach = axes.iter().try_fold(0, |reach, &axis| {
        let stride = view.strides[axis];
        (stride > reach).then(|| reach + (view.shape[axis] - 1) * stride)
    });
    reach.is_some()
}

fn check_product(product: &Matmul, [a, b, c]: [&View; 3], extras: &[View]) -> Check {
    let expected = usize::from(product.bias) + usize::from(product.addend);
    let counted = extras.len() == expected;
    require(counted, "the operation takes another number of operands")?;
    require_one_float_type([a, b].into_iter().chain(Some(c).filter(|c| c.dtype != DType::F32)))?;
    require_one_float_type([c].into_iter().chain(extras))?;
    let ([m, k], [_, n]) = (shape(a)?, shape(b)?);
    let fit = b.shape == [k, n] && c.shape == [m, n];
    require(fit, "a product's shapes must be [m, k], [k, n] and [m, n]")?;
    for factor in [a, b] {
        let rows = factor.as_rows().or(factor.permute(&[1, 0]).as_rows());
        require(rows.is_some(), "a factor or its transpose must have rows")?;
    }
    require(c.as_rows().is_some(), "a product's output must have rows")?;
    if product.bias {
        let fits = extras[0].shape == [n] && extras[0].is_dense();
        require(fits, "a bias must be a dense [n]")?;
    }
    if product.addend {
        let addend = &extras[expected - 1];
        let fits = addend.shape == [m, n] && addend.as_rows().is_some();
        require(fits, "an addend must be [m, n] and have rows")?;
    }
    Ok(())
}

fn check_batch_product(views @ [a, b, c]: [&View; 3]) -> Check {
    require_one_float_type(views)?;
    let batch = shape::<3>(a)?[0];
    let fit = shape::<3>(b)?[0] == batch && shape::<3>(c)?[0] == batch && c.is_dense();
    require(fit, "a batch of products needs one length, and a dense output")?;
    let plain = Matmul { bias: false, addend: false, relu: false, math: Math::default() };
    check_product(&plain, views.map(View::first_matrix).each_ref(), &[])
}

fn check_convolution(convolution: &Convolution, [x, w, y]: [&View; 3]) -> Check {
    require_one_float_type([x, w, y])?;
    require_floats(convolution.depthwise.then_some(x))?;
    let dense = [x, w, y].iter().all(|view| view.is_dense());
    require(dense, "a convolution's operands must be dense")?;
    let ([.., inputs], [.., outputs]) = (shape::<4>(x)?, shape::<4>(y)?);
    let size = convolution.window.size;
    let fits = if convolution.depthwise {
        w.shape == [inputs, size, size, 1] && outputs == inputs
    } else {
        w.shape == [outputs, size, size, inputs]
    };
    require(fits, "the weights do not fit the window and the channels")?;
    check_window(convolution.window, x, y)
}

fn check_recurrence(Recurrence { time, batch, cells }: Recurrence, views: [&View; 6]) -> Check {
    require_floats(views)?;
    let (gates, state) = (cells.saturating_mul(4), [batch, cells]);
    let shapes: [&[usize]; 6] =
        [&[time, batch, gates], &[gates, cells], &state, &state, &[time, batch, cells], &state];
    let fit = views.iter().zip(shapes).all(|(view, shape)| view.shape == shape && view.is_dense());
    require(fit, "a recurrence's operands must be dense and of its sizes")?;
    require(views[1].alignment() >= 16, "a recurrence's weights must be aligned")
}

fn check_lookup<const RANK: usize>([table, numbers, rows]: [&View; 3]) -> Check {
    require_floats([table, numbers, rows])?;
    let (mut wanted, [count]) = (shape::<RANK>(table)?, shape(numbers)?);
    wanted[RANK - 2] = count;
    require(rows.shape == wanted, "there must be one of the table's rows for each number")?;
    let laid_out = table.as_rows().and(rows.as_rows()).is_some() && numbers.is_dense();
    require(laid_out, "a table must have rows, and their numbers must be dense")
}

fn check_attention(attention: &Attention, [q, k, v, y]: [&View; 4], limits: &[View]) -> Check {
    let counted = limits.len() == usize::from(attention.limited);
    require(counted, "the operation takes another number of operands")?;
    require_one_float_type([q, k, v, y]).and(require_floats(limits))?;
    let ([batch, queries, columns], [_, keys, _]) = (shape(q)?, shape(k)?);
    let fit = y.shape == q.shape && k.shape == [batch, keys, columns] && v.shape == k.shape;
    require(fit, "the queries, keys and values do not fit together")?;
    let divides = columns.checked_rem(attention.heads) == Some(0)
        && columns / attention.heads <= Attention::MOST_WIDTH;
    require(divides, "the heads must share a row evenly, and be at most 1024 wide")?;
    let rows = [q, k, v, y].iter().all(|view| view.as_rows().is_some());
    require(rows, "an attention's operands must have rows")?;
    let fit = limits.iter().all(|view| view.shape == [batch, queries] && view.is_dense());
    require(fit, "the limits must be a dense [batch, queries]")
}

fn check_pool(window: Window, [x, y, winners]: [&View; 3]) -> Check {
    require_one_float_type([x, y])?;
    require(winners.dtype == DType::U8, "the winners must be u8")?;
    require(window.size <= 16, "a pool's window is at most 16 by 16")?;
    check_window(window, x, y)?;
    let fit = winners.shape == y.shape && x.shape[3] == y.shape[3];
    require(fit, "a pool has one winner for each result and keeps the channels")?;
    let rows = [x, y, winners].iter().all(|view| view.as_rows().is_some());
    require(rows, "a pool's operands must have rows")
}

fn check_window(window: Window, x: &View, y: &View) -> Check {
    let moves = window.padding < window.size && (1..=MOST_ELEMENTS).contains(&window.stride);
    require(moves, "a window needs a stride, and less padding than its size")?;
    let ([batch, height, width, _], [images, rows, columns, _]) = (shape(x)?, shape(y)?);
    let positions = [height, width].map(|length| window.positions(length));
    let fit = images == batch && positions == [Some(rows), Some(columns)];
    require(fit, "the images' shapes do not fit the window")
}
