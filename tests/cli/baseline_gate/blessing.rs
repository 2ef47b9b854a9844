use std::collections::BTreeSet;
use std::process::Child;

use super::{FILE, METRIC};
use crate::project::{Project, end, kill, signal, start};

/// Two cases with twenty golden files each, blessed while they print `t=10`.
fn blessed() -> Project {
    let seeds = Vec::from_iter(1..=20);
    let top = format!("params = {{ n = [1, 2], seed = {seeds:?} }}\n[golden]\n{METRIC}");
    let project = Project::running("echo t=$T", &top).and_run("repeat_over = 'seed'");
    end(bless(&project, 10)).exits(0).says("blessed 40 golden files and 2 baselines");
    project
}

fn bless(project: &Project, value: u32) -> Child {
    start(project.command("m.toml --machine lab --bless").env("T", value.to_string()))
}

/// The values in all the files that are committed, none of which may be a stray.
fn values(project: &Project) -> BTreeSet<u32> {
    let folders = ["reports/golden", "reports/baselines"].map(|folder| project.path(folder));
    let files = folders.iter().flat_map(walkdir::WalkDir::new).map(|it| it.unwrap().into_path());
    let texts = Vec::from_iter(files.filter_map(|file| std::fs::read_to_string(file).ok()));
    assert_eq!(texts.len(), 41);
    let value = regex::regex!(r"(?:t=|samples = \[)(\d+)");
    texts
        .iter()
        .flat_map(|text| value.captures_iter(text))
        .map(|it| it[1].parse().unwrap())
        .collect()
}

/// Spins, as the steps of a blessing are short.
fn catch_at(xrun: &mut Child, is_there: impl Fn() -> bool) {
    while !is_there() && xrun.try_wait().unwrap().is_none() {}
}

#[test]
fn blessers_take_turns_with_all_their_files() {
    let project = blessed();
    for round in 1..4 {
        let lock = std::fs::File::create(project.path("reports/runs/.lock")).unwrap();
        lock.lock().unwrap();
        let (old, new) = (values(&project), [100 + round, 200 + round]);
        let blessers = new.map(|value| bless(&project, value));
        let results = project.path("reports/runs/*/2-*/result.json");
        let ended = || glob::glob(results.to_str().unwrap()).unwrap().count() as u32;
        crate::project::wait_until(|| ended() == 1 + 2 * round);
        assert_eq!(values(&project), old);
        lock.unlock().unwrap();
        blessers.into_iter().for_each(|xrun| drop(end(xrun).exits(0)));
        assert!(new.iter().any(|value| values(&project) == [*value].into()));
    }
}

#[test]
fn a_kill_leaves_all_old_or_all_new_and_an_interrupt_says_which() {
    let project = blessed().and("other.toml", "run.command = 'true'");
    let moments = [".staged", ".staged/targets", ".committed"].into_iter();
    for (new, (moment, is_kill)) in (11..).zip(moments.flat_map(|it| [(it, false), (it, true)])) {
        let _ = std::fs::remove_dir_all(project.path("reports/runs/.staged"));
        let (old, mut xrun) = (values(&project), bless(&project, new));
        catch_at(&mut xrun, || project.has(&format!("reports/runs/{moment}")));
        let is_blessed = if is_kill {
            kill(xrun);
            let is_past = project.has("reports/runs/.committed") || values(&project) != old;
            project.xrun("other.toml").exits(0);
            is_past
        } else {
            if xrun.try_wait().unwrap().is_none() {
                signal(&xrun, "INT");
            }
            let run = end(xrun);
            assert_eq!(run.code == Some(130), run.stderr.contains("nothing was blessed"));
            run.code == Some(0)
        };
        assert_eq!(values(&project), if is_blessed { [new].into() } else { old }, "{moment}");
    }
}

#[test]
fn a_file_that_cannot_be_written_leaves_the_others_as_they_were() {
    let project = blessed();
    project.edit("m.toml", "echo t=$T", &format!("echo t=$T; rm -rf {FILE}; mkdir {FILE}"));
    let baselines = project.read(FILE);
    end(bless(&project, 20)).exits(1).says(FILE);
    std::fs::remove_dir(project.path(FILE)).unwrap();
    assert_eq!(values(&project.and(FILE, baselines)), [10].into());
}
