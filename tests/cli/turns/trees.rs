//! Under `--against`, each side keeps to its own tree.

use super::{TIME, figures};
use crate::project::{Project, Run, sh};

#[test]
#[ignore = "needs git"]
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
#[ignore = "needs git"]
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
#[ignore = "needs git"]
fn each_side_builds_its_own_app_despite_a_shared_target_folder() {
    let package = "[package]\nname = 'bench'\nversion = '0.1.0'\nedition = '2021'\n[workspace]";
    let project = Project::with(&format!("{TIME}run.app = 'bench'")).and("Cargo.toml", package);
    let project = project.and("src/main.rs", r#"fn main() { println!("t=1") }"#).on_main();
    let amend = "git -c user.name=n -c user.email=e@example.org commit -qm package";
    project.shell(&format!("git add Cargo.toml && {amend}")).exits(0);
    project.edit("src/main.rs", "t=1", "t=2");
    let mut xrun = project.command("m.toml --against main");
    Run::of(xrun.env("CARGO_TARGET_DIR", project.path("shared"))).fails_with("a ratio of 0.500");
    project.xrun("m.toml --against main --no-build").refuses("the same bench");

    let by_hand = "setup = { command = 'cargo', args = ['build'] }\n\
                   run.command = '{{ env.CARGO_TARGET_DIR }}/debug/bench'";
    project.write("m.toml", format!("{TIME}{by_hand}"));
    Run::of(&mut xrun).fails_with("a ratio of 0.500");
}

#[test]
#[ignore = "needs git"]
fn resume_and_history_see_only_todays_side() {
    let project = Project::changed("t=111", "t=55", TIME);
    project.xrun("m.toml --against main").exits(0);
    assert!(!project.xrun("history t").exits(0).reports("55").stdout.contains("111"));
    assert_eq!(project.cases("m.toml --resume")[0]["metrics"]["t"]["value"], 55.0);
}

#[test]
#[ignore = "needs git"]
fn git_in_a_hook_leads_no_program_of_the_old_side_to_the_users_repository() {
    let setup = "setup = { command = 'git', args = ['reset', '-q', '--hard'] }";
    let project = Project::running("git show HEAD:output", &format!("{TIME}{setup}"));
    let project = project.and("output", "t=1").on_main().and("output", "t=2");
    project.shell("git -c user.name=n -c user.email=e@example.org commit -qam new").exits(0);
    let hook = "GIT_DIR=$PWD/.git GIT_WORK_TREE=$PWD GIT_INDEX_FILE=$PWD/.git/index $0";
    project.shell(&format!("{hook} m.toml --against HEAD^")).fails_with("a ratio of 0.500");
    project.shell(&format!("{hook} bisect HEAD^.. m.toml")).exits(0).reports(" new\n");
}

#[test]
#[ignore = "needs git"]
fn pwd_and_search_paths_follow_the_tree() {
    let table = [
        ("run.command = 'bench'", "PATH=$PWD/bin:$PATH"),
        (
            "run = { command = 'sh', args = ['-c', '${PYTHONPATH%%:*}/bench'] }",
            "PYTHONPATH=$PWD/bin",
        ),
        (
            "run = { command = 'awk', args = ['BEGIN { system(ENVIRON[\"PWD\"] \"/bin/bench\") }'] }",
            "",
        ),
        // What git does not track is found where it is.
        ("run.command = 'untracked'", "PATH=$PWD/tools:$PATH"),
    ];
    for (run, variable) in table {
        let project = Project::with(&format!("{TIME}{run}"));
        project.write_program("bin/bench", "echo t=1");
        let project = project.on_main();
        project.write_program("bin/bench", "echo t=2");
        project.write_program("tools/untracked", "bin/bench");
        let xrun = format!("export PWD {variable}; $0 m.toml --against main");
        project.shell(&xrun).fails_with("a ratio of 0.500");
    }
}

#[test]
#[ignore = "needs git"]
fn a_changed_file_that_both_sides_use_is_named() {
    let project = Project::new();
    project.write_program("bench", "echo t=1");
    project.shell("ln -s $PWD/bench link").exits(0);
    let (project, bench) = (project.on_main(), "ROOT/bench");
    let run = |command: &str, args: &str| {
        let manifest = format!("{TIME}run = {{ command = '{command}', args = [{args}] }}");
        let root = project.path("");
        project.write("m.toml", manifest.replace("ROOT/", root.to_str().unwrap()));
        project.xrun("m.toml --against main --strict")
    };
    assert!(!run(bench, "").exits(0).stdout.contains("today's"));
    project.write_program("bench", "echo t=2");
    for (command, args) in [(bench, ""), ("./link", ""), ("sh", "'ROOT/bench'")] {
        run(command, args).fails_with("it would run today's bench; only a relative path");
    }
    run("sh", "'-c', 'cd /; ROOT/bench'").exits(0).reports("both sides use today's bench");
}

#[test]
#[ignore = "needs git"]
fn a_file_in_the_place_of_the_manifests_folder_leaves_it_not_compared() {
    let project = Project::new().and("bench", "").on_main();
    project.shell("rm bench").exits(0);
    project.write("bench/m.toml", sh("echo t=1", TIME));
    project.xrun("bench --against main").exits(0).reports("is not a folder");
}

#[test]
#[ignore = "needs git"]
fn any_name_of_one_commit_will_do_in_a_linked_worktree() {
    let project = Project::changed("t=1", "t=1", TIME);
    let names =
        "git -c user.name=n -c user.email=e@example.org tag -am v v1.0 && git branch 'a/é#1'";
    let linked =
        "git worktree add -q --detach linked && cp m.toml linked && echo t=2 > linked/output";
    project.shell(&format!("{names} && {linked}")).exits(0);
    let against = |name| project.xrun(&format!("linked/m.toml '--against={name}'"));
    for name in ["v1.0", "a/é#1", "@", ":/old", "main..."] {
        against(name).fails_with("a ratio of 0.500");
    }
    for name in ["^main", "main..HEAD", "main:output", "--all", ""] {
        against(name).refuses(&format!("`{name}`"));
    }
}
