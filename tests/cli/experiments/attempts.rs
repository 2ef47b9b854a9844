//! `--resume` attempt by attempt, with programs that log their own starts.

use serde_json::{Value, json};

use super::resume::resumed;
use crate::project::{Project, kill, sh};

const SEEDS: &str = "params = { rate = [1, 2], seed = [1, 2, 3] }\nrun.repeat_over = 'seed'\n";

/// With dotted keys for `[run]`, so that `rest` can have more of them.
fn running(script: &str, rest: &str) -> Project {
    Project::with(&format!("run.command = 'sh'\nrun.args = ['-c', '''{script}\n''']\n{rest}\n"))
}

fn add(project: &Project, keys: &str) {
    project.write("m.toml", project.read("m.toml") + keys + "\n");
}

fn samples(project: &Project, metric: &str) -> Value {
    project.cases("report").iter().map(|case| case["metrics"][metric]["samples"].clone()).collect()
}

#[test]
fn an_edit_that_cannot_affect_the_program_starts_it_no_more_and_a_new_seed_once_for_each_case() {
    let project = running("echo {{ rate }}{{ seed }} | tee -a log", SEEDS);
    project.run().exits(0);
    for edit in [
        "description = 'a sweep'",
        "metrics.x.regex = '{{ number }}'",
        "table = { rows = 'rate', metric = 'x' }",
        "run.timeout = '9m'",
        "run.inputs = ['xrun.toml']",
        "expect = [{ regex = '[12]' }]",
    ] {
        add(&project, edit);
        assert_eq!(resumed(&project, "", 0), "", "{edit}");
    }
    project.edit("m.toml", "params = {", "params = { least = 0,");
    project.edit("m.toml", "'[12]'", "'never'");
    assert_eq!(resumed(&project, "", 1), "");
    project.edit("m.toml", "'never'", "'[12]'");
    project.edit("m.toml", "[1, 2, 3]", "[3, 4, 1, 2]");
    let listing = project.xrun("list m.toml --resume").exits(0);
    listing.reports("  keep: 3 attempts\n  run: 1 attempt (attempt 2 of 4, seed=4): not finished");
    assert_eq!(resumed(&project, "", 0), "14 24");
    assert_eq!(samples(&project, "x"), json!([[13., 14., 11., 12.], [23., 24., 21., 22.]]));
    assert_eq!(resumed(&project, "-p seed=2", 0), "");
    assert_eq!(resumed(&project, "", 0), "");
}

#[test]
fn a_kill_in_attempt_9_of_12_leaves_4_and_the_warm_up() {
    for (warmup, starts) in [(0, 4), (1, 5)] {
        let script = "echo x >> log; case {{ dir }} in */9) test -e hung || { touch hung; sleep 600; }; esac";
        let project = running(script, &format!("run.repeat = 12\nrun.warmup = {warmup}"));
        kill(project.start_until("m.toml", "hung"));
        assert_eq!(resumed(&project, "", 0).split(' ').count(), starts);
        assert_eq!(resumed(&project, "", 0), "");
        assert_eq!(samples(&project, "wall_time")[0].as_array().unwrap().len(), 12);
    }
}

#[test]
fn checks_read_the_files_as_each_attempt_left_them_and_one_that_was_not_kept_runs_it_again() {
    let script =
        "echo {{ seed }} | tee -a log out other part-1 > {{ dir }}/own; echo {{ seed }} > out";
    let project =
        running(script, "params.seed = [1, 2]\nrun.repeat_over = 'seed'\nfiles.given = '7'");
    add(&project, "metrics.a = { regex = '{{ number }}', file = 'out' }");
    add(&project, "metrics.b = { regex = '{{ number }}', files = 'part-*' }");
    project.run().exits(0);
    add(&project, "metrics.c = { regex = '{{ number }}', file = '{{ dir }}/own' }");
    assert_eq!(resumed(&project, "", 0), "");
    for metric in ["a", "b", "c"] {
        assert_eq!(samples(&project, metric), json!([[1., 2.]]));
    }
    add(&project, "expect = [{ text = '7', file = '{{ dir }}/given' }]");
    project.xrun("m.toml --resume").fails_with("the program did not write it");
    project.edit("m.toml", "'7', file = '{{ dir }}/given'", "'1', file = 'other'");
    let why = "a check reads other, which was not kept";
    project.xrun("list m.toml --resume").reports(why);
    project.xrun("m.toml --resume").exits(0).says(why);
    assert_eq!(project.take_log(), "1 2");
}

#[test]
fn a_changed_input_runs_it_again_or_is_plainly_not_among_the_watched_files() {
    let large = "good".to_owned() + &"\n".repeat(17 << 20);
    for (script, rest, content, is_caught) in [
        ("cat $F", "run.env.F = 'sub/in.dat'", "good", true),
        ("cat sub/*.dat", "", "good", false),
        ("cat sub/*.dat", "run.inputs = ['**/*.dat']", "good", true),
        ("cd sub && cat in.dat", "", "good", false),
        ("cd sub && cat in.dat", "run.inputs = ['sub']", "good", true),
        ("cd sub && cat in.dat", "run.inputs = ['**']", "good", true),
        ("echo good | grep -fsub/in.dat; true", "", "good", false),
        ("head -1 sub/in.dat", "", &large, true),
    ] {
        let project = running(script, &format!("{rest}\nexpect = [{{ text = 'good' }}]"));
        project.write("sub/in.dat", content);
        project.run().exits(0);
        project.xrun("m.toml --resume").says("nothing left to do");
        project
            .shell("cd sub; cp -p in.dat old; printf evil 1<> in.dat; touch -r old in.dat; rm old")
            .exits(0);
        let run = project.xrun("m.toml --resume");
        if is_caught {
            run.exits(1).says("m runs again: sub/in.dat has changed");
        } else {
            run.exits(0).says("sh; a change to any other file is missed unless run.inputs has it");
        }
    }
}

#[test]
fn a_file_that_changes_under_the_program_is_an_output_unless_it_is_declared() {
    for (rest, said) in
        [("", "as they changed while a case ran: in"), ("run.inputs = ['in']", "in has changed")]
    {
        let project = running("cat in; echo edited >> in", rest).and("in", "good");
        project.run().exits(0);
        project.xrun("m.toml --resume").exits(0).says(said);
    }
}

#[test]
fn a_follower_runs_again_only_for_the_attempts_that_did() {
    let seeds = "params.seed = [1, 2]\nrun.repeat_over = 'seed'\n";
    let project = running(
        "cat {{ after.train }}/model >> log",
        &format!("{seeds}after = ['train.toml']\nafter_match = ['seed']"),
    );
    let train = "run = { command = 'sh', repeat_over = 'seed', args = ['-c', 'cp data{{ seed }} {{ dir }}/model'] }";
    project.write("train.toml", format!("params.seed = [1, 2]\n{train}"));
    project.write(
        "last.toml",
        sh("cat {{ after.train }}/../[123]/model >> log", "after = ['train.toml']"),
    );
    let project = project.and("data1", "a\n").and("data2", "b\n").and("data3", "c\n");
    assert_eq!(resumed(&project, "last.toml", 0), "a b a b");
    project.write("data1", "A\n");
    project
        .xrun("list m.toml --resume")
        .reports("(attempt 1 of 2, seed=1): what it runs after has changed");
    assert_eq!(resumed(&project, "last.toml", 0), "A A b");
    assert_eq!(resumed(&project, "last.toml", 0), "");
    assert_eq!(resumed(&project, "-p seed=3,1,2", 0), "c");
}

#[test]
fn a_new_seed_does_not_outdate_the_large_files_that_followers_read() {
    let seeds = "params.seed = [1, 2]\nrun.repeat_over = 'seed'";
    let follower = "echo {{ seed }} >> log; ls {{ after.train }}/model";
    let project = running(follower, &format!("after = 'train.toml'\n{seeds}"));
    project.write("train.toml", running("truncate -s 17M {{ dir }}/model", seeds).read("m.toml"));
    project.run().exits(0);
    assert_eq!(resumed(&project, "-p seed=1,2,3", 0), "3");
}

#[test]
fn attempts_are_kept_when_a_param_becomes_the_repeats_or_a_table_gains_a_field() {
    let params = "params = { net = [{ depth = 1 }, { depth = 2 }], seed = [1, 2] }";
    let project = running("echo {{ net.depth }}{{ seed }} | tee -a log", params);
    project.run().exits(0);
    add(&project, "run.repeat_over = 'seed'\nmetrics.x.regex = '{{ number }}'");
    assert_eq!(resumed(&project, "-p seed=2,3,1", 0), "13 23");
    assert_eq!(samples(&project, "x"), json!([[12., 13., 11.], [22., 23., 21.]]));
    project.run().exits(0);
    project.edit(
        "m.toml",
        "{ depth = 1 }, { depth = 2 }",
        "{ depth = 2, a = 0 }, { depth = 1, a = 1 }",
    );
    assert_eq!(resumed(&project, "", 0), "");
    assert_eq!(samples(&project, "x"), json!([[21., 22.], [11., 12.]]));
}

#[test]
fn attempts_are_kept_when_the_repeats_become_cases_or_a_sweep_narrows_under_another_name() {
    let rest = format!("{SEEDS}metrics.x.regex = '{{{{ number }}}}'");
    let project = running("echo {{ rate }}{{ seed }} | tee -a log", &rest);
    project.run().exits(0);
    project.edit("m.toml", "over = 'seed'", "over = 'rate'");
    assert_eq!(resumed(&project, "", 0), "");
    assert_eq!(samples(&project, "x"), json!([[11., 21.], [12., 22.], [13., 23.]]));
    project.edit("m.toml", "run.repeat_over = 'rate'", "");
    assert_eq!(resumed(&project, "-p seed=4,2", 0), "14 24");
    assert_eq!(samples(&project, "x"), json!([[14.], [12.], [24.], [22.]]));
    project.edit("m.toml", "rate = [1, 2]", "rate = 2");
    project.edit("m.toml", "rate", "lr");
    assert_eq!(resumed(&project, "", 0), "");
    assert_eq!(samples(&project, "x"), json!([[21.], [22.], [23.]]));
    project.edit("m.toml", "lr", "eta");
    assert_eq!(resumed(&project, "-p eta=5,1,2 -p seed=4", 0), "54");
}

#[test]
fn a_fresh_run_outdates_older_attempts_even_if_the_case_gains_a_param_afterwards() {
    let project = running("echo ran >> log; ! rmdir broken", "");
    project.run().exits(0);
    std::fs::create_dir(project.path("broken")).unwrap();
    project.run().exits(1);
    add(&project, "params.unused = 1");
    assert_eq!(resumed(&project, "", 0), "ran");
}

#[test]
fn a_fresh_run_of_some_seeds_outdates_the_older_attempts_of_those_seeds_only() {
    let script = "echo {{ seed }} >> log; ! rmdir hang || { touch hung; sleep 600; }";
    let project = running(script, "params.seed = [1, 2, 3]\nrun.repeat_over = 'seed'");
    project.run().exits(0);
    project.xrun("m.toml -p seed=1").exits(0);
    assert_eq!(resumed(&project, "", 0), "");
    std::fs::create_dir(project.path("hang")).unwrap();
    kill(project.start_until("m.toml -p seed=2,4", "hung"));
    std::fs::remove_file(project.path("hung")).unwrap();
    assert_eq!(resumed(&project, "", 0), "2");
}

#[test]
fn inputs_leave_out_what_python_and_git_write_and_what_is_no_longer_declared() {
    for glob in ["src", "src/**/*"] {
        let script = "cd src; mkdir -p __pycache__ .git; echo $$ | tee __pycache__/a > .git/index
            echo ran >> ../log";
        let project = running(script, &format!("run.inputs = ['{glob}', 'notes']"));
        let project = project.and("src/a.py", "a").and("src/b.py", "b").and("notes", "a");
        project.run().exits(0);
        project.edit("m.toml", ", 'notes'", "");
        project.write("notes", "b");
        assert_eq!(resumed(&project, "", 0), "");
        std::fs::remove_file(project.path("src/b.py")).unwrap();
        assert_eq!(resumed(&project, "", 0), "ran");
        project.edit("m.toml", "inputs = [", "inputs = ['src/.git',");
        assert_eq!(resumed(&project, "", 0), "ran");
    }
}

#[test]
fn an_attempt_runs_again_if_a_file_that_its_checks_read_was_deleted() {
    let rest = "metrics.x = { regex = '{{ number }}', file = '{{ dir }}/out' }";
    let project = running("echo 1 | tee -a log > {{ dir }}/out", rest);
    let dir = project.each("m.toml", "dir").remove(0);
    std::fs::remove_file(format!("{}/out", dir.as_str().unwrap())).unwrap();
    project.xrun("list m.toml --resume").reports("/1/out is gone or was changed");
    assert_eq!(resumed(&project, "", 0), "1");
}

#[test]
fn a_case_that_becomes_exclusive_is_warned_of_attempts_that_were_not_alone() {
    for (jobs, is_warned) in [(1, false), (2, true)] {
        let project = running("true", "params.n = [1, 2]");
        project.xrun(&format!("m.toml -j {jobs}")).exits(0);
        add(&project, "metrics.wall_time.better = 'lower'");
        let run = project.xrun("m.toml --resume").exits(0).says("2 kept");
        assert_eq!(run.stderr.contains("may have run beside other cases"), is_warned);
    }
}

#[test]
fn prune_spares_the_attempts_of_a_run_that_stays_and_without_them_a_result_is_kept_as_judged() {
    let project = running("echo ran | tee -a log", "");
    project.run().exits(0);
    assert_eq!(resumed(&project, "", 0), "");
    assert_eq!(resumed(&project, "", 0), "");
    project.xrun("prune --keep 1").reports("deleted 1 of 3").says("has attempts of");
    project.xrun("list m.toml --resume").reports("keep: 1 attempt");
    project.xrun("prune previous").reports("deleted 1 of 2");
    assert_eq!(resumed(&project, "", 0), "");
    add(&project, "expect = [{ text = 'ran' }]");
    project.xrun("list m.toml --resume").reports("no attempts to read again");
    assert_eq!(resumed(&project, "", 0), "ran");
}

#[test]
fn may_fail_leaves_out_so_many_attempts_and_no_more() {
    let script =
        "echo {{ seed }} >> log; echo loss {{ seed }}; test {{ seed }} != 2 -a {{ seed }} != 4";
    let rest = "params = { seed = [1, 2, 3], twice = '{{ seed * 2 }}' }\nrun.repeat_over = 'seed'\nrun.may_fail = 1
        metrics.loss.regex = 'loss {{ number }}'\nmetrics.late = { regex = 'loss (3)', optional = true }";
    let project = running(script, rest);
    project.run().exits(0).reports("attempt 2 does not count (run.may_fail): seed=2: expected");
    assert_eq!(samples(&project, "loss"), json!([[1., 3.]]));
    let attempts = &project.each("report", "attempts")[0];
    assert_eq!(attempts["each"][2]["params"], json!({ "seed": 3, "twice": 6 }));
    assert_eq!(attempts["sampled"], json!({ "late": [3] }));
    assert_eq!(resumed(&project, "", 0), "");
    assert_eq!(resumed(&project, "-p seed=1,2,3,4", 1), "4");
    assert_eq!(resumed(&project, "-p seed=2", 1), "2");
}

#[test]
fn an_excused_attempt_does_not_excuse_the_others_from_agreeing() {
    let rest = format!("{SEEDS}run.may_fail = 1\nagree = [{{ across = 'rate', regex = '(.+)' }}]");
    running("echo {{ seed }}; test {{ rate }} != {{ seed }}", &rest)
        .xrun("m.toml --strict")
        .exits(0);
    running("echo {{ rate }}; test {{ rate }} != {{ seed }}", &rest).run().fails_with("disagree");
}

#[test]
fn the_report_of_a_live_run_tells_running_from_waiting_and_has_the_latest_values() {
    let script =
        "echo loss 9; printf 'norm nan\\nloss 0.{{ seed }}\\nloss 1'; test {{ rate }}{{ seed }} != 12 || { touch at
        while test -e at; do sleep 0.05; done; }";
    let metrics =
        "metrics = { loss.regex = 'loss {{ number }}', norm.regex = 'norm {{ number }}' }";
    let project = running(script, &format!("{SEEDS}{metrics}\nrun.may_fail = 2"));
    let xrun = project.start_until("m.toml -j 1", "at");
    crate::project::wait_until(|| samples(&project, "loss")[0] == json!([0.2]));
    assert_eq!(project.each("report", "status"), ["running", "waiting"]);
    project
        .xrun("report")
        .reports("running attempt 2, seed=2; loss 0.2; norm: NaN is not finite")
        .reports("1 running, 1 waiting");
    assert_eq!(project.xrun("report --format tidy").stdout.lines().count(), 1);
    std::fs::remove_file(project.path("at")).unwrap();
    crate::project::end(xrun).exits(1);
}

#[test]
fn under_random_kills_and_edits_the_resumed_report_equals_a_fresh_one() {
    // The program kills xrun when `fuse` has burnt down.
    let program = "test -e fuse && n=$(cat fuse) && echo $((n - 1)) > fuse && test $n = 0 && kill -9 $PPID && exit
        echo a $(($1 * $2 + $(cat data))) b $3; echo $1$2 > out";
    for seed in 0..4 {
        let (mut random, project) = (fastrand::Rng::with_seed(seed), Project::new());
        project.write_program("bench", program);
        let mut choices = [0; 7];
        for _ in 0..6 {
            choices[random.usize(..7)] = random.usize(..3);
            choices[random.usize(..7)] = random.usize(..3);
            let [rates, seeds, repeat, data, word, checks, over] = choices;
            let over = ["repeat_over = 'seed'", "repeat_over = 'rate'", ""][over];
            project.write("data", data.to_string());
            let checks = [
                "",
                "metrics.b.regex = 'b {{ number }}'\nexpect = [{ text = 'a 3', count = 0 }]",
                "metrics.c = { regex = '{{ number }}', file = 'out' }",
            ][checks];
            let (rates, seeds) =
                (["[1]", "[2, 1]", "[1, 3]"][rates], ["[1, 2]", "[2, 3, 1]", "[3]"][seeds]);
            project.write("m.toml", format!(
                "params = {{ rate = {rates}, seed = {seeds} }}\nmetrics.a.regex = 'a {{{{ number }}}}'\n{checks}
                [run]\ncommand = './bench'\nargs = ['{{{{ rate }}}}', '{{{{ seed }}}}', '{word}']
                {over}\nrepeat = {}\ninputs = ['data']", 1 + repeat % 2
            ));
            project.write("fuse", random.usize(..5).to_string());
            project.xrun("m.toml -j 1 --resume");
            std::fs::remove_file(project.path("fuse")).unwrap();
            let report = |options: &str| {
                Value::from_iter(project.cases(&format!("m.toml -j 1 {options}")).iter().map(
                    |case| {
                        let samples = ["a", "b", "c"].map(|name| &case["metrics"][name]["samples"]);
                        json!([
                            case["name"],
                            case["status"],
                            case["reasons"],
                            case["notes"],
                            samples
                        ])
                    },
                ))
            };
            assert_eq!(report("--resume"), report("--reports fresh"), "seed {seed}");
        }
    }
}

#[test]
fn a_log_names_the_attempts_of_a_slow_case_and_a_glob_that_watches_nothing() {
    let run = running("sleep 1", "run.repeat = 2\nrun.inputs = ['scr/*.py']").run().exits(0);
    run.says("running m (attempt 2 of 2)").reports("run.inputs: no file matches scr/*.py");
}

#[test]
fn a_result_of_the_first_release_is_kept_until_a_file_that_it_did_not_watch_changes() {
    let project = running("echo ran >> log", "run.env.F = 'in'").and("in", "a");
    let run = project.xrun("m.toml --format json").json()["run"].as_str().unwrap().to_owned();
    std::fs::remove_dir_all(project.path(&format!("reports/runs/{run}/attempts"))).unwrap();
    let path = format!("reports/runs/{run}/1-m/result.json");
    let mut result = project.read_json(&path);
    result.as_object_mut().unwrap().remove("attempts").unwrap();
    let files = result["inputs"]["files"].as_object_mut().unwrap();
    files.remove(project.path("in").to_str().unwrap()).unwrap();
    project.write(&path, result.to_string());
    assert_eq!([resumed(&project, "", 0), resumed(&project, "", 0)], ["", ""]);
    project.write("in", "b");
    assert_eq!(resumed(&project, "", 0), "ran");
}
