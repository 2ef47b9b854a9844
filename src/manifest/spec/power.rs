//! `[power]`.

use strum::IntoEnumIterator;

use super::metric::{Builtin, Implicit};
use crate::manifest::tree::{Fields, FromNode, Names, Node};
use crate::manifest::{PatternTemplate, Place, Result, keys};

pub struct Power {
    place: Place,
    /// What the program prints where the region starts, and where it ends.
    pub between: Option<[PatternTemplate; 2]>,
}

/// What the sensors can tell of an attempt.
#[derive(Clone, Copy, strum::EnumIter, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum PowerFigure {
    MeanPower,
    PeakPower,
    Energy,
    IdlePower,
    PeakGpuMemory,
    CpuMeanPower,
    CpuEnergy,
}

impl PowerFigure {
    pub(super) fn unit(self) -> &'static str {
        match self {
            Self::MeanPower | Self::PeakPower | Self::IdlePower | Self::CpuMeanPower => "W",
            Self::Energy | Self::CpuEnergy => "J",
            Self::PeakGpuMemory => "MiB",
        }
    }
}

impl Power {
    pub(super) fn metrics(&self) -> impl Iterator<Item = Implicit> {
        PowerFigure::iter()
            .map(|it| Implicit::new(it.into(), Builtin::Power(it), Some(&self.place)))
    }
}

impl FromNode for Power {
    fn from_node(node: &Node, names: &Names) -> Result<Self> {
        let fields = Fields::open(node, names, keys::POWER)?;
        let between = fields.node("between").map(|node| {
            fields.list("between")?.try_into().map_err(|_| {
                let error = node.place.error("`between` takes two patterns");
                error.help("write between = ['^Timing starts', '^Timing ends']")
            })
        });
        Ok(Self { place: node.key_place.clone(), between: between.transpose()? })
    }
}
