//! A small compiler and runtime for one step of training or inference, on a CPU or a CUDA GPU.
//!
//! A model builds a [`Graph`]. An [`Engine`] takes its gradients, fuses it into kernels, plans
//! their memory and streams, and runs the result on a [`device::Device`].
//!
//! ```
//! use xrun_engine::{Axis, Engine, Graph, Init, Options, cpu::Cpu};
//!
//! let graph = Graph::new();
//! let x = graph.variable("x", &[2], Init::Values(vec![3.0, -1.0]));
//! let loss = (x * x).sum(&[Axis(0)]);
//! x.assign(x - loss.gradient(x) * 0.25);
//!
//! let mut engine = Engine::new(Box::new(Cpu::new()), 0);
//! let step = engine.compile(&graph, &Options::default())?;
//! engine.run(step)?;
//! assert_eq!(engine.read::<f32>("x")?, [1.5, -0.5]);
//! # Ok::<(), xrun_engine::Error>(())
//! ```

// A wildcard arm would give a new op, type or step a silent default.
#![deny(clippy::wildcard_enum_match_arm)]

pub mod cpu;
pub mod cuda;
mod deprecated;
pub mod device;
mod graph;
pub mod kernel;
mod lower;
mod ops;
mod plan;
mod random;
mod rewrite;
mod runtime;

#[allow(deprecated)]
pub use deprecated::Span;
pub use device::DType;
pub use graph::{Axis, Graph, GraphError, Init, Tensor};
pub use kernel::{Integer, Math, Sliding, Window};
pub use ops::{AttentionSettings, LstmState, LstmWeights, Resampling};
pub use plan::{Order, PlanError, Summary};
pub use random::Random;
pub use rewrite::Rewrites;
pub use runtime::{Ceilings, Element, Engine, Error, KernelSpan, Options, StepId};
