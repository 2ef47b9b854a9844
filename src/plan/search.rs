//! The values that a search may try, and the order in which it tries them.

use super::case::Case;
use super::container::Request;
use super::needs::Demand;
use super::recipe::Recipe;
use super::scope::Surroundings;
use crate::manifest::{Result, Scope, Search, Setting};

/// The multiples of `step` up to `to`.
#[derive(Clone, Copy)]
pub struct Grid {
    pub from: usize,
    pub to: usize,
    pub step: usize,
}

impl Grid {
    pub(super) fn render(search: &Search, scope: &Scope) -> Result<Self> {
        let (from, to) = (search.from.get(scope)?.get(), search.to.get(scope)?.get());
        let step = search.step.get(scope)?.get();
        if let Some((key, value)) = [("from", from), ("step", step)].iter().find(|it| it.1 > to) {
            let problem = format!("`{key}` is {value}, which is above `to`, {to}");
            return Err(search.place.error(problem).help("raise `to`"));
        }
        Ok(Self { from: (from / step).max(1) * step, to: to / step * step, step })
    }

    /// The value to try, given the largest that has passed and the smallest that was too large.
    pub fn next(self, passed: Option<usize>, too_large: Option<usize>) -> Option<usize> {
        let low = passed.unwrap_or(0);
        let next = match too_large {
            Some(high) => low.midpoint(high) / self.step * self.step,
            None => low.saturating_mul(2).clamp(self.from, self.to),
        };
        (next > low).then_some(next)
    }

    /// A bound on the values that it tries.
    pub fn most_points(self) -> usize {
        let halvings = |count: usize| (usize::BITS - (count - 1).leading_zeros()) as usize;
        1 + halvings(self.to.div_ceil(self.from)) + halvings(self.to / self.step)
    }
}

impl Case<'_> {
    /// What is settled once for a case must be the same at both ends of its search, and what it
    /// runs must not.
    pub(super) fn check_search(&self) -> Result<()> {
        let (manifest, spec) = (self.manifest(), self.spec());
        let (Some(grid), Some(search)) = (self.search, &spec.search) else { return Ok(()) };
        let settled = |value| {
            let scope = self.scope_in(0, Some(value), Surroundings::planned(spec))?;
            let setup =
                Recipe::render_setup(manifest, spec, &scope)?.map(|recipe| recipe.command_line());
            let needs =
                (Demand::render(spec, &scope, false)?, Setting::get_optional(&spec.ranks, &scope)?);
            let needs = (needs, Request::render(&self.sweep, &scope)?);
            let recipe = Recipe::render(manifest, spec, scope)?;
            let app = recipe.app().map(str::to_owned);
            let services = recipe.services.iter().filter_map(|service| service.recipe.app());
            let service_apps = Vec::from_iter(services.map(str::to_owned));
            let commands =
                recipe.all_programs().map(|recipe| (recipe.command_line(), recipe.cwd.clone()));
            let given = (Vec::from_iter(commands), recipe.files);
            let golden = recipe.checks.golden.and_then(|golden| golden.path);
            Ok((needs, setup, app, golden, given, service_apps))
        };
        let (first, last) = (settled(grid.from)?, settled(grid.to)?);
        let differences = [
            ("[needs] and [launch]", first.0 != last.0),
            ("[setup]", first.1 != last.1),
            ("run.app", first.2 != last.2),
            ("golden.path", first.3 != last.3),
            ("the apps of [services]", first.5 != last.5),
        ];
        let param = &search.param;
        if let Some((what, _)) = differences.iter().find(|(_, differs)| *differs) {
            let problem = format!("{what} cannot depend on `{param}`, which is searched");
            let help = "use a value that suits the whole search, or sweep the param instead";
            Err(search.place.error(problem).help(help))
        } else if grid.from < grid.to && first.4 == last.4 {
            let problem = format!("`{param}` is searched, but the program is never given it");
            let help = format!(
                "check search.param, or use {{{{ {param} }}}} in [run], [services] or [files]"
            );
            Err(search.place.error(problem).help(help))
        } else {
            Ok(())
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 5000, ..ProptestConfig::default() })]

        #[test]
        fn a_search_finds_the_largest_multiple_that_fits_and_tries_none_twice(
            from in 1usize..300, above in 0usize..300, step in 1usize..9, limit in 0usize..3000,
        ) {
            let grid = Grid { from: from * step, to: (from + above) * step, step };
            let (mut passed, mut too_large, mut tried) = (None, None, Vec::new());
            while let Some(value) = grid.next(passed, too_large) {
                prop_assert!(!tried.contains(&value) && value % step == 0 && value <= grid.to);
                tried.push(value);
                *(if value <= limit { &mut passed } else { &mut too_large }) = Some(value);
            }
            prop_assert_eq!(passed.unwrap_or(0), limit.min(grid.to) / step * step);
            prop_assert!(tried.len() <= grid.most_points());
        }
    }
}
