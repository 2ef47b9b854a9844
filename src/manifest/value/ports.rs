//! `port.NAME` in expressions.

use std::io;

use regex::regex;

/// How the placeholder of a port starts.
pub const SOME_PORT: &str = "<port.";

/// The ports of one attempt.
pub trait Ports: Send + Sync {
    /// The same each time that a name is asked for.
    fn get(&self, name: &str) -> io::Result<u16>;
}

/// The names in `port.NAME` and `port['NAME']`.
pub fn named_in(expression: &str) -> Vec<String> {
    let mention = regex!(r#"(?-u:\b)port(?:\.([0-9A-Za-z_]+)|\[ *['"]([^'"]+)['"] *\])"#);
    mention.captures_iter(expression).map(|found| found.extract::<1>().1[0].to_owned()).collect()
}

/// Text like its placeholder, so that an expression which passes planning also works in an attempt.
pub fn text_of(name: &str, ports: Option<&dyn Ports>) -> io::Result<String> {
    match ports {
        Some(ports) => Ok(ports.get(name)?.to_string()),
        None => Ok(format!("{SOME_PORT}{name}>")),
    }
}
