//! A metric's values in the matches of a pattern.

use std::borrow::Cow;

use regex::Captures;

use super::cell::in_unit;
use super::near_miss::{NearMiss, Shape, is_placeholder, stands_alone};
use super::neighbours::Neighbours;
use super::points::Points;
use super::slot::Slot;
use super::unit_check::UnitCheck;
use crate::manifest::Pattern;
use crate::measure::number;
use crate::measure::output::{Found, Output, Result, clipped};
use crate::measure::values::Fault;

/// The groups of each heading's latest match.
type Held = Vec<Vec<(String, String)>>;

/// Gives the reason to state if there was no value.
pub fn read(
    pattern: &Pattern,
    headings: &[Pattern],
    output: &Output,
    points: &mut Points,
) -> Result<String> {
    let slot = Slot::of(pattern);
    let (shape, units) = (Shape::default(), UnitCheck::default());
    let mut reader = Reader {
        pattern,
        headings,
        slot: &slot,
        points,
        held: Held::new(),
        shape,
        columns: [false; 2],
        units,
    };
    for part in output.each_part() {
        reader.held = vec![Vec::new(); headings.len()];
        let output = part.output;
        if pattern.spans_lines || headings.iter().any(|heading| heading.spans_lines) {
            reader.read_whole(&output.text()?);
        } else if headings.is_empty() {
            output.each_candidate(pattern, slot.sieve(), |found| match found {
                Found::Line(line) => reader.read(line),
                Found::InLongLine(found) => reader.add(None, found),
            })?;
        } else {
            output.each_line(|line| reader.read(line))?;
        }
    }
    Ok(format!("no match of {pattern}"))
}

struct Reader<'a, 'm, 'p> {
    pattern: &'a Pattern,
    headings: &'a [Pattern],
    slot: &'a Slot,
    points: &'a mut Points<'m, 'p>,
    held: Held,
    shape: Shape,
    /// Those beside the last value that was read.
    columns: [bool; 2],
    units: UnitCheck,
}

impl Reader<'_, '_, '_> {
    /// A pattern that does not span lines still sees one at a time.
    fn read_whole(&mut self, text: &str) {
        if self.pattern.spans_lines {
            return self.read(text);
        }
        let mut headings = self.headings_in(text).into_iter().peekable();
        let mut end = 0;
        for line in text.split_terminator('\n') {
            end += line.len() + 1;
            while let Some((index, found)) =
                headings.next_if(|(_, it)| it.get_match().start() < end)
            {
                self.hold(index, &found);
            }
            self.read_between(line, Vec::new());
        }
    }

    fn read(&mut self, text: &str) {
        self.read_between(text, self.headings_in(text));
    }

    /// Each with the index of its pattern, in the order of the text.
    fn headings_in<'t>(&self, text: &'t str) -> Vec<(usize, Captures<'t>)> {
        let patterns = self.headings.iter().enumerate().filter(|(_, it)| it.regex.is_match(text));
        let found = patterns
            .flat_map(|(index, it)| it.regex.captures_iter(text).map(move |it| (index, it)));
        let mut found = Vec::from_iter(found);
        found.sort_by_key(|(_, found)| found.get_match().start());
        found
    }

    fn hold(&mut self, index: usize, found: &Captures) {
        let names = self.headings[index].regex.capture_names().flatten();
        let groups =
            names.filter_map(|name| Some((name.to_owned(), found.name(name)?.as_str().to_owned())));
        self.held[index] = groups.collect();
    }

    fn read_between(&mut self, text: &str, headings: Vec<(usize, Captures)>) {
        let (pattern, mut headings, mut end) =
            (self.pattern, headings.into_iter().peekable(), None);
        for found in pattern.regex.captures_iter(text) {
            let span = found.get_match();
            while let Some((index, it)) =
                headings.next_if(|(_, it)| it.get_match().start() < span.end())
            {
                self.hold(index, &it);
            }
            self.add(Some(text), &found);
            end = Some(span.end());
        }
        headings.for_each(|(index, found)| self.hold(index, &found));
        match end {
            Some(end) if end == text.len() || !self.slot.has_label => {}
            None if self.add_other_ending(text) => {}
            _ => self.add_near_miss(text, end),
        }
    }

    /// `text` is what the match was found in, if that is known.
    fn add(&mut self, text: Option<&str>, found: &Captures) {
        let Self { pattern, slot, points, held, shape, columns, units, .. } = self;
        let (metric, whole) = (points.metric, found.get_match());
        let around = match text.zip(Pattern::value_group(found)) {
            Some((text, value)) => {
                let before = if slot.is_open_before { 0 } else { value.start() - whole.start() };
                let after = if slot.is_open_after { 0 } else { whole.end() - value.end() };
                Neighbours::new(text, value.range(), [before.max(slot.is_field.into()), after])
            }
            None => {
                Neighbours { before: "", value: Pattern::value(found), after: "", spelt: [0; 2] }
            }
        };
        let lookup = |name: &str| group(found, held, name);
        points.add(&lookup, || {
            shape.set(&around);
            let unit = lookup("unit");
            let doubt = around.doubt(metric, *columns).or_else(|| match found.name("unit") {
                Some(own) if !own.is_empty() => None,
                _ => units.check(metric, &around, unit.as_deref()),
            });
            let value = number::parse(around.value, metric.decimal);
            let value = match (value.and_then(|it| in_unit(metric, it, unit.as_deref())), doubt) {
                (Ok(value), None) => {
                    *columns = around.columns();
                    return Ok(value);
                }
                (Err(problem), None) => Fault::Invalid(problem),
                // Joined fields are no number either, but the doubt says better why.
                (Err(problem), Some(_)) if !around.value.contains(',') => Fault::Invalid(problem),
                (_, Some(doubt)) => Fault::Unclear(doubt),
            };
            Err(value.at(format_args!("in a match of {pattern}: {}", clipped(&around.line()))))
        });
        points.note = points.note.take().or_else(|| units.note.take());
    }

    /// Whether the line is the last good one again, but without the unit that the pattern asks for.
    fn add_other_ending(&mut self, line: &str) -> bool {
        let Self { pattern, slot, points, held, shape, .. } = self;
        let start = slot.start.as_ref().filter(|it| it.regex.is_match(line));
        let Some(found) = start.and_then(|it| it.regex.captures(line)) else { return false };
        let (line, shown) = (line.trim(), || clipped(line.trim()));
        let fault = if shape.has_other_unit(line) {
            let help = r"to convert it, write (?P<unit>\S+) for the unit, and set `unit`";
            Fault::Unclear(format!(
                "{pattern} misses this value in another unit: {}\n{help}",
                shown()
            ))
        } else if shape.lacks_value(line) {
            Fault::Absent(format!("{pattern} finds no number in this line: {}", shown()))
        } else {
            return false;
        };
        points.add(&|name: &str| group(&found, held, name), || Err(fault));
        true
    }

    /// Looks for one after the last match in the text, which ended at `end`.
    fn add_near_miss(&mut self, text: &str, end: Option<usize>) {
        let Self { pattern, slot, points, held, shape, .. } = self;
        let (lenient, start) = (&slot.lenient.regex, end.unwrap_or(0));
        let found = lenient.is_match_at(text, start).then(|| lenient.captures_at(text, start));
        let Some(found) = found.flatten() else { return };
        let Some(word) = Pattern::value_group(&found) else { return };
        let line = Neighbours::new(text, word.range(), [0; 2]).line();
        let lookup = |name: &str| group(&found, held, name);
        let is_meant = || slot.has_label || (!points.metric.by.is_empty() && points.has(&lookup));
        // Fortran fills a field that overflows with stars, and a banner starts with them too.
        let is_overflow = word.as_str().trim().starts_with("***") && !line.starts_with('*');
        let is_blank = text[..word.start()].trim_end().ends_with([':', '='])
            && ["-", "--", "---", "—", "?"].contains(&word.as_str().trim());
        let is_marked = is_overflow || is_blank || is_placeholder(word.as_str());
        let miss = match is_marked && stands_alone(text, found.get_match(), word) && is_meant() {
            true => Some(NearMiss::Sure),
            false if end.is_none() => shape.compare(&line),
            false => None,
        };
        let line = clipped(&line);
        match miss {
            Some(NearMiss::Sure) => points.add(&lookup, || {
                Err(Fault::Absent(format!("{pattern} finds no number in this line: {line}")))
            }),
            Some(NearMiss::Possible) if points.admits(&lookup) => {
                points
                    .note
                    .get_or_insert(format!("a line without a number was passed over: {line}"));
            }
            _ => {}
        }
    }
}

/// A group of the match, or else of a heading above it.
fn group<'t>(found: &Captures<'t>, held: &'t Held, name: &str) -> Option<Cow<'t, str>> {
    let held = || Some(held.iter().flatten().find(|(other, _)| other == name)?.1.as_str());
    found.name(name).map(|group| group.as_str()).or_else(held).map(Cow::from)
}
