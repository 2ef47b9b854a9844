//! Limits on the numbers in a `config.json`, past which building the graph would overflow or never end.

use serde::de::{Deserialize, Deserializer, Error};

pub fn layers<'de, D: Deserializer<'de>>(input: D) -> Result<usize, D::Error> {
    at_most(1024, input)
}

pub fn width<'de, D: Deserializer<'de>>(input: D) -> Result<usize, D::Error> {
    at_most(1 << 24, input)
}

fn at_most<'de, D: Deserializer<'de>>(most: usize, input: D) -> Result<usize, D::Error> {
    let size = usize::deserialize(input)?;
    let problem = || D::Error::custom(format!("{size} should be from 1 to {most}"));
    (1..=most).contains(&size).then_some(size).ok_or_else(problem)
}
