//! Cuts a list of commands into segments, each of which is one call.

use std::collections::HashMap;

use xrun_engine::device::{Action, Command, Event, Stream};

/// What keeps commands together.
#[derive(PartialEq, Eq, Hash)]
enum Tie {
    Side(Stream),
    Event(Event),
}

/// The shortest runs of commands that share no event and no side stream with another. Each forks
/// from the main stream and joins it again if the whole list does.
pub fn segments(commands: &[Command]) -> impl Iterator<Item = &[Command]> {
    let mut last_use = HashMap::new();
    for (position, command) in commands.iter().enumerate() {
        ties(command).for_each(|tie| _ = last_use.insert(tie, position));
    }
    let mut position = 0;
    std::iter::from_fn(move || {
        let (start, mut last) = (position, position);
        while position <= last {
            last = ties(commands.get(position)?).fold(last, |last, tie| last.max(last_use[&tie]));
            position += 1;
        }
        Some(&commands[start..position])
    })
}

fn ties(command: &Command) -> impl Iterator<Item = Tie> {
    let event = match command.action {
        Action::Record(event) | Action::Wait(event) => Some(Tie::Event(event)),
        Action::Launch(_) => None,
    };
    (command.stream != Stream::MAIN).then_some(Tie::Side(command.stream)).into_iter().chain(event)
}
