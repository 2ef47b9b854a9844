//! The plots as SVG files that stand alone.

use indexmap::IndexMap;

use super::{charts, plots};
use crate::grouping::grouped;
use crate::manifest::PlotSpec;
use crate::record::CaseRecord;
use crate::report::layout::declared_metrics;
use crate::report::table::printable;

pub struct PlotFiles {
    /// The text of each, by a name that has no folder in it.
    pub files: Vec<(String, String)>,
    /// What they leave out.
    pub warnings: Vec<String>,
}

/// A manifest without `[[plot]]` gets a chart of each metric.
pub fn plot_files(cases: &[CaseRecord]) -> PlotFiles {
    let (mut figures, mut warnings) = (plots::figures(cases), Vec::new());
    for (manifest, cases) in grouped(cases.iter().map(|case| (&case.planned.manifest, case))) {
        if cases.iter().all(|case| plots::specs(case).next().is_none()) {
            warnings.push(format!("{manifest} has no [[plot]], so each metric gets a chart"));
            let chart = |metric| Some((metric, charts::figures(&cases, metric).pop()?));
            figures.extend(declared_metrics(&cases).into_iter().filter_map(chart));
        } else {
            let missed = super::curves(&cases).into_iter();
            let missed = missed.filter(|it| cases.iter().all(|case| !plots::is_plotted(case, it)));
            warnings.extend(missed.map(|it| format!("no [[plot]] of {manifest} shows `{it}`")));
        }
    }
    // By their names in lower case, as some file systems ignore case.
    let mut files = IndexMap::new();
    for (name, figure) in figures {
        // The name of a metric, or one from a stored run, may hold anything.
        let stem = name.replace(|it| !PlotSpec::allows(it), "_");
        let (mut name, mut count) = (format!("{stem}.svg"), 1);
        while files.contains_key(&name.to_lowercase()) {
            count += 1;
            name = format!("{stem}-{count}.svg");
        }
        warnings.extend(figure.notes.iter().map(|note| format!("{name}: {note}")));
        files.insert(name.to_lowercase(), (name, figure.file()));
    }
    warnings.extend(files.is_empty().then(|| "the run has no results to plot".to_owned()));
    let warnings = warnings.iter().map(|warning| printable(warning)).collect();
    PlotFiles { files: files.into_values().collect(), warnings }
}
