//! What the words around a number suggest about it.

use super::units::{is_cost_per_item, is_rate, is_size, is_time};

/// They number the steps of one thing, where a setting would tell several things apart.
pub const COUNTERS: &str = "epoch step iter iteration it episode update round run repeat rep \
    repetition";
/// They change from one run to the next, whatever the program does.
const MARKS: &str = "pid port timestamp ts date eta remaining uptime progress";
/// Settings, where they end a label.
const SETTINGS: &str = "epochs steps iters iterations runs rounds loops repeats repetitions rank \
    ranks lr batch size length n id index line trial fold threads workers clients connections \
    concurrency procs processes cores cpus gpus device gpu cuda decay momentum dropout level \
    factor scale depth status code num revision build seq";
/// Settings, wherever they are in a label.
const ALWAYS_SETTINGS: &str = "seed version timeout limit budget deadline target threshold \
    tolerance warmup interval configured requested expected learning";
/// The titles of groups of settings.
const SETTING_GROUPS: &str = "options opts flags config cfg configuration settings params parameters args \
    arguments hparams hyperparameters context env environment machine meta metadata";

const SPEEDS: &str = "throughput speed bandwidth bw speedup fps qps rps tps iops flops mflops \
    gflops tflops";
const TIMES: &str = "time timing timings latency lat elapsed took duration runtime seconds energy";
pub const MEMORY: &str = "memory mem rss resident heap vram";
const SCORES: &str = "accuracy acc top1 top5 f1 auc auroc precision recall bleu rouge reward psnr \
    ssim iou miou map r2";
const LOSSES: &str = "loss error err perplexity ppl mse rmse mae nll wer cer fid residual";

const TELLING_WORDS: [(&str, Kind); 5] = [
    (SPEEDS, Kind::Speed),
    (TIMES, Kind::Cost),
    (MEMORY, Kind::Cost),
    (SCORES, Kind::Score),
    (LOSSES, Kind::Loss),
];

const STATISTICS: &str = "avg average mean median med best min minimum max maximum worst sum \
    total stats percentile std dev stddev stdev sd iqr";
/// They can follow a telling word and leave its meaning, as `drop` does not in `accuracy drop`.
const QUALIFIERS: &str = "train training val valid validation test eval dev final last overall \
    step epoch score rate value summary taken used usage peak top";
/// With one of these, it is a spread or a difference, or its direction may be the other one.
const DOUBTS: &str = "std stddev stdev sd mdev iqr cv variance deviation jitter range delta \
    diff change drop gain saved reduction improvement neg negative free available capacity idle";
/// Of a time or a rate, these are an outlier, a bound that was set, a margin or the run's length.
const TIMING_DOUBTS: &str = "min minimum max maximum worst sum error errors err faults failed \
    failures misses retries dropped";

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Speed,
    /// Time or memory.
    Cost,
    Score,
    Loss,
    /// A counter or an input, which is no result.
    Setting,
    Unknown,
}

impl Kind {
    /// The unit decides if it can, and else the word that the name is about.
    pub fn guess(name: &str, unit: Option<&str>) -> Self {
        let words = Vec::from_iter(name.split('_'));
        let any = |list| mentions(list, name);
        let is_setting = |word: &&str| has(SETTINGS, word) || has(COUNTERS, word);
        let is_memory = any(MEMORY) && unit.is_none_or(is_size);
        let kind = match (unit, Self::of_subject(&words)) {
            _ if any(ALWAYS_SETTINGS) || any(MARKS) => return Self::Setting,
            (Some(unit), _) if is_rate(unit) => Self::Speed,
            (Some(unit), _) if is_time(unit) || is_cost_per_item(unit) => Self::Cost,
            _ if matches!(words[..], [.., "per", last] if is_time(last)) => Self::Speed,
            _ if is_memory && any("total") => Self::Unknown,
            (Some(_), _) if is_memory => Self::Cost,
            (Some("%" | "MHz" | "GHz"), Self::Speed | Self::Cost) => Self::Unknown,
            (_, kind @ (Self::Score | Self::Loss)) => kind,
            (_, kind) if any("per") => kind,
            _ if words.last().is_some_and(is_setting) || words[0] == "num" => return Self::Setting,
            (_, kind) => kind,
        };
        let is_timing = kind.depends_on_the_machine() && !is_memory;
        if any(DOUBTS) || (is_timing && any(TIMING_DOUBTS)) { Self::Unknown } else { kind }
    }

    /// `time` in `mean time per step` and in `time ms`.
    fn of_subject(words: &[&str]) -> Self {
        let phrase = words.split(|word| has("per for to on at", word)).next().unwrap_or_default();
        let kind_of = |word| TELLING_WORDS.into_iter().find(|(list, _)| has(list, word));
        let only_qualifies = |word: &str| {
            has(QUALIFIERS, word) || is_statistic(word) || is_time(word) || is_size(word)
        };
        let subject = phrase.iter().rfind(|word| kind_of(word).is_some() || !only_qualifies(word));
        // `val_mAP` is a score, and `hash_map` a benchmark.
        let is_noun = |word: &str| {
            word == "map" && !phrase.iter().all(|it| *it == word || only_qualifies(it))
        };
        subject
            .filter(|word| !is_noun(word))
            .and_then(|word| kind_of(word))
            .map_or(Self::Unknown, |(_, kind)| kind)
    }

    pub fn better(self) -> Option<&'static str> {
        match self {
            Self::Speed | Self::Score => Some("higher"),
            Self::Cost | Self::Loss => Some("lower"),
            Self::Setting | Self::Unknown => None,
        }
    }

    pub fn depends_on_the_machine(self) -> bool {
        matches!(self, Self::Speed | Self::Cost)
    }
}

fn has(list: &str, word: &str) -> bool {
    list.split(' ').any(|known| known == word)
}

/// Whether any word of a name is in the list.
pub fn mentions(list: &str, name: &str) -> bool {
    name.split('_').any(|word| has(list, word))
}

/// Whether the last word of a name is in the list.
pub fn ends_in(list: &str, name: &str) -> bool {
    name.rsplit('_').next().is_some_and(|word| has(list, word))
}

pub fn is_mark(name: &str) -> bool {
    ends_in(MARKS, name)
}

pub fn is_group_of_settings(title: &str) -> bool {
    mentions(SETTING_GROUPS, title)
}

/// `avg`, `p99` and `95th_percentile`, which do not say of what.
pub fn is_statistic(name: &str) -> bool {
    let is_rank = |word: &str| word.trim_matches(['p', 't', 'h']).parse::<u32>().is_ok();
    name.split('_').all(|word| has(STATISTICS, word) || is_rank(word))
}

/// Whether the name says what was measured, as `loss` and `max` do and a benchmark's does not.
pub fn is_telling(name: &str) -> bool {
    is_statistic(name) || Kind::of_subject(&Vec::from_iter(name.split('_'))) != Kind::Unknown
}

/// A name for what is known only by its unit.
pub fn quantity(unit: &str) -> String {
    match unit.split_once('/') {
        _ if is_rate(unit) => "throughput".to_owned(),
        Some((size, item)) if is_size(size) => identifier(&format!("bytes per {item}")),
        Some((_, item)) => identifier(&format!("time per {item}")),
        None => "time".to_owned(),
    }
}

/// A label's identifier, less the words that only make a sentence of it.
pub fn name_of(label: &str) -> String {
    let name = identifier(label);
    let fillers = "info debug the is was of in at with and";
    Vec::from_iter(name.split('_').filter(|word| !has(fillers, word))).join("_")
}

/// `Val. Loss` and `valLoss` as `val_loss`, which a formula can name.
pub fn identifier(label: &str) -> String {
    let mut spaced = String::new();
    for c in label.chars() {
        // The single small letter of `mAP` is no word.
        let follows_word = spaced.chars().rev().take(2).filter(|c| c.is_lowercase()).count() == 2;
        if c.is_uppercase() && follows_word {
            spaced.push(' ');
        }
        spaced.push(c);
    }
    let words = spaced.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    Vec::from_iter(words).join("_").to_lowercase()
}
