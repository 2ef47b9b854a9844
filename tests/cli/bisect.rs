//! `xrun bisect`, and the checkouts that it and `--against` measure in.

use crate::project::{Project, Run, kill, sh};

const TIME: &str = "metrics.t = { regex = 't={{ number }}', better = 'lower' }";
const BUILD: &str = "setup = { command = 'sh', args = ['-c', 'grep -v broken cost > built'] }";

/// `commit COST SUBJECT` commits a program that reports this cost, and tags it with its subject.
fn git(project: &Project, script: &str) -> String {
    let start =
        "set -e; git init -qb main; git config user.name a; git config user.email a@example.org
        commit() { echo $1 > cost; git add .; git commit -q --allow-empty -m $2; git tag $2; }";
    project.shell(&format!("{start}\n{script}")).exits(0).stdout
}

/// With the commits c0, c1 and so on, which have these costs.
fn history(costs: &str) -> Project {
    let project = Project::running("echo t=$(cat built)", &format!("{TIME}\n{BUILD}"));
    let commits = costs.split(' ').enumerate().map(|(n, cost)| format!("commit {cost} c{n}\n"));
    git(&project, &String::from_iter(commits));
    project
}

#[test]
#[ignore = "needs git"]
fn the_commit_that_is_slower_than_its_parent_is_named() {
    for (costs, culprit) in [
        ("100 100 100 120 120 120 120", "c3"),
        ("100 120", "c1"),
        ("100 100 broken broken 100 120 120", "c5"),
        ("100 100 120 broken broken 120 120", "c2"),
        ("100 104 108 108 108 130 130", "c5"),
    ] {
        let project = history(costs);
        let hash = git(&project, &format!("git rev-parse {culprit}"));
        let found = project.xrun("bisect c0..HEAD m.toml").exits(0).stdout;
        assert_eq!(found, format!("first slow commit: {} {culprit}\n", hash.trim()), "{costs}");
    }
}

#[test]
#[ignore = "needs git"]
fn no_commit_is_named_without_proof() {
    for (costs, why) in [
        ("100 120 100", "HEAD is not slower than c0"),
        ("100 103 106 109 112", "no commit was shown to be slower than its parent"),
        ("100 100 broken 120 120", " c2\n"),
        ("broken 100 120", "could not be compared"),
    ] {
        let run = history(costs).xrun("bisect c0.. m.toml").fails_with(why);
        assert!(!run.stdout.contains("first slow commit"), "{costs}");
    }
}

#[test]
#[ignore = "needs git"]
fn a_bound_that_the_slow_commits_miss_does_not_hide_them() {
    let project = history("100 100 120 120");
    project.edit("m.toml", "better", "max = 110, better");
    project.xrun("bisect c0.. m.toml").exits(0).reports(" c2\n");
}

#[test]
#[ignore = "needs git"]
fn a_case_that_does_not_run_at_both_ends_is_named() {
    let project = history("100 100");
    git(&project, "echo 1 > new; commit 100 c2");
    let script = "cost=$(cat {{ of }}) && echo t=$cost";
    project.write("m.toml", sh(script, &format!("params.of = ['cost', 'new']\n{TIME}")));
    let run = project.xrun("bisect c0.. m.toml").fails_with("HEAD is not slower");
    assert!(!run.says("left out: m[of=new]: not compared").stderr.contains("logs:"));
}

#[test]
#[ignore = "needs git"]
fn a_commit_whose_submodule_is_lost_is_skipped() {
    let project = history("100");
    let lost = "git update-index --cacheinfo 160000,$(git rev-parse HEAD),lib; git commit -qm lost";
    let lib =
        "git init -q lib; git -C lib -c user.name=a -c user.email=a@b commit -qm l --allow-empty";
    git(&project, &format!("{lib}; commit 100 c1; {lost}; commit 100 c3; commit 120 c4"));
    project.xrun("bisect c0.. m.toml").exits(0).reports(" c4\n").says("skipped: cannot check out");
}

#[test]
#[ignore = "needs git"]
fn a_slow_commit_is_found_on_a_merged_branch() {
    let project = history("100 100");
    git(
        &project,
        "git checkout -qb side c0; commit 100 s1; commit 130 s2; commit 130 s3
        git checkout -q main; commit 100 c2; git merge -q side -m merge; commit 130 c3",
    );
    project.xrun("bisect c0..main m.toml").exits(0).reports(" s2\n");
}

#[test]
#[ignore = "needs git"]
fn only_the_cases_that_regressed_are_measured_after_the_ends() {
    let project = history("100 100 120 120");
    let log = project.path("log");
    let script = format!("of={{{{ of }}}}; echo $of >> {log:?}; echo t=$(cat $of || echo 1)");
    project.write("m.toml", sh(&script, &format!("params.of = ['cost', 'none']\n{TIME}")));
    project.xrun("bisect c0..c3 m.toml").exits(0).reports(" c2\n");
    let log = project.take_log();
    assert!(log.matches("none").count() * 3 < log.matches("cost").count(), "{log}");
}

#[test]
#[ignore = "needs git"]
fn a_bad_range_is_refused_with_its_fix() {
    let project = history("100 100 120");
    for (range, error) in [
        ("c0", "as in v1.2..HEAD"),
        ("c0...c2", "two dots"),
        ("c2..c0", "name the older, fast revision first"),
        ("c9..c2", "unknown revision `c9`"),
    ] {
        project.xrun(&format!("bisect {range} m.toml")).refuses(error);
    }
    project.xrun("bisect c0.. m.toml --on lab").refuses("cannot use --on");
    git(
        &project,
        "git clone -q --depth 1 file://$PWD cut; git -C cut fetch -q --depth 1 origin tag c0",
    );
    project.xrun("bisect HEAD~2.. cut/m.toml").refuses("git -C cut fetch --unshallow");
    project.xrun("bisect c0.. cut/m.toml").refuses("is not all here");
    project.xrun("bisect c0.. m.toml cut/m.toml").refuses("different git repositories");
}

#[test]
#[ignore = "needs git"]
fn a_checkout_that_git_refuses_gets_its_reason() {
    let project = history("100 120");
    let foreign = |arguments| {
        project.shell(&format!(
            "GIT_CONFIG_NOSYSTEM=1 GIT_TEST_ASSUME_DIFFERENT_OWNER=1 $0 {arguments}"
        ))
    };
    foreign("m.toml").exits(0).says("dubious ownership").says("--add safe.directory");
    foreign("bisect c0.. m.toml").refuses("dubious ownership").says("--add safe.directory");
}

#[test]
#[ignore = "needs git"]
fn the_repository_is_left_as_it_was_and_its_hooks_do_not_run() {
    let project = history("100 100 120");
    git(&project, "echo 1 > cost; git stash -q; echo 2 > cost; git add cost; echo 3 > cost");
    let state = || project.shell("find .git cost -type f | sort | xargs cksum").exits(0).stdout;
    for hook in ["post-checkout", "post-index-change", "reference-transaction"] {
        project.write_program(
            &format!(".git/hooks/{hook}"),
            &format!("touch {:?}", project.path("ran")),
        );
    }
    let before = state();
    // As when xrun itself is started by a hook.
    let mut xrun = project.command("bisect c0..c2 m.toml");
    Run::of(xrun.env("GIT_INDEX_FILE", project.path(".git/index"))).exits(0);
    assert!(state() == before && !project.has("ran"));
}

#[test]
#[ignore = "needs git"]
fn a_checkout_has_its_own_version_and_submodules() {
    let project =
        Project::running("git describe --tags | grep '^c' && echo t=$(cat lib/cost)", TIME);
    git(
        &project,
        "git init -q lib; git -C lib config user.name a; git -C lib config user.email a@b",
    );
    for (n, cost) in [100, 100, 120].into_iter().enumerate() {
        let lib = format!("(cd lib; commit {cost} l{n})");
        git(&project, &format!("{lib}; commit 0 c{n}"));
    }
    project.xrun("bisect c0..c2 m.toml").exits(0).reports(" c2\n");
}

#[test]
#[ignore = "needs git"]
fn builds_are_kept_until_pruned_but_never_pruned_in_use() {
    let project = history("100 120");
    let (log, hold) = (project.path("log"), project.path("hold"));
    let build = format!("[ -e built ] || echo built >> {log:?}; cp cost built");
    let script =
        format!("[ -e {hold:?} ] && mv {hold:?} {hold:?}ing && sleep 600; echo t=$(cat built)");
    let setup = format!("setup = {{ command = 'sh', args = ['-c', '{build}'] }}");
    project.write("m.toml", sh(&script, &format!("{TIME}\n{setup}")));
    let builds = || {
        project.xrun("bisect c0..c1 m.toml").exits(0);
        project.take_log()
    };
    assert_eq!([builds(), builds()], ["built built", ""]);
    project.xrun("prune --older-than 1h").exits(0);
    project.xrun("prune --builds --dry-run").exits(0).reports("would delete the checkout of");

    project.write("hold", "");
    let first = project.start_until("bisect c0..c1 m.toml", "holding");
    project.xrun("prune --keep 0").exits(0).says("is in use, and is kept");
    assert_eq!(builds(), "built built", "a second xrun builds its own");
    kill(first);
    let next = project.xrun("bisect c0..c1 m.toml").exits(0);
    assert_eq!(next.stderr.contains("left processes behind"), cfg!(target_os = "linux"));
    assert_eq!(project.take_log(), "");

    project.xrun("prune --keep 0").exits(0).reports("deleted the checkout of");
    assert_eq!(builds(), "built built");
}
