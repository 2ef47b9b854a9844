//! The table from ATen's ops to their translations. Each file holds the rows of one family.

mod activations;
mod arguments;
mod arithmetic;
mod attention;
mod call;
pub mod complex;
mod conv;
mod creation;
mod einsum;
mod indexing;
pub mod integers;
mod logic;
mod losses;
mod matmul;
mod noise;
mod norms;
mod pools;
mod rearranging;
mod recurrent;
mod reductions;
mod sliding;
mod views;

use std::collections::HashMap;
use std::sync::LazyLock;

use xrun_engine::Tensor;
use xrun_pt2::ScalarType;

use crate::Mode;
use crate::error::Translated;
use crate::value::Value;
pub use arguments::Arguments;
pub use call::Call;
pub use views::View;

type One = for<'g> fn(&Call<'_, 'g>) -> Translated<Value<'g>>;
/// It may leave out the last results, which are then refused if anything reads them.
type Many = for<'g> fn(&Call<'_, 'g>) -> Translated<Vec<Value<'g>>>;

#[derive(Clone, Copy)]
pub enum Rule {
    Unary(for<'g> fn(Tensor<'g>) -> Tensor<'g>),
    /// Either operand may be a number.
    Binary(for<'g> fn(Tensor<'g>, Tensor<'g>) -> Tensor<'g>),
    One(One),
    Many(Many),
    /// It reads only the shape of `self`.
    Create(One),
    /// Its result differs from step to step.
    Noise(One),
    /// Noise, or else the identity.
    Dropout(One),
    /// Gives its result, and then any running statistics that it has changed.
    BatchNorm(Many),
    /// A change of type. Most change no number.
    Cast,
    /// Gives a view for each result.
    View(fn(&Arguments) -> Translated<Vec<View>>),
    /// A view that cannot be written through.
    Window(One),
    /// It only checks what the export has already fixed.
    Ignored,
}

/// Each row has the names of some ops, between spaces, and the rule for all their overloads.
type Table = &'static [(&'static str, Rule)];

const FAMILIES: [(&str, Table); 16] = [
    ("Views", views::OPS),
    ("Rearranging", rearranging::OPS),
    ("Indexing", indexing::OPS),
    ("Creation", creation::OPS),
    ("Arithmetic", arithmetic::OPS),
    ("Comparisons and types", logic::OPS),
    ("Activations", activations::OPS),
    ("Reductions", reductions::OPS),
    ("Products and attention", matmul::OPS),
    ("Convolutions", conv::OPS),
    ("Pooling and resizing", pools::OPS),
    ("Norms", norms::OPS),
    ("Recurrent layers", recurrent::OPS),
    ("Losses", losses::OPS),
    ("Complex numbers", complex::OPS),
    ("Noise", noise::OPS),
];

static RULES: LazyLock<HashMap<&str, Rule>> = LazyLock::new(|| {
    let rows = FAMILIES.iter().flat_map(|(_, table)| *table);
    rows.flat_map(|&(names, rule)| names.split_whitespace().map(move |name| (name, rule))).collect()
});

/// How an op differs from the one in the table.
#[derive(Clone, Copy, PartialEq)]
pub enum Variant {
    Plain,
    InPlace,
    /// It never shares memory with its operand.
    Copy,
}

/// `add_` for `aten.add_.Tensor`. Other libraries' ops have no such name.
pub fn base_name(target: &str) -> &str {
    target.strip_prefix("aten.").and_then(|name| name.split('.').next()).unwrap_or_default()
}

pub fn find(target: &str) -> (Option<Rule>, Variant) {
    let name = base_name(target);
    let (plain, variant) = match name {
        "clone" => (name, Variant::Copy),
        "__iand__" => ("__and__", Variant::InPlace),
        "__ior__" => ("__or__", Variant::InPlace),
        "__ixor__" => ("__xor__", Variant::InPlace),
        _ if RULES.contains_key(name) || name.ends_with("__") => (name, Variant::Plain),
        _ => match name.strip_suffix('_') {
            Some(plain) => (plain, Variant::InPlace),
            None => (name.trim_end_matches("_copy"), Variant::Copy),
        },
    };
    (RULES.get(plain).copied(), variant)
}

impl Rule {
    /// The views that a call comes to, if it computes nothing.
    pub fn views(self, arguments: &Arguments, mode: Mode) -> Translated<Option<Vec<View>>> {
        let is_identity = match self {
            Rule::View(views) => return views(arguments).map(Some),
            Rule::Cast => keeps_values(arguments.operand()?.dtype, arguments.result().dtype),
            Rule::Dropout(_) => {
                let is_off = mode == Mode::Infer || !arguments.flag("train", true)?;
                arguments.node.results.len() == 1 && (is_off || arguments.float("p", 0.5)? == 0.0)
            }
            _ => false,
        };
        Ok(is_identity.then(|| vec![View::Reshape]))
    }

    pub fn is_random(self) -> bool {
        matches!(self, Rule::Noise(_) | Rule::Dropout(_))
    }

    pub fn apply<'g>(self, call: &Call<'_, 'g>) -> Translated<Vec<Value<'g>>> {
        if let Some(op) = integers::exact(call) {
            return Ok(vec![integers::apply(call, op)?]);
        }
        let value = match self {
            Rule::Unary(op) => call.x()?.map(op),
            Rule::Binary(op) => call.x()?.zip(&call.second()?, op),
            Rule::Cast => cast(&call.x()?, call.operand()?.dtype, call.result().dtype),
            Rule::One(op)
            | Rule::Create(op)
            | Rule::Noise(op)
            | Rule::Dropout(op)
            | Rule::Window(op) => op(call)?,
            Rule::Many(op) | Rule::BatchNorm(op) => return op(call),
            Rule::View(_) | Rule::Ignored => return Ok(Vec::new()),
        };
        Ok(vec![value])
    }
}

fn keeps_values(from: ScalarType, to: ScalarType) -> bool {
    let holds_them = to != ScalarType::Bool && !from.is_float() && integers::period(to).is_none();
    from == to || from == ScalarType::Bool || to.is_float() || holds_them
}

fn cast<'g>(x: &Value<'g>, from: ScalarType, to: ScalarType) -> Value<'g> {
    match to {
        _ if keeps_values(from, to) => x.clone(),
        ScalarType::Bool => x.map(logic::truth),
        _ => x.map(Tensor::to_integers),
    }
}

#[cfg(test)]
#[test]
fn the_manual_lists_each_op_of_the_table_once() {
    let page = include_str!("../../../../../docs/your-model-ops.md");
    let mut count = 0;
    for (family, table) in FAMILIES {
        let names = table.iter().flat_map(|(names, _)| names.split_whitespace());
        let mut names: Vec<_> = names.map(|name| format!("`{name}`")).collect();
        names.sort_by_key(|name| (name.replace(['`', '_'], ""), name.clone()));
        let row = format!("| {family} | {} |", names.join(" "));
        assert!(page.contains(&row), "the page needs the row\n{row}");
        count += names.len();
    }
    assert_eq!(count, RULES.len(), "an op has two rules");
}
