//! Two runs side by side, with the first as the second's baseline.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::entry::{identity, is_trusted, listed_metrics, plain_name};
use super::series::{Series, change, legend};
use super::summary;
use super::table::{Cell, Column, Table, Tone};
use crate::grouping::{abridged, grouped};
use crate::judge::rejudge;
use crate::record::{CaseRecord, Hardware, MetricRecord, RunRecord};

/// The regressed points of one case that get a row although its curve is downsampled.
const REGRESSIONS_LISTED: usize = 12;

pub struct Comparison {
    pub tables: Vec<Table>,
    /// The cases that have results in both runs, or that have stopped passing.
    pub compared: usize,
    /// Those of them that are worse in the second.
    pub regressed: usize,
    /// What `--strict` holds against the second.
    pub gaps: Vec<String>,
}

type Pair<'a> = [Option<&'a CaseRecord>; 2];

struct Row<'a> {
    case: String,
    pair: [&'a CaseRecord; 2],
    /// Summarised as `new` is.
    old: Option<MetricRecord>,
    /// Judged against `old`.
    new: Option<MetricRecord>,
}

impl Comparison {
    pub fn of(a: &RunRecord, b: &RunRecord) -> Self {
        let (mut all_rows, mut uncompared) = (Vec::new(), Vec::new());
        let (mut compared, mut regressed, mut improved, mut renamed) = (0, 0, 0, 0);
        let (mut verdicts, mut lost, mut gaps) = (0, 0, Vec::new());
        let (mut other_machines, mut busier) = (None, None);
        for pair in pairs(&a.cases, &b.cases) {
            match pair {
                [Some(old), Some(new)] if is_trusted(old) && is_trusted(new) => {
                    let rows = rows(old, new);
                    let judged = || rows.iter().filter_map(|(_, row)| row.new.as_ref());
                    let is_worse = judged().any(|metric| metric.regressed);
                    compared += 1;
                    verdicts += judged().filter(|it| it.better.and(it.baseline).is_some()).count();
                    let had = old.verdict.metrics.iter().filter(|(_, it)| it.better.is_some());
                    lost +=
                        had.filter(|(name, _)| !new.verdict.metrics.contains_key(*name)).count();
                    regressed += usize::from(is_worse);
                    improved += usize::from(!is_worse && judged().any(|metric| metric.improved));
                    renamed += usize::from(identity(old) != identity(new));
                    gaps.extend(unjudged(old, new));
                    let machines = [(old, a), (new, b)].map(|(case, run)| hardware(case, run));
                    other_machines = other_machines.or_else(|| difference(machines));
                    let then = old.measured.load.map(|load| load.busy);
                    let load = new.measured.load.filter(|_| is_worse && then.is_some());
                    busier = busier.or_else(|| load?.rise_from(then));
                    all_rows.extend(rows);
                }
                _ => {
                    compared += usize::from(has_broken(&pair));
                    regressed += usize::from(has_broken(&pair));
                    gaps.extend(without_results(&pair).filter(|_| !has_broken(&pair)));
                    uncompared.push(pair);
                }
            }
        }
        let metrics = grouped(all_rows.into_iter());
        let mut tables = vec![runs(a, b)];
        tables.extend(metrics.iter().map(|(name, rows)| values(name, rows)));
        tables.extend((!uncompared.is_empty()).then(|| statuses(&uncompared)));
        let notes = &mut tables.last_mut().expect("there is the table of the runs").notes;
        notes.extend(
            (renamed > 0).then(|| format!("{renamed} paired by name: their params differ")),
        );
        notes.extend((lost > 0).then(|| format!("B lacks {lost} of A's performance values")));
        notes.extend((verdicts == 0 && !metrics.is_empty()).then(|| {
            "no value was judged: that takes a metric in both runs that has `better` in B"
                .to_owned()
        }));
        notes.push(format!("{compared} compared: {regressed} regressed, {improved} improved"));
        notes.extend(other_machines.map(|machines| {
            format!("the machines differ ({machines}), so a change may be the hardware's")
        }));
        notes.extend(busier.map(|rise| {
            format!("the machine was much busier in B: {rise}; --against measures both at once")
        }));
        if verdicts == 0 && gaps.is_empty() {
            gaps.push("no metric has `better`".to_owned());
        }
        Self { tables, compared, regressed, gaps }
    }
}

fn hardware<'a>(case: &'a CaseRecord, run: &'a RunRecord) -> &'a Hardware {
    case.measured.machine.as_ref().unwrap_or(&run.header.machine)
}

/// `--machine` can give two CPUs one name.
fn difference([a, b]: [&Hardware; 2]) -> Option<String> {
    let (a, b) = [(&a.name, &b.name), (&a.cpu, &b.cpu)].into_iter().find(|(a, b)| a != b)?;
    Some(format!("{a} and {b}"))
}

/// Names the performance values of either run that got no verdict.
fn unjudged(old: &CaseRecord, new: &CaseRecord) -> Option<String> {
    let (before, after) = (&old.verdict.metrics, &new.verdict.metrics);
    let is_judged = |filed: &String| {
        before.get(filed).zip(after.get(filed)).is_some_and(|(old, new)| {
            let name = plain_name(filed, new);
            let new = rejudge(name, new, old);
            new.better.and(new.baseline).is_some() && !new.is_void_time(name)
        })
    };
    let names = before.iter().chain(after).filter(|(_, metric)| metric.better.is_some());
    let names = BTreeSet::from_iter(names.map(|(name, _)| name));
    let names = abridged(names.into_iter().filter(|name| !is_judged(name)).cloned());
    (!names.is_empty()).then(|| format!("{names} of {} got no verdict", new.planned.name))
}

fn without_results(pair: &Pair) -> Option<String> {
    let name = &pair[1].or(pair[0])?.planned.name;
    let (run, case) = if pair[1].is_some_and(is_trusted) { ("A", pair[0]) } else { ("B", pair[1]) };
    let status = case.map_or("not run".to_owned(), |case| case.verdict.status.to_string());
    Some(format!("{name} has no result in {run} ({status})"))
}

/// By identity, and what is left by name, so that runs with `-p rev=a` and `-p rev=b` pair up.
fn pairs<'a>(old: &'a [CaseRecord], new: &'a [CaseRecord]) -> Vec<Pair<'a>> {
    let name = |case: &CaseRecord| {
        format!("{:?}", (&case.planned.manifest, &case.planned.profile, &case.planned.name))
    };
    let mut pairs = Vec::from_iter(new.iter().map(|case| [None, Some(case)]));
    let mut left = Vec::from_iter(old.iter().map(Some));
    for key in [identity, name] {
        // Reversed, so that cases with one key pair up in order.
        let mut places = HashMap::<_, Vec<_>>::new();
        for (place, case) in left.iter().enumerate().rev() {
            places.entry(case.map(key)).or_default().push(place);
        }
        for [old, new] in pairs.iter_mut().filter(|[old, _]| old.is_none()) {
            *old = places.get_mut(&new.map(key)).and_then(|places| left[places.pop()?].take());
        }
    }
    pairs.extend(left.into_iter().flatten().map(|case| [Some(case), None]));
    pairs
}

fn has_broken([old, new]: &Pair) -> bool {
    old.is_some_and(is_trusted)
        && new.is_some_and(|new| new.verdict.status.is_failure() && !is_trusted(new))
}

/// With the name of each row's metric. Every point is judged, though a curve lists only some.
fn rows<'a>(old: &'a CaseRecord, new: &'a CaseRecord) -> Vec<(&'a str, Row<'a>)> {
    let listed = HashSet::<_>::from_iter(listed_metrics(new).into_iter().map(|(name, _)| name));
    let row = |filed: &'a str, metric: &'a MetricRecord, judged| {
        let name = plain_name(filed, metric);
        let case = format!("{} {}", new.planned.name, filed.strip_prefix(name).unwrap_or(filed));
        let before = old.verdict.metrics.get(filed).map(|it| it.summarised_by(metric.summary));
        (name, Row { case: case.trim_end().to_owned(), pair: [old, new], old: before, new: judged })
    };
    let (mut rows, mut regressions) = (Vec::new(), 0);
    for (filed, metric) in &new.verdict.metrics {
        let judged = match old.verdict.metrics.get(filed) {
            Some(old) => rejudge(plain_name(filed, metric), metric, old),
            None => {
                MetricRecord { baseline: None, regressed: false, improved: false, ..metric.clone() }
            }
        };
        regressions += usize::from(judged.regressed);
        if listed.contains(&**filed) || (judged.regressed && regressions <= REGRESSIONS_LISTED) {
            rows.push(row(filed, metric, Some(judged)));
        }
    }
    let mut gone = listed_metrics(old);
    gone.retain(|(name, _)| !new.verdict.metrics.contains_key(*name));
    rows.extend(gone.into_iter().map(|(filed, metric)| row(filed, metric, None)));
    rows
}

fn runs(a: &RunRecord, b: &RunRecord) -> Table {
    let column = |heading, cell: fn(&RunRecord) -> Option<String>| {
        Column::words(heading, [a, b].into_iter().map(|run| cell(run).map(Cell::from)))
    };
    let columns = vec![
        Column::key("", ["A", "B"].into_iter().map(|name| Some(name.to_owned()))),
        column("run", |run| Some(run.header.run.clone())),
        column("commit", |run| summary::commit(&run.header)),
        column("machine", |run| Some(run.header.machine.name.clone())),
    ];
    Table::new(String::new(), columns, Vec::new())
}

fn values(name: &str, rows: &[Row]) -> Table {
    let metrics = || rows.iter().flat_map(|row| row.old.iter().chain(&row.new));
    let series = Series::new(name, metrics());
    let columns = vec![
        Column::key("case", rows.iter().map(|row| Some(row.case.clone()))),
        Column::numbers(
            "",
            "A",
            rows.iter().map(|row| Some(series.of_case(row.old.as_ref()?, row.pair[0]))),
        ),
        Column::numbers(
            "",
            "B",
            rows.iter().map(|row| Some(series.of_case(row.new.as_ref()?, row.pair[1]))),
        ),
        Column::numbers("", "B vs A", rows.iter().map(|row| change(row.new.as_ref()?))),
    ];
    let notes = series.descriptions.into_iter().chain(legend(metrics())).collect();
    Table::new(series.heading, columns, notes)
}

fn statuses(pairs: &[Pair]) -> Table {
    let status = |side: usize| {
        let cell = |case: &CaseRecord| Cell::from(case.verdict.status);
        pairs.iter().map(move |pair| Some(pair[side].map_or("not run".into(), cell)))
    };
    let name = |[old, new]: &Pair| Some(new.or(*old)?.planned.name.clone());
    let verdict = |pair| has_broken(pair).then(|| Cell::from("regressed").toned(Tone::Bad));
    let columns = vec![
        Column::key("case", pairs.iter().map(name)),
        Column::words("A", status(0)),
        Column::words("B", status(1)),
        Column::words("B vs A", pairs.iter().map(verdict)),
    ];
    Table::new("Without results in both runs".to_owned(), columns, Vec::new())
}
