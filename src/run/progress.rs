//! Progress on stderr: a bar on a terminal, otherwise a line for each case.

use std::cell::Cell;
use std::collections::HashSet;
use std::io::IsTerminal;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use crate::output::say;
use crate::record::CaseRecord;

pub struct Progress {
    bar: Option<ProgressBar>,
    start: Instant,
    /// Of the last attempt that got a line.
    last_start: Cell<Instant>,
    total: usize,
    ended: usize,
    /// Skipped cases end at once, and say nothing about the pace.
    ran: usize,
    /// Each case with the reasons for running it again that have been said.
    explained: HashSet<(usize, String)>,
}

impl Progress {
    /// Live output and a bar would write over each other.
    pub fn new(total: usize, has_live_output: bool) -> Self {
        let bar = (std::io::stderr().is_terminal() && !has_live_output)
            .then(|| ProgressBar::new(total as u64));
        let bar = bar.filter(|bar| !bar.is_hidden()).inspect(|bar| {
            let style =
                ProgressStyle::with_template("{bar:24} {pos}/{len} {elapsed}{prefix}  {wide_msg}");
            bar.set_style(style.expect("the template is valid"));
            bar.enable_steady_tick(Duration::from_millis(250));
        });
        Self {
            bar,
            start: Instant::now(),
            last_start: Instant::now().into(),
            total,
            ended: 0,
            ran: 0,
            explained: HashSet::new(),
        }
    }

    /// Without a bar, a title that names an attempt gets a line, but at most one a second.
    pub fn started(&self, title: impl FnOnce() -> String) {
        if let Some(bar) = &self.bar {
            bar.set_message(title());
        } else if self.last_start.get().elapsed().as_secs() > 0
            && let Some(title) = Some(title()).filter(|title| title.ends_with(')'))
        {
            say(format_args!("[{}/{}] running {title}", self.ended, self.total));
            self.last_start.set(Instant::now());
        }
    }

    pub fn runs_again(&mut self, index: usize, name: &str, why: String) {
        let message = format!("{name} runs again: {why}");
        if self.explained.insert((index, why)) {
            self.say(&message);
        }
    }

    pub fn ended(&mut self, record: &CaseRecord, time: Duration) {
        let has_run = record.measured.command.is_some() && record.measured.kept_from.is_none();
        self.ended += 1;
        self.ran += usize::from(has_run);
        let took = match &record.measured.kept_from {
            Some(run) => format!(" in run {run}"),
            None if has_run => format!(" in {:.1}s", time.as_secs_f64()),
            None => String::new(),
        };
        let line = format!("{} {}{took}", record.verdict.status, record.planned.name);
        let left = self.time_left().map_or_else(String::new, |left| {
            format!(", about {} left", humantime::format_duration(left))
        });
        match &self.bar {
            None => say(format_args!("[{}/{}] {line}{left}", self.ended, self.total)),
            Some(bar) => {
                if record.verdict.status.is_failure() {
                    bar.println(line);
                }
                bar.set_prefix(left);
                bar.inc(1);
            }
        }
    }

    pub fn say(&self, message: &str) {
        self.bar.as_ref().map_or_else(|| say(message), |bar| bar.println(message));
    }

    pub fn clear(&self) {
        self.bar.iter().for_each(ProgressBar::finish_and_clear);
    }

    fn time_left(&self) -> Option<Duration> {
        let left = self.total - self.ended;
        let seconds = self.start.elapsed().as_secs_f64() * left as f64 / self.ran as f64;
        (left > 0 && self.ran > 0).then(|| Duration::from_secs(seconds.ceil() as u64))
    }
}
