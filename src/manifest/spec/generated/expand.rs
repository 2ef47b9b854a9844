//! Working out the values of generated params, for each combination of the params that they use.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;

use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use super::{Generated, Generator};
use crate::manifest::spec::params::MOST_CASES;
use crate::manifest::value::expression::{CsvFiles, Draw, after_those_used};
use crate::manifest::{Error, ParamValue, Result, Scope, discover};

/// A param's name and its values, unless those are to be generated.
type Param<'a> = (&'a str, Option<&'a [ParamValue]>);

/// What becomes of each list that is generated for a param.
type Adjust<'a> = &'a dyn Fn(&str, Vec<ParamValue>) -> Result<Vec<ParamValue>>;

/// Params that use each other, or are drawn together, are a group. They are not crossed: they
/// change together, as the columns of a table do from row to row.
pub struct Column {
    /// Its place among the params.
    pub param: usize,
    /// The same for all columns of a group.
    pub group: usize,
    /// For each row, the place of its value among those of the param.
    pub picks: Vec<usize>,
    /// Empty if the param's values were listed.
    pub generated: Vec<ParamValue>,
}

struct Expansion<'a> {
    source: &'a Generated,
    params: &'a [Param<'a>],
    adjust: Adjust<'a>,
    scope: Scope<'a>,
    /// For each param, its generated values by their text.
    values: Vec<IndexMap<String, ParamValue>>,
}

impl Generated {
    /// Also gives the files that were read.
    pub fn expand(&self, params: &[Param], adjust: Adjust) -> Result<(Vec<Column>, Vec<PathBuf>)> {
        if self.generators.is_empty() {
            return Ok(Default::default());
        }
        let (mut scope, files) = (Scope::default(), CsvFiles::default());
        scope.set("root", discover::root(&self.folder).to_string_lossy());
        files.offer(&mut scope, &self.folder);
        let values = params.iter().map(|_| IndexMap::new()).collect();
        let mut expansion = Expansion { source: self, params, adjust, scope, values };
        let mut columns = Vec::new();
        for (group, members) in expansion.groups()?.iter().enumerate() {
            let rows = expansion.rows(members)?;
            columns.extend(members.iter().enumerate().map(|(column, &param)| Column {
                param,
                group,
                picks: rows.iter().map(|row| row[column]).collect(),
                generated: std::mem::take(&mut expansion.values[param]).into_values().collect(),
            }));
        }
        Ok((columns, files.paths()))
    }
}

impl<'a> Expansion<'a> {
    fn generator(&self, param: usize) -> Option<&'a Generator> {
        let (name, listed) = self.params[param];
        self.source.generators.get(name).filter(|_| listed.is_none())
    }

    fn is_drawn(&self, param: usize) -> bool {
        self.generator(param).is_some_and(|it| it.is_drawn)
    }

    /// For each generated param, and each that those use in turn, the params that it uses.
    fn uses(&self) -> Result<IndexMap<usize, Vec<usize>>> {
        let places: HashMap<_, _> = self.params.iter().map(|(name, _)| *name).zip(0..).collect();
        let Generated { repeated, searched, .. } = self.source;
        let is_unsettled = |name: &&&String| {
            let is_own = [repeated, searched].iter().any(|it| it.as_ref() == Some(**name));
            is_own
                || (["dir", "after"].contains(&name.as_str())
                    && !places.contains_key(name.as_str()))
        };
        let mut uses = IndexMap::new();
        for (start, Generator { expression, .. }) in
            (0..self.params.len()).filter_map(|param| Some((param, self.generator(param)?)))
        {
            let mut pending = vec![start];
            while let Some(param) = pending.pop() {
                if uses.contains_key(&param) {
                    continue;
                }
                let own = self.generator(param).into_iter().flat_map(|it| &it.expression.names);
                let listed = self.params[param].1.into_iter().flatten().flat_map(|it| &it.uses);
                let names = BTreeSet::from_iter(own.chain(listed));
                if let Some(name) = names.iter().find(is_unsettled) {
                    let problem = format!("depends on `{name}`, which changes within a case");
                    return Err(expression
                        .error(&problem)
                        .help("use it in a template of [params]"));
                }
                let used =
                    Vec::from_iter(names.iter().filter_map(|it| places.get(it.as_str()).copied()));
                pending.extend(&used);
                uses.insert(param, used);
            }
        }
        uses.sort_keys();
        Ok(uses)
    }

    /// In each group, a param comes after those that it uses.
    fn groups(&self) -> Result<Vec<Vec<usize>>> {
        let uses = self.uses()?;
        let used =
            uses.values().map(|it| it.iter().filter_map(|it| uses.get_index_of(it)).collect());
        let ordered = after_those_used(uses.keys().copied().collect(), used.collect());
        let ordered = ordered.map_err(|cycle| {
            let names = Vec::from_iter(cycle.iter().map(|param| self.params[*param].0)).join(", ");
            let error = format!("these params depend on themselves: {names}");
            self.error_in(&cycle, error)
        })?;
        let mut labels = Vec::from_iter(0..self.params.len());
        let first_drawn = ordered.iter().find(|param| self.is_drawn(**param));
        for (&param, used) in &uses {
            for &other in used.iter().chain(first_drawn.filter(|_| self.is_drawn(param))) {
                let (old, new) = (labels[param], labels[other]);
                labels.iter_mut().filter(|label| **label == old).for_each(|label| *label = new);
            }
        }
        let groups = crate::grouping::grouped(ordered.iter().map(|&param| (labels[param], param)));
        Ok(groups.into_values().collect())
    }

    /// At the last of these params that is generated.
    fn error_in(&self, params: &[usize], problem: impl Into<String>) -> Error {
        match params.iter().rev().find_map(|param| self.generator(*param)) {
            Some(generator) => generator.expression.place.error(problem),
            None => Error::new(problem),
        }
    }

    /// Nested loops over the group's params. A draw that repeats an earlier one adds no row.
    fn rows(&mut self, group: &[usize]) -> Result<IndexSet<Vec<usize>>> {
        let is_drawn = group.iter().any(|param| self.is_drawn(*param));
        let (mut rows, mut ends) = (IndexSet::new(), 0);
        for draw in 0..if is_drawn { self.source.count } else { 1 } {
            let mut row = Vec::new();
            let mut loops = vec![self.choices(group[0], draw)?.into_iter()];
            while let Some(choices) = loops.last_mut() {
                let Some(pick) = choices.next() else {
                    loops.pop();
                    continue;
                };
                row.truncate(loops.len() - 1);
                self.set(group[row.len()], pick)?;
                row.push(pick);
                let next = group.get(row.len()).map(|next| self.choices(*next, draw));
                match next.transpose()? {
                    Some(choices) if !choices.is_empty() => {
                        loops.push(choices.into_iter());
                        continue;
                    }
                    Some(_) => {}
                    None => drop(rows.insert(row.clone())),
                }
                ends += 1;
                if ends > MOST_CASES {
                    let error = self.error_in(group, "this is past the limit of 100,000 cases");
                    return Err(error.help("sweep fewer values"));
                }
            }
        }
        if rows.is_empty() {
            return Err(self.error_in(group, "a sweep over no values has no cases"));
        }
        Ok(rows)
    }

    fn set(&mut self, param: usize, pick: usize) -> Result<()> {
        let (name, listed) = self.params[param];
        let value = listed.map_or_else(|| &self.values[param][pick], |listed| &listed[pick]);
        let value = value.render(&self.scope)?;
        self.scope.set(name, value);
        Ok(())
    }

    /// The places of the values that a param takes, given those that are set.
    fn choices(&mut self, param: usize, draw: usize) -> Result<Vec<usize>> {
        let (name, listed) = self.params[param];
        let Some(Generator { expression, is_drawn }) = self.generator(param) else {
            return Ok((0..listed.map_or(0, <[_]>::len)).collect());
        };
        if *is_drawn {
            Draw::offer(&mut self.scope, self.source.seed, name, draw);
        }
        let values = match expression.evaluate(&self.scope)? {
            value if *is_drawn => vec![value],
            Value::Array(values) => values,
            _ => {
                let help = "put a single value in [brackets], or in [params]";
                return Err(expression.error("gives no list").help(help));
            }
        };
        let values = values.into_iter().map(|value| ParamValue::literal(value, &expression.place));
        let mut values =
            (self.adjust)(name, ParamValue::distinct(values.collect::<Result<_>>()?)?)?;
        if self.source.repeated.as_deref() == Some(name) && !values.is_empty() {
            values = ParamValue::together(values);
        }
        let known = &mut self.values[param];
        Ok(values.into_iter().map(|it| known.insert_full(it.written.to_string(), it).0).collect())
    }
}
