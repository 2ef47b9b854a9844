//! An order for the data that needs no state but a position.

use xrun_engine::Random;

/// Endless passes over a set, each in another order. Every rank gets the same ones from one seed.
#[derive(Clone, Debug)]
pub struct Shuffle {
    seed: u64,
    pass: Option<u64>,
    order: Vec<usize>,
}

impl Shuffle {
    /// The passes over `items` things, of which there must be at least one.
    pub fn new(items: usize, seed: u64) -> Shuffle {
        Shuffle { seed, pass: None, order: vec![0; items] }
    }

    /// The item at a position. A position in another pass than the last one costs a shuffle.
    pub fn at(&mut self, position: u64) -> usize {
        let items = self.order.len() as u64;
        let pass = position / items;
        if self.pass.replace(pass) != Some(pass) {
            let mut random = Random::new(self.seed, &format!("pass {pass}"));
            for item in 0..self.order.len() {
                self.order[item] = item;
                self.order.swap(item, random.below(item + 1));
            }
        }
        self.order[(position % items) as usize]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_pass_has_every_item_once_in_an_order_of_its_own() {
        let mut shuffle = Shuffle::new(20, 1);
        let mut passes =
            [0..20, 20..40].map(|pass| pass.map(|at| shuffle.at(at)).collect::<Vec<_>>());
        assert_ne!(passes[0], passes[1]);
        assert_eq!(Shuffle::new(20, 1).at(27), passes[1][7]);
        for pass in &mut passes {
            pass.sort();
            assert!(pass.iter().copied().eq(0..20));
        }
    }
}
