//! CANDLE Uno on pairs of a cell line and a drug. Each has a few hidden traits, which decide both its
//! features and the response. Held-out pairs are new, though their cell lines and drugs are not.

use xrun_cli::Precision;
use xrun_engine::{Random, Tensor};
use xrun_models::uno;
use xrun_nn::{Optimiser, Plateau, RateSchedule, Scope, mean_squared_error};

use super::{Column, Defaults, Length, Part, Scorer, Values, Workload, between, draws};

const CELL_FEATURES: usize = 942;
const DRUG_FEATURES: usize = 5270;
/// The number of cell lines, and of drugs.
const KINDS: usize = 100;
const TRAITS: usize = 4;

pub struct Uno {
    pub width: usize,
}

impl Workload for Uno {
    fn defaults(&self) -> Defaults {
        Defaults { precision: Precision::F32, batch: 32, samples: 5120, streams: 2 }
    }

    fn columns(&self) -> Vec<Column> {
        vec![
            Column::new("cells", &[Length::Named("cell features", CELL_FEATURES)], Values::Any),
            Column::new("drugs", &[Length::Named("drug features", DRUG_FEATURES)], Values::Any),
            Column::new("responses", &[], Values::Any),
        ]
    }

    fn inputs(&self) -> usize {
        2
    }

    fn generate(&self, rows: usize, part: Part, seed: u64) -> Vec<Vec<f32>> {
        let cells = kinds(Random::new(seed, "cell lines"), CELL_FEATURES);
        let drugs = kinds(Random::new(seed, "drugs"), DRUG_FEATURES);
        let (mut random, mut columns) = (draws(part, seed), vec![Vec::new(); 3]);
        while columns[2].len() < rows {
            let [cell, drug] = [(); 2].map(|()| random.below(KINDS));
            if ((cell + drug) % 5 == 0) == (part == Part::HeldOut) {
                let ((cell, cell_features), (drug, drug_features)) = (&cells[cell], &drugs[drug]);
                let effect = cell[0] + drug[0] + cell[1] * drug[1] + cell[2] * drug[2];
                columns[0].extend_from_slice(cell_features);
                columns[1].extend_from_slice(drug_features);
                columns[2]
                    .push((1.0 + (-effect).exp()).recip() + between(&mut random, -0.02, 0.02));
            }
        }
        columns
    }

    fn predict<'g>(&self, net: &mut Scope<'g>, batch: &[Tensor<'g>]) -> Vec<Tensor<'g>> {
        vec![uno(net, [batch[0], batch[1]], self.width, 0.1)]
    }

    fn loss<'g>(&self, net: &mut Scope<'g>, batch: &[Tensor<'g>]) -> Tensor<'g> {
        let responses = self.predict(net, batch)[0];
        mean_squared_error(responses, batch[2].reshape(&responses.shape()))
    }

    /// The rate comes down from Keras's default for Adamax in 5 epochs of 50.
    fn optimiser(&self, _: usize) -> (Optimiser, RateSchedule) {
        let falling = RateSchedule { start: 1e-3, warm_up: 0.1, ..RateSchedule::constant(1e-4) };
        (Optimiser::ADAMAX, falling)
    }

    fn plateau(&self) -> Option<Plateau> {
        Some(Plateau::new(5, 0.1))
    }

    fn scorer(&self) -> Option<Scorer> {
        Some(fit)
    }
}

/// The traits and the features of each kind. A feature is a noisy multiple of one trait.
fn kinds(mut random: Random, features: usize) -> Vec<([f32; TRAITS], Vec<f32>)> {
    let mut draw = || between(&mut random, -1.0, 1.0);
    let gains: Vec<_> = (0..features).map(|_| 0.4 * draw()).collect();
    let kind = |_| {
        let traits = [(); TRAITS].map(|()| draw());
        let pairs = gains.iter().zip(traits.iter().cycle());
        (traits, pairs.map(|(gain, level)| gain * level + 0.1 * draw()).collect())
    };
    (0..KINDS).map(kind).collect()
}

fn fit(predictions: &[f32], responses: &[f32]) -> String {
    let mean = |term: &dyn Fn(f64, f64) -> f64| {
        let terms = predictions.iter().zip(responses).map(|(&a, &b)| term(a.into(), b.into()));
        terms.sum::<f64>() / responses.len() as f64
    };
    let centre = mean(&|_, response| response);
    let variance = mean(&|_, response| (response - centre).powi(2));
    let explained = 1.0 - mean(&|a, b| (a - b).powi(2)) / variance;
    let explained = match variance > 0.0 {
        true => format!("{explained:.4}"),
        false => "undefined, as all responses are equal".into(),
    };
    format!("MAE {:.4}, R² {explained}", mean(&|a, b| (a - b).abs()))
}

#[test]
fn the_fit_matches_a_worked_example() {
    assert_eq!(fit(&[2.5, 0.0, 2.0, 8.0], &[3.0, -0.5, 2.0, 7.0]), "MAE 0.5000, R² 0.9486");
    assert!(fit(&[2.5], &[3.0]).starts_with("MAE 0.5000, R² undefined"));
}
