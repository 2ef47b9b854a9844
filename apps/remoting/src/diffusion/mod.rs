//! Stable Diffusion v1, from a prompt to PNG files.

mod config;
mod image;
mod pipeline;
mod tensors;
mod tokens;

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use xrun_cli::say;
use xrun_models::diffusion::Pndm;

use crate::benchmark::Common;
use crate::source::Source;
use config::Configs;
use image::{LONGEST_SIDE, Size};
use pipeline::{Guidance, Pipeline, Request};
use tokens::ClipTokenizer;

const MODEL: &str = "CompVis/stable-diffusion-v1-4";
const PROMPT: &str = "a photo of an astronaut riding a horse on mars";

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    common: Common,
    /// What to draw
    #[arg(long, default_value = PROMPT, allow_hyphen_values = true)]
    prompt: String,
    /// Steps from noise to the image
    #[arg(long, default_value_t = 50)]
    steps: usize,
    /// How strongly the prompt steers; 1 or less turns guidance off
    #[arg(long, default_value_t = 7.5, allow_negative_numbers = true)]
    guidance: f32,
    /// A side in pixels, or WIDTHxHEIGHT [default: the model's, 512 for v1]
    #[arg(long)]
    size: Option<Size>,
    /// Decides the starting noise
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// The folder for image-0.png, image-1.png and so on
    #[arg(long, value_name = "DIR", default_value = ".")]
    output: PathBuf,
    /// Start from the tensor `noise` of this safetensors file
    #[arg(long, value_name = "FILE", conflicts_with = "seed")]
    noise: Option<PathBuf>,
    /// Write the noise, the last latents and the unrounded pixels to this safetensors file
    #[arg(long, value_name = "FILE")]
    tensors: Option<PathBuf>,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let source = Source::new(arguments.common.model_path.as_deref(), MODEL)?;
    let configs = Configs::read(&source)?;
    let size = arguments.size(&configs)?;
    let request = arguments.request(&source, &configs, size)?;
    let given = arguments.noise.as_ref().map(|path| tensors::read_noise(path, request.shape));
    let given = given.transpose()?;
    arguments.make_folders()?;

    let (pipeline, mut bench) = Pipeline::load(&source, &configs, &request, &arguments.common)?;
    let noise = given
        .unwrap_or_else(|| tensors::seeded_noise(arguments.seed, request.shape.iter().product()));
    let pixels = bench.time(|engine| pipeline.draw(engine, &noise))?;
    let latents = bench.engine.read::<f32>(pipeline::LATENTS)?;
    ensure!(
        latents.iter().chain(&pixels).all(|value| value.is_finite()),
        "the image is not finite; the noise holds NaN, the weights are damaged, or --guidance is far too high"
    );

    let mut digests = Vec::new();
    for (index, pixels) in pixels.chunks(size.width * size.height * 3).enumerate() {
        let path = arguments.output.join(format!("image-{index}.png"));
        digests.push(image::save(&path, size, pixels)?);
        say(format_args!("Wrote {}", path.display()))?;
    }
    if let Some(path) = &arguments.tensors {
        let all = [
            (tensors::NOISE, request.shape, &noise[..]),
            ("latents", request.shape, &latents),
            ("pixels", [request.shape[0], size.height, size.width, 3], &pixels),
        ];
        let settings = [
            ("prompt", arguments.prompt.clone()),
            ("steps", arguments.steps.to_string()),
            ("guidance", arguments.guidance.to_string()),
        ];
        tensors::write(path, all, settings)?;
    }
    say(serde_json::to_string(&digests)?)
}

impl Arguments {
    fn size(&self, configs: &Configs) -> Result<Size> {
        let unit = configs.vae.magnification();
        let side = usize::from(configs.unet.sample_size) * unit;
        let size @ Size { width, height } = self.size.unwrap_or(Size { width: side, height: side });
        let fits = |side: usize| (1..=LONGEST_SIDE).contains(&side) && side.is_multiple_of(unit);
        ensure!(
            fits(width) && fits(height),
            "this model cannot draw {width}x{height}; give a --size whose sides are multiples of {unit}"
        );
        Ok(size)
    }

    fn request(&self, source: &Source, configs: &Configs, size: Size) -> Result<Request> {
        let [height, width] =
            [size.height, size.width].map(|side| side / configs.vae.magnification());
        let (batch, channels) = (self.common.batch, configs.vae.latent_channels);
        let most = configs.sampler.most_steps();
        let sampler = Pndm::new(&configs.sampler, self.steps, [batch, height, width, channels])
            .with_context(|| format!("--steps must be from 1 to {most}, not {}", self.steps))?;
        ensure!(self.guidance.is_finite(), "--guidance must be a number, not {}", self.guidance);

        let tokenizer = ClipTokenizer::open(source)?;
        let encode = |text| -> Result<_> {
            let tokens = tokenizer.encode(text, configs.text.max_position_embeddings.into())?;
            source.check_tokens(&tokens, configs.text.vocab_size)?;
            Ok(tokens)
        };
        let guidance = Guidance { scale: self.guidance, empty_prompt: encode("")? };
        Ok(Request {
            shape: [batch, channels, height, width],
            sampler,
            prompt: encode(&self.prompt)?,
            guidance: (self.guidance > 1.0).then_some(guidance),
        })
    }

    /// Before the work, so that a wrong path does not waste it.
    fn make_folders(&self) -> Result<()> {
        if let Some(path) = &self.tensors {
            ensure!(!path.is_dir(), "{} is a folder; --tensors names a file", path.display());
        }
        let folders = self.tensors.iter().filter_map(|path| path.parent());
        folders.chain([&*self.output]).try_for_each(|folder| {
            fs::create_dir_all(folder)
                .with_context(|| format!("cannot make the folder {}", folder.display()))
        })
    }
}
