//! What training needs beside a model and its optimiser: learners that keep several ranks in step,
//! an order for the data, and checkpoints.
//!
//! ```
//! use xrun_engine::{Axis, DType, Engine, Graph, Options, cpu::Cpu};
//! use xrun_nn::{Norm, Optimiser, Scope};
//! use xrun_train::{BatchSize, Gradients, Learner, Method};
//!
//! let world = xrun_mpi::World::alone();
//! let graph = Graph::new();
//! let mut net = Scope::new(&graph, Norm::Frozen);
//! let miss = net.linear("line", graph.input("x", DType::F32, &[4, 1]), 1) - 1.0;
//! let gradients = Gradients::of("line", (miss * miss).sum(&[Axis::BATCH]), net.parameters());
//!
//! let (mut engine, options) = (Engine::new(Box::new(Cpu::new()), 0), Options::default());
//! let backward = engine.compile(&graph, &options)?;
//! let sgd = (Optimiser::momentum(0.9), 0.5);
//! let mut learner = Learner::on_host(&mut engine, gradients, sgd, Method::AllReduce, &options)?;
//!
//! engine.run(backward)?;
//! learner.update(&mut engine, &world, BatchSize { own: 4, all: 4 })?;
//! assert_eq!(engine.read::<f32>("line.bias")?, [1.0]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod checkpoint;
mod deprecated;
mod learner;
mod shuffle;

pub use checkpoint::{Checkpoint, CheckpointError, Replication, State};
#[allow(deprecated)]
pub use deprecated::*;
pub use learner::{BatchSize, Gradients, Learner, LearnerError, Method, UpdateConfig};
pub use shuffle::Shuffle;
