//! Matching each case with those that it runs after.

use std::collections::{HashMap, HashSet};
use std::ops::{Deref, Range};
use std::path::Path;
use std::sync::Arc;

use indexmap::IndexMap;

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

/// The matches for one entry of `after`. Cases with the same matches share them.
#[derive(Clone)]
pub struct Link {
    /// The same for all that share it.
    pub number: usize,
    targets: Arc<[Target]>,
}

impl Deref for Link {
    type Target = [Target];

    fn deref(&self) -> &[Target] {
        &self.targets
    }
}

impl<'a> IntoIterator for &'a Link {
    type Item = &'a Target;
    type IntoIter = std::slice::Iter<'a, Target>;

    fn into_iter(self) -> Self::IntoIter {
        self.targets.iter()
    }
}

impl Case<'_> {
    /// The folders that one turn runs after.
    pub fn targets(&self, turn: usize) -> impl Iterator<Item = Target> {
        self.links.get(turn).into_iter().flatten().flatten().copied()
    }

    /// Those of all its turns.
    pub fn links(&self) -> impl Iterator<Item = &Link> {
        self.links.iter().flatten()
    }
}

/// Keeps the cases that were asked for and all that they run after, and links them.
pub(super) fn link<'m>(mut cases: Vec<Case<'m>>, selection: &Selection) -> Result<Vec<Case<'m>>> {
    let mut is_kept = Vec::from_iter(cases.iter().map(|case| selection.keeps(case)));
    let (mut linker, mut used) = (Linker::new(&cases), HashSet::new());
    for index in (0..cases.len()).rev() {
        let (earlier, [case, ..]) = cases.split_at_mut(index) else { continue };
        if is_kept[index] && case.skip.is_none() && !case.spec().after.is_empty() {
            linker.link(case, earlier)?;
            let new = case.links().filter(|link| used.insert(link.number));
            new.flatten().for_each(|target| is_kept[target.case] = true);
        }
    }
    let (mut kept, mut places, mut moved) = (Vec::<Case>::new(), Vec::new(), HashMap::new());
    for (mut case, is_kept) in cases.into_iter().zip(is_kept) {
        places.push(kept.len());
        if !is_kept {
            continue;
        }
        for link in case.links.iter_mut().flatten() {
            let place = |target: &Target| Target { case: places[target.case], ..*target };
            let targets = || link.iter().map(place).collect::<Arc<_>>();
            link.targets = moved.entry(link.number).or_insert_with(targets).clone();
        }
        let earlier = case.links().flatten().map(|target| target.case);
        if let Some(skipped) = earlier.filter(|earlier| kept[*earlier].skip.is_some()).min() {
            case.skip = Some(format!("runs after {} (skipped)", kept[skipped].name));
        }
        // An entry that turned out to mean several folders may not suit the templates.
        (0..case.links.len()).try_for_each(|turn| case.planned_recipe(turn, &kept).map(drop))?;
        kept.push(case);
    }
    Ok(kept)
}

/// Where a sweep starts, and the params by which its cases are matched.
type IndexKey<'m> = (usize, Vec<&'m str>);

/// The targets of one sweep, by their values of those params.
type Index = HashMap<Vec<String>, Vec<Target>>;

struct Linker<'m> {
    /// Where the cases of each manifest are: a range for each of its profiles that is in use.
    sweeps: IndexMap<&'m Path, Vec<Range<usize>>>,
    indexes: HashMap<IndexKey<'m>, Index>,
    /// By the entries of `indexes` that each is made of.
    links: HashMap<Vec<(IndexKey<'m>, Vec<String>)>, Link>,
}

impl<'m> Linker<'m> {
    fn new(cases: &[Case<'m>]) -> Self {
        let mut end = 0;
        let sweeps = cases.chunk_by(|a, b| std::ptr::eq(a.spec(), b.spec())).map(|sweep| {
            end += sweep.len();
            (&*sweep[0].manifest().path, end - sweep.len()..end)
        });
        Self { sweeps: grouped(sweeps), indexes: HashMap::new(), links: HashMap::new() }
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
        let (mut entries, mut shared) = (Vec::new(), Vec::new());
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
            let key = values(case, turn, &shared);
            if index.contains_key(&key) {
                entries.push(((range.start, shared.clone()), key));
            }
        }
        let number = self.links.len();
        let link = self.links.entry(entries).or_insert_with_key(|entries| {
            let targets = entries.iter().flat_map(|(index, key)| &self.indexes[index][key]);
            Link { number, targets: targets.copied().collect() }
        });
        (link.clone(), shared)
    }
}

fn values(case: &Case, turn: usize, names: &[&str]) -> Vec<String> {
    let mut params = case.identity();
    params.extend(case.repeat_value(turn).map(|(name, value)| (name.to_owned(), value.clone())));
    names.iter().map(|name| sorted_text(params[*name].clone())).collect()
}
