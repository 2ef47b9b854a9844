//! `[sweep]`, `[sample]`, and `-p` into a table.

mod csv;
mod fields;
mod lists;
mod optuna;
mod sample;

use crate::project::Project;

/// With `m.toml`, which says `rest` and echoes `words`.
fn echoing(words: &str, rest: &str) -> Project {
    Project::with(&format!("{rest}\n[run]\ncommand = 'echo'\nargs = ['''{words} ''']\n"))
}

/// The names of the cases, without the manifest's, each ended by a semicolon.
#[track_caller]
fn names(project: &Project, options: &str) -> String {
    let list = project.xrun(&format!("list m.toml {options}")).exits(0).stdout;
    let names = list.lines().filter_map(|line| line.strip_prefix("m[")?.rsplit_once(']'));
    names.map(|(params, _)| format!("{params};")).collect()
}

/// Every case fails, and its rerun line must run it alone, with the same params.
#[track_caller]
fn assert_reruns(project: &Project, options: &str) {
    project.write("m.toml", project.read("m.toml") + "exit = 1\n");
    for case in project.cases(&format!("m.toml {options}")) {
        let rerun = case["rerun"].as_str().unwrap().strip_prefix("xrun ").unwrap();
        assert_eq!(project.each(rerun, "params"), [case["params"].clone()], "{rerun}");
    }
}
