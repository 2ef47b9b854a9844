//! Holds an op to a plain f64 statement of it, and its gradients to finite differences of that.

use fastrand::Rng;
use xrun_engine::device::Device;
use xrun_engine::{DType, Engine, Graph, Init, Options, Rewrites, Tensor};

use crate::random_networks::relative_error;

pub type Open<'a> = &'a dyn Fn() -> Box<dyn Device>;

#[derive(Clone, Debug)]
pub struct Array {
    pub shape: Vec<usize>,
    pub values: Vec<f64>,
}

impl Array {
    pub fn new(shape: &[usize], element: impl FnMut(Vec<usize>) -> f64) -> Array {
        Array { shape: shape.into(), values: indices(shape).map(element).collect() }
    }

    /// Between -1 and 1, and held exactly by f32.
    pub fn random(rng: &mut Rng, shape: &[usize]) -> Array {
        Array::new(shape, |_| (rng.f32() * 2.0 - 1.0).into())
    }

    /// Where an element is, if this array is broadcast to the index's rank.
    pub fn place(&self, index: &[usize]) -> usize {
        let own = self.shape.iter().zip(&index[index.len() - self.shape.len()..]);
        own.fold(0, |place, (&length, &at)| place * length + if length == 1 { 0 } else { at })
    }

    pub fn at(&self, index: &[usize]) -> f64 {
        self.values[self.place(index)]
    }

    pub fn variable<'g>(&self, graph: &'g Graph, name: &str) -> Tensor<'g> {
        let values = self.values.iter().map(|&value| value as f32).collect();
        graph.variable(name, &self.shape, Init::Values(values))
    }
}

/// Every index into a shape, last axis fastest.
pub fn indices(shape: &[usize]) -> impl Iterator<Item = Vec<usize>> {
    (0..shape.iter().product()).map(move |place: usize| {
        let along = |axis: usize| place / shape[axis + 1..].iter().product::<usize>() % shape[axis];
        (0..shape.len()).map(along).collect()
    })
}

/// The engine after one step.
pub fn step(open: Open, graph: &Graph, rewrites: Rewrites) -> Engine {
    let mut engine = Engine::new(open(), 0);
    let step = engine.compile(graph, &Options { rewrites, ..Options::default() }).unwrap();
    engine.run(step).unwrap();
    engine
}

/// An op's result and then the gradients that `dy`, if given, leaves for its inputs.
pub fn evaluate(
    open: Open,
    (graph, rewrites): (Graph, Rewrites),
    (inputs, dy): (&[Array], Option<&Array>),
    op: impl for<'g> Fn(&[Tensor<'g>]) -> Tensor<'g>,
) -> Vec<Array> {
    let named = inputs.iter().enumerate();
    let x = Vec::from_iter(named.map(|(at, input)| input.variable(&graph, &format!("x{at}"))));
    let mut results = vec![op(&x)];
    graph.check().unwrap();
    if let Some(dy) = dy {
        let (y, dy) = (results[0], dy.variable(&graph, "dy"));
        results.extend(x.iter().map(|&x| y.pull_back(dy, x)));
    }
    results.iter().enumerate().for_each(|(at, &result)| graph.output(&format!("y{at}"), result));
    let mut engine = step(open, &graph, rewrites);
    let read = |(at, result): (usize, &Tensor)| {
        let values = engine.read::<f32>(&format!("y{at}")).unwrap();
        Array { shape: result.shape(), values: values.into_iter().map(f64::from).collect() }
    };
    results.iter().enumerate().map(read).collect()
}

/// By each array's relative L2 error.
#[track_caller]
pub fn assert_near(found: &[Array], expected: &[Array], allowed: f32, case: &str) {
    for (at, (found, expected)) in found.iter().zip(expected).enumerate() {
        let [found, expected] =
            [found, expected].map(|it| Vec::from_iter(it.values.iter().map(|&x| x as f32)));
        let error = relative_error(&found, &expected);
        assert!(error < allowed, "{case}, result {at}: {error}");
    }
}

/// The type and rewrites, and whether the graph is simplified and is trained.
const WAYS: [(DType, Rewrites, bool, bool); 5] = [
    (DType::F32, Rewrites::ALL, true, false),
    (DType::F32, Rewrites::ALL, true, true),
    (DType::F32, Rewrites::ALL, false, true),
    (DType::F32, Rewrites::NONE, false, true),
    (DType::Bf16, Rewrites::ALL, true, true),
];

/// Checks each of the [`WAYS`]. In bf16 gradients need only be finite, since rounding moves maxima.
pub fn check(
    open: Open,
    case: &str,
    inputs: &[Array],
    op: impl for<'g> Fn(&[Tensor<'g>]) -> Tensor<'g>,
    reference: impl Fn(&[Array]) -> Array,
) {
    const NUDGE: f64 = 1e-6;
    let (mut rng, expected) = (Rng::with_seed(0), reference(inputs));
    let dy = Array::random(&mut rng, &expected.shape);
    let loss_at = |input: usize, place: usize, distance: f64| {
        let mut moved = inputs.to_vec();
        moved[input].values[place] += distance;
        reference(&moved).values.iter().zip(&dy.values).map(|(y, dy)| y * dy).sum::<f64>()
    };
    let probes = (0..inputs.len()).flat_map(|input| [input; 12]).map(|input| {
        let place = rng.usize(..inputs[input].values.len());
        let rise = loss_at(input, place, NUDGE) - loss_at(input, place, -NUDGE);
        (input, place, rise / (2.0 * NUDGE))
    });
    let probes = Vec::from_iter(probes);
    let largest = expected.values.iter().fold(1.0, |largest, value| value.abs().max(largest));
    for (way, (dtype, rewrites, is_simplified, is_trained)) in WAYS.into_iter().enumerate() {
        let (case, graph) = (format!("{case}, way {way}"), Graph::mixed(dtype));
        let graph = if is_simplified { graph.simplified() } else { graph };
        let found = evaluate(open, (graph, rewrites), (inputs, is_trained.then_some(&dy)), &op);
        assert_eq!(found[0].shape, expected.shape, "{case}");
        let allowed = largest * if dtype == DType::F32 { 1e-5 } else { 3e-2 };
        for (at, (found, expected)) in found[0].values.iter().zip(&expected.values).enumerate() {
            assert!((found - expected).abs() <= allowed, "{case}: {at} is {found}, not {expected}");
        }
        for &(input, place, slope) in probes.iter().filter(|_| is_trained) {
            let found = found[1 + input].values[place];
            let allowed = if dtype == DType::F32 { 1e-4 * (1.0 + slope.abs()) } else { f64::MAX };
            let is_close = (found - slope).abs() <= allowed;
            assert!(is_close, "{case}: gradient {place} of input {input} is {found}, not {slope}");
        }
    }
}

/// The result of an op on these lists, and the gradients of its sum.
pub fn exactly(
    open: Open,
    shape: &[usize],
    inputs: &[&[f64]],
    op: impl for<'g> Fn(&[Tensor<'g>]) -> Tensor<'g>,
) -> String {
    let array = |values: &&[f64]| Array { shape: shape.into(), values: values.to_vec() };
    let (inputs, plain) =
        (Vec::from_iter(inputs.iter().map(array)), || (Graph::new(), Rewrites::ALL));
    let ones = Array::new(&evaluate(open, plain(), (&inputs, None), &op)[0].shape, |_| 1.0);
    let found = evaluate(open, plain(), (&inputs, Some(&ones)), &op);
    // Adding zero drops the sign of a zero.
    let list = |array: &Array| Vec::from_iter(array.values.iter().map(|x| (x + 0.0).to_string()));
    Vec::from_iter(found.iter().map(|array| list(array).join(" "))).join("; ")
}
