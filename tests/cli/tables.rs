use crate::project::{Project, Run, sh};

const TRAINING: &str = r#"
    params.device = "cuda"
    metrics.throughput = { regex = '{{ number }} images', unit = "images/s", better = "higher" }
    metrics.gpu_memory = { formula = "batch * 40", unit = "MiB", when = "device == 'cuda'" }
    profile.cpu.params.device = "cpu"
    [table]
    title = "Training"
    rows = ["model", "batch"]
    columns = "schedule"
    metric = ["throughput", "gpu_memory"]
    relative_to = "base""#;

/// Four manifests of one case each, in two families with different params.
fn suite() -> Project {
    let project = Project::new();
    project.write(
        "common/training.toml",
        sh("echo {{ batch * (30.25 if schedule == 'ooo' else 20) }} images", TRAINING),
    );
    for (name, params) in [
        ("dense", "growth = 24, batch = 64, model = 'DenseNet k{{ growth }}'"),
        ("mobile", "alpha = 1.0, batch = 8, model = 'MobileNet {{ alpha }}'"),
    ] {
        for schedule in ["base", "ooo"] {
            let manifest = format!(
                "extends = 'common/training.toml'\nparams = {{ {params}, schedule = '{schedule}' }}"
            );
            project.write(&format!("{name}_{schedule}.toml"), manifest);
        }
    }
    project
}

#[test]
fn manifests_with_one_title_share_a_table_with_ratios_and_changes() {
    let project = suite();
    project.xrun(". --bless --machine lab").exits(0);
    project.edit("reports/baselines/lab/mobile_ooo.toml", "242.0", "240.0");
    let report = project.xrun(". --machine lab").exits(0).stdout;
    let expected = "\
Training
                        throughput (images/s)  gpu_memory (MiB)  throughput vs baseline
model          batch  base   ooo  ooo vs base     base      ooo        base         ooo
─────────────  ─────  ───────────────────────  ────────────────  ──────────────────────
DenseNet k24      64  1280  1936        1.51×     2560     2560       +0.0%       +0.0%
MobileNet 1.0      8   160   242        1.51×      320      320       +0.0%       +0.8%
ratios are from one sample each

4 passed
";
    assert_eq!(report, expected);
}

#[test]
fn columns_with_no_value_are_left_out_and_the_profile_is_named() {
    let expected = "\
Training (profile cpu)
                     throughput (images/s)
model         batch                    ooo
────────────  ─────  ─────────────────────
DenseNet k24     64                   1936

1 passed; 1 no baseline; profile cpu
";
    assert_eq!(suite().xrun("dense_ooo.toml --profile cpu").stdout, expected);
}

fn markdown(project: &Project, arguments: &str) -> Run {
    project.xrun(&format!("{arguments} --format markdown"))
}

#[test]
fn a_ratio_above_one_is_better_when_lower_is_better_too() {
    let rest = "params.ms = [2, 8]\nmetrics.t = { formula = 'ms', better = 'lower' }\ntable = { columns = 'ms', relative_to = 8 }";
    markdown(&Project::running("true", rest), "m.toml")
        .reports("| t<br>8 | <br>2 | <br>2 vs 8 |")
        .reports("| 8 | 2 | 4.00× |");
}

#[test]
fn what_would_put_two_cases_in_one_cell_is_added_to_the_row() {
    let rest = "params = { a = 1, b = [1, 2], c = 5 }\nmetrics.x.formula = 'b'\ntable = { title = 'T', rows = ['a'] }";
    let project = Project::running("true", rest);
    markdown(&project, "m.toml")
        .reports("| a | b | x |\n| --: | --: | --: |\n| 1 | 1 | 1 |\n| 1 | 2 | 2 |\n");
    project.write("twin.toml", "extends = 'm.toml'");
    markdown(&project, ". -p b=1").reports("| a | manifest | x |").reports("| 1 | twin.toml | 1 |");
    project.write("twin.toml", "extends = 'm.toml'\n[profile.p]");
    markdown(&project, ". -p b=1 --profile p").reports("| a | profile | x |");
}

#[test]
fn a_failed_case_shows_its_status_instead_of_a_value() {
    let rest = "params.n = [1, 2]\nmetrics.x = { formula = 'n', max = 1 }\ntable.rows = ['n']";
    markdown(&Project::running("true", rest), "m.toml").reports("| 1 | 1 |\n| 2 | failed |\n");
}

#[test]
fn a_manifest_without_a_table_gets_a_row_per_case_with_aligned_digits() {
    let project = Project::running(
        "true",
        "params.n = [0.123456, 25]\nmetrics.x = { formula = 'n', unit = 'ms' }",
    );
    let expected = "\
case           status   x (ms)
─────────────  ──────  ───────
m[n=0.123456]  passed   0.1235
m[n=25]        passed  25.0000

2 passed
";
    assert_eq!(project.run().stdout, expected);
}

#[test]
fn tables_come_in_order_after_the_failures_and_before_the_summary() {
    let project = Project::new();
    for (name, title, script) in
        [("a", "Zebra", "true"), ("b", "Ant", "false"), ("c", "Zebra", "true")]
    {
        project.write(&format!("{name}.toml"), sh(script, &format!("table.title = '{title}'")));
    }
    let report = project.xrun(".").stdout;
    let places =
        ["FAILED b", "Zebra", "Ant", "2 passed, 1 failed"].map(|text| report.rfind(text).unwrap());
    assert!(places.is_sorted(), "{report}");
}

/// Prints 101, 102 and so on, from one attempt to the next.
const COUNTING: &str = "echo >> count; echo $((100 + $(wc -l < count)))";

#[test]
fn repeats_show_their_spread_and_enough_of_them_an_interval() {
    let project = Project::running(COUNTING, "metrics.x.regex = '{{ number }}'");
    let run = markdown(&project, "m.toml --repeat 3").reports("| passed | 102 ±1.0% |\n");
    run.reports("median ±sd of 3 samples");
    project.write("count", "");
    markdown(&project, "m.toml --repeat 7").reports("| x | 95% CI |").reports(r"| \[101, 107\] |");
}

#[test]
fn a_mean_shows_with_its_deviation_and_count() {
    let rest = "metrics.x = { regex = '{{ number }}', summary = 'mean' }\ntable.title = 'T'";
    Project::running(COUNTING, rest).xrun("m.toml --repeat 5").reports("103.0 ± 1.6 (5)");
}

#[test]
fn an_improvement_is_shown_and_counted() {
    let project =
        Project::running(COUNTING, "metrics.x = { regex = '{{ number }}', better = 'higher' }");
    project.xrun("m.toml --bless").exits(0);
    project.write("count", "\n".repeat(101));
    project.run().exits(0).reports("improved +100.0%").reports("1 passed; 1 improved\n");
}

#[test]
fn the_groups_of_a_metric_act_as_params() {
    let rest = r"
        params.link = ['slow', 'fast']
        metrics.rate = { regex = '(?P<size>\d+) {{ number }}', by = ['size'] }
        table = { rows = ['size'], columns = 'link' }";
    let project = Project::running("echo 8 {{ 1 if link == 'slow' else 2 }}; echo 64 5", rest);
    markdown(&project, "m.toml").reports("| 8 | 1 | 2 |\n| 64 | 5 | 5 |\n");
    project.edit("m.toml", "rows = ['size'], columns = 'link'", "columns = 'size'");
    markdown(&project, "m.toml").reports("| slow | 1 | 5 |\n| fast | 2 | 5 |\n");
}

#[test]
fn a_long_curve_shows_a_few_points_apart_from_the_other_metrics() {
    let rest = r"
        metrics.loss = { regex = '(?P<step>\d+) {{ number }}', by = ['step'] }
        metrics.last.regex = '{{ number }} 7'";
    let expected = "\
case  status  last
────  ──────  ────
m     passed  1000

case  step  loss
────  ────  ────
m        1     7
m      200     7
m      400     7
m      600     7
m      800     7
m     1000     7
6 of 1000 points; the JSON and CSV reports have all

1 passed
";
    assert_eq!(Project::running("seq 1000 | sed 's/$/ 7/'", rest).run().stdout, expected);
}

#[test]
fn a_missing_optional_value_shows_as_missing() {
    let rest = "params.say = ['5', 'no']\nmetrics.x = { regex = '{{ number }}', optional = true }\ntable.rows = ['say']";
    markdown(&Project::running("echo {{ say }}", rest), "m.toml")
        .reports("| 5 | 5 |\n| no | - |\n");
}

#[test]
fn a_table_has_a_legend_of_the_described_metrics_that_it_shows() {
    let rest = "params.n = [1, 2]
        metrics.over_floor = { formula = 'n', description = 'time <over> the *least*' }
        metrics.bare.formula = 'n'
        metrics.hidden = { formula = 'n', description = 'in no table' }
        profile.pivot.table.metric = ['over_floor', 'bare']";
    let project = Project::running("true", rest);
    project.run().reports("\nover_floor: time <over> the *least*\nhidden: in no table\n\n");
    project.xrun("m.toml --profile pivot").reports("2\nover_floor: time <over> the *least*\n\n");
    markdown(&project, "report").reports("|\n\nover_floor: time \\<over\\> the \\*least\\*\n");
    project.xrun("report --format html").reports(">over_floor: time &lt;over&gt; the *least*</p>");
    let metrics = &project.cases("report")[0]["metrics"];
    assert_eq!(metrics["hidden"]["description"], "in no table");
    assert_eq!(metrics["bare"].get("description"), None);
}
