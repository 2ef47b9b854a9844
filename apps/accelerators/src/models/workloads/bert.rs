//! BERT's pre-training on pairs of sentences. Each sentence repeats a few words, which are drawn by
//! Zipf's law; a second sentence that follows the first has the same ones.

use anyhow::{Result, ensure};
use xrun_cli::Precision;
use xrun_engine::{Axis, Random, Tensor};
use xrun_models::{BertConfig, BertInput, BertLogits, bert_pretraining};
use xrun_nn::{Exempt, Optimiser, RateDecay, RateSchedule, Scope, pretraining_loss};

use super::{Column, Defaults, Length, Part, Sizes, Values, Workload, draws};

const HEAD_WIDTH: usize = 64;
const MOST_TOKENS: usize = 512;
/// The token that hides a word in generated texts.
const MASK: f32 = 0.0;

pub struct Bert {
    config: BertConfig,
    tokens: usize,
}

impl Bert {
    pub fn new(sizes: Sizes) -> Result<Bert> {
        let (width, vocabulary) = (sizes.width.unwrap_or(1024), sizes.classes.unwrap_or(30522));
        ensure!(width % HEAD_WIDTH == 0, "bert's --width must be a multiple of {HEAD_WIDTH}");
        let config =
            BertConfig::sized(vocabulary, sizes.layers.unwrap_or(24), width, width / HEAD_WIDTH);
        Ok(Bert { config, tokens: sizes.side.unwrap_or(128) })
    }

    /// 15% of the tokens, which is 20 of 128.
    fn predictions(&self) -> usize {
        (self.tokens * 15).div_ceil(100)
    }

    fn logits<'g>(
        &self,
        net: &mut Scope<'g>,
        batch: &[Tensor<'g>],
        dropout: f32,
    ) -> BertLogits<'g> {
        let [tokens, mask, segments, positions] = [0, 1, 2, 3].map(|column| batch[column]);
        let [texts, length] = [Axis::BATCH, Axis(1)].map(|axis| tokens.length(axis));
        let starts = tokens.graph().count_to(texts).reshape(&[texts, 1]) * length as f32;
        let masked = (positions + starts).reshape(&[positions.elements()]);
        let lengths = mask.sum(&[Axis(1)]).clamp(1.0, f32::INFINITY);
        let input = BertInput { tokens, lengths, masked };
        bert_pretraining(net, &self.config, input, segments, dropout)
    }

    fn topic(&self, random: &mut Random) -> [f32; 8] {
        [(); 8].map(|()| ((self.config.vocab_size - 1) as f32).powf(random.uniform()).floor())
    }
}

impl Workload for Bert {
    fn defaults(&self) -> Defaults {
        Defaults { precision: Precision::F16, batch: 60, samples: 8192, streams: 1 }
    }

    fn columns(&self) -> Vec<Column> {
        let tokens = [Length::Named("tokens", self.tokens)];
        let predictions = [Length::Named("predictions", self.predictions())];
        let words = Values::Classes(self.config.vocab_size);
        vec![
            Column::new("input_ids", &tokens, words),
            Column::new("input_mask", &tokens, Values::Mask),
            Column::new("segment_ids", &tokens, Values::Flags),
            Column::new("masked_lm_positions", &predictions, Values::Places("tokens")),
            Column::new("masked_lm_ids", &predictions, words),
            Column::new("masked_lm_weights", &predictions, Values::Fractions),
            Column::new("next_sentence_labels", &[], Values::Flags),
        ]
    }

    fn inputs(&self) -> usize {
        4
    }

    fn check(&self, columns: &[Column]) -> Result<()> {
        let tokens = columns[0].width();
        ensure!(tokens <= MOST_TOKENS, "`input_ids` has {tokens} tokens; bert takes {MOST_TOKENS}");
        Ok(())
    }

    fn generate(&self, rows: usize, part: Part, seed: u64) -> Vec<Vec<f32>> {
        let mut random = draws(part, seed);
        let [mut ids, mut segments, mut positions, mut words, mut labels] =
            [const { Vec::new() }; 5];
        let stretch = self.tokens / self.predictions();
        for _ in 0..rows {
            let (first, label) = (self.topic(&mut random), random.below(2));
            let topics = [first, if label == 0 { first } else { self.topic(&mut random) }];
            let start = ids.len();
            for segment in (0..self.tokens).map(|place| 2 * place / self.tokens) {
                ids.push(topics[segment][random.below(first.len())]);
                segments.push(segment as f32);
            }
            for prediction in 0..self.predictions() {
                let place = prediction * stretch + random.below(stretch);
                positions.push(place as f32);
                words.push(std::mem::replace(&mut ids[start + place], MASK));
            }
            labels.push(label as f32);
        }
        let (mask, weights) = (vec![1.0; ids.len()], vec![1.0; words.len()]);
        vec![ids, mask, segments, positions, words, weights, labels]
    }

    fn predict<'g>(&self, net: &mut Scope<'g>, batch: &[Tensor<'g>]) -> Vec<Tensor<'g>> {
        let logits = self.logits(net, batch, 0.0);
        vec![logits.words, logits.next_sentence]
    }

    fn loss<'g>(&self, net: &mut Scope<'g>, batch: &[Tensor<'g>]) -> Tensor<'g> {
        let logits = self.logits(net, batch, 0.1);
        pretraining_loss([logits.words, batch[4]], batch[5], [logits.next_sentence, batch[6]])
    }

    /// In NVIDIA's whole first phase, the warm-up is 2133 steps of 7508.
    fn optimiser(&self, _: usize) -> (Optimiser, RateSchedule) {
        let (warm_up, decay) = (2133.0 / 7508.0, RateDecay::Linear);
        let schedule = RateSchedule { warm_up, decay, ..RateSchedule::constant(7.5e-4) };
        (Optimiser::LAMB.weight_decay(0.01, Exempt::NormsAndBiases), schedule)
    }
}
