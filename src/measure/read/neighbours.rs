//! What stands beside a number, and may show that it is a piece of something else.

use std::ops::Range;

use regex::regex;

use crate::manifest::Metric;

/// How many bytes of a line count on each side of a value.
const REACH: usize = 200;

/// A value in its line.
pub struct Neighbours<'t> {
    pub before: &'t str,
    pub value: &'t str,
    pub after: &'t str,
    /// How many bytes on each side the pattern spells out. Its author has seen those.
    pub spelt: [usize; 2],
}

impl<'t> Neighbours<'t> {
    pub fn new(text: &'t str, value: Range<usize>, spelt: [usize; 2]) -> Self {
        let is_boundary = |at: &usize| text.is_char_boundary(*at);
        let start = (value.start.saturating_sub(REACH)..).find(is_boundary).unwrap_or(value.start);
        let end =
            (value.end..=text.len().min(value.end + REACH)).rfind(is_boundary).unwrap_or(value.end);
        let (before, after) = (&text[start..value.start], &text[value.end..end]);
        let before = before.rsplit_once('\n').map_or(before, |(_, line)| line);
        let after = after.split_once('\n').map_or(after, |(line, _)| line);
        Self { before, value: &text[value], after, spelt }
    }

    pub fn line(&self) -> String {
        [self.before, self.value, self.after].concat().trim().to_owned()
    }

    /// Whether another number stands one space before it, and one space after it.
    pub fn columns(&self) -> [bool; 2] {
        let is_digit = |c: char| c.is_ascii_digit();
        [
            self.before.strip_suffix(' ').is_some_and(|rest| rest.ends_with(is_digit)),
            self.after.strip_prefix(' ').is_some_and(|rest| rest.starts_with(is_digit)),
        ]
    }

    /// Why the value may be only a piece of what was printed, or several things joined. `columns`
    /// are those of an earlier line, which show that a space there sets apart no thousands.
    pub fn doubt(&self, metric: &Metric, columns: [bool; 2]) -> Option<String> {
        let Self { before, value, after, .. } = *self;
        let is_in_row = || {
            before.ends_with(',')
                || match metric.decimal {
                    Some(_) => regex!(r"^,[0-9]").is_match(after),
                    None => regex!(r"^,\S").is_match(after),
                }
        };
        let help = r"to read one field, use `csv`, or write ([^,]+) for {{ number }}";
        if value.contains(',') && is_in_row() {
            return Some(format!("'{value}' may be several fields\n{help}"));
        } else if value.contains(',') && metric.decimal.is_none() && self.is_list() {
            let help = format!(r#"{help}; if it is one number, set decimal = ".""#);
            return Some(format!("'{value}' may be a list\n{help}"));
        }
        let [has_left, has_right] = self.columns();
        let is_in_table = has_left && self.spelt[0] > 1;
        let is_piece = (!(has_left && columns[0]) && self.goes_on_before())
            || (!(has_right && (columns[1] || is_in_table)) && self.goes_on_after());
        (is_piece && !self.is_setting_or_its_result()).then(|| {
            let help = "if it is the whole value, write what stands beside it into the pattern";
            format!("'{value}' may be a piece of something longer\n{help}")
        })
    }

    /// Whether its brackets, its label or its fields make a list of a value with commas.
    fn is_list(&self) -> bool {
        let Self { before, value, after, .. } = *self;
        let label = regex!(
            r"(?i-u)(?:\b|_)(?:dim|dims|dimensions|shape|sizes|strides?|tile|grid|ids|indices|lengths|list|mnk)[ :=]+$"
        );
        let is_in_brackets =
            before.ends_with(['[', '(', '{', '<']) && after.starts_with([']', ')', '}', '>']);
        let is_power_of_two = |field: &str| field.parse().is_ok_and(u32::is_power_of_two);
        let is_likely = || label.is_match(before) || value.split(',').all(is_power_of_two);
        // No item of a list has a leading zero, as the middle of `1,048,576` has.
        !regex!(r",0[0-9]").is_match(value)
            && (is_in_brackets || (value.matches(',').count() > 1 && is_likely()))
    }

    /// Whether it is either number of `size 64 123.5 MB/s`. A size is no time and no rate, so the
    /// space there sets apart no thousands.
    fn is_setting_or_its_result(&self) -> bool {
        let pair = regex!(
            r"(?x) (?i-u: size | (?:\b|_)(?:[nmk]|bs|dim|len|length|seq|step|iter|epoch|batch|threads))
            [\ :=]+ ([0-9]{1,3}) \  ([0-9]{3}(?:\.[0-9]+)?)
            \ ?(?:[nuµμm]?s | sec | \pL+/\pL+ | (?i-u:[gt]flops))\b"
        );
        let (line, start) = ([self.before, self.value, self.after].concat(), self.before.len());
        let is_value = |it: regex::Match| it.range() == (start..start + self.value.len());
        pair.captures_iter(&line).any(|found| found.iter().skip(1).flatten().any(is_value))
    }

    fn goes_on_before(&self) -> bool {
        let Self { before, value, spelt: [spelt, _], .. } = *self;
        // A log may hold millions of values, and most follow a word that is no unit of time.
        let is_label = |text: &str| {
            text.ends_with(char::is_alphabetic) && !text.ends_with(['d', 'h', 'm', 'n'])
        };
        if before.is_empty()
            || before.trim_end().ends_with([':', '='])
            || before.strip_suffix(' ').is_some_and(is_label)
        {
            return false;
        }
        // In each pattern, the group starts at the last character that has to be spelt out.
        let pattern = match value.as_bytes() {
            [b'-' | b'+', ..] => regex!(r"([0-9\pL])$"),
            [b'.', ..] => regex!(r"([0-9.\pL])$|(?:^|[\s=:(])([\p{Pd}<>≤≥])$"),
            [b'0'..=b'9', b'0'..=b'9', b'0'..=b'9'] | [_, _, _, b'.' | b',', ..]
                if ends_in_thousands(before) =>
            {
                regex!(r"(,)$|([0-9])[^,]$")
            }
            _ => regex!(
                r"(?x) ([0-9]\.?)$                      # more digits
                | [0-9]([eE][-+−]?|\^[-−]?)$            # it is an exponent
                | (?:^|[\s=:(])([\p{Pd}−<>≤≥.])$        # a sign, a bound or a point
                | [0-9]\ ?(?:d|h|m|min)(\ )$            # the start of a longer time"
            ),
        };
        let piece = || pattern.captures(before)?.iter().skip(1).flatten().next();
        pattern.is_match(before) && piece().is_some_and(|it| before.len() - it.start() > spelt)
    }

    fn goes_on_after(&self) -> bool {
        let Self { before, value, after, spelt: [_, spelt] } = *self;
        if !after.starts_with(['.', '#', 'e', 'E', 'h']) && !after.contains(char::is_numeric) {
            return false;
        }
        let is_unspelt = after[..spelt.min(after.len())].trim().is_empty();
        let digits = value.trim_start_matches(['-', '+', '−']);
        let could_lead = (1..=3).contains(&digits.len())
            && digits.bytes().all(|byte| byte.is_ascii_digit())
            && !digits.starts_with('0');
        let thousands = || regex!(r"^[\p{Zs},][0-9]{3}(?:[^0-9]|$)").is_match(after);
        if could_lead && !before.ends_with(',') && thousands() {
            // In `8 128 12.5`, the last number shows that the spaces are between columns.
            let columns = regex!(r"^(?: [0-9]{3})+ (?:[0-9]{1,2}|[0-9]{4,})(?:[^0-9]|$)");
            // In `epoch 3 100/100`, the count would be past its total.
            let progress = regex!(r"^ [0-9]{3}/[0-9]{1,3}(?:$|[^0-9 ]| [^0-9])");
            return is_unspelt && !columns.is_match(after) && !progress.is_match(after);
        }
        let more_digits = regex!(
            r"(?x)^(?: \.?[0-9]
            | [eE][-+−]?(?:[0-9]|$)                     # an exponent, which may be cut off
            | \.?\#[A-Z]                                # 1.#INF
            | [-^][-−]?[0-9]                            # a range, a date or a power
            | \ ?[x×*·]\ ?10[\^⁰¹²³⁴-⁹⁻] )"
        );
        let longer_time = regex!(
            r"^ ?(?:d|days?|h|hr|hours?|m|min|minutes?),? ?[0-9.]+ ?(?:h|hr|hours?|m|min|minutes?|s|sec|seconds?)\b"
        );
        // `1d2h` is no number of Fortran's.
        let is_days = value.contains('d') && after.starts_with('h');
        is_days
            || (spelt == 0 && more_digits.is_match(after))
            || (is_unspelt && longer_time.is_match(after))
    }

    /// The word after the value, if it may be a unit. That of `min 3` or `h=3` labels what follows.
    pub fn unit(&self) -> Option<&'t str> {
        let after = self.after_spread();
        let rest = after.trim_start().trim_start_matches(['(', '[']);
        let gap = after[..after.len() - rest.len()].chars().count();
        let length = rest.find(|c: char| !c.is_alphabetic() && !"%/".contains(c));
        let (word, next) = rest.split_at(length.unwrap_or(rest.len()));
        let is_short = (word.len() == 1 && word != "s") || word == "min";
        let is_label = next.starts_with(['=', '_', '-'])
            || (next.starts_with(':')
                && self.before.trim_end().ends_with(':')
                && self.is_before_number(word))
            || (is_short && (gap > 1 || regex!(r"^ *(?:[:=]|-?[0-9])").is_match(next)));
        let is_name = next.starts_with(|c: char| c.is_ascii_digit());
        (!(word.is_empty() || is_name || (gap > 0 && is_label))).then_some(word)
    }

    /// What follows `1.5 ± 0.2`. A spread in `%` says nothing of the value's unit.
    fn after_spread(&self) -> &'t str {
        let spread =
            || regex!(r"^ *(?:±|\+/?-) *[0-9.]+(?:e[-+]?[0-9]+)?( *\pL.*)").captures(self.after);
        let spread = self.after.trim_start().starts_with(['±', '+']).then(spread).flatten();
        spread.and_then(|found| found.get(1)).map_or(self.after, |rest| rest.as_str())
    }

    /// The unit that ends its label, as in `Time (ms): 1.5` or `time_ms=1.5`.
    pub fn unit_in_label(&self) -> Option<&'t str> {
        let label = self.before.trim_end_matches([' ', '\t', ':', '=', '"', '\'']);
        let Some(inside) = label.strip_suffix([')', ']']) else {
            return Some(label.rsplit_once('_')?.1).filter(|it| ["ns", "us", "ms"].contains(it));
        };
        let (name, word) = inside.rsplit_once(['(', '['])?;
        // Neither `file(s)` nor `time (min)` has one.
        let is_unit = (word.len() > 1 && word != "min") || (word == "s" && name.ends_with(' '));
        is_unit.then_some(word)
    }

    /// Whether a number follows `word`, which may then be its label.
    pub fn is_before_number(&self, word: &str) -> bool {
        let next = self.after.split_once(word).map_or("", |(_, next)| next);
        next.trim_start_matches([':', ' ', '-']).starts_with(|c: char| c.is_ascii_digit())
    }

    /// Whether the pattern spells out the start of `word`, which is its `unit()`.
    pub fn is_spelt(&self, word: &str) -> bool {
        self.after.find(word).is_some_and(|at| at < self.spelt[1])
    }
}

/// Whether the text ends as `1 234 ` does, with a number that is no counter and no time of day.
fn ends_in_thousands(text: &str) -> bool {
    let thousands = regex!(r"(?:^|[\s=:(])-?[1-9][0-9]{0,2}(?:[\p{Zs},][0-9]{3})*[\p{Zs},]$");
    let counter = regex!(
        r"(?xi-u) (?: [0-9]:[0-9]+
        | \b(?:step|iter|iteration|epoch|batch|run|round|trial|rank|gpu|node|workers?|threads?)[\ :=]+[0-9]+
        )\ $"
    );
    thousands.is_match(text) && !counter.is_match(text)
}
