use std::process::Stdio;

use crate::project::{Project, Run, sh, stdout_of};

#[test]
fn a_program_that_reads_stdin_finds_it_empty_while_that_of_xrun_stays_open() {
    let project =
        Project::running("cat; read answer || echo no answer", "").and_run("timeout = '1m'");
    let (stdin, _never_closed) = std::io::pipe().unwrap();
    let run = Run::of(project.command("m.toml --format json").stdin(stdin)).exits(0);
    assert_eq!(stdout_of(&run.cases()[0]), "no answer\n");
}

#[test]
fn a_missing_program_is_said_once_with_the_path_and_the_other_cases_run() {
    let project = Project::with(
        "params = { p = ['no-such-tool', 'true'], n = [1, 2, 3] }\nrun.command = '{{ p }}'",
    );
    let run = Run::of(project.command("m.toml").env("PATH", "/nowhere:/usr/bin:/bin"))
        .fails_with("no-such-tool: it is not on PATH (/nowhere:/usr/bin:/bin)")
        .reports("3 passed, 3 failed");
    assert_eq!((run.stdout + &run.stderr).matches("it is not on PATH").count(), 1);
}

#[test]
fn a_program_that_cannot_start_is_given_its_cause() {
    let project = Project::with("params.p = ''\nrun.command = '{{ p }}'");
    project.write_program("my-tool", "true");
    project.write("crlf.txt", "#!/bin/sh\r\ntrue\r\n");
    project.copy(project.path("crlf.txt"), "crlf");
    for (program, cause) in [
        ("echo hi", "arguments go in run.args"),
        ("my-tool", "did you mean ./my-tool?"),
        ("./nope", "there is no such file"),
        ("./crlf", "its #! line ends in CRLF"),
        ("./crlf.txt", "chmod +x"),
    ] {
        project.xrun(&format!("m.toml -p 'p={program}'")).fails_with(cause);
    }
}

#[test]
fn a_result_file_from_an_earlier_run_is_never_read_as_new() {
    let project = Project::running(
        "test -e result.json || echo '{\"speed\": 5}' > result.json",
        "metrics.speed = { json = '/speed', file = 'result.json' }",
    );
    project.run().exits(0);
    project.run().fails_with("result.json is older than this attempt");

    // As it is when a file server's clock runs ahead.
    let tomorrow = std::time::SystemTime::now() + std::time::Duration::from_secs(86_400);
    std::fs::File::open(project.path("result.json")).unwrap().set_modified(tomorrow).unwrap();
    project.run().fails_with("result.json is older than this attempt");
}

#[test]
fn params_with_spaces_quotes_slashes_or_300_characters_arrive_whole_and_can_be_rerun() {
    let (long, wide) = ("x".repeat(300), "é".repeat(300));
    let values =
        ["two  words", "it's \"quoted\"", "../../up/and\\down", "/", "a,b $HOME", &long, &wide];
    let project = Project::with(&format!(
        "params.text = {}\n[run]\ncommand = 'printf'\nargs = ['%s', '{{{{ text }}}}']\n[golden]",
        serde_json::json!(values)
    ));
    for (case, value) in project.cases("m.toml").iter().zip(values) {
        let arguments = case["rerun"].as_str().unwrap().strip_prefix("xrun ").unwrap();
        assert_eq!(project.outputs(arguments), [value]);
    }
    project.xrun("m.toml --bless").exits(0);
    assert_eq!(project.outputs("m.toml"), values);
    project.run().exits(0).reports("7 passed");
}

#[test]
fn a_closed_stdout_pipe_ends_every_command_quietly() {
    let project = Project::running("echo {{ n }}", "params.n = [1, 2]");
    for arguments in ["m.toml", "m.toml --format json", "list m.toml", "--help"] {
        let (_, closed) = std::io::pipe().unwrap();
        let run = Run::of(project.command(arguments).stdout(closed)).exits(0);
        assert!(!run.stderr.contains("error") && !run.stderr.contains("pipe"), "{run:?}");
    }
}

#[test]
fn a_closed_stderr_pipe_loses_no_result() {
    let project = Project::running("echo {{ n }}", "params.n = [1, 2]");
    let (_, closed) = std::io::pipe().unwrap();
    Run::of(project.command("m.toml -v").stdout(Stdio::piped()).stderr(closed))
        .exits(0)
        .reports("2 passed");
}

#[test]
fn manifests_with_a_bom_and_crlf_work_in_a_folder_with_spaces_and_accents() {
    let project = Project::new();
    let save = |name: &str, text: &str| {
        project.write(
            &format!("mes expériences/{name}"),
            format!("\u{feff}{text}").replace('\n', "\r\n"),
        );
    };
    save("xrun.toml", "# the root\n");
    save(
        "common/base.toml",
        "[metrics.x]\nregex = 'x {{ number }}'\nbetter = 'higher'\nfile = '{{ dir }}/out'\n",
    );
    save(
        "été 1.toml",
        &sh(
            "./mesure > \"$XRUN_ATTEMPT/out\"\necho fini",
            "extends = 'common/base.toml'\n[golden]",
        ),
    );
    project.write_program("mes expériences/mesure", "echo x 5");
    project.xrun("'mes expériences' --bless").exits(0);
    let case = &project.xrun("'mes expériences' --strict --format json").exits(0).cases()[0];
    assert_eq!(case["metrics"]["x"]["baseline"], 5.0);
    assert_eq!(stdout_of(case), "fini\n");
}
