//! A run at a site gives what a run here gives.

use serde_json::{Value, json};

use super::{at_site, command, jobs, submit};
use crate::project::{Run, compile, sh, stdout_of, value};

#[test]
#[ignore = "needs Slurm"]
fn a_site_gives_the_same_report_as_this_machine() {
    let manifest = sh(
        "echo score {{ n * 10 }}; test {{ n }} != 3 || { echo broken >&2; exit 4; }",
        "params.n = [1, 2, 3]\nmetrics.score.regex = 'score {{ number }}'",
    );
    let project = at_site("", &(manifest + "repeat = 2\nwarmup = 1"));
    let there = submit(&project, "m.toml").fails_with("rerun: xrun m.toml -p n=3 --on lab");
    assert_eq!(project.xrun("report").stdout, there.stdout);
    let without_paths = |run: Run| {
        let lines =
            run.stdout.lines().filter(|line| !line.contains("logs:") && !line.contains("rerun:"));
        Vec::from_iter(lines.map(str::to_owned))
    };
    let stored = project.xrun("report --format json").json();
    assert_eq!(without_paths(there), without_paths(project.run()));
    assert_eq!(stored["machine"], project.xrun("m.toml --format json").json()["machine"]);
    let case = &stored["cases"][1];
    assert_eq!(case["metrics"]["score"]["samples"], json!([20.0, 20.0]));
    assert_eq!(
        case["job"],
        json!({ "site": "lab", "id": jobs(&project, "all")[1], "node": "main" })
    );
}

#[test]
#[ignore = "needs Slurm"]
fn golden_files_agreement_and_further_measurements_work_across_jobs() {
    let project = at_site(
        "",
        &sh(
            "echo loss $(cat loss-{{ way }}); echo time $(cat time)",
            "params.way = ['a', 'b']\nneeds.exclusive = false\ngolden.keep = 'loss'
             agree = { across = 'way', regex = 'loss (.*)' }
             metrics.time = { regex = 'time {{ number }}', better = 'lower' }",
        ),
    );
    ["loss-a", "loss-b", "time"].iter().for_each(|file| project.write(file, "1"));
    submit(&project, "m.toml --bless").exits(0).says("blessed 2 golden files and 2 baselines");
    project.write("loss-b", "2");
    project.write("time", "5");
    let cases = submit(&project, "m.toml --format json").exits(1).cases();
    assert_eq!(cases[0]["metrics"]["time"]["samples"], json!([5.0, 5.0, 5.0, 5.0]));
    assert_eq!(cases[0]["metrics"]["time"]["regressed"], true);
    assert!(cases[0]["reasons"].to_string().contains("the values are under m[way=b]"));
    assert!(cases[1]["reasons"].to_string().contains("way=b.txt"), "{}", cases[1]);
}

/// The node alone has a stand-in for NVIDIA's library.
#[test]
#[ignore = "needs Slurm"]
fn the_sites_gpus_choose_the_profile_and_baselines_are_the_nodes() {
    let manifest = sh(
        "echo 7 on $CUDA_VISIBLE_DEVICES",
        "needs = { gpus = 1, otherwise = 'cpu' }\nprofile.cpu.needs = { gpus = 0, exclusive = false }
         metrics.speed = { regex = '{{ number }} on', better = 'higher' }",
    );
    let project =
        at_site("partition = 'gpu'\nsetup = 'export LD_LIBRARY_PATH=$PWD/lib'", &manifest);
    submit(&project, "m.toml").fails_with("its node has no NVIDIA GPU");
    project.write("lib/nvml.rs", include_str!("../../../fixtures/nvml.rs"));
    compile(project.path("lib/nvml.rs"), "cdylib", &project.path("lib/libnvidia-ml.so.1"));

    let run = submit(&project, "m.toml --bless --format json").exits(0).json();
    let machine = run["machine"]["name"].as_str().unwrap();
    assert!(machine.starts_with("test-card_"), "{machine}");
    assert_eq!(stdout_of(&run["cases"][0]), "7 on 0\n");
    assert_eq!(std::fs::read_dir(project.path("reports/baselines")).unwrap().count(), 1);
    assert!(project.has(&format!("reports/baselines/{machine}/m.toml")));
    let judged = submit(&project, "m.toml --strict --format json").exits(0).cases();
    assert_eq!(judged[0]["metrics"]["speed"]["baseline"], 7.0);

    project.edit("xrun.toml", "'gpu'", "'main'");
    submit(&project, "m.toml")
        .exits(0)
        .says("no GPU found at site lab: running profile cpu")
        .reports("no baseline");
}

#[test]
#[ignore = "needs Slurm"]
fn needs_and_setups_are_for_a_node_after_the_sites_set_up_lines() {
    let project = at_site(
        "setup = ['export PATH=$PWD/module:$PATH', 'export GREETING=hello']",
        "params.tool = ['compile', 'absent']\nparams.n = [1, 2]
         needs = { programs = '{{ tool }}', otherwise = 'plain' }\nprofile.plain.needs.programs = []
         setup.command = 'compile'\nrun = { command = 'cat', args = ['built'] }",
    );
    project.write_program("module/compile", "echo $GREETING $SLURMD_NODENAME >> built");
    let run = submit(&project, "m.toml -k n=1 --format json").exits(0);
    assert_eq!(run.each("profile"), [Value::Null, json!("plain")]);
    assert_eq!(run.outputs(), ["hello main\n"; 2]);
    project.write_program("module/compile", "echo no compiler >&2; exit 1");
    submit(&project, "m.toml -k n=1").fails_with("[setup] failed").reports("no compiler");
}

#[test]
#[ignore = "needs Slurm"]
fn an_app_is_found_on_the_login_node_and_run_in_the_job() {
    let project = at_site("setup = 'PATH=/usr/bin:/bin'", "run.app = 'my-app'");
    project.write_program("bin/my-app", "echo on $SLURMD_NODENAME");
    let path = format!("{}:/usr/bin:/bin", project.path("bin").display());
    Run::of(command(&project, "m.toml -v").env("PATH", path)).exits(0).says("m | on main");
}

#[test]
#[ignore = "needs Slurm"]
fn a_case_is_submitted_when_those_it_runs_after_have_passed() {
    let project =
        at_site("", &sh("cat {{ after.train }}/model", "after = 'train.toml'\nparams.n = [1, 2]"));
    project.write(
        "train.toml",
        sh("test {{ n }} = 2 && echo weights > {{ dir }}/model", "params.n = [1, 2]"),
    );
    let cases = submit(&project, "m.toml --format json").exits(1).cases();
    let statuses = Vec::from_iter(cases.iter().map(|case| case["status"].as_str().unwrap()));
    assert_eq!(statuses, ["failed", "passed", "skipped", "passed"]);
    assert_eq!(stdout_of(&cases[3]), "weights\n");
    assert_eq!(jobs(&project, "all").len(), 3);
}

#[test]
#[ignore = "needs Slurm"]
fn names_paths_and_params_stay_text() {
    let project = at_site("", "");
    let text = "$(touch x) '\"\n#SBATCH --hold|%j";
    let manifest = format!(
        "params.text = [{text:?}, 'b']\nrun = {{ command = 'echo', args = ['{{{{ text }}}}'] }}"
    );
    project.write("a|b $(touch x) %j.toml", manifest);
    let run =
        submit(&project, r#"'a|b $(touch x) %j.toml' --reports "100%j's `touch x`" --format json"#);
    assert_eq!(stdout_of(&run.exits(0).cases()[0]), format!("{text}\n"));
    assert!(!project.has("x"));
}

#[test]
#[ignore = "needs Slurm"]
fn a_job_writes_its_files_and_starts_and_stops_its_services_with_a_port_of_its_node() {
    let project = at_site(
        "",
        r#"files."conf/port" = '{{ port.web }}'
           services.web = { command = 'sh', ready = '^on \d+$', args = [
             '-c', 'trap "echo bye; exit" TERM; echo on $(cat $0); sleep 600 & wait', '{{ dir }}/conf/port'] }
           run = { command = 'grep', args = ['-x', 'on {{ port.web }}', '{{ dir }}/web.log'], timeout = '1m' }
           expect = { text = 'bye', file = '{{ dir }}/web.log' }"#,
    );
    submit(&project, "m.toml").exits(0);
}

#[test]
#[ignore = "needs Slurm"]
fn compared_cases_are_measured_but_their_gate_is_reported_missing() {
    let rest = "params.v = [10, 20]\nmetrics.t.regex = 't={{ number }}'\n\
                compare = [{ across = 'v', to = 10, metric = 'wall_time' }]";
    let project = at_site("", &sh("echo t={{ v }}", rest));
    submit(&project, "list m.toml").exits(0).says("[[compare]] has no effect with --on");
    let cases = submit(&project, "m.toml --format json").exits(0).cases();
    assert_eq!(value(&cases[1], "t"), Some(20.0));
    assert_eq!([0, 1].map(|case| cases[case]["gaps"].to_string()), ["[]", r#"["not-compared"]"#]);
    assert!(!submit(&project, "list m.toml --resume").reports("keep").stdout.contains("in turns"));
    let strict = submit(&project, "m.toml --resume --strict").fails_with("FAILED m[v=20]");
    strict.reports("not compared: with v=10, the jobs of --on cannot take turns");
}
