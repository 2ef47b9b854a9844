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
    project.edit("reports/baselines/lab/mobile_ooo.toml", "242.0", "220.0");
    let report = project.xrun(". --machine lab").exits(0).stdout;
    let expected = "\
Training
                        throughput (images/s)  gpu_memory (MiB)  throughput vs baseline
model          batch  base   ooo  ooo vs base     base      ooo        base         ooo
─────────────  ─────  ───────────────────────  ────────────────  ──────────────────────
DenseNet k24      64  1280  1936        1.51×     2560     2560       +0.0%       +0.0%
MobileNet 1.0      8   160   242        1.51×      320      320       +0.0%      +10.0%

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
        .reports("| t<br>8 | t<br>2 | t<br>2 vs 8 |")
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
