//! Runs plans on a device, over a store of variables that they share.

mod bindings;
mod element;
mod measure;
mod rounded;
mod search;
mod store;

use std::collections::HashSet;
use std::sync::Arc;

use bytesize::ByteSize;
use half::{bf16, f16};

use crate::device::{Address, Buffer, Command, DType, Device, DeviceError, Recording};
use crate::graph::{Graph, GraphError};
use crate::kernel::{Math, Recurrence};
use crate::lower::{self, Program, Storage};
use crate::plan::{Order, Plan, PlanError, Summary};
use crate::rewrite::{self, Rewrites};
use bindings::{Bindings, rebased};
pub use element::Element;
pub use measure::{Ceilings, KernelSpan};
use rounded::RoundedCopies;
use store::Store;

/// Why a step could not be compiled or run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The graph is wrong.
    #[error(transparent)]
    Graph(#[from] GraphError),
    /// The plan failed its proof.
    #[error("the engine made an unsafe plan: {0}")]
    Plan(#[from] PlanError),
    /// The device failed.
    #[error(transparent)]
    Device(#[from] DeviceError),
    /// A variable is unknown, or is not of the type and size it was used with.
    #[error("variable `{0}` {1}")]
    Variable(String, String),
}

type Result<T> = std::result::Result<T, Error>;

/// How a graph becomes a step. None of it changes what is computed, beyond rounding.
#[derive(Clone, Debug)]
pub struct Options {
    /// The optimisations to apply.
    pub rewrites: Rewrites,
    /// What matmuls and convolutions may trade for speed.
    pub math: Math,
    /// How kernels are arranged.
    pub order: Order,
    /// Whether the step is captured and replayed, as a CUDA graph, rather than launched kernel by kernel.
    pub replay: bool,
}

impl Default for Options {
    fn default() -> Options {
        let (math, order) = Default::default();
        Options { rewrites: Rewrites::ALL, math, order, replay: false }
    }
}

/// A compiled graph, to be run by the engine that compiled it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StepId(usize);

/// A device, the variables on it, and the steps that work on them.
pub struct Engine {
    device: Box<dyn Device>,
    store: Store,
    rounded: RoundedCopies,
    steps: Vec<Loaded>,
    /// The step that has deferred work and not yet done it.
    unfinished: Option<StepId>,
}

/// A plan with its memory and kernels on the device.
struct Loaded {
    prologue: Vec<Command>,
    body: Vec<Command>,
    recording: Option<Recording>,
    flush: Vec<Command>,
    /// The buffers that deferred work uses.
    flush_uses: HashSet<Buffer>,
    /// The buffers of all its variables, and of those that it writes.
    variables: HashSet<Buffer>,
    assigned: HashSet<Buffer>,
    plan: Plan,
}

impl Engine {
    /// An engine with no variables yet. The seed decides their random first values.
    pub fn new(device: Box<dyn Device>, seed: u64) -> Engine {
        let (store, rounded) = (Store::new(seed), RoundedCopies::default());
        Engine { device, store, rounded, steps: Vec::new(), unfinished: None }
    }

    /// The device that it runs on.
    pub fn device(&self) -> &dyn Device {
        self.device.as_ref()
    }

    /// Compiles a graph, and creates those of its variables that no earlier graph had.
    pub fn compile(&mut self, graph: &Graph, options: &Options) -> Result<StepId> {
        // A recurrence's kernel rounds to TF32, which is no coarser than 16 bits.
        let may_round = options.math.tf32 || graph.ir.borrow().half.is_some();
        let program = program(graph, options, &|sizes| may_round && self.device.runs_whole(sizes))?;
        let mut plan = match &options.order {
            Order::Usual | Order::Profiled { .. } => Plan::usual(program)?,
            Order::TwoStreams { put_off: deferred } => Plan::two_streams(program, deferred)?,
        };
        self.check_room(&plan)?;
        let bindings = self.prepare(&plan.program)?;
        if let Order::Profiled { memory_cap } = options.order {
            plan = self.profiled_plan(plan, &bindings, memory_cap, options.math)?;
        }
        self.load(plan, &bindings, options.replay)
    }

    /// What became of a compiled graph.
    pub fn summary(&self, id: StepId) -> Summary {
        self.steps[id.0].plan.summary()
    }

    /// How many of a step's kernels run on tensor cores in the engine's own code.
    pub fn own_tensor_core_kernels(&self, id: StepId) -> usize {
        let launches = self.steps[id.0].body.iter().filter_map(Command::launch);
        launches.filter(|launch| self.device.is_own_tensor_core_kernel(launch.kernel)).count()
    }

    /// Starts one step. Reading a variable, or [`Engine::synchronize`], waits for it.
    pub fn run(&mut self, id: StepId) -> Result<()> {
        let continues = self.before(id)?;
        let step = &self.steps[id.0];
        match step.recording {
            _ if !continues && !step.flush.is_empty() => self.device.submit(&step.prologue)?,
            Some(recording) => self.device.replay(recording)?,
            None => self.device.submit(&step.body)?,
        }
        self.after(id);
        Ok(())
    }

    /// Waits for the steps started so far, apart from work that they deferred to the next one.
    pub fn synchronize(&mut self) -> Result<()> {
        Ok(self.device.synchronize()?)
    }

    /// Waits for the steps started so far, and does the work that they deferred.
    pub fn finish(&mut self) -> Result<()> {
        self.flush()?;
        self.synchronize()
    }

    /// A variable's elements after the steps started so far.
    pub fn read<T: Element>(&mut self, name: &str) -> Result<Vec<T>> {
        let (address, count) = self.settle(name, T::DTYPE)?;
        let mut values = vec![T::zeroed(); count];
        self.device.read(address, bytemuck::cast_slice_mut(&mut values))?;
        Ok(values)
    }

    /// Sets a variable's elements for the steps to come.
    pub fn write<T: Element>(&mut self, name: &str, values: &[T]) -> Result<()> {
        self.write_bytes(name, T::DTYPE, bytemuck::cast_slice(values))
    }

    /// [`Engine::read`] for a variable of any type, whose elements are converted.
    pub fn read_floats(&mut self, name: &str) -> Result<Vec<f32>> {
        Ok(match self.store.dtype(name)? {
            DType::F32 => self.read(name)?,
            DType::I32 => self.read::<i32>(name)?.into_iter().map(|value| value as f32).collect(),
            DType::U8 => self.read::<u8>(name)?.into_iter().map(f32::from).collect(),
            DType::F16 => self.read::<f16>(name)?.into_iter().map(f32::from).collect(),
            DType::Bf16 => self.read::<bf16>(name)?.into_iter().map(f32::from).collect(),
        })
    }

    /// [`Engine::write`] for a variable of any type, to which the values are rounded.
    pub fn write_floats(&mut self, name: &str, values: &[f32]) -> Result<()> {
        let dtype = self.store.dtype(name)?;
        self.write_bytes(name, dtype, &element::encode(dtype, values))
    }

    fn write_bytes(&mut self, name: &str, dtype: DType, bytes: &[u8]) -> Result<()> {
        let ((address, count), given) = (self.settle(name, dtype)?, bytes.len() / dtype.size());
        if given != count {
            return Err(Error::Variable(name.into(), format!("has {count} elements, not {given}")));
        }
        self.rounded.after_write(address.buffer);
        Ok(self.device.write(address, bytes)?)
    }

    /// How many elements a variable has.
    pub fn length<T: Element>(&self, name: &str) -> Result<usize> {
        Ok(self.store.find(name, T::DTYPE)?.1)
    }

    /// Starts to set `to` to the sum of `from` over all [joined](Device::is_joined) devices. They may
    /// be one variable.
    pub fn all_reduce(&mut self, from: &str, to: &str) -> Result<()> {
        let ((source, count), (target, room)) =
            (self.settle(from, DType::F32)?, self.settle(to, DType::F32)?);
        if count != room {
            return Err(Error::Variable(to.into(), format!("has {room} elements, not {count}")));
        }
        self.rounded.after_write(target.buffer);
        Ok(self.device.all_reduce(source, target, count)?)
    }

    /// Finishes any deferred work on a variable, and gives its address and length.
    fn settle(&mut self, name: &str, dtype: DType) -> Result<(Address, usize)> {
        let (buffer, count) = self.store.find(name, dtype)?;
        if self.unfinished.is_some_and(|id| self.steps[id.0].flush_uses.contains(&buffer)) {
            self.flush()?;
        }
        Ok((Address { buffer, offset: 0 }, count))
    }

    /// Does what a step must wait for, and says whether it has deferred work of its own to go on with.
    fn before(&mut self, id: StepId) -> Result<bool> {
        let casts = self.rounded.take_due(&self.steps[id.0].variables);
        self.cast(&casts)?;
        if self.unfinished == Some(id) { Ok(true) } else { self.flush().map(|()| false) }
    }

    fn after(&mut self, id: StepId) {
        self.rounded.after_step(&self.steps[id.0].assigned);
        self.unfinished = Some(id);
    }

    /// Deferred work may yet change the weights that are to be cast.
    fn cast(&mut self, casts: &[Command]) -> Result<()> {
        if casts.is_empty() {
            return Ok(());
        }
        self.flush()?;
        Ok(self.device.submit(casts)?)
    }

    fn flush(&mut self) -> Result<()> {
        let Some(id) = self.unfinished.take() else { return Ok(()) };
        Ok(self.device.submit(&self.steps[id.0].flush)?)
    }

    pub(crate) fn prepare(&mut self, program: &Program) -> Result<Bindings> {
        let kernels: Vec<_> = program.tasks.iter().map(|task| rebased(&task.kernel)).collect();
        // Tuning borrows memory, so it goes first, while there is most to spare.
        let kernels = self.device.prepare_kernels(&kernels)?;
        let provide = |variable: &Arc<_>| self.store.provide(self.device.as_mut(), variable);
        let variables: Vec<_> = program.variables.iter().map(provide).collect::<Result<_>>()?;
        self.rounded.add(self.device.as_mut(), program, &variables)?;
        // The search for an order should time real weights.
        let casts = self.rounded.take_due(&variables.iter().copied().collect());
        self.cast(&casts)?;
        Ok(Bindings { kernels, variables })
    }

    pub(crate) fn load(&mut self, plan: Plan, bindings: &Bindings, replay: bool) -> Result<StepId> {
        let arena = self.device.allocate(plan.arena.bytes)?;
        let [prologue, body, flush] = [&plan.prologue, &plan.body, &plan.flush]
            .map(|commands| bindings.bind(&plan, commands, arena));
        // Once here, so that a back end need not check at every launch that operands are apart.
        let tasks = plan.body.iter().filter_map(Command::launch);
        for (&task, launch) in tasks.zip(body.iter().filter_map(Command::launch)) {
            rebased(&plan.program.tasks[task].kernel).check_arguments(&launch.arguments)?;
        }
        let deferred = flush.iter().filter_map(Command::launch);
        let flush_uses =
            deferred.flat_map(|launch| &launch.arguments).map(|address| address.buffer).collect();
        let recording = replay.then(|| self.device.capture(&body)).transpose()?;
        let buffer = |&storage: &Storage| match storage {
            Storage::Variable(index) => Some(bindings.variables[index]),
            Storage::Temporary(_) => None,
        };
        let outputs = plan.program.tasks.iter().flat_map(|task| task.outputs());
        let (variables, assigned) =
            (bindings.variables.iter().copied().collect(), outputs.filter_map(buffer).collect());
        self.steps.push(Loaded {
            prologue,
            body,
            recording,
            flush,
            flush_uses,
            variables,
            assigned,
            plan,
        });
        Ok(StepId(self.steps.len() - 1))
    }

    /// Refuses a plan that cannot fit before any time or memory is spent on it.
    fn check_room(&mut self, plan: &Plan) -> Result<()> {
        let variables = self.store.missing_bytes(&plan.program.variables);
        let [needed, free] =
            [variables.saturating_add(plan.arena.bytes), self.device.free_memory()?]
                .map(|bytes| ByteSize(bytes as u64));
        if needed > free { Err(DeviceError::OutOfMemory { needed, free }.into()) } else { Ok(()) }
    }
}

pub(crate) fn program(
    graph: &Graph,
    options: &Options,
    runs_whole: &dyn Fn(Recurrence) -> bool,
) -> Result<Program> {
    let ir = rewrite::prepare(graph, options.rewrites, options.math, runs_whole)?;
    Ok(lower::lower(&ir, options.rewrites, options.math))
}
