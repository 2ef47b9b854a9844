//! A convolution with a bias, and the gradients of its weights and bias. Images are channels-last.

use anyhow::Result;
use xrun_engine::{Axis, DType, Window};

use super::microbenchmark::{Draw, Microbenchmark, ends};
use super::{Figure, Work, product};

#[derive(Clone, Copy)]
struct Geometry {
    window: Window,
    x: [usize; 4],
    y: [usize; 4],
}

pub fn measure(bench: &mut Microbenchmark, shape: [usize; 8]) -> Result<Vec<Figure>> {
    let [batch, inputs, height, width, outputs, size, padding, stride] = shape;
    let (window, dtype) = (Window { size, stride, padding }, bench.precision.dtype());
    let terms = product(&[size, size, inputs]);
    let small = Draw::Normal(terms.sqrt().recip() as f32);
    let x = [batch, height, width, inputs];
    bench.draw(&[
        ("x", &x, Draw::Uniform),
        ("w", &[outputs, size, size, inputs], small),
        ("b", &[outputs], small),
    ])?;

    let graph = bench.precision.graph();
    let [images, weight, bias] = ["x", "w", "b"].map(|name| bench.variable(&graph, name));
    let y = images.conv(weight, window) + bias;
    bench.store("y", dtype, y);
    let forward = bench.prepare(&graph)?;
    let geometry = Geometry { window, x, y: [0, 1, 2, 3].map(|axis| y.length(Axis(axis))) };
    check_forward(bench, geometry)?;
    let forward = bench.time(forward)?;

    // A gradient of ones would be the same for every filter, and its sums would overflow f16.
    bench.draw(&[("dy", &geometry.y, Draw::Normal(1.0))])?;
    let graph = bench.precision.graph();
    let [images, weight, bias, dy] = ["x", "w", "b", "dy"].map(|name| bench.variable(&graph, name));
    let y = images.conv(weight, window) + bias;
    bench.store("dw", dtype, y.pull_back(dy, weight));
    bench.store("db", DType::F32, y.pull_back(dy, bias));
    let backward = bench.prepare(&graph)?;
    check_backward(bench, geometry)?;

    let operations = 2.0 * product(&geometry.y) * terms;
    let figure = |pass, time| Figure { pass, time, work: Work::Operations(operations) };
    Ok(vec![figure("forward", forward), figure("backward", bench.time(backward)?)])
}

impl Geometry {
    /// The taps of the window at an output pixel that lie in the image, each with the pixel under it.
    fn taps(self, pixel: usize) -> impl Iterator<Item = (usize, usize)> {
        let (Window { size, stride, padding }, [_, height, width, _]) = (self.window, self.x);
        let (image, row, column) =
            (pixel / self.y[2] / self.y[1], pixel / self.y[2] % self.y[1], pixel % self.y[2]);
        (0..size * size).filter_map(move |tap| {
            let row = (row * stride + tap / size).checked_sub(padding)?;
            let column = (column * stride + tap % size).checked_sub(padding)?;
            (row < height && column < width).then(|| (tap, (image * height + row) * width + column))
        })
    }
}

/// The first filter on the first image, and the last on the last.
fn check_forward(bench: &mut Microbenchmark, geometry: Geometry) -> Result<()> {
    let ([batch, rows, columns, outputs], inputs) = (geometry.y, geometry.x[3]);
    for (image, filter) in ends(batch, 1).into_iter().zip(ends(outputs, 1)) {
        let x = bench.sample("x", &[(0, image.clone())])?;
        let w = bench.sample("w", &[(0, filter.clone())])?;
        let bias = bench.sample("b", &[(0, filter.clone())])?;
        let dot = |(tap, pixel): (usize, usize)| -> f64 {
            w[tap * inputs..][..inputs].iter().zip(&x[pixel * inputs..]).map(|(w, x)| w * x).sum()
        };
        let wanted: Vec<_> = (0..rows * columns)
            .map(|pixel| bias[0] + geometry.taps(pixel).map(dot).sum::<f64>())
            .collect();
        let seen = bench.sample("y", &[(0, image), (3, filter)])?;
        bench.check("the convolution", &seen, &wanted)?;
    }
    Ok(())
}

/// The last filters' biases, and their weights for the first input channel.
fn check_backward(bench: &mut Microbenchmark, geometry: Geometry) -> Result<()> {
    let [_, filters] = ends(geometry.y[3], 2);
    let (x, dy) = (bench.sample("x", &[(3, 0..1)])?, bench.sample("dy", &[(3, filters.clone())])?);
    let taps = geometry.window.size.pow(2);
    let (mut dw, mut db) = (vec![0.0; filters.len() * taps], vec![0.0; filters.len()]);
    for (pixel, gradients) in dy.chunks(filters.len()).enumerate() {
        for (filter, dy) in gradients.iter().enumerate() {
            db[filter] += dy;
            geometry.taps(pixel).for_each(|(tap, under)| dw[filter * taps + tap] += dy * x[under]);
        }
    }
    let seen_dw = bench.sample("dw", &[(0, filters.clone()), (3, 0..1)])?;
    let seen_db = bench.sample("db", &[(0, filters)])?;
    bench.check("the weights' gradient", &seen_dw, &dw)?;
    bench.check("the bias's gradient", &seen_db, &db)
}
