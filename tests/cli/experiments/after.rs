use crate::project::{Project, sh};

/// `m.toml` prints the model that `train.toml` wrote.
fn pipeline(train: &str, rest: &str) -> Project {
    let project =
        Project::running("cat {{ after.train }}/model", &format!("after = ['train.toml']\n{rest}"));
    let script = "echo {{ n }} >> log; echo model{{ n }} > {{ dir }}/model; test {{ n }} != 13";
    project.write("train.toml", sh(script, train));
    project
}

#[test]
fn an_earlier_manifest_runs_first_and_once_and_is_matched_on_shared_params() {
    let project = pipeline("params.n = [1, 2]", "params = { n = [1, 2], beam = [1, 4] }");
    for arguments in ["m.toml", "m.toml train.toml"] {
        let outputs = project.outputs(arguments);
        assert_eq!(outputs[2..], ["model1\n", "model1\n", "model2\n", "model2\n"]);
        assert!(["1 2", "2 1"].contains(&project.take_log().as_str()));
    }
}

#[test]
fn only_the_earlier_cases_that_a_chosen_case_needs_are_run() {
    let project = pipeline("params.n = [1, 2, 3]", "tags = ['eval']\nparams.n = [1, 2]");
    assert_eq!(project.each("m.toml --tag eval -k 'm.n=2'", "name"), ["train[n=2]", "m[n=2]"]);
    assert_eq!(project.outputs("m.toml -p n=7")[1], "model7\n");
    project
        .xrun("list m.toml -k m.n=1")
        .reports("m[n=1]\n  after: train[n=1]\n")
        .reports("cat <train[n=1]>/model");
}

#[test]
fn a_case_is_skipped_if_what_it_runs_after_fails_or_is_skipped() {
    let project = pipeline("params.n = [1, 13]", "params.n = [1, 13]");
    project.write("last.toml", sh("true", "after = 'm.toml'\nparams.n = [1, 13]"));
    let run = project.xrun("last.toml").fails_with("m[n=13]: runs after train[n=13] (failed)");
    run.reports("3 passed, 1 failed, 2 skipped");
    pipeline("params.n = 1\nneeds.gpus = 1", "")
        .run()
        .exits(3)
        .reports("m: runs after train (skipped)");
}

#[test]
fn several_matches_are_a_list_of_folders() {
    let project = pipeline("params.n = [1, 2]", "");
    project.run().refuses("`after.train` gives a list");
    project.edit(
        "m.toml",
        "cat {{ after.train }}/model\n'''",
        "cat $0/model $1/model''', '{{ after.train }}'",
    );
    assert_eq!(project.outputs("m.toml")[2], "model1\nmodel2\n");
}

#[test]
fn a_repeat_is_matched_with_the_repeat_that_has_its_value() {
    let project = pipeline("params.n = [1, 2, 3]", "params.n = [2, 1]");
    project.edit("train.toml", "[run]", "[run]\nrepeat_over = 'n'");
    assert_eq!(project.outputs("m.toml")[1..], ["model2\n", "model1\n"]);
}

#[test]
fn after_match_lets_the_other_shared_params_differ() {
    let later = "after_match = ['n']\nparams = { n = [2, 1], batch = 64 }";
    let project = pipeline("params = { n = [1, 2], batch = 8 }", later);
    assert_eq!(project.outputs("m.toml")[2..], ["model2\n", "model1\n"]);
    project.edit("m.toml", "['n']", "['bacth']");
    project.run().refuses("bacth").says("m.toml:2");
    Project::running("true", "after_match = []").run().refuses("without `after`");
}

#[test]
fn a_cycle_a_missing_file_and_a_case_without_a_match_are_refused() {
    let cycle = pipeline("params.n = 1\nafter = ['m.toml']", "");
    cycle.run().refuses("`after` forms a cycle: m.toml → train.toml → m.toml").says("train.toml:2");
    Project::running("true", "after = ['gone.toml']").run().refuses("there is no file gone.toml");
    let unmatched = pipeline("params.n = 1", "params.n = [1, 2]");
    unmatched.run().refuses("no case of train matches n=2").says("m.toml:1");
    unmatched.edit("m.toml", "after.train", "after.trian");
    unmatched.run().refuses("`after.trian` has no value");
    assert!(!unmatched.has("log"));
}

#[test]
fn a_case_is_skipped_and_not_blessed_if_what_it_ran_after_turns_out_to_disagree() {
    let agree = "agree = [{ across = 'n', regex = '(model.)', file = '{{ dir }}/model' }]";
    let project = pipeline(&format!("params.n = [1, 2]\n{agree}"), "params.n = [1, 2]\n[golden]");
    project.xrun("m.toml --bless").fails_with("runs after train[n=1] (failed)");
    assert_eq!(project.each("report", "status"), ["failed", "failed", "skipped", "skipped"]);
    assert!(!project.has("reports/golden"));
}

#[test]
fn a_case_waits_for_all_its_entries_and_is_skipped_once_if_several_fail() {
    let project = pipeline("params.n = [1, 2]", "params.k = [1, 2]");
    let later = "after = ['train.toml', 'other.toml']\nparams.k = [1, 2]";
    project.write(
        "m.toml",
        sh("cat {{ after.train | join('/model ') }}/model {{ after.other }}/model", later),
    );
    project.write("other.toml", sh("echo other{{ k }} > {{ dir }}/model", "params.k = [1, 2]"));
    let outputs = project.outputs("m.toml");
    assert_eq!(outputs[4..], ["model1\nmodel2\nother1\n", "model1\nmodel2\nother2\n"]);
    project.edit("train.toml", "!= 13", "= 13");
    project.run().fails_with("2 passed, 2 failed, 2 skipped");
}

#[test]
fn a_chain_may_have_a_thousand_steps_in_whatever_order_it_is_named() {
    let project = Project::new().and("0.toml", sh("false", ""));
    for step in 1..=1001 {
        project.write(&format!("{step}.toml"), sh("true", &format!("after = '{}.toml'", step - 1)));
    }
    project.xrun("1000.toml").fails_with("1 failed, 1000 skipped");
    let refusal = "past the limit of 1,000 steps";
    project.xrun("list 1001.toml").refuses(refusal).says("--> 1.toml:1");
    project.xrun("list 500.toml 1001.toml").refuses(refusal).says("--> 1001.toml:1");
}
