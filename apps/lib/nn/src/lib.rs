//! What a model is written with: layers, their parameters and initialisers, weights in
//! safetensors, losses, and the optimiser.
//!
//! A model is a plain function that adds layers to a [`Scope`]. Parameters are named as PyTorch
//! would name them. Those of a convolution are channels-last, as `[outputs, size, size, inputs]`.
//!
//! ```
//! use xrun_engine::{Axis, DType, Engine, Graph, Options, Tensor, cpu::Cpu};
//! use xrun_nn::{Bias, Initialiser, Norm, Optimiser, Scope, cross_entropy};
//!
//! /// Sorts `[batch, length]` tokens into two classes.
//! fn classifier<'g>(net: &mut Scope<'g>, tokens: Tensor<'g>) -> Tensor<'g> {
//!     let x = net.embedding("words", 10, 8).gather(tokens);
//!     let y = net.within("block", |net| {
//!         let y = net.layer_norm("norm", x, 1e-5);
//!         net.self_attention(["query", "key", "value"], y, Bias::With, 2, None, 0.0)
//!     });
//!     let pooled = (x + y).mean(&[Axis(1)]).reshape(&[x.length(Axis::BATCH), 8]);
//!     net.linear("head", pooled, 2)
//! }
//!
//! let graph = Graph::new();
//! let mut net = Scope::new(&graph, Norm::Batch);
//! net.initialiser = Initialiser::PyTorch;
//! let logits = classifier(&mut net, graph.input("tokens", DType::I32, &[2, 3]));
//! let loss = cross_entropy(logits, graph.input("labels", DType::I32, &[2]));
//! graph.output("loss", loss);
//! Optimiser::ADAM.minimise(loss, net.parameters(), graph.constant(0.05));
//! assert_eq!(net.parameters()[1].name, "block.norm.weight");
//!
//! let mut engine = Engine::new(Box::new(Cpu::new()), 0);
//! let step = engine.compile(&graph, &Options::default())?;
//! engine.write("tokens", &[1, 2, 3, 7, 8, 9])?;
//! engine.write("labels", &[0, 1])?;
//! (0..30).try_for_each(|_| engine.run(step))?;
//! assert!(engine.read::<f32>("loss")?[0] < 0.01);
//! # Ok::<(), xrun_engine::Error>(())
//! ```

// The deprecated.rs of xrun-models and of xrun-train show these files to rustdoc as their own, so
// the files name each other by `super::`, never by `crate::`.
mod initialiser;
mod layers;
mod loss;
mod optimiser;
mod schedule;
mod scope;
mod weights;

pub use initialiser::Initialiser;
pub use layers::{Activation, Bias, Norm, Normaliser, Variance, split};
pub use loss::{
    Mixup, SampleMetrics, cross_entropy, cross_entropy_ignoring, dice_loss, mean_squared_error,
    one_hot, pretraining_loss, sample_metrics, smoothed_cross_entropy,
};
pub use optimiser::{Exempt, LossScale, MomentForm, Optimiser, OptimiserState, Update, Variable};
pub use schedule::{Plateau, RateDecay, RateSchedule};
pub use scope::{Parameter, Scope};
pub use weights::{Weights, WeightsError, WeightsWriter};
