//! Why a model cannot run.

use std::borrow::Borrow;
use std::fmt;
use std::path::PathBuf;

use xrun_pt2::Node;

/// The first few names, and a count of the others.
pub fn some_of(names: &[impl Borrow<str>]) -> String {
    let (named, others) = names.split_at(names.len().min(4));
    match others.len() {
        0 => named.join(", "),
        count => format!("{} and {count} more", named.join(", ")),
    }
}

/// Why a model could not be built, fed or read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Some ops have no translation.
    #[error(
        "{0}: the engine cannot run these ops:\n{1}\
         write them with the ops of docs/your-model-ops.md, and export the model again"
    )]
    Ops(PathBuf, Refusals),
    /// Something about the whole model is not supported. The text has the fix.
    #[error("{0}: {1}")]
    Model(PathBuf, String),
    /// A number does not suit the input that it was given for.
    #[error("`{name}` holds {number}, but the model takes only numbers from {least} to {most}")]
    #[expect(missing_docs, reason = "the message says it")]
    Range { name: String, number: i64, least: i64, most: i64 },
    /// The engine failed.
    #[error(transparent)]
    Engine(#[from] xrun_engine::Error),
}

/// Why one call cannot be translated. For an op that is unknown there is nothing to add.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Unsupported(pub String);

pub type Translated<T> = Result<T, Unsupported>;

pub fn unsupported<T>(why: impl Into<String>) -> Translated<T> {
    Err(Unsupported(why.into()))
}

/// The ops that cannot be translated, each with the modules that use it.
#[derive(Debug, Default)]
pub struct Refusals(Vec<(String, Unsupported, Vec<String>)>);

impl Refusals {
    pub(crate) fn add(&mut self, Node { target, module, .. }: &Node, why: Unsupported) {
        match self.0.iter_mut().find(|(op, reason, _)| op == target && *reason == why) {
            Some((.., modules)) if modules.contains(module) => {}
            Some((.., modules)) => modules.push(module.clone()),
            None => self.0.push((target.clone(), why, vec![module.clone()])),
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl fmt::Display for Refusals {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for (op, Unsupported(why), modules) in &self.0 {
            let colon = if why.is_empty() { "" } else { ": " };
            writeln!(out, "  {op}, in {}{colon}{why}", some_of(modules))?;
        }
        Ok(())
    }
}
