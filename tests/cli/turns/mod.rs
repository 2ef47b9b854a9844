//! Cases that take turns: with another revision, and with each other.

mod against;
mod compare;
mod reports;
mod trees;

use serde_json::Value;

use crate::project::Project;

const TIME: &str = "metrics.t = { regex = '^t={{ number }}', better = 'lower' }\n";

impl Project {
    /// Commits all but the manifests, as `main`.
    fn on_main(self) -> Self {
        let commit = "git -c user.name=n -c user.email=e@example.org commit -qm old";
        self.shell(&format!("git init -qb main && git add -- . ':!*.toml' && {commit}")).exits(0);
        self
    }

    /// `m.toml` prints the file `output`, which has changed since `main`.
    fn changed(old: &str, new: &str, rest: &str) -> Self {
        Self::printing(old, rest).on_main().and("output", new)
    }
}

/// The ratio and the pairs.
fn figures(paired: &Value) -> (String, u64) {
    let ratio = paired["ratio"].as_f64().map_or("none".to_owned(), |it| format!("{it:.2}"));
    (ratio, paired["pairs"].as_u64().unwrap_or_else(|| panic!("{paired}")))
}
