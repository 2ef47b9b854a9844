//! A search's metrics over the values that it tried.

use super::charts::{Mark, caption, figure, gallery};
use super::lines::{self, Band};
use crate::record::{CaseRecord, SearchPoint, Trial};
use crate::report::search::{metrics, trusted};

pub fn charts(case: &CaseRecord) -> String {
    let Some(search) = &case.measured.search else { return String::new() };
    let too_large = search.points.iter().filter(|point| point.status == Trial::TooLarge);
    let too_large = || too_large.clone().map(|point| point.value);
    let span = too_large().min().zip(too_large().max());
    let band = span.map(|(low, high)| Band { span: [low as f64, high as f64], label: "too large" });
    let plot = |name: &str| {
        let first = search.points.iter().find_map(|point| trusted(point, name))?;
        let mark = |point: &SearchPoint| {
            Some((point.value as f64, Mark::of(trusted(point, name)?, first)?))
        };
        let points = Vec::from_iter(search.points.iter().filter_map(mark));
        let caption = caption(name, first, points.iter().any(|(_, mark)| mark.low < mark.high));
        let plot = lines::render(name, &search.param, &mut [(String::new(), points)], band);
        Some(figure(&caption, std::iter::empty(), &plot))
    };
    gallery(metrics(case, search).into_iter().filter_map(plot))
}
