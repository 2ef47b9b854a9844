//! Speech in HTK's formats, laid out as in CNTK's AN4 example: a list of utterances (SCP), their
//! features, their alignments to states (MLF), and a list of the states.

pub(crate) mod features;
mod labels;
mod script;

use std::path::Path;

use anyhow::ensure;

use crate::file::{lines, read_text, require_folder};
use crate::note::Kind;
use crate::{Error, SpeechSet, Utterance};
use labels::Alignments;
use script::Entry;

pub(crate) const TRAIN_LIST: &str = "glob_0000.scp";
pub(crate) const TEST_LIST: &str = "glob_0000.test.scp";
pub(crate) const LABELS: &str = "glob_0000.mlf";
pub(crate) const STATES: &str = "state.list";

/// Reads `glob_0000.scp`, `glob_0000.mlf`, `state.list` and, if it is there, `glob_0000.test.scp`.
pub fn read(folder: &Path) -> Result<SpeechSet, Error> {
    require_folder(folder)?;
    let needed = [TRAIN_LIST, LABELS, STATES];
    if let Some(path) = needed.iter().map(|name| folder.join(name)).find(|path| !path.exists()) {
        return Err(Error::new(&path, format!("missing; the folder needs {}", needed.join(", "))));
    }
    let alignments = Alignments::read(&folder.join(LABELS), &folder.join(STATES))?;
    let mut dimension = None;
    let mut read_list = |list: &Path| -> Result<Vec<Utterance>, Error> {
        let text = read_text(list)?;
        if lines(&text).next().is_none() {
            return Err(Error::new(list, "empty; list one utterance on each line"));
        }
        let read = |(number, line)| {
            utterance(line, folder, &alignments, &mut dimension)
                .map_err(|problem| Error::at(list, number, problem))
        };
        lines(&text).map(read).collect()
    };
    let train = read_list(&folder.join(TRAIN_LIST))?;
    let test_list = folder.join(TEST_LIST);
    let test = if test_list.exists() { read_list(&test_list)? } else { Vec::new() };
    let (description, dimension) = (Kind::Speech.describe(folder), dimension.unwrap_or_default());
    Ok(SpeechSet { description, dimension, classes: alignments.classes, train, test })
}

/// The first utterance sets the `dimension` of all.
fn utterance(
    line: &str,
    folder: &Path,
    alignments: &Alignments,
    dimension: &mut Option<usize>,
) -> anyhow::Result<Utterance> {
    let Entry { name, path, frames } = Entry::parse(line, folder)?;
    let features = features::read(&path, frames).map_err(Error::of(&path))?;
    let (found, wanted) = (features.dimension, *dimension.get_or_insert(features.dimension));
    ensure!(
        found == wanted,
        "{}: {found} features a frame, but the first utterance has {wanted}; extract all with the same settings",
        path.display()
    );
    let labels = alignments.labels(&name, features.values.len() / wanted, features.period)?;
    Ok(Utterance { name, features: features.values, labels })
}
