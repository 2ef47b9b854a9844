//! Services beside the other parts of a manifest.

use super::{IDLE, service};
use crate::project::Project;

#[test]
fn the_time_that_a_service_takes_is_not_the_programs() {
    let script = format!("trap 'sleep 1.5; exit' TERM; sleep 4; echo up; {IDLE}");
    let rest = "metrics.wall_time.max = 4\n".to_owned() + &service("db", &script, "ready = 'up'");
    Project::running("true", &rest).and_run("timeout = '4s'").run().exits(0);
}

#[test]
#[cfg(target_os = "linux")]
fn a_service_has_the_cases_gpus_and_its_own_environment() {
    let script = format!("echo \"<$CUDA_VISIBLE_DEVICES $OWN $OTHER>\"; {IDLE}");
    let db = service("db", &script, "ready = '>'\nenv.OWN = 'own'");
    let project =
        Project::running("true", &format!("needs.gpus = 1\n{db}")).and_run("env.OTHER = 1");
    crate::gpus::on_two_gpus(&project, "m.toml -v").says("m db | <GPU-0 own >\n");
}

#[test]
fn only_the_program_is_launched_as_ranks() {
    let db = service("db", &format!("echo up; {IDLE}"), "ready = 'up'");
    let project = Project::with(&format!("launch.ranks = 2\nrun.command = 'true'\n{db}"));
    project.write_program("start", r#"test "$1" = --version || echo "with $*" >> launched"#);
    project.write("xrun.toml", "launcher = './start'");
    project.run().exits(0);
    assert_eq!(project.read("launched"), "with -n 2 true\n");
}

#[test]
fn a_search_finds_the_limit_of_a_service() {
    for (too_large, until) in [
        ("echo out of memory; exit 1", "out of memory"),
        ("kill -KILL $$", "SIGKILL"),
        ("echo out of memory; touch {{ dir }}/refuse", "out of memory"),
    ] {
        let script = format!("test {{{{ n }}}} -le 5 || {{ {too_large}; }}; echo up; {IDLE}");
        let search = format!("search = {{ param = 'n', to = 64, until = '{until}' }}\n");
        let rest = search + &service("db", &script, "ready = 'up'");
        let project = Project::running("test ! -e {{ dir }}/refuse", &rest);
        assert_eq!(project.each("m.toml", "search")[0]["largest"], 5, "{too_large}");
        // That is in the path of the log, and is no cause.
        project.edit("m.toml", &format!("until = '{until}'"), "until = 'db.log'");
        project.run().fails_with("n=8: the search ends here");
    }
}

#[test]
fn a_search_may_reach_its_program_through_a_file_but_may_not_choose_a_services_app() {
    let search = "search = { param = 'n', to = 64, until = 'got 1' }\nfiles.n = '{{ n }}'\n";
    let project = Project::running("test $(cat {{ dir }}/n) -le 11", search);
    assert_eq!(project.each("m.toml", "search")[0]["largest"], 11);
    Project::running("true", &format!("{search}services.db.app = 'db-{{{{ n }}}}'"))
        .run()
        .refuses("the apps of [services] cannot depend on `n`");
}

#[test]
fn a_service_that_a_later_setup_replaced_fails_its_case() {
    let project = Project::running(
        "true",
        "params.n = [1, 2]
         setup = { command = 'cp', args = ['db-{{ n }}', 'db'] }
         services.db = { command = './db', ready = 'up' }",
    );
    project.write_program("db-1", &format!("echo up 1; {IDLE}"));
    project.write_program("db-2", &format!("echo up 2; {IDLE}"));
    project.run().fails_with("FAILED m[n=1]\n  a later [setup] replaced db").reports("1 passed");
}

#[test]
#[cfg(target_os = "linux")]
fn a_job_asks_for_the_time_that_its_services_its_pauses_and_its_preparation_may_take() {
    let project = Project::with(
        "run = { command = 'true', timeout = '1m', repeat = 2 }
         services.db = { command = 'db', ready = 'up', ready_timeout = '9m 58s' }",
    );
    project.write("xrun.toml", "[site.lab]");
    project.write_program("bin/sinfo", "echo 'all*|infinite|(null)|1|8'");
    project.xrun_on_path("list m.toml --on lab", "bin").reports("--time=24\n");
    let between = "repeat = 2, pause = '2m', prepare = { command = 'sync', timeout = '3m' }";
    project.edit("m.toml", "repeat = 2", between);
    project.xrun_on_path("list m.toml --on lab", "bin").reports("--time=34\n");
}

#[test]
fn a_run_that_was_stored_without_the_field_for_services_still_opens() {
    let project = Project::running("true", "");
    let run = project.xrun("m.toml --format json").json()["run"].as_str().unwrap().to_owned();
    for file in ["plan.json", "1-m/result.json"] {
        project.edit(&format!("reports/runs/{run}/{file}"), "\"services\"", "\"unknown\"");
    }
    assert_eq!(project.each("report", "status"), ["passed"]);
    project.xrun("m.toml --resume").exits(0).says("1 kept");
}
