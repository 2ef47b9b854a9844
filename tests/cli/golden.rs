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
        project.xrun("m.toml --bless").refuses("would write over this manifest");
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
        run.refuses("leads the golden file out of").says("sub/m.toml:2");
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

#[test]
fn a_tolerance_leaves_alone_what_is_no_number_or_too_large_to_be_one() {
    for (expected, seen) in [
        ("loss 1e999", "loss 0.5"),
        ("loss 1e999", "loss 2e999"),
        ("loss 1e308", "loss 0.5"),
        ("loss inf", "loss 1e308"),
        ("sha 3e412fab", "sha 7fab"),
        ("sha 1000fab", "sha 1001fab"),
        ("sha 1000a7", "sha 1001a7"),
        ("on v100", "on v101"),
        ("from 127.0.0.1", "from 128.0.0.1"),
    ] {
        for rules in ["tolerance = '5%'", "tolerance = '5%'\nunordered = true"] {
            comparing(expected, seen, rules).fails_with("differs");
        }
        comparing(expected, expected, "tolerance = '5%'").exits(0);
    }
    let units = "@ms @B @dB x@.5 t=-@ 1m@s 2h@.5m @e-3s 1.@D+02 [@,@] @. 耗时@秒";
    let (expected, seen) = (units.replace('@', "100"), units.replace('@', "101"));
    comparing(&expected, &seen, "tolerance = '5%'").exits(0);
}

#[test]
fn nan_fails_under_a_tolerance_and_is_blessed_with_a_warning_without_one() {
    for line in ["loss nan", "loss=-nan(ind)", "[0.5, NaN]"] {
        let project = Project::printing(line, "golden = { path = 'g.txt', tolerance = 1 }");
        project.xrun("m.toml --bless").fails_with("selects a NaN").reports(line);
        assert!(!project.has("g.txt"));
    }
    comparing("no NaN\n", "no NaN\n", "tolerance = 1\nredact = ['NaN']").exits(0);
    let names = "banana --check-nan nan_count nan.txt Nan";
    comparing(names, names, "tolerance = 1").exits(0);
    let project = Project::printing("loss nan", "[golden]");
    project.xrun("m.toml --bless").exits(0).says("now expects a NaN: loss nan");
    project.run().exits(0);
}

#[test]
fn a_diff_spells_out_a_difference_that_cannot_be_seen() {
    for (expected, seen, shown) in [
        ("a\u{a0}1", "a 1", "- \"a\\u{a0}1\"\n      + a 1\n"),
        ("a\u{a0}1", "a 1", "column 2, - has a no-break space (U+00A0) and + has a space (U+0020)"),
        ("a 1", "a 1 ", "+ \"a 1 \""),
        ("a\t1", "a 1", r#"- "a\t1""#),
        ("ab", "a\u{200b}b", r#"+ "a\u{200b}b""#),
        ("café", "cafe\u{301}", r#"+ "cafe\u{301}""#),
        ("1.00 top", "1.00 t\u{43e}p", "- has 'o' (U+006F) and + has '\u{43e}' (U+043E)"),
        ("t -1", "t \u{2212}1", "(U+2212)"),
        (&format!("{}left", "x".repeat(999)), &format!("{}right", "x".repeat(999)), "xxright"),
    ] {
        for rules in ["", "unordered = true\ntolerance = 0.1"] {
            comparing(expected, seen, rules).fails_with(shown);
        }
    }
    comparing("1.0 top", "1.05 t\u{43e}p", "tolerance = 0.1").fails_with("column 6, - has 'o'");
    comparing("a top\nz", "b\na t\u{43e}p", "unordered = true").fails_with("(U+043E)");
}

#[test]
fn unordered_lines_are_paired_within_the_tolerance_whenever_they_can_be() {
    let rules = "unordered = true\ntolerance = 1";
    // The first line fits both, and must leave one of them to the second.
    comparing("1 1\n2 -1\n", "1 0\n2 2\n", rules).exits(0);
    comparing("1 1\n2 -1\n", "1 1\n2 2\n", rules).fails_with("- 2 -1");

    let mut random = fastrand::Rng::with_seed(1);
    let (mut expected, mut seen) = (String::new(), Vec::new());
    for _ in 0..3000 {
        let (x, y) = (random.f64() * 3.0, random.f64() * 100.0);
        expected += &format!("at {x} {y}\n");
        let mut moved = |value: f64| value + random.f64() * 1.98 - 0.99;
        seen.push(format!("at {} {}\n", moved(x), moved(y)));
    }
    random.shuffle(&mut seen);
    comparing(&expected, &seen.concat(), rules).exits(0);
    seen[0] = "at 1.5 200\n".to_owned();
    assert!(
        !comparing(&expected, &seen.concat(), rules)
            .fails_with("+ at 1.5 200")
            .stdout
            .contains(" more\n")
    );
}

#[test]
fn redrawn_text_is_blessed_as_it_is_shown_and_a_file_with_all_its_states_still_matches() {
    for (printed, former) in [
        ("done 10\x08\x0899\n", "done 10\x08\x0899\n"),
        ("\x1b[1mdone\x1b[m 10\x08\x0899\n", "done 1099\n"),
        ("done 10\x1b[2D\x1b[K99\n", "done 1099\n"),
    ] {
        comparing(former, printed, "").exits(0);
        comparing(former, printed, "keep = 'done'\nunordered = true").exits(0);
        comparing(former, &printed.replace("99", "98"), "").fails_with("+ done 98\n");
        let project = Project::printing(printed, "golden.path = 'g.txt'");
        project.xrun("m.toml --bless").exits(0);
        assert_eq!(project.read("g.txt"), "done 99\n");
        project.write("output", printed.replace("10", "20"));
        project.run().exits(0);
    }
}
