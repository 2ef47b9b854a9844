//! Reading a manifest together with the files and presets that it extends.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::Node;
use super::fields::{Fields, FromNode};
use crate::manifest::discover::NOT_A_MANIFEST;
use crate::manifest::error::SourceFile;
use crate::manifest::presets::Preset;
use crate::manifest::{Error, Result, keys, presets};
use crate::paths::shown;

const MAX_BYTES: u64 = 1 << 20;
const MAX_DEPTH: usize = 16;

/// The merged tree of the manifest at `path`, which is canonical, and the files and presets that
/// it is made of.
pub fn read(path: &Path) -> Result<(Node, Vec<PathBuf>, Vec<&'static Preset>)> {
    let mut reader = Reader::default();
    let own = reader.read_with_parents(path)?;
    let place = own.place.clone();
    let merged = reader.parents.into_iter().rev().fold(own, |over, mut under| {
        under.merge(over);
        under
    });
    Ok((
        Node { place, ..merged },
        reader.seen.into_iter().chain([path.to_owned()]).collect(),
        reader.presets,
    ))
}

#[derive(Default)]
struct Reader {
    /// The files being read, each extended by the one before.
    chain: Vec<PathBuf>,
    /// A file that is reached along two ways counts once, where it is first reached.
    seen: HashSet<PathBuf>,
    presets: Vec<&'static Preset>,
    parents: Vec<Node>,
}

impl Reader {
    fn read_with_parents(&mut self, path: &Path) -> Result<Node> {
        let mut node = read_file(path)?;
        let may_be_foreign = self.chain.is_empty()
            && !node.table()?.keys().any(|key| key == "run" || key == "extends");
        Fields::open(&node, &[], keys::MANIFEST)
            .map_err(|error| if may_be_foreign { error.help(NOT_A_MANIFEST) } else { error })?;
        self.chain.push(path.to_owned());
        for parent in node.remove("extends").iter().flat_map(Node::items) {
            let name = String::from_node(parent, &[])?;
            if name.starts_with(presets::PREFIX) {
                self.read_preset(presets::find(&name).map_err(|error| error.at(&parent.place))?)?;
                continue;
            }
            let path = self.locate(path, parent).map_err(|error| match presets::find(&name) {
                Ok(_) => error.help(format!(r#"for the preset, write "xrun:{name}""#)),
                Err(_) => error,
            })?;
            if self.seen.insert(path.clone()) {
                let parent = self.read_with_parents(&path)?;
                self.parents.push(parent);
            }
        }
        self.chain.pop();
        Ok(node)
    }

    fn read_preset(&mut self, preset: &'static Preset) -> Result<()> {
        if self.presets.iter().all(|seen| seen.name != preset.name) {
            self.presets.push(preset);
            let name = format!("{}{}", presets::PREFIX, preset.name);
            self.parents.push(Node::parse_document(SourceFile { name, text: preset.text.into() })?);
        }
        Ok(())
    }

    fn locate(&self, child: &Path, entry: &Node) -> Result<PathBuf> {
        let (_, parent) =
            named_file(child, entry, "`extends` is relative to the file that says it")?;
        if let Some(cycle) = cycle(&self.chain, &parent) {
            let help = "move what they share to a file of its own";
            return entry.place.refuse(format!("`extends` forms a cycle: {cycle}"), help);
        } else if self.chain.len() > MAX_DEPTH {
            let problem = format!("`extends` is past the limit of {MAX_DEPTH} files deep");
            return Err(entry.place.error(problem));
        }
        Ok(parent)
    }
}

/// The file that `entry` names from `manifest`: as it is written, and canonical.
pub fn named_file(manifest: &Path, entry: &Node, help: &str) -> Result<(PathBuf, PathBuf)> {
    let written = manifest.with_file_name(String::from_node(entry, &[])?);
    match written.canonicalize() {
        Ok(path) if path.is_file() => Ok((written, path)),
        _ => entry.place.refuse(format!("there is no file {}", shown(&written)), help),
    }
}

/// The way from `next` back to itself, if it is in the chain of files already.
pub fn cycle(chain: &[PathBuf], next: &PathBuf) -> Option<String> {
    let start = chain.iter().position(|path| path == next)?;
    Some(Vec::from_iter(chain[start..].iter().chain([next]).map(|path| shown(path))).join(" → "))
}

pub fn read_file(path: &Path) -> Result<Node> {
    let name = shown(path);
    let unreadable = |error: io::Error| Error::new(format!("cannot read {name}: {error}"));
    let mut bytes = Vec::new();
    let file = File::open(path).map_err(unreadable)?;
    file.take(MAX_BYTES + 1).read_to_end(&mut bytes).map_err(unreadable)?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(Error::new(format!("{name} is past the limit of 1 MiB for a manifest")));
    }
    let text = String::from_utf8(bytes)
        .map_err(|_| Error::new(format!("{name} is not UTF-8 text")).help("save it as UTF-8"))?;
    // Else the lines of a script or a pattern in a multi-line string would end in `\r`.
    Node::parse_document(SourceFile { name, text: text.replace("\r\n", "\n") })
}
