//! Ties prepared kernels to memory, after the checks that make running them safe.

use super::memory::{Memory, Span};
use super::workers::{Scratch, Workers};
use super::{
    attention, batch_product, convolution, depthwise, lookup, map, pool, product, thin_product,
    widen,
};
use crate::device::{ALIGNMENT, DeviceError, Kernel, KernelLaunch, Operation, Result, View};

/// An operation planned for the shapes of one valid kernel.
pub trait Routine: Send + Sync {
    /// The working memory that [`Routine::run`] needs.
    fn scratch(&self) -> Scratch;

    /// The floats that it needs for copies of its operands.
    fn staging(&self) -> usize {
        0
    }

    /// # Safety
    /// `operands` are the live memory of the kernel's views, inputs first. Nothing else uses it
    /// meanwhile, and no output shares an element with another operand unless the operation allows.
    unsafe fn run(&self, operands: &[Span<u8>], workers: &mut Workers);
}

/// A valid kernel and the routine that computes it.
pub struct Prepared {
    kernel: Kernel,
    routine: Box<dyn Routine>,
}

impl Prepared {
    pub fn new(kernel: &Kernel) -> Result<Prepared> {
        kernel.validate()?;
        Ok(Prepared { kernel: kernel.clone(), routine: widen::widened(kernel, routine)? })
    }

    pub fn reserve(&self, workers: &mut Workers) -> Result<()> {
        workers.reserve(self.routine.scratch(), self.routine.staging())
    }

    /// Whether an output may be the very same view as this operand.
    fn may_overwrite(&self, operand: usize) -> bool {
        match self.kernel.operation {
            Operation::Map(_) => operand < self.kernel.inputs.len(),
            Operation::Product(product) => {
                product.addend && operand + 1 == self.kernel.inputs.len()
            }
            _ => false,
        }
    }
}

fn routine(kernel: &Kernel) -> Result<Box<dyn Routine>> {
    let views: Vec<_> = kernel.inputs.iter().chain(&kernel.outputs).collect();
    Ok(match &kernel.operation {
        Operation::Map(map) => Box::new(map::Plan::new(map, &views)),
        Operation::Product(product) => {
            Box::new(product::Plan::new(*product, &views, thin_product::suits(kernel)))
        }
        Operation::Convolution(convolution) if convolution.depthwise => {
            Box::new(depthwise::Plan::new(convolution, &views))
        }
        Operation::Convolution(convolution) => {
            Box::new(convolution::Plan::new(convolution, &views))
        }
        Operation::MaxPool(window) => Box::new(pool::Plan::forward(*window, &views)),
        Operation::MaxPoolGradient(window) => Box::new(pool::Plan::gradient(*window, &views)),
        Operation::Gather => Box::new(lookup::Plan::gather(&views)),
        Operation::GatherGradient => Box::new(lookup::Plan::gather_gradient(&views)),
        Operation::BatchProduct(_) => Box::new(batch_product::Plan::new(&views)),
        Operation::Scatter => Box::new(lookup::Plan::scatter(&views)),
        Operation::Attention(operation) => Box::new(attention::Plan::new(*operation, &views)),
        Operation::Recurrence(_) => {
            return Err(DeviceError::Invalid("the CPU runs a recurrence step by step".into()));
        }
        Operation::Pair(_) => unreachable!("a pair is prepared as its two kernels"),
    })
}

/// A kernel with operands that are aligned, in bounds and apart.
pub struct Launch {
    kernel: usize,
    operands: Vec<Span<u8>>,
}

impl Launch {
    pub fn bind(launch: &KernelLaunch, kernels: &[Prepared], memory: &Memory) -> Result<Launch> {
        let KernelLaunch { kernel, arguments } = launch;
        let prepared = (kernels.get(kernel.0))
            .ok_or_else(|| DeviceError::Invalid(format!("there is no {kernel:?}")))?;
        let invalid = |fault: String| {
            DeviceError::Invalid(format!("{fault}, in {:?} at {arguments:?}", prepared.kernel))
        };
        let Kernel { inputs, outputs, .. } = &prepared.kernel;
        let views: Vec<_> = inputs.iter().chain(outputs).collect();
        if arguments.len() != views.len() {
            return Err(invalid(format!("{} arguments are needed", views.len())));
        }
        let mut operands = Vec::with_capacity(views.len());
        for (number, (&address, view)) in arguments.iter().zip(&views).enumerate() {
            if address.offset % ALIGNMENT != 0 {
                return Err(invalid(format!(
                    "argument {number} is not aligned to {ALIGNMENT} bytes"
                )));
            }
            let bytes = view.byte_range();
            operands.push(memory.span(address, bytes.end)?.skip(bytes.start));
        }
        let placed = |operand: usize| Placed(views[operand], operands[operand]);
        for output in inputs.len()..views.len() {
            for other in 0..output {
                let in_place = prepared.may_overwrite(other) && placed(output).is(placed(other));
                if !in_place && !placed(output).avoids(placed(other)) {
                    return Err(invalid(format!("arguments {other} and {output} overlap")));
                }
            }
        }
        let kernel = kernel.0;
        Ok(Launch { kernel, operands })
    }
}

/// Runs launches that were bound to these kernels and to memory of the same device.
pub fn run(launches: &[Launch], kernels: &[Prepared], workers: &mut Workers) {
    for launch in launches {
        // SAFETY: `bind` checked the operands, a freed buffer takes its launches along, and the
        // exclusive borrow of its workers shows that the device is doing nothing else.
        unsafe { kernels[launch.kernel].routine.run(&launch.operands, workers) }
    }
}

/// A view and the bytes from its first element to its last.
#[derive(Clone, Copy)]
struct Placed<'a>(&'a View, Span<u8>);

impl Placed<'_> {
    fn start(self) -> usize {
        self.1.pointer().addr()
    }

    /// The length and the stride in bytes of each axis that has more than one element.
    fn axes(self) -> impl Iterator<Item = (usize, usize)> {
        let axes = self.0.shape.iter().zip(&self.0.strides);
        axes.filter(|&(&length, _)| length > 1)
            .map(move |(&length, &stride)| (length, stride * self.0.dtype.size()))
    }

    fn is(self, other: Placed) -> bool {
        self.start() == other.start()
            && self.0.dtype == other.0.dtype
            && self.axes().eq(other.axes())
    }

    /// Whether the two provably share no byte: one ends before the other starts, or, like two
    /// slices of one tensor, they keep to different parts of some repeating pitch.
    fn avoids(self, other: Placed) -> bool {
        if self.start() > other.start() {
            return other.avoids(self);
        }
        let distance = other.start() - self.start();
        let interleave = |pitch: usize| {
            let shift = distance % pitch;
            self.width(pitch) <= shift && shift + other.width(pitch) <= pitch
        };
        distance >= self.1.len()
            || (self.axes().chain(other.axes())).any(|(_, pitch)| pitch > 0 && interleave(pitch))
    }

    /// The bytes that the view spans when addresses are taken modulo `pitch`.
    fn width(self, pitch: usize) -> usize {
        let reach = self.axes().map(|(length, stride)| (length - 1) * (stride % pitch));
        reach.sum::<usize>() + self.0.dtype.size()
    }
}
