//! `--format tidy`.

use std::process::Command;

use super::csv_rows;
use crate::project::{Project, Run};

/// Two runs of two seeds, with a curve of two steps and a value that only one seed gives.
fn two_runs() -> Project {
    let rest = r#"
        params = { seed = [5, 7], value = '=1,"a"', shape = { m = 2 } }
        metrics.loss = { regex = 'step (?P<step>\d+): {{ number }}', by = ['step'], unit = 'nat' }
        metrics.late = { regex = 'seed 7 has {{ number }}', optional = true }"#;
    let script = "echo step 1: {{ seed }}; echo step 2: 0.{{ seed }}; echo seed {{ seed }} has 3";
    let project = Project::running(script, rest).and_run("repeat_over = 'seed'");
    project.xrun("m.toml --machine lab").exits(0);
    project.xrun("m.toml --machine home").exits(0);
    project
}

#[test]
fn each_sample_has_a_row_with_the_params_of_its_attempt() {
    let tidy = two_runs().xrun("report previous latest --format tidy").exits(0).stdout;
    let headings = "run,machine,commit,manifest,case,status,seed,params.value,shape.m,\
                    attempt,metric,step,value,unit\n";
    assert!(tidy.starts_with(headings), "{tidy}");
    let rows = csv_rows(&tidy);
    assert!(rows.iter().all(|row| row["params.value"] == r#"'=1,"a""#));
    let declared = rows.iter().filter(|row| row["metric"].starts_with('l'));
    let columns = ["machine", "seed", "attempt", "metric", "step", "value", "unit"];
    let found = Vec::from_iter(declared.map(|row| columns.map(|it| row[it].as_str()).join(",")));
    let samples = [
        "5,1,loss,1,5,nat",
        "7,2,loss,1,7,nat",
        "5,1,loss,2,0.5,nat",
        "7,2,loss,2,0.7,nat",
        "7,2,late,,3,",
    ];
    assert_eq!(
        found,
        ["lab", "home"].map(|machine| samples.map(|it| format!("{machine},{it}"))).concat()
    );
}

#[test]
fn a_searched_param_has_the_value_that_was_found() {
    let rest =
        "params.twice = '{{ n * 2 }}'\nsearch = { param = 'n', from = 1, to = 8, until = 'full' }";
    let project = Project::running("test {{ n }} -le 5 || ! echo full", rest);
    let rows = csv_rows(&project.xrun("m.toml --format tidy").exits(0).stdout);
    assert_eq!([&rows[0]["n"], &rows[0]["twice"]], ["5", "10"]);
}

#[test]
fn the_wide_csv_of_a_long_curve_points_to_tidy() {
    let rest = r"metrics.loss = { regex = '(?P<step>\d+) {{ number }}', by = ['step'] }";
    let project = Project::running("seq 300 | sed 's/$/ 7/'", rest);
    project.xrun("m.toml --format csv").reports("loss[step=300]").says("--format tidy");
    assert_eq!(project.report_as("tidy").matches(",loss,").count(), 300);
}

#[test]
#[ignore = "needs python3 with pandas"]
fn pandas_reads_it() {
    let project = two_runs();
    project.xrun("report previous latest --format tidy --output tidy.csv").exits(0);
    let script = "import pandas
samples = pandas.read_csv('tidy.csv')
loss = samples[samples.metric == 'loss']
print(samples.value.dtype, samples.seed.dtype, loss.run.nunique(), loss.groupby('step').value.mean().round(9).tolist())";
    let mut python = Command::new("python3");
    let read = Run::of(python.args(["-c", script]).current_dir(project.path(""))).exits(0);
    assert_eq!(read.stdout, "float64 int64 2 [6.0, 0.6]\n");
}
