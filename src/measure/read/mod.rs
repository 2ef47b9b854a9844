//! Reading a metric's values from the output: by a regex, from JSON or from CSV.

mod cell;
mod csv;
mod documents;
mod json;
mod near_miss;
mod neighbours;
mod points;
mod slot;
mod text;
mod tokens;
mod unit_check;

use std::fs::File;
use std::io::Read;
use std::path::Path;

pub use self::cell::in_unit;
pub use self::documents::json_documents;
use self::points::Points;
pub use self::points::{Curve, Groups, point_name};
pub use self::slot::Slot;
use super::output::{Output, Result, clipped};
use crate::manifest::{Metric, Scope};
use crate::plan::Query;

/// A message lists no more keys or columns than this.
const NAMES_LISTED: usize = 40;

/// What a metric without a value comes to.
pub fn missing(metric: &Metric, why: String) -> Result<Curve> {
    if metric.optional { Ok(Curve::new()) } else { Err(why) }
}

/// Adds to `notes` what a reader should know, but is no failure.
pub fn curve<'m>(
    metric: &'m Metric,
    query: &Query,
    output: &Output,
    params: &Scope<'m>,
    notes: &mut Vec<String>,
) -> Result<Curve> {
    let mut points = Points::new(metric, params);
    let why_none = match query {
        Query::Regex { pattern, headings } => text::read(pattern, headings, output, &mut points),
        Query::Json(query) => json::read(query, output, &mut points),
        Query::Csv(column) => csv::read(column, output, &mut points),
    }?;
    let is_filtered_out = points.matches > 0 && points.is_empty();
    match points.into_curve(notes)? {
        curve if !curve.is_empty() => Ok(curve),
        _ if is_filtered_out => missing(metric, "no match meets its `where`".to_owned()),
        _ => match output.each_part().find(|part| is_utf16(part.path)) {
            Some(part) => Err(format!("{} is in UTF-16: save or print it as UTF-8", part.name)),
            None => missing(metric, why_none),
        },
    }
}

fn is_utf16(path: &Path) -> bool {
    let mut start = [0; 4];
    File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && matches!(
            start,
            [0xff, 0xfe, ..]
                | [0xfe, 0xff, ..]
                | [1..=0xff, 0, 1..=0xff, 0]
                | [0, 1..=0xff, 0, 1..=0xff]
        )
}

/// Keys or headers, for a message.
fn listed(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut names = names.into_iter().map(|name| format!("'{}'", clipped(name.as_ref())));
    let list = Vec::from_iter(names.by_ref().take(NAMES_LISTED)).join(", ");
    if names.next().is_some() { list + ", …" } else { list }
}
