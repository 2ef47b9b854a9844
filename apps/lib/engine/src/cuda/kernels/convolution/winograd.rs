//! Winograd's convolution (Lavin and Gray, 2016): tiles are transformed, multiplied in a batch of
//! matmuls, and transformed back. That takes a quarter of the multiplications, or fewer.

use super::floats;
use crate::cuda::kernels::spec::{Defines, LaunchSpec, Pass};
use crate::cuda::kernels::stages::{Place, Stages, Work};
use crate::device::View;
use crate::kernel::{ConvPass, Convolution, Kernel, Operation, Window};

/// With fewer, the transforms take longer than the matmuls that they save.
const FEWEST_CHANNELS: usize = 16;
/// Where the polynomials are evaluated, besides infinity. More points would lose too many digits.
const POINTS: [f64; 7] = [0.0, 1.0, -1.0, 2.0, -2.0, 0.5, -0.5];

/// The method in one dimension: `outputs` results of a filter of `taps`.
#[derive(Clone, Copy)]
struct Method {
    outputs: usize,
    taps: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Input,
    Filter,
    Output,
}

impl Method {
    /// The one with the fewest multiplications for an output of this height and width.
    fn cheapest(taps: usize, size: [usize; 2]) -> Option<Method> {
        let choices: &[usize] = match taps {
            3 => &[4, 5],
            5 => &[4],
            _ => &[],
        };
        let methods = choices.iter().map(|&outputs| Method { outputs, taps });
        methods.min_by_key(|method| method.planes() * method.grid(size).iter().product::<usize>())
    }

    /// The side of a transformed tile.
    fn span(self) -> usize {
        self.outputs + self.taps - 1
    }

    fn planes(self) -> usize {
        self.span().pow(2)
    }

    fn grid(self, size: [usize; 2]) -> [usize; 2] {
        size.map(|length| length.div_ceil(self.outputs))
    }

    fn side(self, role: Role) -> usize {
        match role {
            Role::Input => self.span(),
            Role::Filter => self.taps,
            Role::Output => self.outputs,
        }
    }

    /// What a pixel of a tile adds to a transformed value. The way back is the transpose.
    fn factor(self, role: Role, value: usize, pixel: usize) -> f64 {
        let points = &POINTS[..self.span() - 1];
        let others = points.iter().enumerate().filter(|&(at, _)| at != value).map(|(_, &x)| x);
        match (role, points.get(value)) {
            (Role::Input, _) => polynomial_with_roots(others).get(pixel).copied().unwrap_or(0.0),
            (_, None) => f64::from(pixel + 1 == self.side(role)),
            (Role::Output, Some(point)) => point.powi(pixel as i32),
            (Role::Filter, Some(point)) => {
                point.powi(pixel as i32) / others.map(|other| point - other).product::<f64>()
            }
        }
    }
}

/// Its coefficients, from the constant up.
fn polynomial_with_roots(roots: impl Iterator<Item = f64>) -> Vec<f64> {
    roots.fold(vec![1.0], |so_far, root| {
        let (raised, kept) = ([0.0].iter().chain(&so_far), so_far.iter().chain(&[0.0]));
        raised.zip(kept).map(|(raised, kept)| raised - root * kept).collect()
    })
}

/// One of a convolution's three tensors, as `winograd.cu` cuts it into tiles.
#[derive(Clone, Copy)]
struct Tiled<'a> {
    view: &'a View,
    method: Method,
    role: Role,
    /// The tiles down and across an image.
    grid: [usize; 2],
    padding: usize,
    is_mirrored: bool,
}

impl Tiled<'_> {
    fn planes(self) -> View {
        let tiles = self.view.shape[0] * self.grid[0] * self.grid[1];
        floats(&[self.method.planes(), tiles, self.view.shape[3]])
    }

    fn transform(self, function: &'static str, splits: usize) -> Work {
        let (planes, image) = (self.planes().shape, &self.view.shape);
        let (span, side) = (self.method.span(), self.method.side(self.role));
        let factor = |at| format!("{:?}f", self.method.factor(self.role, at / side, at % side));
        let defines = Defines::new(1)
            .with("SIDE", side)
            .with("SPAN", span)
            .with("STEP", self.method.outputs)
            .with("FACTORS", (0..span * side).map(factor).collect::<Vec<_>>().join(", "))
            .with("MIRRORED", self.is_mirrored);
        let source = defines.source(&[include_str!("winograd.cu")]);
        let pass = Pass::linear(function, planes[1] * planes[2]);
        let numbers = [&planes[1..], &image[1..3], &self.grid, &[self.padding, splits]].concat();
        Work::Own(LaunchSpec::new(source, pass, &[0, 1], &numbers))
    }
}

/// None if the method does not suit the convolution.
pub fn stages(convolution: Convolution, [x, w, y]: [&View; 3]) -> Option<Stages> {
    let Convolution { pass, window: Window { size, stride, padding }, math, .. } = convolution;
    if stride != 1 || padding >= size || x.shape[3].min(y.shape[3]) < FEWEST_CHANNELS {
        return None;
    }
    // An input's gradient is the output's, convolved with the mirrored filters.
    let is_mirrored = pass == ConvPass::InputGradient;
    let (input, output, padding) =
        if is_mirrored { (y, x, size - 1 - padding) } else { (x, y, padding) };
    let method = Method::cheapest(size, [output.shape[1], output.shape[2]])?;
    let grid = method.grid([output.shape[1], output.shape[2]]);
    let input = Tiled { view: input, method, role: Role::Input, grid, padding, is_mirrored: false };
    let output = Tiled { view: output, role: Role::Output, padding: 0, ..input };
    let filters = Tiled { view: w, role: Role::Filter, grid: [1, 1], is_mirrored, ..output };
    let (second, result) =
        if pass == ConvPass::WeightGradient { (output, filters) } else { (filters, output) };

    let mut stages = Stages::default();
    let [first_at, second_at] = [(0, input), (1, second)].map(|(operand, tiled)| {
        let planes = stages.room(&tiled.planes());
        stages.add(tiled.transform("to_planes", 1), &[Place::Operand(operand), planes]);
        planes
    });
    let flipped = |planes: View| planes.permute(&[0, 2, 1]);
    let (factors, places) = match pass {
        ConvPass::Forward => ([input.planes(), flipped(filters.planes())], [first_at, second_at]),
        ConvPass::InputGradient => ([input.planes(), filters.planes()], [first_at, second_at]),
        ConvPass::WeightGradient => {
            let [output, input] = split_sums([output.planes(), input.planes()]);
            ([flipped(output), input], [second_at, first_at])
        }
    };
    let sums = floats(&[factors[0].shape[0], factors[0].shape[1], factors[1].shape[2]]);
    let (staged, splits) = (stages.room(&sums), sums.shape[0] / method.planes());
    let operation = Operation::BatchProduct(math);
    let matmuls = Kernel { operation, inputs: factors.into(), outputs: vec![sums] };
    stages.add(Work::Library(matmuls), &[places[0], places[1], staged]);
    stages.add(result.transform("from_planes", splits), &[staged, Place::Operand(2)]);
    Some(stages)
}

/// Cuts the planes along their tiles until there are enough matmuls to fill a GPU.
fn split_sums(planes: [View; 2]) -> [View; 2] {
    let (tiles, blocks) =
        (planes[0].shape[1], planes[0].shape[2].div_ceil(64) * planes[1].shape[2].div_ceil(64));
    let suits =
        |&splits: &usize| tiles % splits == 0 && tiles / splits >= 128 && splits * blocks <= 16;
    let splits = (1..=16).rev().find(suits).unwrap_or(1);
    planes.map(|view| floats(&[view.shape[0] * splits, tiles / splits, view.shape[2]]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_method_s_factors_pair_an_output_and_a_tap_with_the_pixel_under_it_and_no_other() {
        for (outputs, taps) in [(4, 3), (5, 3), (4, 5)] {
            let method = Method { outputs, taps };
            let span = method.span();
            for at in 0..outputs * taps * span {
                let (output, tap, pixel) = (at / span / taps, at / span % taps, at % span);
                let term = |value| {
                    method.factor(Role::Output, value, output)
                        * method.factor(Role::Filter, value, tap)
                        * method.factor(Role::Input, value, pixel)
                };
                let sum: f64 = (0..span).map(term).sum();
                assert!((sum - f64::from(pixel == output + tap)).abs() < 1e-12, "{at}: {sum}");
            }
        }
    }
}
