//! Greedy generation with GPT-2. Each token is chosen on the device, so the host seldom waits for it.

use anyhow::{Result, anyhow, ensure};
use xrun_cli::say;
use xrun_engine::{Axis, DType, Engine, Graph, Init, StepId, Tensor};
use xrun_models::{Gpt2Config, gpt2, gpt2_name};
use xrun_nn::Scope;

use crate::benchmark::{Benchmark, Common};
use crate::source::Source;

const MODEL: &str = "openai-community/gpt2";
const PROMPT: &str = "prompt";
/// The tokens generated, each at its position in the text.
const TEXT: &str = "text";
/// The host looks for the end of the text after so many tokens.
const TOKENS_BETWEEN_LOOKS: usize = 32;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    common: Common,
    /// The text to continue
    #[arg(long, default_value = "Hello, I'm a language model,", allow_hyphen_values = true)]
    prompt: String,
    /// The most tokens in all, the prompt's included
    #[arg(long, default_value_t = 20)]
    max_length: usize,
}

struct Generator {
    /// Reads the prompt and chooses the first token.
    prefill: StepId,
    /// Reads the latest token and chooses the next.
    decode: StepId,
    prompt: Vec<u32>,
    batch: usize,
    length: usize,
    end: Option<u32>,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let source = Source::new(arguments.common.model_path.as_deref(), MODEL)?;
    let config: Gpt2Config = source.config("gpt2")?;
    let tokenizer = source.tokenizer("tokenizer.json")?;
    let encoding = tokenizer.encode(&*arguments.prompt, true).map_err(|error| anyhow!(error))?;
    let start = config.bos_token_id.filter(|_| encoding.is_empty());
    let prompt = [start.as_slice(), encoding.get_ids()].concat();
    let (batch, length) = (arguments.common.batch, arguments.max_length);
    check_lengths(prompt.len(), length, config.n_positions)?;
    source.check_tokens(&prompt, config.vocab_size)?;

    let (first, later) = (Graph::new(), Graph::new());
    let tokens = first.input(PROMPT, DType::I32, &[batch, prompt.len()]);
    let net = step(&config, state(&first, batch), [tokens, first.count_to(prompt.len())], length);
    let latest = state(&later, batch);
    step(&config, latest, latest, length);
    source.check_graph(&first)?;
    let weights = source.weights("model", gpt2_name)?;
    weights.check(&net)?;

    let mut bench = Benchmark::start(&arguments.common, 0)?;
    let (prefill, decode) = (bench.compile(&first)?, bench.compile(&later)?);
    weights.load(&net, &mut bench.engine)?;
    let generator = Generator { prefill, decode, prompt, batch, length, end: config.eos_token_id };
    let rows = bench.time(|engine| generator.generate(engine))?;

    source.check_choices(rows.concat(), config.vocab_size)?;
    let texts: Result<Vec<_>, _> = rows.iter().map(|row| tokenizer.decode(row, true)).collect();
    say(serde_json::to_string(&texts.map_err(|error| anyhow!(error))?)?)
}

fn check_lengths(prompt: usize, wanted: usize, most: usize) -> Result<()> {
    ensure!(prompt > 0, "the prompt is empty, and the model has no token to start a text with");
    ensure!(
        prompt < most,
        "the prompt has {prompt} tokens, and the model's {most} must leave room for one more; shorten it"
    );
    ensure!(wanted <= most, "--max-length {wanted} is past the model's limit of {most} tokens");
    ensure!(
        prompt < wanted,
        "the prompt has {prompt} tokens, so --max-length must be more than that, not {wanted}"
    );
    Ok(())
}

/// The latest token of each row, and its position.
fn state(graph: &Graph, batch: usize) -> [Tensor<'_>; 2] {
    [("latest", &[batch, 1][..]), ("position", &[1])]
        .map(|(name, shape)| graph.variable(name, shape, Init::Fill(0.0)))
}

/// Runs the model on tokens at their positions, and appends the likeliest next one to the text.
fn step<'g>(
    config: &Gpt2Config,
    [latest, position]: [Tensor<'g>; 2],
    input @ [tokens, positions]: [Tensor<'g>; 2],
    length: usize,
) -> Scope<'g> {
    let (graph, batch, count) = (tokens.graph(), tokens.length(Axis::BATCH), positions.elements());
    let mut net = Scope::pretrained(graph);
    let chosen = gpt2(&mut net, config, input, length).argmax();
    let next = positions.narrow(Axis(0), count - 1..count) + 1.0;
    let text = graph.variable(TEXT, &[batch, length, 1], Init::Fill(0.0));
    text.scatter(next, chosen.reshape(&[batch, 1, 1]));
    latest.assign(chosen);
    position.assign(next);
    net
}

impl Generator {
    /// The tokens of each row, up to the end of its text.
    fn generate(&self, engine: &mut Engine) -> Result<Vec<Vec<u32>>> {
        let prompt: Vec<i32> = self.prompt.iter().map(|token| token.cast_signed()).collect();
        engine.write(PROMPT, &prompt.repeat(self.batch))?;
        engine.run(self.prefill)?;
        let mut known = prompt.len() + 1;
        loop {
            let wanted = self.length.min(known + TOKENS_BETWEEN_LOOKS);
            (known..wanted).try_for_each(|_| engine.run(self.decode))?;
            known = wanted;
            let row = |text: &[f32]| {
                let new = text[prompt.len()..known].iter().map(|&token| token as u32);
                let new = new.take_while(|&token| Some(token) != self.end);
                self.prompt.iter().copied().chain(new).collect()
            };
            let rows: Vec<Vec<u32>> = engine.read(TEXT)?.chunks(self.length).map(row).collect();
            if known == self.length || rows.iter().all(|row| row.len() < known) {
                return Ok(rows);
            }
        }
    }
}
