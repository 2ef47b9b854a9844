//! Manifests and options that are valid, but get a warning as they are likely not meant.

use crate::project::Project;

#[track_caller]
fn warns(manifest: &str, warning: &str) {
    Project::running("true", manifest).xrun("list m.toml").exits(0).says(warning);
}

#[track_caller]
fn is_quiet_about(manifest: &str) {
    is_quiet(&Project::running("true", manifest), "");
}

#[track_caller]
fn is_quiet(project: &Project, options: &str) {
    assert_eq!(project.xrun(&format!("list m.toml {options}")).exits(0).stderr, "");
}

fn expecting(params: &str, when: &str) -> String {
    format!("params = {{ {params} }}\n[[expect]]\ntext = 'x'\nwhen = \"{when}\"")
}

#[test]
fn a_condition_on_a_value_that_no_case_has_gets_a_warning() {
    let modes = "mode = ['base', 'fast']";
    Project::running("true", &expecting(modes, "mode == 'fsat'")).run().exits(0).says(
        "warning: no case has 'fsat' for `mode`\n  --> m.toml:4\n   | when = \"mode == 'fsat'\"\n   \
         |        ^\n  help: its values are \"base\", \"fast\"\n",
    );
    warns(&expecting(modes, "mode == 'base' or mode == 'quick'"), "no case has 'quick'");
    warns(&expecting(modes, "mode in ['base', 'Fast']"), "no case has 'Fast'");
    warns(&expecting("mode = 'fast'", "not (mode != 'fsat')"), "no case has 'fsat'");
    warns(&expecting("n = 1", "n == '1'"), "no case has '1' for `n`");
    warns(&expecting("shape = [{ m = 16 }, { m = 32 }]", "shape.m == 23"), "23 for `shape.m`");
    warns("exclude = ['mode == \"fsat\"']\nparams.mode = ['base', 'fast']", "no case has \"fsat\"");
    warns("params.n = [1, 2]\nmetrics.wall_time.when = 'n == 3'", "no case has 3");
}

#[test]
fn a_condition_for_a_profile_for_p_or_in_an_extended_file_gets_none() {
    for (params, when) in [
        ("device = 'cpu'", "device == 'gpu'"),
        ("n = [1, 2]", "n > 64 or n == 2.0 or 3 * n == 6 or n == 4 / 2 or n in [1, 8]"),
        ("a = ['x', 'y'], b = ['{{ a }}z', 'w']", "b == 'xz'"),
    ] {
        is_quiet_about(&expecting(params, when));
    }
    let turbo = expecting("mode = ['base', 'fast']", "mode == 'turbo'");
    is_quiet(&Project::running("true", &turbo), "-p mode=turbo");
    is_quiet_about(&format!("{turbo}\n[profile.p]\nparams.mode = 'turbo'"));
    let child = Project::running("true", "extends = 'common.toml'");
    child.write("common.toml", turbo);
    is_quiet(&child, "");
}

#[test]
fn text_from_p_in_place_of_a_boolean_or_a_number_gets_the_right_spelling() {
    let project = Project::running("true", "params = { fast = true, n = [1, 2], s = 'a' }");
    project
        .xrun("m.toml -p fast=False")
        .exits(0)
        .says("warning: -p fast=False gives text, unlike the manifest: write true or false");
    for value in ["1..3", "", ".5"] {
        project.xrun(&format!("list m.toml -p n={value}")).says("or a sweep such as 1,2,3");
    }
    is_quiet(&project, "-p fast=false -p 'n=3,0.5,\"auto\"' -p s=False");
}

#[test]
fn a_misspelt_param_in_a_profile_or_over_an_extended_file_gets_the_nearest_name() {
    let warning = "nothing uses the param `stpes`";
    let project =
        Project::running("echo {{ steps }}", "params.steps = 9\nprofile.p.params.stpes = 4");
    project.run().exits(0).says(warning).says("did you mean `steps`?");
    project.edit("m.toml", "stpes", "label");
    is_quiet(&project, "");
    project.write("child.toml", "extends = 'm.toml'\nparams.stpes = 4");
    project.xrun("child.toml").exits(0).says(warning).says("--> child.toml:2");
    is_quiet(&Project::running("echo {{ mode }}", "params = { mode = 1, model = 'x' }"), "");
}

#[test]
fn a_misspelt_port_gets_a_warning_and_two_related_ports_none() {
    Project::running("echo {{ port.sever }} {{ port.server }} {{ port.server }}", "")
        .xrun("list m.toml")
        .exits(0)
        .says("`port.sever` and `port.server` are two ports");
    let related = "{{ port.http }} {{ port.https }} {{ port.node_a }} {{ port.node_b }} {{ port.rank0 }} {{ port.rank1 }}";
    is_quiet(&Project::running(related, ""), "");
}

#[test]
fn a_key_typed_below_the_wrong_header_gets_a_warning() {
    for key in ["exclude", "after", "extends"] {
        warns(&format!("[params]\nn = 1\n{key} = ['x']"), &format!("`{key}` belongs at the top"));
    }
    is_quiet(&Project::running("echo {{ tags }}", "params.tags = 'x'"), "");
    let project = Project::with("[run]\ncommand = 'true'\n[run.env]\nA = '1'\ntimeout = '1s'");
    project.run().exits(0).says("here `timeout` is an environment variable\n  --> m.toml:5");
    is_quiet(&Project::with("[run]\ncommand = 'true'\nenv = { timeout = '1s' }"), "");
}

#[test]
fn a_word_boundary_in_double_quotes_gets_a_warning() {
    warns(r#"expect = [{ regex = "\bloss\b", count = 0 }]"#, "put the pattern in 'single quotes'");
    warns(r#"golden.redact = ["\bin"]"#, r"\b is a backspace");
    is_quiet_about(r"expect = [{ regex = '\bloss\b\x08' }]");
}

#[test]
fn a_named_group_that_nothing_reads_gets_a_warning() {
    warns(r"metrics.t.regex = '{{ number }} (?P<units>\w+)'", "nothing reads the group `units`");
    warns(
        r"params.n = 1
        metrics.t.regex = '{{ n }} (\S+) (?<val>\d+)'",
        "nothing reads the group `val`",
    );
    is_quiet_about(r"metrics.t.regex = 'loss (?P<loss>\S+)'");
    let curve = r"metrics.t = { regex = '(?P<size>\d+) {{ number }}', by = 'size' }";
    is_quiet_about(curve);
}

#[test]
fn an_output_named_like_another_format_gets_a_warning_unless_the_format_is_given() {
    let project = Project::running("true", "");
    project
        .xrun("m.toml --output r.html")
        .exits(0)
        .says("r.html gets a plain table; add --format html");
    project.xrun("report --output r.md").exits(0).says("add --format markdown");
    assert!(
        !project.xrun("report --output r.md --format table").exits(0).stderr.contains("warning")
    );
}

const VALUES: &str = r#"
[params]
n = [1, 2.5]
word = 'a-b_c.d/é=1'
spaced = 'a b'
code = '$(touch X)'
apostrophe = "it's"
flags = [['-O2', '-g']]
out = '{{ dir }}/out'
ready = '{{ code | quote }}'
"#;

#[test]
fn a_value_that_a_shell_would_act_on_gets_a_warning_and_the_fix() {
    for (script, warning) in [
        ("echo {{ code }}", "`code` is not quoted for the shell: the shell acts on its '$'"),
        ("echo {{ spaced ~ n }}", "help: write {{ (spaced ~ n) | quote }}"),
        ("echo > {{ dir }}/out", "a folder's name can hold a space"),
        ("cd {{ root }}", "help: write {{ root | quote }}"),
        ("echo > {{ out }}", "a folder's name can hold a space"),
        ("echo {{ env.PATH }}", "a variable can hold anything"),
        (r#"echo "{{ code }}""#, "write {{ code | quote }}, outside the shell's own quotes"),
        (r#"echo "'{{ code }}'""#, "acts on its '$'"),
        (r#"echo "$(cat {{ spaced }})""#, "splits it at a space"),
        (r#"echo \"{{ spaced }}\""#, "splits it at a space"),
        ("echo '{{ apostrophe }}' x", r"acts on its '\''"),
        (r#"echo "{{ code | quote }}""#, "quoted twice"),
        ("cat <<END\n'{{ code }}'\nEND", "pass it in `env`"),
        ("echo {{ n }} # don't\necho {{ code }}", "m.toml:15\n   | echo {{ code }}\n   |      ^"),
    ] {
        let run = Project::running(script, VALUES).xrun("list m.toml").exits(0).says(warning);
        assert_eq!(run.stderr.matches("warning:").count(), 1, "{script}");
    }
    let project = Project::running("echo {{ n }}", VALUES);
    project.xrun("m.toml -p 'n=1;true'").exits(0).says("acts on its ';'");
}

#[test]
fn a_value_that_can_do_no_harm_in_a_shell_gets_none() {
    for script in [
        "echo {{ n }} $(({{ n * 2 }} + 1)) {{ n > 1 }} {{ word }} {{ port.a }} {{ env.PATH | length }}",
        "echo {{ code | quote }} {{ ready }} {{ dir | quote }}/out {{ flags | map('quote') | join }}",
        "echo {{ flags | join(' ') }} {{ '> log' if spaced else '' }} {{ '{{' }} {{ code | safe }}",
        r#"echo "{{ spaced }} {{ apostrophe }}" "{{ dir }}/out" '{{ code }}' # {{ code }}"#,
        "cat <<'END'\n{{ code }} it's\nEND\ncat <<END\n{{ spaced }}\nEND\necho '{{ code }}' x",
    ] {
        is_quiet(&Project::running(script, VALUES), "");
    }
}

#[test]
fn the_script_of_a_shell_is_found_in_every_command() {
    let listing = |rest: &str| {
        let manifest = format!("params.v = 'a;b'\n{}", rest.replace('@', "'echo {{ v }}'"));
        let run = if rest.contains("run.command") { "" } else { "\nrun.command = 'true'" };
        Project::with(&(manifest + run)).xrun("list m.toml").exits(0).stderr
    };
    for rest in [
        "run.command = '/bin/bash'\nrun.args = ['-lc', @]",
        "run.command = 'bash'\nrun.args = ['--norc', '-eo', 'pipefail', '-c', '-x', @]",
        "run.command = 'env'\nrun.args = ['-i', 'A=1', 'zsh', '-ec', @]",
        "run.command = 'taskset'\nrun.args = ['-c', '0', 'dash', '-c', @]",
        "run.command = 'true'\nrun.prepare = { command = 'sh', args = ['-c', @] }",
        "setup = { command = 'sh', args = ['-c', @] }",
        "services.s = { command = 'sh', args = ['-c', @] }",
        "needs.succeeds = ['sh', '-c', @]",
    ] {
        assert!(listing(rest).contains("`v` is not quoted for the shell"), "{rest}");
    }
    for rest in [
        "run.command = 'python3'\nrun.args = ['-c', @]",
        "run.command = 'sh'\nrun.args = ['script.sh', '-c', @]",
        "run.command = 'sh'\nrun.args = ['-c', 'echo \"$0\"', @]",
        "run.command = 'sh'\nrun.args = ['-c', '{{ v }}']",
        "services.s = { command = 'sh', args = ['-c', @], when = 'not v' }",
    ] {
        assert_eq!(listing(rest), "", "{rest}");
    }
}
