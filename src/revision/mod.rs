//! Other revisions of the project: finding them in git, and checking them out beside the working tree.
//!
//! The user's repository is only read. Its tree, index, stash and refs stay as they are.

mod checkout;
mod git;
mod kept;

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

pub use checkout::Checkout;
pub use git::{forget_location, git};
pub use kept::{Kept, kept};

use crate::paths::shown;
use crate::record::Revision;
use git::{ask, typed_in};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
#[error("{problem}{}", help.as_ref().map_or_else(String::new, |help| format!("\n  help: {help}")))]
pub struct Error {
    problem: String,
    help: Option<String>,
}

impl Error {
    fn new(problem: impl Display, help: impl Display) -> Self {
        Self { problem: problem.to_string(), help: Some(help.to_string()) }
    }

    /// Says what was being done, and what helps unless git has said so.
    fn within(self, task: impl Display, help: impl Display) -> Self {
        let help = self.help.unwrap_or_else(|| help.to_string());
        Self::new(format!("{task}: {}", self.problem), help)
    }
}

#[derive(Clone)]
pub struct Commit {
    pub hash: String,
    pub subject: String,
    pub parents: Vec<String>,
}

impl Commit {
    pub fn short(&self) -> &str {
        &self.hash[..12]
    }
}

impl Display for Commit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}", self.short(), self.subject)
    }
}

pub struct Repository {
    top: PathBuf,
}

impl Repository {
    /// The one that holds this folder.
    pub fn open(folder: &Path) -> Result<Self> {
        let top = ask(folder, ["rev-parse", "--show-toplevel"]).map_err(|error| {
            let task = format!("cannot read the history of {}", shown(folder));
            error.within(task, "the manifest must lie in a git checkout")
        })?;
        Ok(Self { top: top.into() })
    }

    pub fn top(&self) -> &Path {
        &self.top
    }

    /// As for `git checkout`, `A...B` is the merge base, and either end defaults to HEAD.
    pub fn resolve(&self, name: &str) -> Result<Commit> {
        let hash = match name.split_once("...") {
            Some((one, other)) => self.merge_base(one, other)?,
            None => self.hash_of(name)?,
        };
        // Git verifies `^main` too, which stands for all commits but those of `main`.
        let help = "name one commit; its parent is written as in `main^`";
        let none = || Error::new(format!("`{name}` names no commit"), help);
        self.log(&["-1", &hash])?.pop().ok_or_else(none)
    }

    /// The commits that lead from `good` to `bad`, parents first, without `good` itself.
    pub fn between(&self, good: &Commit, bad: &Commit) -> Result<Vec<Commit>> {
        self.log(&["--topo-order", "--reverse", &format!("{}..{}", good.hash, bad.hash)])
    }

    /// What to do about a commit that is missing, if the clone lacks part of the history.
    pub fn help_if_shallow(&self) -> Option<String> {
        let is_shallow = ask(&self.top, ["rev-parse", "--is-shallow-repository"]).ok()? == "true";
        is_shallow.then(|| {
            format!(
                "this is a shallow clone: run `{} fetch --unshallow`, and fetch the branch if it is another; \
                 in CI, set `fetch-depth: 0` (GitHub Actions) or `GIT_DEPTH: 0` (GitLab)",
                typed_in(&self.top)
            )
        })
    }

    fn hash_of(&self, name: &str) -> Result<String> {
        let verify =
            |name: &str| ask(&self.top, ["rev-parse", "--verify", "--end-of-options", name]);
        // In two steps, since `:/text` would take the suffix for part of its text.
        verify(name).and_then(|object| verify(&format!("{object}^{{commit}}"))).map_err(|error| {
            let help = match verify(&format!("origin/{name}")) {
                Ok(_) => format!("did you mean `origin/{name}`?"),
                Err(_) => self.help_if_shallow().unwrap_or_else(|| {
                    "name a branch, tag or commit that `git log` knows; `git fetch` brings those of others".to_owned()
                }),
            };
            error.within(format!("unknown revision `{name}`"), help)
        })
    }

    fn merge_base(&self, one: &str, other: &str) -> Result<String> {
        let hash = |name: &str| self.hash_of(if name.is_empty() { "HEAD" } else { name });
        ask(&self.top, ["merge-base", &hash(one)?, &hash(other)?]).map_err(|_| {
            let help = self.help_if_shallow().unwrap_or_else(|| "name one commit".to_owned());
            Error::new(format!("git finds no merge base for `{one}...{other}`"), help)
        })
    }

    fn log(&self, selection: &[&str]) -> Result<Vec<Commit>> {
        let args = ["rev-list", "--format=%H %P%x00%s"].iter().chain(selection).chain(&["--"]);
        let commit = |line: &str| {
            let (hashes, subject) = line.split_once('\0')?;
            let mut hashes = hashes.split_whitespace().map(str::to_owned);
            Some(Commit {
                hash: hashes.next()?,
                parents: hashes.collect(),
                subject: subject.into(),
            })
        };
        Ok(ask(&self.top, args)?.lines().filter_map(commit).collect())
    }
}

/// The state of the working tree, if `root` is in one that has a commit. As with
/// `git describe --dirty`, files that git does not track do not count.
pub fn current(root: &Path) -> Result<Option<Revision>> {
    if !root.ancestors().any(|folder| folder.join(".git").exists()) {
        return Ok(None);
    }
    let options = ["--porcelain=v2", "--branch", "--no-ahead-behind", "--untracked-files=no"];
    let status = ask(root, ["status"].iter().chain(&options))?;
    let commit = status.lines().find_map(|line| line.strip_prefix("# branch.oid "));
    Ok(commit.filter(|commit| *commit != "(initial)").map(|commit| Revision {
        commit: commit.to_owned(),
        dirty: status.lines().any(|line| !line.starts_with('#')),
    }))
}
