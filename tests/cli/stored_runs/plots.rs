//! `[[plot]]`, in the page and as SVG files.

use super::{Element, elements};
use crate::project::Project;

const LOSS: &str =
    r"metrics.loss = { regex = '(?P<step>\S+) {{ number }}', by = ['step'], unit = 'nat' }";
const PLOT: &str = "plot = { x = 'step', y = 'loss' }";

struct Picture(Vec<Element>);

impl Picture {
    fn of(project: &Project, name: &str) -> Self {
        let svg = project.read(&format!("out/{name}.svg"));
        assert!(!svg.contains("NaN") && !svg.contains("inf"), "{svg}");
        Self(elements(&svg))
    }

    fn all(&self, name: &str) -> Vec<&Element> {
        self.0.iter().filter(|element| element.name == name).collect()
    }

    fn texts(&self) -> Vec<&str> {
        self.all("text").iter().map(|text| text.text.trim()).collect()
    }

    /// The heights of the points of each line or band.
    fn heights(&self, shape: &str) -> Vec<Vec<f64>> {
        let height = |place: &str| place.split_once(',').unwrap().1.parse().unwrap();
        let heights =
            |it: &Element| it.attributes["points"].split_whitespace().map(height).collect();
        self.all(shape).into_iter().map(heights).collect()
    }

    /// The height of the y axis's tick with this text.
    fn tick(&self, text: &str) -> f64 {
        let is_it = |it: &&Element| it.text == text && it.attributes["class"] == "end";
        self.all("text").into_iter().find(is_it).unwrap().attributes["y"].parse::<f64>().unwrap()
            - 4.0
    }
}

fn draw(project: &Project) -> crate::project::Run {
    project.xrun("m.toml --format svg --output out")
}

#[test]
fn a_plot_has_a_panel_for_each_facet_and_a_curve_with_a_band_for_each_series() {
    let rest = format!(
        "params = {{ optimiser = ['sgd', 'adam'], width = [8, 16], seed = [1, 10, 100] }}\n{LOSS}
         table.labels = {{ sgd = 'SGD', loss = 'Loss', step = 'Step' }}
         plot = {{ name = 'p', x = 'step', y = 'loss', series = 'optimiser', facet = 'width', log = 'y' }}"
    );
    let script = "echo 1 {{ seed * 10 }}; echo 2 {{ seed }}";
    let project = Project::running(script, &rest).and_run("repeat_over = 'seed'");
    assert!(!draw(&project).exits(0).stderr.contains("warning"));
    let picture = Picture::of(&project, "p");
    let [one, ten, hundred, thousand] = ["1", "10", "100", "1000"].map(|it| picture.tick(it));
    assert!((one - ten - (hundred - thousand)).abs() < 0.2);
    let is_at = |all: Vec<Vec<f64>>, ticks: &[f64]| {
        let is_near = |it: &Vec<f64>| it.iter().zip(ticks).all(|(a, b)| (a - b).abs() < 0.2);
        all.len() == 4 && all.iter().all(|it| it.len() == ticks.len() && is_near(it))
    };
    assert!(is_at(picture.heights("polyline"), &[hundred, ten]));
    assert!(is_at(picture.heights("polygon"), &[thousand, hundred, one, ten]));
    for text in ["SGD", "adam", "width 8", "width 16", "Step", "Loss (nat), log scale"] {
        assert!(picture.texts().contains(&text), "{text}: {:?}", picture.texts());
    }

    project.xrun("report --format svg --output again/deeper").exits(0);
    let file = project.read("again/deeper/p.svg");
    assert_eq!(file, project.read("out/p.svg"));
    project.xrun("report --format html").reports(file.split_once("#fff\"/>").unwrap().1.trim());
}

#[test]
fn what_a_plot_leaves_out_or_adds_is_said_in_it_and_on_stderr() {
    let two = "echo 1 1; echo 2 2";
    for (script, params, keys, curves, note) in [
        (two, "n = [1, 2], twice = '{{ n * 2 }}'", "", 2, "Also split by n, which"),
        ("echo {{ n }} 1; echo 1{{ n }} 2", "n = [1, 2]", "", 2, "Also split by n,"),
        (
            "echo 1 1; test {{ n }} = 1",
            "n = [1, 2]",
            ", series = 'n'",
            1,
            "Left out: m[n=2] (failed)",
        ),
        ("echo 1 {{ n }}", "n = [0, 1]", ", series = 'n', log = 'y'", 1, "cannot show: n 0."),
        ("echo 0 1; echo 1 2", "", ", log = 'x'", 1, "Left out 1 point at or below zero"),
        ("echo 1 1; echo end 2", "", "", 1, "as step is not a number: m step=end"),
        (two, &format!("n = {:?}", Vec::from_iter(0..40)), ", series = 'n'", 40, "names 32 of 40"),
        (two, &format!("n = {:?}", Vec::from_iter(0..50)), ", facet = 'n'", 48, "48 of 50 panels"),
    ] {
        let rest =
            format!("params = {{ {params} }}\n{LOSS}\nplot = {{ x = 'step', y = 'loss'{keys} }}");
        let project = Project::running(script, &rest);
        draw(&project).says(note);
        let picture = Picture::of(&project, "loss");
        assert_eq!(picture.all("polyline").len(), curves, "{note}");
        assert!(picture.texts().join(" ").contains(note), "{note}");
    }
}

#[test]
fn a_param_that_is_swept_along_with_x_splits_the_curve_and_a_computed_one_does_not() {
    let rest = "params = { kind = ['a', 'b'], n = [1, 2, 3, 4], twice = '{{ n * 2 }}' }
                exclude = \"(kind == 'a') == (n > 2)\"\nmetrics.t.formula = 'n'\nplot = { x = 'n', y = 't' }";
    let project = Project::running("true", rest);
    draw(&project).exits(0).says("Also split by kind, which");
    assert_eq!(Picture::of(&project, "t").all("polyline").len(), 2);
}

#[test]
fn a_curve_that_no_plot_or_table_shows_is_drawn_or_named() {
    let rest = format!("{LOSS}\nparams.n = 1\nmetrics.t.formula = '2'\ntable.metric = 't'");
    let project = Project::running("echo 1 1; echo 2 2", &rest);
    draw(&project).exits(0).says("has no [[plot]]");
    assert_eq!(Picture::of(&project, "loss").all("polyline").len(), 1);
    project.edit("m.toml", "table.metric", "plot = { x = 'n', y = 't' }\ntable.metric");
    draw(&project).exits(0).says("shows `loss`");
    project.xrun("report --format html").reports(r#"aria-label="loss over step""#);
}

#[test]
fn words_along_x_give_bars_and_several_metrics_share_the_axis() {
    let rest = "params.kind = ['a', 'bb']\nmetrics.t.formula = 'kind | length'\nmetrics.u.formula = '3 * t'
                plot = { x = 'kind', y = ['t', 'u'] }\ntable.digits.u = 2";
    let project = Project::running("true", rest);
    draw(&project).exits(0);
    let picture = Picture::of(&project, "t");
    let bars = picture.all("rect").into_iter().skip(1);
    let widths = Vec::from_iter(bars.map(|bar| bar.attributes["width"].parse::<f64>().unwrap()));
    assert_eq!(Vec::from_iter(widths.iter().map(|it| (it / widths[0]).round())), [1., 3., 2., 6.]);
    assert!(picture.texts().contains(&"6.00"));
}

#[test]
fn a_long_curve_stays_light_and_keeps_the_spike_of_one_seed() {
    let script = "seq 20000 | sed 's/$/ 1/; s/^777 1/777 {{ seed * seed }}/'";
    let project = Project::running(script, &format!("params.seed = [-1, 1, 3]\n{LOSS}\n{PLOT}"));
    let project = project.and_run("repeat_over = 'seed'");
    draw(&project).exits(0);
    assert!(project.read("out/loss.svg").len() < 20_000);
    let picture = Picture::of(&project, "loss");
    let top = picture.heights("polygon")[0].iter().copied().fold(f64::MAX, f64::min);
    assert!((top - picture.tick("8").midpoint(picture.tick("10"))).abs() < 0.2, "{top}");
}

#[test]
fn any_numbers_lie_within_axes_whose_ticks_differ() {
    let mut random = fastrand::Rng::with_seed(5);
    let plots = "plot = [{ x = 'step', y = 'loss' }, { name = 'log', x = 'step', y = 'loss', log = 'both' }]";
    for _ in 0..25 {
        let (base, spread) = (random.i32(-300..300), [0, 1, 2, 8][random.usize(..4)]);
        let digits = "0".repeat(random.usize(..6));
        let mut number =
            || format!("1.{digits}{}e{}", random.u8(..), base + random.i32(0..=spread));
        let output = String::from_iter((0..4).map(|_| format!("{} {}\n", number(), number())));
        let project = Project::printing(&output, &format!("{LOSS}\n{plots}"));
        draw(&project).exits(0);
        for picture in ["loss", "log"].map(|name| Picture::of(&project, name)) {
            let ticks =
                picture.all("text").into_iter().filter(|it| it.attributes["class"] == "end");
            let ticks = Vec::from_iter(ticks.map(|it| it.text.parse::<f64>().unwrap()));
            assert!(ticks.len() > 1 && ticks.is_sorted_by(|a, b| a < b), "{output}{ticks:?}");
            let heights = picture.heights("polyline").concat();
            assert!(heights.iter().all(|it| (10.0..=234.0).contains(it)), "{output}{heights:?}");
        }
    }
}

#[test]
fn a_curve_fills_a_log_axis_however_narrow_its_range() {
    let plot = "plot = { x = 'step', y = 'loss', log = 'y' }";
    for (low, high) in [(0.9, 3.5), (0.45, 1.7), (1.9, 7.1), (90.0, 91.0), (1.0, 5.0)] {
        let project = Project::printing(format!("1 {high}\n2 {low}"), &format!("{LOSS}\n{plot}"));
        draw(&project).exits(0);
        let heights = Picture::of(&project, "loss").heights("polyline").concat();
        assert!(heights[1] - heights[0] > 100.0, "{low} to {high}: {heights:?}");
    }
}

#[test]
fn a_series_keeps_its_colour_for_all_metrics_and_a_seed_that_failed_is_named() {
    let rest = format!(
        "params = {{ n = [1, 2], seed = [1, 2] }}\n{LOSS}
         metrics.twice = {{ formula = '2 * loss', unit = 'nat' }}
         plot = {{ x = 'step', y = ['loss', 'twice'], series = 'n' }}"
    );
    let project = Project::running("echo 1 1; test {{ n }}{{ seed }} != 22", &rest);
    let project = project.and_run("repeat_over = 'seed'\nmay_fail = 1");
    draw(&project).exits(0).says("Left out: m[n=2] (1 of 2 attempts).");
    let picture = Picture::of(&project, "loss");
    let strokes = picture.all("g").into_iter().filter_map(|it| it.attributes.get("class"));
    assert_eq!(Vec::from_iter(strokes), ["c0 d0", "c0 d1", "c1 d0", "c1 d1"]);
    assert_eq!(picture.texts()[2..6], ["n 1, loss", "n 2, loss", "n 1, twice", "n 2, twice"]);
}

#[test]
fn a_random_search_is_a_dot_for_each_draw_in_the_colour_of_its_series() {
    let rest = "params.kind = ['a', 'b']\nmetrics.t.formula = 'u + v'
        sample = { count = 5, params = { u = 'uniform(0, 1)', v = 'uniform(0, 1)' } }
        plot = { x = 'u', y = 't', series = 'kind' }";
    let project = Project::running("true", rest);
    draw(&project).exits(0).says("The dots also differ in v,");
    let picture = Picture::of(&project, "t");
    assert_eq!(picture.all("circle").len(), 10);
    assert!(picture.heights("polyline").iter().all(|line| line.len() == 1));
    assert_eq!(picture.texts()[1..3], ["a", "b"]);
}

#[test]
fn several_runs_share_the_plots_of_the_last() {
    let project = Project::running("echo 1 1; echo 2 2", LOSS);
    project.xrun("m.toml --name old").exits(0);
    project.edit("m.toml", "[run]", &format!("{PLOT}\n[run]"));
    project.xrun("m.toml --name new").exits(0);
    project.xrun("report old new --format svg --output out").exits(0);
    let picture = Picture::of(&project, "loss");
    assert_eq!(picture.all("polyline").len(), 2);
    assert!(["old", "new"].iter().all(|run| picture.texts().contains(run)));
}

#[test]
fn text_stays_text_and_every_file_stays_in_the_folder() {
    let rest = format!(
        "params.s = ['</svg><script>&', 'b']\n{LOSS}\nplot = {{ x = 'step', y = 'loss', series = 's' }}"
    );
    let project = Project::running("echo 1 1", &rest);
    project.write("n.toml", project.read("m.toml").replace("series", "facet"));
    project.xrun("m.toml n.toml --format svg --output out").exits(0);
    for name in ["loss", "loss-2"] {
        assert!(Picture::of(&project, name).texts().contains(&"</svg><script>&"));
    }
    project
        .shell(r#"find . -name '*.json' | xargs sed -i 's|"name": *"loss"|"name": "../up"|'"#)
        .exits(0);
    project.xrun("report --format svg --output out").exits(0);
    assert!(project.has("out/.._up.svg") && !project.has("up.svg"));
}

#[test]
fn a_wrong_plot_is_refused_before_anything_runs() {
    for (plot, error) in [
        ("{ x = 'stpe', y = 'loss' }", "`step`"),
        ("{ x = 'step', y = 'los' }", "`loss`"),
        ("{ x = 'step', y = 'loss', serie = 'n' }", "`series`"),
        ("{ y = 'loss' }", "`x` is missing"),
        ("{ x = 'step', y = 'wall_time' }", "`wall_time` has no group `step`"),
        ("{ x = 'n', y = ['loss', 'wall_time'] }", "does not have the unit of `loss`"),
        ("{ x = 'n', y = 'loss', facet = 'n' }", "uses `n` twice"),
        ("{ x = 'n', y = 'loss', log = true }", r#""x", "y""#),
        ("{ name = '../up', x = 'n', y = 'loss' }", "the name of a file"),
        ("[{ x = 'n', y = 'loss' }, { name = 'LOSS', x = 'n', y = 'loss' }]", "already a plot"),
    ] {
        draw(&Project::running("true", &format!("params.n = 1\n{LOSS}\nplot = {plot}")))
            .refuses(error);
    }
    Project::running("true", "").xrun("m.toml --format svg").refuses("--output");
}
