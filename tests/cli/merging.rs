use crate::project::{Project, sh};

#[test]
fn the_smallest_manifest_runs_in_any_folder_and_keeps_its_reports_beside_it() {
    let project = Project::new();
    std::fs::remove_file(project.path("xrun.toml")).unwrap();
    project.write("é dir/m.toml", "[run]\ncommand = 'true'");
    assert_eq!(project.each("run 'é dir/m.toml'", "manifest"), ["m.toml"]);
    assert!(project.has("é dir/reports/runs"));
}

#[test]
fn later_layers_win_in_the_order_extends_file_profile_override() {
    let project = Project::with(
        "extends = ['one.toml', 'two.toml']\nparams = { c = 3, d = 3, e = 3 }\nprofile.p.params = { d = 4, e = 4 }",
    );
    project.write(
        "one.toml",
        sh("echo {{ a }}{{ b }}{{ c }}{{ d }}{{ e }}", "params = { a = 1, b = 1 }"),
    );
    project.write("two.toml", "params = { b = 2, c = 2 }");
    assert_eq!(project.outputs("m.toml --profile p -p e=5"), ["12345\n"]);
}

#[test]
fn entries_add_up_while_other_lists_are_replaced() {
    let project = Project::with(
        "extends = 'base.toml'\nparams.s = [{ n = 3 }]\n[[expect]]\ntext = 'own'\n[[profile.p.expect]]\ntext = 'profile'",
    );
    project.write(
        "base.toml",
        sh("true", "params.s = [{ n = 1 }, { n = 2 }]\n[[expect]]\ntext = 'base'"),
    );
    let run = project.xrun("m.toml --profile p").fails_with("\n1 failed");
    run.reports("'base' (base.toml:3)").reports("'own' (m.toml:4)").reports("'profile' (m.toml:6)");
}

#[test]
fn a_file_reached_along_two_ways_counts_once() {
    let project = Project::with("extends = ['left.toml', 'right.toml']");
    project.write("base.toml", sh("echo {{ a }}", "params.a = 'base'\n[[expect]]\ntext = 'x'"));
    project.write("left.toml", "extends = 'base.toml'\nparams.a = 'left'");
    project.write("right.toml", "extends = 'base.toml'");
    let run = project.run().reports("    left\n");
    assert_eq!(run.stdout.matches("expected").count(), 1);
}

#[test]
fn extends_is_relative_to_its_own_file_and_other_paths_to_the_manifest_being_run() {
    let project = Project::new();
    project.write("suite/m.toml", "extends = 'common/a.toml'");
    project.write("suite/common/a.toml", "extends = 'b.toml'");
    project.write(
        "suite/common/b.toml",
        "run.command = './tool'\n[[expect]]\ntext = 'hi'\nfile = 'out'",
    );
    project.write_program("suite/tool", "echo hi > out");
    project.xrun("suite/m.toml").exits(0);
    assert!(project.has("suite/out"));
}

#[test]
fn a_command_stays_relative_to_the_manifest_when_cwd_is_set() {
    let project = Project::with("run = { command = './tool', cwd = '{{ dir }}' }");
    project.write_program("tool", "ls");
    assert_eq!(project.outputs("m.toml"), ["stderr\nstdout\n"]);
}
