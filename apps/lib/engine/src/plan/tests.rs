//! Plans derived from made-up times, and plans that are broken on purpose. The checker must refuse
//! each of those, and running one anyway must give other weights, so that comparing schedules would
//! also show the fault.

use super::check::check;
use super::{Budget, Plan, PlanError};
use crate::cpu::Cpu;
use crate::device::{Action, Command, Stream};
use crate::lower::{Program, Storage, Task};
use crate::runtime::{self, Error};
use crate::{Axis, Engine, Graph, Init, Options, StepId, Window};

const WEIGHTS: [&str; 3] = ["first", "second", "third"];

fn program() -> Program {
    let graph = Graph::new();
    let mut x = graph.variable("images", &[2, 5, 5, 4], Init::Uniform(1.0));
    let weights = WEIGHTS.map(|name| graph.variable(name, &[4, 3, 3, 4], Init::Uniform(0.4)));
    for weight in weights {
        x = x.conv(weight, Window::square(3)).hard_swish();
    }
    let loss = ((x - 1.0) * (x - 1.0)).mean(&[0, 1, 2, 3].map(Axis));
    weights.into_iter().for_each(|weight| weight.assign(weight - loss.gradient(weight) * 0.1));
    runtime::program(&graph, &Options::default(), &|_| false).unwrap()
}

fn usual() -> Plan {
    Plan::usual(program()).unwrap()
}

fn out_of_order() -> Plan {
    Plan::two_streams(program(), &["third".into()]).unwrap()
}

fn load(plan: &Plan, replay: bool) -> Result<(Engine, StepId), Error> {
    let mut engine = Engine::new(Box::new(Cpu::new()), 7);
    let bindings = engine.prepare(&plan.program).unwrap();
    engine.load(plan.clone(), &bindings, replay).map(|step| (engine, step))
}

fn train(plan: &Plan) -> [Vec<f32>; 3] {
    let (mut engine, step) = load(plan, true).unwrap();
    (0..4).for_each(|_| engine.run(step).unwrap());
    WEIGHTS.map(|name| engine.read(name).unwrap())
}

/// Where the body updates a weight.
fn update_of(plan: &Plan, name: &str) -> usize {
    let is_it =
        |&storage: &Storage| plan.program.variable(storage).is_some_and(|it| it.name == name);
    let updates = |&task: &usize| plan.program.tasks[task].outputs().iter().any(is_it);
    plan.body.iter().position(|command| command.launch().is_some_and(updates)).unwrap()
}

#[test]
fn the_reordered_plan_gives_the_very_same_weights() {
    let reordered = out_of_order();
    assert_eq!(reordered.summary().put_off_gradients, 1);
    assert_eq!(train(&reordered), train(&usual()));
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
        let refusal = check(&broken);
        assert!(matches!(refusal, Err(PlanError::Race(..) | PlanError::Detached(_))), "{wait:?}");
    }
}

#[test]
fn a_forward_pass_that_does_not_wait_for_deferred_work_gives_other_weights() {
    let mut broken = out_of_order();
    let join = broken.body.len() - 1;
    let waits = |command: &Command<usize>| {
        command.stream == Stream::MAIN && matches!(command.action, Action::Wait(_))
    };
    let first = broken.body[..join].iter().position(waits).unwrap();
    broken.body.remove(first);
    assert!(matches!(check(&broken), Err(PlanError::Race(..))));
    assert_ne!(train(&broken), train(&usual()));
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
    assert_ne!(train(&late), train(&usual()));
}

#[test]
fn memory_that_is_reused_too_early_is_refused() {
    let mut broken = usual();
    broken.arena.offsets.fill(0);
    assert!(matches!(check(&broken), Err(PlanError::Overwritten(..))));

    // Loading sees operands that overlap, before any device does.
    assert!(load(&broken, false).err().unwrap().to_string().contains("overlap"));
}

#[test]
fn a_dropped_update_is_refused() {
    let mut broken = usual();
    broken.body.remove(update_of(&broken, "first"));
    assert!(check(&broken).is_err());
}

#[test]
fn temporaries_share_memory() {
    let Plan { program, arena, .. } = usual();
    assert!(arena.bytes < program.temporaries.iter().sum());
}

/// A deep network's plan, where the device is idle beside the forward kernels with these numbers
/// and full everywhere else; and the weights that it learns.
fn profiled(idle: std::ops::Range<usize>, may_defer: bool) -> (Plan, Vec<f32>) {
    let graph = Graph::new();
    let images = graph.variable("images", &[2, 5, 5, 4], Init::Uniform(1.0));
    let weight = |layer| graph.variable(&format!("w{layer}"), &[4, 3, 3, 4], Init::Uniform(0.3));
    let weights: Vec<_> = (0..40).map(weight).collect();
    let x = weights.iter().fold(images, |x, &weight| x.conv(weight, Window::square(3)));
    let loss = (x * x + 1.0).log().mean(&[0, 1, 2, 3].map(Axis));
    weights.iter().for_each(|&weight| weight.assign(weight - loss.gradient(weight) * 0.01));
    let program = runtime::program(&graph, &Options::default(), &|_| false).unwrap();
    let time = |(index, task): (usize, &Task)| {
        task.kernel.bytes() as f64 * if idle.contains(&index) { 4.0 } else { 1.0 }
    };
    let seconds: Vec<f64> = program.tasks.iter().enumerate().map(time).collect();
    let budget = Budget { lag: usize::MAX, streams: 2, may_defer };
    let plan = Plan::profiled(program, &seconds, budget).unwrap();

    let (mut engine, step) = load(&plan, true).unwrap();
    (0..3).for_each(|_| engine.run(step).unwrap());
    (plan, (0..40).flat_map(|layer| engine.read(&format!("w{layer}")).unwrap()).collect())
}

#[test]
fn weight_gradients_move_to_where_the_next_forward_pass_leaves_room() {
    let (plan, weights) = profiled(10..14, true);
    let deferred: Vec<usize> = plan.flush.iter().filter_map(Command::launch).copied().collect();
    // Four kernels that each leave three times their work undone hold twelve of the same size.
    assert!((11..=12).contains(&plan.summary().put_off_gradients), "{:?}", plan.summary());
    let issued: Vec<usize> = plan.body.iter().filter_map(Command::launch).copied().collect();
    let position = |task: usize| issued.iter().position(|&other| other == task).unwrap();
    assert!(deferred.iter().all(|&task| (position(9)..position(14)).contains(&position(task))));

    let (at_once, same_weights) = profiled(10..14, false);
    assert!(at_once.flush.is_empty());
    assert!(weights.iter().all(|weight| weight.is_finite()));
    assert_eq!(weights, same_weights);
}

#[test]
fn nothing_is_deferred_when_the_forward_pass_fills_the_device() {
    assert!(profiled(0..0, true).0.flush.is_empty());
}

#[test]
fn input_gradients_that_wait_for_a_weight_gradient_stay_on_the_main_stream() {
    let graph = Graph::new();
    let mut x = graph.variable("rows", &[50, 4], Init::Uniform(1.0));
    let weights = WEIGHTS.map(|name| graph.variable(name, &[4, 4], Init::Uniform(0.4)));
    for weight in weights {
        let [mean, square] = [x, x * x].map(|terms| terms.channel_sums() / 50.0);
        let gain = (square - mean * mean + 0.1).rsqrt();
        x = (x * gain + -(mean * gain)).linear(weight).hard_swish();
    }
    let loss = ((x - 1.0) * (x - 1.0)).mean(&[0, 1].map(Axis));
    weights.into_iter().for_each(|weight| weight.assign(weight - loss.gradient(weight) * 0.1));
    let program = runtime::program(&graph, &Options::default(), &|_| false).unwrap();

    let reordered = Plan::two_streams(program.clone(), &["third".into()]).unwrap();
    for command in &reordered.body {
        let Some(task) = command.launch().map(|&task| &program.tasks[task]) else { continue };
        let is_beside = command.stream != Stream::MAIN;
        assert!(task.kernel.operations() == 0 || is_beside == task.is_weight_gradient);
    }
    assert_eq!(train(&reordered), train(&Plan::usual(program).unwrap()));
}
