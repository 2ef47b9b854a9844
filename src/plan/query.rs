//! Where in the output a metric's values are.

use serde_json_path::JsonPath;

use crate::manifest::{Metric, Pattern, Result, Scope, Template};

/// The time to parse a path grows steeply with the depth of its brackets.
const DEEPEST_PATH: usize = 8;

pub enum Query {
    Regex {
        pattern: Pattern,
        headings: Vec<Pattern>,
    },
    Json(JsonQuery),
    /// The header of a column.
    Csv(String),
}

pub struct JsonQuery {
    pub text: String,
    /// `None` if the text is a pointer.
    pub path: Option<JsonPath>,
}

impl Query {
    pub(super) fn regex(pattern: Pattern, metric: &Metric, scope: &Scope) -> Result<Self> {
        let headings = metric.headings.iter().map(|heading| heading.render(scope));
        let headings = headings.collect::<Result<Vec<_>>>()?;
        let pattern = pattern.capturing()?;
        let by = Vec::from_iter(metric.by.iter().map(|group| group.key.as_str()));
        pattern.require_groups("by", &by, &headings)?;
        let fields = metric.filter.iter().flat_map(|filter| &filter.fields).map(String::as_str);
        let is_named = |name: &str| metric.by.iter().any(|group| group.name == name);
        let fields = fields.filter(|name| scope.get(name).is_none() && !is_named(name));
        pattern.require_groups("where", &Vec::from_iter(fields), &headings)?;
        let with_unit = headings.iter().chain([&pattern]).find(|it| it.has_group("unit"));
        if let (Some(pattern), None) = (with_unit, &metric.unit) {
            let problem = "the group `unit` has nothing to convert to";
            return pattern.place.refuse(problem, "give the metric a `unit`");
        }
        Ok(Self::Regex { pattern: pattern.grouped_by(&by)?, headings })
    }

    pub(super) fn json(template: &Template, scope: &Scope) -> Result<Self> {
        let text = template.escaped(scope, |before, value| match nesting(before).1 {
            Some(quote) if before.starts_with('$') => {
                value.replace('\\', r"\\").replace(quote, &format!(r"\{quote}"))
            }
            _ => value.to_owned(),
        })?;
        let place = &template.place;
        if text.is_empty() || text.starts_with('/') {
            return Ok(Self::Json(JsonQuery { text, path: None }));
        }
        if !text.starts_with('$') {
            let (path, pointer) = (text.trim_start_matches('.'), text.replace('.', "/"));
            let help = format!(r#"did you mean "/{pointer}" or "$.{path}"?"#);
            return place.refuse("a JSON pointer starts with /, and a JSONPath with $", help);
        }
        if nesting(&text).0 > DEEPEST_PATH {
            return Err(place.error(format!("a JSONPath may nest {DEEPEST_PATH} brackets at most")));
        }
        let path = JsonPath::parse(&text).map_err(|error| {
            let rest = text.get(error.position()..).filter(|rest| !rest.is_empty());
            let at = rest.map_or("at its end".to_owned(), |rest| format!("at `{rest}`"));
            let help = "write $.a[*].b for each b, $['a-b'] for an odd key, and $.a[?@.name == 'x'].b to choose";
            place.error(format!("this is not a valid JSONPath {at}")).help(help)
        })?;
        Ok(Self::Json(JsonQuery { text, path: Some(path) }))
    }
}

/// The greatest depth of brackets in a JSONPath, and the quote that is open at its end.
fn nesting(path: &str) -> (usize, Option<char>) {
    let (mut depth, mut deepest, mut quote) = (0usize, 0, None);
    let mut characters = path.chars();
    while let Some(character) = characters.next() {
        match (quote, character) {
            (Some(_), '\\') => drop(characters.next()),
            (Some(open), _) if open == character => quote = None,
            (None, '\'' | '"') => quote = Some(character),
            (None, '[' | '(') => depth += 1,
            (None, ']' | ')') => depth = depth.saturating_sub(1),
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    (deepest, quote)
}
