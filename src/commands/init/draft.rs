//! The text of a new manifest.

use std::fmt::{self, Display, Formatter};
use std::path::Path;
use std::time::Duration;

use super::found::{Found, Source};
use super::invocation::TypedCommand;
use super::points::Repeats;
use crate::manifest::Decimal;

const LONGEST_EXAMPLE: usize = 90;

const OPENING: &str =
    "# Written by `xrun init` from one run. Names, units and `better` are guesses: check them.\n";

const PARAMS: &str = r#"
# A list sweeps, with a case for each value. Use a param in `args` as "{{ size }}".
"#;

const EXPECT: &str = r#"
# Text that must be in the output.
# [[expect]]
# text = "done"
"#;

const METRICS: &str = "
# A metric with `better` fails if it gets 5% worse than what `--bless` stored.
# Its `tolerance` changes that margin, and `min` and `max` are fixed bounds.
";

const WALL_TIME: &str = r#"
# Measured by xrun, from start to exit.
[metrics.wall_time]
better = "lower"

# To read a number from the output, describe the text around it.
# [metrics.loss]
# regex = 'loss: {{ number }}'
# better = "lower"
"#;

pub struct Draft<'a> {
    pub invocation: &'a TypedCommand<'a>,
    /// The way from the manifest's folder to where the command ran.
    pub back: &'a Path,
    pub exit: u8,
    pub took: Duration,
}

impl Draft<'_> {
    /// `results` is the file that the preset reads in place of the output.
    pub fn with_preset(&self, preset: &str, results: Option<&Path>) -> String {
        let opening = format!(
            "# Written by `xrun init`. `xrun presets {preset}` shows the metrics and checks.\n\
             extends = \"xrun:{preset}\"\n"
        );
        let params = match results {
            Some(file) => format!("[params]\nresults = {}", literal(&file.to_string_lossy())),
            None => "# [params]".to_owned(),
        };
        format!("{opening}{PARAMS}{params}\n# size = [64, 256]\n\n{self}")
    }

    pub fn with_metrics<'f>(&self, metrics: impl Iterator<Item = (&'f str, &'f Found)>) -> String {
        let metrics = String::from_iter(metrics.map(|(name, it)| Metric(name, it).to_string()));
        let lead = if metrics.is_empty() { WALL_TIME } else { METRICS };
        format!("{OPENING}{PARAMS}# [params]\n# size = [64, 256]\n\n{self}{EXPECT}{lead}{metrics}")
    }
}

/// Its `[run]`.
impl Display for Draft<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let TypedCommand { env, program, args } = self.invocation;
        let has_moved = !self.back.as_os_str().is_empty();
        let below = program.strip_prefix("./").filter(|rest| !rest.starts_with('/'));
        let is_path = has_moved && program.contains('/');
        let program =
            if is_path { self.back.join(below.unwrap_or(program)) } else { program.into() };
        writeln!(f, "[run]\ncommand = {}", literal(&program.to_string_lossy()))?;
        writeln!(f, "args = [{}]", Vec::from_iter(args.iter().map(|arg| literal(arg))).join(", "))?;
        for (name, value) in env {
            writeln!(f, "env.{name} = {}", literal(value))?;
        }
        if has_moved {
            let cwd = literal(&self.back.to_string_lossy());
            writeln!(f, "cwd = {cwd}  # from this file's folder")?;
        }
        if self.exit != 0 {
            writeln!(f, "exit = {}", self.exit)?;
        }
        // Four times what it took, where that is more than the default of an hour.
        if let hours @ 2.. = (4 * self.took.as_secs()).div_ceil(3600) {
            writeln!(f, r#"timeout = "{hours}h""#)?;
        }
        let why = "several samples show the spread, and keep noise from failing a case";
        writeln!(f, "# repeat = 5  # {why}")
    }
}

struct Metric<'a>(&'a str, &'a Found);

impl Display for Metric<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let Self(name, found) = *self;
        let example = found.example.trim().chars();
        let example = example.clone().skip(example.count().saturating_sub(LONGEST_EXAMPLE));
        let example = String::from_iter(example.map(|c| if c.is_control() { ' ' } else { c }));
        let key = if name.is_ascii() { name.to_owned() } else { string(name) };
        writeln!(f, "\n# Seen: {example}\n[metrics.{key}]")?;
        match &found.source {
            Source::Regex(pattern) => writeln!(f, "regex = {}", string(pattern))?,
            Source::Json(path) => writeln!(f, "json = {}", literal(path))?,
            Source::Csv(column) => writeln!(f, "csv = {}", literal(column))?,
        }
        if let Some(heading) = &found.heading {
            writeln!(f, "heading = {}", string(heading))?;
        }
        if let Some(condition) = found.condition {
            writeln!(f, "where = {}", string(condition))?;
        }
        if found.by.iter().zip(&found.keys).any(|(name, key)| name != key) {
            let pairs = found
                .by
                .iter()
                .zip(&found.keys)
                .map(|(name, key)| format!("{name} = {}", string(key)));
            writeln!(f, "by = {{ {} }}", Vec::from_iter(pairs).join(", "))?;
        } else if !found.by.is_empty() {
            writeln!(f, "by = {}", toml::Value::from(found.by.clone()))?;
        }
        for (key, text) in [("unit", &found.unit), ("unit_from", &found.unit_from)] {
            text.iter().try_for_each(|text| writeln!(f, "{key} = {}", string(text)))?;
        }
        match found.decimal {
            Some(Decimal::Point) => writeln!(f, r#"decimal = "."  # the comma groups thousands"#)?,
            Some(Decimal::Comma) => {
                writeln!(f, r#"decimal = ","  # the comma starts the fraction"#)?
            }
            None => {}
        }
        let take = if found.takes_median() { "median" } else { "last" };
        match found.repeats {
            Repeats::None => {}
            Repeats::Steps => writeln!(
                f,
                r#"take = "{take}"  # of the steps: first, last, min, max, mean or median"#
            )?,
            Repeats::Unexplained => {
                writeln!(f, r#"take = "{take}"  # of several; `by` can tell them apart"#)?
            }
        }
        match (found.kind.better(), found.doubt()) {
            (None, _) => {
                writeln!(
                    f,
                    r#"# better = "higher"  # or "lower"; without it, the value is only shown"#
                )
            }
            (Some(better), Some(doubt)) => writeln!(f, r#"# better = "{better}"  # {doubt}"#),
            (Some(better), None) if found.kind.depends_on_the_machine() => {
                writeln!(f, r#"better = "{better}""#)
            }
            (Some(better), None) => {
                writeln!(
                    f,
                    "better = \"{better}\"\nportable = true  # one baseline for all machines"
                )
            }
        }
    }
}

fn string(text: &str) -> String {
    toml::Value::from(text).to_string()
}

/// A template that gives exactly `text`.
fn literal(text: &str) -> String {
    string(&text.replace("{{", "{{ '{{' }}"))
}
