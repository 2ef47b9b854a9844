//! `init`, `doctor`, `schema` and `completions`, the tutorial, and the shipped examples.

mod examples;
