//! What keeps an expression from taking all memory, stack or time.
//!
//! MiniJinja's fuel pays for what an expression makes. But a list can hold one value many times at
//! no cost, as `[a] * n` does, and printing or comparing that list is not paid for. So whatever can
//! repeat a value pays here for its full size.

use minijinja::value::{Rest, ValueKind, ValueOrKwargs};
use minijinja::{Environment, Error, State, Value, filters, functions};

pub const MOST_OPERATORS: usize = 5000;
/// For one expression.
const FUEL: u64 = 3_000_000;
/// MiniJinja's own rates.
const BYTES_PER_FUEL: usize = 64;
pub const ITEM_BYTES: usize = 32;
pub const MOST_WORK: usize = FUEL as usize * BYTES_PER_FUEL;
/// Stored runs are read back only to a depth of 128.
const DEEPEST: usize = 100;

/// The filter that pays for a product.
pub const PAID: &str = "paid_for";
/// The filter that pays for a slice, and copies its items.
pub const COPIED: &str = "copied";

pub enum Excess {
    Size,
    Depth,
}

/// The bytes that it would take if nothing in it were shared. It stops counting past `most`.
pub fn size(value: &Value, most: usize) -> Result<usize, Excess> {
    let mut left = most;
    take(value, &mut left, 0).map(|()| most - left)
}

fn take(value: &Value, left: &mut usize, depth: usize) -> Result<(), Excess> {
    *left =
        left.checked_sub(ITEM_BYTES + value.as_str().map_or(0, str::len)).ok_or(Excess::Size)?;
    let Some(mut items) = value.as_object().and_then(|object| object.try_iter()) else {
        return Ok(());
    };
    if depth == DEEPEST {
        return Err(Excess::Depth);
    }
    items.try_for_each(|item| {
        take(&item, left, depth + 1)?;
        match value.kind() {
            ValueKind::Map => take(&value.get_item(&item).unwrap_or_default(), left, depth + 1),
            _ => Ok(()),
        }
    })
}

/// The bytes of work that a filter may do with these arguments, its input among them.
type Cost = fn(&[Value]) -> usize;

pub fn impose(language: &mut Environment) {
    language.set_fuel(Some(FUEL));
    language.add_filter(PAID, paid_for);
    language.add_filter(COPIED, copied);
    language.add_function("range", |state: &State, lower, upper, step| {
        paid_for(state, functions::range(lower, upper, step)?)
    });
    let repeating: [(_, _, Cost); 14] = [
        ("batch", Value::from_function(filters::batch), |_| 0),
        ("chain", Value::from_function(filters::chain), |_| 0),
        ("zip", Value::from_function(filters::zip), |_| 0),
        ("slice", Value::from_function(filters::slice), a_list_for_each_slice),
        ("sum", Value::from_function(filters::sum), a_copy_for_each_term),
        ("format", Value::from_function(filters::format), arguments_for_each_key),
        ("groupby", Value::from_function(filters::groupby), arguments_for_each_item),
        ("map", Value::from_function(filters::map), arguments_for_each_item),
        ("reject", Value::from_function(filters::reject), arguments_for_each_item),
        ("rejectattr", Value::from_function(filters::rejectattr), arguments_for_each_item),
        ("select", Value::from_function(filters::select), arguments_for_each_item),
        ("selectattr", Value::from_function(filters::selectattr), arguments_for_each_item),
        ("sort", Value::from_function(filters::sort), arguments_for_each_item),
        ("trim", Value::from_function(filters::trim), arguments_for_each_item),
    ];
    for (name, filter, cost) in repeating {
        language.add_filter(name, move |state: &mut State, arguments: Rest<ValueOrKwargs>| {
            let arguments = arguments.into_values();
            pay(state, cost(&arguments))?;
            let value = filter.call(state, &arguments)?;
            paid_for(state, value)
        });
    }
}

fn paid_for(state: &State, value: Value) -> Result<Value, Error> {
    pay(state, total_size(std::slice::from_ref(&value))).map(|()| value)
}

/// MiniJinja's slice of a list walks past the items before it whenever it is read.
fn copied(state: &State, slice: Value) -> Result<Value, Error> {
    match paid_for(state, slice)? {
        slice if slice.kind() == ValueKind::Iterable => Ok(slice.try_iter()?.collect()),
        slice => Ok(slice),
    }
}

fn pay(state: &State, bytes: usize) -> Result<(), Error> {
    state.consume_fuel((bytes / BYTES_PER_FUEL) as u64)
}

fn total_size(values: &[Value]) -> usize {
    let sizes = values.iter().map(|value| size(value, MOST_WORK).unwrap_or(usize::MAX));
    sizes.fold(0, usize::saturating_add)
}

fn arguments_for_each_item(arguments: &[Value]) -> usize {
    let [input, others @ ..] = arguments else { return 0 };
    input.len().unwrap_or(1).saturating_mul(total_size(others))
}

/// `%(key)s` can print one argument many times.
fn arguments_for_each_key(arguments: &[Value]) -> usize {
    let [format, others @ ..] = arguments else { return 0 };
    format.as_str().unwrap_or_default().matches("%(").count().saturating_mul(total_size(others))
}

fn a_list_for_each_slice(arguments: &[Value]) -> usize {
    arguments.get(1).and_then(Value::as_usize).unwrap_or(0).saturating_mul(4 * ITEM_BYTES)
}

/// A sum of texts or lists copies what it has so far, again and again.
fn a_copy_for_each_term(arguments: &[Value]) -> usize {
    let [terms, others @ ..] = arguments else { return 0 };
    let named = others.last().and_then(|named| named.get_attr("start").ok());
    let start = named.filter(|it| !it.is_undefined()).or_else(|| others.get(1).cloned());
    let copies = start.filter(|start| !start.is_number()).and(terms.len()).unwrap_or(0);
    copies.saturating_mul(total_size(arguments)) / ITEM_BYTES
}

/// MiniJinja recurses once for each operator, so a long expression gets a stack of its own.
pub fn with_stack_for<T: Send>(operators: usize, work: impl FnOnce() -> T + Send) -> T {
    if operators < 64 {
        return work();
    }
    let thread = std::thread::Builder::new().stack_size((8 << 20) + (operators << 14));
    std::thread::scope(|scope| {
        let thread = thread.spawn_scoped(scope, work).expect("a thread can be started");
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
