//! Fully connected layers, which act on the last axis, and embeddings.

use xrun_engine::{Axis, Init, Tensor};

use super::{Initialiser, Layout, Scope};

/// Whether a linear layer has a bias.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Bias {
    /// It has one, which starts at zero.
    With,
    /// It has none.
    Without,
}

impl<'g> Scope<'g> {
    /// A fully connected layer with a bias.
    pub fn linear(&mut self, name: &str, x: Tensor<'g>, outputs: usize) -> Tensor<'g> {
        let shape = [outputs, x.length(Axis::CHANNEL)];
        x.linear(self.weight(name, &shape)) + self.bias(name, &shape)
    }

    /// Several linear layers on one input, such as a query, a key and a value, as one matmul.
    pub fn linears<const N: usize>(
        &mut self,
        names: [&str; N],
        x: Tensor<'g>,
        outputs: usize,
        bias: Bias,
    ) -> [Tensor<'g>; N] {
        let name = names.join("+");
        let mut y = x.linear(self.weight(&name, &[N * outputs, x.length(Axis::CHANNEL)]));
        self.stored_as(&names, "weight", Layout::Same);
        if bias == Bias::With {
            y = y + self.operand(&name, "bias", &[N * outputs], Init::Fill(0.0));
            self.stored_as(&names, "bias", Layout::Same);
        }
        split(y)
    }

    /// A linear layer whose checkpoints hold `[inputs, outputs]`, as those of GPT-2 do.
    pub fn transposed_linear(&mut self, name: &str, x: Tensor<'g>, outputs: usize) -> Tensor<'g> {
        let weight = self.weight(name, &[outputs, x.length(Axis::CHANNEL)]);
        self.stored_as(&[name], "weight", Layout::Transposed);
        x.linear(weight) + self.operand(name, "bias", &[outputs], Init::Fill(0.0))
    }

    /// A table with a row for each of `count` tokens or positions.
    pub fn embedding(&mut self, name: &str, count: usize, width: usize) -> Tensor<'g> {
        let shape = [count, width];
        self.operand(name, "weight", &shape, Initialiser::Deviation(0.02).weight(&shape))
    }
}

/// The last axis in equal parts.
#[doc(alias = "chunk")]
pub fn split<const N: usize>(x: Tensor<'_>) -> [Tensor<'_>; N] {
    let width = x.length(Axis::CHANNEL) / N;
    std::array::from_fn(|part| x.narrow(Axis::CHANNEL, part * width..(part + 1) * width))
}
