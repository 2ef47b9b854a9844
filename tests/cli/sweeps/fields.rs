//! `-p` into a table.

use super::{assert_reruns, echoing};

const WORDS: &str = "{{ net.batch }} {{ net.opt.rev }}";

#[test]
fn a_field_is_set_wherever_the_table_comes_from() {
    for rest in [
        "params.net = { batch = 8, opt.rev = 'v1' }",
        "params.net = [{ batch = 8, opt.rev = 'v1' }, { batch = 9, opt.rev = 'v1' }]",
        "params = { net = '{{ nets.a }}', nets.a = { batch = 8, opt.rev = 'v1' } }",
        "sweep.net = \"[{'batch': 8, 'opt': {'rev': 'v1'}}]\"",
    ] {
        let project = echoing(WORDS, rest);
        assert_eq!(project.outputs("m.toml -p net.batch=1,2"), ["1 v1 \n", "2 v1 \n"], "{rest}");
        assert_eq!(project.outputs("m.toml -p net.opt.rev=v2 -p net.batch=3"), ["3 v2 \n"]);
        assert!(!project.xrun("list m.toml -p net.batch=1").stderr.contains("warning"));
        project.xrun("m.toml -p net.bacth=1").refuses("no field `bacth`");
        assert_reruns(&project, "-p net.batch=1,2");
    }
}

#[test]
fn a_field_is_read_as_a_param_is() {
    let project = echoing(WORDS, "params = { net = { batch = 8, opt.rev = 'v1' }, 'a.b' = 1 }");
    assert_eq!(project.outputs("m.toml -p net.opt.rev=1.10 -p a.b=2"), ["8 1.10 \n"]);
    project.xrun("m.toml -p net.batch.x=1").refuses("-p net.batch.x: 8 is not a table");
    project.xrun("m.toml -p nets.batch=1").refuses("did you mean `net`?");
}
