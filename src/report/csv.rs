//! The report as data: one row for each case, and one column for each param and metric.

use indexmap::IndexMap;
use serde_json::Value;

use super::entry::{param_label, plain_name};
use super::series::deviation;
use super::table::printable;
use crate::record::{CaseRecord, MetricRecord, RunHeader, RunRecord};

const LEADING: [&str; 4] = ["name", "manifest", "profile", "status"];
const TRAILING: [&str; 5] = ["reasons", "run", "machine", "commit", "dirty"];

/// The cells of one case, by their headings.
type Cells = IndexMap<String, String>;

pub fn render(run: &RunRecord) -> String {
    let params = Vec::from_iter(run.cases.iter().map(params));
    let metrics = Vec::from_iter(run.cases.iter().map(metrics));
    let is_fixed = |name: &str| LEADING.contains(&name) || TRAILING.contains(&name);
    let param_columns = columns(&params, "params", is_fixed);
    let metric_columns =
        columns(&metrics, "metrics", |name| is_fixed(name) || param_columns.contains_key(name));

    let mut writer = csv::Writer::from_writer(Vec::new());
    let mut write = |row: Vec<&str>| {
        writer.write_record(row.into_iter().map(inert)).expect("rows are of one length");
    };
    let headings = param_columns.values().chain(metric_columns.values()).map(String::as_str);
    write(LEADING.into_iter().chain(headings).chain(TRAILING).collect());
    for ((case, params), metrics) in run.cases.iter().zip(&params).zip(&metrics) {
        let (leading, trailing) = fixed(case, &run.header);
        let params = param_columns.keys().map(|name| params.get(*name));
        let metrics = metric_columns.keys().map(|name| metrics.get(*name));
        let cells = leading.iter().map(Some).chain(params).chain(metrics);
        let cells = cells.chain(trailing.iter().map(Some));
        write(cells.map(|cell| cell.map_or("", String::as_str)).collect());
    }
    let bytes = writer.into_inner().expect("writing to memory cannot fail");
    String::from_utf8(bytes).expect("only text was written")
}

/// The heading for each name: the name itself, unless an earlier column has taken that.
fn columns<'a>(
    rows: &'a [Cells],
    prefix: &str,
    is_taken: impl Fn(&str) -> bool,
) -> IndexMap<&'a str, String> {
    let heading =
        |name: &str| if is_taken(name) { format!("{prefix}.{name}") } else { name.into() };
    rows.iter().flat_map(Cells::keys).map(|name| (name.as_str(), heading(name))).collect()
}

fn fixed(case: &CaseRecord, header: &RunHeader) -> ([String; 4], [String; 5]) {
    let git = header.git.as_ref();
    let leading = [
        case.planned.name.clone(),
        case.planned.manifest.clone(),
        case.planned.profile.clone().unwrap_or_default(),
        case.verdict.status.to_string().replace(' ', "-"),
    ];
    let trailing = [
        case.verdict.reasons.join("\n"),
        header.run.clone(),
        case.machine_name(&header.machine).to_owned(),
        git.map(|git| git.commit.clone()).unwrap_or_default(),
        git.map(|git| git.dirty.to_string()).unwrap_or_default(),
    ];
    (leading, trailing)
}

/// A param that is a table gives a column for each of its keys.
fn params(case: &CaseRecord) -> Cells {
    fn add(cells: &mut Cells, case: &CaseRecord, name: &str, value: &Value) {
        match value {
            Value::Object(table) => {
                table.iter().for_each(|(key, it)| add(cells, case, &format!("{name}.{key}"), it))
            }
            _ => _ = cells.insert(name.to_owned(), param_label(case, value)),
        }
    }
    let mut cells = Cells::new();
    case.planned.params.iter().for_each(|(name, value)| add(&mut cells, case, name, value));
    cells
}

fn metrics(case: &CaseRecord) -> Cells {
    let mut cells = Cells::new();
    for (name, metric) in &case.verdict.metrics {
        cells.insert(name.clone(), metric.value.to_string());
        let of_all_points = plain_name(name, metric);
        cells.extend(metric.unit.clone().map(|unit| (format!("{of_all_points}.unit"), unit)));
        for (suffix, number) in statistics(metric) {
            cells.extend(number.map(|number| (format!("{name}.{suffix}"), number.to_string())));
        }
    }
    cells
}

fn statistics(metric: &MetricRecord) -> [(&'static str, Option<f64>); 5] {
    let count = metric.samples.len();
    [
        ("n", (count > 1 || metric.point.is_none()).then_some(count as f64)),
        ("sd", deviation(metric)),
        ("ci_low", metric.interval.map(|[low, _]| low)),
        ("ci_high", metric.interval.map(|[_, high]| high)),
        ("baseline", metric.baseline),
    ]
}

/// A spreadsheet would take some text for a formula. An apostrophe before it says that it is none.
fn inert(text: &str) -> String {
    let is_number = text.parse::<f64>().is_ok_and(f64::is_finite);
    let is_formula = !is_number && text.trim_start().starts_with(['=', '+', '-', '@']);
    format!("{}{}", if is_formula { "'" } else { "" }, printable(text))
}
