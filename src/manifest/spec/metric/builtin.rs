//! The metrics that need no source.

use crate::manifest::spec::power::PowerFigure;
use crate::manifest::tree::Node;
use crate::manifest::{Place, Result, units};

/// What xrun itself measures.
#[derive(Clone, Copy)]
pub enum Builtin {
    WallTime,
    CpuTime,
    PeakMemory,
    Power(PowerFigure),
    /// What `[search]` finds. To the formulas of an attempt it is the value being tried.
    Largest,
}

/// A metric that a manifest has without declaring it.
pub struct Implicit {
    pub name: String,
    pub builtin: Builtin,
    /// The table that asks for it; `None` if every manifest has it.
    pub place: Option<Place>,
}

impl Implicit {
    pub fn new(name: &str, builtin: Builtin, place: Option<&Place>) -> Self {
        Self { name: name.to_owned(), builtin, place: place.cloned() }
    }
}

impl Builtin {
    pub(super) const USUAL: [(&str, Self); 3] = [
        ("wall_time", Self::WallTime),
        ("cpu_time", Self::CpuTime),
        ("peak_memory", Self::PeakMemory),
    ];

    pub fn unit(self) -> Option<&'static str> {
        Some(match self {
            Self::WallTime | Self::CpuTime => "s",
            Self::PeakMemory => "MiB",
            Self::Power(figure) => figure.unit(),
            Self::Largest => return None,
        })
    }
}

pub(super) fn read(
    name: &str,
    node: &Node,
    unit: &mut Option<String>,
    implicit: &[Implicit],
) -> Result<Builtin> {
    let Some(&Implicit { builtin, .. }) = implicit.iter().find(|implicit| implicit.name == name)
    else {
        let error = node.key_place.error(format!("the metric `{name}` has no source"));
        if name.parse::<PowerFigure>().is_ok() {
            return Err(error.help("add [power] to measure it"));
        }
        return Err(error.help(
            "add `regex`, `json`, `csv` or `formula`; only wall_time, cpu_time and peak_memory need none",
        ));
    };
    let Some(own) = builtin.unit() else { return Ok(builtin) };
    let unit = unit.get_or_insert_with(|| own.to_owned());
    let problem = || format!("{name} is measured in {own}, which cannot be converted to {unit}");
    units::convert(1.0, own, unit).map(|_| builtin).ok_or_else(|| node.key_place.error(problem()))
}
