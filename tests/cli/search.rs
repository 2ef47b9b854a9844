//! `[search]`.

use serde_json::{Value, json};

use crate::project::{Project, Run, SLURM_CONF, end, sh, signal, stdout_of, value};

/// Runs out of memory above the number in the file `limit`.
const FITS: &str = "echo {{ n }} >> log
    if test {{ n }} -gt $(cat limit); then echo 'error: out of memory' >&2; exit 3; fi
    echo speed {{ n * 10 }}";

fn searching(script: &str, limit: usize, search: &str, rest: &str) -> Project {
    Project::running(
        script,
        &format!(
            "search = {{ param = 'n', until = 'out of memory', {search} }}
             metrics.speed.regex = 'speed {{{{ number }}}}'\n{rest}"
        ),
    )
    .and("limit", limit.to_string())
}

fn found(case: &Value) -> Option<f64> {
    value(case, "max_n")
}

fn statuses(case: &Value) -> Vec<&Value> {
    case["search"]["points"].as_array().unwrap().iter().map(|point| &point["status"]).collect()
}

#[test]
fn a_search_doubles_then_bisects_and_ends_as_the_largest_value_that_passed() {
    let project = searching(FITS, 10, "to = 100", "");
    let case = &project.xrun("m.toml --format json").exits(0).cases()[0];
    assert_eq!(project.take_log(), "1 2 4 8 16 12 10 11");
    assert_eq!((found(case), &case["search"]["largest"]), (Some(10.0), &json!(10)));
    assert_eq!((&case["metrics"]["speed"]["value"], &case["notes"]), (&json!(100.0), &json!([])));
    assert_eq!(stdout_of(case), "speed 100\n");
    assert_eq!(statuses(case)[3..], ["passed", "too-large", "too-large", "passed", "too-large"]);
    assert_eq!(stdout_of(&case["search"]["points"][2]), "speed 40\n");
}

#[test]
fn a_first_value_that_is_too_large_is_searched_below() {
    let project = searching(FITS, 5, "from = 16, to = 100", "");
    assert_eq!(found(&project.cases("m.toml")[0]), Some(5.0));
    assert_eq!(project.take_log(), "16 8 4 6 5");
    project.write("limit", "0");
    project.run().fails_with("no n passes: even 1 is too large").reports("out of memory");
}

#[test]
fn a_last_value_that_passes_is_said_not_to_be_the_limit() {
    let project = searching(FITS, 999, "from = 3, to = 20", "");
    project.run().exits(0).reports("the limit was not found: n=20 passes; raise search.to");
    assert_eq!(project.take_log(), "3 6 12 20");
}

#[test]
fn the_range_is_made_of_templates_and_each_case_has_its_own_search() {
    let range = "from = '{{ 2 * size }}', to = '{{ 100 * size }}', step = '{{ size }}'";
    let project = searching(FITS, 50, range, "params = { size = [8, 20], n = [1, 2, 3] }");
    project
        .xrun("list m.toml")
        .reports("m[size=8]\n  search: n from 16 to 800 in steps of 8, in at most 14 runs\n")
        .reports("echo 16 >> log");
    let cases = project.cases("m.toml -j2");
    assert_eq!(Vec::from_iter(cases.iter().map(found)), [Some(48.0), Some(40.0)]);
    assert_eq!(project.take_log(), "16 32 64 48 56 40 80 60");
}

#[test]
fn any_other_failure_fails_the_search_with_the_reasons_and_logs_of_its_value() {
    let script = format!("test {{{{ n }}}} = 4 && echo 'bad shape' >&2 && exit 7; {FITS}");
    let project = searching(&script, 99, "to = 100", "");
    let run = project.run().fails_with("n=4: expected exit code 0, got 7").reports("bad shape");
    run.reports("/at-4/1/\n").reports("rerun: xrun m.toml -p n=4\n");
    let case = &project.xrun("report --format json").cases()[0];
    assert_eq!(found(case), None);
    assert_eq!(statuses(case), ["passed", "passed", "failed"]);

    let project = searching(FITS, 99, "to = 100", r"expect.regex = 'speed \d\d$'");
    project.run().fails_with("n=16: expected at least 1 match");
}

#[test]
fn until_counts_only_in_a_failure_and_can_name_a_signal() {
    let project = searching(&format!("echo 'out of memory, retrying'; {FITS}"), 3, "to = 9", "");
    assert_eq!(found(&project.cases("m.toml")[0]), Some(3.0));
    let project = searching("test {{ n }} -gt 5 && kill -KILL $$; echo speed 1", 0, "to = 9", "");
    project.edit("m.toml", "out of memory", "SIGKILL");
    assert_eq!(found(&project.cases("m.toml")[0]), Some(5.0));
}

#[test]
fn each_value_gets_the_warmups_and_repeats_until_one_is_too_large() {
    let project = searching(FITS, 2, "from = 2, to = 9", "metrics.twice.formula = '2 * max_n'");
    let project = project.and_run("warmup = 1\nrepeat = 2");
    let metrics = &project.cases("m.toml")[0]["metrics"];
    assert_eq!(project.take_log(), "2 2 2 4 3");
    assert_eq!(metrics["twice"]["samples"], json!([4.0, 4.0]));
    assert_eq!(metrics["max_n"]["samples"], json!([2.0]));
}

#[test]
fn giving_the_param_runs_those_values_and_no_search() {
    let project = searching(FITS, 5, "to = 100", "");
    let cases = project.xrun("m.toml -p n=3,7 --format json").exits(1).cases();
    assert_eq!(project.take_log(), "3 7");
    assert_eq!((&cases[0]["name"], &cases[0]["status"]), (&json!("m[n=3]"), &json!("passed")));
    assert!(found(&cases[0]).is_none() && cases[0]["search"].is_null());
}

#[test]
fn the_value_found_has_bounds_and_a_baseline_that_outlives_the_range() {
    let project =
        searching(FITS, 40, "to = 100", "metrics.max_n = { better = 'higher', min = 20 }");
    project.xrun("m.toml --bless").exits(0);
    project.edit("m.toml", "to = 100", "from = 32, to = 64");
    project.xrun("m.toml --strict").exits(0);
    project.write("limit", "31");
    project.take_log();
    project.run().fails_with("max_n: expected 40 within 5%, found 31");
    assert_eq!(project.take_log(), "32 16 24 28 30 31");
    project.write("limit", "19");
    project.run().fails_with("max_n: expected at least 20");
}

#[test]
fn a_suspected_regression_is_measured_again_at_the_value_found() {
    let project = searching(FITS, 2, "from = 2, to = 4", "metrics.speed.better = 'higher'");
    project.xrun("m.toml --bless").exits(0);
    project.edit("m.toml", "n * 10", "n * 5");
    project.take_log();
    project.run().fails_with("REGRESSED m\n  speed: expected 20");
    assert_eq!(project.take_log(), "2 4 3 2 2 2");
}

#[test]
fn every_value_must_fit_the_one_golden_file() {
    let script = format!("{FITS}; test {{{{ n }}}} = $(cat wrong) && echo sum 8 || echo sum 7");
    let project = searching(&script, 5, "to = 100", "golden.keep = 'sum'");
    project.write("wrong", "2");
    project.xrun("m.toml --bless").fails_with("was not blessed");
    project.write("wrong", "0");
    project.xrun("m.toml --bless").exits(0);
    project.run().exits(0);
    project.write("wrong", "2");
    project.run().fails_with("n=2: output differs from").reports("/at-2/1/");
    project.xrun("m.toml -p n=2").fails_with("output differs from");
}

#[test]
fn tables_show_the_value_found_and_every_value_tried() {
    let table = "params.model = 'a'\ntable = { rows = 'model', metric = 'speed' }";
    let project = searching(FITS, 2, "to = 9", table);
    project.run().exits(0).reports("model  max_n  speed\n").reports(
        "m: search over n
n  try  status     speed
─  ───  ─────────  ─────
1    1  passed        10
2    2  largest       20
3    4  too large      -
4    3  too large      -
",
    );
    project.xrun("report --format markdown").reports("| 3 | 4 | too large | - |");
    let page = project.xrun("report --format html").stdout;
    let plot = page.split_once(r#"aria-label="speed over n""#).unwrap().1;
    assert!(plot.contains("<title>n=2: 20</title>"), "{plot}");
    assert!(plot.contains(">too large</text>"), "{plot}");
}

#[test]
fn an_interrupted_search_reports_its_values_and_resuming_goes_on_from_there() {
    let script = format!("test {{{{ n }}}} = 4 -a ! -e ready && touch ready && sleep 60; {FITS}");
    let project = searching(&script, 4, "to = 6", "");
    let xrun = project.start_until("m.toml --format json", "ready");
    signal(&xrun, "INT");
    let case = &end(xrun).exits(130).cases()[0];
    assert_eq!(statuses(case), ["passed", "passed", "interrupted"]);
    assert_eq!((found(case), project.take_log()), (None, "1 2".to_owned()));

    let finished = project.cases("m.toml --resume").remove(0);
    let kept = project.cases("m.toml --resume").remove(0);
    assert_eq!(project.read("log"), "4\n6\n5\n");
    assert_eq!((found(&kept), &kept["search"]), (Some(4.0), &finished["search"]));
}

#[test]
fn a_case_that_follows_gets_the_folder_of_the_value_found() {
    let project = searching(FITS, 5, "to = 9", "");
    project.write("next.toml", sh("cat {{ after.m }}/stdout", "after = 'm.toml'"));
    assert_eq!(project.outputs("next.toml")[1], "speed 50\n");
}

#[test]
fn a_search_that_cannot_work_is_refused_before_it_runs() {
    let refused = |search, rest| searching(FITS, 5, search, rest).run().exits(2);
    refused("from = 10, to = 9", "").says("`from` is 10, which is above `to`, 9");
    refused("from = 0, to = 9", "").says("expected a whole number, 1 or more");
    refused("from = 1", "").says("`to` is missing");
    refused("to = '{{ n }}'", "").says("these params depend on themselves: n");
    refused("to = 9", "needs.cores = '{{ n }}'").says("[needs] and [launch] cannot depend on `n`");
    refused("to = 9", "golden.path = '{{ n }}.txt'").says("golden.path cannot depend on `n`");
    refused("to = 9", "agree = { across = 'n', regex = '(1)' }").says("cannot compare searches");
}

#[test]
fn a_search_of_a_param_that_the_program_is_not_given_is_refused() {
    let search = "params.batch = 1\nsearch = { param = 'bacth', to = 4, until = 'full' }";
    let project = Project::running("echo {{ batch }}", search);
    project.run().refuses("`bacth` is searched, but the program is never given it");
    project.edit("m.toml", "batch = 1", "batch = '{{ 2 * bacth }}'");
    project.run().exits(0);
}

#[test]
fn a_failure_that_ends_a_search_says_that_until_did_not_match() {
    let project = searching(FITS, 5, "to = 9", "");
    project.edit("m.toml", "until = 'out of memory'", "until = 'Out of Memory'");
    project.run().fails_with("n=8: the search ends here, as its `until`, 'Out of Memory'");
}

#[test]
#[ignore = "needs Slurm"]
fn a_search_is_one_job_with_time_for_all_its_values() {
    let project = searching(FITS, 5, "to = 9", "golden.keep = 'speed'\ngolden.redact = '\\d+'");
    project.write("xrun.toml", "[site.lab]\npoll = '2s'");
    let project = project.and_run("timeout = '1m'");

    let on_lab = |arguments| Run::of(project.command(arguments).env("SLURM_CONF", SLURM_CONF));
    on_lab("list m.toml --on lab").reports("in at most 9 runs").reports("--time=11");
    let case = &on_lab("m.toml --on lab --bless --format json").exits(0).cases()[0];
    assert_eq!((found(case), statuses(case).len()), (Some(5.0), 6));
    assert!(case["job"]["id"].is_string());
}
