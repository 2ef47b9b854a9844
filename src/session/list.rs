//! `xrun list`.

use std::path::Path;

use super::{Error, Exit, print, say};
use crate::execute::Machine;
use crate::plan::{self, Case, SOME_DIR, Selection};
use crate::report::fallback_notices;

pub fn list(selection: &Selection) -> Result<Exit, Error> {
    let manifests = selection.load()?;
    let cases = plan::plan(&manifests, selection, &mut Machine::for_listing())?;
    if cases.is_empty() {
        return Err(Error::NoCases);
    }
    announce_fallbacks(&cases);
    let mut text = String::new();
    for case in &cases {
        let spec = case.spec();
        text += &case.name;
        text.extend(spec.profile.iter().map(|profile| format!(" (profile {profile})")));
        text.extend(case.skip.iter().map(|reason| format!(" (skipped: {reason})")));
        text.extend(
            spec.description
                .iter()
                .map(|description| format!("  # {}", description.replace('\n', " "))),
        );
        text += &format!("\n  {}\n", case.job(Path::new(SOME_DIR))?.command_line());
    }
    print(&text)?;
    Ok(Exit::Passed)
}

pub(super) fn announce_fallbacks(cases: &[Case]) {
    fallback_notices(cases.iter().map(|case| (&case.fallback, &case.spec().profile)))
        .iter()
        .for_each(say);
}
