//! Graphs, compiled and run through the engine's public interface.

mod embeddings;
mod mistakes;
mod networks;
mod noise;
mod precision;
mod random_networks;
mod recurrences;
mod steps;
mod variables;
mod whole_numbers;
