//! From tokens and noise to pixels in three compiled steps. The host waits only for the pixels.

use anyhow::{Context, Result};
use xrun_engine::{Axis, DType, Engine, Graph, StepId, Tensor};
use xrun_models::diffusion::{Pndm, Prompt, clip, clip_name, unet, vae_decoder, vae_name};
use xrun_nn::Scope;

use super::config::Configs;
use crate::benchmark::{Benchmark, Common};
use crate::source::Source;

const TOKENS: &str = "tokens";
/// This and the next are channels-first, as PyTorch has them.
const NOISE: &str = "noise";
/// What the latest pixels were decoded from.
pub const LATENTS: &str = "latents";
const PIXELS: &str = "pixels";

/// What to draw.
pub struct Request {
    /// `[batch, channels, height, width]` of the latent images.
    pub shape: [usize; 4],
    pub sampler: Pndm,
    pub prompt: Vec<u32>,
    pub guidance: Option<Guidance>,
}

/// Classifier-free guidance (Ho and Salimans, 2022): the noise is also predicted with an empty prompt,
/// and the difference that the real one makes is magnified.
pub struct Guidance {
    pub scale: f32,
    pub empty_prompt: Vec<u32>,
}

pub struct Pipeline {
    /// Encodes the prompts, and starts the sampler.
    start: StepId,
    denoise: StepId,
    decode: StepId,
    passes: usize,
    tokens: Vec<i32>,
}

impl Pipeline {
    /// The benchmark is started once the weights are known to fit.
    pub fn load(
        source: &Source,
        configs: &Configs,
        request: &Request,
        common: &Common,
    ) -> Result<(Pipeline, Benchmark)> {
        let Request { shape, sampler, prompt, guidance } = request;
        let prompts = guidance.iter().map(|guidance| &guidance.empty_prompt).chain([prompt]);
        let tokens: Vec<i32> =
            prompts.flat_map(|row| row.repeat(shape[0])).map(u32::cast_signed).collect();
        let graphs: [Graph; 3] = Default::default();
        let [start, denoise, decode] = &graphs;
        let [mut text_net, mut unet_net, mut vae_net] = graphs.each_ref().map(Scope::pretrained);

        let rows = start.input(TOKENS, DType::I32, &[tokens.len() / prompt.len(), prompt.len()]);
        let mut text = Prompt::new(clip(&mut text_net, &configs.text, rows));
        sampler.start(start.input(NOISE, DType::F32, shape).permute(&[0, 2, 3, 1]));

        let sinusoids = |timestep| configs.unet.sinusoids(timestep);
        sampler.pass(denoise, sinusoids, |[latents, time]| {
            let mut predict = |x| unet(&mut unet_net, &configs.unet, [x, time], &mut text);
            match guidance {
                Some(guidance) => guidance.apply(latents, predict),
                None => predict(latents),
            }
        });

        let latents = sampler.latents(decode);
        decode.output(LATENTS, latents.permute(&[0, 3, 1, 2]));
        decode.output(PIXELS, vae_decoder(&mut vae_net, &configs.vae, latents));
        let misfit = || format!("in {source}, the sizes in the configs do not fit together");
        graphs.iter().try_for_each(Graph::check).with_context(misfit)?;

        let text_weights = source.weights("text_encoder/model", clip_name)?;
        let vae_weights = source.weights("vae/diffusion_pytorch_model", vae_name)?;
        let unet_weights = source.weights("unet/diffusion_pytorch_model", str::to_owned)?;
        let parts = [
            (&text_weights, &text_net),
            (&unet_weights, &unet_net),
            (&unet_weights, &text.net),
            (&vae_weights, &vae_net),
        ];
        parts.iter().try_for_each(|(weights, net)| weights.check(net))?;

        let mut bench = Benchmark::start(common, 0)?;
        let (denoise, decode, start) =
            (bench.compile(denoise)?, bench.compile(decode)?, bench.compile(start)?);
        parts.iter().try_for_each(|(weights, net)| weights.load(net, &mut bench.engine))?;
        Ok((Pipeline { start, denoise, decode, passes: sampler.passes(), tokens }, bench))
    }

    /// The `[batch, height, width, 3]` pixels, from 0 to 1.
    pub fn draw(&self, engine: &mut Engine, noise: &[f32]) -> Result<Vec<f32>> {
        engine.write(TOKENS, &self.tokens)?;
        engine.write(NOISE, noise)?;
        engine.run(self.start)?;
        (0..self.passes).try_for_each(|_| engine.run(self.denoise))?;
        engine.run(self.decode)?;
        Ok(engine.read(PIXELS)?)
    }
}

impl Guidance {
    /// Both predictions come from one batch of twice the size.
    fn apply<'g>(
        &self,
        latents: Tensor<'g>,
        predict: impl FnOnce(Tensor<'g>) -> Tensor<'g>,
    ) -> Tensor<'g> {
        let batch = latents.length(Axis::BATCH);
        let both = predict(Tensor::concat(&[latents, latents], Axis::BATCH));
        let [unprompted, prompted] =
            [0, batch].map(|first| both.narrow(Axis::BATCH, first..first + batch));
        unprompted + (prompted - unprompted) * self.scale
    }
}
