//! The output a file at a time, for the readers of metrics.

use std::path::Path;

use regex::Captures;

use super::blocks::Kind;
use super::matcher::{LongLine, Matcher, REACH};
use super::{Output, Result, undecided};
use crate::manifest::Pattern;
use crate::paths::shown;

/// One of the files that a check reads.
pub struct Part<'a> {
    pub path: &'a Path,
    /// For messages.
    pub name: String,
    /// It is stdout or stderr.
    pub is_log: bool,
    pub output: Output<'a>,
}

pub enum Found<'a> {
    Line(&'a str),
    /// A match in a line that is too long to hold.
    InLongLine(&'a Captures<'a>),
}

impl Output<'_> {
    pub fn each_part(&self) -> impl Iterator<Item = Part<'_>> {
        self.files.iter().map(|path| Part {
            path,
            name: shown(path.strip_prefix(&self.logs.dir).unwrap_or(path)),
            is_log: [self.logs.stdout(), self.logs.stderr()].contains(path),
            output: Output { files: vec![path.clone()], ..*self },
        })
    }

    /// The lines that `sieve` matches, which must include all those that `pattern` does.
    pub fn each_candidate(
        &self,
        pattern: &Pattern,
        sieve: &Pattern,
        mut visit: impl FnMut(Found),
    ) -> Result<()> {
        let (mut long_line, mut exact) = (LongLine::new(REACH), None);
        self.each_block_for(sieve, |matcher, block| match block.kind {
            Kind::Lines => matcher.each_line(block.text, |line| visit(Found::Line(line))),
            Kind::Piece { is_last } => {
                let exact = exact.get_or_insert_with(|| Matcher::studied(&pattern.regex));
                long_line.add(exact, block.text, is_last, |found| visit(Found::InLongLine(found)));
            }
        })?;
        if long_line.is_undecided { Err(undecided(pattern)) } else { Ok(()) }
    }
}
