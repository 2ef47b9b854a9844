//! Networks, each a plain function that adds to a graph.
//!
//! Weights are named as PyTorch would name them. Those of a convolution are stored channels-last,
//! as `[outputs, size, size, inputs]`.

mod convnet;
mod densenet;
mod gan;
mod language_model;
mod lstm;
mod mobilenet_v3;
mod scope;
mod speech_lstm;
mod translator;

pub use convnet::{ConvnetSize, convnet};
pub use densenet::densenet;
pub use gan::{discriminator, generator};
pub use language_model::language_model;
pub use mobilenet_v3::mobilenet_v3;
pub use scope::{Norm, Parameter, Scope};
pub use speech_lstm::speech_lstm;
pub use translator::translator;
