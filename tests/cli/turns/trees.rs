//! Under `--against`, each side keeps to its own tree.

use super::{TIME, figures};
use crate::project::{Project, Run, sh};

#[test]
fn the_root_paths_setup_and_after_follow_the_tree() {
    let setup = "setup = { command = 'cp', args = ['../source', '{{ root }}/built'] }";
    let first = sh("cp ../built {{ dir }}/made", setup);
    let second = sh("cat {{ after.first }}/made", &format!("{TIME}after = ['first.toml']"));
    // The root is below the top of the repository, and the manifests' folder is new.
    let project = Project::new().and("sub/xrun.toml", "").and("sub/source", "t=1").on_main();
    let project = project.and("sub/new/first.toml", first).and("sub/new/m.toml", second);
    project.write("sub/source", "t=2");
    let cases = project.xrun("sub/new/m.toml --against main --format json").exits(1).cases();
    assert_eq!(cases[0]["status"], "passed");
    assert_eq!(figures(&cases[1]["metrics"]["t"]["against"]).0, "0.50");
    assert_eq!(project.read("sub/built"), "t=2");

    project.write("sub/only_today", "");
    project.edit("sub/new/first.toml", "cp ../built", "cat ../only_today && cp ../built");
    project.xrun("sub/new/m.toml --against main").exits(0).reports("it runs after first");
}

#[test]
fn a_program_that_both_sides_build_to_one_path_is_not_compared() {
    let project = Project::new();
    project.write_program("source", "echo t=1");
    let (project, elsewhere) = (project.on_main(), Project::new());
    let program = elsewhere.path("program");
    let setup = format!("setup = {{ command = 'cp', args = ['source', {program:?}] }}");
    project.write("m.toml", format!("{TIME}{setup}\nrun.command = {program:?}"));
    project.write_program("source", "echo t=20");
    project.xrun("m.toml --against main --strict").fails_with("both revisions build");
}

#[test]
fn each_side_builds_its_own_app_despite_a_shared_target_folder() {
    let package = "[package]\nname = 'bench'\nversion = '0.1.0'\nedition = '2021'\n[workspace]";
    let project = Project::with(&format!("{TIME}run.app = 'bench'")).and("Cargo.toml", package);
    let project = project.and("src/main.rs", r#"fn main() { println!("t=1") }"#).on_main();
    let amend = "git -c user.name=n -c user.email=e@example.org commit -qm package";
    project.shell(&format!("git add Cargo.toml && {amend}")).exits(0);
    project.edit("src/main.rs", "t=1", "t=2");
    let mut xrun = project.command("m.toml --against main");
    Run::of(xrun.env("CARGO_TARGET_DIR", project.path("shared"))).fails_with("a ratio of 0.500");
    project.xrun("m.toml --against main --no-build").is_refused("the same bench");
}

#[test]
fn resume_and_history_see_only_todays_side() {
    let project = Project::changed("t=111", "t=55", TIME);
    project.xrun("m.toml --against main").exits(0);
    assert!(!project.xrun("history t").exits(0).reports("55").stdout.contains("111"));
    assert_eq!(project.cases("m.toml --resume")[0]["metrics"]["t"]["value"], 55.0);
}
