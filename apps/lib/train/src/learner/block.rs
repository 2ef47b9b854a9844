//! Block momentum (Chen and Huo, 2016), with Nesterov's step.

/// What ranks that train alone have in common during a block.
pub struct Block {
    /// The weights that every rank began this block with.
    pub start: Vec<f32>,
    /// The running mean of the blocks' gradients.
    pub smoothed: Vec<f32>,
}

impl Block {
    pub fn new(start: Vec<f32>) -> Block {
        Block { smoothed: vec![0.0; start.len()], start }
    }

    /// One rank's term of the block's gradient.
    pub fn gradient(&self, mut weights: Vec<f32>) -> Vec<f32> {
        weights.iter_mut().zip(&self.start).for_each(|(weight, start)| *weight = start - *weight);
        weights
    }

    /// Moves `start` on to the next block, given the sum of all ranks' terms.
    pub fn advance(&mut self, gradient: &[f32], ranks: usize) {
        let momentum = 1.0 - 1.0 / ranks as f32;
        let state = self.start.iter_mut().zip(&mut self.smoothed);
        for ((start, smoothed), gradient) in state.zip(gradient) {
            *smoothed = momentum * *smoothed + (1.0 - momentum) * gradient;
            *start -= *smoothed + momentum * *smoothed;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn end_block(block: &mut Block, ranks: &[[f32; 2]]) {
        let terms: Vec<_> = ranks.iter().map(|weights| block.gradient(weights.into())).collect();
        let sum = [0, 1].map(|at| terms.iter().map(|term| term[at]).sum());
        block.advance(&sum, ranks.len());
    }

    #[test]
    fn block_momentum_matches_a_worked_example() {
        // η = 3/4. G = [8, -16], S = G / 4, W = [10, 0] - 7/4 S.
        let mut block = Block::new(vec![10.0, 0.0]);
        end_block(&mut block, &[[9.0, 4.0], [8.0, 4.0], [7.0, 8.0], [8.0, 0.0]]);
        assert_eq!((&block.smoothed, &block.start), (&vec![2.0, -4.0], &vec![6.5, 7.0]));

        // G = [2, 4], S = 3/4 [2, -4] + G / 4.
        end_block(&mut block, &[[6.0, 6.0], [6.0, 6.0], [6.5, 5.0], [5.5, 7.0]]);
        assert_eq!((&block.smoothed, &block.start), (&vec![2.0, -2.0], &vec![3.0, 10.5]));
    }
}
