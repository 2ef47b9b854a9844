//! The text of a new manifest.

use std::fmt::{self, Display, Formatter};
use std::path::Path;
use std::time::Duration;

use super::findings::{Findings, Found, Source};
use super::invocation::TypedCommand;
use crate::manifest::Decimal;

const LONGEST_EXAMPLE: usize = 90;

const OPENING: &str = r#"# Written by `xrun init` from one run. Names, units and `better` are guesses: check them.

# A list sweeps, with a case for each value. Use a param in `args` as "{{ size }}".
# [params]
# size = [64, 256]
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
    pub findings: &'a Findings,
}

impl Display for Draft<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        writeln!(f, "{OPENING}")?;
        self.write_run(f)?;
        f.write_str(EXPECT)?;
        if self.findings.metrics.is_empty() {
            return f.write_str(WALL_TIME);
        }
        f.write_str(METRICS)?;
        self.findings.metrics.iter().try_for_each(|(name, found)| write_metric(f, name, found))
    }
}

impl Draft<'_> {
    fn write_run(&self, f: &mut Formatter) -> fmt::Result {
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

fn write_metric(f: &mut Formatter, name: &str, found: &Found) -> fmt::Result {
    let example = found.example.trim().chars();
    let example = example.clone().skip(example.count().saturating_sub(LONGEST_EXAMPLE));
    let example = String::from_iter(example.map(|c| if c.is_control() { ' ' } else { c }));
    let key = if name.is_ascii() { name.to_owned() } else { string(name) };
    writeln!(f, "\n# Seen: {example}\n[metrics.{key}]")?;
    match &found.source {
        Source::Regex(pattern) => writeln!(f, "regex = {}", string(pattern))?,
        Source::Json(pointer) => writeln!(f, "json = {}", literal(pointer))?,
    }
    if let Some(unit) = &found.unit {
        writeln!(f, "unit = {}", string(unit))?;
    }
    match found.decimal {
        Some(Decimal::Point) => writeln!(f, r#"decimal = "."  # the comma groups thousands"#)?,
        Some(Decimal::Comma) => writeln!(f, r#"decimal = ","  # the comma starts the fraction"#)?,
        None => {}
    }
    if let count @ 2.. = found.matches {
        let take = if found.kind.depends_on_the_machine() { "median" } else { "last" };
        writeln!(f, r#"take = "{take}"  # of {count} values; also first, min, max, mean, sum"#)?;
    }
    let Some(better) = found.kind.better() else {
        let why = "without it, the value is only shown";
        return writeln!(f, r#"# better = "higher"  # or "lower"; {why}"#);
    };
    writeln!(f, r#"better = "{better}""#)?;
    if !found.kind.depends_on_the_machine() {
        writeln!(f, "portable = true  # one baseline for all machines")?;
    }
    Ok(())
}

fn string(text: &str) -> String {
    toml::Value::from(text).to_string()
}

/// A template that gives exactly `text`.
fn literal(text: &str) -> String {
    string(&text.replace("{{", "{{ '{{' }}"))
}
