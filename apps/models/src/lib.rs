//! Networks, each a plain function that adds to a graph.
//!
//! Weights are named as PyTorch would name them. Those of a convolution are stored channels-last,
//! as `[outputs, size, size, inputs]`.

mod densenet;
mod lstm;
mod mobilenet_v3;
mod scope;

pub use densenet::densenet;
pub use mobilenet_v3::mobilenet_v3;
pub use scope::{Norm, Parameter, Scope};
