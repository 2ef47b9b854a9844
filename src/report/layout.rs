//! Which tables a run has, and the plain one for cases without `[table]`.

use indexmap::{IndexMap, IndexSet};

use super::entry::{Entry, downsampled, is_trusted, plain_name};
use super::pivot::Key;
use super::series::{Series, change, legend_of};
use super::table::{Cell, Column, Table, Tone};
use super::{grid, paired, search};
use crate::grouping::grouped;
use crate::manifest::Style;
use crate::record::{CaseRecord, MetricRecord, Status, Verdict};

#[derive(PartialEq, Eq, Hash)]
enum Kind<'a> {
    Titled(&'a str),
    /// Manifests without `[table]` share one if they have the same metrics.
    Plain(Vec<&'a str>),
}

/// The results that make one table and its charts.
pub struct Sheet<'a> {
    /// `None` without `[table]`.
    pub title: Option<String>,
    pub metrics: Vec<&'a str>,
    /// The `by` of all its metrics.
    pub groups: Vec<&'a str>,
    /// Those of one case are adjacent.
    pub entries: Vec<Entry<'a>>,
}

pub fn tables(cases: &[CaseRecord]) -> Vec<Table> {
    let searches = cases.iter().filter_map(search::table);
    sheets(cases)
        .iter()
        .filter_map(Sheet::table)
        .chain(searches)
        .chain(paired::table(paired::rows(cases)))
        .collect()
}

/// In the order in which their first cases come.
pub fn sheets(cases: &[CaseRecord]) -> Vec<Sheet<'_>> {
    let plain = cases.iter().filter(|case| case.planned.table.is_none());
    let by_manifest = grouped(plain.map(|case| (&*case.planned.manifest, case)));
    let metrics: IndexMap<_, _> =
        by_manifest.iter().map(|(manifest, cases)| (*manifest, declared_metrics(cases))).collect();

    let kinds = grouped(cases.iter().map(|case| match &case.planned.table {
        Some(table) => (Kind::Titled(&table.title), case),
        None => (Kind::Plain(metrics[case.planned.manifest.as_str()].clone()), case),
    }));
    let sheets = kinds.into_iter().flat_map(|(kind, cases)| match kind {
        Kind::Titled(title) => split(Some(title), &chosen_metrics(&cases), &cases),
        Kind::Plain(metrics) => split(None, &metrics, &cases),
    });
    sheets.collect()
}

/// The metrics that the cases declare, or the wall time if they declare none.
pub(super) fn declared_metrics<'a>(cases: &[&'a CaseRecord]) -> Vec<&'a str> {
    let declared =
        cases.iter().flat_map(|case| &case.verdict.metrics).filter(|(_, metric)| metric.declared);
    let names: IndexSet<&str> = declared.map(|(name, metric)| plain_name(name, metric)).collect();
    if names.is_empty() { vec!["wall_time"] } else { names.into_iter().collect() }
}

fn chosen_metrics<'a>(cases: &[&'a CaseRecord]) -> Vec<&'a str> {
    let specs = cases.iter().filter_map(|case| case.planned.table.as_ref());
    let names: IndexSet<&str> = specs.flat_map(|spec| &spec.metrics).map(String::as_str).collect();
    if names.is_empty() { declared_metrics(cases) } else { names.into_iter().collect() }
}

/// Metrics share a sheet only if they have the same `by`, as they would share no row otherwise.
fn split<'a>(title: Option<&str>, metrics: &[&'a str], cases: &[&'a CaseRecord]) -> Vec<Sheet<'a>> {
    let points =
        cases.iter().flat_map(|case| case.verdict.metrics.values()).flat_map(|it| &it.point);
    let groups: IndexMap<&str, _> = points.map(|point| (&*point.metric, &point.by)).collect();
    let mut by_groups = IndexMap::<Vec<&str>, Vec<&str>>::new();
    if title.is_none() {
        // The plain table is where each case has its status.
        by_groups.insert(Vec::new(), Vec::new());
    }
    for name in metrics {
        let groups = groups.get(name).into_iter().flat_map(|by| by.keys().map(String::as_str));
        by_groups.entry(groups.collect()).or_default().push(name);
    }
    let is_alone = by_groups.len() == 1;
    let sheet = |(groups, metrics): (Vec<&'a str>, Vec<&'a str>)| {
        let entries = |case: &&'a CaseRecord| {
            let is_running =
                case.verdict.status == Status::Running && !case.verdict.metrics.is_empty();
            let has_points = is_trusted(case) || is_running;
            if groups.is_empty() || (is_alone && !has_points) {
                vec![Entry::whole(case)]
            } else if has_points {
                Entry::points(case, &metrics)
            } else {
                Vec::new()
            }
        };
        let entries = cases.iter().flat_map(entries).collect();
        let title = title.map(|title| match is_alone || groups.is_empty() {
            true => title.to_owned(),
            false => format!("{title}: by {}", groups.join(", ")),
        });
        Sheet { title, metrics, groups, entries }
    };
    by_groups.into_iter().map(sheet).collect()
}

impl<'a> Sheet<'a> {
    /// `None` if there is nothing to show.
    pub fn table(&self) -> Option<Table> {
        let cases = self.entries.chunk_by(|a, b| std::ptr::eq(a.case, b.case));
        let shown = Vec::from_iter(cases.flat_map(downsampled));
        let style = style_of(self.entries.iter().map(|entry| entry.case));
        let mut table = match &self.title {
            Some(title) => grid::table(title, self, &style, &shown),
            None => self.plain(&shown),
        };
        table.notes.extend(self.legends(&shown, &style));
        if shown.len() < self.entries.len() {
            let (shown, all) = (shown.len(), self.entries.len());
            table.notes.push(format!("{shown} of {all} points; the JSON and CSV reports have all"));
        }
        (!table.columns.is_empty()).then_some(table)
    }

    /// With `spread`, a cell does not show which summary it is, so the legend names the metrics.
    fn legends(&self, shown: &[&Entry], style: &Style) -> Vec<String> {
        let legend = |names: &[&str]| {
            let all = shown.iter().flat_map(|it| names.iter().filter_map(|name| it.trusted(name)));
            legend_of(all, style.spread)
        };
        let each = self.metrics.iter().filter_map(|it| Some((legend(&[it])?, style.label(it))));
        match grouped(each) {
            each if style.spread.is_none() || each.len() < 2 => {
                Vec::from_iter(legend(&self.metrics))
            }
            each => {
                each.iter().map(|(text, names)| format!("{}: {text}", names.join(", "))).collect()
            }
        }
    }

    fn plain(&self, entries: &[&Entry]) -> Table {
        let cases = || entries.iter().map(|entry| entry.case);
        let mut columns = vec![
            Column::key("case", cases().map(|case| Some(case.planned.name.clone()))),
            Column::key("profile", cases().map(|case| case.planned.profile.clone())),
        ];
        let origins = [Key::Machine, Key::Run].into_iter().filter(|key| key.varies(entries));
        columns.extend(
            origins.map(|key| Column::key(key.heading(), entries.iter().map(|it| key.of(it)))),
        );
        columns.extend(self.groups.iter().map(|group| {
            let cells = entries.iter().map(|entry| Key::Param(group).of(entry));
            Column::key(group, cells.map(|cell| cell.filter(|text| !text.is_empty())))
        }));
        if self.groups.is_empty() {
            columns.push(Column::words("status", cases().map(|case| Some(status(case)))));
        }
        let mut notes = Vec::new();
        for name in &self.metrics {
            let metrics = || entries.iter().map(|entry| entry.metrics.get(name).copied());
            let series = Series::new(name, metrics().flatten());
            let mut add =
                |heading: &str, cell: &dyn Fn(&MetricRecord, &CaseRecord) -> Option<Cell>| {
                    let cells = metrics().zip(cases()).map(|(metric, case)| cell(metric?, case));
                    columns.push(Column::numbers("", heading, cells));
                };
            add(&series.heading, &|metric, case| Some(series.of_case(metric, case)));
            add("95% CI", &|metric, _| series.interval(metric));
            add("vs baseline", &|metric, _| change(metric));
            notes.extend(series.descriptions);
        }
        Table::new(String::new(), columns, notes)
    }
}

/// Of the manifests that share a table, the first to set a key decides.
pub(super) fn style_of<'a>(cases: impl Iterator<Item = &'a CaseRecord>) -> Style {
    let mut cases = Vec::from_iter(cases);
    cases.dedup_by(|a, b| a.planned.manifest == b.planned.manifest);
    let specs = cases.iter().filter_map(|case| case.planned.table.as_ref());
    specs.fold(Style::default(), |style, spec| style.or(&spec.style))
}

fn status(case: &CaseRecord) -> Cell {
    let Verdict { status, gaps, .. } = &case.verdict;
    let gaps = gaps.iter().filter(|_| *status == Status::Passed);
    let text = gaps.fold(status.to_string(), |text, gap| format!("{text}, {gap}"));
    Cell::from(text).toned(Tone::of(*status))
}
