//! xrun commands for reports to show: the one that was run, and one to run a case again.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::check::{CaseRecord, Trial};
use crate::cli::RunOptions;
use crate::paths::{quoted, shown};
use crate::plan::Case;

/// The command as it could be typed in `root` on any machine.
pub fn of_this_run(root: &Path) -> String {
    let arguments =
        std::env::args_os().skip(1).map(|argument| portable(&argument.to_string_lossy(), root));
    let arguments = Vec::from_iter(arguments);
    let mut words = vec!["xrun".to_owned()];
    let is_manifest = |word: &String| word.ends_with(".toml");
    let are_siblings = |a: &String, b: &String| {
        is_manifest(a) && is_manifest(b) && Path::new(a).parent() == Path::new(b).parent()
    };
    for group in arguments.chunk_by(are_siblings) {
        match Path::new(&group[0])
            .parent()
            .filter(|folder| group.len() > 1 && is_whole_folder(&root.join(folder), group))
        {
            Some(folder) if folder.as_os_str().is_empty() => words.push("*.toml".to_owned()),
            Some(folder) => words.push(format!("{}/*.toml", quoted(&folder.to_string_lossy()))),
            None => words.extend(group.iter().map(|word| quoted(word).into_owned())),
        }
    }
    words.join(" ")
}

/// A path is given from the root; of one outside it, only the last name is kept.
fn portable(argument: &str, root: &Path) -> String {
    if let Some((option, value)) =
        argument.split_once('=').filter(|(option, _)| !option.contains('/'))
    {
        return format!(
            "{option}={}",
            if value.starts_with('/') { portable(value, root) } else { value.to_owned() }
        );
    }
    let path = Path::new(argument);
    let is_path = argument.contains('/') || argument.ends_with(".toml");
    let whole = path.canonicalize().ok().filter(|_| is_path).unwrap_or_else(|| PathBuf::from(path));
    match whole.strip_prefix(root) {
        Ok(below) if below.as_os_str().is_empty() => ".".to_owned(),
        Ok(below) => below.display().to_string(),
        Err(_) if path.is_absolute() => {
            path.file_name().unwrap_or_default().to_string_lossy().into_owned()
        }
        Err(_) => argument.to_owned(),
    }
}

/// Whether the shell made these paths from `*.toml`.
fn is_whole_folder(folder: &Path, paths: &[String]) -> bool {
    let names =
        std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.file_name());
    let present: HashSet<_> =
        names.filter(|name| name.to_string_lossy().ends_with(".toml")).collect();
    present
        == paths.iter().filter_map(|path| Some(Path::new(path).file_name()?.to_owned())).collect()
}

pub fn to_rerun(case: &Case, record: &CaseRecord, options: &RunOptions) -> String {
    let selection = &options.selection;
    let mut words = vec!["xrun".to_owned(), shown(&case.manifest().path)];
    let mut option = |name: &str, value: Option<String>| {
        words.extend(value.into_iter().flat_map(|value| [name.to_owned(), value]))
    };
    option(
        "--profile",
        case.spec()
            .profile
            .clone()
            .filter(|_| case.fallback.is_none() || selection.profile.is_some()),
    );
    for (axis, value) in case.params() {
        // The cases that it must agree with run again too, and so do all its repeats.
        let values = if case.spec().agree.iter().any(|rule| rule.across == axis.name)
            || case.spec().repeat_over.as_deref() == Some(axis.name)
        {
            selection.override_of(axis.name).map(|given| given.values.join(","))
        } else {
            (axis.declared.len() > 1 || axis.is_override(value))
                .then(|| as_argument(&value.written))
        };
        option("-p", values.map(|values| format!("{}={values}", axis.name)));
    }
    if let Some(search) = &record.search {
        let failed = search.points.last().filter(|point| point.status == Trial::Failed);
        option("-p", failed.map(|point| format!("{}={}", search.param, point.value)));
    }
    option("--on", selection.site.clone());
    option("--container", selection.container.as_ref().map(ToString::to_string));
    option("--engine", selection.engine.map(|engine| engine.to_string()));
    option("--repeat", options.repeat.map(|repeat| repeat.to_string()));
    option("--machine", options.machine.clone());
    option("--reports", selection.reports.as_deref().map(shown));
    let flags = [("--no-build", options.no_build), ("--strict", options.strict)];
    words.extend(flags.iter().filter(|(_, is_set)| *is_set).map(|(flag, _)| (*flag).to_owned()));
    Vec::from_iter(words.iter().map(|word| quoted(word))).join(" ")
}

/// The value as `-p` reads it.
fn as_argument(value: &Value) -> String {
    let is_word = |text: &str| {
        text.starts_with(char::is_alphabetic)
            && text.chars().all(|c| c.is_alphanumeric() || "_-./".contains(c))
            && !matches!(text, "true" | "false")
    };
    match value {
        Value::String(text) if is_word(text) => text.clone(),
        Value::Array(_) | Value::Object(_) => toml::Value::try_from(value)
            .map_or_else(|_| value.to_string(), |value| value.to_string()),
        _ => value.to_string(),
    }
}
