//! What a key can hold: quantities, expressions, templates and patterns.

mod escaped;
pub mod expression;
pub mod pattern;
pub mod ports;
pub mod quantity;
pub mod template;
pub mod units;
