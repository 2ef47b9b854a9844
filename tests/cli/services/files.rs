use super::{IDLE, service};
use crate::project::Project;

#[test]
fn files_are_written_anew_before_each_attempt_and_before_its_services() {
    let files = r#"params.seed = [1, 2]
        [files]
        "./a b/c.json" = '{"a": {"seed": {{ seed }}}}'
        "only-2" = "{{ 'x' if seed == 2 else none }}"
    "#;
    let reader = service(
        "reader",
        &format!("cat c.json; {IDLE}"),
        "cwd = '{{ dir }}/a b'\nready = 'seed.: {{ seed }}'",
    );
    let project = Project::running(
        "(cd {{ dir }}; cat 'a b/c.json'; echo; find . -name only-2) >> seen",
        &format!("{files}\n{reader}"),
    );
    let project = project.and_run("repeat_over = 'seed'");
    project.run().exits(0);
    assert_eq!(project.read("seen"), "{\"a\": {\"seed\": 1}}\n{\"a\": {\"seed\": 2}}\n./only-2\n");
}

#[test]
fn a_name_that_leaves_the_folder_or_is_taken_is_refused_before_anything_runs() {
    for (entry, problem) in [
        ("'../x' = ''", "leaves the attempt's folder"),
        ("'a/../../x' = ''", "leaves the attempt's folder"),
        ("'/no-such-folder/x' = ''", "leaves the attempt's folder"),
        ("'' = ''", "is not that of a file"),
        ("'.' = ''", "is not that of a file"),
        ("'a/' = ''", "is not that of a file"),
        ("'{{ dir }}/x' = ''", "cannot be a template"),
        ("'./stdout' = ''", "collides with `stdout`"),
        ("'stderr/x' = ''", "collides with `stderr`"),
        ("'pow.txt' = ''", "collides with `pow.txt`"),
        ("'db.log' = ''", "collides with `db.log`"),
        ("'conf/x' = ''", "collides with `conf`"),
        ("'./conf' = ''", "collides with `conf`"),
        ("net.toml = ''", "put a name that has a dot in quotes"),
        ("x = '{{ nope }}'", "unknown name `nope`"),
    ] {
        let rest = format!("services.db.command = 'true'\n[files]\nconf = ''\n{entry}");
        let project = Project::running("true", &rest);
        project.run().refuses(problem).says("m.toml:4");
        assert!(!project.has("reports"));
    }
}

#[test]
fn a_check_passes_on_such_a_file_only_if_the_program_has_written_it() {
    let rest = "files.out = 'ok'\nexpect = { text = 'ok', file = '{{ dir }}/./out' }";
    Project::running("true", rest).run().fails_with("is still as [files] made it");
    Project::running("printf ok > {{ dir }}/out", rest).run().exits(0);
}

#[test]
fn resume_runs_a_case_again_when_a_file_a_service_or_what_that_names_has_changed() {
    let project = Project::running(
        "true",
        "files.conf = 'threads 1'
         services.db = { command = './db', args = ['--data=rows.txt'], ready = 'up' }",
    );
    project.write_program("db", &format!("echo up; {IDLE}"));
    project.write("rows.txt", "1");
    project.run().exits(0);
    let changes: [&dyn Fn(); 4] = [
        &|| project.edit("m.toml", "threads 1", "threads 2"),
        &|| project.edit("m.toml", "ready = 'up'", "ready = 'u'"),
        &|| project.write("rows.txt", "2"),
        &|| project.write_program("db", &format!("echo up again; {IDLE}")),
    ];
    for change in changes {
        project.xrun("m.toml --resume").exits(0).says("nothing left to do");
        change();
        project.xrun("m.toml --resume").exits(0).says("there was no result to keep");
    }
}
