//! `[files]`.

use std::path::{Component, Path, PathBuf};

use super::service::Service;
use crate::manifest::tree::{Content, Fields, FromNode};
use crate::manifest::{Result, Template};

/// What xrun keeps in an attempt's folder, besides the logs of services.
const OWN_FILES: [&str; 3] = ["stdout", "stderr", "pow.txt"];

pub struct FileTemplate {
    /// From the attempt's folder, which it does not leave.
    pub path: PathBuf,
    pub content: Template,
}

pub(super) fn read_all(manifest: &Fields, services: &[Service]) -> Result<Vec<FileTemplate>> {
    let logs = services.iter().map(Service::log_name);
    let taken = Vec::from_iter(OWN_FILES.map(String::from).into_iter().chain(logs));
    let mut files = Vec::<FileTemplate>::new();
    for (name, node) in manifest.entries("files")? {
        if matches!(node.content, Content::Table(_)) {
            let help = r#"put a name that has a dot in quotes: "server.toml" = '…'"#;
            return Err(node.mismatch("the text of a file").help(help));
        }
        let refusal = |problem: &str, help: &str| {
            node.key_place.error(format!("the name `{name}` {problem}")).help(help)
        };
        let path = path_in_folder(name).map_err(|(problem, help)| refusal(problem, help))?;
        if let Some(own) = taken.iter().find(|own| path.starts_with(own)) {
            let problem = format!("collides with `{own}`, which xrun writes itself");
            return Err(refusal(&problem, "choose another"));
        }
        let mut earlier = files.iter().map(|file| &file.path);
        if let Some(other) = earlier.find(|it| it.starts_with(&path) || path.starts_with(it)) {
            return Err(refusal(&format!("collides with `{}`", other.display()), "rename one"));
        }
        files.push(FileTemplate { path, content: Template::from_node(node, manifest.names)? });
    }
    Ok(files)
}

/// The error is the problem and its fix.
fn path_in_folder(name: &str) -> Result<PathBuf, (&'static str, &'static str)> {
    let parts = Path::new(name).components().filter(|part| *part != Component::CurDir);
    let path = PathBuf::from_iter(parts);
    if name.contains("{{") {
        Err(("cannot be a template", "write a plain name; the file is put in {{ dir }}"))
    } else if !path.components().all(|part| matches!(part, Component::Normal(_))) {
        Err(("leaves the attempt's folder", "write a path within {{ dir }}, without `..`"))
    } else if path.as_os_str().is_empty() || name.ends_with('/') || name.contains('\0') {
        Err(("is not that of a file", r#"write one such as "conf/server.toml""#))
    } else {
        Ok(path)
    }
}
