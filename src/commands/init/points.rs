//! What tells apart the values of one metric: the columns that become its `by`.
//!
//! Lines of text, the rows of a table and the objects of a JSON list all come here as columns.

use std::collections::HashMap;

use indexmap::IndexSet;
use regex::regex;

use super::findings::{RESERVED, free_name};
use super::grid::{Figure, is_blank};
use super::units::{self, Suffix};
use super::vocabulary::{COUNTERS, Kind, ends_in, identifier, is_mark};

/// More are the entries of a log, whatever tells them apart.
const MOST_POINTS: usize = 1000;

/// What stands beside each of a metric's values.
#[derive(Clone)]
pub struct Column<'a> {
    pub label: String,
    pub cells: Vec<&'a str>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Repeats {
    #[default]
    None,
    /// A counter numbers the values of each point.
    Steps,
    /// A point has several values, and they may be of different things.
    Unexplained,
}

#[derive(Clone, Default)]
pub struct Points {
    /// The chosen columns, and what `by` calls them.
    pub by: Vec<(usize, String)>,
    /// For each value, its cells in those columns.
    pub keys: Vec<Vec<String>>,
    pub repeats: Repeats,
}

/// In the order in which they are tried.
#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
enum Role {
    Name,
    Setting,
    Counter,
    /// A setting after a counter, or a learning rate. Unless the counter restarts, it is not swept.
    Scheduled,
    /// An input in the first column; elsewhere it may be a result.
    Number,
}

impl Points {
    /// Takes as few columns as it can, since one that differs in the next run renames the points.
    /// A list gets points even if it has one entry today.
    pub fn of(count: usize, columns: &[Column], is_list: bool) -> Self {
        let first = columns.iter().position(|column| column.varies()).unwrap_or(0);
        let mut roles = Vec::new();
        for (index, column) in columns.iter().enumerate() {
            // Runs may each have their own settings, and the steps of one run do not.
            let is_step = |at: usize| !ends_in("run round", &identifier(&columns[at].label));
            let is_counted = roles.iter().any(|&(role, at)| role == Role::Counter && is_step(at));
            match column.role() {
                Some(Role::Setting) if is_counted => roles.push((Role::Scheduled, index)),
                Some(Role::Number) if index != first => {}
                role => roles.extend(role.map(|role| (role, index))),
            }
        }
        roles.sort();

        let (mut classes, mut distinct) = (vec![0; count], 1);
        let (mut chosen, mut repeats) = (Vec::new(), Repeats::None);
        for &(role, index) in &roles {
            let mut known = HashMap::new();
            let finer = Vec::from_iter(classes.iter().zip(&columns[index].cells).map(|pair| {
                let next = known.len();
                *known.entry(pair).or_insert(next)
            }));
            let is_too_fine = role != Role::Counter && known.len() > MOST_POINTS;
            if known.len() > distinct && !(is_too_fine && repeats == Repeats::None) {
                (distinct, classes) = (known.len(), finer);
                match role {
                    Role::Counter => repeats = Repeats::Steps,
                    _ => chosen.push(index),
                }
            }
        }
        if distinct < count {
            repeats = Repeats::Unexplained;
        } else if is_list && repeats == Repeats::None {
            let is_named = |(_, index): &&(Role, usize)| {
                *index == 0 || ends_in("name", &identifier(&columns[*index].label))
            };
            let own = roles.iter().filter(|(role, _)| *role <= Role::Setting).find(is_named);
            chosen.extend(
                own.filter(|_| count == 1 || columns[0].role() == Some(Role::Name))
                    .map(|(_, index)| index),
            );
        }
        chosen.sort();
        chosen.dedup();
        let key = |row: usize| chosen.iter().map(|&at| columns[at].cells[row].to_owned()).collect();
        let mut by = Vec::<(usize, String)>::new();
        for &index in &chosen {
            let is_taken =
                |name: &String| RESERVED.contains(&&**name) || by.iter().any(|(_, it)| it == name);
            by.push((index, free_name(&columns[index].group_name(), is_taken)));
        }
        Self { by, keys: (0..count).map(key).collect(), repeats }
    }

    /// A column's pattern, in a group if it is in `by`.
    pub fn capture(&self, column: usize, pattern: &str) -> Option<String> {
        let (_, group) = self.by.iter().find(|(index, _)| *index == column)?;
        Some(format!("(?P<{group}>{pattern})"))
    }
}

impl Column<'_> {
    pub fn varies(&self) -> bool {
        self.cells.iter().any(|cell| *cell != self.cells[0])
    }

    /// Any of its cells.
    pub fn pattern(&self) -> &'static str {
        if self.cells.iter().any(|cell| cell.contains(char::is_whitespace)) {
            ".+?"
        } else {
            r"\S+"
        }
    }

    /// A name that the group of a pattern can have.
    fn group_name(&self) -> String {
        let name = identifier(self.label.rsplit('.').next().unwrap_or_default());
        let is_usable = regex!(r"^[a-z](?-u:\w)*$").is_match(&name) && !self.label.starts_with('@');
        if is_usable { name } else { "name".to_owned() }
    }

    /// `None` for a result, and for whatever else is likely to differ in the next run.
    fn role(&self) -> Option<Role> {
        let name = identifier(&self.label);
        let cells = IndexSet::<&str>::from_iter(self.cells.iter().copied());
        let all = |pattern: &regex::Regex| cells.iter().all(|cell| pattern.is_match(cell));
        if is_mark(&name) || all(regex!(r"^\W*$")) || cells.iter().any(|cell| is_fleeting(cell)) {
            return None;
        }
        let is_numbered = all(regex!(r"^[\d\W]+$"));
        if all(regex!(r"^\d+/\d+$|^\d+\.\d+-[\d.]+\b"))
            || (is_numbered && ends_in(COUNTERS, &name))
            || (ends_in("batch seq", &name) && are_counted(&cells))
        {
            return Some(Role::Counter);
        }
        let is_name = |cell: &&str| {
            cell.contains(char::is_alphabetic) && Figure::of(cell).is_none() && !is_blank(cell)
        };
        if cells.iter().any(is_name) {
            // A remark may stand under a column of results.
            let is_result = |cell: &&&str| Figure::of(cell).is_some_and(|it| it.suffix.is_some());
            let results = self.cells.iter().filter(is_result).count();
            return (2 * results <= self.cells.len()).then_some(Role::Name);
        }
        let suffix = Figure::of(cells.first()?).and_then(|it| Some(it.suffix?.unit));
        // People choose round numbers, and programs do not compute them.
        let is_round = all(regex!(r"^(?:\d+(?: ?[\pL%]+)?|(?:0\.0*\d\d?|\d\.\d|\d)(?:e-?\d+)?)$"));
        match Kind::guess(&name, suffix.as_deref().or(units::in_label(&self.label))) {
            Kind::Setting if ends_in("lr rate", &name) => Some(Role::Scheduled),
            // A harness chooses them by the clock.
            Kind::Setting if ends_in("runs rounds loops iterations iters", &name) => {
                Some(Role::Number)
            }
            Kind::Setting => Some(Role::Setting),
            Kind::Unknown if is_round => Some(Role::Number),
            _ => None,
        }
    }
}

/// Whether the text holds a date, a time of day, a hash or a measurement.
fn is_fleeting(text: &str) -> bool {
    let is_hash = |word: regex::Match| word.as_str().contains(char::is_alphabetic);
    let mut fractions = regex!(r"(?:^|\s|\b[a-z]+=)\d+\.\d\d+").find_iter(text);
    regex!(r"\d:\d\d\b|\d{4}-\d\d-\d\d|\b0x[0-9a-f]{6}").is_match(text)
        || regex!(r"\b[0-9a-f]{8,}\b").find_iter(text).any(is_hash)
        || fractions.any(|number| Suffix::of(&text[number.end()..]).is_some())
}

/// As batches 100, 200 and 300 are, and batches of 8, 16 and 24 are not.
fn are_counted(cells: &IndexSet<&str>) -> bool {
    let numbers: Option<Vec<i64>> =
        cells.iter().map(|cell| cell.parse::<u32>().ok().map(i64::from)).collect();
    let Some(all @ [first, second, _, ..]) = numbers.as_deref() else { return false };
    let step = second - first;
    all.windows(2).all(|pair| pair[1] - pair[0] == step)
        && (*first == 0 || step == 1 || step % 10 == 0 || all.len() > 8)
}
