//! Computes once what is the same in every step: masks, positions, and in inference all that comes of
//! the weights alone. The engine itself does it, on the CPU, so that an op has one translation.

use xrun_engine::{Engine, Graph, Options, cpu::Cpu};
use xrun_pt2::TensorId;

use crate::error::{Error, Refusals};
use crate::magnitudes::input_limit;
use crate::ops::View;
use crate::program::{Instruction, Op, Program};
use crate::translation::Translation;

pub fn fold_constants(program: &mut Program, refusals: &mut Refusals) -> Result<(), Error> {
    let is_constant = constants(program);
    // An expansion stays, as it costs nothing and its result may be large.
    let stays = |it: &Instruction| {
        !is_constant[it.node.results[0]] || matches!(it.op, Op::View(View::Expand))
    };
    let is_read = program.reaching(program.results(), stays);
    let folded =
        program.instructions.iter().filter(|it| !stays(it)).flat_map(|it| &it.node.results);
    let folded: Vec<TensorId> = folded.copied().filter(|&tensor| is_read[tensor]).collect();

    let mut part = program.clone();
    part.leaves.retain(|leaf| leaf.is_constant());
    part.outputs = folded.iter().map(|&tensor| (format!("folded/{tensor}"), tensor)).collect();
    part.prune();
    let values = evaluate(&part, refusals)?;
    program.instructions.retain(stays);
    for (tensor, numbers) in folded.into_iter().zip(values) {
        program.add_folded(tensor, numbers);
    }
    Ok(())
}

fn constants(program: &Program) -> Vec<bool> {
    let mut is_constant = vec![false; program.tensors.len()];
    program.leaves.iter().for_each(|leaf| is_constant[leaf.tensor] = leaf.is_constant());
    for instruction in &program.instructions {
        let is_random = matches!(instruction.op, Op::Call(rule) if rule.is_random())
            || instruction.argument("dropout_p").or(instruction.argument("dropout")).is_some();
        let is_fixed = !is_random && instruction.operands().all(|operand| is_constant[operand]);
        instruction.node.results.iter().for_each(|&result| is_constant[result] = is_fixed);
    }
    is_constant
}

/// The outputs of a program with no inputs. They are empty if it is refused.
fn evaluate(program: &Program, refusals: &mut Refusals) -> Result<Vec<Vec<f32>>, Error> {
    let graph = Graph::new().simplified();
    input_limit(program, &[], refusals);
    let translation = Translation::new(&graph, program, Vec::new(), refusals);
    if !refusals.is_empty() || program.outputs.is_empty() {
        return Ok(vec![Vec::new(); program.outputs.len()]);
    }
    for (name, tensor) in &program.outputs {
        graph.output(name, translation.value(*tensor).plain());
    }
    let mut engine = Engine::new(Box::new(Cpu::new()), 0);
    let step = engine.compile(&graph, &Options::default())?;
    translation.variables.load(program, &mut engine)?;
    engine.run(step)?;
    program.outputs.iter().map(|(name, _)| Ok(engine.read(name)?)).collect()
}
