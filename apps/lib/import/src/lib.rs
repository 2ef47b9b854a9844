//! Builds a model that PyTorch has exported in a graph of the engine.
//!
//! ```no_run
//! use xrun_engine::{Engine, Graph, Options, cpu::Cpu};
//! use xrun_import::{Mode, Model};
//!
//! let (graph, export) = (Graph::new().simplified(), xrun_pt2::Export::open("model.pt2")?);
//! let model = Model::new(&graph, &export, Mode::Infer)?;
//! graph.output("logits", model.outputs()[0].tensor());
//!
//! let mut engine = Engine::new(Box::new(Cpu::new()), 0);
//! let step = engine.compile(&graph, &Options::default())?;
//! model.load(&mut engine)?;
//! model.inputs()[0].write_floats(&mut engine, &[0.5; 3 * 224 * 224])?;
//! engine.run(step)?;
//! println!("{:?}", engine.read::<f32>("logits")?);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! An export becomes a `program`, in which no op works in place. The `passes` bring that to a normal
//! form and fold its constants. Its `translation` then calls the table of `ops` on `value`s, which
//! keep track of how each tensor lies in memory.

mod choice;
mod error;
mod input;
mod magnitudes;
mod model;
mod ops;
mod passes;
mod program;
mod state;
mod translation;
mod value;
mod variables;

pub use choice::Choice;
pub use error::{Error, Refusals, some_of};
pub use input::Input;
pub use model::{Model, Output};
pub use state::StateTensor;

/// Most ops read integers as f32, which counts exactly this far.
const WHOLE_NUMBERS: usize = 1 << 24;

/// What a model is built for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mode {
    /// As it was exported, with parameters to train and buffers that each step updates.
    Train,
    /// As after `eval()`: norms use their running statistics, and nothing is dropped or changed.
    Infer,
}
