//! Paths and command lines as people read them, and file names made from arbitrary text.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

const LONGEST_FILE_NAME: usize = 100;

/// The path from the current folder, if it lies below that.
pub fn shown(path: &Path) -> String {
    static HERE: LazyLock<PathBuf> = LazyLock::new(|| std::env::current_dir().unwrap_or_default());
    match path.strip_prefix(&*HERE) {
        Ok(below) if below.as_os_str().is_empty() => ".".to_owned(),
        Ok(below) => below.display().to_string(),
        Err(_) => path.display().to_string(),
    }
}

/// Manifests in different folders may reach one file along different ways, before it exists.
pub fn resolved(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |so_far, component| match so_far.join(component) {
        path if path.exists() => path.canonicalize().unwrap_or(path),
        _ if component == std::path::Component::ParentDir => {
            so_far.parent().unwrap_or(&so_far).to_owned()
        }
        path => path,
    })
}

/// A program named with a slash is a path from `folder`; a bare name is left for PATH.
pub fn program_from(folder: &Path, program: String) -> String {
    if !program.contains('/') {
        return program;
    }
    PathBuf::from_iter(folder.join(program).components()).to_string_lossy().into_owned()
}

/// The word as a POSIX shell needs it typed.
pub fn quoted(word: &str) -> Cow<'_, str> {
    // shlex would also quote `batch=1,2`, which is harmless as an argument.
    if !word.is_empty() && word.chars().all(|c| c == '/' || is_plain(c)) {
        return word.into();
    }
    shlex::try_quote(word).unwrap_or(word.into())
}

/// The words as one would type them into a shell.
pub fn command_line(words: &[String]) -> String {
    Vec::from_iter(words.iter().map(|word| quoted(word))).join(" ")
}

/// A safe file name. Different texts give different names, and the same ones in every release.
pub fn file_name(text: &str) -> String {
    let plain = |(index, c)| {
        if is_plain(c) && (index, c) != (0, '.') { c } else { '_' }
    };
    let name: String = text.chars().enumerate().map(plain).take(LONGEST_FILE_NAME).collect();
    if name == text { name } else { format!("{name}-{:016x}", fnv1a(text)) }
}

fn is_plain(c: char) -> bool {
    c.is_ascii_alphanumeric() || "._-+=,@".contains(c)
}

/// The standard library's hasher may change between releases.
fn fnv1a(text: &str) -> u64 {
    text.bytes().fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)
    })
}
