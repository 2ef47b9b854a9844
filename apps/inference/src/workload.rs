//! The four networks, at their full sizes.

use clap::ValueEnum;
use xrun_engine::{DType, Graph, Tensor};
use xrun_models::{language_model, translator};
use xrun_nn::{Parameter, Scope};

pub const TIME_STEPS: usize = 50;
const VOCABULARY: usize = 40_000;

#[derive(Clone, Copy, ValueEnum)]
pub enum Workload {
    /// Two layers of 8192 cells, each projected to 1024
    #[value(name = "wlm_bigLSTM")]
    BigLstm,
    /// One layer of 8192 cells, projected to 2048
    #[value(name = "wlm_anotherLSTM")]
    AnotherLstm,
    /// An encoder and a decoder of five layers of 1024, then scores for 40,000 words
    #[value(name = "nmt_l5")]
    Translator5,
    /// The same with three layers each
    #[value(name = "nmt_l3")]
    Translator3,
}

impl Workload {
    /// The names of its input sequences, and the width of each step of those.
    pub fn inputs(self) -> (&'static [&'static str], usize) {
        match self {
            Workload::BigLstm | Workload::AnotherLstm => (&["words"], 8192),
            Workload::Translator5 | Workload::Translator3 => (&["source", "target"], 1024),
        }
    }

    /// Its `[time, batch, width]` outputs.
    pub fn build<'g>(self, graph: &'g Graph, net: &mut Scope<'g>, batch: usize) -> Tensor<'g> {
        let (names, width) = self.inputs();
        let input =
            |index: usize| graph.input(names[index], DType::F32, &[TIME_STEPS, batch, width]);
        match self {
            Workload::BigLstm => language_model(net, input(0), 2, 8192, 1024),
            Workload::AnotherLstm => language_model(net, input(0), 1, 8192, 2048),
            Workload::Translator5 => translator(net, [input(0), input(1)], 5, VOCABULARY),
            Workload::Translator3 => translator(net, [input(0), input(1)], 3, VOCABULARY),
        }
    }
}

/// The bytes of a weight that one pass reads, if no cache holds it from one time step to the next.
pub fn bytes_read(parameter: &Parameter) -> usize {
    let is_recurrent = ["weight_hh", "weight_hr"].iter().any(|part| parameter.name.contains(part));
    parameter.tensor.elements() * size_of::<f32>() * if is_recurrent { TIME_STEPS } else { 1 }
}
