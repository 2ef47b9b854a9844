//! Fills in masked words with BERT.

use anyhow::{Context, Result, anyhow, ensure};

use tokenizers::{Encoding, Tokenizer};
use xrun_cli::say;
use xrun_engine::{Axis, DType, Graph, Init, Tensor};
use xrun_models::{BertConfig, BertInput, bert, bert_name};
use xrun_nn::Scope;

use crate::benchmark::{Benchmark, Common};
use crate::source::Source;

const MODEL: &str = "google-bert/bert-base-uncased";
const PROMPT: &str = "The primary [MASK] of the United States is English.";
const MASK: &str = "[MASK]";
/// A shorter text is padded to this many tokens.
const LEAST_LENGTH: usize = 20;
const TOKENS: &str = "tokens";
/// For each mask, the likeliest token and its probability.
const PREDICTIONS: &str = "predictions";

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    common: Common,
    /// A text with a [MASK] for each word to fill in
    #[arg(long, default_value = PROMPT, allow_hyphen_values = true)]
    prompt: String,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let source = Source::new(arguments.common.model_path.as_deref(), MODEL)?;
    let config: BertConfig = source.config("bert")?;
    let tokenizer = source.tokenizer("tokenizer.json")?;
    let encoding = tokenizer.encode(&*arguments.prompt, true).map_err(|error| anyhow!(error))?;
    let mask = tokenizer.token_to_id(MASK);
    let mask = mask.with_context(|| format!("the tokeniser of {source} has no {MASK}"))?;
    let masks: Vec<_> = (0..encoding.len()).filter(|&at| encoding.get_ids()[at] == mask).collect();
    let (count, most) = (encoding.len(), config.max_position_embeddings);
    ensure!(
        !masks.is_empty(),
        "the prompt has no {MASK}; put one, in capitals, where a word is missing"
    );
    ensure!(
        count <= most,
        "the prompt has {count} tokens, past the model's limit of {most}; shorten it"
    );
    source.check_tokens(encoding.get_ids(), config.vocab_size)?;

    let (batch, length) = (arguments.common.batch, count.max(LEAST_LENGTH).min(most));
    let graph = Graph::new();
    let places = (0..batch).flat_map(|row| masks.iter().map(move |at| (row * length + at) as f32));
    let input = BertInput {
        tokens: graph.input(TOKENS, DType::I32, &[batch, length]),
        lengths: graph.variable("lengths", &[batch, 1], Init::Fill(count as f32)),
        masked: graph.variable("masked", &[batch * masks.len()], Init::Values(places.collect())),
    };
    let mut net = Scope::pretrained(&graph);
    graph.output(PREDICTIONS, predict(bert(&mut net, &config, input)));
    source.check_graph(&graph)?;
    let weights = source.weights("model", bert_name)?;
    weights.check(&net)?;

    let mut bench = Benchmark::start(&arguments.common, 0)?;
    let step = bench.compile(&graph)?;
    weights.load(&net, &mut bench.engine)?;
    let mut tokens: Vec<_> = encoding.get_ids().iter().map(|token| token.cast_signed()).collect();
    tokens.resize(length, 0);
    let predictions = bench.time(|engine| {
        engine.write(TOKENS, &tokens.repeat(batch))?;
        engine.run(step)?;
        Ok(engine.read::<f32>(PREDICTIONS)?)
    })?;

    let chosen = predictions.iter().step_by(2).map(|&token| token as u32);
    source.check_choices(chosen, config.vocab_size)?;
    let rows: Vec<_> = predictions.as_chunks().0.chunks(masks.len()).collect();
    let chances: Vec<_> = rows[0].iter().map(|[_, chance]| format!("{chance:.6}")).collect();
    say(format_args!("Probability: {}", chances.join(", ")))?;
    let fill = |row| filled(&arguments.prompt, (&tokenizer, &encoding), &masks, row);
    say(serde_json::to_string(&Vec::from_iter(rows.into_iter().map(fill)))?)
}

fn predict(logits: Tensor) -> Tensor {
    let total = (logits - logits.detached_max(&[Axis::CHANNEL])).exp().sum(&[Axis::CHANNEL]);
    Tensor::concat(&[logits.argmax(), logits.graph().constant(1.0) / total], Axis::CHANNEL)
}

/// The prompt as it was typed, with a word in the place of each mask.
fn filled(
    prompt: &str,
    (tokenizer, encoding): (&Tokenizer, &Encoding),
    masks: &[usize],
    predictions: &[[f32; 2]],
) -> String {
    let mut text = prompt.to_owned();
    for (&at, &[token, _]) in masks.iter().zip(predictions).rev() {
        let (start, end) = encoding.get_offsets()[at];
        let word = tokenizer.id_to_token(token as u32).unwrap_or("[UNK]".into());
        // A piece that continues a word joins the one before it.
        match word.strip_prefix("##") {
            Some(piece) => text.replace_range(prompt[..start].trim_end().len()..end, piece),
            None => text.replace_range(start..end, &word),
        }
    }
    text
}
