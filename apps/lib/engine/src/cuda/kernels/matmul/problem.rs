//! A matmul or a dense convolution as the one matmul that our kernels compute: an implicit GEMM.

use crate::cuda::kernels::spec::{Defines, TensorMap, pack_width};
use crate::device::{DType, View};
use crate::kernel::{ConvPass, Convolution, Kernel, Operation, Window};
use Form::{Filters, Mirrored, Patches, Plain};

/// Where an operand's elements lie; `problem.cu` describes each.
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
    pub pitch: usize,
    /// Whether each row starts at a multiple of 16 bytes, wherever it ends.
    pub is_aligned: bool,
}

#[derive(Clone)]
pub struct Problem {
    pub m: usize,
    pub n: usize,
    pub k: usize,
    /// That of both factors.
    pub dtype: DType,
    pub factors: [Factor; 2],
    pub result: Form,
    /// The pixels on each side of a tile's own that are fetched with it.
    pub halo: usize,
    pub images: Option<Images>,
}

/// Where a convolution's patches come from.
#[derive(Clone)]
pub struct Images {
    pub window: Window,
    /// The image that they are taken from.
    pub source: Vec<usize>,
    /// The image at whose pixels they are taken.
    pub walked: Vec<usize>,
}

impl Problem {
    pub const SOURCE: &str = concat!(include_str!("problem.cu"), include_str!("column_sum.cu"));

    /// None for what the kernel cannot do: full f32, or the input gradient of a strided convolution.
    pub fn new(kernel: &Kernel) -> Option<Problem> {
        let dtype = kernel.inputs[0].dtype;
        if !dtype.is_half() && !kernel.math()?.tf32 {
            return None;
        } else if let Operation::Convolution(convolution) = kernel.operation {
            return Problem::of_convolution(convolution, kernel);
        }
        let (a, b) = (&kernel.inputs[0], &kernel.inputs[1]);
        let factor = |operand: usize, view: &View, deep: bool| match view.as_rows() {
            Some(rows) => Some(Factor::new(operand, &rows, Plain, deep)),
            None => Some(Factor::new(operand, &view.permute(&[1, 0]).as_rows()?, Plain, !deep)),
        };
        let factors = [factor(0, a, false)?, factor(1, b, true)?];
        let (m, n, k) = (a.shape[0], b.shape[1], a.shape[1]);
        Some(Problem { m, n, k, dtype, factors, result: Plain, halo: 0, images: None })
    }

    fn of_convolution(convolution: Convolution, kernel: &Kernel) -> Option<Problem> {
        let Convolution { pass, window, .. } = convolution;
        let [x, w, y] = pass.views(kernel);
        let (x_rows, w_rows, y_rows) = (x.as_rows()?, w.as_rows()?, y.as_rows()?);
        let ([x_pixels, inputs], [y_pixels, outputs]) =
            ([x_rows.shape[0], x.shape[3]], [y_rows.shape[0], y.shape[3]]);
        let taps = window.size * window.size;
        let filters = View { offset: w.offset, ..View::dense(w.dtype, &[outputs, taps * inputs]) };
        let factor = Factor::new;
        let ([m, n, k], factors, result, source, walked) = match pass {
            ConvPass::Forward => {
                let factors =
                    [factor(0, &x_rows, Patches, false), factor(1, &filters, Plain, false)];
                ([y_pixels, outputs, taps * inputs], factors, Plain, x, y)
            }
            ConvPass::InputGradient if window.stride == 1 => {
                let factors =
                    [factor(0, &y_rows, Mirrored, false), factor(1, &w_rows, Filters, true)];
                ([x_pixels, inputs, taps * outputs], factors, Plain, y, x)
            }
            ConvPass::InputGradient => return None,
            // Patches are read once for each tap, so they are taken from the narrower image.
            ConvPass::WeightGradient if window.stride == 1 && outputs < inputs => {
                let factors = [factor(1, &y_rows, Mirrored, true), factor(0, &x_rows, Plain, true)];
                ([taps * outputs, inputs, x_pixels], factors, Filters, y, x)
            }
            ConvPass::WeightGradient => {
                let factors = [factor(1, &y_rows, Plain, true), factor(0, &x_rows, Patches, true)];
                ([outputs, taps * inputs, y_pixels], factors, Plain, x, y)
            }
        };
        let [_, height, width, channels] = walked.shape[..] else { return None };
        let divides_exactly = walked.elements() / channels * height.max(width) < 1 << 32;
        let images = Images { window, source: source.shape.clone(), walked: walked.shape.clone() };
        let (dtype, images) = (x.dtype, Some(images));
        divides_exactly.then_some(Problem { m, n, k, dtype, factors, result, halo: 0, images })
    }

    /// The same convolution with a halo, if it is 3×3, keeps its image's size, and sums over channels.
    pub fn with_halo(&self, weights: &View) -> Option<Problem> {
        let (Images { window, source, .. }, [a, b]) = (self.images.as_ref()?, self.factors);
        if a.form == Plain || a.deep || *window != Window::square(3) {
            return None;
        }
        let one_tap = Factor::new(b.operand, &weights.as_rows()?, Plain, b.deep);
        let factors = [a, Factor { pitch: 9 * one_tap.pitch, ..one_tap }];
        Some(Problem { k: source[3], factors, halo: source[2] + 1, ..self.clone() })
    }

    /// A matmul as the 1×1 convolution of one image, so many pixels wide, if its rows make up such a one.
    pub fn as_image(&self, width: usize) -> Option<Problem> {
        let [source, walked] = [self.k, self.n].map(|last| vec![1, self.m / width, width, last]);
        let images = Some(Images { window: Window::square(1), source, walked });
        let fits = self.images.is_none() && !self.factors[0].deep && self.m.is_multiple_of(width);
        fits.then(|| Problem { images, ..self.clone() })
    }

    /// How many pieces of the second factor go with one of the first.
    pub fn taps(&self) -> usize {
        if self.halo > 0 { 9 } else { 1 }
    }

    pub fn defines(&self, defines: Defines) -> Defines {
        let window = self.images.as_ref().map_or(Window::square(1), |images| images.window);
        let channels = self.images.as_ref().map_or(1, |images| images.source[3]);
        let defines = defines
            .element(self.dtype)
            .ptx_half(self.dtype)
            .window(window)
            .with("CHANNELS", channels)
            .with("HALO", self.halo)
            .with("RESULT_FORM", self.result.name());
        ["A", "B"].into_iter().zip(self.factors).fold(defines, |defines, (name, factor)| {
            defines
                .with(&format!("{name}_FORM"), factor.form.name())
                .with(&format!("{name}_DEEP"), factor.deep)
                .with(&format!("{name}_WIDTH"), factor.width)
        })
    }

    /// The members of `Problem` in `problem.cu`.
    pub fn numbers(&self) -> Vec<usize> {
        let divisor = |value: usize| [value, ((1 << 32) / value + 1) & 0xffff_ffff];
        let images =
            self.images.as_ref().map_or([[0; 2]; 3], |Images { source, walked, .. }| {
                [[source[1], source[2]], divisor(walked[1]), divisor(walked[2])]
            });
        let pitches = self.factors.map(|factor| factor.pitch);
        [&[self.m, self.n, self.k], &pitches[..], images.as_flattened()].concat()
    }
}

impl Factor {
    fn new(operand: usize, rows: &View, form: Form, deep: bool) -> Factor {
        let (width, pitch) = (pack_width([rows]), rows.strides[0]);
        let starts = (rows.offset | pitch) * rows.dtype.size();
        let is_aligned = starts.is_multiple_of(16) && pitch >= rows.shape[1];
        Factor { operand, form, deep, width, pitch, is_aligned }
    }

    /// For the tensor copy engine, which needs it aligned. Its rows count through all axes but the last.
    pub fn tensor_map(self, dtype: DType, shape: &[usize], piece: &[usize]) -> TensorMap {
        let last = shape.len() - 1;
        let pitched = View::dense(dtype, &[&shape[..last], &[self.pitch]].concat());
        let view = pitched.slice(last, 0..shape[last]);
        TensorMap { operand: self.operand, view, piece: piece.into(), is_swizzled: true }
    }
}

impl Form {
    fn name(self) -> &'static str {
        match self {
            Plain => "PLAIN",
            Patches => "PATCHES",
            Mirrored => "MIRRORED",
            Filters => "FILTERS",
        }
    }
}
