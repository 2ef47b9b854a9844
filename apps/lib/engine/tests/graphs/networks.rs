//! Seeded networks of odd shapes, made of every kind of layer.

use fastrand::Rng;
use xrun_engine::{Axis, Graph, Init, LstmState, LstmWeights, Tensor, Window};

pub struct Network<'g> {
    pub loss: Tensor<'g>,
    pub weights: Vec<(String, Tensor<'g>)>,
}

struct Builder<'g> {
    graph: &'g Graph,
    random: Rng,
    weights: Vec<(String, Tensor<'g>)>,
    /// Leaves out kinks, which finite differences cannot cross.
    smooth: bool,
}

pub fn build(graph: &Graph, seed: u64, smooth: bool) -> Network<'_> {
    let mut builder = Builder { graph, random: Rng::with_seed(seed), weights: Vec::new(), smooth };
    let shape = [2..4, 4..9, 4..9, 1..9].map(|range| builder.random.usize(range));
    let mut x = builder.weight(&shape, 1.0);
    for _ in 0..builder.random.usize(3..10) {
        x = builder.layer(x);
    }
    let features = x.flatten();
    let target = graph.variable("target", &features.shape(), Init::Uniform(1.0));
    let error = features - target;
    let loss = ((error * error).mean(&[Axis::CHANNEL]) + 1.0).log().sum(&[Axis::BATCH]);
    Network { loss, weights: builder.weights }
}

impl<'g> Builder<'g> {
    fn weight(&mut self, shape: &[usize], bound: f32) -> Tensor<'g> {
        let name = format!("w{}", self.weights.len());
        let tensor = self.graph.variable(&name, shape, Init::Uniform(bound));
        self.weights.push((name, tensor));
        tensor
    }

    fn conv(&mut self, x: Tensor<'g>, outputs: usize, window: Window) -> Tensor<'g> {
        let (size, inputs) = (window.size, x.length(Axis::CHANNEL));
        let bound = (3.0 / (size * size * inputs) as f32).sqrt();
        x.conv(self.weight(&[outputs, size, size, inputs], bound), window)
    }

    fn affine(&mut self, x: Tensor<'g>) -> Tensor<'g> {
        let shape = [x.length(Axis::CHANNEL)];
        x * (self.weight(&shape, 0.5) + 1.0) + self.weight(&shape, 0.5)
    }

    fn activate(&mut self, x: Tensor<'g>) -> Tensor<'g> {
        match self.random.usize(0..if self.smooth { 3 } else { 6 }) {
            0 => x / ((-x).exp() + 1.0),
            1 => x.sigmoid() + x.tanh(),
            2 => (x.softplus() + 1.0).sqrt(),
            3 => x.hard_swish(),
            _ => x.relu(),
        }
    }

    /// Reads an image's first two axes as time and batch.
    fn lstm(&mut self, x: Tensor<'g>, outputs: usize) -> Tensor<'g> {
        let (time, batch) = (x.length(Axis(0)), x.length(Axis(1)));
        let (inputs, projects) = (x.elements() / (time * batch), self.random.bool());
        let cells = if projects { self.random.usize(1..20) } else { outputs };
        let weights = LstmWeights {
            recurrent: self.weight(&[4 * cells, outputs], 0.5),
            projection: projects.then(|| self.weight(&[outputs, cells], 0.5)),
        };
        let [hidden, cell] = [outputs, cells].map(|width| self.weight(&[batch, width], 1.0));
        let keep = self.random.bool().then(|| self.weight(&[time, batch, 1], 1.0));
        let sequence = x.reshape(&[time, batch, inputs]);
        let gates =
            sequence.linear(self.weight(&[4 * cells, inputs], (inputs as f32).sqrt().recip()));
        let (y, last) = gates.lstm(weights, LstmState { hidden, cell }, keep);
        (y + last.hidden + last.cell.mean(&[Axis::CHANNEL])).reshape(&[time, batch, 1, outputs])
    }

    /// Reads an image's pixels as a sequence, and hides some of its end.
    fn attention(&mut self, x: Tensor<'g>) -> Tensor<'g> {
        let (shape, heads) = (x.shape(), self.random.usize(1..3));
        let (pixels, width) = (shape[1] * shape[2], 3 * heads);
        let joined =
            self.conv(x, 3 * width, Window::square(1)).reshape(&[shape[0], pixels, 3 * width]);
        let [q, k, v] =
            [0, 1, 2].map(|part| joined.narrow(Axis::CHANNEL, part * width..(part + 1) * width));
        let limits = self.random.bool().then(|| self.graph.count_to(pixels) + 2.0);
        q.attend([k, v], heads, limits).reshape(&[shape[0], shape[1], shape[2], width])
    }

    fn layer(&mut self, x: Tensor<'g>) -> Tensor<'g> {
        let (channels, outputs) = (x.length(Axis::CHANNEL), self.random.usize(1..9));
        let size = 2 * self.random.usize(0..3) + 1;
        let window = Window::square(size);
        let strided = window.stride(self.random.usize(1..3));
        match self.random.usize(0..19) {
            0 => self.conv(x, outputs, strided),
            1 => x.depthwise_conv(self.weight(&[channels, size, size, 1], 0.5), strided),
            2 => self.activate(x),
            3 if !self.smooth => x.max_pool(strided),
            4 => x + self.conv(x, channels, window),
            5 => {
                let centred = x - x.mean(&[Axis::BATCH, Axis::HEIGHT, Axis::WIDTH]);
                let variance = (centred * centred).mean(&[Axis::BATCH, Axis::HEIGHT, Axis::WIDTH]);
                self.affine(centred * (variance + 0.1).rsqrt())
            }
            6 => {
                let gate =
                    self.conv(x.mean(&[Axis::HEIGHT, Axis::WIDTH]), channels, Window::square(1));
                x * self.activate(gate)
            }
            7 => x.permute(&[0, 2, 1, 3]),
            8 => Tensor::concat(&[x, x], [Axis::HEIGHT, Axis::CHANNEL][self.random.usize(0..2)]),
            9 => {
                let axis = Axis(self.random.isize(0..4));
                let mut slice = || {
                    let start = self.random.usize(..x.length(axis));
                    x.narrow(axis, start..self.random.usize(start + 1..=x.length(axis)))
                };
                let parts = [slice().tanh(), slice(), slice()];
                Tensor::concat(&parts, axis)
            }
            15 => {
                let centred = x - x.row_mean();
                x + self.affine(centred * ((centred * centred).row_mean() + 0.1).rsqrt()).gelu()
            }
            16 => x.softmax() * self.affine(x),
            17 => self.attention(x),
            18 => {
                let count = x.elements() / channels;
                let numbers = (0..count).map(|_| self.random.usize(..count) as f32).collect();
                let name = format!("numbers{}", self.random.u64(..));
                let numbers = self.graph.variable(&name, &x.shape()[..3], Init::Values(numbers));
                x + x.reshape(&[count, channels]).gather(numbers)
            }
            10 | 11 => self.lstm(x, outputs),
            _ => {
                let scaled = self.affine(x);
                let window = if self.random.bool() { window } else { Window::square(1) };
                let y = self.conv(scaled, outputs, window);
                Tensor::concat(&[x, self.activate(y)], Axis::CHANNEL)
            }
        }
    }
}
