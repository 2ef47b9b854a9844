//! The summary of samples, and how sure it is.

use crate::manifest::Summary;
use crate::measure::median;

/// The 97.5% points of Student's t for 2 to 9 degrees of freedom.
const STUDENT: [f64; 8] = [4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262];

pub fn summarise(summary: Summary, samples: &[f64]) -> f64 {
    match summary {
        Summary::Median => median(samples),
        Summary::Mean => mean(samples),
        Summary::Min => samples.iter().copied().fold(f64::INFINITY, f64::min),
        Summary::Max => samples.iter().copied().fold(f64::NEG_INFINITY, f64::max),
    }
}

/// A 95% confidence interval of the summary, if there are enough samples for one.
pub fn interval(summary: Summary, samples: &[f64]) -> Option<[f64; 2]> {
    let interval = match summary {
        Summary::Median => of_median(samples),
        Summary::Mean => of_mean(samples),
        // No number of samples bounds how far the next may lie beyond them.
        Summary::Min | Summary::Max => None,
    };
    interval.filter(|ends| ends.iter().all(|end| end.is_finite()))
}

/// Summing differences keeps the mean of equal samples exact, which a tolerance of 0 relies on.
fn mean(samples: &[f64]) -> f64 {
    let (first, count) = (samples[0], samples.len() as f64);
    first + samples.iter().map(|sample| sample / count - first / count).sum::<f64>()
}

fn of_mean(samples: &[f64]) -> Option<[f64; 2]> {
    let (count, mean) = (samples.len() as f64, mean(samples));
    let freedom = count - 1.0;
    // Past the table, this series is within 0.001.
    let series = 1.96 + 2.372 / freedom + 2.823 / freedom.powi(2) + 2.556 / freedom.powi(3);
    let t = STUDENT.get(samples.len().checked_sub(3)?).unwrap_or(&series);
    let variance = samples.iter().map(|sample| (sample - mean).powi(2)).sum::<f64>() / freedom;
    let margin = t * (variance / count).sqrt();
    Some([mean - margin, mean + margin])
}

/// How many samples fall below the true median is binomial, whatever their distribution.
fn of_median(samples: &[f64]) -> Option<[f64; 2]> {
    let count = samples.len();
    let mut log_chance = -(count as f64) * std::f64::consts::LN_2;
    let (mut rank, mut tail) = (0, log_chance.exp());
    while tail <= 0.025 {
        rank += 1;
        log_chance += ((count + 1 - rank) as f64 / rank as f64).ln();
        tail += log_chance.exp();
    }
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    Some([sorted[rank.checked_sub(1)?], sorted[count - rank]])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn up_to(count: u32) -> Vec<f64> {
        (1..=count).map(f64::from).collect()
    }

    #[test]
    fn the_interval_of_a_median_has_the_ranks_of_the_sign_test() {
        let intervals = [5, 6, 20, 100].map(|count| interval(Summary::Median, &up_to(count)));
        assert_eq!(intervals, [None, Some([1.0, 6.0]), Some([6.0, 15.0]), Some([40.0, 61.0])]);
    }

    #[test]
    fn the_interval_of_a_mean_is_students() {
        assert_eq!(interval(Summary::Mean, &up_to(2)), None);
        for (count, expected) in [(5, 4.963), (11, 8.228), (21, 13.824)] {
            let [_, high] = interval(Summary::Mean, &up_to(count)).unwrap();
            assert!((high - expected).abs() < 0.002, "{count}: {high}");
        }
    }
}
