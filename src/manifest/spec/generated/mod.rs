//! `[sweep]` and `[sample]`: params whose values expressions give.

mod expand;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;

pub use self::expand::Column;
use super::params::{self, MOST_CASES, ParamValue, Params};
use crate::manifest::tree::{Content, Fields, FromNode, Names, Node};
use crate::manifest::value::expression::{CsvFiles, Draw};
use crate::manifest::{Expression, Result, keys};

pub struct Generated {
    generators: IndexMap<String, Generator>,
    /// `sample.count` and `sample.seed`.
    count: usize,
    seed: usize,
    /// The manifest's.
    folder: PathBuf,
    /// The params of `repeat_over` and `[search]`, which change within a case.
    repeated: Option<String>,
    searched: Option<String>,
}

struct Generator {
    expression: Expression,
    /// It gives one value for each draw, and not a list.
    is_drawn: bool,
}

/// The name and the expression of each such param, and whether it is drawn.
fn entries<'a>(manifest: &Fields<'a>) -> Result<Vec<(&'a String, &'a Node, bool)>> {
    let swept = manifest.entries("sweep")?.into_iter().map(|(name, node)| (name, node, false));
    let drawn = manifest.table("sample", keys::SAMPLE)?.entries("params")?;
    Ok(swept.chain(drawn.into_iter().map(|(name, node)| (name, node, true))).collect())
}

/// The names of these params.
pub(super) fn declared(manifest: &Node, given: &Names) -> Result<Vec<String>> {
    let fields = Fields::open(manifest, &[], keys::MANIFEST)?;
    let mut places = IndexMap::<_, _>::from_iter(fields.entries("params")?);
    let mut names = Vec::new();
    for (name, node, _) in entries(&fields)? {
        params::refuse_taken(name, &node.key_place, given)?;
        if let Some(other) = places.insert(name, node) {
            let problem = format!("the param `{name}` is also declared at {}", other.key_place);
            return node.key_place.refuse(problem, "keep one of them");
        }
        params::refuse_too_many(places.len(), node)?;
        names.push(name.clone());
    }
    Ok(names)
}

impl Generated {
    pub(super) fn read(
        manifest: &Fields,
        path: &Path,
        repeated: Option<String>,
        searched: Option<String>,
    ) -> Result<Self> {
        let mut generators = IndexMap::new();
        let functions = [CsvFiles::FUNCTION].into_iter().chain(Draw::FUNCTIONS);
        let names = Vec::from_iter(manifest.names.iter().cloned().chain(functions.map(Into::into)));
        for (name, node, is_drawn) in entries(manifest)? {
            if !matches!(&node.content, Content::Scalar(value) if value.is_string()) {
                let help = "values that are written out belong in [params]";
                return Err(node.mismatch("an expression in quotes").help(help));
            } else if is_drawn && repeated.as_ref() == Some(name) {
                let problem = format!("each draw is a case, so `{name}` cannot be repeated over");
                return node.key_place.refuse(problem, "move it to [sweep] or [params]");
            }
            let expression = Expression::from_node(node, &names)?;
            let is_random =
                |it: &&str| expression.uses(it) && !manifest.names.contains(&(*it).into());
            if let Some(random) = Draw::FUNCTIONS.into_iter().find(|it| !is_drawn && is_random(it))
            {
                return node
                    .place
                    .refuse(format!("`{random}` draws at random"), "move this to [sample]");
            }
            generators.insert(name.clone(), Generator { expression, is_drawn });
        }
        generators.retain(|name, _| searched.as_ref() != Some(name));
        let sample = manifest.table("sample", keys::SAMPLE)?;
        let mut count = 1;
        if manifest.node("sample").is_some() {
            sample.node("params").ok_or_else(|| sample.missing("params"))?;
            count = sample.get::<NonZeroUsize>("count")?.get();
        }
        if let Some(node) = sample.node("count").filter(|_| count > MOST_CASES) {
            return node.place.refuse("this is past the limit of 100,000 cases", "draw fewer");
        }
        let folder = path.parent().unwrap_or(path).to_owned();
        Ok(Self { generators, count, seed: sample.get("seed")?, folder, repeated, searched })
    }

    pub fn has(&self, param: &str) -> bool {
        self.generators.contains_key(param)
    }

    /// Whether one of the expressions names this param.
    pub fn uses(&self, param: &str) -> bool {
        self.generators.values().any(|generator| generator.expression.uses(param))
    }

    /// Gives each of these params all the values that it has in any case.
    pub(super) fn fill_in(&self, params: &mut Params) -> Result<()> {
        let listed = params.iter().map(|(name, it)| (&**name, (!self.has(name)).then_some(&**it)));
        match self.expand(&Vec::from_iter(listed), &|_, values| Ok(values)) {
            Ok((columns, _)) => {
                for Column { param, generated, .. } in columns {
                    params[param].extend(generated);
                }
            }
            // It may be in a profile for another machine. If it is used, planning fails likewise.
            Err(error) if error.depends_on_environment => {
                for (name, Generator { expression, .. }) in &self.generators {
                    params[name].push(ParamValue::unknown(expression));
                }
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }
}
