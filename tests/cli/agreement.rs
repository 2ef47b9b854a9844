use crate::project::Project;

fn agreeing(script: &str, rest: &str) -> Project {
    Project::running(
        script,
        &format!(
            "params = {{ s = ['base', 'ooo'], n = [1, 2] }}\n[[agree]]\nacross = 's'\nregex = 'loss (\\S+)'\n{rest}"
        ),
    )
}

#[test]
fn only_cases_that_differ_in_that_param_alone_are_compared() {
    agreeing("echo {{ s }} loss {{ n }}", "").run().exits(0);
}

#[test]
fn cases_that_disagree_both_fail_and_neither_is_blessed() {
    let project = agreeing(
        "echo loss 5; echo loss {{ 100.5 if s == 'ooo' and n == 2 else 100 }}",
        "[golden]",
    );
    assert_eq!(project.each("m.toml --bless", "status"), ["passed", "failed", "passed", "failed"]);
    assert!(!project.has("reports/golden/m/s=base,n=2.txt"));
    project
        .run()
        .fails_with("m[s=base,n=2] (-) and m[s=ooo,n=2] (+) disagree (m.toml:2)\n    value 2:\n      - 100\n      + 100.5\n")
        .reports("rerun: xrun m.toml -p n=2\n");
}

#[test]
fn only_the_cases_that_meet_when_take_part() {
    let project = agreeing("echo loss {{ s }}", "when = 'n == 2'");
    assert_eq!(project.each("m.toml", "status"), ["passed", "failed", "passed", "failed"]);
    project.xrun("m.toml -p n=1 -p s=base --strict").exits(0);
}

#[test]
fn a_tolerance_allows_close_values_but_not_extra_ones() {
    agreeing("echo loss {{ 100.5 if s == 'ooo' else 100 }}", "tolerance = '1%'").run().exits(0);
    agreeing("echo loss 1; test {{ s }} = base || echo loss 1", "tolerance = '1%'").run().exits(1);
}

#[test]
fn capturing_nothing_or_nan_is_no_agreement() {
    agreeing("true", "").run().fails_with("captures no text");
    agreeing("echo loss nan", "").run().fails_with("not finite");
}

#[test]
fn a_case_with_nobody_to_agree_with_is_not_compared() {
    let project = agreeing("echo loss 1", "");
    project.xrun("m.toml -p s=base").exits(0).reports("2 passed; 2 not compared");
    project.xrun("m.toml -p s=base --strict").exits(1);
}

#[test]
fn every_repeat_is_compared_when_one_case_has_more_of_them() {
    let project = Project::with(
        r#"
        params.repeats = [1, 2]
        run = { command = "basename", args = ["{{ dir }}"], repeat = "{{ repeats }}" }
        agree = [{ across = "repeats", regex = '{{ number }}' }]
        "#,
    );
    project.run().fails_with("disagree").reports("+ 2");
}

#[test]
fn no_tolerance_covers_an_overflow_a_hash_or_a_nan_among_other_text() {
    for (base, ooo) in [("1e999", "0.5"), ("3e412fab", "7fab"), ("1,nan", "1,nan")] {
        let script = format!("echo loss {{{{ '{base}' if s == 'base' else '{ooo}' }}}}");
        agreeing(&script, "tolerance = '1%'").run().fails_with("4 failed");
    }
}
