use crate::project::{Project, sh};

/// A good manifest is named first, and must not run either.
#[track_caller]
fn refuses(manifest: &str, line: usize, words: &[&str]) {
    let project = Project::with(&format!("{manifest}\n[run]\ncommand = 'true'\n"));
    project.write("good.toml", sh("touch ran", ""));
    let run = project.xrun("good.toml m.toml").refuses(&format!("--> m.toml:{line}\n"));
    words.iter().fold(run, |run, text| run.says(text));
    assert!(!project.has("ran") && !project.has("reports"));
}

#[test]
fn an_unknown_key_gets_its_line_and_the_nearest_key() {
    Project::with("[run]\ncommand = 'true'\ntimeuot = '1m'\n")
        .run()
        .refuses("error: unknown key `timeuot`\n  --> m.toml:3\n   | timeuot = '1m'\n   | ^\n  help: did you mean `timeout`?\n");
    refuses("[metric.a]\nregex = '(1)'", 1, &["did you mean `metrics`?"]);
    refuses("[[expect]]\ntext = 'a'\nzzz = 1", 3, &["the choices are regex, text, count"]);
}

#[test]
fn a_value_of_the_wrong_kind_says_which_kind_is_right() {
    refuses("[needs]\ngpus = 'many'", 2, &["expected a whole number"]);
    refuses("[metrics.a]\nregex = '(1)'\nbetter = 'more'", 3, &[r#""higher" or "lower""#]);
    refuses("[golden]\ntolerance = '-5%'", 2, &["percentage"]);
    refuses("[profile.p]\nrun.timeout = '10 parsecs'", 2, &[r#""10m""#]);
    refuses("[profile.p]\nrun.timeout = 10", 2, &["a duration"]);
    refuses("[profile.p]\nrun.repeat = 0", 2, &["1 or more"]);
    refuses("[profile.p]\nrun.args = '-a -b'", 2, &["one item for each word"]);
}

#[test]
fn broken_toml_and_broken_patterns_are_located() {
    refuses("tags = []\ndescription = \"\\d\"", 2, &["not valid TOML", "single quotes"]);
    refuses("[[expect]]\nregex = 'a(b'\nwhen = 'false'", 2, &["unclosed group"]);
    refuses("[metrics.a]\nregex = 'took \\d+'", 2, &["captures no value", "{{ number }}"]);
    refuses("[metrics.a]\nregex = '{{ number }} {{ number }}'", 2, &["only one"]);
}

#[test]
fn an_unknown_name_in_any_expression_is_refused() {
    refuses("params.batch = 1\n[[expect]]\ntext = '{{ btach }}'", 3, &["did you mean `batch`?"]);
    refuses("params.batch = 1\nexclude = ['bach > 1']", 2, &["did you mean `batch`?"]);
    refuses("[metrics.a]\nformula = 'wall_tim * 2'", 2, &["did you mean `wall_time`?"]);
    refuses("params.s = { m = 1 }\nparams.t = '{{ s.n }}'", 2, &["`s.n` has no value"]);
    refuses("params.a = '{{ env.XRUN_NOT_SET }}'", 1, &["has no value"]);
    refuses("params.a = '{{ root'", 1, &["never closed"]);
}

#[test]
fn names_of_params_metrics_profiles_and_columns_must_exist() {
    refuses(
        "params.schedule = 1\n[[agree]]\nacross = 'schedul'\nregex = '(a)'",
        3,
        &["did you mean `schedule`?"],
    );
    refuses("params.batch = 1\n[table]\nrows = ['batches']", 3, &["did you mean `batch`?"]);
    refuses("[table]\ncolumns = 'batch'", 2, &["no param `batch`"]);
    refuses("[table]\nmetric = 'walltime'", 2, &["did you mean `wall_time`?"]);
    refuses(
        "params.s = ['base', 'ooo']\n[table]\ncolumns = 's'\nrelative_to = 'bse'",
        4,
        &["did you mean `base`?"],
    );
    refuses("needs.otherwise = 'cpus'\n[profile.cpu]", 1, &["did you mean `cpu`?"]);
}

#[test]
fn what_contradicts_itself_is_refused() {
    refuses("params.a = '{{ b }}'\nparams.b = '{{ a }}'", 1, &["depend on themselves: a, b"]);
    refuses("[metrics.a]\nformula = 'b'\n[metrics.b]\nformula = 'a'", 1, &["depend on themselves"]);
    refuses("[[expect]]\ntext = 'a'\ncount = 1\nmin = 1", 4, &["cannot be used with `count`"]);
    refuses("params.a = []", 1, &["no values"]);
    refuses("params.a = [1, 1]", 1, &["twice"]);
    refuses("params.dir = 'x'", 1, &["another name"]);
}

#[test]
fn a_profile_that_is_not_chosen_is_checked_too() {
    refuses("[profile.cpu]\nneeds.gups = 0", 2, &["did you mean `gpus`?"]);
    refuses(
        "params.n = 1\n[profile.cpu]\nparams.n = 'x'\nrun.repeat = '{{ n }}'",
        4,
        &["this gives \"x\""],
    );
}

#[test]
fn a_profile_that_is_not_chosen_may_use_variables_that_are_not_set() {
    let project = Project::running("true", "[profile.site]\nrun.env.A = '{{ env.XRUN_NOT_SET }}'");
    project.run().exits(0);
    project.xrun("m.toml --profile site").exits(2);
}

#[test]
fn an_error_in_an_extended_file_names_that_file() {
    let project = Project::with("extends = 'common/a.toml'\n[profile.cpu]\nneeds.gpus = 0");
    project.write("common/a.toml", "[run]\ncommand = 'true'\n[profile.cpu]\nneeds.cores = 'x'");
    project.run().refuses("--> common/a.toml:4");
}

#[test]
fn extends_may_not_be_missing_or_form_a_cycle() {
    let project = Project::with("extends = 'a.toml'");
    project.run().refuses("there is no file a.toml\n  --> m.toml:1");
    project.write("a.toml", "\nextends = 'm.toml'");
    project.run().refuses("cycle: m.toml → a.toml → m.toml\n  --> a.toml:2");
}

#[test]
fn extends_may_be_sixteen_deep() {
    let project = Project::new();
    project.write("0.toml", "run.command = 'true'");
    for depth in 1..=17 {
        project.write(&format!("{depth}.toml"), format!("extends = '{}.toml'", depth - 1));
    }
    project.xrun("16.toml").exits(0);
    project.xrun("17.toml").refuses("limit of 16");
}

#[test]
fn a_manifest_may_be_one_mebibyte() {
    let manifest = |size: usize| format!("run.command = 'true'#{}", "x".repeat(size - 21));
    Project::with(&manifest(1 << 20)).run().exits(0);
    Project::with(&manifest((1 << 20) + 1)).run().refuses("limit of 1 MiB");
}

#[test]
fn a_run_past_a_hundred_thousand_cases_is_refused_before_they_are_made() {
    let params: String =
        (0..30).map(|name| format!("params.p{name} = [0, 1, 2, 3, 4]\n")).collect();
    Project::running("true", &params).run().refuses("limit of 100,000 cases");
}

#[test]
fn a_manifest_saved_with_a_bom_and_crlf_works_and_keeps_its_line_numbers() {
    let manifest = sh("echo a\necho b", "[[expect]]\ntext = '''a\nb'''");
    let project = Project::with(&format!("\u{feff}{}", manifest.replace('\n', "\r\n")));
    project.run().exits(0);
    project.edit("m.toml", "command", "comand");
    project.run().refuses("--> m.toml:5\n   | comand = 'sh'\n");
}

#[test]
fn a_manifest_that_is_missing_empty_or_not_utf8_is_named() {
    let project = Project::with("");
    project.xrun("nope.toml").refuses("cannot read nope.toml");
    project.run().refuses("nothing to run\n  --> m.toml:1");
    project.write("m.toml", b"\xff\xfe[\0");
    project.run().refuses("m.toml is not UTF-8");
}

#[test]
fn a_number_in_quotes_is_not_multiplied_or_ordered_as_text() {
    refuses(
        "params.a = '8'\nparams.b = '{{ 2 * a }}'",
        2,
        &["uses `a` as a number", "without quotes"],
    );
    refuses("params.a = { n = '8' }\nexclude = ['a.n >= 64']", 2, &["`a.n | float`"]);
    let project =
        Project::running("echo {{ 2 * a | float }} {{ a == '8' and 2 > 1 }}", "params.a = '8'");
    assert_eq!(project.outputs("m.toml"), ["16 true\n"]);
}

#[test]
fn an_invisible_special_space_is_named() {
    refuses("tags\u{a0}= []", 1, &["no-break"]);
}

#[test]
fn a_top_level_key_below_a_table_is_sent_to_the_top() {
    refuses("[needs]\ncores = 1\n\ntags = ['a']", 4, &["`tags` belongs at the top of the file"]);
}
