//! Reads a call's arguments by their names in the op's schema.

use std::cell::RefCell;

use xrun_pt2::{Argument, Node, TensorId, TensorMeta};

use crate::error::{Translated, Unsupported, unsupported};

/// Arguments that the result's shape and type already tell, or that change no number.
const HARMLESS: &str = "dtype layout device pin_memory memory_format non_blocking cudnn_enable \
    cudnn_enabled size keepdim output_size output_padding ceil_mode sparse sparse_grad";

pub struct Arguments<'a> {
    pub node: &'a Node,
    pub tensors: &'a [TensorMeta],
    /// The places of those that a translation has looked at.
    read: RefCell<Vec<usize>>,
}

impl<'a> Arguments<'a> {
    pub fn new(node: &'a Node, tensors: &'a [TensorMeta]) -> Self {
        Arguments { node, tensors, read: vec![0].into() }
    }

    /// An argument that its translation never looked at would be silently ignored.
    pub fn check_all_read(&self) -> Translated<()> {
        let matters = |&(at, (name, argument)): &(usize, &(String, Argument))| {
            *argument != Argument::None
                && !self.read.borrow().contains(&at)
                && !HARMLESS.split_whitespace().any(|harmless| harmless == name)
        };
        match self.node.arguments.iter().enumerate().find(matters) {
            Some((_, (name, _))) => unsupported(format!("its argument `{name}` is not supported")),
            None => Ok(()),
        }
    }

    /// The first that is given of some names, between spaces, as overloads differ in theirs.
    pub fn get(&self, names: &str) -> Option<&'a Argument> {
        let is_named = |(own, _): &(String, Argument)| names.split(' ').any(|name| name == own);
        self.at(self.node.arguments.iter().position(is_named)?)
    }

    pub fn at(&self, place: usize) -> Option<&'a Argument> {
        self.read.borrow_mut().push(place);
        let (_, argument) = self.node.arguments.get(place)?;
        (*argument != Argument::None).then_some(argument)
    }

    /// The first argument, which must be a tensor.
    pub fn operand(&self) -> Translated<&'a TensorMeta> {
        match self.at(0) {
            Some(&Argument::Tensor(tensor)) => Ok(&self.tensors[tensor]),
            _ => Err(wrong("self", "a tensor")),
        }
    }

    /// The first result.
    pub fn result(&self) -> &'a TensorMeta {
        &self.tensors[self.node.results[0]]
    }

    pub fn shape(&self) -> &'a [usize] {
        &self.result().shape
    }

    pub fn meta(&self, name: &str) -> Option<&'a TensorMeta> {
        Some(&self.tensors[self.get(name)?.tensors().next()?])
    }

    pub fn list(&self, name: &str) -> Translated<&'a [Option<TensorId>]> {
        match self.get(name) {
            Some(Argument::Tensors(tensors)) if !tensors.is_empty() => Ok(tensors),
            _ => Err(wrong(name, "a list of tensors")),
        }
    }

    pub fn number(&self, name: &str) -> Translated<Option<f64>> {
        self.get(name).map(|it| number(it).ok_or_else(|| wrong(name, "a number"))).transpose()
    }

    pub fn float(&self, name: &str, default: f32) -> Translated<f32> {
        Ok(self.number(name)?.map_or(default, |number| number as f32))
    }

    pub fn flag(&self, name: &str, default: bool) -> Translated<bool> {
        Ok(self.number(name)?.map_or(default, |number| number != 0.0))
    }

    pub fn int(&self, name: &str, default: i64) -> Translated<i64> {
        match self.ints(name)?[..] {
            [] => Ok(default),
            [int] => Ok(int),
            _ => Err(wrong(name, "one integer")),
        }
    }

    /// A count or a length.
    pub fn count(&self, name: &str, default: usize) -> Translated<usize> {
        self.counts(name).map(|counts| counts.first().copied().unwrap_or(default))
    }

    /// Empty if it is not given.
    pub fn ints(&self, name: &str) -> Translated<Vec<i64>> {
        match self.get(name) {
            None => Ok(Vec::new()),
            Some(Argument::Int(int)) => Ok(vec![*int]),
            Some(Argument::Ints(ints)) => Ok(ints.clone()),
            Some(_) => Err(wrong(name, "fixed integers")),
        }
    }

    pub fn counts(&self, name: &str) -> Translated<Vec<usize>> {
        let count = |int| u32::try_from(int).map_err(|_| wrong(name, "a count"));
        self.ints(name)?.into_iter().map(|int| Ok(count(int)? as usize)).collect()
    }

    pub fn text(&self, name: &str) -> Option<&'a str> {
        if let Argument::Text(text) = self.get(name)? { Some(text) } else { None }
    }

    pub fn axis(&self, name: &str, default: i64, rank: usize) -> Translated<usize> {
        axis(self.int(name, default)?, rank)
    }

    /// Distinct axes.
    pub fn axes(&self, name: &str, rank: usize) -> Translated<Vec<usize>> {
        let axes = self.ints(name)?.into_iter().map(|it| axis(it, rank));
        let axes = axes.collect::<Translated<Vec<_>>>()?;
        let repeats = (0..axes.len()).any(|at| axes[..at].contains(&axes[at]));
        if repeats { Err(wrong(name, "distinct axes")) } else { Ok(axes) }
    }
}

pub fn number(argument: &Argument) -> Option<f64> {
    match *argument {
        Argument::Bool(flag) => Some(flag.into()),
        Argument::Int(int) => Some(int as f64),
        Argument::Float(float) => Some(float),
        _ => None,
    }
}

/// A negative one counts from the end.
pub fn axis(given: i64, rank: usize) -> Translated<usize> {
    let axis = usize::try_from(if given < 0 { given + rank as i64 } else { given }).ok();
    axis.filter(|&axis| axis < rank)
        .ok_or_else(|| Unsupported(format!("a tensor of {rank} axes has no axis {given}")))
}

pub fn wrong(names: &str, wanted: &str) -> Unsupported {
    let name = names.split(' ').next().unwrap_or_default();
    Unsupported(format!("its argument `{name}` must be {wanted}"))
}
