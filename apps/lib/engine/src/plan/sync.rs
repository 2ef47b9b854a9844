//! Adds the events that make several streams act as if they ran their tasks in the order of issue.

use std::collections::{BTreeSet, HashMap};

use super::Commands;
use super::memory::Arena;
use super::schedule::Slot;
use crate::device::{Action, Command, Event, Stream};
use crate::lower::{Access, Program, Storage};

pub fn commands(program: &Program, arena: &Arena, slots: &[Slot]) -> Commands {
    let waits = waits(program, arena, slots);
    let awaited: BTreeSet<usize> = waits.iter().flatten().copied().collect();
    let sides: BTreeSet<Stream> =
        slots.iter().map(|slot| slot.stream).filter(|&stream| stream != Stream::MAIN).collect();

    // An event has the number of the slot that it follows; forks and joins come after those.
    let mut commands = Vec::new();
    let mut push = |stream, action| commands.push(Command { stream, action });
    for &side in &sides {
        let fork = Event(slots.len() + 2 * side.0);
        push(Stream::MAIN, Action::Record(fork));
        push(side, Action::Wait(fork));
    }
    for (position, slot) in slots.iter().enumerate() {
        waits[position].iter().for_each(|&earlier| push(slot.stream, Action::Wait(Event(earlier))));
        push(slot.stream, Action::Launch(slot.task));
        if awaited.contains(&position) {
            push(slot.stream, Action::Record(Event(position)));
        }
    }
    for &side in &sides {
        let join = Event(slots.len() + 2 * side.0 + 1);
        push(side, Action::Record(join));
        push(Stream::MAIN, Action::Wait(join));
    }
    commands
}

/// For each slot, the slots on other streams that it must wait for and that nothing before it has.
fn waits(program: &Program, arena: &Arena, slots: &[Slot]) -> Vec<Vec<usize>> {
    let mut history: HashMap<(Stream, Storage), Vec<(usize, Access)>> = HashMap::new();
    // For each slot, the last slot of each stream that is known to be done when it is.
    let mut done_after: Vec<[Option<usize>; Stream::COUNT]> = Vec::new();
    let mut done = [[None; Stream::COUNT]; Stream::COUNT];
    let of_slot = |(position, slot): (usize, &Slot)| {
        let accesses: Vec<_> =
            program.tasks[slot.task].accesses().map(|access| arena.physical(&access)).collect();
        let done = &mut done[slot.stream.0];
        let mut waits = Vec::new();
        for other in (0..Stream::COUNT).filter(|&other| other != slot.stream.0) {
            let last_conflict = |access: &Access| {
                let earlier = history.get(&(Stream(other), access.storage))?.iter().rev();
                let mut running = earlier.take_while(|(earlier, _)| Some(*earlier) > done[other]);
                Some(running.find(|(_, earlier)| earlier.conflicts_with(access))?.0)
            };
            let on_other = |&earlier: &usize| slots[earlier].stream.0 == other;
            let is_paced = slot.is_held_back && other == Stream::MAIN.0;
            let pace = is_paced.then(|| (0..position).rfind(on_other)).flatten();
            let needed = accesses.iter().filter_map(last_conflict).chain(pace).max();
            if let Some(earlier) = needed.filter(|&earlier| Some(earlier) > done[other]) {
                // Each wait slows the critical path, so it takes in the tasks issued together.
                let together = (earlier..position).take_while(on_other).last();
                let earlier = together.filter(|_| slot.stream == Stream::MAIN).unwrap_or(earlier);
                waits.push(earlier);
                *done = std::array::from_fn(|stream| done[stream].max(done_after[earlier][stream]));
            }
        }
        done[slot.stream.0] = Some(position);
        done_after.push(*done);
        for access in accesses {
            history.entry((slot.stream, access.storage)).or_default().push((position, access));
        }
        waits
    };
    slots.iter().enumerate().map(of_slot).collect()
}
