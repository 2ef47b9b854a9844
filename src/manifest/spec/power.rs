//! `[power]`.

use super::metric::{Builtin, Implicit};
use crate::manifest::tree::{Fields, FromNode, Names, Node};
use crate::manifest::{PatternTemplate, Place, Result, keys};

pub struct Power {
    place: Place,
    /// What the program prints where the region starts, and where it ends.
    pub between: Option<[PatternTemplate; 2]>,
}

/// What the sensors can tell of an attempt.
#[derive(Clone, Copy)]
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
    pub(super) const ALL: [(&str, Self); 7] = [
        ("mean_power", Self::MeanPower),
        ("peak_power", Self::PeakPower),
        ("energy", Self::Energy),
        ("idle_power", Self::IdlePower),
        ("peak_gpu_memory", Self::PeakGpuMemory),
        ("cpu_mean_power", Self::CpuMeanPower),
        ("cpu_energy", Self::CpuEnergy),
    ];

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
        PowerFigure::ALL.into_iter().map(|(name, figure)| Implicit {
            name: name.to_owned(),
            builtin: Builtin::Power(figure),
            place: Some(self.place.clone()),
        })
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
