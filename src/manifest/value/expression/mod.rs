//! Expressions, and the values they see.

mod draws;
mod field;
mod limits;
mod order;
mod quote;
mod read_csv;
mod scope;
mod spacing;
mod tokens;

use std::sync::LazyLock;

use minijinja::value::{Serde, ValueKind};
use minijinja::{Environment, ErrorKind, State, UndefinedBehavior};
use serde_json::Value;

pub use self::draws::Draw;
use self::limits::{Excess, ITEM_BYTES, MOST_OPERATORS, MOST_WORK, with_stack_for};
pub use self::order::{after_those_used, in_dependency_order};
pub use self::read_csv::CsvFiles;
pub use self::scope::Scope;
use self::spacing::Spacing;
use self::tokens::Tokens;
use super::ports;
use crate::manifest::tree::{FromNode, Names, Node};
use crate::manifest::{Error, Place, Result};

/// How much of an expression a message quotes.
const LONGEST_SHOWN: usize = 120;

const TOO_LARGE: &str = "make large data with a program in [setup], and pass on its path";

static LANGUAGE: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut language = Environment::new();
    language.set_undefined_behavior(UndefinedBehavior::Strict);
    language.add_filter("quote", quote::quote);
    language.add_filter("with_field", field::with_field);
    for (name, spacing) in [("linspace", Spacing::Linear), ("logspace", Spacing::Logarithmic)] {
        language.add_function(name, move |state: &State, from, to, count| {
            spacing.list(state, from, to, count)
        });
    }
    limits::impose(&mut language);
    language
});

pub struct Expression {
    pub text: String,
    pub place: Place,
    /// The names it uses.
    pub names: Vec<String>,
    /// The names and dotted paths that it multiplies or orders.
    operands: Vec<String>,
    /// The free ports that it uses.
    ports: Vec<String>,
    /// `safe` or `quote` if it has that filter, which shows that its author has thought of a shell.
    pub shell_filter: Option<&'static str>,
    is_lookup: bool,
    operators: usize,
    most_mentions: usize,
    compiled: minijinja::Expression<'static, 'static>,
}

impl Expression {
    pub fn compile(text: &str, place: &Place, known: &Names) -> Result<Self> {
        let tokens = Tokens::of(text.trim());
        let operators = tokens.operators();
        if operators > MOST_OPERATORS {
            let problem = "this expression is past the limit of 5,000 operators";
            return place.refuse(problem, "work out its parts in params of their own");
        }
        with_stack_for(operators, || Self::of(text.trim().to_owned(), &tokens, place, known))
    }

    fn of(text: String, tokens: &Tokens, place: &Place, known: &Names) -> Result<Self> {
        let source = tokens.with_filters(limits::PAID, limits::COPIED);
        // MiniJinja does not look for names in what is sliced, as `model` is in `model[:3]`.
        let unsliced = text.contains(':').then(|| Tokens::of(&source).with_slices_as_lookups());
        let compiled = LANGUAGE.compile_expression_owned(source).map_err(|error| {
            let problem = format!("`{}` is not an expression: {}", shown(&text), detail(&error));
            place.error(problem).help("for a literal {{ in a template, write {{ '{{' }}")
        })?;
        let unsliced = unsliced.and_then(|text| LANGUAGE.compile_expression_owned(text).ok());
        let studied = unsliced.as_ref().unwrap_or(&compiled);
        let mut names = Vec::from_iter(studied.undeclared_variables(false));
        names.sort();
        // A param or a metric may be called `port`, and then that is what the word means.
        let is_port = |name: &String| name == "port";
        let mut ports = Vec::new();
        if names.iter().any(is_port) && !known.iter().any(is_port) {
            ports = ports::named_in(&text);
            if ports.is_empty() {
                let help = "declare it in [params], or name a free port: port.server";
                return Err(place.error("unknown name `port`").help(help));
            }
            names.retain(|name| !is_port(name));
        }
        let is_function = |name: &str| LANGUAGE.globals().any(|(global, _)| global == name);
        if let Some(name) = names.iter().find(|name| !known.contains(name) && !is_function(name)) {
            return Err(place.error(format!("unknown name `{name}`")).suggest(name, known));
        }
        let mut operands = Vec::from_iter(studied.undeclared_variables(true));
        operands.retain(|path| is_operand(&text, path));
        Ok(Self {
            shell_filter: ["safe", "quote"].into_iter().find(|name| tokens.has_filter(name)),
            is_lookup: tokens.is_lookup(),
            operators: tokens.operators(),
            most_mentions: tokens.most_mentions(&names),
            operands,
            ports,
            text,
            place: place.clone(),
            names,
            compiled,
        })
    }

    pub fn evaluate(&self, scope: &Scope) -> Result<Value> {
        let values = self.names.iter().filter_map(|name| {
            let value = match scope.get(name) {
                _ if name == "env" => scope.env(),
                Some(value) => Serde(value).into(),
                None => scope.functions.get(name.as_str())?.clone(),
            };
            Some((name.as_str(), value))
        });
        let ports = self.ports_in(scope)?.map(|ports| ("port", ports));
        let context = minijinja::Value::from_pairs(values.chain(ports));
        self.refuse_numbers_in_quotes(&context)?;
        // Each mention of a name repeats its value.
        let share = MOST_WORK / self.most_mentions.max(1);
        if share < scope::MOST_BYTES && matches!(limits::size(&context, share), Err(Excess::Size)) {
            return Err(self.too_much_work());
        }
        with_stack_for(self.operators, || {
            let value = self.compiled.eval(context).map_err(|error| match error.kind() {
                ErrorKind::OutOfFuel => self.too_much_work(),
                _ => self.error(&format!("failed: {}", detail(&error))),
            })?;
            self.pay_for(&value, scope)?;
            self.convert(&value)
        })
    }

    fn too_much_work(&self) -> Error {
        self.error("is past the limit of 3,000,000 steps").help(TOO_LARGE)
    }

    /// A number is free, as a formula gives one for every point of a curve.
    fn pay_for(&self, value: &minijinja::Value, scope: &Scope) -> Result<()> {
        let size =
            limits::size(value, scope.bytes_left() + ITEM_BYTES).map_err(
                |excess| match excess {
                    Excess::Size => self
                        .error("takes the values of this case past the limit of 32 MiB")
                        .help(TOO_LARGE),
                    Excess::Depth => self.error("nests lists or tables past the limit of 100 deep"),
                },
            )?;
        scope.spend(size - ITEM_BYTES);
        Ok(())
    }

    fn ports_in(&self, scope: &Scope) -> Result<Option<minijinja::Value>> {
        let ports = self.ports.iter().map(|name| {
            let port = ports::text_of(name, scope.ports.as_deref());
            let port = port.map_err(|error| self.error(&format!("finds no free port: {error}")))?;
            Ok((name.as_str(), port))
        });
        let ports = ports.collect::<Result<Vec<_>>>()?;
        Ok((!ports.is_empty()).then(|| minijinja::Value::from_pairs(ports)))
    }

    /// `"8" * 2` would be 88, and `"8" > 64` true.
    fn refuse_numbers_in_quotes(&self, context: &minijinja::Value) -> Result<()> {
        let is_quoted_number = |path: &&String| {
            let value = path.split('.').try_fold(context.clone(), |value, key| value.get_attr(key));
            value.is_ok_and(|value| value.as_str().is_some_and(|text| text.parse::<f64>().is_ok()))
        };
        self.operands.iter().find(is_quoted_number).map_or(Ok(()), |path| {
            let error = self.error(&format!("uses `{path}` as a number, but it is text"));
            Err(error.help(format!("write the value without quotes, or use `{path} | float`")))
        })
    }

    /// Whether the condition is met.
    pub fn holds(&self, scope: &Scope) -> Result<bool> {
        Ok(minijinja::Value::from(Serde(self.evaluate(scope)?)).is_true())
    }

    fn convert(&self, value: &minijinja::Value) -> Result<Value> {
        let items = || value.try_iter().into_iter().flatten();
        let at = |key: &_| self.convert(&value.get_item(key).unwrap_or_default());
        match value.kind() {
            ValueKind::Undefined => Err(self.error("has no value").help(self.help_for_undefined())),
            ValueKind::None => Ok(Value::Null),
            ValueKind::Bool => Ok(value.is_true().into()),
            ValueKind::Number => self.convert_number(value),
            ValueKind::Seq | ValueKind::Iterable => {
                items().map(|item| self.convert(&item)).collect()
            }
            ValueKind::Map => items().map(|key| Ok((key.to_string(), at(&key)?))).collect(),
            _ => Ok(value.to_string().into()),
        }
    }

    fn help_for_undefined(&self) -> &'static str {
        if self.uses("port") && !ports::named_in(&self.text).is_empty() {
            return "the param `port` hides the free ports; to use those, rename it";
        }
        "check the spelling, or give a value for this case with `| default(…)` or `else none`"
    }

    pub fn uses(&self, name: &str) -> bool {
        self.names.iter().any(|used| used == name)
    }

    /// `batch / 2` is 16, not 16.0, while a param written as 1.0 stays that.
    fn convert_number(&self, value: &minijinja::Value) -> Result<Value> {
        if let Some(whole) = value.as_i64().filter(|_| value.is_integer() || !self.is_lookup) {
            return Ok(whole.into());
        }
        let number = f64::try_from(value.clone()).ok().and_then(serde_json::Number::from_f64);
        let infinite = || self.error(&format!("gives {value}, which is not finite"));
        number.map(Value::Number).ok_or_else(infinite)
    }

    pub fn error(&self, problem: &str) -> Error {
        let mut error = self.place.error(format!("`{}` {problem}", shown(&self.text)));
        error.depends_on_environment = self.uses("env");
        error
    }
}

fn shown(expression: &str) -> String {
    match expression.char_indices().nth(LONGEST_SHOWN) {
        Some((end, _)) => format!("{}…", &expression[..end]),
        None => expression.to_owned(),
    }
}

/// Whether `path` stands, whole and unfiltered, next to `*`, `<` or `>`.
fn is_operand(expression: &str, path: &str) -> bool {
    const OPERATORS: [char; 3] = ['*', '<', '>'];
    let is_in_name = |c: char| c.is_alphanumeric() || "_.".contains(c);
    expression.match_indices(path).any(|(start, _)| {
        let (before, after) = (&expression[..start], &expression[start + path.len()..]);
        let is_whole = !before.ends_with(is_in_name) && !after.starts_with(is_in_name);
        let (before, after) = (before.trim_end().trim_end_matches('='), after.trim_start());
        is_whole
            && !after.starts_with('|')
            && (before.ends_with(OPERATORS) || after.starts_with(OPERATORS))
    })
}

/// The error of a function or filter.
fn invalid(problem: impl Into<String>) -> minijinja::Error {
    minijinja::Error::new(ErrorKind::InvalidOperation, problem.into())
}

fn detail(error: &minijinja::Error) -> String {
    error.detail().map_or_else(|| error.kind().to_string(), str::to_owned)
}

/// A condition or a formula, which is written without braces.
impl FromNode for Expression {
    fn from_node(node: &Node, names: &Names) -> Result<Self> {
        let text = String::from_node(node, names)?;
        if text.trim_start().starts_with("{{") {
            return node.place.refuse("this is an expression already", "leave out the {{ }}");
        }
        Self::compile(&text, &node.place, names)
    }
}
