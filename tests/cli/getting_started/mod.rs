//! `init`, `doctor`, `schema` and `completions`, the tutorial, and the shipped examples.

mod doctor;
mod examples;
mod init;
mod init_metrics;
mod schema;
mod tutorial;
