//! `init`, `doctor`, `schema` and `completions`, the tutorial, the docs' links and the examples.

mod doctor;
mod examples;
mod init;
mod init_metrics;
mod init_points;
mod init_presets;
mod links;
mod schema;
mod tutorial;
