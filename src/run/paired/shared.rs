//! Files of the working tree that a checkout's case uses, although the checkout has other versions.
//!
//! An absolute path or a link leads both sides to one file, so a change in it would always pass.

use std::path::{Path, PathBuf};

use indexmap::IndexSet;

use super::Side;
use crate::paths::resolved;
use crate::plan::Recipe;
use crate::resume::Stamp;

pub(super) const HELP: &str = "only a relative path follows the revision";

/// Among its programs and their first arguments, which are the scripts of interpreters.
pub(super) fn programs(side: &Side, index: usize) -> IndexSet<PathBuf> {
    among(side, index, |recipe| {
        let program = side.context.environment.program_of(&side.cases[index], recipe);
        program.map(|it| it.path).into_iter().chain(recipe.args.first().cloned()).collect()
    })
}

/// Among its other arguments and its variables. The user may well mean these to be the same.
pub(super) fn inputs(side: &Side, index: usize) -> IndexSet<PathBuf> {
    let all = among(side, index, |recipe| {
        let texts = recipe.args.iter().chain(recipe.env.iter().map(|(_, value)| value));
        let ends_word = |c: char| c.is_whitespace() || "=:;,|&<>()'\"".contains(c);
        let words = texts.flat_map(|text| text.split(ends_word).chain([text.as_str()]));
        words.map(str::to_owned).collect()
    });
    &all - &programs(side, index)
}

fn among(side: &Side, index: usize, paths: impl Fn(&Recipe) -> Vec<String>) -> IndexSet<PathBuf> {
    let recipe = side.cases[index].planned_recipe(0, &side.cases);
    let recipes = recipe.iter().flat_map(Recipe::all_programs);
    let paths =
        recipes.flat_map(|recipe| paths(recipe).into_iter().map(|path| recipe.cwd.join(path)));
    paths.filter(|path| path.is_file() && has_changed(side, path)).map(|it| resolved(&it)).collect()
}

fn has_changed(side: &Side, path: &Path) -> bool {
    let hash = |path: &Path| side.context.environment.hashes.of(path, Stamp::of(path)?);
    let own = side.checkout.counterpart(path).and_then(|own| hash(&own));
    own.is_some() && own != hash(path)
}
