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
    Project::running("{{ modle[:3] }}", "params.model = 'a'").run().refuses("unknown name `modle`");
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

#[test]
fn quote_makes_a_word_of_a_value_and_of_each_item_of_a_list() {
    let params = "params = { v = 'a b', none_ = '', xs = [['$(x)', 1.0, true]], rate = 1.0 }";
    for (value, words) in [
        ("v", "<a b>"),
        ("none_", "<>"),
        ("xs", "<$(x)><1.0><true>"),
        ("[none, '*', none]", "<*>"),
        ("rate", "<1.0>"),
        ("(32 / 2)", "<16>"),
        ("range(2)", "<0><1>"),
        ("[]", ""),
        ("none", ""),
    ] {
        let project =
            Project::running(&format!("printf '<%s>' {{{{ {value} | quote }}}} end"), params);
        assert_eq!(project.outputs("m.toml"), [format!("{words}<end>")], "{value}");
    }
    for (value, error) in
        [("{'a': 1}", "a table"), ("[xs]", "a list inside"), ("env.UNSET", "has no value")]
    {
        Project::running(&format!("echo {{{{ {value} | quote }}}}"), params).run().refuses(error);
    }
}

#[test]
fn any_text_passes_through_a_shell_unchanged_once_quoted() {
    let mut random = fastrand::Rng::with_seed(1);
    let characters = Vec::from_iter("a1 \t\n\r'\"\\$`()[]{}<>|&;*?~#!=^%-é€\u{a0}\x01\x7f".chars());
    let mut word = || -> String {
        let length = random.usize(..8);
        (0..length).map(|_| characters[random.usize(..characters.len())]).collect()
    };
    let words = Vec::from_iter((0..2000).map(|_| word()).filter(|word| !word.contains("{{")));
    let written = json!(words).to_string().replace('\x7f', r"\u007f");
    let script = r"printf '%s\0' {{ words | quote }} {{ words | join | quote }}";
    let project = Project::running(script, &format!("params.words = [{written}]"));
    assert_eq!(project.outputs("m.toml"), [format!("{}\0{}\0", words.join("\0"), words.concat())]);
    assert!(!project.run().stderr.contains("warning"));
}

/// Under a cap on memory, so that a failure harms nothing else.
fn listing(params: &str) -> Run {
    let project = Project::with(&format!("run.command = 'true'\n[params]\n{params}"));
    project.shell("ulimit -v 4000000; exec \"$0\" list m.toml")
}

fn computing(expression: &str) -> String {
    format!("v = \"{{{{ {expression} }}}}\"")
}

/// `p0` is `first`, and each of the others is `next` with the one before it for `@`.
fn chain(length: usize, first: &str, next: &str) -> String {
    let param = |n| format!("p{n} = \"{}\"\n", next.replace('@', &format!("p{}", n - 1)));
    String::from_iter((1..length).rev().map(param)) + &format!("p0 = {first}")
}

#[test]
fn an_expression_that_would_take_all_memory_or_time_is_refused_with_its_place() {
    let long = "('x' * 100000)";
    for expression in [
        "[range(100000)] * 100000",
        "[([0] * 100000)[99999:]] * 10**7",
        "([[0] * 10**8] * 10**8) ~ ''",
        "[[1] * 9999] * 99999 == [[1] * 9999] * 99999",
        "(99999 * (@,)) | string | length",
        "'x' * 10**8",
        "[1] | slice(10**11) | length",
        "[1] | slice(99999, @) | upper",
        "[1] | batch(10**11, 0) | length",
        "[1] | batch(99999, @) | pprint",
        "@ | replace('x', @)",
        "'x' | indent(10**11, true)",
        "'%99999999999d' | format(1)",
        "'%.99999999999f' | format(1.5)",
        "('%(a)s' * 99999) | format(a=@)",
        "range(100000) | join(@)",
        "range(100000) | map(attribute='a', default=@) | join",
        "range(100000) | map('d', @, true) | list",
        "range(100000) | sort(attribute='a,' * 99999)",
        "(['x' * 500] * 50000) | sum(start='')",
        "@ | trim('y' * 99999 ~ 'x')",
        "('x' * 10**7) | zip | zip | string",
        "('\\\\\\\\' * 10**7) | pprint | pprint | pprint | pprint | pprint | pprint | pprint",
    ] {
        let run = listing(&computing(&expression.replace('@', long)));
        run.refuses("past the limit of").says("--> m.toml:3");
    }
    let mentions = computing(&format!("[{}] ~ ''", "text, ".repeat(9999)));
    listing(&format!("{mentions}\ntext = \"{{{{ 'x' * 10**6 }}}}\"")).refuses("3,000,000 steps");
}

#[test]
fn a_slice_is_taken_once_however_often_it_is_read() {
    let sum = "run.args = ['{{ (([7] * 100000)[99999:] * 100000) | sum }}']";
    Project::with(&format!("run.command = 'true'\n{sum}"))
        .xrun("list m.toml")
        .reports("true 700000");
}

#[test]
fn params_that_grow_from_each_other_are_refused_with_their_place() {
    for (next, limit) in [
        ("{{ @ }}{{ @ }}", "32 MiB"),
        ("{{ @ ~ @ }}", "32 MiB"),
        ("{{ [@, @] }}", "32 MiB"),
        ("{{ [@] }}", "100 deep"),
    ] {
        let first = format!("'{}'", "x".repeat(1000));
        listing(&chain(200, &first, next)).refuses(limit).says("--> m.toml:");
    }
    listing(&chain(10_001, "1", "{{ @ }}")).refuses("limit of 10,000").says("m.toml:10003");
}

#[test]
fn an_expression_too_long_for_the_stack_is_refused_with_its_place() {
    for (before, after) in
        [("", "+1"), ("not ", ""), ("-", ""), ("", "|abs"), ("", "[0]"), ("", " if 0 else 1")]
    {
        let run =
            listing(&computing(&format!("{}1{}", before.repeat(50_000), after.repeat(50_000))));
        run.refuses("limit of 5,000 operators").says("--> m.toml:3");
    }
    let nested = format!("{}1{}", "(".repeat(2000), ")".repeat(2000));
    listing(&computing(&nested)).refuses("recursion limits").says("--> m.toml:3");
}

#[test]
fn large_expressions_and_long_chains_within_the_limits_give_their_values() {
    for (expression, value) in [
        (format!("1{}", "+1".repeat(5000)), "5001"),
        (format!("{}1", "not ".repeat(5000)), "true"),
        (format!("1{}", "|abs".repeat(5000)), "1"),
        (format!("[7]{} | first", "[0:]".repeat(2000)), "7"),
        ("range(100000) | sort(reverse=true) | first".to_owned(), "99999"),
        ("range(100000) | map('string') | join(',') | length".to_owned(), "588889"),
        ("range(100000) | select('odd') | sum".to_owned(), "2500000000"),
        ("([[1, 2]] * 1000) | sum(start=[]) | length".to_owned(), "2000"),
        ("('ab' * 10**6) | replace('a', 'cd') | trim('b') | length".to_owned(), "2999999"),
    ] {
        assert_eq!(arguments(&computing(&expression), "'{{ v }}'"), [format!("<{value}>")]);
    }
    assert_eq!(arguments(&chain(3000, "0", "{{ @ + 1 }}"), "'{{ p2999 }}'"), ["<2999>"]);
}
