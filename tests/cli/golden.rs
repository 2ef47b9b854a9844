use crate::project::{Project, Run, sh};

/// Compares `seen` with a golden file that holds `expected`.
fn comparing(expected: &str, seen: &str, rules: &str) -> Run {
    let project =
        Project::running("cat seen; echo noise >&2", &format!("[golden]\npath = 'g.txt'\n{rules}"));
    project.write("g.txt", expected);
    project.write("seen", seen);
    project.run()
}

#[test]
fn a_missing_golden_file_fails_and_blessed_output_passes() {
    let project = Project::running("echo {{ n }}", "params.n = [1, 2]\n[golden]\n[profile.cpu]");
    project.run().fails_with("reports/golden/m/n=1.txt is missing; run with --bless");
    project.xrun("m.toml --bless").exits(0).says("blessed 2 golden files");
    project.run().exits(0);
    assert_eq!(project.read("reports/golden/m/n=2.txt"), "2\n");
    project.xrun("m.toml --profile cpu").fails_with("reports/golden/m/n=1~cpu.txt");
}

#[test]
fn a_changed_line_gives_a_diff_with_the_file() {
    let diff = "  output differs from g.txt (- expected, + seen)\n    line 2:\n      - b\n      + B\n    line 4:\n      + d\n";
    comparing("a\nb\nc\n", "a\nB\nc\nd\n", "").fails_with(diff);
}

#[test]
fn a_golden_file_may_have_a_bom_crlf_and_no_last_newline() {
    comparing("\u{feff}a\r\nb", "a\nb\n", "").exits(0);
}

#[test]
fn keep_selects_lines_and_selecting_none_fails() {
    comparing("loss 1\n", "start\nloss 1\nend\n", "keep = '^loss'").exits(0);
    comparing("x a\nb y\n", "0\nx a\nb y\nb\n", r"keep = 'a\nb'").exits(0);
    comparing("", "start\n", "keep = '^loss'").fails_with("selects no text");
    comparing("", "", "").fails_with("selects no text");
}

#[test]
fn redact_blanks_both_sides() {
    comparing("done in 1.5 s\n", "done in 22 s\n", r"redact = ['in [\d.]+ s']").exits(0);
    comparing("done in 1.5 s\n", "lost in 22 s\n", r"redact = ['in [\d.]+ s']").exits(1);
}

#[test]
fn blessed_output_passes_even_if_a_redaction_matches_its_own_mark() {
    let project = Project::running("echo abc 1", "[golden]\nredact = ['[a-z]+']");
    project.xrun("m.toml --bless").exits(0);
    project.run().exits(0);
}

#[test]
fn tolerance_applies_to_the_numbers_and_the_diff_shows_only_those_beyond_it() {
    comparing("loss 100.0\n", "loss 100.5\n", "").exits(1);
    comparing("loss 100.0\n", "loss 1.005e2\n", "tolerance = '1%'").exits(0);
    comparing("loss 1.0\n", "loss 1.1\n", "tolerance = 0.1").exits(0);
    comparing("loss 100.0\n", "lost 100.0\n", "tolerance = '1%'").exits(1);
    comparing("loss 100.0\n", "loss nan\n", "tolerance = '1%'").exits(1);
    comparing("a 100\na 200\n", "a 100.5\na 205\n", "tolerance = '1%'").fails_with(
        "by more than 1% (- expected, + seen)\n    line 2:\n      - a 200\n      + a 205\n  logs:",
    );
}

#[test]
fn unordered_compares_lines_as_a_multiset() {
    comparing("a\nb\na\n", "b\na\na\n", "unordered = true").exits(0);
    comparing("a\nb\na\n", "b\nb\na\n", "unordered = true").exits(1);
    comparing("1.00 r 1\n1.01 r 2\n", "1.00 r 2\n1.01 r 1\n", "unordered = true\ntolerance = '2%'")
        .exits(0);
}

#[test]
fn golden_output_can_come_from_stderr_or_a_file() {
    comparing("noise\n", "x", "from = 'stderr'").exits(0);
    comparing("x\n", "x", "file = 'seen'").fails_with("seen is older");
}

#[test]
fn bless_takes_only_cases_whose_other_checks_passed() {
    let project =
        Project::running("echo {{ n }}", "params.n = [1, 2]\n[golden]\n[[expect]]\ntext = '1'");
    project.write("reports/golden/m/n=2.txt", "old\n");
    project.xrun("m.toml --bless").exits(1);
    assert_eq!(project.read("reports/golden/m/n=1.txt"), "1\n");
    assert_eq!(project.read("reports/golden/m/n=2.txt"), "old\n");
}

#[test]
fn bless_refuses_when_cases_that_share_a_file_differ() {
    let project = Project::running(
        "echo {{ n }}",
        "params.n = [100, 102]\n[golden]\npath = 'g.txt'\ntolerance = '1%'",
    );
    project
        .xrun("m.toml --bless")
        .fails_with("g.txt was not blessed: m[n=100] (-) and m[n=102] (+)");
    assert!(!project.has("g.txt"));
    project.edit("m.toml", "1%", "3%");
    project.xrun("m.toml --bless").exits(0);
    project.run().exits(0);
}

#[test]
fn a_case_made_by_p_with_no_golden_file_is_not_compared() {
    let project = Project::running("echo {{ n }}", "params.n = 1\n[golden]");
    project.xrun("m.toml -p n=1").exits(1);
    project.xrun("m.toml -p n=2").exits(0).reports("1 passed; 1 not compared");
    project.xrun("m.toml -p n=2 --strict").exits(1);
}

#[test]
fn a_case_made_by_p_does_not_replace_the_golden_file_of_a_declared_one() {
    let project = Project::running(
        "echo {{ n }}",
        "params = { model = ['a', 'b'], n = 1, label = 'x' }\ngolden.path = '{{ model }}.txt'",
    );
    project.xrun("m.toml --bless").exits(0);
    project.xrun("m.toml --bless -p model=b -p n=7").fails_with("also that of a case without -p");
    project.xrun("m.toml --bless -p label=y").exits(0);
    project.run().exits(0);
    for n in [7, 8] {
        project.xrun(&format!("m.toml --bless -p model=c -p n={n}")).exits(0);
        assert_eq!(project.read("c.txt"), format!("{n}\n"));
    }
}

#[test]
fn a_golden_path_cannot_be_the_manifest_or_a_file_that_it_extends() {
    for path in ["m.toml", "./common.toml"] {
        let project =
            Project::running("echo 1", &format!("extends = 'common.toml'\ngolden.path = '{path}'"));
        project.write("common.toml", "# shared");
        project.xrun("m.toml --bless").is_refused("would write over this manifest");
    }
}

#[test]
fn a_golden_file_that_is_missing_since_the_sweep_changed_names_the_former_one() {
    let project = Project::running("echo {{ n }}", "params.n = 1\n[golden]");
    project.xrun("m.toml --bless").exits(0);
    project.edit("m.toml", "n = 1", "n = [1, 2]");
    project.run().fails_with("reports/golden/m/output.txt is from another sweep");
    project.xrun("m.toml --bless").exits(0);
    project.edit("m.toml", "[1, 2]", "[1, 2]\nparams.k = [3, 4]");
    project.run().fails_with("reports/golden/m/n=2.txt is from another sweep");
}

/// Blesses `sub/m.toml`, which has these params besides `v`.
fn blessing(path: &str, declared: &str, options: &str) -> (Project, Run) {
    let params =
        format!("v = '{declared}', file = '{{{{ root }}}}/gold/{{{{ v }}}}.txt', up = '..'");
    let rest = format!("params = {{ {params} }}\ngolden.path = \"{path}\"");
    let project = Project::new().and("sub/m.toml", sh("echo new", &rest));
    let run = project.xrun(&format!("sub/m.toml --bless {options}"));
    (project, run)
}

#[test]
fn a_param_cannot_lead_a_golden_path_out_of_its_folder() {
    for (path, declared, options) in [
        ("gold/{{ v }}.txt", "a", "-p v=../victim"),
        ("gold/{{ v }}.txt", "../victim", ""),
        ("gold/a-{{ v | lower }}.txt", "a", "-p v=B/../../victim"),
        ("gold/{{ v }}/victim.txt", "a", "-p v=.."),
        ("gold/{{ v }}{{ v }}/victim.txt", "a", "-p v=."),
        ("{{ v }}.txt", "../victim", ""),
        ("{{ v }}", "a", "-p v=../victim.txt"),
        ("{{ v }}", "a", "-p 'v={{ root }}/victim.txt'"),
        ("{{ v }}{{ root }}/victim.txt", "a", "-p v="),
        ("{{ file }}", "a", "-p v=../victim"),
        ("{{ up }}/gold/{{ v }}.txt", "a", "-p v=../victim"),
        ("{{ up }}/gold/{{ v }}.txt", "../victim", ""),
    ] {
        let (project, run) = blessing(path, declared, options);
        run.is_refused("leads the golden file out of").says("sub/m.toml:2");
        assert!(!project.has("victim.txt") && !project.has("sub/victim.txt"));
    }
}

#[test]
fn a_golden_path_goes_wherever_its_author_wrote() {
    for (path, declared, options, file) in [
        ("../gold/{{ v }}.txt", "a", "-p v=org/model", "gold/org/model.txt"),
        ("{{ root }}/gold/{{ v }}.txt", "a", "-p v=b/../c", "gold/c.txt"),
        ("{{ root ~ '/gold/' ~ v }}", "a", "-p v=b", "gold/b"),
        ("{{ file }}", "a", "-p v=b", "gold/b.txt"),
        ("{{ v }}", "../shared.txt", "", "shared.txt"),
        ("{{ up }}/gold/{{ v }}.txt", "a", "-p v=b", "gold/b.txt"),
        ("../gold/a{{ v }}.txt", "", "", "gold/a.txt"),
        ("gold/{{ v | replace('/', '_') }}", "a", "-p v=../b", "sub/gold/.._b"),
    ] {
        let (project, run) = blessing(path, declared, options);
        run.exits(0);
        assert_eq!(project.read(file), "new\n");
    }
}
