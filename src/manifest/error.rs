//! Places in manifests, and the errors that point at them.

use std::fmt;
use std::sync::Arc;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// How many characters of a line an error shows on each side of its place.
const EXCERPT_REACH: usize = 120;

/// The text of one manifest file.
pub struct SourceFile {
    pub name: String,
    pub text: String,
}

/// Where something was written. Shown as `file:line`.
#[derive(Clone)]
pub struct Place {
    pub file: Arc<SourceFile>,
    pub offset: usize,
}

impl Place {
    pub fn error(&self, message: impl Into<String>) -> Error {
        Error::new(message).at(self)
    }

    /// Fails here, and says how to mend it.
    pub fn refuse<T>(&self, problem: impl Into<String>, help: impl Into<String>) -> Result<T> {
        Err(self.error(problem).help(help))
    }

    /// The name of the preset that it is in.
    pub fn preset(&self) -> Option<&str> {
        self.file.name.strip_prefix(super::presets::PREFIX)
    }

    /// The text of the file before this place, and from it on.
    pub(super) fn around(&self) -> (&str, &str) {
        let text = &self.file.text;
        text.split_at_checked(self.offset).unwrap_or((text, ""))
    }

    fn line(&self) -> usize {
        self.around().0.matches('\n').count() + 1
    }

    fn write_excerpt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (before, after) = self.around();
        let before = before.rsplit('\n').next().unwrap_or_default();
        let after = after.lines().next().unwrap_or_default();
        let before = match before.char_indices().nth_back(EXCERPT_REACH) {
            Some((start, _)) => &format!("…{}", &before[start..]),
            None => before,
        };
        let after = match after.char_indices().nth(EXCERPT_REACH) {
            Some((end, _)) => &format!("{}…", &after[..end]),
            None => after,
        };
        let indent: String = before.chars().map(|c| if c == '\t' { c } else { ' ' }).collect();
        write!(f, "\n  --> {self}\n   | {before}{after}\n   | {indent}^")
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.file.name, self.line())
    }
}

impl fmt::Debug for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// What is wrong with a manifest, or with the way it was asked for.
#[derive(Debug, Default)]
pub struct Error {
    pub message: String,
    place: Option<Place>,
    help: Vec<String>,
    /// It might not arise with other environment variables.
    pub depends_on_environment: bool,
}

impl Error {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), ..Self::default() }
    }

    pub fn at(self, place: &Place) -> Self {
        Self { place: Some(place.clone()), ..self }
    }

    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.help.push(help.into());
        self
    }

    /// Offers the choice nearest to `given`, or all of them if none is near.
    pub fn suggest<S: AsRef<str>>(self, given: &str, choices: impl IntoIterator<Item = S>) -> Self {
        let choices: Vec<S> = choices.into_iter().collect();
        let choices: Vec<&str> = choices.iter().map(AsRef::as_ref).collect();
        let likeness = |choice: &str| strsim::jaro_winkler(&given.to_lowercase(), choice);
        match choices.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
            None => self.help("none is declared"),
            Some(nearest) if likeness(nearest) > 0.75 => {
                self.help(format!("did you mean `{nearest}`?"))
            }
            Some(_) => self.help(format!("the choices are {}", choices.join(", "))),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)?;
        if let Some(place) = &self.place {
            place.write_excerpt(f)?;
        }
        let preset = self.place.as_ref().and_then(Place::preset);
        let preset = preset.map(|name| format!("`xrun presets {name}` prints this preset"));
        self.help.iter().chain(&preset).try_for_each(|help| write!(f, "\n  help: {help}"))
    }
}

impl std::error::Error for Error {}
