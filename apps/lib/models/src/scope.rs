//! Layers with weights, and the names of those weights.

use xrun_engine::{Axis, Graph, Init, Tensor, Window};

use crate::start::Start;
use crate::weights::{Layout, Stored};

const NORM_EPSILON: f32 = 1e-3;
const NORM_MOMENTUM: f32 = 0.1;

/// Where a norm layer gets its mean and variance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Norm {
    /// From its stored statistics, so that only its scale and shift are trained.
    Frozen,
    /// From the batch, which also updates the stored statistics.
    Batch,
}

/// How a norm layer finds the mean and variance of a batch.
#[derive(Clone, Copy)]
pub(crate) enum Moments {
    /// The mean, and then the squares about it.
    TwoPasses,
    /// Both at once, which saves a pass over the images in each direction. The squares are taken
    /// about the running mean, so that little is lost when the mean's own square is taken off.
    OnePass,
}

/// A trained tensor.
#[derive(Clone)]
pub struct Parameter<'g> {
    /// Its variable's name, such as `block1.layer2.conv1.weight`.
    pub name: String,
    /// Its value at the start of a step.
    pub tensor: Tensor<'g>,
}

/// A network under construction, and the place in it that layers are being added to.
pub struct Scope<'g> {
    graph: &'g Graph,
    norm: Norm,
    /// What a norm layer adds to a variance.
    pub(crate) epsilon: f32,
    pub(crate) moments: Moments,
    /// How the weights of the next layers start.
    pub(crate) start: Start,
    /// Whether the weights will be loaded, so that drawing them would be wasted.
    is_pretrained: bool,
    prefix: String,
    parameters: Vec<Parameter<'g>>,
    /// What a checkpoint holds: the parameters, and the norms' statistics.
    pub(crate) stored: Vec<Stored>,
}

impl<'g> Scope<'g> {
    /// The top of a network with no layers yet.
    pub fn new(graph: &'g Graph, norm: Norm) -> Scope<'g> {
        Scope {
            graph,
            norm,
            epsilon: NORM_EPSILON,
            moments: Moments::TwoPasses,
            start: Start::Glorot,
            is_pretrained: false,
            prefix: String::new(),
            parameters: Vec::new(),
            stored: Vec::new(),
        }
    }

    /// The top of a network whose [`Weights`](crate::Weights) will be loaded, with frozen norms.
    pub fn pretrained(graph: &'g Graph) -> Scope<'g> {
        Scope { is_pretrained: true, ..Scope::new(graph, Norm::Frozen) }
    }

    /// The trained tensors so far, in the order of their layers.
    pub fn parameters(&self) -> &[Parameter<'g>] {
        &self.parameters
    }

    /// How many numbers those hold.
    pub fn parameter_count(&self) -> usize {
        self.parameters.iter().map(|parameter| parameter.tensor.elements()).sum()
    }

    /// Builds a part whose weights' names start with `name`.
    pub fn within<T>(&mut self, name: &str, build: impl FnOnce(&mut Scope<'g>) -> T) -> T {
        let outer = self.prefix.len();
        self.prefix.extend([name, "."]);
        let part = build(self);
        self.prefix.truncate(outer);
        part
    }

    /// A convolution with no bias.
    pub fn conv(
        &mut self,
        name: &str,
        x: Tensor<'g>,
        outputs: usize,
        window: Window,
    ) -> Tensor<'g> {
        x.conv(
            self.weight(name, &[outputs, window.size, window.size, x.length(Axis::CHANNEL)]),
            window,
        )
    }

    /// A convolution with a bias.
    pub fn biased_conv(
        &mut self,
        name: &str,
        x: Tensor<'g>,
        outputs: usize,
        window: Window,
    ) -> Tensor<'g> {
        let shape = [outputs, window.size, window.size, x.length(Axis::CHANNEL)];
        x.conv(self.weight(name, &shape), window)
            + self.parameter(name, "bias", &[outputs], self.start.bias(&shape))
    }

    /// A convolution of each channel by itself, with no bias.
    pub fn depthwise_conv(&mut self, name: &str, x: Tensor<'g>, window: Window) -> Tensor<'g> {
        x.depthwise_conv(
            self.weight(name, &[x.length(Axis::CHANNEL), window.size, window.size, 1]),
            window,
        )
    }

    /// A fully connected layer with a bias.
    pub fn linear(&mut self, name: &str, x: Tensor<'g>, outputs: usize) -> Tensor<'g> {
        let shape = [outputs, x.length(Axis::CHANNEL)];
        x.linear(self.weight(name, &shape))
            + self.parameter(name, "bias", &[outputs], self.start.bias(&shape))
    }

    /// Batch normalisation of an image, with a trained scale and shift.
    pub fn norm(&mut self, name: &str, x: Tensor<'g>) -> Tensor<'g> {
        let shape = [x.length(Axis::CHANNEL)];
        let scale = self.parameter(name, "weight", &shape, Init::Fill(1.0));
        let shift = self.parameter(name, "bias", &shape, Init::Fill(0.0));
        let stored_mean = self.state(name, "running_mean", &shape, Init::Fill(0.0));
        let stored_variance = self.state(name, "running_var", &shape, Init::Fill(1.0));
        let normalise = |x: Tensor<'g>, mean: Tensor<'g>, variance: Tensor<'g>| {
            let gain = scale * (variance + self.epsilon).rsqrt();
            x * gain + (shift - mean * gain)
        };
        if self.norm == Norm::Frozen {
            return normalise(x, stored_mean, stored_variance);
        }

        let remember = |mean: Tensor<'g>, variance: Tensor<'g>| {
            let count = (x.elements() / shape[0]) as f32;
            let unbiased = variance * (count / (count - 1.0).max(1.0));
            for (stored, seen) in [(stored_mean, mean), (stored_variance, unbiased)] {
                stored.assign(stored + (seen.reshape(&shape) - stored) * NORM_MOMENTUM);
            }
        };
        let pixels = [Axis::BATCH, Axis::HEIGHT, Axis::WIDTH];
        match self.moments {
            Moments::TwoPasses => {
                let mean = x.mean(&pixels);
                let centred = x - mean;
                let variance = (centred * centred).mean(&pixels);
                remember(mean, variance);
                centred * (variance + self.epsilon).rsqrt() * scale + shift
            }
            Moments::OnePass => {
                let near = x - stored_mean;
                let [drift, square] = [near, near * near].map(|terms| terms.mean(&pixels));
                let variance = (square - drift * drift).relu();
                remember(stored_mean + drift, variance);
                normalise(near, drift, variance)
            }
        }
    }

    /// A weight of `[outputs, …, inputs]`.
    pub(crate) fn weight(&mut self, layer: &str, shape: &[usize]) -> Tensor<'g> {
        self.parameter(layer, "weight", shape, self.start.weight(shape))
    }

    pub(crate) fn parameter(
        &mut self,
        layer: &str,
        part: &str,
        shape: &[usize],
        init: Init,
    ) -> Tensor<'g> {
        let tensor = self.state(layer, part, shape, init);
        self.parameters.push(Parameter { name: self.name(layer, part), tensor });
        tensor
    }

    /// Says how a checkpoint holds the latest variable. `layers` are those it joins, or its own.
    pub(crate) fn stored_as(&mut self, layers: &[&str], part: &str, layout: Layout) {
        let parts = layers.iter().map(|layer| self.name(layer, part)).collect();
        if let Some(stored) = self.stored.last_mut() {
            (stored.parts, stored.layout) = (parts, layout);
        }
    }

    fn state(&mut self, layer: &str, part: &str, shape: &[usize], init: Init) -> Tensor<'g> {
        let name = self.name(layer, part);
        let init = if self.is_pretrained { Init::Fill(0.0) } else { init };
        let tensor = self.graph.variable(&name, shape, init);
        let layout = if shape.len() == 4 { Layout::ChannelsFirst } else { Layout::Same };
        self.stored.push(Stored { parts: vec![name.clone()], name, shape: shape.into(), layout });
        tensor
    }

    /// The full name of a layer that is added here.
    pub(crate) fn path(&self, layer: &str) -> String {
        format!("{}{layer}", self.prefix)
    }

    fn name(&self, layer: &str, part: &str) -> String {
        format!("{}.{part}", self.path(layer))
    }
}
