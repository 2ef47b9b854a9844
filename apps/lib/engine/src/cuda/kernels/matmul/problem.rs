//! A matmul or a dense convolution as the one matmul that `tile.cu` computes: an implicit GEMM.

use crate::cuda::kernels::spec::{Defines, pack_width};
use crate::device::{ConvPass, Convolution, Kernel, Operation, View, Window};

/// Where an operand's elements lie; `tile.cu` describes each.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Plain,
    Patches,
    Mirrored,
    Filters,
}

#[derive(Clone, Copy)]
pub struct Factor {
    /// Its index among the kernel's operands.
    pub operand: usize,
    pub form: Form,
    /// Whether its rows run along the terms of the sum.
    pub deep: bool,
    pub width: usize,
    pitch: usize,
}

pub struct Problem {
    pub m: usize,
    pub n: usize,
    pub k: usize,
    pub factors: [Factor; 2],
    pub result: Form,
    patches: Option<Patches>,
}

struct Patches {
    window: Window,
    /// The image that they are taken from.
    source: Vec<usize>,
    /// The image at whose pixels they are taken.
    walked: Vec<usize>,
}

impl Problem {
    /// None for what the kernel cannot do: full f32, 16 bits, or the input gradient of a strided convolution.
    pub fn new(kernel: &Kernel) -> Option<Problem> {
        match kernel.operation {
            _ if kernel.inputs[0].dtype.is_half() => None,
            Operation::Product(matmul) if matmul.math.tf32 => {
                let (a, b) = (&kernel.inputs[0], &kernel.inputs[1]);
                let factor = |operand: usize, view: &View, deep: bool| match view.as_rows() {
                    Some(rows) => Some(Factor::new(operand, &rows, Form::Plain, deep)),
                    None => Some(Factor::new(
                        operand,
                        &view.permute(&[1, 0]).as_rows()?,
                        Form::Plain,
                        !deep,
                    )),
                };
                let factors = [factor(0, a, false)?, factor(1, b, true)?];
                Some(Problem {
                    m: a.shape[0],
                    n: b.shape[1],
                    k: a.shape[1],
                    factors,
                    result: Form::Plain,
                    patches: None,
                })
            }
            Operation::Convolution(convolution) if convolution.math.tf32 => {
                Problem::of_convolution(convolution, kernel)
            }
            _ => None,
        }
    }

    fn of_convolution(
        Convolution { pass, window, .. }: Convolution,
        kernel: &Kernel,
    ) -> Option<Problem> {
        let [x, w, y] = pass.roles([&kernel.inputs[0], &kernel.inputs[1], &kernel.outputs[0]]);
        let (x_rows, w_rows, y_rows) = (x.as_rows()?, w.as_rows()?, y.as_rows()?);
        let ([x_pixels, inputs], [y_pixels, outputs]) =
            ([x_rows.shape[0], x.shape[3]], [y_rows.shape[0], y.shape[3]]);
        let taps = window.size * window.size;
        let filters = View { offset: w.offset, ..View::dense(w.dtype, &[outputs, taps * inputs]) };
        let factor = Factor::new;
        let ([m, n, k], factors, result, source, walked) = match pass {
            ConvPass::Forward => {
                let factors = [
                    factor(0, &x_rows, Form::Patches, false),
                    factor(1, &filters, Form::Plain, false),
                ];
                ([y_pixels, outputs, taps * inputs], factors, Form::Plain, x, y)
            }
            ConvPass::InputGradient if window.stride == 1 => {
                let factors = [
                    factor(0, &y_rows, Form::Mirrored, false),
                    factor(1, &w_rows, Form::Filters, true),
                ];
                ([x_pixels, inputs, taps * outputs], factors, Form::Plain, y, x)
            }
            ConvPass::InputGradient => return None,
            // Patches are read once for each tap, so they are taken from the narrower image.
            ConvPass::WeightGradient if window.stride == 1 && outputs < inputs => {
                let factors = [
                    factor(1, &y_rows, Form::Mirrored, true),
                    factor(0, &x_rows, Form::Plain, true),
                ];
                ([taps * outputs, inputs, x_pixels], factors, Form::Filters, y, x)
            }
            ConvPass::WeightGradient => {
                let factors = [
                    factor(1, &y_rows, Form::Plain, true),
                    factor(0, &x_rows, Form::Patches, true),
                ];
                ([outputs, taps * inputs, y_pixels], factors, Form::Plain, x, y)
            }
        };
        let [_, height, width, channels] = walked.shape[..] else { return None };
        let divides_exactly = walked.elements() / channels * height.max(width) < 1 << 32;
        let patches =
            Some(Patches { window, source: source.shape.clone(), walked: walked.shape.clone() });
        divides_exactly.then_some(Problem { m, n, k, factors, result, patches })
    }

    pub fn defines(&self, defines: Defines) -> Defines {
        let (window, channels) = self
            .patches
            .as_ref()
            .map_or((Window::square(1), 1), |patches| (patches.window, patches.source[3]));
        let defines = defines
            .window(window)
            .with("CHANNELS", channels)
            .with("RESULT_FORM", self.result.name());
        ["A", "B"].into_iter().zip(self.factors).fold(defines, |defines, (name, factor)| {
            defines
                .with(&format!("{name}_FORM"), factor.form.name())
                .with(&format!("{name}_DEEP"), factor.deep)
                .with(&format!("{name}_WIDTH"), factor.width)
        })
    }

    /// The members of `Problem` in `tile.cu`.
    pub fn numbers(&self) -> Vec<usize> {
        let divisor = |value: usize| [value, ((1 << 32) / value + 1) & 0xffff_ffff];
        let images =
            self.patches.as_ref().map_or([[0; 2]; 3], |Patches { source, walked, .. }| {
                [[source[1], source[2]], divisor(walked[1]), divisor(walked[2])]
            });
        [
            &[self.m, self.n, self.k],
            &self.factors.map(|factor| factor.pitch)[..],
            images.as_flattened(),
        ]
        .concat()
    }
}

impl Factor {
    fn new(operand: usize, rows: &View, form: Form, deep: bool) -> Factor {
        Factor { operand, form, deep, width: pack_width([rows]), pitch: rows.strides[0] }
    }
}

impl Form {
    fn name(self) -> &'static str {
        match self {
            Form::Plain => "PLAIN",
            Form::Patches => "PATCHES",
            Form::Mirrored => "MIRRORED",
            Form::Filters => "FILTERS",
        }
    }
}
