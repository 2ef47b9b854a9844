//! What training needs beside a model: losses, optimisers, learners that keep several ranks in
//! step, an order for the data, and checkpoints.
//!
//! ```
//! use xrun_engine::{Axis, DType, Engine, Graph, Options, cpu::Cpu};
//! use xrun_nn::{Norm, Scope};
//! use xrun_train::{Gradients, Learner, Method, Optimiser, Share};
//!
//! let world = xrun_mpi::World::alone();
//! let graph = Graph::new();
//! let mut net = Scope::new(&graph, Norm::Frozen);
//! let miss = net.linear("line", graph.input("x", DType::F32, &[4, 1]), 1) - 1.0;
//! let gradients = Gradients::of("line", (miss * miss).sum(&[Axis::BATCH]), net.parameters());
//!
//! let (mut engine, options) = (Engine::new(Box::new(Cpu::new()), 0), Options::default());
//! let backward = engine.compile(&graph, &options)?;
//! let optimiser = Optimiser::Momentum { rate: 0.5, momentum: 0.9 };
//! let mut learner = Learner::new(&mut engine, gradients, optimiser, Method::AllReduce, &options)?;
//!
//! engine.run(backward)?;
//! learner.update(&mut engine, &world, Share { own: 4, all: 4 })?;
//! assert_eq!(engine.read::<f32>("line.bias")?, [1.0]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod checkpoint;
mod deprecated;
mod learner;
mod optimiser;
mod recipe;
mod shuffle;

pub use checkpoint::{Checkpoint, CheckpointError, Holder, State};
pub use deprecated::*;
pub use learner::{Gradients, Learner, LearnerError, LossScale, Method, Share};
pub use optimiser::{Optimiser, sgd};
pub use recipe::{Decay, Plateau, Recipe, Rule, Schedule};
pub use shuffle::Shuffle;
