//! The kernel that element-wise ops and reductions are fused into.

use serde::{Deserialize, Serialize};

use super::rules::*;
use super::{Binary, Reduction, Scalar, Unary};

/// Straight-line f32 code that runs once per element.
///
/// All operands have one shape, of at least one axis. Inputs may have any type and strides, and
/// outputs any float type, though a reduction's is f32. An output may be the very same view as an
/// input: an element is read before it is written.
///
/// Some steps take or give the bits of an i32. An i32 tensor that they read or write is described as
/// f32, since an operand that is described as i32 is converted as it is loaded.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Map {
    /// Each step's operands are the numbers of earlier steps.
    pub steps: Vec<Step>,
    /// One for each output.
    pub results: Vec<MapResult>,
}

/// One value of a [`Map`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Step {
    /// The element of this input.
    Load(usize),
    /// A number.
    Constant(Scalar),
    /// A function of one step.
    Unary(Unary, usize),
    /// A function of two steps.
    Binary(Binary, usize, usize),
    /// One step's values combined along the last axis, which is then at most [`Map::LONGEST_ROW`] long
    /// and is kept by the map's reductions.
    Row(Reduction, usize),
    /// The bits of an i32.
    Integer(i32),
}

impl Step {
    /// The steps whose values it reads.
    pub(crate) fn sources(self) -> impl Iterator<Item = usize> {
        let sources = match self {
            Step::Load(_) | Step::Constant(_) | Step::Integer(_) => [None, None],
            Step::Unary(_, x) | Step::Row(_, x) => [Some(x), None],
            Step::Binary(_, a, b) => [Some(a), Some(b)],
        };
        sources.into_iter().flatten()
    }
}

impl Map {
    /// The most elements that a [`Step::Row`] combines.
    pub const LONGEST_ROW: usize = 16_384;
    /// The most that the threads of a GPU's block can hold at once.
    pub(crate) const SHORT_ROW: usize = 1024;

    /// The map that copies its one input.
    pub(crate) fn copy() -> Map {
        Map { steps: vec![Step::Load(0)], results: vec![MapResult { step: 0, reduction: None }] }
    }

    /// Whether some step's bits are an i32's.
    pub(crate) fn has_integers(&self) -> bool {
        self.steps.iter().any(|step| {
            matches!(step, Step::Integer(_) | Step::Binary(Binary::Integer(_), ..))
                || matches!(step, Step::Unary(Unary::ToInteger | Unary::FromInteger, _))
        })
    }

    /// Whether an element's results depend on the rest of its row.
    pub fn spans_rows(&self) -> bool {
        self.steps.iter().any(|step| matches!(step, Step::Row(..)))
    }
}

/// What a [`Map`] writes to one output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct MapResult {
    /// The step whose value is written.
    pub step: usize,
    /// Combines the values along the axes where the output's stride is zero. All reductions of a
    /// map have the same such axes, and give the same bits on every run.
    pub reduction: Option<Reduction>,
}

impl KernelRules for Map {
    fn check(&self, inputs: &[View], outputs: &[View]) -> Check {
        let shape = &outputs.first().ok_or(MISCOUNTED)?.shape;
        require(!shape.is_empty(), "a map needs at least one axis")?;
        let alike = inputs.iter().chain(outputs).all(|view| view.shape == *shape);
        require(alike, "a map's operands must have one shape")?;
        outputs.iter().try_for_each(|output| require_one_float_type([output]))?;
        let fits = !self.spans_rows() || (2..=Map::LONGEST_ROW).contains(&shape[shape.len() - 1]);
        require(fits, "a row is too long or short to combine")?;
        for (number, &step) in self.steps.iter().enumerate() {
            if let Step::Load(input) = step {
                require(input < inputs.len(), "a step loads a missing input")?;
            } else if let Step::Unary(Unary::Clamp(low, high), _) = step {
                let rises = low <= high && !high.is_nan();
                require(rises, "a clamp's bounds must be numbers in rising order")?;
            }
            require(step.sources().all(|x| x < number), "a step may use only earlier steps")?;
        }
        let paired = self.results.len() == outputs.len();
        require(paired, "a map needs one result for each output")?;
        let mut reduced_axes = None;
        for (result, output) in self.results.iter().zip(outputs) {
            require(result.step < self.steps.len(), "a result names a missing step")?;
            let long = (0..shape.len()).filter(|&axis| shape[axis] > 1);
            let (repeated, kept): (Vec<_>, _) = long.partition(|&axis| output.strides[axis] == 0);
            let distinct =
                nests(output, kept) && (result.reduction.is_some() || repeated.is_empty());
            require(distinct, "an output's elements must not share memory")?;
            if result.reduction.is_some() {
                require_floats([output])?;
                let keeps_rows = !self.spans_rows() || !repeated.contains(&(shape.len() - 1));
                require(keeps_rows, "a map that combines rows must keep them in its reductions")?;
                let same = *reduced_axes.get_or_insert_with(|| repeated.clone()) == repeated;
                require(same, "a map's reductions must have the same axes")?;
            }
        }
        Ok(())
    }

    fn kind(&self, _: &Kernel) -> String {
        let reduces = self.results.iter().any(|result| result.reduction.is_some());
        if reduces { "reduction" } else { "element-wise" }.into()
    }

    fn operations(&self, _: &Kernel) -> usize {
        0
    }

    fn overwritable(&self, inputs: usize) -> usize {
        inputs
    }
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
