//! A folder with an array for each column. The arrays stay on disk.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use xrun_data::npy::{Kind, Reader};

use super::column::{Column, Values};

/// An array of up to so many elements is checked before the first step, and any as it is read.
const CHECKED_AHEAD: usize = 1 << 24;

pub struct Set {
    pub samples: usize,
    pub batch: usize,
    arrays: Vec<Array>,
}

struct Array {
    column: Column,
    reader: Reader,
    /// Whether its first axis is the batch. If not, every step reads all of it.
    has_samples: bool,
}

impl Set {
    /// Checks the arrays against the columns. `hint` is for a missing last one.
    pub fn open(folder: &Path, columns: &[Column], batch: usize, hint: &str) -> Result<Set> {
        let files: Vec<_> = columns.iter().map(|column| format!("{}.npy", column.name)).collect();
        let (shown, needed) = (folder.display(), files.join(", "));
        ensure!(folder.is_dir(), "{shown} is not a folder; --data takes one that holds {needed}");
        let mut arrays: Vec<Array> = Vec::new();
        for (column, file) in columns.iter().zip(&files) {
            let (path, hint) =
                (folder.join(file), if Some(file) == files.last() { hint } else { "" });
            ensure!(
                path.is_file(),
                "{} is missing; the folder needs {needed}, from numpy.save{hint}",
                path.display()
            );
            arrays.push(Array::open(&path, column, batch)?);
        }

        let mut sampled = arrays.iter().filter(|array| array.has_samples);
        let Some(first) = sampled.next() else {
            bail!("no input of the model has an axis for the samples; export it with a batch")
        };
        let (samples, path) = (first.rows(), first.reader.path().display());
        ensure!(samples > 0, "{path} has no samples; save at least one");
        if let Some(other) = sampled.find(|other| other.rows() != samples) {
            let (other, rows) = (other.reader.path().display(), other.rows());
            bail!("{other} has {rows} samples, but {path} has {samples}; save as many of each");
        }
        arrays.iter().try_for_each(Array::check_ahead)?;
        Ok(Set { samples, batch, arrays })
    }

    /// These samples of each column.
    pub fn read(&self, samples: &[usize]) -> Result<Vec<Values>> {
        let read = |array: &Array| match array.has_samples {
            true => array.read(samples),
            false => array.read(&Vec::from_iter(0..array.rows())),
        };
        self.arrays.iter().map(read).collect()
    }
}

impl Array {
    fn open(path: &Path, column: &Column, batch: usize) -> Result<Array> {
        let (reader, shown) = (Reader::open(path)?, path.display());
        if let Some(problem) = column.refuses(reader.kind()) {
            bail!("{shown} {problem}");
        }
        let (found, wanted) = (reader.shape(), &column.shape[..]);
        let has_samples = wanted.first() == Some(&batch);
        if has_samples {
            let rest: String = wanted[1..].iter().map(|length| format!(", {length}")).collect();
            ensure!(
                found.get(1..) == wanted.get(1..),
                "{shown} is {found:?}, where [samples{rest}] is needed; {}",
                shape_fix(found, &wanted[1..])
            );
        } else {
            ensure!(
                found == wanted,
                "{shown} is {found:?}, where {wanted:?} is needed; its first axis is not the batch \
                 of {batch}, so save just what every step is to get"
            );
        }
        Ok(Array { column: column.clone(), reader, has_samples })
    }

    fn rows(&self) -> usize {
        self.reader.shape().first().copied().unwrap_or(1)
    }

    fn row_length(&self) -> usize {
        self.column.shape.iter().skip(1).product::<usize>().max(1)
    }

    fn check_ahead(&self) -> Result<()> {
        if self.rows() * self.row_length() > CHECKED_AHEAD {
            return Ok(());
        }
        let (rows, part) = (self.rows(), (1_usize << 16).div_ceil(self.row_length()));
        let check = |start: usize| self.read(&Vec::from_iter(start..rows.min(start + part)));
        (0..rows).step_by(part).try_for_each(|start| check(start).map(drop))
    }

    fn read(&self, rows: &[usize]) -> Result<Values> {
        let values = match self.column.kind {
            Kind::Float => Values::Floats(self.reader.floats(rows)?),
            _ => Values::Integers(self.reader.integers(rows)?),
        };
        let Some((at, problem)) = self.column.fault(&values) else { return Ok(values) };
        bail!("{}: row {} {problem}", self.reader.path().display(), rows[at / self.row_length()])
    }
}

/// How an array might come by samples of the wanted shape.
fn shape_fix(found: &[usize], wanted: &[usize]) -> String {
    let own = found.get(1..).unwrap_or_default();
    let [own_count, count] =
        [own, wanted].map(|shape| shape.iter().try_fold(1, |a, &b| b.checked_mul(a)));
    let long_axes = |shape: &[usize]| Vec::from_iter(shape.iter().copied().filter(|&it| it != 1));
    let is_flat = |shape: &[usize]| long_axes(shape).len() < 2;
    if found == wanted {
        "add an axis for the samples with array[None]".into()
    } else if own_count == count
        && (long_axes(own) == long_axes(wanted) || is_flat(own) || is_flat(wanted))
    {
        let lengths: String = wanted.iter().map(|length| format!(", {length}")).collect();
        format!("save array.reshape(-1{lengths})")
    } else if own
        .split_last()
        .is_some_and(|(last, rest)| wanted.split_first() == Some((last, rest)))
    {
        "put the channels first, with numpy.ascontiguousarray(numpy.moveaxis(array, -1, 1))".into()
    } else if own.split_last().is_some_and(|(_, rest)| rest == wanted) {
        "if it is one-hot, save array.argmax(-1)".into()
    } else {
        "resize or pad the samples, or export the model with samples of their shape".into()
    }
}
