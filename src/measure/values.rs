//! From the matches of one point in one attempt to a sample.

use super::number::{finite, median};
use super::output::Result;
use crate::manifest::Take;

/// The value of one match.
pub type Reading = std::result::Result<f64, Fault>;

/// Why a match has no value. Each holds a message that quotes the text.
pub enum Fault {
    /// The program says that there is none, as with `N/A`.
    Absent(String),
    /// There is one, but reading it would be a guess.
    Unclear(String),
    /// It fails the attempt wherever it stands, as NaN does.
    Invalid(String),
}

impl Fault {
    /// Adds where the text is to the message.
    pub fn at(mut self, place: impl std::fmt::Display) -> Self {
        let (Self::Absent(problem) | Self::Unclear(problem) | Self::Invalid(problem)) = &mut self;
        let (first, help) = problem.split_at(problem.find('\n').unwrap_or(problem.len()));
        *problem = format!("{first}, {place}{help}");
        self
    }

    fn message(self) -> String {
        let (Self::Absent(problem) | Self::Unclear(problem) | Self::Invalid(problem)) = self;
        problem
    }
}

/// Folds matches into a sample as they come. Only a median needs them all.
pub struct Values {
    take: Take,
    count: usize,
    kept: Result<Vec<f64>>,
    /// The fault of the latest match, which a later value may make harmless.
    pending: Option<Fault>,
    /// Not all values were the same.
    pub differ: bool,
    /// A least or greatest value was taken although some were absent.
    pub has_gaps: bool,
}

impl Values {
    pub fn new(take: Take) -> Self {
        Self { take, count: 0, kept: Ok(Vec::new()), pending: None, differ: false, has_gaps: false }
    }

    pub fn add(&mut self, value: Reading) {
        let Ok(kept) = &mut self.kept else { return };
        let value = match (value, self.take) {
            (Ok(value), _) => value,
            (Err(Fault::Invalid(problem)), _) => return self.kept = Err(problem),
            (Err(_), Take::First) if self.count > 0 => return,
            (Err(fault @ Fault::Absent(_)), _) | (Err(fault), Take::Last) => {
                return self.pending = Some(fault);
            }
            (Err(fault), _) => return self.kept = Err(fault.message()),
        };
        match (self.pending.take(), self.take) {
            (None, _) | (_, Take::Last) => {}
            (Some(_), Take::Min | Take::Max) => self.has_gaps = true,
            (Some(fault), _) => return self.kept = Err(fault.message()),
        }
        self.count += 1;
        self.differ |= kept.first().is_some_and(|first| *first != value);
        match (kept.first_mut(), self.take) {
            (None, _) | (_, Take::Median) => kept.push(value),
            (Some(_), Take::First) => {}
            (Some(so_far), Take::Last) => *so_far = value,
            (Some(so_far), Take::Min) => *so_far = so_far.min(value),
            (Some(so_far), Take::Max) => *so_far = so_far.max(value),
            (Some(so_far), Take::Sum | Take::Mean) => *so_far += value,
        }
    }

    /// Whether every match said that it has no value.
    pub fn is_absent(&self) -> bool {
        self.count == 0 && self.kept.is_ok() && matches!(self.pending, Some(Fault::Absent(_)))
    }

    /// To be called after one match or more.
    pub fn sample(self) -> Result<f64> {
        let kept = self.kept?;
        finite(match (self.pending, self.take) {
            (Some(fault), _) => return Err(fault.message()),
            (None, Take::Median) => median(&kept),
            (None, Take::Mean) => kept[0] / self.count as f64,
            (None, _) => kept[0],
        })
    }
}
