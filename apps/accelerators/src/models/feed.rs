//! A set that lies on the device, from which each step takes the next batch by itself.

use anyhow::Result;
use xrun_engine::{DType, Engine, Graph, Init, Tensor};

use super::set::Set;

pub struct Feed<'a> {
    /// It tells the variables of an engine's feeds apart.
    pub name: &'a str,
    pub set: &'a Set,
}

impl Feed<'_> {
    /// A batch of each column. Together, the ranks take the rows that one rank would with a batch
    /// of all theirs. After the last row comes the first.
    pub fn batch<'g>(
        &self,
        graph: &'g Graph,
        batch: usize,
        [rank, ranks]: [usize; 2],
    ) -> Vec<Tensor<'g>> {
        let count = self.set.rows;
        let wrapped =
            |row: Tensor<'g>| row - (row - (count - 1) as f32).clamp(0.0, 1.0) * count as f32;
        let start = graph.variable(&self.variable("start"), &[], Init::Fill(0.0));
        start.assign(wrapped(start + (batch * ranks % count) as f32));
        let offsets = (0..batch).map(|sample| ((rank * batch + sample) % count) as f32).collect();
        let offsets = graph.variable(&self.variable("offsets"), &[batch], Init::Values(offsets));
        let rows = wrapped(offsets + start);
        let columns = self.set.columns.iter().map(|column| {
            let all =
                graph.input(&self.variable(column.name), DType::F32, &[count, column.width()]);
            all.gather(rows).reshape(&[&[batch], &column.shape()[..]].concat())
        });
        columns.collect()
    }

    pub fn upload(&self, engine: &mut Engine, values: &[Vec<f32>]) -> Result<()> {
        for (column, values) in self.set.columns.iter().zip(values) {
            engine.write(&self.variable(column.name), values)?;
        }
        Ok(())
    }

    fn variable(&self, part: &str) -> String {
        format!("{}/{part}", self.name)
    }
}
