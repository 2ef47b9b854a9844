//! What lines say beside their results, as columns: `sort n=64: 3 ms` gives `sort`, `n` and `64`.

use std::sync::LazyLock;

use regex::{Regex, regex};

use super::lines::loosely;
use super::phrases::compile;
use super::points::{Column, Points};
use super::units::Suffix;

/// All up to a time of day.
const LOG_PREFIX: &str = r"^.*?\d:\d\d:\d\d\S*\s+";

pub struct Surroundings<'a> {
    pub columns: Vec<Column<'a>>,
    /// The patterns of what is before each column, and of what is after the last.
    gaps: Vec<String>,
}

impl<'a> Surroundings<'a> {
    /// From the start of each line up to its results.
    pub fn before(openings: impl Iterator<Item = &'a str>) -> Self {
        static PREFIX: LazyLock<Regex> = LazyLock::new(|| compile(LOG_PREFIX));
        let mut openings = Vec::from_iter(openings);
        let is_log = openings.iter().all(|opening| PREFIX.is_match(opening));
        for opening in openings.iter_mut().filter(|_| is_log) {
            *opening = &opening[PREFIX.find(opening).map_or(0, |prefix| prefix.end())..];
        }
        let mut this = Self::after(openings.into_iter());
        let gap = this.gaps[0].trim_start_matches(r"\s*").trim_start_matches(r"\s+");
        this.gaps[0] = format!("{}{gap}", if is_log { LOG_PREFIX } else { r"^\s*" });
        this
    }

    /// From the results of each line to its end.
    pub fn after(texts: impl Iterator<Item = &'a str>) -> Self {
        let texts = Vec::from_iter(texts);
        let mut rows = Vec::from_iter(texts.iter().map(|text| fields(text)));
        if rows.iter().any(|row| row.len() != rows[0].len()) {
            // They do not line up, so all of each is one name.
            for row in &mut rows {
                let whole = row.first().map_or(0, |it| it.start)..row.last().map_or(0, |it| it.end);
                *row = vec![whole];
            }
        }
        let mut columns = Vec::from_iter((0..rows[0].len()).map(|index| {
            let cells = rows.iter().zip(&texts).map(|(row, line)| &line[row[index].clone()]);
            Column { label: String::new(), cells: cells.collect() }
        }));

        let ends = [0].into_iter().chain(rows[0].iter().map(|field| field.end));
        let starts = rows[0].iter().map(|field| field.start).chain([texts[0].len()]);
        let between = Vec::from_iter(ends.zip(starts).map(|(from, to)| &texts[0][from..to]));
        let mut gaps = Vec::from_iter(between.iter().map(|gap| match gap.trim() {
            "" if !gap.is_empty() => r"\s+".to_owned(),
            "" => String::new(),
            _ if gap.ends_with(char::is_whitespace) => format!(r"\s*{}\s*", loosely(gap.trim())),
            marks => format!(r"\s*{}", loosely(marks)),
        }));

        for index in 0..columns.len() {
            columns[index].label = label(&columns, index, between[index]).to_owned();
            // The `test` of `test small` and `test large` names neither.
            while columns[index].varies()
                && let Some((word, _)) = columns[index].cells[0].split_once(' ')
                && let shared = format!("{word} ")
                && columns[index].cells.iter().all(|cell| cell.starts_with(&shared))
            {
                columns[index].cells.iter_mut().for_each(|cell| *cell = &cell[shared.len()..]);
                gaps[index] += &loosely(&shared);
            }
        }
        Self { columns, gaps }
    }

    /// How many columns the opening has.
    pub fn width(opening: &str) -> usize {
        fields(opening).len()
    }

    /// Among the columns of `points`, its own start at `offset`.
    pub fn pattern(&self, points: &Points, offset: usize) -> String {
        let mut pattern = self.gaps[0].clone();
        for (index, (column, gap)) in self.columns.iter().zip(&self.gaps[1..]).enumerate() {
            // A number that is the same on every line may still differ in the next run.
            let is_fixed = !column.varies() && !column.cells[0].contains(char::is_numeric);
            pattern += &match points.capture(offset + index, column.pattern()) {
                Some(group) => group,
                None if is_fixed => loosely(column.cells[0]),
                None => column.pattern().to_owned(),
            };
            pattern += gap;
        }
        pattern
    }
}

/// The fixed words beside a column, as in `algo=quick`, `size 64` and `4 threads`.
fn label<'a>(columns: &[Column<'a>], index: usize, gap: &str) -> &'a str {
    let fixed = |index: usize| {
        let column = columns.get(index).filter(|column| !column.varies())?;
        column.cells[0].rsplit(' ').next().filter(|word| word.starts_with(char::is_alphabetic))
    };
    let before = index.checked_sub(1).and_then(fixed);
    match columns[index].cells[0].starts_with(char::is_numeric) {
        true => before.or_else(|| fixed(index + 1)),
        false => before.filter(|_| gap.contains(['=', ':'])),
    }
    .unwrap_or_default()
}

/// Words with one space between them are one field, and so are a number and its unit.
fn fields(text: &str) -> Vec<std::ops::Range<usize>> {
    let word = regex!(r#"\w(?:[^\s=,;|'"()\[\]]|\[[^\s\]]*\]|\([^\s)]*\))*"#);
    let mut fields = Vec::<std::ops::Range<usize>>::new();
    for word in word.find_iter(text) {
        let end = word.start() + word.as_str().trim_end_matches([':', '.']).len();
        let is_label = text[end..].starts_with('=');
        match fields.last_mut().filter(|last| &text[last.end..word.start()] == " " && !is_label) {
            Some(last) if text[last.clone()].starts_with(char::is_numeric) => {
                match Suffix::of(&text[last.end..end]) {
                    Some(_) => last.end = end,
                    None => fields.push(word.start()..end),
                }
            }
            Some(last) if !word.as_str().starts_with(char::is_numeric) => last.end = end,
            _ => fields.push(word.start()..end),
        }
    }
    fields
}
