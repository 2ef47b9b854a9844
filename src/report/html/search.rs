//! A search's metrics over the values that it tried.

use super::axis::Scale;
use super::charts::gallery;
use super::figure::Figure;
use super::lines::{Band, Curve, Lines};
use super::results::{Mark, subtitle, with_unit};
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
        let points = search.points.iter().filter_map(mark).collect();
        let subtitle = subtitle(search.points.iter().filter_map(|point| trusted(point, name)));
        let figure = Figure { title: name.to_owned(), subtitle, ..Figure::default() };
        let y_name = with_unit(name, Some(first));
        let lines = Lines { names: [&search.param, &y_name], scales: [Scale::Fitting; 2], band };
        Some(lines.draw(vec![Curve { facet: 0, series: 0, points }], figure))
    };
    gallery(metrics(case, search).into_iter().filter_map(plot))
}
