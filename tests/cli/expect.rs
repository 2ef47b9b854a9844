use crate::project::{Project, Run};

fn expecting(script: &str, rule: &str) -> Run {
    Project::running(script, &format!("params.n = 2\n[[expect]]\n{rule}")).run()
}

#[test]
fn a_pattern_must_match_at_least_once_and_text_is_literal() {
    expecting("echo abc", "regex = 'a.c'").exits(0);
    expecting("echo abc", "text = 'a.c'")
        .fails_with("expected at least 1 match of 'a.c' (m.toml:3), found 0");
}

#[test]
fn matches_are_counted_within_lines_too() {
    let script = "echo a a; echo a";
    expecting(script, "text = 'a'\ncount = '{{ n + 1 }}'").exits(0);
    expecting(script, "text = 'a'\nmin = 3\nmax = 3").exits(0);
    expecting(script, "text = 'b'\ncount = 0").exits(0);
    expecting(script, "text = 'a'\ncount = 2")
        .fails_with("expected 2 matches of 'a' (m.toml:3), found 3");
    expecting(script, "text = 'a'\nmin = 4").fails_with("at least 4 matches");
    expecting(script, "text = 'a'\nmax = 2").fails_with("at most 2 matches");
    expecting(script, "text = 'a'\ncount = 0").fails_with("expected no match");
}

#[test]
fn captures_are_group_one_of_every_match_with_stdout_before_stderr() {
    let script = "echo 'e 2' >&2; echo 'e  1'";
    expecting(script, "regex = 'e (.*)'\ncaptures = [' 1', '{{ n }}']").exits(0);
    expecting(script, "regex = 'e (.*)'\ncaptures = ['1', '2']")
        .fails_with(r#"to capture "1", found " 1""#);
    expecting(script, "regex = 'e (.*)'\ncaptures = [' 1']").fails_with("expected 1 match");
}

#[test]
fn from_and_file_choose_the_text() {
    let script = "echo out; echo err >&2; echo log > {{ dir }}/f";
    expecting(script, "regex = '^...$'\ncount = 2").exits(0);
    expecting(script, "regex = '(.+)'\nfrom = 'stdout'\ncaptures = ['out']").exits(0);
    expecting(script, "regex = '(.+)'\nfrom = 'stderr'\ncaptures = ['err']").exits(0);
    expecting(script, "regex = '(.+)'\nfile = '{{ dir }}/f'\ncaptures = ['log']").exits(0);
}

#[test]
fn when_limits_a_check_to_some_cases() {
    let project =
        Project::running("true", "params.n = [1, 2]\n[[expect]]\ntext = 'x'\nwhen = 'n > 1'");
    assert_eq!(project.each("m.toml", "status"), ["passed", "failed"]);
}

#[test]
fn patterns_see_clean_lines_while_the_log_keeps_the_raw_bytes() {
    let rule = "[[expect]]\nregex = '^(.*)$'\ncaptures = ['red', '10%', '20%', \"a\\uFFFD\"]";
    let project = Project::running(r"printf '\033[31mred\033[0m\r\n10%%\r20%%\na\377'", rule);
    let case = &project.cases("m.toml")[0];
    assert_eq!(case["status"], "passed");
    let log = std::fs::read(format!("{}/stdout", case["dir"].as_str().unwrap())).unwrap();
    assert_eq!(log, b"\x1b[31mred\x1b[0m\r\n10%\r20%\na\xff");
}

#[test]
fn a_pattern_spans_lines_only_if_it_holds_a_newline() {
    expecting("echo a; echo b", r"regex = 'a\sb'").exits(1);
    expecting("echo a; echo b", r"regex = '^a\nb$'").exits(0);
}

#[test]
fn a_missing_or_stale_file_fails_even_under_count_zero() {
    let project = Project::running("true", "[[expect]]\ntext = 'error'\ncount = 0\nfile = 'log'");
    project.run().fails_with("log is missing");
    project.write("log", "fine");
    project.run().fails_with("log is older than this attempt");
}

#[test]
fn a_file_must_be_written_again_by_every_repeat() {
    let rule = "[[expect]]\ntext = 'ok'\nfile = 'log'";
    Project::running("echo ok > log", rule).xrun("m.toml --repeat 5").exits(0);
    Project::running("test -e log || echo ok > log", rule)
        .xrun("m.toml --repeat 2")
        .fails_with("older");
}
