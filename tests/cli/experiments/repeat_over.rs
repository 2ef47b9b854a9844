use serde_json::json;

use crate::project::Project;

fn seeded(script: &str, rest: &str) -> Project {
    Project::running(script, &format!("params.seed = [1, 2, 6]\n{rest}"))
        .and_run("repeat_over = 'seed'")
}

const SCORE: &str = "[metrics.score]\nregex = '{{ number }}'\nsummary = 'mean'\n";

#[test]
fn the_values_of_the_param_are_the_samples_of_one_case() {
    let project = seeded("echo {{ seed * n }}", &format!("params.n = [1, 10]\n{SCORE}"));
    let cases = project.cases("m.toml");
    assert_eq!((cases.len(), &cases[1]["name"]), (2, &json!("m[n=10]")));
    assert_eq!(cases[1]["metrics"]["score"]["samples"], json!([10.0, 20.0, 60.0]));
    assert_eq!(cases[1]["metrics"]["score"]["value"], 30.0);
    let given = project.cases("m.toml -p seed=4,5 -p n=1 --repeat 2");
    assert_eq!(given[0]["metrics"]["score"]["samples"], json!([4.0, 5.0, 4.0, 5.0]));
    let list = project.xrun("list m.toml -k n=10").reports("echo 10").reports("echo 60");
    assert_eq!(list.stdout.matches("m[n=10]").count(), 1);
}

#[test]
fn a_failure_names_its_value_and_exclude_can_drop_one() {
    let project = seeded("test {{ seed }} != 2", "");
    project.run().fails_with("seed=2: expected exit code 0").reports("rerun: xrun m.toml\n");
    project.edit("m.toml", "params", "exclude = ['seed == 2']\nparams");
    project.run().exits(0);
}

#[test]
fn a_baseline_belongs_to_the_whole_list_and_is_judged_by_its_mean() {
    let project = seeded("echo {{ seed }}", &format!("{SCORE}better = 'higher'"));
    project.xrun("m.toml --machine lab --bless").exits(0);
    assert_eq!(
        project.cases("m.toml --machine lab --strict")[0]["metrics"]["score"]["baseline"],
        3.0
    );
    project.xrun("m.toml --machine lab -p seed=1").exits(0).reports("no baseline");
    project.edit("m.toml", "2, 6", "2, 7");
    project.xrun("m.toml --machine lab").fails_with("run with --bless");
}

#[test]
fn each_value_has_its_own_golden_file_and_agrees_with_its_like() {
    let rest = "params.way = ['a', 'b']\n[golden]\n[[agree]]\nacross = 'way'\nregex = 'loss (.*)'";
    let project = seeded("echo loss {{ seed }}", rest);
    project.xrun("m.toml --bless").exits(0);
    assert_eq!(project.read("reports/golden/m/way=b,seed=2.txt"), "loss 2\n");
    project.xrun("m.toml --strict -p seed=6,1").exits(0);
    project.edit("m.toml", "{{ seed }}", "{{ 0 if seed == 2 and way == 'b' else seed }}");
    project.run().fails_with("differs from reports/golden/m/way=b,seed=2.txt").reports("disagree");
}

#[test]
fn the_param_must_exist_and_cannot_tell_cases_apart() {
    let project = seeded("true", "");
    project.edit("m.toml", "'seed'", "'sead'");
    project.run().refuses("did you mean `seed`?");
    for rest in ["table.columns = 'seed'", "agree = [{ across = 'seed', regex = '(.)' }]"] {
        seeded("true", rest).run().refuses("the values of `seed` are repeats of one case");
    }
}
