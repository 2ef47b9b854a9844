//! The end of a training step's graph: the loss is stored, and the weights are updated.

use anyhow::{Result, ensure};
use xrun_cli::{Precision, say};
use xrun_engine::{Engine, Init, Tensor};
use xrun_nn::{Optimiser, OptimiserState, Parameter, Update};

const LOSS: &str = "step/loss";

pub struct Training {
    /// The names of the trained tensors.
    pub weights: Vec<String>,
    /// The optimiser's state, if it scales the loss.
    scaling: Option<OptimiserState>,
}

impl Training {
    pub fn new<'g>(
        loss: Tensor<'g>,
        parameters: &[Parameter<'g>],
        optimiser: Optimiser,
        rate: f64,
        precision: Precision,
    ) -> Training {
        let (graph, scales_loss) = (loss.graph(), precision == Precision::F16);
        graph.output(LOSS, loss);
        let rate = graph.variable("step/rate", &[], Init::Fill(rate as f32));
        let update = Update::new(graph, "optimiser", scales_loss);
        let scaled = update.scaled(loss);
        let gradients: Vec<_> = parameters.iter().map(|it| scaled.gradient(it.tensor)).collect();
        let state = update.apply(optimiser, rate, parameters, &gradients, 1);
        let weights = parameters.iter().map(|parameter| parameter.name.clone()).collect();
        Training { weights, scaling: scales_loss.then_some(state) }
    }

    /// Prints the loss of the step that has just run, which must be finite.
    pub fn say_loss(&self, engine: &mut Engine, number: usize) -> Result<()> {
        let loss = engine.read::<f32>(LOSS)?[0];
        say(format!("step {number}: loss {loss:.6}"))?;
        let range = if self.scaling.is_some() { ", or use --precision bf16" } else { "" };
        ensure!(
            loss.is_finite() || number > 1,
            "the loss is not finite before any update; check the scale of the inputs and weights{range}"
        );
        ensure!(loss.is_finite(), "training diverged at step {number}; lower --rate{range}");
        Ok(())
    }

    pub fn say_loss_scale(&self, engine: &mut Engine) -> Result<()> {
        let Some(state) = &self.scaling else { return Ok(()) };
        let state = state.loss_scale(engine)?;
        say(format!("loss scale: {}, after {} skipped steps", state.scale, state.skipped))
    }
}
