use std::process::Command;

use crate::project::{Project, Run};

/// A workspace with two members, and manifests for both in a third folder.
fn workspace() -> Project {
    let project = Project::new();
    project.write(
        "ws/Cargo.toml",
        "[workspace]\nmembers = ['a', 'b']\ndefault-members = ['a']\nresolver = '2'",
    );
    for name in ["a", "b"] {
        project.write(
            &format!("ws/{name}/Cargo.toml"),
            format!("[package]\nname = 'tool-{name}'\nedition = '2021'"),
        );
        project.write(
            &format!("ws/{name}/src/main.rs"),
            format!(r#"fn main() {{ println!("{name} {{}}", cfg!(debug_assertions)) }}"#),
        );
        project.write(&format!("ws/suite/{name}.toml"), format!("run.app = 'tool-{name}'"));
    }
    project
}

fn building(project: &Project, arguments: &str) -> Run {
    Run::of(project.command(arguments).env("CARGO_TARGET_DIR", "out"))
}

#[test]
fn apps_are_built_once_for_release_in_the_workspace_above_the_manifest() {
    let project = workspace();
    let run = building(&project, "ws/suite --format json").exits(0);
    assert_eq!(run.outputs(), ["a false\n", "b false\n"]);
    assert_eq!(run.stderr.matches("Finished").count(), 1);
    assert!(project.has("out/release/tool-b"));
}

#[test]
fn the_app_of_a_service_is_built_with_the_others() {
    let project = workspace();
    project.write(
        "ws/suite/a.toml",
        "run.app = 'tool-a'\nservices.b = { app = 'tool-b', ready = '^b false', exit = 0 }",
    );
    let run = building(&project, "ws/suite/a.toml").exits(0);
    assert_eq!(run.stderr.matches("Finished").count(), 1);
}

#[test]
fn a_build_that_fails_runs_nothing() {
    let project = workspace();
    project.write("ws/b/src/main.rs", "fn main() { nope }");
    building(&project, "ws/suite").refuses("nope").says("could not build tool-a, tool-b in ws");
    assert!(!project.has("reports"));
}

#[test]
fn without_cargo_an_app_is_taken_from_beside_xrun_and_then_from_path() {
    let project = workspace();
    project.copy(env!("CARGO_BIN_EXE_xrun").into(), "installed/xrun");
    project.write_program("installed/tool-a", "echo beside");
    project.write_program("bin/tool-a", "echo path");
    project.write_program("bin/tool-b", "echo path");
    let mut xrun = Command::new(project.path("installed/xrun"));
    xrun.arg(project.path("ws/suite")).args(["--format", "json"]).env("PATH", project.path("bin"));
    assert_eq!(Run::of(&mut xrun).exits(0).outputs(), ["beside\n", "path\n"]);
}

#[test]
fn with_no_build_or_no_workspace_cargo_is_not_called() {
    let project = workspace();
    project.write("m.toml", "run.app = 'tool-a'");
    project.write_program("bin/cargo", "exit 1");
    project.write_program("bin/tool-a", "echo path");
    for arguments in ["ws/suite/a.toml --no-build --format json", "m.toml --format json"] {
        assert_eq!(project.xrun_on_path(arguments, "bin").exits(0).outputs(), ["path\n"]);
    }
    project.xrun("ws/suite/b.toml --no-build").fails_with("neither beside xrun nor on PATH");
}
