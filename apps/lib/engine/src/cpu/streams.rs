//! Turns streams and events into one sequence of launches.

use std::collections::{HashMap, VecDeque};

use crate::device::{Action, Command, DeviceError, KernelLaunch, Result, Stream};

/// The launches, with their positions, in the order got by always advancing the lowest stream that
/// is not waiting. Other work thus runs as late as its events allow, which exposes a missing
/// dependency.
pub fn running_order(commands: &[Command]) -> Result<Vec<(usize, &KernelLaunch)>> {
    let awaited = match_events(commands)?;
    let mut queues: [VecDeque<usize>; Stream::COUNT] = Default::default();
    for (position, command) in commands.iter().enumerate() {
        queues[command.stream.0].push_back(position);
    }
    let mut done = vec![false; commands.len()];
    let mut launches = Vec::new();
    // Waits point only backwards in the list, so some stream can advance until all are empty.
    while let Some(position) = queues.iter_mut().find_map(|queue| {
        let ready = awaited[*queue.front()?].is_none_or(|record| done[record]);
        ready.then(|| queue.pop_front())?
    }) {
        done[position] = true;
        launches.extend(commands[position].launch().map(|launch| (position, launch)));
    }
    Ok(launches)
}

/// For each command that waits, the position of the latest record of its event. Also checks that
/// every stream forks from the main one and joins it again, as a GPU needs.
fn match_events(commands: &[Command]) -> Result<Vec<Option<usize>>> {
    let invalid = |fault: String| Err(DeviceError::Invalid(fault));
    // `seen[a][b]` counts the launches of stream b that precede the next command of stream a.
    let mut seen = [[0_usize; Stream::COUNT]; Stream::COUNT];
    let mut forked = [false; Stream::COUNT];
    forked[Stream::MAIN.0] = true;
    let mut records: HashMap<_, (usize, [usize; Stream::COUNT])> = HashMap::new();
    let mut awaited = vec![None; commands.len()];
    for (position, Command { stream, action }) in commands.iter().enumerate() {
        let Some(own) = seen.get_mut(stream.0) else {
            return invalid(format!("there is no {stream:?}"));
        };
        match action {
            Action::Wait(event) => {
                let Some(&(record, theirs)) = records.get(event) else {
                    let fault = format!("{stream:?} waits for {event:?}");
                    return invalid(format!("{fault}, which no earlier command records"));
                };
                *own = std::array::from_fn(|other| own[other].max(theirs[other]));
                awaited[position] = Some(record);
                forked[stream.0] = true;
            }
            _ if !forked[stream.0] => {
                return invalid(format!("{stream:?} must first wait for the main stream"));
            }
            Action::Record(event) => _ = records.insert(*event, (position, *own)),
            Action::Launch(_) => own[stream.0] += 1,
        }
    }
    let unjoined = (0..Stream::COUNT).find(|&side| seen[Stream::MAIN.0][side] < seen[side][side]);
    let Some(side) = unjoined.map(Stream) else { return Ok(awaited) };
    invalid(format!("the main stream must wait for {side:?} in the end"))
}
