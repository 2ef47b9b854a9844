//! `[B, M, N] · [B, N, K]`

use anyhow::Result;

use super::microbenchmark::{Draw, Microbenchmark, ends};
use super::{Figure, Work, product};

pub fn measure(bench: &mut Microbenchmark, [batch, m, n, k]: [usize; 4]) -> Result<Vec<Figure>> {
    let unit = Draw::Normal(1.0);
    bench.draw(&[("a", &[batch, m, n], unit), ("b", &[batch, n, k], unit)])?;
    let graph = bench.precision.graph();
    let c = bench.variable(&graph, "a").matmul(bench.variable(&graph, "b"));
    bench.store("c", bench.precision.dtype(), c);
    let step = bench.prepare(&graph)?;

    // The first corner of the first matmul, and the last of the last.
    for end in 0..2 {
        let [matrix, rows, columns] =
            [ends(batch, 1), ends(m, 8), ends(k, 8)].map(|both| both[end].clone());
        let (width, matrix, rows, columns) = (columns.len(), (0, matrix), (1, rows), (2, columns));
        let a = bench.sample("a", &[matrix.clone(), rows.clone()])?;
        let b = bench.sample("b", &[matrix.clone(), columns.clone()])?;
        let dot =
            |row: &[f64], column| row.iter().zip(b.chunks(width)).map(|(a, b)| a * b[column]).sum();
        let wanted: Vec<f64> =
            a.chunks(n).flat_map(|row| (0..width).map(move |column| dot(row, column))).collect();
        let seen = bench.sample("c", &[matrix, rows, columns])?;
        bench.check("the product", &seen, &wanted)?;
    }
    let work = Work::Operations(product(&[2, batch, m, n, k]));
    Ok(vec![Figure { pass: "forward", time: bench.time(step)?, work }])
}
