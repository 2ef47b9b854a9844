//! Memory for a kernel's operands, on which its candidates are tried.

use std::sync::LazyLock;

use cudarc::driver::result::memcpy_dtoh_async;
use cudarc::driver::sys::CUdeviceptr;

use super::comparison::Sketch;
use super::{Autotuner, Built, no_algorithm};
use crate::cuda::driver::{Allocation, CudaStream, LaunchContext, Routine};
use crate::cuda::kernels::spec::{Defines, LaunchSpec, Pass, type_letter};
use crate::device::{ALIGNMENT, Result, View};
use crate::kernel::{Kernel, Operation};

/// A NaN in every float type, and one that no arithmetic makes.
const POISON: u32 = 0xffde_ffde;
/// With so many, a sketch gives a norm to within about 2%.
const BUCKETS: usize = 1024;
/// Enough to keep a GPU's memory busy.
const MOST_THREADS: usize = 1 << 18;

pub static SOURCE: LazyLock<String> = LazyLock::new(|| {
    let defines = Defines::new(1).with("POISON", format!("{POISON:#x}u")).with("BUCKETS", BUCKETS);
    defines.source(&[include_str!("buffers.cu")])
});

#[derive(Clone, Copy, PartialEq)]
pub enum Noise {
    /// For timing: values with few bits draw less power than real data, and run faster.
    Fine,
    /// For comparing. Every float type holds these values exactly, and f32 adds their products exactly
    /// in any order, so no rounding can flip a mask in an epilogue or pile up in a long sum.
    Coarse,
}

/// No two operands share memory here, so a run leaves the inputs as they were.
pub struct TrialBuffers<'a> {
    autotuner: &'a Autotuner<'a>,
    kernel: &'a Kernel,
    operands: Vec<CUdeviceptr>,
    workspace: Allocation,
    memory: Allocation,
}

impl<'a> TrialBuffers<'a> {
    pub fn new(autotuner: &'a Autotuner, kernel: &'a Kernel) -> Result<TrialBuffers<'a>> {
        let allocate = |bytes| autotuner.allocator.allocate(bytes);
        let views = || kernel.inputs.iter().chain(&kernel.outputs);
        let memory = allocate(views().map(room).sum())?;
        let (mut operands, mut next) = (Vec::new(), memory.start);
        for view in views() {
            operands.push(next + view.byte_range().start as u64);
            next += room(view) as u64;
        }
        Ok(TrialBuffers { autotuner, kernel, operands, workspace: allocate(0)?, memory })
    }

    pub fn stream(&self) -> &'a CudaStream {
        self.autotuner.stream
    }

    /// It has then run once, so its library has done the lazy loading that a capture would forbid.
    pub fn first_that_works(&mut self, candidates: impl IntoIterator<Item = Built>) -> Built {
        let mut failure = no_algorithm(self.kernel);
        for candidate in candidates {
            match candidate.and_then(|routine| self.run(routine.as_ref()).map(|()| routine)) {
                Ok(routine) => return self.stream().synchronize().map(|()| routine),
                Err(error) => failure = error,
            }
        }
        Err(failure)
    }

    /// Queues one run of a candidate for this kernel.
    pub fn run(&mut self, routine: &dyn Routine) -> Result<()> {
        self.reserve(routine.workspace_bytes())?;
        let launch = LaunchContext {
            stream: self.stream(),
            workspace: &self.workspace,
            operands: &self.operands,
        };
        // SAFETY: the operands were sized for this kernel, and the workspace for this routine.
        unsafe { routine.launch(launch) }
    }

    pub fn fill_inputs(&mut self, noise: Noise) -> Result<()> {
        // Scaling the second factor keeps results near one, where no activation is saturated.
        let terms = self.kernel.operations() / (2 * self.kernel.outputs[0].elements());
        let halvings = terms.max(1).ilog2() as usize / 2;
        self.kernel.inputs.iter().enumerate().try_for_each(|(input, view)| {
            let settings = [(noise == Noise::Coarse).into(), if input == 1 { halvings } else { 0 }];
            self.launch("fill", input, view, settings)
        })?;
        // As limits, noise would hide nearly every key, and leave nothing to time.
        if let Operation::FlashAttention(attention) = self.kernel.operation
            && let [Some(limits), ..] = attention.lists()
        {
            let end = |input| self.kernel.inputs[..input].iter().map(room).sum();
            self.memory.fill(end(limits)..end(limits + 1), f32::MAX.to_bits(), self.stream())?;
        }
        Ok(())
    }

    /// What one run writes to each output. It finds nothing that an earlier run has left.
    pub fn sketch_run(&mut self, routine: &dyn Routine) -> Result<Vec<Sketch>> {
        let (Kernel { inputs, outputs, .. }, stream) = (self.kernel, self.stream());
        let mut rows = [[0f64; BUCKETS]; 3];
        self.reserve(routine.workspace_bytes().max(size_of_val(&rows)))?;
        self.workspace.fill(0..routine.workspace_bytes(), POISON, stream)?;
        self.memory.fill(inputs.iter().map(room).sum()..self.memory.bytes, POISON, stream)?;
        self.run(routine)?;

        let sketch = |(view, operand): (&View, usize)| {
            self.workspace.fill(0..size_of_val(&rows), 0, stream)?;
            self.launch("sketch", operand, view, [0; 2])?;
            // SAFETY: the workspace holds the rows, and the copy ends before they are read.
            unsafe {
                memcpy_dtoh_async(rows.as_flattened_mut(), self.workspace.start, stream.raw())
            }?;
            stream.synchronize()?;
            let [written, not_finite] = [1, 2].map(|row| rows[row].iter().sum::<f64>() as usize);
            let stored = view.shape.iter().zip(&view.strides).filter(|&(_, &stride)| stride != 0);
            let elements = stored.map(|(length, _)| length).product();
            Ok(Sketch { sums: rows[0].into(), elements, written, not_finite })
        };
        outputs.iter().zip(inputs.len()..).map(sketch).collect()
    }

    fn reserve(&mut self, workspace_bytes: usize) -> Result<()> {
        if workspace_bytes > self.workspace.bytes {
            self.workspace = self.autotuner.allocator.allocate(workspace_bytes)?;
        }
        Ok(())
    }

    /// Queues a function of `buffers.cu` on one operand, whose number is the seed.
    fn launch(
        &mut self,
        function: &'static str,
        operand: usize,
        view: &View,
        settings: [usize; 2],
    ) -> Result<()> {
        let count = view.byte_range().len() / view.dtype.size();
        let routine = self.autotuner.compiled(&LaunchSpec {
            source: SOURCE.clone(),
            passes: vec![Pass::linear(function, count.min(MOST_THREADS))],
            operands: vec![operand],
            numbers: [&[count, type_letter(view.dtype) as usize, operand][..], &settings].concat(),
            workspace_bytes: 0,
        })?;
        self.run(routine.as_ref())
    }
}

fn room(view: &View) -> usize {
    view.byte_range().end.next_multiple_of(ALIGNMENT)
}
