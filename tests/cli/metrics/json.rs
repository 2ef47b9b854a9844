//! The key `json`.

use serde_json::json;

use super::{failure, measuring, points, value};

const RUNS: &str = r#"{"host": "a", "runs": [
  {"name": "copy", "scale": "us", "stats": {"time": 5}},
  {"name": "it's", "scale": "ms", "stats": {"time": "0.3"}, "params": {"n": 8, "kind": "b"}}
]}"#;

#[test]
fn json_is_found_as_a_document_as_lines_after_a_prefix_and_as_python_prints_it() {
    for output in [
        "{\n \"a\": 3\n}",
        "[info] go\n{\"a\": 1}\n{\"b\": NaN}\n{\"a\": 2}\ndone",
        "[12:00:01] [7] {rank 0} it's {\"a\": 1} ok\n:::LOG {\"a\": 1}{\"a\": 1}",
        " 50%|█| 1/2 [00:01<00:01, 1.0it/s]{'a': 1.0, 'b': None}\n{'a': '2', 'c': (1, 2), 'd': True}",
        "{'a': np.float64(1.5)}\n{'a': tensor(1.5, device='cuda:0')}",
        "waiting [\n{\"a\": 3}\n",
    ] {
        for path in ["/a", "$.a"] {
            assert_eq!(value(output, &format!("json = '{path}'\ntake = 'sum'")), 3.0, "{output}");
        }
    }
    assert_eq!(value("[1.5, 2]\n[3] done\nrank[4]", "json = '/0'"), 1.5);
}

#[test]
fn a_pointer_does_not_take_the_settings_in_a_log_for_results() {
    let output = "{\"a\": 1}\nINFO {\"a\": 2}\nconfig: {\"a\": 7, \"seed\": 1}";
    assert_eq!(value(output, "json = '/a'"), 2.0);
    measuring(output, "json = '/a'").run().reports("passed over in stdout:3");
    assert_eq!(value(output, "json = '$.a'"), 7.0);
    assert_eq!(value("[1, 2]\nshape [4, 5]", "json = '/0'"), 1.0);
}

#[test]
fn by_and_unit_from_are_keys_of_the_nearest_object_that_has_them() {
    let times = "json = '$.runs[*].stats.time'\nunit = 'ns'\nunit_from = 'scale'";
    for (by, expected) in [
        ("['host', 'name']", "[host=a,name=copy] 5000; [host=a,name=it's] 300000"),
        ("['name', 'params?']", "[name=copy] 5000; [name=it's,params=n=8,kind=b] 300000"),
        ("{ size = 'params.n', id = 'id|name' }", "[size=,id=copy] 5000; [size=8,id=it's] 300000"),
    ] {
        assert_eq!(points(&measuring(RUNS, &format!("{times}\nby = {by}"))), expected);
    }
    let sides = r#"{"read": {"iops": 1, "bw": 2}, "write": {"iops": 3}}"#;
    assert_eq!(
        points(&measuring(sides, "json = '$.*.*'\nby = { side = '@parent', what = '@key' }")),
        "[side=read,what=iops] 1; [side=read,what=bw] 2; [side=write,what=iops] 3"
    );
}

#[test]
fn a_filter_chooses_an_entry_by_its_name_and_a_value_in_it_stays_text() {
    let chosen = r#"json = """$.runs[?@.name == '{{ "it's" }}'].stats.time""""#;
    assert_eq!(value(RUNS, chosen), 0.3);
}

#[test]
fn a_baseline_follows_a_name_wherever_it_moves_and_a_pointer_is_told_to_use_one() {
    let runs = |names: &[&str], time| {
        let entry =
            |name: &&str| json!({ "name": name, "t": if *name == "b\n\"" { time } else { 1 } });
        json!({ "runs": Vec::from_iter(names.iter().map(entry)) }).to_string()
    };
    let named = "json = '$.runs[*].t'\nby = 'name'";
    let project = measuring(runs(&["a", "b\n\""], 200), &format!("{named}\nbetter = 'lower'"));
    project.xrun("m.toml --bless").exits(0);
    project.write("output", runs(&["c", "a", "b\n\""], 900));
    project.run().fails_with("expected 200 within 5%, found 900");
    project.edit("m.toml", named, "json = '/runs/1/t'");
    project.run().reports("/runs/1/t reads 'a' by its place in a list");
}

#[test]
fn json_lines_give_a_curve_and_can_be_chosen_among() {
    let lines = "{\"step\": 1, \"set\": \"val\", \"loss\": 4}\n{\"step\": 2, \"set\": \"train\", \"loss\": 3}";
    assert_eq!(points(&measuring(lines, "json = '$.loss'\nby = 'step'")), "[step=1] 4; [step=2] 3");
    assert_eq!(value(lines, r#"json = "$[?@.set == 'val'].loss""#), 4.0);
    assert_eq!(value(lines, "json = '/loss'\nwhere = 'step * batch < 16'"), 4.0);
}

#[test]
fn a_path_that_misses_shows_what_is_there() {
    for (metric, message) in [
        ("json = '/b'", "no JSON with a value at /b\n  the keys at the top are 'host', 'runs'"),
        ("json = '$.runs[*].time'", "at $.runs[*] are 'name', 'scale', 'stats', 'params'"),
        ("json = '/runs/5/name'", "at /runs is a list of 2, with the keys 'name'"),
        ("json = '$.runs[0].stats'", "its keys are 'time'"),
        ("json = '$..time'\nby = 'nmae'", "has the key 'nmae'; their keys are 'time', 'name'"),
        ("json = '$..time'\nunit = 's'\nunit_from = 'u'", "no 'u' around it"),
        ("json = '$..time'\nwhere = 'name == 1'", "no match meets its `where`"),
    ] {
        failure(RUNS, metric).reports(message);
    }
    failure(&RUNS[..25], "json = '$..time'").reports("some JSON breaks off in stdout:1");
    failure(&RUNS[..100], "json = '$..time'").reports("the JSON breaks off in stdout:3");
}

#[test]
fn a_mistake_in_the_manifest_is_refused_with_its_place() {
    for (metric, message) in [
        ("json = '$.a[*'", "not a valid JSONPath"),
        ("json = 'a.b'", r#""/a/b" or "$.a.b""#),
        (&format!("json = '$[?{}@.a'", "(".repeat(50_000)), "8 brackets at most"),
        ("json = '$.a'\nunit_from = 'u'", "give the metric a `unit`"),
        ("json = '$.a'\nheading = 'h'", "`heading` cannot be used with `json`"),
        ("json = '$.a'\nby = 'batch'", r#"by = { NAME = "batch" }"#),
    ] {
        measuring("", metric).xrun("list m.toml").refuses(message).says("m.toml:");
    }
}

#[test]
fn a_document_is_found_after_a_great_many_brackets() {
    for junk in ["{", "[", "{\"a\":", "{\"a\":(", "[\"", "[\n"] {
        let output = format!("{}\nthe end\n{{\"b\": 1}}", junk.repeat(50_000));
        assert_eq!(value(&output, "json = '$.b'"), 1.0);
    }
}
