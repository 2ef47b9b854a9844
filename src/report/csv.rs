//! The report as data: one row for each case, and one column for each param and metric.

use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use super::entry::{param_label, plain_name};
use super::series::deviation;
use super::table::printable;
use crate::record::{CaseRecord, MetricRecord, RunHeader, RunRecord};

const LEADING: [&str; 4] = ["name", "manifest", "profile", "status"];
const TRAILING: [&str; 5] = ["reasons", "run", "machine", "commit", "dirty"];

/// The cells of one case, by their headings.
pub type Cells = IndexMap<String, String>;

pub fn render(runs: &[&RunRecord]) -> String {
    let cases = Vec::from_iter(cases(runs));
    let params = Vec::from_iter(cases.iter().map(|(_, case)| params(case, &case.planned.params)));
    let metrics = Vec::from_iter(cases.iter().map(|(_, case)| metrics(case)));
    let is_fixed = |name: &str| LEADING.contains(&name) || TRAILING.contains(&name);
    let param_columns = columns(params.iter().flat_map(Cells::keys), "params", is_fixed);
    let is_taken = |name: &str| is_fixed(name) || param_columns.values().any(|it| it == name);
    let metric_columns = columns(metrics.iter().flat_map(Cells::keys), "metrics", is_taken);

    let mut writer = Writer::new();
    let headings = param_columns.values().chain(metric_columns.values()).map(String::as_str);
    writer.row(LEADING.into_iter().chain(headings).chain(TRAILING));
    for (((header, case), params), metrics) in cases.iter().zip(&params).zip(&metrics) {
        let (leading, trailing) = fixed(case, header);
        let params = param_columns.keys().map(|name| params.get(*name));
        let metrics = metric_columns.keys().map(|name| metrics.get(*name));
        let cells = leading.iter().map(Some).chain(params).chain(metrics);
        let cells = cells.chain(trailing.iter().map(Some));
        writer.row(cells.map(|cell| cell.map_or("", String::as_str)));
    }
    writer.finish()
}

pub struct Writer(csv::Writer<Vec<u8>>);

impl Writer {
    pub fn new() -> Self {
        Self(csv::Writer::from_writer(Vec::new()))
    }

    pub fn row<'a>(&mut self, cells: impl Iterator<Item = &'a str>) {
        self.0.write_record(cells.map(inert)).expect("rows are of one length");
    }

    pub fn finish(self) -> String {
        let bytes = self.0.into_inner().expect("writing to memory cannot fail");
        String::from_utf8(bytes).expect("only text was written")
    }
}

pub fn cases<'a>(runs: &[&'a RunRecord]) -> impl Iterator<Item = (&'a RunHeader, &'a CaseRecord)> {
    runs.iter().flat_map(|run| run.cases.iter().map(|case| (&run.header, case)))
}

/// The heading for each name: the name itself, unless an earlier column has taken that.
pub fn columns<'a>(
    names: impl Iterator<Item = &'a String>,
    prefix: &str,
    is_taken: impl Fn(&str) -> bool,
) -> IndexMap<&'a str, String> {
    let names = IndexSet::<_>::from_iter(names.map(String::as_str));
    let heading = |name: &str| {
        let mut heading = name.to_owned();
        while is_taken(&heading) || (heading != name && names.contains(heading.as_str())) {
            heading = format!("{prefix}.{heading}");
        }
        heading
    };
    names.iter().map(|name| (*name, heading(name))).collect()
}

/// As in JSON.
pub fn status(case: &CaseRecord) -> String {
    case.verdict.status.to_string().replace(' ', "-")
}

fn fixed(case: &CaseRecord, header: &RunHeader) -> ([String; 4], [String; 5]) {
    let git = header.git.as_ref();
    let leading = [
        case.planned.name.clone(),
        case.planned.manifest.clone(),
        case.planned.profile.clone().unwrap_or_default(),
        status(case),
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
pub fn params(case: &CaseRecord, params: &IndexMap<String, Value>) -> Cells {
    fn add(cells: &mut Cells, case: &CaseRecord, name: &str, value: &Value) {
        match value {
            Value::Object(table) => {
                table.iter().for_each(|(key, it)| add(cells, case, &format!("{name}.{key}"), it))
            }
            _ => _ = cells.insert(name.to_owned(), param_label(case, value)),
        }
    }
    let mut cells = Cells::new();
    params.iter().for_each(|(name, value)| add(&mut cells, case, name, value));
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
        let compared = metric.compared.iter().map(|it| (&*it.to, &it.paired));
        for (other, it) in metric.against.iter().map(|it| ("against", &it.paired)).chain(compared) {
            let pairs = Some(it.pairs as f64);
            for (suffix, number) in
                [("ratio", it.ratio), ("low", it.low), ("high", it.high), ("pairs", pairs)]
            {
                cells.extend(number.map(|it| (format!("{name}.{other}.{suffix}"), it.to_string())));
            }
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
