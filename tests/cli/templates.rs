use serde_json::json;

use crate::project::{Project, Run, stdout_of};

/// What a program gets for these `args`, each between angle brackets.
fn arguments(params: &str, args: &str) -> Vec<String> {
    Project::with(&format!(
        "[params]\n{params}\n[run]\ncommand = 'printf'\nargs = ['<%s>', {args}]"
    ))
    .outputs("m.toml")
}

#[test]
fn the_cases_are_every_combination_of_the_lists() {
    let project = Project::running("true", "params = { a = [1, 2], b = 0, c = ['x', 'y'] }");
    assert_eq!(
        project.each("m.toml", "name"),
        ["m[a=1,c=x]", "m[a=1,c=y]", "m[a=2,c=x]", "m[a=2,c=y]"]
    );
}

#[test]
fn params_can_be_sliced() {
    let args = r#""{{ model[:3] }}", "{{ model[n:][::2] ~ '[:]' }}", "{{ {'a': model[n:-1]}.a }}""#;
    assert_eq!(arguments("model = 'wlm_big'\nn = 4", args), ["<wlm><bg[:]><bi>"]);
    Project::running("{{ modle[:3] }}", "params.model = 'a'")
        .run()
        .is_refused("unknown name `modle`");
}

#[test]
fn the_values_of_a_table_vary_together() {
    assert_eq!(
        arguments("shape = [{ m = 1, n = 2 }, { m = 3, n = 4 }]", "'{{ shape.m }}x{{ shape.n }}'"),
        ["<1x2>", "<3x4>"]
    );
}

#[test]
fn an_argument_stays_one_argument_whatever_it_holds() {
    assert_eq!(arguments(r#"a = "x y; $HOME * 'q'""#, "'{{ a }}', ''"), ["<x y; $HOME * 'q'><>"]);
}

#[test]
fn a_lone_list_gives_many_arguments_and_none_gives_none() {
    assert_eq!(
        arguments("flags = [['--fast', '-r']]", "'{{ flags }}', '{{ none }}', 7"),
        ["<--fast><-r><7>"]
    );
}

#[test]
fn only_double_braces_are_special() {
    let args = r#"'${#x} \d{2} {% if %} {# c #}', "{{ '{{' }}a{{ '}}' }}", '{{{ n }}}'"#;
    assert_eq!(arguments("n = 2", args), [r"<${#x} \d{2} {% if %} {# c #}><{{a}}><{2}>"]);
}

#[test]
fn numbers_are_written_as_programs_expect_them() {
    let args = "'{{ batch / 2 }}', '{{ batch / 64 }}', '{{ alpha }}', '{{ batch > 1 }}'";
    assert_eq!(arguments("batch = 32\nalpha = 1.0", args), ["<16><0.5><1.0><true>"]);
}

#[test]
fn params_can_be_templates_in_any_order_and_names_keep_the_unrendered_text() {
    let project = Project::running(
        "true",
        "[params]\nc = '{{ b + 1 }}'\nb = ['{{ a * 2 }}', 0]\na = 4\ndata = '{{ root }}/d'",
    );
    let case = &project.cases("m.toml")[0];
    assert_eq!(case["name"], "m[b={{ a * 2 }}]");
    assert_eq!(case["params"], json!({ "c": 9, "b": 8, "a": 4, "data": project.path("d") }));
}

#[test]
fn dir_is_the_folder_of_the_attempt() {
    let project = Project::running("echo {{ out }}", "params.out = '{{ dir }}/x'");
    let case = &project.cases("m.toml")[0];
    assert_eq!(stdout_of(case), format!("{}/x\n", case["dir"].as_str().unwrap()));
}

#[test]
fn the_environment_is_inherited_and_added_to_and_stdin_is_empty() {
    let script = "cat; echo $OUTER $A ${B-unset} $N $PYTHONUNBUFFERED";
    let project = Project::running(script, "")
        .and_run("env = { A = '{{ env.OUTER }}!', B = '{{ none }}', N = 2 }");
    let stdin = std::fs::File::open(project.path("m.toml")).unwrap();
    let run = Run::of(project.command("m.toml --format json").env("OUTER", "o").stdin(stdin));
    assert_eq!(stdout_of(&run.cases()[0]), "o o! unset 2 1\n");
}

#[test]
fn a_value_placed_in_a_pattern_is_escaped() {
    let rest = "params.a = '1.5('\n[[expect]]\nregex = '^{{ a }}$'";
    Project::running("echo '1.5('", rest).run().exits(0);
    Project::running("echo '1x5('", rest).run().exits(1);
}

#[test]
fn exclude_drops_cases() {
    let rest = "exclude = [\"device == 'cpu' and batch > 64\"]\nparams = { device = ['cpu', 'gpu'], batch = [64, 128] }";
    let names = Project::running("true", rest).each("m.toml", "name");
    assert_eq!(
        names,
        ["m[device=cpu,batch=64]", "m[device=gpu,batch=64]", "m[device=gpu,batch=128]"]
    );
}

#[test]
fn awkward_values_get_folders_and_golden_files_of_their_own() {
    let long = "x".repeat(300);
    let project = Project::running(
        "echo '{{ a }}'",
        &format!("params.a = ['../a', '.._a', '{long}1', '{long}2']\n[golden]"),
    );
    project.xrun("m.toml --bless").exits(0);
    project.run().exits(0);
    assert_eq!(std::fs::read_dir(project.path("reports/golden/m")).unwrap().count(), 4);
}
