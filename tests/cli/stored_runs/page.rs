use super::{Element, benchmark, elements};
use crate::project::Project;

/// The elements of each chart of this class.
fn charts(page: &str, class: &str) -> Vec<Vec<Element>> {
    let tag = format!("<svg class=\"{class}");
    let charts = page.match_indices(&tag).map(|(start, _)| &page[start..]);
    charts.map(|rest| elements(rest.split_inclusive("</svg>").next().unwrap())).collect()
}

fn numbers(chart: &[Element], element: &str, attribute: &str) -> Vec<f64> {
    let shapes = chart.iter().filter(|shape| shape.name == element);
    shapes.map(|shape| shape.attributes[attribute].parse().unwrap()).collect()
}

#[test]
fn the_page_needs_no_other_file() {
    let page = Project::running("true", "params.n = [1, 2]").xrun("m.toml --format html").stdout;
    assert!(page.contains("<table>") && page.contains("prefers-color-scheme: dark"));
    assert!(["<link", "src=", "href=", "url(", "NaN"].iter().all(|it| !page.contains(it)));
}

#[test]
fn bars_are_in_proportion_and_a_numeric_param_gets_a_line_for_each_other_value() {
    let rest = "params = { kind = ['a', 'b'], n = [1, 2, 4], twice = '{{ n * 2 }}' }\nmetrics.x.formula = 'n'";
    let page = Project::running("true", rest).xrun("m.toml --format html").exits(0).stdout;
    let widths = numbers(&charts(&page, "bars")[0], "rect", "width");
    assert_eq!(
        Vec::from_iter(widths.iter().map(|it| (it / widths[0]).round())),
        [1., 2., 4., 1., 2., 4.]
    );
    let plot = &charts(&page, "lines")[0];
    assert_eq!(plot.iter().filter(|shape| shape.name == "polyline").count(), 2);
    let heights = numbers(plot, "circle", "cy");
    assert!(heights[0] > heights[1] && heights[1] > heights[2], "{heights:?}");
}

#[test]
fn a_long_curve_is_one_line_that_keeps_its_spike() {
    let rest = r"metrics.loss = { regex = '(?P<step>\d+) {{ number }}', by = ['step'] }";
    let project = Project::running("seq 5000 | sed 's/$/ 1/; s/^777 1/777 9/'", rest);
    let page = project.xrun("m.toml --format html").exits(0).stdout;
    assert!(page.len() < 20_000, "{}", page.len());
    let plot = &charts(&page, "lines")[0];
    let line = &plot.iter().find(|shape| shape.name == "polyline").unwrap().attributes["points"];
    let mut heights = Vec::from_iter(line.split_whitespace().map(|it| it.split(',').nth(1)));
    heights.dedup();
    assert_eq!(heights.len(), 3);
}

#[test]
fn the_page_shows_each_metric_over_the_runs_up_to_its_own() {
    let project = benchmark("");
    let ids = ["100", "120", "150", "999"].map(|speed| project.run_at(speed, ""));
    let page = project.xrun(&format!("report {} --format html", ids[2])).stdout;
    let trend = &charts(&page, "trend")[0];
    let tips = trend.iter().filter(|shape| shape.name == "title");
    let values = Vec::from_iter(tips.map(|tip| tip.text.rsplit(' ').next().unwrap()));
    assert_eq!(values, ["100", "120", "150"]);
    assert!(page.contains("+50.0% over 3 runs"));
}

#[test]
fn the_page_shows_a_failure_with_its_diff_and_what_ran() {
    let project = Project::running("cat said", "[golden]");
    project.write("said", "old\n");
    project.xrun("m.toml --bless").exits(0);
    project.write("said", "<new>\n");
    let hash = project.cases("m.toml")[0]["program"]["sha256"].as_str().unwrap().to_owned();
    project
        .xrun("report --format html")
        .reports("<del>    - old</del>\n<ins>    + &lt;new&gt;</ins>")
        .reports("cat said")
        .reports(&hash);
}
