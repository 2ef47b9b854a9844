//! A commit's files, in a repository of their own that borrows the user's objects.
//!
//! A build that asks git for its version gets that commit's, and one that runs `git clean` cannot
//! reach the working tree. Unlike a `git worktree`, it leaves no trace in the user's repository.

use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};

use super::git::{ask, git, output, typed_in};
use super::kept::{FOLDER, Kept};
use super::{Commit, Error, Repository, Result};
use crate::paths::{resolved, shown};
use crate::store;

/// Lists of folders in which programs look for code.
const SEARCH_PATHS: [&str; 7] =
    ["PATH", "LD_LIBRARY_PATH", "PYTHONPATH", "CLASSPATH", "NODE_PATH", "PERL5LIB", "RUBYLIB"];

/// No other xrun uses or deletes it until it is dropped.
pub struct Checkout {
    pub commit: Commit,
    path: PathBuf,
    /// The top of the working tree.
    original: PathBuf,
    _kept: Kept,
}

impl Checkout {
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The same place in the checkout, for an absolute path that leads into the working tree.
    pub fn counterpart(&self, path: &Path) -> Option<PathBuf> {
        let path = path.is_absolute().then(|| resolved(path))?;
        let below = path.strip_prefix(&self.original).ok()?;
        // The checkout may itself lie in the working tree.
        let same = self.path.components().chain(below.components()).collect();
        (!path.starts_with(&self.path)).then_some(same)
    }

    /// Those of xrun's variables that lead to today's code, made to lead here.
    pub fn variables(&self) -> Vec<(&'static str, String)> {
        let moved = |path: &str| Some(self.counterpart(path.as_ref())?.to_str()?.to_owned());
        // The working tree's folder stays second, for what git does not track, such as a `.venv`.
        let list = |name| {
            let before = std::env::var(name).ok()?;
            let both = before.split(':').flat_map(|it| moved(it).into_iter().chain([it.into()]));
            Some((name, Vec::from_iter(both).join(":"))).filter(|(_, after)| *after != before)
        };
        // Shells correct it, but make's `$(PWD)` is taken as it comes.
        let here = std::env::var("PWD").ok().and_then(|it| Some(("PWD", moved(&it)?)));
        // In a shared folder, cargo takes one side's build for the other's.
        let shared = std::env::var("CARGO_TARGET_DIR").ok().filter(|it| it.starts_with('/'));
        let target = shared.map(|it| {
            let own = moved(&it).unwrap_or_else(|| format!("{}/target", self.path.display()));
            ("CARGO_TARGET_DIR", own)
        });
        SEARCH_PATHS.into_iter().filter_map(list).chain(here).chain(target).collect()
    }
}

impl Repository {
    /// Tracked files are as the commit has them. What earlier runs built beside them is kept.
    pub fn checkout(&self, commit: &Commit, reports: &Path) -> Result<Checkout> {
        let all = store::runs_folder(reports).map_err(plain)?.join(FOLDER);
        let kept = first_free(&all, commit.short()).map_err(cannot_write(&all))?;
        let (tree, failed) = (kept.tree(), cannot_write(&kept.folder));
        kept.begin().map_err(&failed)?;
        fill(&self.top, &commit.hash, &tree).map_err(|error| {
            let help = "`git fsck` checks the repository, and --reports moves the checkout";
            error.within(format!("cannot check out {}", commit.short()), help)
        })?;
        kept.finish().map_err(&failed)?;
        let path = tree.canonicalize().map_err(failed)?;
        Ok(Checkout { commit: commit.clone(), path, original: self.top.clone(), _kept: kept })
    }
}

/// A second xrun gets a folder of its own, as waiting for each other could deadlock two bisections.
fn first_free(all: &Path, name: &str) -> std::io::Result<Kept> {
    let mut folder = all.join(name);
    let mut number = 1;
    loop {
        if let Some(kept) = Kept::hold(&folder)? {
            return Ok(kept);
        }
        number += 1;
        folder = all.join(format!("{name}.{number}"));
    }
}

fn fill(source: &Path, hash: &str, tree: &Path) -> Result<()> {
    borrow_history(source, hash, tree)?;
    // From the user's repository, so that its filters (LFS) apply and a partial clone can fetch.
    let mut read = git(source);
    read.arg("--work-tree").arg(tree).env("GIT_INDEX_FILE", tree.join(".git/index"));
    read.args(["-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false"]);
    output(read.args(["read-tree", "--reset", "-u", "--no-recurse-submodules", hash]))?;

    let entries = ask(source, ["ls-tree", "-r", "-z", hash])?;
    let submodules = entries.split('\0').filter_map(|it| it.strip_prefix("160000 commit "));
    for (hash, path) in submodules.filter_map(|entry| entry.split_once('\t')) {
        let source = source.join(path);
        // One that the working tree does without stays empty here too.
        if source.join(".git").exists() {
            fill(&source, hash, &tree.join(path)).map_err(|error| {
                let help = format!("`{} fetch origin {hash}` gets its commit", typed_in(&source));
                error.within(format!("submodule {path}"), help)
            })?;
        }
    }
    Ok(())
}

/// Makes `tree` a repository at `hash`, with the objects and tags of `source`.
fn borrow_history(source: &Path, hash: &str, tree: &Path) -> Result<()> {
    let theirs = |name| Ok(source.join(ask(source, ["rev-parse", "--git-path", name])?));
    let write = |name, contents: &[u8]| {
        store::write(&tree.join(".git").join(name), contents).map_err(plain)
    };
    let mut init = git(source);
    init.env("GIT_DEFAULT_HASH", if hash.len() == 40 { "sha1" } else { "sha256" });
    init.env("GIT_DEFAULT_REF_FORMAT", "files");
    output(init.args(["init", "--quiet", "--template="]).arg(tree))?;
    write("objects/info/alternates", theirs("objects")?.as_os_str().as_encoded_bytes())?;
    write("HEAD", format!("{hash}\n").as_bytes())?;
    let tags = ask(source, ["for-each-ref", "--format=%(objectname) %(refname)", "refs/tags"])?;
    write("packed-refs", String::from_iter(tags.lines().flat_map(|it| [it, "\n"])).as_bytes())?;
    fs::read(theirs("shallow")?).map_or(Ok(()), |ends| write("shallow", &ends))
}

fn plain(problem: impl Display) -> Error {
    Error { problem: problem.to_string(), help: None }
}

fn cannot_write(folder: &Path) -> impl Fn(std::io::Error) -> Error {
    move |error| plain(format!("cannot write {}: {error}", shown(folder)))
}
