//! The samples of a run: generated, or a user's arrays once they are checked.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use xrun_data::arrays::{self, Array};

/// A row's number, and the sum of two, must be exact in f32.
pub const MOST_ROWS: usize = 1 << 23;

/// An array that a model needs, with one row for each sample.
#[derive(Clone)]
pub struct Column {
    pub name: &'static str,
    /// The axes of one sample.
    pub axes: Vec<Length>,
    pub values: Values,
}

#[derive(Clone, Copy)]
pub enum Length {
    Fixed(usize),
    /// A user's arrays may have any length here, if they agree wherever the name stands.
    Named(&'static str, usize),
}

#[derive(Clone, Copy)]
pub enum Values {
    Any,
    Fractions,
    /// 0 or 1.
    Flags,
    /// Ones, and then zeros.
    Mask,
    /// Whole numbers below `--classes`.
    Classes(usize),
    /// Whole numbers below the length of this name.
    Places(&'static str),
}

impl Column {
    pub fn new(name: &'static str, axes: &[Length], values: Values) -> Column {
        Column { name, axes: axes.into(), values }
    }

    pub fn shape(&self) -> Vec<usize> {
        self.axes.iter().map(|&(Length::Fixed(length) | Length::Named(_, length))| length).collect()
    }

    pub fn width(&self) -> usize {
        self.shape().iter().product()
    }

    /// Takes the array's lengths for those that have names, and gives its rows.
    fn fit(&mut self, array: &Array, known: &mut HashMap<&str, usize>) -> Result<usize> {
        let mut lengths = array.shape.clone();
        if lengths.len() > self.axes.len() + 1 {
            lengths.truncate(1);
            lengths.extend(array.shape[1..].iter().filter(|&&length| length != 1));
        }
        let mut wanted = [&[Length::Named("samples", 0)], &self.axes[..]].concat();
        let describe = |axis: &Length| match axis {
            Length::Fixed(length) => length.to_string(),
            Length::Named(name, _) if known.contains_key(name) => {
                format!("{name} = {}", known[name])
            }
            Length::Named(name, _) => name.to_string(),
        };
        let description = wanted.iter().map(describe).collect::<Vec<_>>().join(", ");
        let fits = |(axis, &found): (&mut Length, &usize)| match axis {
            Length::Fixed(length) => *length == found,
            Length::Named(name, length) => {
                *length = *known.entry(name).or_insert(found);
                *length == found && found > 0
            }
        };
        let (file, name, shape) = (array.file.display(), self.name, &array.shape);
        ensure!(!lengths.contains(&0), "{file}: `{name}` is empty; save samples in it");
        let fits = wanted.len() == lengths.len() && wanted.iter_mut().zip(&lengths).all(fits);
        ensure!(fits, "{file}: `{name}` is {shape:?}; reshape or transpose it to [{description}]");
        self.axes = wanted.split_off(1);
        Ok(lengths[0])
    }

    fn check(&self, array: &Array, known: &HashMap<&str, usize>) -> Result<()> {
        let below = |bound: usize| Some((bound - 1) as f32);
        let (most, fix) = match self.values {
            Values::Any => return Ok(()),
            Values::Fractions => (None, "scale it to lie from 0 to 1".into()),
            Values::Flags | Values::Mask => (below(2), "it must be 0 or 1".into()),
            Values::Classes(count) => {
                (below(count), format!("use whole numbers below {count}, or raise --classes"))
            }
            Values::Places(name) => {
                (below(known[name]), format!("use whole numbers below {}", known[name]))
            }
        };
        let is_bad = |value: &f32| {
            !(0.0..=most.unwrap_or(1.0)).contains(value) || (most.is_some() && value.fract() != 0.0)
        };
        let (file, name) = (array.file.display(), self.name);
        if let Some(at) = array.values.iter().position(is_bad) {
            let (row, value) = (at / self.width(), array.values[at]);
            bail!("{file}: row {row} of `{name}` holds {value}; {fix}");
        }
        let has_gap = |row: &[f32]| !row.is_sorted_by(|before, after| before >= after);
        if matches!(self.values, Values::Mask)
            && let Some(row) = array.values.chunks(self.width()).position(has_gap)
        {
            bail!("{file}: row {row} of `{name}` has a 1 after a 0; put the padding last");
        }
        Ok(())
    }
}

/// Which samples to generate. No sample is in both parts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Part {
    Training,
    HeldOut,
}

pub struct Set {
    pub columns: Vec<Column>,
    pub rows: usize,
    pub source: Source,
}

pub enum Source {
    /// They are made only when the device is known to have room.
    Generated(Part),
    /// The values of each column.
    Given(Vec<Vec<f32>>),
}

impl Set {
    pub fn read(path: &Path, mut columns: Vec<Column>) -> Result<Set> {
        let names: Vec<_> = columns.iter().map(|column| column.name).collect();
        let (arrays, mut known, mut rows) = (arrays::read(path, &names)?, HashMap::new(), 0);
        for (column, array) in columns.iter_mut().zip(&arrays) {
            rows = column.fit(array, &mut known)?;
            column.check(array, &known)?;
        }
        ensure!(rows <= MOST_ROWS, "{}: {rows} samples; keep at most {MOST_ROWS}", path.display());
        let values = arrays.into_iter().map(|array| array.values).collect();
        Ok(Set { columns, rows, source: Source::Given(values) })
    }

    /// These rows of given samples, or as many generated ones of a part.
    pub fn select(&self, rows: &[usize], part: Part) -> Set {
        let pick = |(column, values): (&Column, &Vec<f32>)| {
            let width = column.width();
            rows.iter().map(|row| &values[row * width..][..width]).collect::<Vec<_>>().concat()
        };
        let source = match &self.source {
            Source::Given(values) => {
                Source::Given(self.columns.iter().zip(values).map(pick).collect())
            }
            Source::Generated(_) => Source::Generated(part),
        };
        Set { columns: self.columns.clone(), rows: rows.len(), source }
    }
}
