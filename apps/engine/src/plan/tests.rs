//! Plans that are broken on purpose. The checker must refuse each, and running one anyway must
//! give other weights, so that comparing schedules would also show the fault.

use super::check::check;
use super::{Order, Plan, PlanError};
use crate::cpu::Cpu;
use crate::device::{Action, Command, Stream};
use crate::lower::Storage;
use crate::{Axis, Engine, Graph, Init, Options, Window};

const WEIGHTS: [&str; 3] = ["first", "second", "third"];

fn plan(order: Order) -> Plan {
    let graph = Graph::new();
    let mut x = graph.variable("images", &[2, 5, 5, 4], Init::Uniform(1.0));
    let weights = WEIGHTS.map(|name| graph.variable(name, &[4, 3, 3, 4], Init::Uniform(0.4)));
    for weight in weights {
        x = x.conv(weight, Window::square(3)).hard_swish();
    }
    let loss = ((x - 1.0) * (x - 1.0)).mean(&[0, 1, 2, 3].map(Axis));
    weights.into_iter().for_each(|weight| weight.assign(weight - loss.gradient(weight) * 0.1));
    crate::engine::plan(&graph, &Options { order, ..Options::default() }).unwrap()
}

fn out_of_order() -> Plan {
    plan(Order::TwoStreams { put_off: vec!["third".into()] })
}

fn train(plan: &Plan) -> [Vec<f32>; 3] {
    let mut engine = Engine::new(Box::new(Cpu::new()), 7);
    let step = engine.load(plan, true).unwrap();
    (0..4).for_each(|_| engine.run(step).unwrap());
    WEIGHTS.map(|name| engine.read(name).unwrap())
}

/// Where the body updates a weight.
fn update_of(plan: &Plan, name: &str) -> usize {
    let variable =
        plan.program.variables.iter().position(|variable| variable.name == name).unwrap();
    let updates =
        |&task: &usize| plan.program.tasks[task].outputs().contains(&Storage::Variable(variable));
    plan.body.iter().position(|command| command.launch().is_some_and(updates)).unwrap()
}

#[test]
fn the_reordered_plan_gives_the_very_same_weights() {
    let reordered = out_of_order();
    assert_eq!(reordered.summary().put_off_gradients, 1);
    assert_eq!(train(&reordered), train(&plan(Order::Usual)));
}

#[test]
fn a_plan_lacking_any_one_dependency_is_refused() {
    let whole = out_of_order();
    let is_wait = |&index: &usize| matches!(whole.body[index].action, Action::Wait(_));
    let waits: Vec<usize> = (0..whole.body.len()).filter(is_wait).collect();
    assert!(waits.len() >= 5, "{:?}", whole.body);
    for index in waits {
        let mut broken = whole.clone();
        let wait = broken.body.remove(index);
        assert!(
            matches!(check(&broken), Err(PlanError::Race(..) | PlanError::Detached(_))),
            "{wait:?}"
        );
    }
}

#[test]
fn a_forward_pass_that_does_not_wait_for_put_off_work_gives_other_weights() {
    let mut broken = out_of_order();
    let join = broken.body.len() - 1;
    let waits = |command: &Command<usize>| {
        command.stream == Stream::MAIN && matches!(command.action, Action::Wait(_))
    };
    let first = broken.body[..join].iter().position(waits).unwrap();
    broken.body.remove(first);
    assert!(matches!(check(&broken), Err(PlanError::Race(..))));
    assert_ne!(train(&broken), train(&plan(Order::Usual)));
}

#[test]
fn a_weight_gradient_applied_one_step_late_is_refused_and_gives_other_weights() {
    let mut late = out_of_order();
    // The gradient gets memory of its own, so that lateness is the plan's only fault.
    let update = late.body.remove(update_of(&late, "third"));
    for storage in &late.program.tasks[*update.launch().unwrap()].arguments {
        if let &Storage::Temporary(index) = storage {
            late.arena.offsets[index] = late.arena.bytes;
            late.arena.bytes += late.program.temporaries[index].next_multiple_of(256);
        }
    }
    late.body.push(Command { stream: Stream::MAIN, ..update });
    late.body.iter_mut().for_each(|command| command.stream = Stream::MAIN);
    assert!(matches!(check(&late), Err(PlanError::Late(_, _, name)) if name == "`third`"));
    assert_ne!(train(&late), train(&plan(Order::Usual)));
}

#[test]
fn memory_that_is_reused_too_early_is_refused() {
    let mut broken = plan(Order::Usual);
    broken.arena.offsets.fill(0);
    assert!(matches!(check(&broken), Err(PlanError::Overwritten(..))));
}

#[test]
fn a_dropped_update_is_refused() {
    let mut broken = plan(Order::Usual);
    broken.body.remove(update_of(&broken, "first"));
    assert!(check(&broken).is_err());
}

#[test]
fn temporaries_share_memory() {
    let Plan { program, arena, .. } = plan(Order::Usual);
    assert!(arena.bytes < program.temporaries.iter().sum());
}
