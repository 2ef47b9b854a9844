//! Networks, each a plain function that adds layers to an [`xrun_nn::Scope`].

mod bert;
mod bert_pretraining;
mod braggnn;
mod convnet;
mod densenet;
mod deprecated;
pub mod diffusion;
mod gan;
mod gpt2;
mod language_model;
mod mobilenet_v3;
mod resnet;
mod sizes;
mod speech_lstm;
mod translator;
mod unet;
mod uno;

pub use bert::{BertConfig, BertInput, bert, bert_name};
pub use bert_pretraining::{BertLogits, bert_pretraining};
pub use braggnn::braggnn;
pub use convnet::{ConvnetSize, convnet};
pub use densenet::densenet;
pub use deprecated::*;
pub use gan::{discriminator, generator};
pub use gpt2::{Gpt2Config, gpt2, gpt2_name};
pub use language_model::language_model;
pub use mobilenet_v3::mobilenet_v3;
pub use resnet::{resnet_name, resnet18, resnet50};
pub use speech_lstm::speech_lstm;
pub use translator::translator;
pub use unet::unet;
pub use uno::uno;
