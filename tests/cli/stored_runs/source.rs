//! A run's name, and its copies of what it was made from.

use crate::project::Project;

/// The folder of the copies, from the root.
fn source(project: &Project, arguments: &str) -> String {
    let report = project.xrun(&format!("{arguments} --format json")).json();
    format!("reports/{}", report["source"]["folder"].as_str().unwrap())
}

#[test]
fn a_run_keeps_the_text_of_all_that_it_was_planned_from() {
    let manifest = "# why\r\nextends = ['../base.toml', 'xrun:stream']\r\n\
                    sweep.row = \"read_csv('../grid.csv')\"";
    let project = Project::new()
        .and("sub/m.toml", manifest)
        .and("base.toml", "run.command = 'true'")
        .and("grid.csv", "a\n1\n");
    let source = source(&project, "sub/m.toml");
    for file in ["sub/m.toml", "base.toml", "grid.csv", "xrun.toml"] {
        assert_eq!(project.read(&format!("{source}/{file}")), project.read(file));
    }
    let preset = project.read(&format!("{source}/xrun-presets/stream.toml"));
    assert_eq!(preset, project.xrun("presets stream").stdout);
    project.xrun("report").says(&format!("was made from {source}"));
    project.xrun("report --format markdown").reports("/source");
    // The copies are not taken for manifests of the project.
    project.xrun("sub/m.toml --reports elsewhere");
    assert_eq!(project.xrun("list .").exits(0).stdout.matches("true").count(), 2);
}

#[test]
#[ignore = "needs git"]
fn the_stored_diff_applies_whatever_the_settings_of_git() {
    let project = Project::new().and("sub/xrun.toml", "").and("sub/m.toml", "run.command = 'true'");
    let setup = "git init -q; git config diff.noprefix true; git config color.ui always
        echo old > text; echo old > gone; printf '\\0a' > binary; git add .
        git -c user.name=n -c user.email=e commit -qm first";
    project.shell(setup).exits(0);
    let run = || {
        let report = project.xrun("sub/m.toml --format json").exits(0);
        (report.json()["source"].clone(), report)
    };
    assert!(run().0["diff"].is_null());

    let edit =
        "printf 'caf\\351\\r\\n' > text; rm gone; printf '\\0b' > binary; echo > new; git add new";
    project.shell(&format!("{edit}; cat text binary new | cksum > sum")).exits(0);
    let diff = format!("sub/reports/{}/uncommitted.diff", run().0["folder"].as_str().unwrap());
    let check = "test ! -e gone && cat text binary new | cksum | cmp - sum";
    project
        .shell(&format!("git reset -q --hard && git apply --whitespace=nowarn {diff} && {check}"))
        .exits(0);

    project.write("text", "line\n".repeat(300_000));
    let (source, report) = run();
    assert_eq!(source["diff"], "too-large");
    report.says("over 1 MiB");
    project.xrun("report --reports sub/reports").says("over 1 MiB");
}

#[test]
fn a_name_means_its_latest_run_which_prune_keeps_unless_it_is_named() {
    let project = Project::running("true", "");
    let run =
        |arguments: &str| project.xrun(&format!("{arguments} --format json")).json()["run"].clone();
    let ids = ["'fix/a b'", "'fix/a b'", "other"].map(|name| run(&format!("m.toml --name {name}")));
    assert_eq!(run("report 'fix/a b'"), ids[1]);
    project.xrun("history").reports("fix/a b");
    project.xrun("compare 'fix/a b' other").exits(0);
    project.xrun("prune --keep 0").reports("deleted 1 of 3").says("is named `other`, and is kept");
    project.xrun("prune other").exits(0).reports("deleted 1 of 2");
    project.xrun("prune other").refuses("there is no run `other`");
    assert_eq!(run("report"), ids[1]);
    for name in ["latest", "previous", "' '", "'a\nb'"] {
        project.xrun(&format!("m.toml --name {name}")).refuses("--name");
    }
}
