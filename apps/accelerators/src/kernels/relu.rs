//! `max(x, 0)`, which only moves memory.

use anyhow::{Result, ensure};

use super::microbenchmark::{Draw, Microbenchmark, ends};
use super::{Figure, Work, product};

/// At least so many values are checked at each end.
const CHECKED: usize = 1 << 16;

pub fn measure(bench: &mut Microbenchmark, sizes: [usize; 4]) -> Result<Vec<Figure>> {
    let [batch, channels, height, width] = sizes;
    // Inputs of one sign would let a copy pass the check.
    let shape = [batch, (height * width).saturating_mul(channels)];
    bench.draw(&[("x", &shape, Draw::Normal(1.0))])?;
    let (graph, dtype) = (bench.precision.graph(), bench.precision.dtype());
    let y = bench.variable(&graph, "x").relu();
    bench.store("y", dtype, y);
    let step = bench.prepare(&graph)?;

    let images = ends(batch, CHECKED.div_ceil(shape[1]));
    for (images, values) in images.into_iter().zip(ends(shape[1], CHECKED)) {
        let ranges = [(0, images), (1, values)];
        let wanted: Vec<_> = bench.sample("x", &ranges)?.into_iter().map(|x| x.max(0.0)).collect();
        ensure!(bench.sample("y", &ranges)? == wanted, "the result is wrong");
    }
    let work = Work::Bytes(product(&[2 * dtype.size(), shape[0], shape[1]]));
    Ok(vec![Figure { pass: "forward", time: bench.time(step)?, work }])
}
