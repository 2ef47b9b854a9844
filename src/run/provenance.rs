//! What was run: the revision of the project, and the xrun command.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::output::warn;
use crate::paths::quoted;
use crate::record::Revision;
use crate::revision;

/// A run goes on without it if git refuses the checkout.
pub fn revision(root: &Path) -> Option<Revision> {
    let unrecorded = |error| warn(format_args!("the commit is not recorded: {error}"));
    revision::current(root).map_err(unrecorded).ok()?
}

/// The command as it could be typed in `root` on any machine.
pub fn command(root: &Path) -> String {
    let arguments =
        std::env::args_os().skip(1).map(|argument| portable(&argument.to_string_lossy(), root));
    let arguments = Vec::from_iter(arguments);
    let mut words = vec!["xrun".to_owned()];
    let is_manifest = |word: &String| word.ends_with(".toml");
    let are_siblings = |a: &String, b: &String| {
        is_manifest(a) && is_manifest(b) && Path::new(a).parent() == Path::new(b).parent()
    };
    for group in arguments.chunk_by(are_siblings) {
        let is_whole =
            |folder: &&Path| group.len() > 1 && is_whole_folder(&root.join(folder), group);
        match Path::new(&group[0]).parent().filter(is_whole) {
            Some(folder) if folder.as_os_str().is_empty() => words.push("*.toml".to_owned()),
            Some(folder) => words.push(format!("{}/*.toml", quoted(&folder.to_string_lossy()))),
            None => words.extend(group.iter().map(|word| quoted(word).into_owned())),
        }
    }
    words.join(" ")
}

/// A path is given from the root; of one outside it, only the last name is kept.
fn portable(argument: &str, root: &Path) -> String {
    if let Some((option, value)) = argument.split_once('=').filter(|(it, _)| !it.contains('/')) {
        let value = if value.starts_with('/') { &portable(value, root) } else { value };
        return format!("{option}={value}");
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
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let names =
        entries.map(|it| it.file_name()).filter(|it| it.to_string_lossy().ends_with(".toml"));
    let given = paths.iter().filter_map(|path| Some(Path::new(path).file_name()?.to_owned()));
    names.collect::<HashSet<_>>() == given.collect()
}
