//! What the words and units around a number suggest about it.

use crate::manifest::units::convert;

const SETTINGS: &str = "epoch epochs step steps iter iters iteration iterations seed rank pid port \
    version lr batch size id index line run trial round fold threads workers eta timestamp date \
    device gpu cuda decay limit timeout";
const SPEEDS: &str = "throughput speed bandwidth speedup fps qps tps iops flops gflops tflops";
const COSTS: &str = "time latency elapsed took duration runtime seconds memory mem rss energy";
const SCORES: &str = "accuracy acc top1 top5 f1 auc auroc precision recall bleu rouge score \
    reward psnr ssim iou miou map r2";
const LOSSES: &str = "loss error err perplexity ppl mse rmse mae nll wer cer fid residual";

const TELLING_WORDS: [(&str, Kind); 4] =
    [(SPEEDS, Kind::Speed), (COSTS, Kind::Cost), (SCORES, Kind::Score), (LOSSES, Kind::Loss)];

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
    /// The unit decides if it can; else the last telling word, as in `loss_time`.
    pub fn guess(name: &str, unit: Option<&str>) -> Self {
        let words = Vec::from_iter(name.split('_'));
        let has = |list: &str, word: &str| list.split(' ').any(|known| known == word);
        let kind_of = |word: &&str| TELLING_WORDS.into_iter().find(|(list, _)| has(list, word));
        let by_word = words.iter().rev().find_map(kind_of).map(|(_, kind)| kind);
        let is_setting = words.last().is_some_and(|word| has(SETTINGS, word));
        match unit {
            _ if ["eta", "timeout", "learning_rate"].contains(&name) => Self::Setting,
            Some(unit) if is_rate(unit) => Self::Speed,
            Some(unit) if is_time(unit.split('/').next().unwrap_or(unit)) => Self::Cost,
            _ if matches!(words[..], [.., "per", last] if is_time(last)) => Self::Speed,
            None if is_setting && !words.contains(&"per") => Self::Setting,
            _ => by_word.unwrap_or(Self::Unknown),
        }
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

pub fn is_time(unit: &str) -> bool {
    // `Ms` and `Ts` convert too, but nobody means them as times.
    !unit.starts_with(['k', 'K', 'M', 'G', 'T', 'P']) && convert(1.0, unit, "s").is_some()
}

pub fn is_size(unit: &str) -> bool {
    convert(1.0, unit, "B").is_some()
}

fn is_rate(unit: &str) -> bool {
    let lower = unit.to_lowercase();
    unit.rsplit_once('/').is_some_and(|(_, per)| is_time(per))
        || ["flops", "fps", "qps", "iops", "bps"].iter().any(|end| lower.ends_with(end))
}

pub fn is_unit(word: &str) -> bool {
    let is_time_per_item = word.split_once('/').is_some_and(|(time, _)| is_time(time));
    ["%", "x", "×", "W", "J", "kJ", "dB", "MHz", "GHz"].contains(&word)
        || is_time_per_item
        || is_time(word)
        || is_size(word)
        || is_rate(word)
}

/// The unit that a label such as `latency_ms` or `images/sec` ends in.
pub fn unit_in(label: &str) -> Option<&str> {
    if let Some(rate) = label.rsplit(' ').next().filter(|word| word.contains('/') && is_rate(word))
    {
        return Some(rate);
    }
    let name = identifier(label);
    let (rest, end) = name.rsplit_once('_')?;
    let units = ["ns", "us", "ms", "s", "sec", "seconds", "kB", "MB", "GB", "MiB", "GiB", "bytes"];
    let unit = units.into_iter().find(|unit| unit.eq_ignore_ascii_case(end))?;
    // `tokens_sec` is a rate.
    let is_per = rest.ends_with("per") || (rest.ends_with('s') && ["s", "sec"].contains(&unit));
    (!is_per).then_some(unit)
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
