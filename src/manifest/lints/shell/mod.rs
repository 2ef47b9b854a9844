//! Values in the script of `sh -c` that the shell would split or run.

mod quoting;

use std::collections::HashSet;
use std::slice;

use regex::regex;
use serde_json::Value;

use self::quoting::{PLACE, Quoting};
use crate::manifest::spec::params::Point;
use crate::manifest::value::template::Piece;
use crate::manifest::{
    Error, Expression, Manifest, ParamValue, Place, Program, RunSpec, Scope, Spec, Template,
};

const SHELLS: [&str; 7] = ["sh", "ash", "bash", "dash", "ksh", "mksh", "zsh"];

/// The templates of a program and its arguments.
type Command<'a> = Vec<&'a Template>;

/// Looks through the cases of one sweep, and reports each expression once.
pub struct ShellLint<'m> {
    root: String,
    commands: Vec<(Command<'m>, Option<&'m Expression>)>,
    reported: HashSet<*const Expression>,
    pub lints: Vec<Error>,
}

impl Manifest {
    /// `None` if no command of `spec` can have a script with a value in it.
    pub fn shell_lint<'m>(&self, spec: &'m Spec) -> Option<ShellLint<'m>> {
        let words = |run: &'m RunSpec| {
            let (Program::App(program) | Program::Command(program)) = &run.program;
            Command::from_iter([program].into_iter().chain(&run.args))
        };
        let runs = [&spec.run].into_iter().chain(spec.run.prepare.as_deref()).chain(&spec.setup);
        let commands = runs.map(words).chain([Command::from_iter(&spec.needs.succeeds)]);
        let services = spec.services.iter().map(|it| (words(&it.run), it.when.as_ref()));
        let mut commands = Vec::from_iter(commands.map(|command| (command, None)).chain(services));
        commands.retain(|(command, _)| {
            let is_flag = |it: &&Template| matches!(&it.pieces[..], [Piece::Text(text)] if reads_script(text));
            command.iter().skip_while(|it| !is_flag(it)).any(|it| it.pieces.len() > 1)
        });
        let root = self.root.to_string_lossy().into_owned();
        (!commands.is_empty()).then(|| ShellLint {
            root,
            commands,
            reported: HashSet::new(),
            lints: Vec::new(),
        })
    }
}

impl ShellLint<'_> {
    pub fn check(&mut self, params: &Point, scope: &Scope) {
        let applies =
            |when: &Option<&Expression>| when.is_none_or(|it| it.holds(scope).unwrap_or(false));
        let commands = self.commands.iter().filter(|(_, when)| applies(when));
        for script in commands.filter_map(|(command, _)| script(command, scope)) {
            let pieces = script.pieces.iter().map(|piece| match piece {
                Piece::Text(text) => text.replace(PLACE, ""),
                Piece::Expression(_) => PLACE.to_string(),
            });
            let quotings = quoting::at_places(&String::from_iter(pieces));
            for (index, (expression, quoting)) in script.expressions().zip(quotings).enumerate() {
                if !self.reported.contains(&std::ptr::from_ref(expression))
                    && let Some((problem, help)) = self.fault(expression, quoting, params, scope)
                {
                    self.reported.insert(expression);
                    self.lints.push(place_of(script, index).error(problem).help(help));
                }
            }
        }
    }

    /// The problem and its fix, if the shell would act on the value.
    fn fault(
        &self,
        expression: &Expression,
        quoting: Quoting,
        params: &Point,
        scope: &Scope,
    ) -> Option<(String, String)> {
        let Ok(Value::String(text)) = expression.evaluate(scope) else { return None };
        let names = ParamValue::reached(params, &expression.names);
        let behind = params.iter().filter(|(name, _)| names.contains(name));
        let sources =
            Vec::from_iter(behind.flat_map(|(_, value)| value.expressions()).chain([expression]));
        let has_filter = |name| sources.iter().any(|it| it.shell_filter == Some(name));
        let written = &expression.text;
        let is_literal = ['\'', '"'].iter().any(|it| written.contains(&format!("{it}{text}{it}")));
        if is_literal || has_filter("safe") || (has_filter("quote") && quoting == Quoting::None) {
            return None;
        }
        // Characters that no value holds are the author's own, as the spaces of `join(' ')` are.
        let mut given = String::new();
        expression
            .names
            .iter()
            .filter_map(|name| scope.get(name))
            .for_each(|it| push_texts(it, &mut given));
        let (text, given) = (self.as_in_an_attempt(&text), self.as_in_an_attempt(&given));
        let harmful = text.chars().find(|c| quoting.acts_on(*c) && given.contains(*c));
        let why = match harmful {
            _ if has_filter("quote") => {
                let is_quoted = text.contains(['\'', '"'])
                    && matches!(quoting, Quoting::Single | Quoting::Double);
                let problem = format!("`{written}` is quoted twice for the shell");
                return is_quoted.then(|| (problem, "take away the quotes around it".to_owned()));
            }
            Some(' ') if ["dir", "root", "after"].iter().any(|it| names.contains(it)) => {
                "a folder's name can hold a space".to_owned()
            }
            Some(' ') => "the shell splits it at a space".to_owned(),
            Some(character) => format!("the shell acts on its {character:?}"),
            None if names.contains("env") && quoting != Quoting::Inert => {
                "a variable can hold anything".to_owned()
            }
            None => return None,
        };
        let is_one_term = regex!(r"^[0-9A-Za-z_.]+$").is_match(written);
        let fixed =
            if is_one_term { format!("{written} | quote") } else { format!("({written}) | quote") };
        let help = match quoting {
            Quoting::None => {
                format!("write {{{{ {fixed} }}}}, or use `| safe` if it is meant as shell code")
            }
            Quoting::HereDocument => "pass it in `env`, and write its $NAME here".to_owned(),
            _ => format!("write {{{{ {fixed} }}}}, outside the shell's own quotes"),
        };
        Some((format!("`{written}` is not quoted for the shell: {why}"), help))
    }

    /// With a number for each port, and with folders as they may be in another checkout.
    fn as_in_an_attempt(&self, text: &str) -> String {
        let folder = format!("{} ", self.root);
        let text = regex!("<port\\.[^>]*>").replace_all(text, "1").replace(&self.root, &folder);
        regex!("<dir>|<after\\.[^>]*>").replace_all(&text, regex::NoExpand(&folder)).into_owned()
    }
}

/// Whether these are short options, with `c` among them.
fn reads_script(word: &str) -> bool {
    word.strip_prefix('-')
        .is_some_and(|it| it.contains('c') && it.bytes().all(|byte| byte.is_ascii_alphabetic()))
}

/// The shell may stand behind `env`, `timeout` or any other program. A script that is one
/// expression is meant as code.
fn script<'a>(command: &Command<'a>, scope: &Scope) -> Option<&'a Template> {
    let mut words = command.iter().flat_map(|template| {
        let words = Template::words(slice::from_ref(template), scope).unwrap_or_default();
        words.into_iter().map(move |word| (word, *template))
    });
    let mut is_wanted = None;
    while let Some((word, template)) = words.next() {
        match &mut is_wanted {
            Some(is_wanted) if word.starts_with(['-', '+']) => {
                *is_wanted |= reads_script(&word);
                let takes_value =
                    word == "--rcfile" || (!word.starts_with("--") && word.ends_with(['o', 'O']));
                if takes_value {
                    words.next();
                }
            }
            Some(true) => return Some(template).filter(|script| script.pieces.len() > 1),
            _ => is_wanted = SHELLS.contains(&word.rsplit('/').next()?).then_some(false),
        }
    }
    None
}

fn push_texts(value: &Value, texts: &mut String) {
    match value {
        Value::String(text) => *texts += text,
        Value::Array(items) => items.iter().for_each(|item| push_texts(item, texts)),
        Value::Object(table) => table.values().for_each(|item| push_texts(item, texts)),
        _ => {}
    }
}

/// A script may have many lines, so this looks for the expression in the file.
fn place_of(script: &Template, index: usize) -> Place {
    let (place, source) = (&script.place, script.place.around().1);
    let offset =
        script.expressions().take(index + 1).try_fold(None, |last: Option<usize>, expression| {
            let from = last.map_or(0, |last| last + 2);
            let mut openings = source[from..].match_indices("{{").map(|(at, _)| from + at);
            let text_at = |at: &usize| source[at + 2..].trim_start_matches('{').trim_start();
            openings.next().filter(|at| text_at(at).starts_with(&expression.text)).map(Some)
        });
    Place { offset: place.offset + offset.flatten().unwrap_or(0), ..place.clone() }
}
