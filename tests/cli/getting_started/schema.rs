//! `xrun schema` and `xrun completions`.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::project::Project;

/// Every place that the schema describes, as a dotted key. Names of the user's choosing are `x`.
/// Of alternatives, the last is followed.
fn places(key: String, node: &Value) -> Vec<(String, &Value)> {
    let node = node["anyOf"].as_array().and_then(|all| all.last()).unwrap_or(node);
    let mut all = vec![(key.clone(), node)];
    for (name, node) in node["properties"].as_object().into_iter().flatten() {
        assert!(node["description"].is_string(), "{key}{name}");
        all.extend(places(format!("{key}{name}."), node));
    }
    let named = &node["additionalProperties"];
    if named.is_object() && !key.ends_with("env.") {
        all.extend(places(format!("{key}x."), named));
    }
    all
}

/// What the reader says of a manifest that is valid but for this key and value.
fn complaint(key: &str, value: &str) -> String {
    let valid = "params.p = 1\nrun.command = 'true'\nmetrics.x.regex = '(1)'\nexpect.text = '1'\n\
                 agree.across = 'p'\nagree.regex = '(1)'\nservices.x.command = 'true'";
    Project::with(&format!("{valid}\n{key} = {value}")).xrun("list m.toml").exits(2).stderr
}

#[test]
fn the_schema_and_the_reader_know_the_same_keys() {
    let schema = Project::new().xrun("schema").exits(0).json();
    let mut tables = 0;
    for (key, node) in places(String::new(), &schema) {
        let Some(properties) = node["properties"].as_object() else { continue };
        // No key is near this one, so the error lists them all.
        let error = complaint(&format!("{key}0000"), "1");
        let known = error.split_once("the choices are ").expect(&error).1.trim().split(", ");
        let described = properties.keys().map(String::as_str);
        assert_eq!(BTreeSet::from_iter(described), BTreeSet::from_iter(known), "in {key}");
        assert_eq!(node["additionalProperties"], false, "in {key}");
        tables += 1;
    }
    assert!(tables >= 18, "{tables}");
}

#[test]
fn the_schema_offers_the_words_that_the_reader_takes() {
    let schema = Project::new().xrun("schema").json();
    let mut choices = 0;
    for (key, node) in places(String::new(), &schema) {
        let Some(words) = node["enum"].as_array() else { continue };
        let error = complaint(key.trim_end_matches('.'), "'0000'");
        let expected = error.lines().next().unwrap().split('"').skip(1).step_by(2);
        let expected = Vec::from_iter(expected.filter(|word| *word != "0000"));
        let offered = words.iter().map(|word| word.as_str().unwrap());
        assert_eq!(BTreeSet::from_iter(offered), BTreeSet::from_iter(expected), "{error}");
        choices += 1;
    }
    assert!(choices >= 16, "{choices}");
}

#[test]
fn the_docs_name_every_key() {
    let schema = Project::new().xrun("schema").json();
    for (key, _) in places(String::new(), &schema) {
        let Some(name) = key.rsplit('.').nth(1).filter(|name| *name != "x") else { continue };
        let page = match &key {
            key if key.contains(".container.") => include_str!("../../../docs/containers.md"),
            key if key.contains("metrics.x.") => include_str!("../../../docs/metrics.md"),
            key if key.contains("plot") => include_str!("../../../docs/plots.md"),
            key if key.contains("sample.") => include_str!("../../../docs/sweeps.md"),
            key if key.contains("table.") => include_str!("../../../docs/tables.md"),
            _ => include_str!("../../../docs/manifests.md"),
        };
        let code = page.split('`').skip(1).step_by(2);
        let mut words = code.flat_map(|code| code.split(|c: char| !c.is_alphabetic() && c != '_'));
        assert!(words.any(|word| word == name), "{key}");
    }
}

#[test]
fn completions_are_written_for_each_shell() {
    let project = Project::new();
    for (shell, hook) in
        [("bash", "complete -F _xrun"), ("zsh", "#compdef xrun"), ("fish", "complete -c xrun")]
    {
        project.xrun(&format!("completions {shell}")).exits(0).reports(hook).reports("bless");
    }
    project.xrun("completions cmd").refuses("bash");
}

#[test]
#[ignore = "needs bash"]
fn bash_completes_commands_and_options() {
    let project = Project::new();
    project.write("xrun.bash", project.xrun("completions bash").stdout);
    let script = r#". ./xrun.bash; COMP_CWORD=1
        for word in doc --ble; do COMP_WORDS=(xrun $word); _xrun xrun $word xrun; echo "${COMPREPLY[@]}"; done"#;
    let mut bash = std::process::Command::new("bash");
    let run = crate::project::Run::of(bash.args(["-c", script]).current_dir(project.path("")));
    assert_eq!(run.exits(0).stdout, "doctor\n--bless\n");
}
