//! Networks, each a plain function that adds to a graph.
//!
//! Weights are named as PyTorch would name them. Those of a convolution are stored channels-last,
//! as `[outputs, size, size, inputs]`.

mod bert;
mod bert_pretraining;
mod braggnn;
mod convnet;
mod densenet;
mod destination;
pub mod diffusion;
mod gan;
mod gpt2;
mod language_model;
mod lstm;
mod mobilenet_v3;
mod resnet;
mod scope;
mod sizes;
mod speech_lstm;
mod start;
mod transformer;
mod translator;
mod unet;
mod uno;
mod weights;

pub use bert::{BertConfig, BertInput, bert, bert_name};
pub use bert_pretraining::{BertGuesses, bert_pretraining};
pub use braggnn::braggnn;
pub use convnet::{ConvnetSize, convnet};
pub use densenet::densenet;
pub use destination::Destination;
pub use gan::{discriminator, generator};
pub use gpt2::{Gpt2Config, gpt2, gpt2_name};
pub use language_model::language_model;
pub use mobilenet_v3::mobilenet_v3;
pub use resnet::{resnet_name, resnet18, resnet50};
pub use scope::{Norm, Parameter, Scope};
pub use speech_lstm::speech_lstm;
pub use transformer::Activation;
pub use translator::translator;
pub use unet::unet;
pub use uno::uno;
pub use weights::{Weights, WeightsError};
