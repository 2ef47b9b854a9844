//! `init`, `doctor`, `schema` and `completions`, the tutorial, and the shipped examples.

mod doctor;
mod examples;
mod init;
mod init_metrics;
mod init_points;
mod init_presets;
mod schema;
mod tutorial;
