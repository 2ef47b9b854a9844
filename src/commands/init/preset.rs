//! Choosing a preset, by reading the output with it.

use std::borrow::Cow;
use std::fs;

use regex::RegexBuilder;

use super::draft::Draft;
use super::invocation::TrialRun;
use super::rehearsal::Reading;
use crate::manifest::presets::{self, Preset};
use crate::plan::Recipe;

/// A larger file is the command's product, and not its results.
const LARGEST_RESULTS: u64 = 256 << 20;

pub struct Choice {
    pub name: &'static str,
    pub manifest: String,
    pub reading: Reading,
}

/// The files that the command wrote come first, as tools put their full results there.
pub fn choose(draft: &Draft, trial: &TrialRun) -> Option<Choice> {
    let files = trial.written.iter().filter_map(|file| {
        file.metadata().ok().filter(|it| it.len() <= LARGEST_RESULTS)?;
        Some((Some(file), Cow::from(fs::read_to_string(file).ok()?)))
    });
    files.chain([(None, Cow::from(&trial.output))]).find_map(|(file, text)| {
        let from_anywhere = file.map(std::path::absolute).transpose().ok()?;
        let from_manifest = file.map(|file| draft.back.join(file));
        let mut likely = presets::ALL.iter().filter(|it| has_signature(it, &text) == Some(true));
        likely.find_map(|&Preset { name, .. }| {
            let reading = fit(&draft.with_preset(name, from_anywhere.as_deref()), trial)?;
            let manifest = draft.with_preset(name, from_manifest.as_deref());
            Some(Choice { name, manifest, reading })
        })
    })
}

/// Whether the text meets the preset's first `[[expect]]`, by which its tool is known.
fn has_signature(preset: &Preset, text: &str) -> Option<bool> {
    let preset = preset.text.parse::<toml::Table>().ok()?;
    let first = preset.get("expect")?.get(0)?;
    let Some(pattern) = first.get("regex") else {
        return Some(text.contains(first.get("text")?.as_str()?));
    };
    Some(RegexBuilder::new(pattern.as_str()?).multi_line(true).build().ok()?.is_match(text))
}

/// What the preset reads. Output with neither its results nor a sign of failure only looks alike.
fn fit(manifest: &str, trial: &TrialRun) -> Option<Reading> {
    let whole = trial.read_with(manifest).ok()?;
    if whole.failures.is_empty() {
        return Some(whole).filter(|whole| !whole.values.is_empty());
    }
    let part = |choose: fn(&mut Recipe)| trial.read_with_part(manifest, choose).ok();
    let results = part(|recipe| {
        for metric in &mut recipe.checks.metrics {
            (metric.min, metric.max, metric.equals) = (None, None, None);
        }
    })?;
    let forbidden = part(|recipe| {
        recipe.checks.expect.retain(|expect| *expect.count.end() == 0);
        recipe.checks.metrics.clear();
    })?;
    let has_results = results.failures.is_empty() && !results.values.is_empty();
    (has_results || !forbidden.failures.is_empty()).then_some(whole)
}
