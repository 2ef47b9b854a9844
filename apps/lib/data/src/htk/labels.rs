//! A master label file (MLF), and the list that numbers its states.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};

use super::script::without_extension;
use crate::Error;
use crate::file::{lines, quoted, read_text};

const MAGIC: &str = "#!MLF!#";

/// A stretch of one state. Times are in 100 ns.
struct Segment {
    start: u64,
    end: u64,
    state: u32,
    line: usize,
}

struct Alignment {
    line: usize,
    segments: Vec<Segment>,
}

pub(super) struct Alignments {
    path: PathBuf,
    by_name: HashMap<String, Alignment>,
    pub classes: usize,
}

impl Alignments {
    pub fn read(path: &Path, states_path: &Path) -> Result<Self, Error> {
        let (states, text) = (read_states(states_path)?, read_text(path)?);
        let (mut lines, at) =
            (lines(&text), |line, problem: String| Error::at(path, line, problem));
        if lines.next().is_none_or(|(_, first)| first != MAGIC) {
            return Err(at(1, format!("not a master label file; start it with {MAGIC}")));
        }
        let mut by_name = HashMap::new();
        // Files that were joined repeat that line.
        while let Some((line, title)) = lines.find(|(_, text)| *text != MAGIC) {
            let Some(name) = title.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) else {
                let fix = "start an utterance with \"name.lab\"";
                return Err(at(line, format!("cannot read {}; {fix}", quoted(title))));
            };
            let cut = || format!("cut short in {title}; end each utterance with a line of \".\"");
            let mut segments = Vec::new();
            loop {
                let (line, text) = lines.next().ok_or_else(|| at(line, cut()))?;
                if text == "." {
                    break;
                }
                let segment = Segment::parse(line, text, &states, states_path);
                segments.push(segment.map_err(|problem| Error::at(path, line, problem))?);
            }
            let name = name.replace('\\', "/");
            let name = without_extension(name.trim_start_matches("*/")).to_owned();
            if let Some(first) = by_name.insert(name, Alignment { line, segments }) {
                return Err(at(line, format!("{title} is also on line {}; keep one", first.line)));
            }
        }
        Ok(Self { path: path.into(), by_name, classes: states.len() })
    }

    /// The state of each frame. An alignment may leave out the folders at the start of `name`.
    pub fn labels(&self, name: &str, frames: usize, period: u32) -> Result<Vec<u32>, Error> {
        let mut endings = std::iter::successors(Some(name), |name| Some(name.split_once('/')?.1));
        let alignment = endings.find_map(|name| self.by_name.get(name)).ok_or_else(|| {
            let problem =
                format!("no labels for {}; add them, or take it off the list", quoted(name));
            Error::new(&self.path, problem)
        })?;
        // HTK's own times can be off by a unit.
        let frame = |time: u64| time.saturating_add(u64::from(period / 2)) / u64::from(period);
        let labelled = alignment.segments.last().map_or(0, |last| frame(last.end));
        if labelled != frames as u64 {
            let problem = format!(
                "labels for {labelled} frames, but {} has {frames}; align it again, with times in 100 ns",
                quoted(name)
            );
            return Err(Error::at(&self.path, alignment.line, problem));
        }
        let mut labels = Vec::with_capacity(frames);
        for segment in &alignment.segments {
            let (start, end) = (frame(segment.start), frame(segment.end));
            if start != labels.len() as u64 || end > labelled {
                let problem = format!(
                    "covers frames {start} to {end}, where frame {} of {frames} is next; leave no gap or overlap",
                    labels.len()
                );
                return Err(Error::at(&self.path, segment.line, problem));
            }
            labels.resize(end as usize, segment.state);
        }
        Ok(labels)
    }
}

impl Segment {
    /// Scores, phones and words may follow the state.
    fn parse(line: usize, text: &str, states: &States, list: &Path) -> anyhow::Result<Self> {
        let mut words = text.split_whitespace();
        let mut time = || words.next()?.parse::<u64>().ok();
        let times = time().zip(time()).filter(|(start, end)| start <= end);
        let Some(((start, end), name)) = times.zip(words.next()) else {
            let fix = "write START END STATE, with START ≤ END, or \".\" to end the utterance";
            bail!("cannot read {}; {fix}", quoted(text));
        };
        let missing =
            || format!("the state {} is not in {}; add it there", quoted(name), list.display());
        Ok(Self { start, end, state: *states.get(name).with_context(missing)?, line })
    }
}

type States = HashMap<String, u32>;

fn read_states(path: &Path) -> Result<States, Error> {
    let mut states = States::new();
    for (state, (line, name)) in (0..).zip(lines(&read_text(path)?)) {
        if name.contains(char::is_whitespace) || states.insert(name.into(), state).is_some() {
            let problem =
                format!("{} is not a new state; name each once, alone on its line", quoted(name));
            return Err(Error::at(path, line, problem));
        }
    }
    if states.is_empty() {
        return Err(Error::new(path, "empty; name one state on each line"));
    }
    Ok(states)
}
