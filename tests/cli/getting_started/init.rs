//! How `xrun init` treats the command and the file.

use crate::project::{Project, Run, stdout_of};

#[test]
fn init_runs_the_command_once_and_writes_a_commented_manifest_that_passes() {
    let project = Project::new();
    project.write("train.sh", "echo ran >> count; echo 'loss: 0.25'");
    project
        .xrun("init -- sh train.sh")
        .exits(0)
        .says("loss: 0.25")
        .reports("wrote train.toml")
        .reports("loss  0.25 (lower is better)");
    assert_eq!(project.read("count"), "ran\n");
    assert!(project.read("train.toml").contains("# Seen: loss: 0.25\n[metrics.loss]\n"));
    project.xrun("train.toml --bless").exits(0);
    project.edit("train.sh", "0.25", "0.5");
    project.xrun("train.toml").fails_with("regressed");
}

#[test]
fn init_never_overwrites_a_file() {
    let project = Project::new();
    project.write("touch.toml", "mine");
    project.xrun("init -- touch ran").refuses("touch.toml exists already").says("--output");
    assert!(!project.has("ran"));
    project.xrun("init -o new.toml -- cp touch.toml new.toml").refuses("cannot write new.toml");
    assert_eq!([project.read("touch.toml"), project.read("new.toml")], ["mine", "mine"]);
}

#[test]
fn init_keeps_arguments_whole_whatever_they_hold() {
    let pieces = [
        "{{", "}}", "{", "'", "\"", "'''", " ", "\\", "\n", "\r", "\t", "#", "$x", "é", "-", "\x1b",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    let mut words = Vec::from(["", "{{ size }}", "--help", "--", "two words"].map(String::from));
    words.extend(
        (0..300).map(|_| (0..random.usize(1..6)).map(|_| random.choice(pieces).unwrap()).collect()),
    );
    let project = Project::new();
    Run::of(project.command("init -o m.toml -- printf '<%s>'").args(&words)).exits(0);
    let expected = String::from_iter(words.iter().map(|word| format!("<{word}>")));
    assert_eq!(project.outputs("m.toml"), [expected]);
}

#[test]
fn a_script_for_a_shell_is_copied_without_a_warning() {
    let project = Project::new();
    project.xrun("init -- sh -c 'echo {{ a }} $0; echo loss: 0.5' b").exits(0);
    assert!(!project.xrun("sh.toml").exits(0).stderr.contains("warning"));
    assert_eq!(project.outputs("sh.toml"), ["{{ a }} b\nloss: 0.5\n"]);
}

#[test]
fn init_keeps_variables_that_are_set_before_the_program() {
    let project = Project::new();
    project.xrun("init -- 'GREETING=a {{ b' printenv GREETING").exits(0);
    assert_eq!(project.outputs("printenv.toml"), ["a {{ b\n"]);
}

#[test]
fn a_manifest_written_to_another_folder_runs_where_the_command_ran_even_after_a_move() {
    let project = Project::new();
    project.write_program("old/my code/bench", "cat \"$1\"");
    project.write("old/my code/data.txt", "score: 7\n");
    let mut init = project.command("init -o ../experiments/é/m.toml -- ./bench data.txt");
    Run::of(init.current_dir(project.path("old/my code"))).exits(0);
    std::fs::rename(project.path("old"), project.path("new")).unwrap();
    let cases = project.xrun("new/experiments --format json").exits(0).cases();
    assert_eq!(stdout_of(&cases[0]), "score: 7\n");
}

#[test]
fn a_command_that_fails_gets_no_manifest_but_advice_that_works() {
    let project = Project::new();
    let run = project.xrun("init -- sh -c 'echo no data >&2; exit 3'");
    run.exits(1).says("no data").says("exit code 3, so no manifest was written").says("--exit 3");
    project.xrun("init -- sh -c 'kill -KILL $$'").exits(1).says("killed by SIGKILL");
    assert!(!project.has("sh.toml"));
    project.xrun("init --exit 3 -- sh -c 'exit 3'").exits(0);
    project.xrun("sh.toml").exits(0);
}

#[test]
fn a_command_that_cannot_start_is_explained() {
    let project = Project::new();
    project.write("train.py", "");
    project.xrun("init -- no-such-program").refuses("not on PATH (");
    project.xrun("init -- train.py").refuses("write ./train.py");
    project.xrun("init -- ./train.py").refuses("put its interpreter before it");
    project.xrun("init -- 'ls | wc'").refuses("xrun init -- sh -c 'ls | wc'");
    project.xrun("init -- A=1").refuses("names no program");
}

#[test]
fn a_command_that_prints_no_number_is_timed() {
    let project = Project::new();
    project.xrun("init -- echo hello").exits(0).reports("no named number").reports("`loss: 0.3`");
    let cases = project.xrun("echo.toml --format json").exits(0).cases();
    assert_eq!(cases[0]["metrics"]["wall_time"]["better"], "lower");
}
