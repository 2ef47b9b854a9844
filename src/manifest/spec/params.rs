//! Params, and the values that each takes.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use serde_json::Value;

use crate::manifest::error::SourceFile;
use crate::manifest::tree::{Content, FromNode, Names, Node};
use crate::manifest::value::expression::after_those_used;
use crate::manifest::{Expression, Place, Result, Scope, Template};

/// The names that every template sees besides the params.
const GIVEN_NAMES: [&str; 3] = ["dir", "root", "env"];

const MOST_PARAMS: usize = 10_000;
pub const MOST_CASES: usize = 100_000;

pub type Params = IndexMap<String, Vec<ParamValue>>;

/// The value that each param has in one case.
pub type Point<'a, 'm> = Vec<(&'m str, &'a ParamValue)>;

pub struct ParamValue {
    /// As written, templates and all. This is what identifies a case.
    pub written: Value,
    pub place: Place,
    /// The names that its templates use.
    pub uses: Vec<String>,
    shape: Shape,
}

enum Shape {
    Fixed(Value),
    Template(Template),
    List(Vec<Shape>),
    Table(Vec<(String, Shape)>),
}

/// The names that the templates of a manifest with these params see.
pub fn visible_names<'a>(params: impl IntoIterator<Item = &'a String>) -> Vec<String> {
    params.into_iter().cloned().chain(GIVEN_NAMES.map(String::from)).collect()
}

/// `given` are the names that this manifest has besides those of every template.
/// `others` are the params that it declares elsewhere.
pub(super) fn read(node: &Node, given: &Names, others: &Names) -> Result<Params> {
    let table = node.table()?;
    table.values().zip(1..).try_for_each(|(node, count)| refuse_too_many(count, node))?;
    let names = visible_names(table.keys().chain(given).chain(others));
    let mut params = Params::new();
    for (name, node) in table {
        refuse_taken(name, &node.key_place, given)?;
        if node.items().is_empty() {
            let help = "write [[]] for one value that is an empty list";
            return node.place.refuse("a sweep over no values has no cases", help);
        }
        let values = node.each(|item| ParamValue::from_node(item, &names))?;
        params.insert(name.clone(), ParamValue::distinct(values)?);
    }
    Ok(params)
}

pub(super) fn refuse_too_many(count: usize, last: &Node) -> Result<()> {
    if count > MOST_PARAMS {
        let help = "gather values that belong together in a table";
        return last.key_place.refuse("this param is past the limit of 10,000", help);
    }
    Ok(())
}

pub(super) fn refuse_taken(name: &String, place: &Place, given: &Names) -> Result<()> {
    if GIVEN_NAMES.contains(&name.as_str()) || given.contains(name) || name == "number" {
        let error = place.error(format!("`{name}` already has a meaning in templates"));
        return Err(error.help("give this param another name"));
    }
    Ok(())
}

impl ParamValue {
    /// Stands for all the values of a search, so that a baseline outlives a change of its range.
    pub(super) fn searched(place: Place, uses: Vec<String>) -> Self {
        Self { written: "searched".into(), place, uses, shape: Shape::Fixed(Value::Null) }
    }

    /// Stands for the values of an expression that cannot be worked out on this machine.
    pub(super) fn unknown(expression: &Expression) -> Self {
        let (place, uses) = (expression.place.clone(), vec!["env".to_owned()]);
        Self { written: [&*expression.text].into(), place, uses, shape: Shape::Fixed(Value::Null) }
    }

    pub fn from_written(written: &Value, place: &Place, names: &Names) -> Result<Self> {
        Self::from_node(&Node::of(written, place), names)
    }

    /// A computed value, written as a manifest or `-p` would have to.
    pub(super) fn literal(mut value: Value, place: &Place) -> Result<Self> {
        fn escape(value: &mut Value) {
            match value {
                Value::Null => *value = "{{ none }}".into(),
                Value::String(text) => *text = text.replace("{{", "{{ '{{' }}"),
                Value::Array(items) => items.iter_mut().for_each(escape),
                Value::Object(table) => table.values_mut().for_each(escape),
                _ => {}
            }
        }
        escape(&mut value);
        Self::from_written(&value, place, &[])
    }

    /// A value from the command line: TOML if it reads as that, otherwise text. With `as_text`,
    /// only quotes and brackets have a meaning, so that a version `1.10` does not become 1.1.
    pub fn from_argument(text: &str, as_text: bool, names: &Names) -> Result<Self> {
        let parse = |text: String| Node::parse_value(SourceFile { name: "-p".to_owned(), text });
        let is_marked = text.starts_with(['"', '\'', '[', '{']);
        let node = match parse(text.to_owned()) {
            Ok(node) if is_marked || !as_text => node,
            _ => parse(Value::from(text).to_string())?,
        };
        Self::from_node(&node, names)
    }

    /// Refuses a sweep that would run one case twice.
    pub fn distinct(values: Vec<Self>) -> Result<Vec<Self>> {
        let mut seen = HashSet::new();
        if let Some(twice) = values.iter().find(|value| !seen.insert(value.written.to_string())) {
            let help = "to run a case several times, set run.repeat";
            return twice.place.refuse(format!("{} is in this sweep twice", twice.written), help);
        }
        Ok(values)
    }

    /// The values of the param that `repeat_over` names, as the one list that they are to a case.
    pub fn together(values: Vec<Self>) -> Vec<Self> {
        vec![Self {
            written: values.iter().map(|value| value.written.clone()).collect(),
            place: values[0].place.clone(),
            uses: values.iter().flat_map(|value| value.uses.clone()).collect(),
            shape: Shape::List(values.into_iter().map(|value| value.shape).collect()),
        }]
    }

    /// Orders the params of a case so that each comes after those that it uses.
    pub fn in_order<'a, 'm>(params: Point<'a, 'm>) -> Result<Point<'a, 'm>> {
        if params.iter().all(|(_, value)| value.uses.is_empty()) {
            return Ok(params);
        }
        let places: HashMap<_, _> = params.iter().map(|(name, _)| *name).zip(0..).collect();
        let place = |name: &String| places.get(name.as_str()).copied();
        let used = params.iter().map(|(_, value)| value.uses.iter().filter_map(place).collect());
        let used = used.collect();
        after_those_used(params, used).map_err(|cycle| {
            let names = Vec::from_iter(cycle.iter().map(|(name, _)| *name)).join(", ");
            cycle[0].1.place.error(format!("these params depend on themselves: {names}"))
        })
    }

    /// The `names`, and all that those among them which are params use in turn.
    pub fn reached<'a>(params: &Point<'a, '_>, names: &'a [String]) -> HashSet<&'a str> {
        let values: HashMap<_, _> = params.iter().copied().collect();
        let (mut reached, mut pending) = (HashSet::new(), Vec::from_iter(names));
        while let Some(name) = pending.pop() {
            if reached.insert(name.as_str()) {
                pending.extend(values.get(name.as_str()).into_iter().flat_map(|value| &value.uses));
            }
        }
        reached
    }

    pub fn expressions(&self) -> Vec<&Expression> {
        self.shape.expressions()
    }

    pub fn render(&self, scope: &Scope) -> Result<Value> {
        self.shape.render(scope)
    }
}

impl FromNode for ParamValue {
    fn from_node(node: &Node, names: &Names) -> Result<Self> {
        let mut uses = Vec::new();
        let shape = Shape::read(node, names, &mut uses)?;
        Ok(Self { written: node.to_value(), place: node.place.clone(), uses, shape })
    }
}

impl Shape {
    fn read(node: &Node, names: &Names, uses: &mut Vec<String>) -> Result<Self> {
        Ok(match &node.content {
            Content::Scalar(Value::String(text)) if text.contains("{{") => {
                let template = Template::parse(text, &node.place, names)?;
                uses.extend(template.expressions().flat_map(|expression| expression.names.clone()));
                Self::Template(template)
            }
            Content::Scalar(value) => Self::Fixed(value.clone()),
            Content::List(_) => Self::List(node.each(|item| Self::read(item, names, uses))?),
            Content::Table(table) => {
                let entry =
                    |(key, node): (&String, _)| Ok((key.clone(), Self::read(node, names, uses)?));
                Self::Table(table.iter().map(entry).collect::<Result<_>>()?)
            }
        })
    }

    fn expressions(&self) -> Vec<&Expression> {
        match self {
            Self::Fixed(_) => Vec::new(),
            Self::Template(template) => template.expressions().collect(),
            Self::List(items) => items.iter().flat_map(Self::expressions).collect(),
            Self::Table(entries) => entries.iter().flat_map(|(_, it)| it.expressions()).collect(),
        }
    }

    fn render(&self, scope: &Scope) -> Result<Value> {
        match self {
            Self::Fixed(value) => Ok(value.clone()),
            Self::Template(template) => template.value(scope),
            Self::List(items) => items.iter().map(|item| item.render(scope)).collect(),
            Self::Table(entries) => {
                entries.iter().map(|(key, shape)| Ok((key.clone(), shape.render(scope)?))).collect()
            }
        }
    }
}

/// A value as it appears in case names and tables.
pub fn label(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => format!("[{}]", Vec::from_iter(items.iter().map(label)).join(",")),
        Value::Object(table) => {
            let entries = table.iter().map(|(key, value)| format!("{key}={}", label(value)));
            format!("{{{}}}", Vec::from_iter(entries).join(","))
        }
        _ => value.to_string(),
    }
}
