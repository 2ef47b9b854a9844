//! Which of a shell's quotes are open at each place in a script.

use regex::regex;

/// Marks a place. No argument can hold it.
pub const PLACE: char = '\0';

#[derive(Clone, Copy, PartialEq)]
pub enum Quoting {
    None,
    Single,
    Double,
    /// The text after `<<END`.
    HereDocument,
    /// A comment, or the text after `<<'END'`.
    Inert,
}

impl Quoting {
    /// Whether the shell takes the character here for more than text.
    pub fn acts_on(self, character: char) -> bool {
        let special = match self {
            Self::None => " \t\n|&;<>()$`\\\"'*?[#{",
            Self::Single => "'",
            Self::Double => "$`\\\"",
            Self::HereDocument => "$`\\",
            Self::Inert => "",
        };
        special.contains(character)
    }
}

/// The quoting at each `PLACE`.
pub fn at_places(mut script: &str) -> Vec<Quoting> {
    let here_document = regex!(r#"^<<-?[ \t]*(['"\\]?)([A-Za-z_][0-9A-Za-z_-]*)['"]?"#);
    let (mut found, mut documents) = (Vec::new(), Vec::new());
    // What is open, innermost last, each with the character that closes it.
    let (mut open, mut previous) = (Vec::<(Quoting, char)>::new(), ' ');
    while let Some(character) = script.chars().next() {
        let (quoting, closing) = open.last().copied().unwrap_or((Quoting::None, PLACE));
        let mut length = character.len_utf8();
        match (quoting, character) {
            (_, PLACE) => found.push(quoting),
            _ if character == closing => drop(open.pop()),
            (Quoting::Single | Quoting::Inert, _) => {}
            (_, '\\') => {
                length +=
                    script[1..].chars().next().filter(|c| *c != PLACE).map_or(0, char::len_utf8)
            }
            (_, '`') => open.push((Quoting::None, '`')),
            (_, '(') if quoting == Quoting::None || previous == '$' => {
                open.push((Quoting::None, ')'))
            }
            (Quoting::None, '\'') => open.push((Quoting::Single, '\'')),
            (Quoting::None, '"') => open.push((Quoting::Double, '"')),
            (Quoting::None, '#') if " \t\n;".contains(previous) => {
                open.push((Quoting::Inert, '\n'))
            }
            (Quoting::None, '<') if previous != '<' => {
                if let Some((whole, [quote, end])) =
                    here_document.captures(script).map(|it| it.extract())
                {
                    documents.push((
                        if quote.is_empty() { Quoting::HereDocument } else { Quoting::Inert },
                        end,
                    ));
                    length = whole.len();
                }
            }
            _ => {}
        }
        (script, previous) = (&script[length..], character);
        if character == '\n' && matches!(quoting, Quoting::None | Quoting::Inert) {
            for (quoting, end) in documents.drain(..) {
                script = past_document(script, end, |line| {
                    found.extend(line.matches(PLACE).map(|_| quoting))
                });
            }
        }
    }
    found
}

fn past_document<'s>(mut script: &'s str, end: &str, mut visit: impl FnMut(&str)) -> &'s str {
    while !script.is_empty() {
        let (line, rest) = script.split_once('\n').unwrap_or((script, ""));
        script = rest;
        if line.trim_start_matches('\t') == end {
            break;
        }
        visit(line);
    }
    script
}
