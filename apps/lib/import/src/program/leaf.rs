//! Tensors whose first values are known: weights, buffers and folded constants.

use std::rc::Rc;

use xrun_pt2::TensorId;

use super::Program;

#[derive(Clone)]
pub struct Leaf {
    /// That of its variable.
    pub name: String,
    pub tensor: TensorId,
    pub source: Source,
    pub is_trained: bool,
    /// Its value after a step.
    pub updated: Option<TensorId>,
}

#[derive(Clone)]
pub enum Source {
    /// Indices into the export's stored tensors, which follow each other along the first axis.
    Stored(Vec<usize>),
    Folded(Rc<[f32]>),
}

impl Leaf {
    pub fn stored(&self) -> &[usize] {
        if let Source::Stored(parts) = &self.source { parts } else { &[] }
    }

    pub fn is_constant(&self) -> bool {
        !self.is_trained && self.updated.is_none()
    }
}

impl Program<'_> {
    pub fn add_folded(&mut self, tensor: TensorId, numbers: Vec<f32>) {
        let name = format!("{:?}/constant.{tensor}", self.mode);
        let source = Source::Folded(numbers.into());
        self.leaves.push(Leaf { name, tensor, source, is_trained: false, updated: None });
    }

    /// A leaf's first values, with its axes in this order. Several parts keep the first axis first.
    pub fn numbers(&self, leaf: &Leaf, order: &[usize]) -> Vec<f32> {
        match &leaf.source {
            // It was refused.
            Source::Folded(numbers) if numbers.is_empty() => Vec::new(),
            Source::Folded(numbers) => {
                let shape = &self.tensors[leaf.tensor].shape;
                xrun_pt2::Array::of(numbers, shape).permute(order).to_floats()
            }
            Source::Stored(parts) => {
                let values = |&part: &usize| self.export.values(&self.export.stored()[part]);
                let parts = parts.iter().map(|part| values(part).permute(order).to_floats());
                parts.reduce(|whole, part| [whole, part].concat()).unwrap_or_default()
            }
        }
    }
}
