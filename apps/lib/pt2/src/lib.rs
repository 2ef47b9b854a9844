//! Reads the `.pt2` files of `torch.export.save`, with no Python and no unpickling.
//!
//! ```no_run
//! let export = xrun_pt2::Export::open("model.pt2")?;
//! for node in export.nodes() {
//!     println!("{} in {}", node.target, node.module);
//! }
//! # Ok::<(), xrun_pt2::Error>(())
//! ```

mod archive;
mod array;
mod error;
mod export;
mod graph;
mod payload;
mod pytree;
mod scalar_type;
mod schema;

pub use array::Array;
pub use error::Error;
pub use export::{Export, Named, Role, Stored};
pub use graph::{Argument, Kind, Node, TensorId, TensorMeta};
pub use scalar_type::ScalarType;
