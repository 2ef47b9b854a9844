//! Choosing a launcher, which needs no MPI.

use crate::project::{Project, Run};

#[test]
fn without_mpi_a_case_is_skipped_with_the_line_that_installs_it() {
    let project = Project::with("run.command = '/bin/true'\nlaunch.ranks = 2");
    project
        .xrun_on_path("m.toml", "")
        .exits(3)
        .reports("skipped m: no MPI found; install it with `sudo apt install openmpi-bin`");
}

#[test]
fn a_launcher_of_unknown_make_gets_the_users_flags_and_the_number_of_ranks() {
    let project = Project::with(
        "params.n = [1, 3]\nlaunch.ranks = '{{ n * 2 }}'\nrun = { command = 'true', args = ['a b'] }",
    );
    project.write_program("bin/start", r#"printf '<%s>' "$@""#);
    project.write("xrun.toml", "launcher = ['bin/start', '--hosts', 'x y']");
    assert_eq!(
        project.outputs("m.toml"),
        ["<--hosts><x y><-n><2><true><a b>", "<--hosts><x y><-n><6><true><a b>"]
    );
    project.xrun("list m.toml").exits(0).reports("bin/start --hosts 'x y' -n 6 true 'a b'\n");
}

/// The real one then dies of SIGPIPE in about one short job of a hundred.
#[test]
fn mpichs_launcher_never_sees_the_end_of_its_stdin() {
    let project = Project::with("launch.ranks = 2\nrun.command = 'true'");
    project.write_program(
        "start",
        r#"test "$1" = --version && echo HYDRA && exit; timeout 0.2 cat; echo $?"#,
    );
    project.write("xrun.toml", "launcher = './start'");
    assert_eq!(project.outputs("m.toml"), ["124\n"]);
}

#[test]
fn the_variable_replaces_the_launcher_of_the_settings() {
    let project = Project::with("launch.ranks = 2\nrun.command = 'true'");
    project.write("xrun.toml", "launcher = 'no-such-launcher'");
    project.run().exits(3).reports("the launcher no-such-launcher was not found");
    Run::of(project.command("list m.toml").env("XRUN_LAUNCHER", "echo 'a b'"))
        .reports("  echo 'a b' -n 2 true\n");
    Run::of(project.command("m.toml").env("XRUN_LAUNCHER", "echo 'a")).refuses("XRUN_LAUNCHER");
}

#[test]
fn a_case_takes_a_core_for_each_rank() {
    let project = Project::running(
        "mkdir busy && sleep 0.2 && rmdir busy",
        "params.n = [1, 2, 3]\nlaunch.ranks = 2",
    );
    project.write_program("start", r#"test "$1" = -n && shift 2 && exec "$@""#);
    project.write("xrun.toml", "launcher = './start'");
    project.xrun("m.toml -j3").exits(0).reports("3 passed");
}

#[test]
fn a_program_that_cannot_start_is_not_taken_for_one_that_failed_as_expected() {
    let project = Project::with(
        "params.program = ['no-such-program', './absent', './m.toml', './script']\nlaunch.ranks = 2
         run = { command = '{{ program }}', exit = 'nonzero' }",
    );
    project.write("xrun.toml", "launcher = 'false'");
    project.write_program("script", "");
    project.write("script", "#!/no/such/shell\n");
    project
        .run()
        .fails_with("cannot run no-such-program: it is not on PATH")
        .reports("cannot run absent: there is no such file")
        .reports("cannot run script: the interpreter on its #! line is missing")
        .reports("cannot run m.toml: it is not executable");
}

#[test]
fn sruns_short_options_count_with_their_values_joined_on() {
    let project = Project::with("launch.ranks = 2\nrun.command = 'true'");
    project.write_program("start", r#"test "$1" = --version && echo slurm 24 || echo "$@""#);
    project.write("xrun.toml", "launcher = ['./start', '-c4', '-K0', '-olog']");
    assert_eq!(project.outputs("m.toml"), ["-c4 -K0 -olog --export=ALL -n 2 true\n"]);
    project.write("xrun.toml", "launcher = ['./start', '--bcast']");
    assert!(project.outputs("m.toml")[0].ends_with(" -n 2 true\n"));
}

#[test]
fn a_bad_number_of_ranks_is_refused_with_its_line() {
    for ranks in ["0", "'{{ n - 1 }}'", "1.5"] {
        Project::with(&format!("params.n = 1\nrun.command = 'true'\nlaunch.ranks = {ranks}"))
            .run()
            .refuses("expected a whole number, 1 or more")
            .says("m.toml:3");
    }
    Project::with("params.n = [1, 2]\nrun = { command = 'true', repeat_over = 'n' }\nlaunch.ranks = '{{ n }}'")
        .run()
        .refuses("the same number of ranks");
}

#[test]
fn bad_settings_are_refused_with_their_line() {
    let project = Project::with("run.command = 'true'");
    for (line, complaint) in [
        ("luncher = 'mpiexec'", "did you mean `launcher`?"),
        ("launcher = 'mpiexec --oversubscribe'", "one item for each word"),
        ("launcher = []", "names no program"),
        ("launcher = mpiexec", "not valid TOML"),
    ] {
        project.write("xrun.toml", format!("# settings\n{line}"));
        project.run().refuses(complaint).says("xrun.toml:2");
    }
    project.write("xrun.toml", "");
    project.run().exits(0);
}
