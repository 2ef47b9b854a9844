//! `[sample]`.

use serde_json::Value;

use super::{assert_reruns, echoing, names};

const SAMPLE: &str = r#"[sample]
count = 3
seed = 1
[sample.params]
rate = "loguniform(1e-4, 1e-1)"
depth = "randint(2, 8)"
act = "choice(['relu', 'gelu'])"
drop = "uniform(0, 0.5)""#;

/// Stored runs and baselines know their cases by these.
#[test]
fn the_draws_never_change() {
    let draws = "rate=0.00815671992178,depth=2,act=gelu,drop=0.12487571034;\
                 rate=0.0231499337248,depth=2,act=relu,drop=0.442899520807;\
                 rate=0.00139055832015,depth=7,act=relu,drop=0.001460141524;";
    assert_eq!(names(&echoing("", SAMPLE), ""), draws);
}

#[test]
fn more_draws_and_more_params_keep_the_earlier_draws() {
    let project = echoing("", SAMPLE);
    let first = names(&project, "");
    project.edit("m.toml", "count = 3", "count = 5");
    let more = names(&project, "");
    assert!(more.starts_with(&first) && more.matches(';').count() == 5, "{more}");
    project.edit("m.toml", "rate =", "new = 'choice([0])'\nrate =");
    assert_eq!(names(&project, ""), more);
    project.edit("m.toml", "choice([0])", "uniform(0, 1)");
    assert_eq!(names(&project, "-p new=0").replace("new=0,", ""), more);
    project.edit("m.toml", "seed = 1", "seed = 2");
    assert!(!names(&project, "").contains(first.split(',').next().unwrap()));
}

#[test]
fn draws_are_crossed_with_the_other_params_and_may_use_them() {
    let rest = "params.top = [10, 20]\nsweep.y = '[x, -x]'\n\
                sample = { count = 2, params.x = 'uniform(top, top + 1)' }";
    let project = echoing("", rest);
    let cases = project.each("m.toml", "params");
    assert_eq!(cases.len(), 8);
    for case in cases {
        let [top, x, y] = ["top", "x", "y"].map(|name| case[name].as_f64().unwrap());
        assert!(top < x && x < top + 1.0 && y.abs() == x, "{case}");
    }
    assert_reruns(&echoing("", SAMPLE), "");
}

#[test]
fn draws_cover_their_range_evenly_and_equal_ones_are_one_case() {
    let project = echoing("", "sample = { count = 200, params.x = 'randint(-1, 1)' }");
    let mut drawn = project.each("m.toml", "params");
    drawn.sort_by_key(|it| it["x"].as_i64());
    assert_eq!(Value::from(drawn).to_string(), r#"[{"x":-1},{"x":0},{"x":1}]"#);
    for (function, median) in [("uniform(2, 4)", 3.0), ("loguniform(1e-4, 1)", 0.01)] {
        let rest = format!("sample = {{ count = 1000, params.x = '{function}' }}");
        let names = names(&echoing("", &rest), "");
        let draws = names.split_terminator(';').map(|it| it[2..].parse::<f64>().unwrap());
        let below = draws.filter(|draw| *draw < median).count();
        assert!((450..550).contains(&below), "{function}: {below}");
    }
}
