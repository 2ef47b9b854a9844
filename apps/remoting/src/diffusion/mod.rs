//! Stable Diffusion.

use std::io::Write;

use anyhow::{Result, bail};

#[derive(clap::Args)]
pub struct Arguments {}

pub fn run(_: &Arguments, _: &mut dyn Write) -> Result<()> {
    bail!("this is not built yet")
}
