//! What keeps a gate on stored baselines from being lost or misread.

mod blessing;
mod lost;
#[cfg(target_os = "linux")]
mod machine;
mod samples;

use crate::project::Project;

const FILE: &str = "reports/baselines/lab/m.toml";
const METRIC: &str = "[metrics.t]\nregex = 't={{ number }}'\nbetter = 'lower'\n";

/// Blessed on the machine `lab` with `t=10`. It now prints `t=100`.
fn slowed(top: &str, options: &str) -> Project {
    let project = Project::printing("t=10", &format!("{top}\n{METRIC}"));
    project.xrun(&format!("m.toml --machine lab --bless {options}")).exits(0);
    project.and("output", "t=100")
}
