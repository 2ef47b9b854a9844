//! Passes from program to program, which bring what can be spelt in several ways to one form.

mod attention;
mod counters;
mod fold;
mod identities;
mod masks;
mod siblings;

use crate::error::{Error, Refusals};
use crate::program::Program;
pub use counters::Counters;

/// Runs them all. Calls that cannot be folded for want of a translation go to `refusals`.
pub fn simplify(program: &mut Program, refusals: &mut Refusals) -> Result<Counters, Error> {
    identities::skip_identities(program);
    let counters = counters::take_counters(program);
    attention::recognise_attention(program);
    program.prune();
    siblings::join_sibling_layers(program);
    program.prune();
    fold::fold_constants(program, refusals)?;
    masks::limit_keys(program);
    program.prune();
    Ok(counters)
}
