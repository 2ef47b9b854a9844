//! Matching each case with those that it runs after.

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;

use super::case::Case;
use super::selection::Selection;
use super::sweep::sorted_text;
use crate::grouping::grouped;
use crate::manifest::{After, Result};

/// A folder that `{{ after.NAME }}` stands for.
#[derive(Clone, Copy)]
pub struct Target {
    /// Its place in the plan.
    pub case: usize,
    /// Given if the match is with one value of its `repeat_over`; else its last attempt is meant.
    pub turn: Option<usize>,
}

/// The matches for one entry of `after`.
pub(super) type Link = Vec<Target>;

/// Keeps the cases that were asked for and all that they run after, and links them.
pub(super) fn link<'m>(mut cases: Vec<Case<'m>>, selection: &Selection) -> Result<Vec<Case<'m>>> {
    let mut is_kept = Vec::from_iter(cases.iter().map(|case| selection.keeps(case)));
    let mut matcher = Matcher::new(&cases);
    for index in (0..cases.len()).rev() {
        let (earlier, [case, ..]) = cases.split_at_mut(index) else { continue };
        if is_kept[index] && case.skip.is_none() && !case.spec().after.is_empty() {
            matcher.link(case, earlier)?;
            case.prerequisites().into_iter().for_each(|earlier| is_kept[earlier] = true);
        }
    }
    let (mut kept, mut places) = (Vec::<Case>::new(), Vec::new());
    for (mut case, is_kept) in cases.into_iter().zip(is_kept) {
        places.push(kept.len());
        if !is_kept {
            continue;
        }
        for target in case.links.iter_mut().flatten().flatten() {
            target.case = places[target.case];
        }
        let mut earlier = case.prerequisites().into_iter().map(|index| &kept[index]);
        if let Some(skipped) = earlier.find(|earlier| earlier.skip.is_some()) {
            case.skip = Some(format!("runs after {} (skipped)", skipped.name));
        }
        // An entry that turned out to mean several folders may not suit the templates.
        (0..case.links.len()).try_for_each(|turn| case.planned_job(turn, &kept).map(drop))?;
        kept.push(case);
    }
    Ok(kept)
}

/// The targets of one sweep, by their values of some params.
type Index = HashMap<Vec<String>, Link>;

struct Matcher<'m> {
    /// Where the cases of each manifest are: a range for each of its profiles that is in use.
    sweeps: indexmap::IndexMap<&'m Path, Vec<Range<usize>>>,
    indexes: HashMap<(usize, Vec<&'m str>), Index>,
}

impl<'m> Matcher<'m> {
    fn new(cases: &[Case<'m>]) -> Self {
        let mut end = 0;
        let sweeps = cases.chunk_by(|a, b| std::ptr::eq(a.spec(), b.spec())).map(|sweep| {
            end += sweep.len();
            (&*sweep[0].manifest().path, end - sweep.len()..end)
        });
        Self { sweeps: grouped(sweeps), indexes: HashMap::new() }
    }

    fn link(&mut self, case: &mut Case<'m>, earlier: &[Case<'m>]) -> Result<()> {
        let mut links = vec![Vec::new(); case.turns()];
        for (turn, links) in links.iter_mut().enumerate() {
            for after in &case.spec().after {
                let (link, shared) = self.matches(case, turn, after, earlier);
                if !link.is_empty() {
                    links.push(link);
                    continue;
                }
                let values = shared.iter().zip(values(case, turn, &shared));
                let values = values.map(|(name, value)| format!(" {name}={value}"));
                let problem =
                    format!("no case of {} matches{}", after.name, String::from_iter(values));
                // On a machine that meets all needs there may be one.
                let mut theirs = earlier.iter().filter(|other| other.manifest().path == after.path);
                if case.fallback.is_some() || theirs.any(|other| other.fallback.is_some()) {
                    case.skip = Some(problem);
                    return Ok(());
                }
                return Err(after.place.error(problem).help(
                    "params with one name must have one value in both: add the value there, or list the params to compare in `after_match`",
                ));
            }
        }
        case.links = links;
        Ok(())
    }

    /// Also gives the params that were compared.
    fn matches(
        &mut self,
        case: &Case<'m>,
        turn: usize,
        after: &After,
        earlier: &[Case<'m>],
    ) -> (Link, Vec<&'m str>) {
        let (mut link, mut shared) = (Link::new(), Vec::new());
        for range in self.sweeps.get(&*after.path).into_iter().flatten() {
            let theirs = earlier[range.start].spec();
            let names = theirs.params.keys().filter(|name| case.spec().after_match.contains(name));
            shared = names.map(String::as_str).collect();
            let index = self.indexes.entry((range.start, shared.clone())).or_insert_with(|| {
                let by_turn =
                    theirs.repeat_over.as_deref().is_some_and(|name| shared.contains(&name));
                let mut index = Index::new();
                for case in range.clone() {
                    for turn in 0..if by_turn { earlier[case].turns() } else { 1 } {
                        let target = Target { case, turn: by_turn.then_some(turn) };
                        let key = values(&earlier[case], turn, &shared);
                        index.entry(key).or_default().push(target);
                    }
                }
                index
            });
            link.extend(index.get(&values(case, turn, &shared)).into_iter().flatten());
        }
        (link, shared)
    }
}

fn values(case: &Case, turn: usize, names: &[&str]) -> Vec<String> {
    let mut params = case.identity();
    params.extend(case.repeat_value(turn).map(|(name, value)| (name.to_owned(), value.clone())));
    names.iter().map(|name| sorted_text(params[*name].clone())).collect()
}
