//! `[search]`.

use std::num::NonZeroUsize;

use super::metric::{Builtin, Implicit};
use super::params::ParamValue;
use crate::manifest::tree::{Fields, Names, Node};
use crate::manifest::{PatternTemplate, Place, Result, Setting, keys};

pub struct Search {
    pub place: Place,
    pub param: String,
    pub from: Setting<NonZeroUsize>,
    pub to: Setting<NonZeroUsize>,
    pub step: Setting<NonZeroUsize>,
    pub until: PatternTemplate,
}

impl Search {
    /// The name of the param, which is needed before any template can be read.
    pub(super) fn param_in(node: &Node) -> Result<&Node> {
        let missing = || node.place.error("`param` is missing").help("name the param to search");
        Fields::open(node, &[], keys::SEARCH)?.node("param").ok_or_else(missing)
    }

    pub(super) fn read(node: &Node, names: &Names) -> Result<Self> {
        let fields = Fields::open(node, names, keys::SEARCH)?;
        Ok(Self {
            place: node.key_place.clone(),
            param: fields.get("param")?,
            from: fields.get("from")?,
            to: fields.get("to")?,
            step: fields.get("step")?,
            until: fields.get("until")?,
        })
    }

    /// Takes the place of whatever values the manifest gives the param.
    pub(super) fn value(&self) -> ParamValue {
        let templates = [&self.from, &self.to, &self.step].into_iter().filter_map(|it| match it {
            Setting::Computed(template) => Some(template),
            Setting::Fixed(_) => None,
        });
        let uses = templates.flat_map(|it| it.expressions()).flat_map(|it| it.names.clone());
        ParamValue::searched(self.place.clone(), uses.collect())
    }

    /// The metric that holds what was found.
    pub(super) fn metric(&self) -> Implicit {
        Implicit::new(&format!("max_{}", self.param), Builtin::Largest, Some(&self.place))
    }
}
