//! The PNDM sampler (Liu et al., 2022) as Stable Diffusion uses it: linear multistep, started by one
//! step of Heun's method, which takes two passes of the network.
//!
//! Each pass makes the next latents as a weighted sum of tensors that are on the device. The weights
//! are worked out beforehand, so one graph serves for every pass and the host has no part in it.

use serde::Deserialize;
use xrun_engine::{Axis, Graph, Init, Tensor};

use super::{ConfigError, require};

/// How far back a pass may look: four steps, of which the first took two passes.
const HISTORY: usize = 4;
/// The weights of the latents, the starting noise, this pass's prediction, and the earlier ones.
type Mix = [f32; 3 + HISTORY];

/// Adams and Bashforth's weights for the latest one to four predictions.
const MULTISTEP: [&[f64]; 4] = [
    &[1.0],
    &[3.0 / 2.0, -1.0 / 2.0],
    &[23.0 / 12.0, -16.0 / 12.0, 5.0 / 12.0],
    &[55.0 / 24.0, -59.0 / 24.0, 37.0 / 24.0, -9.0 / 24.0],
];

/// The part of a `scheduler_config.json` that says how noise was added in training.
#[derive(Clone, Debug, Deserialize)]
pub struct PndmConfig {
    num_train_timesteps: u16,
    beta_start: f64,
    beta_end: f64,
    beta_schedule: BetaSchedule,
    #[serde(default)]
    set_alpha_to_one: bool,
    #[serde(default)]
    skip_prk_steps: bool,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
enum BetaSchedule {
    Linear,
    ScaledLinear,
}

impl PndmConfig {
    /// Whether this is a sampler that is built.
    pub fn check(&self) -> Result<(), ConfigError> {
        let problem = "`skip_prk_steps` is not true, and the Runge-Kutta start is not built";
        require(self.skip_prk_steps, problem)?;
        let fit = [self.beta_start, self.beta_end].iter().all(|&beta| 0.0 < beta && beta < 1.0);
        require(fit, "`beta_start` and `beta_end` must lie between 0 and 1")
    }

    /// The most steps that sampling can take.
    pub fn most_steps(&self) -> usize {
        usize::from(self.num_train_timesteps).saturating_sub(1)
    }

    /// The fraction of an image's variance that is left at each timestep: the paper's ᾱ.
    fn alphas(&self) -> Vec<f64> {
        let (start, end, last) = (self.beta_start, self.beta_end, self.most_steps());
        let beta = |along: f64| match self.beta_schedule {
            BetaSchedule::Linear => start + (end - start) * along,
            BetaSchedule::ScaledLinear => {
                (start.sqrt() + (end.sqrt() - start.sqrt()) * along).powi(2)
            }
        };
        let keep = |alpha: &mut f64, timestep| {
            *alpha *= 1.0 - beta(timestep as f64 / last as f64);
            Some(*alpha)
        };
        (0..=last).scan(1.0, keep).collect()
    }
}

/// The way from noise to latent images of one shape.
pub struct Pndm {
    shape: [usize; 4],
    /// The timestep that the network is told in each pass, and what is made of its prediction.
    passes: Vec<(usize, Mix)>,
}

impl Pndm {
    /// A sampler of so many steps, unless that is none or more than [`PndmConfig::most_steps`].
    pub fn new(config: &PndmConfig, steps: usize, shape: [usize; 4]) -> Option<Pndm> {
        if !(1..=config.most_steps()).contains(&steps) {
            return None;
        }
        let (alphas, stride) = (config.alphas(), usize::from(config.num_train_timesteps) / steps);
        let clean = if config.set_alpha_to_one { 1.0 } else { alphas[0] };
        let (mut passes, mut predictions) = (Vec::new(), Vec::new());
        for timestep in (0..steps).rev().map(|step| step * stride + 1) {
            let next = timestep.checked_sub(stride);
            let [of_latents, of_noise] =
                transfer(alphas[timestep], next.map_or(clean, |next| alphas[next]));
            predictions.insert(0, passes.len());
            predictions.truncate(MULTISTEP.len());
            let mut mix = Mix::default();
            mix[0] = of_latents as f32;
            for (made_in, weight) in predictions.iter().zip(MULTISTEP[predictions.len() - 1]) {
                mix[2 + passes.len() - made_in] = (weight * of_noise) as f32;
            }
            passes.push((timestep, mix));
            if passes.len() == 1 && steps > 1 {
                // The first step is taken again, with the mean of the predictions at its two ends.
                let half = (of_noise / 2.0) as f32;
                passes.push((timestep - stride, [0.0, mix[0], half, half, 0.0, 0.0, 0.0]));
            }
        }
        Some(Pndm { shape, passes })
    }

    /// How many times the graph of [`Pndm::pass`] must run.
    pub fn passes(&self) -> usize {
        self.passes.len()
    }

    /// Makes the graph of `noise` start the sampling afresh from it.
    pub fn start(&self, noise: Tensor) {
        let graph = noise.graph();
        self.latents(graph).assign(noise);
        self.image(graph, "noise").assign(noise);
        counter(graph).assign(graph.constant(0.0).broadcast(&[1]));
    }

    /// Makes a graph do the next pass. `predict` is given the latents and, as one row, what `encode`
    /// makes of the timestep, and gives the noise in them.
    pub fn pass<'g>(
        &self,
        graph: &'g Graph,
        encode: impl Fn(usize) -> Vec<f32>,
        predict: impl FnOnce([Tensor<'g>; 2]) -> Tensor<'g>,
    ) {
        let (latents, counter) = (self.latents(graph), counter(graph));
        let row_of = |name, table: Vec<f32>| {
            let shape = [self.passes(), table.len() / self.passes()];
            graph.variable(name, &shape, Init::Values(table)).gather(counter)
        };
        let time =
            row_of("pndm.times", self.passes.iter().flat_map(|pass| encode(pass.0)).collect());
        let mix = row_of("pndm.mixes", self.passes.iter().flat_map(|pass| pass.1).collect());

        let mut terms = vec![latents, self.image(graph, "noise"), predict([latents, time])];
        for age in 1..=HISTORY {
            let older = self.image(graph, &format!("prediction.{age}"));
            older.assign(terms[terms.len() - 1]);
            terms.push(older);
        }
        let weighted = |index: usize| terms[index] * mix.narrow(Axis::CHANNEL, index..index + 1);
        latents.assign((1..terms.len()).fold(weighted(0), |sum, index| sum + weighted(index)));
        counter.assign(counter + 1.0);
    }

    /// The latent images, as the passes so far have left them. Ask once for each graph.
    pub fn latents<'g>(&self, graph: &'g Graph) -> Tensor<'g> {
        self.image(graph, "latents")
    }

    fn image<'g>(&self, graph: &'g Graph, name: &str) -> Tensor<'g> {
        graph.variable(&format!("pndm.{name}"), &self.shape, Init::Fill(0.0))
    }
}

fn counter(graph: &Graph) -> Tensor<'_> {
    graph.variable("pndm.pass", &[1], Init::Fill(0.0))
}

/// The weights of latents and of their noise that take them from one ᾱ to another.
fn transfer(from: f64, to: f64) -> [f64; 2] {
    let growth = (to / from).sqrt();
    [growth, (1.0 - to).sqrt() - growth * (1.0 - from).sqrt()]
}
