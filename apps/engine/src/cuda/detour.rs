//! Convolutions in full f32 by way of cuBLAS's products. With no tensor cores to use, cuDNN's
//! channels-last kernels reach about half of that rate, and Winograd's needs a quarter of the work.

use super::recipe::{Defines, Pass, Recipe, THREADS, pack_width};
use super::stages::{Place, Stages, Work};
use crate::device::{ConvPass, Convolution, DType, Kernel, Math, Operation, Product, View, Window};

const MOST_STAGED_BYTES: usize = 2 << 30;
/// With fewer, the transforms take longer than the products that they save.
const FEWEST_WINOGRAD_CHANNELS: usize = 16;
const PLANES: usize = 36;

/// The ways that suit a kernel, if it is such a convolution.
pub fn detours(kernel: &Kernel) -> Vec<Stages> {
    let Operation::Convolution(convolution @ Convolution { pass, window, depthwise: false, math }) =
        kernel.operation
    else {
        return Vec::new();
    };
    if math.tf32 || kernel.inputs[0].dtype != DType::F32 {
        return Vec::new();
    }
    let views = pass.roles([&kernel.inputs[0], &kernel.inputs[1], &kernel.outputs[0]]);
    let is_wide = views[0].shape[3].min(views[2].shape[3]) >= FEWEST_WINOGRAD_CHANNELS;
    let winograd =
        ((window.size, window.stride) == (3, 1) && is_wide).then(|| winograd(convolution, views));
    let all = winograd.into_iter().chain([unfolded(convolution, views)]);
    all.filter(|stages| stages.bytes <= MOST_STAGED_BYTES).collect()
}

fn floats(shape: &[usize]) -> View {
    View::dense(DType::F32, shape)
}

fn unfolded(Convolution { pass, window, math, .. }: Convolution, [x, w, y]: [&View; 3]) -> Stages {
    let (outputs, positions) = (y.shape[3], y.elements() / y.shape[3]);
    let terms = w.elements() / outputs;
    let matrix = |view: &View, shape: [usize; 2]| View { offset: view.offset, ..floats(&shape) };
    let (patches, weights, results) =
        (floats(&[positions, terms]), matrix(w, [outputs, terms]), matrix(y, [positions, outputs]));
    let mut stages = Stages::default();
    let (staged, [at_x, at_w, at_y]) =
        (stages.room(&patches), pass.roles([0, 1, 2].map(Place::Operand)));
    let product = |a, b, c| {
        let operation =
            Operation::Product(Product { bias: false, addend: false, relu: false, math });
        Work::Library(Kernel { operation, inputs: vec![a, b], outputs: vec![c] })
    };
    let fold = |function, written: &View| folding(function, window, [x, y], written.elements());
    if pass == ConvPass::InputGradient {
        stages.add(product(results, weights, patches), &[at_y, at_w, staged]);
        stages.add(fold("fold", x), &[staged, at_x]);
        return stages;
    }
    stages.add(fold("unfold", &patches), &[at_x, staged]);
    match pass {
        ConvPass::Forward => {
            stages.add(product(patches, weights.permute(&[1, 0]), results), &[staged, at_w, at_y])
        }
        _ => stages.add(product(results.permute(&[1, 0]), patches, weights), &[at_y, staged, at_w]),
    }
    stages
}

fn folding(function: &'static str, window: Window, [x, y]: [&View; 2], written: usize) -> Work {
    let width = pack_width([x]);
    Work::Own(Recipe {
        source: Defines::new(width).window(window).source(&[include_str!("kernels/unfold.cu")]),
        passes: vec![Pass::new(
            function,
            [(written / width).div_ceil(THREADS), 1, 1],
            [THREADS, 1],
        )],
        operands: vec![0, 1],
        numbers: vec![
            written / width,
            x.shape[3] / width,
            x.shape[1],
            x.shape[2],
            y.shape[1],
            y.shape[2],
        ],
        workspace_bytes: 0,
    })
}

/// One of a convolution's three tensors, as `kernels/winograd.cu` cuts it into tiles.
#[derive(Clone, Copy)]
struct Tiled<'a> {
    view: &'a View,
    side: usize,
    /// The tiles down and across an image.
    grid: [usize; 2],
    padding: usize,
    is_mirrored: bool,
}

impl Tiled<'_> {
    fn planes(self) -> View {
        floats(&[PLANES, self.view.shape[0] * self.grid[0] * self.grid[1], self.view.shape[3]])
    }

    fn transform(self, function: &'static str, splits: usize) -> Work {
        let (planes, image) = (self.planes().shape, &self.view.shape);
        let defines = Defines::new(1).with("SIDE", self.side).with("MIRRORED", self.is_mirrored);
        Work::Own(Recipe {
            source: defines.source(&[include_str!("kernels/winograd.cu")]),
            passes: vec![Pass::new(
                function,
                [(planes[1] * planes[2]).div_ceil(THREADS), 1, 1],
                [THREADS, 1],
            )],
            operands: vec![0, 1],
            numbers: [&planes[1..], &image[1..3], &self.grid, &[self.padding, splits]].concat(),
            workspace_bytes: 0,
        })
    }
}

fn winograd(Convolution { pass, window, math, .. }: Convolution, [x, w, y]: [&View; 3]) -> Stages {
    // An input's gradient is the output's, convolved with the mirrored filters.
    let is_mirrored = pass == ConvPass::InputGradient;
    let (input, output, padding) =
        if is_mirrored { (y, x, 2 - window.padding) } else { (x, y, window.padding) };
    let grid = [1, 2].map(|axis| output.shape[axis].div_ceil(4));
    let input = Tiled { view: input, side: 6, grid, padding, is_mirrored: false };
    let output = Tiled { view: output, side: 4, padding: 0, ..input };
    let filters = Tiled { view: w, side: 3, grid: [1, 1], padding: 0, is_mirrored };
    let (second, result) =
        if pass == ConvPass::WeightGradient { (output, filters) } else { (filters, output) };

    let mut stages = Stages::default();
    let [first_planes, second_planes] = [(0, input), (1, second)].map(|(operand, tiled)| {
        let planes = stages.room(&tiled.planes());
        stages.add(tiled.transform("to_planes", 1), &[Place::Operand(operand), planes]);
        planes
    });
    let flipped = |planes: View| planes.permute(&[0, 2, 1]);
    let (factors, places) = match pass {
        ConvPass::Forward => {
            ([input.planes(), flipped(filters.planes())], [first_planes, second_planes])
        }
        ConvPass::InputGradient => {
            ([input.planes(), filters.planes()], [first_planes, second_planes])
        }
        ConvPass::WeightGradient => {
            let [output, input] = split_sums([output.planes(), input.planes()]);
            ([flipped(output), input], [second_planes, first_planes])
        }
    };
    let sums = floats(&[factors[0].shape[0], factors[0].shape[1], factors[1].shape[2]]);
    let (staged, splits) = (stages.room(&sums), sums.shape[0] / PLANES);
    stages.add(batch_product(math, factors, sums), &[places[0], places[1], staged]);
    stages.add(result.transform("from_planes", splits), &[staged, Place::Operand(2)]);
    stages
}

fn batch_product(math: Math, factors: [View; 2], result: View) -> Work {
    Work::Library(Kernel {
        operation: Operation::BatchProduct(math),
        inputs: factors.into(),
        outputs: vec![result],
    })
}

/// Cuts the planes along their tiles until there are enough products to fill a GPU.
fn split_sums(planes: [View; 2]) -> [View; 2] {
    let (tiles, blocks) =
        (planes[0].shape[1], planes[0].shape[2].div_ceil(64) * planes[1].shape[2].div_ceil(64));
    let suits =
        |&splits: &usize| tiles % splits == 0 && tiles / splits >= 128 && splits * blocks <= 16;
    let splits = (1..=16).rev().find(suits).unwrap_or(1);
    planes.map(|view| floats(&[PLANES * splits, tiles / splits, view.shape[2]]))
}
