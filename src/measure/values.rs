//! From the matches of one attempt to a sample.

use super::number::{finite, median};
use super::output::Result;
use crate::manifest::Take;

/// Folds matches into a sample as they come. Only a median needs them all.
pub struct Values {
    take: Take,
    count: usize,
    kept: Result<Vec<f64>>,
}

impl Values {
    pub fn new(take: Take) -> Self {
        Self { take, count: 0, kept: Ok(Vec::new()) }
    }

    pub fn add(&mut self, value: Result<f64>) {
        let Ok(kept) = &mut self.kept else { return };
        let value = match value.and_then(finite) {
            Ok(value) => value,
            Err(problem) => return self.kept = Err(problem),
        };
        self.count += 1;
        match (kept.first_mut(), self.take) {
            (None, _) | (_, Take::Median) => kept.push(value),
            (Some(_), Take::First) => {}
            (Some(so_far), Take::Last) => *so_far = value,
            (Some(so_far), Take::Min) => *so_far = so_far.min(value),
            (Some(so_far), Take::Max) => *so_far = so_far.max(value),
            (Some(so_far), Take::Sum | Take::Mean) => *so_far += value,
        }
    }

    pub fn sample(self) -> Result<Option<f64>> {
        let kept = self.kept?;
        let sample = kept.first().map(|first| match self.take {
            Take::Median => median(&kept),
            Take::Mean => first / self.count as f64,
            _ => *first,
        });
        sample.map(finite).transpose()
    }
}
