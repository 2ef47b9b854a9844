use super::benchmark;
use crate::project::Project;

#[test]
fn compare_sets_runs_side_by_side_and_exits_1_on_a_regression() {
    let project = benchmark("");
    let [a, b, c] = ["100", "80", "97"].map(|speed| project.run_at(speed, ""));
    project.xrun(&format!("compare {a} {b}")).fails_with(
        "\
speed (MB/s)
case    A   B            B vs A
────  ───  ──  ────────────────
m     100  80  regressed -20.0%
1 compared: 1 regressed, 0 improved
",
    );
    project.xrun(&format!("compare {b} {a}")).exits(0).reports("improved +25.0%");
    project.xrun(&format!("compare {a} {c} --format markdown")).exits(0).reports("| 97 | -3.0% |");
}

#[test]
fn a_case_that_stopped_passing_is_a_regression() {
    let project = benchmark("");
    let [good, bad] = ["100", "none"].map(|speed| project.run_at(speed, ""));
    project.xrun(&format!("compare {good} {bad}")).fails_with("passed  failed  regressed");
    project.xrun(&format!("compare {bad} {good}")).exits(3).says("no case has results in both");
}

#[test]
fn cases_pair_up_by_their_params_and_then_by_their_names() {
    let project = benchmark("params = { n = [1, 2], rev = 'a' }");
    project.run_at("100", "");
    project.run_at("100", "-p n=2,3");
    project
        .xrun("compare previous latest --format markdown")
        .exits(0)
        .reports(r"| m\[n=2\] | 100 | 100 |")
        .reports("| m\\[n=3\\] | not run | passed |\n| m\\[n=1\\] | passed | not run |");
    project.edit("m.toml", "rev = 'a'", "rev = 'b'");
    project.run_at("50", "-p n=2,3");
    project.xrun("compare previous latest").fails_with("2 paired by name");
}

#[test]
fn every_point_of_a_curve_is_compared_though_few_are_shown() {
    let rest =
        r"metrics.t = { regex = '(?P<step>\d+) {{ number }}', by = ['step'], better = 'lower' }";
    let project = Project::running("seq 200 | sed 's/$/ 1/' | sed -f edit", rest);
    for edit in ["", "s/^77 1/77 2/"] {
        project.write("edit", edit);
        project.run().exits(0);
    }
    let run = project.xrun("compare previous latest").fails_with("[step=77]");
    assert!(run.stdout.lines().count() < 20, "{}", run.stdout);
}

#[test]
fn compare_says_when_a_performance_value_is_gone_or_nothing_was_judged() {
    let project = benchmark("");
    project.run_at("100", "");
    project.edit("m.toml", "metrics.speed", "metrics.rate");
    project.run_at("10", "");
    project
        .xrun("compare previous latest")
        .exits(0)
        .reports("B lacks 1 of A's performance values\nno value was judged");
}
