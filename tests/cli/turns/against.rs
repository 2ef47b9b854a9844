//! The verdicts of `--against`, and the order of its attempts.

use super::{TIME, figures};
use crate::project::{Project, end, signal};

const AGAINST: &str = "m.toml --against main";

#[test]
#[ignore = "needs git"]
fn the_verdict_comes_from_the_pairs() {
    // The old and the new value, more keys of the metric, and what is found.
    let table = [
        ("10", "10", "better = 'lower'", "passed", "1.00", 7),
        ("10", "10.4", "better = 'lower'", "passed", "0.96", 7),
        ("10", "12.5", "better = 'lower'", "regressed", "0.80", 8),
        ("10", "12.5", "better = 'higher'", "passed", "1.25", 7),
        ("10", "12.5", "better = 'lower', tolerance = 3", "passed", "0.80", 7),
        ("0", "1", "better = 'lower'", "regressed", "none", 8),
        ("10", "10", "better = 'lower', portable = true", "passed", "1.00", 1),
        ("10", "12.5", "better = 'lower', portable = true", "regressed", "0.80", 2),
    ];
    for (old, new, keys, status, ratio, pairs) in table {
        let project =
            Project::changed(old, new, &format!("metrics.t = {{ regex = '(.+)', {keys} }}"));
        let run = project.xrun(&format!("{AGAINST} --strict --format json"));
        let report = run.exits(i32::from(status == "regressed")).json();
        let (case, commit) = (&report["cases"][0], project.shell("git rev-parse main").stdout);
        let against = &case["metrics"]["t"]["against"];
        assert_eq!(case["status"], status, "{new} {keys}");
        assert_eq!(figures(against), (ratio.to_owned(), pairs), "{new} {keys}");
        let [low, ratio, high] = ["low", "ratio", "high"].map(|key| against[key].as_f64());
        assert!(low <= ratio && ratio <= high && low.is_some() == ratio.is_some(), "{against}");
        for hash in [&against["commit"], &report["against"]["commit"], &report["git"]["commit"]] {
            assert_eq!(hash, commit.trim());
        }
    }
}

#[test]
#[ignore = "needs git"]
fn the_sides_warm_up_and_then_take_turns_in_balanced_order_with_equal_seeds() {
    let script = "echo $(cat side){{ seed }} >> $LOG; echo t={{ seed }}";
    let project = Project::running(script, &format!("{TIME}params.seed = [1, 9]"));
    let keys = format!("env.LOG = {:?}\nwarmup = 1\nrepeat_over = 'seed'", project.path("log"));
    let project = project.and_run(&keys).and("side", "a").on_main().and("side", "b");
    project.xrun(AGAINST).exits(0);
    assert_eq!(project.take_log(), "a1 b1 a1 b1 b9 a9 b1 a1 a9 b9 b1 a1 a9 b9 a1 b1 b9 a9");
}

#[test]
#[ignore = "needs git"]
fn verbose_output_says_which_side_it_comes_from() {
    let setup = "setup = { command = 'cat', args = ['output'] }";
    let project = Project::changed("t=2\n", "t=1\n", &format!("{TIME}{setup}"));
    let old = &project.shell("git rev-parse main").stdout[..12];
    let run = project.xrun(&format!("{AGAINST} -v")).exits(0);
    ["m", "setup"].iter().fold(run, |run, name| {
        run.says(&format!("{name} | t=1")).says(&format!("{name}@{old} | t=2"))
    });
}

#[test]
#[ignore = "needs git"]
fn repeat_is_the_fewest_pairs_and_does_not_round_them_up() {
    let project = Project::changed("t=1", "t=1", TIME);
    for (repeat, pairs) in [(5, 7), (12, 12), (45, 45)] {
        let metric = &project.cases(&format!("{AGAINST} --repeat {repeat}"))[0]["metrics"]["t"];
        assert_eq!(figures(&metric["against"]).1, pairs);
        assert_eq!(metric["samples"].as_array().unwrap().len() as u64, pairs);
    }
}

#[test]
#[ignore = "needs git"]
fn doubt_is_inconclusive_and_says_what_would_help() {
    let script = "echo x >> count; echo t=$((100 + $(cat swing) * ($(wc -l < count) % 2)))";
    let project = Project::running(script, TIME).and_run("max_repeat = 12").and("swing", "0");
    let project = project.on_main().and("swing", "10");
    let run = project.xrun(AGAINST).exits(4).reports("INCONCLUSIVE m").reports("in 12 pairs");
    run.reports("help: raise run.max_repeat from 12,").reports("rerun: xrun m.toml --against main");
    project.edit("m.toml", "max_repeat = 12", "max_repeat = 2");
    project.xrun(AGAINST).exits(4).reports("raise run.max_repeat from 2 to 5 or more");
}

#[test]
#[ignore = "needs git"]
fn points_are_paired_by_name() {
    let rest = r"metrics.t = { regex = '(?P<n>\w) {{ number }}', by = ['n'], better = 'lower' }";
    let project = Project::changed("a 1\nb 50\nc 9", "b 50\nnew 1\nc 18\na 1", rest);
    let case = &project.cases(AGAINST)[0];
    let status = |point| case["metrics"][format!("t[n={point}]")]["against"]["status"].as_str();
    let expected = [Some("passed"), Some("passed"), Some("regressed"), None];
    assert_eq!(["a", "b", "c", "w"].map(status), expected);
    assert_eq!(case["notes"][0], "not compared with main: it gave no t[n=w]");
}

#[test]
#[ignore = "needs git"]
fn checks_hold_for_today_only_and_baselines_are_not_used() {
    let rest = "expect = [{ text = 'new' }]\ngolden = { keep = 'new' }\n\
                metrics.t = { regex = '^t={{ number }}', better = 'lower', max = 10 }";
    let project = Project::changed("t=20", "t=1\nnew", rest);
    project.xrun("m.toml --bless").exits(0);
    project.write("output", "t=10\nnew");
    project.xrun(&format!("{AGAINST} --strict")).exits(0).reports("1 passed; 1 improved");
    project.write("output", "t=10");
    project.xrun(AGAINST).fails_with("FAILED m");
}

#[test]
#[ignore = "needs git"]
fn a_case_that_cannot_run_on_the_old_side_is_not_compared() {
    let table = [
        ("cat new", "", "logs: reports/runs/"),
        ("cat new", "needs.files = ['new']", "file new not found"),
        ("echo t=1", "setup = { command = 'cat', args = ['new'] }", "[setup] failed"),
        ("cat new || true", "", "it gave no t"),
    ];
    for (script, rest, why) in table {
        let project = Project::running(script, &format!("{TIME}{rest}")).and("old", "");
        let project = project.on_main().and("new", "t=1");
        project.xrun(AGAINST).exits(0).reports("1 passed; 1 not compared").reports(why);
        project.xrun(&format!("{AGAINST} --strict")).fails_with(why);
    }
}

#[test]
#[ignore = "needs git"]
fn a_metric_that_neither_side_gives_is_not_compared() {
    let project = Project::changed("", "", &TIME.replace("better", "optional = true, better"));
    project.xrun(&format!("{AGAINST} --strict")).fails_with("neither gave the metric");
}

#[test]
#[ignore = "needs git"]
fn a_regression_stops_the_rest_under_fail_fast() {
    let project = Project::changed("t=1", "t=2", &format!("{TIME}params.n = [1, 2]"));
    assert_eq!(project.each(&format!("{AGAINST} --fail-fast"), "status"), ["regressed", "skipped"]);
}

#[test]
#[ignore = "needs git"]
fn an_interrupt_on_the_old_side_gives_no_verdict() {
    let project =
        Project::running("echo t=1; if test -e slow; then touch $MARK; sleep 60; fi", TIME);
    let keys = format!("env.MARK = {:?}", project.path("started"));
    let project = project.and_run(&keys).and("slow", "").on_main();
    project.shell("rm slow").exits(0);
    let xrun = project.start_until(AGAINST, "started");
    signal(&xrun, "INT");
    end(xrun).exits(130).reports("1 interrupted");
}

#[test]
#[ignore = "needs git"]
fn an_interrupt_that_ends_git_is_not_blamed_on_the_revision() {
    let project = Project::changed("t=1", "t=1", TIME);
    project.write_program("bin/git", "kill -INT $PPID; sleep 1; exit 130");
    project.shell(&format!("PATH=$PWD/bin:$PATH exec $0 {AGAINST}")).exits(130);
}

#[test]
#[ignore = "needs git"]
fn a_blessing_that_was_cut_short_is_completed_before_golden_files_are_read() {
    let project = Project::changed("t=1", "t=1", &format!("{TIME}golden.path = 'gold'"));
    let project = project.and("gold", "stale\n").and("reports/runs/.committed/0", "t=1\n");
    project.write("reports/runs/.committed/targets", "gold\0");
    project.xrun(AGAINST).exits(0).says("completed a --bless");
}

#[test]
#[ignore = "needs git"]
fn what_cannot_take_turns_is_refused_at_once() {
    let search = format!("{TIME}search = {{ param = 'n', from = 1, to = 4, until = 'big' }}");
    let search = search + "\nfiles.size = '{{ n }}'";
    let table = [
        (TIME, "--bless", "cannot --bless"),
        (TIME, "--resume", "cannot --resume"),
        (TIME, "--on site", "cannot use --on"),
        (&search, "", "the search in m"),
        ("", "", "metrics.wall_time.better"),
    ];
    for (rest, options, error) in table {
        let project = Project::changed("t=1", "t=1", rest);
        project.xrun(&format!("{AGAINST} {options}")).refuses(error);
        assert!(!project.has("reports"));
    }
}
