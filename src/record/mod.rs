//! The stored format: what run folders and `--format json` hold.
//!
//! Every later release must read these types, and the few of `manifest` that they embed, as they
//! were written.

mod attempts;
mod case;
mod flat;
mod journal;
mod load;
mod ratio;
mod run;

pub use attempts::*;
pub use case::*;
pub use journal::*;
pub use load::Load;
pub use ratio::*;
pub use run::*;
