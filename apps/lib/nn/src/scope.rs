//! A network's parameters, and their names.

use xrun_engine::{DType, Graph, Init, Tensor};

use super::weights::{Layout, Stored};
use super::{Initialiser, Norm, Variance};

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
    /// How the weights of the next layers start. At first it is Glorot's way.
    pub initialiser: Initialiser,
    /// What the next batch norms add to a variance. At first it is 1e-3.
    pub norm_epsilon: f32,
    /// How they find that variance. At first they take two passes.
    pub variance: Variance,
    /// The type of the next weights, biases and embeddings. At first it is f32, which training needs.
    /// With [`Graph::operand_type`], inference in a mixed graph holds them in 16 bits alone.
    pub operand_type: DType,
    pub(crate) norm: Norm,
    graph: &'g Graph,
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
            initialiser: Initialiser::Glorot,
            norm_epsilon: 1e-3,
            variance: Variance::TwoPass,
            operand_type: DType::F32,
            norm,
            graph,
            is_pretrained: false,
            prefix: String::new(),
            parameters: Vec::new(),
            stored: Vec::new(),
        }
    }

    /// The top of a network whose [`Weights`](super::Weights) will be loaded, with frozen norms.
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

    /// A layer's `weight` of `[outputs, …, inputs]`, from the initialiser.
    pub fn weight(&mut self, layer: &str, shape: &[usize]) -> Tensor<'g> {
        self.operand(layer, "weight", shape, self.initialiser.weight(shape))
    }

    /// The `bias` that goes with a weight of this shape.
    pub(crate) fn bias(&mut self, layer: &str, weight: &[usize]) -> Tensor<'g> {
        self.operand(layer, "bias", &weight[..1], self.initialiser.bias(weight))
    }

    /// A trained tensor named `layer.part`. One with four axes is saved as a convolution's weight.
    pub fn parameter(
        &mut self,
        layer: &str,
        part: &str,
        shape: &[usize],
        init: Init,
    ) -> Tensor<'g> {
        let tensor = self.buffer(layer, part, shape, init);
        self.trained(layer, part, tensor)
    }

    /// A [parameter](Scope::parameter) that a matmul or a convolution reads, in the `operand_type`.
    pub fn operand(&mut self, layer: &str, part: &str, shape: &[usize], init: Init) -> Tensor<'g> {
        let tensor = self.variable(self.name(layer, part), self.operand_type, shape, init);
        self.trained(layer, part, tensor)
    }

    fn trained(&mut self, layer: &str, part: &str, tensor: Tensor<'g>) -> Tensor<'g> {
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

    /// A tensor that is saved but not trained, such as a running mean.
    pub fn buffer(&mut self, layer: &str, part: &str, shape: &[usize], init: Init) -> Tensor<'g> {
        self.variable(self.name(layer, part), DType::F32, shape, init)
    }

    fn variable(&mut self, name: String, dtype: DType, shape: &[usize], init: Init) -> Tensor<'g> {
        let init = if self.is_pretrained { Init::Fill(0.0) } else { init };
        let tensor = self.graph.typed_variable(&name, dtype, shape, init);
        let layout = if shape.len() == 4 { Layout::ChannelsFirst } else { Layout::Same };
        self.stored.push(Stored { parts: vec![name.clone()], name, shape: shape.into(), layout });
        tensor
    }

    /// The full name of a layer that is added here.
    pub fn path(&self, layer: &str) -> String {
        format!("{}{layer}", self.prefix)
    }

    fn name(&self, layer: &str, part: &str) -> String {
        format!("{}.{part}", self.path(layer))
    }
}
