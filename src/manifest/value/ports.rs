//! `port.NAME` in expressions.

use std::io;
use std::sync::LazyLock;

use regex::Regex;

/// How the placeholder of a port starts.
pub const SOME_PORT: &str = "<port.";

/// The ports of one attempt.
pub trait Ports: Send + Sync {
    /// The same each time that a name is asked for.
    fn get(&self, name: &str) -> io::Result<u16>;
}

/// The names in `port.NAME` and `port['NAME']`.
pub fn named_in(expression: &str) -> Vec<String> {
    static USE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?-u:\b)port(?:\.([0-9A-Za-z_]+)|\[ *['"]([^'"]+)['"] *\])"#)
            .expect("the pattern is valid")
    });
    USE.captures_iter(expression).map(|found| found.extract::<1>().1[0].to_owned()).collect()
}

/// Text like its placeholder, so that an expression which passes planning also works in an attempt.
pub fn text_of(name: &str, ports: Option<&dyn Ports>) -> io::Result<String> {
    match ports {
        Some(ports) => Ok(ports.get(name)?.to_string()),
        None => Ok(format!("{SOME_PORT}{name}>")),
    }
}
