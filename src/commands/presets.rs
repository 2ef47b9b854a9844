//! `xrun presets`.

use crate::error::{Error, Exit};
use crate::manifest::presets;
use crate::output::print;

pub fn run(name: Option<&str>) -> Result<Exit, Error> {
    match name {
        Some(name) => print(presets::find(name)?.text)?,
        None => print(&listing())?,
    }
    Ok(Exit::Passed)
}

fn listing() -> String {
    let width = presets::ALL.iter().map(|preset| preset.name.len()).max().unwrap_or_default();
    let lines = presets::ALL.iter().map(|it| format!("{:width$}  {}\n", it.name, it.description()));
    lines.collect()
}
