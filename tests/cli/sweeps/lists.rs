//! `[sweep]`.

use super::{assert_reruns, echoing, names};

const RATES: &str = r#"params.opt = ["sgd", "adam"]
sweep.rate = "[0.1, 0.3] if opt == 'sgd' else [0.001]""#;

#[test]
fn functions_give_lists_with_exact_ends_and_no_noise() {
    for (expression, values) in [
        ("range(16, 65, 16)", "16 32 48 64"),
        ("linspace(0.1, 0.5, 5)", "0.1 0.2 0.3 0.4 0.5"),
        ("linspace(-0.3, 0.4, 8)", "-0.3 -0.2 -0.1 0 0.1 0.2 0.3 0.4"),
        ("linspace(1, 1 / 3, 3)", "1 0.66666666667 0.3333333333333333"),
        ("logspace(1e-4, 1e-1, 4)", "0.0001 0.001 0.01 0.1"),
        ("logspace(1, 4096, 5)", "1 8 64 512 4096"),
        ("logspace(1, 10, 3)", "1 3.16227766017 10"),
    ] {
        let wanted = String::from_iter(values.split(' ').map(|it| format!("x={it};")));
        assert_eq!(names(&echoing("{{ x }}", &format!("sweep.x = '{expression}'")), ""), wanted);
    }
}

#[test]
fn a_list_follows_the_params_that_it_uses() {
    let project = echoing("{{ rate }}", &format!("{RATES}\nexclude = ['rate == 0.7']"));
    for (options, wanted) in [
        ("", "opt=sgd,rate=0.1;opt=sgd,rate=0.3;opt=adam,rate=0.001;"),
        ("-p opt=lion", "opt=lion,rate=0.001;"),
        ("-p rate=0.5,0.7", "opt=sgd,rate=0.5;opt=adam,rate=0.5;"),
        ("-k rate=0.3", "opt=sgd,rate=0.3;"),
    ] {
        assert_eq!(names(&project, options), wanted);
    }
    assert_reruns(&project, "");

    let chain = "params = { n = 3, top = '{{ n }}', c = [1, 2] }\n\
                 sweep = { b = 'range(a)', a = 'range(top)' }";
    let project = echoing("{{ a }}", chain);
    assert_eq!(names(&project, "-p c=1"), "c=1,b=0,a=1;c=1,b=0,a=2;c=1,b=1,a=2;");
    assert_eq!(names(&project, "").matches(';').count(), 6);
    assert_reruns(&echoing("", "params.n = 1\nsweep.x = 'range(n)'"), "-p n=2");
}

#[test]
fn a_later_layer_may_declare_a_param_in_another_way() {
    let rest = "extends = 'base.toml'\nsweep.x = 'range(2)'\n\
                profile.few.params.x = [7, 8]\nprofile.far.sweep.x = 'range(env.UNSET | int)'";
    let project = echoing("{{ x }}", rest).and("base.toml", "params.x = 5");
    assert_eq!(names(&project, ""), "x=0;x=1;");
    assert_eq!(names(&project, "--profile few"), "x=7;x=8;");
    project.xrun("list m.toml --profile far").refuses("env.UNSET");
}

#[test]
fn a_swept_param_can_be_repeated_over() {
    let project = echoing("{{ seed }}", "params.n = [1, 3]\nsweep.seed = 'range(n)'")
        .and_run("repeat_over = 'seed'\n[metrics.s]\nregex = '{{ number }}'");
    let samples =
        project.each("m.toml", "metrics").into_iter().map(|it| it["s"]["samples"].to_string());
    assert_eq!(Vec::from_iter(samples), ["[0.0]", "[0.0,1.0,2.0]"]);
}

#[test]
fn swept_cases_have_baselines_and_tables() {
    let rest = "metrics.r = { regex = '{{ number }}', better = 'higher' }\ngolden = {}\n\
                table = { rows = ['rate'], metric = 'r', relative_to = { rate = 0.1 } }";
    let project = echoing("{{ rate }}", &format!("{RATES}\n{rest}"));
    project.xrun("m.toml --bless").exits(0);
    project.xrun("m.toml --strict").exits(0).reports("0.001");
    project.edit("m.toml", RATES.lines().last().unwrap(), "params.rate = [0.1, 0.3]");
    project.xrun("m.toml --strict -p opt=sgd").exits(0);
}

#[test]
fn a_bad_sweep_is_refused_where_it_is_written() {
    for (rest, error) in [
        ("sweep.x = '3'", "gives no list"),
        ("sweep.x = [1, 2]", "belong in [params]"),
        ("sweep.x = '{{ range(3) }}'", "leave out the {{ }}"),
        ("sweep.x = 'range(0)'", "no values"),
        ("sweep.x = '[1, 1]'", "twice"),
        ("sweep.x = 'logspace(-4, -1, 4)'", "not its exponent"),
        ("sweep.x = 'linspace(0, 1, 10 ** 9)'", "from 1 to 100,000"),
        ("sweep.x = '[uniform(0, 1)]'", "[sample]"),
        ("sweep.x = '[dir]'", "changes within a case"),
        ("sweep = { x = '[y]', y = '[x]' }", "depend on themselves"),
        ("sweep.x = '[1]'\nparams.x = 1", "also declared at m.toml:2"),
        ("sweep = { x = 'range(400)', y = 'range(x, x + 400)' }", "100,000 cases"),
        ("sweep = { x = 'range(99)', y = '[\"a\" * 10 ** 6 ~ x]' }", "32 MiB"),
        ("sample.params.x = 'uniform(0, 1)'", "`count` is missing"),
        ("sample = { count = 100001, params.x = '1' }", "100,000 cases"),
        ("sample = { count = 1, params.x = 'randint(2, 1)' }", "lower end"),
        ("sample = { count = 1, params.x = 'choice([])' }", "one or more"),
        ("sample = { count = 1, params.x = 'loguniform(0, 1)' }", "above 0"),
    ] {
        echoing("", rest).xrun("list m.toml").refuses(error).says("m.toml:1");
    }
    let project = echoing("", "sweep = { x = 'range(1000)', y = 'range(1000)' }");
    project.xrun("list m.toml").refuses("100,000 cases");
    assert_eq!(names(&project, "-p x=1 -p y=2"), "x=1,y=2;");
}

#[test]
fn a_list_that_looks_meant_as_a_sweep_gets_a_warning() {
    for (template, argument, is_warned) in [
        ("range(16, 65, 16)", "x", true),
        ("linspace(0, 1, n) | list", "x", true),
        ("[0.1, 0.3] if n else [0.5]", "x | quote", true),
        ("range(3)", "x | list", false),
        ("range(3)", "x[0]", false),
        ("range(3) | join(',')", "x", false),
        ("['--size', n]", "x", false),
        ("[n, n]", "x", false),
    ] {
        let project = echoing("", &format!("params = {{ n = 2, x = \"{{{{ {template} }}}}\" }}"));
        project.edit("m.toml", "''' '''", &format!("'{{{{ {argument} }}}}'"));
        let said = project.xrun("list m.toml").exits(0).stderr;
        assert_eq!(said.contains("[sweep]"), is_warned, "{template}: {said}");
    }
    echoing("-w={{ x }}", "params.x = '{{ range(3) }}'").run().refuses("[sweep]");
}
