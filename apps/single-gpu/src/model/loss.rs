//! What training minimises, and the target that this takes.

use anyhow::{Result, ensure};
use xrun_data::npy::Kind;
use xrun_engine::{DType, Tensor};
use xrun_import::{Choice, Output};
use xrun_nn::{cross_entropy_ignoring, mean_squared_error};

use super::column::{Column, kind};
use super::options::Loss;

pub const TARGET: &str = "step/target";

/// The output that is a model's own loss, by its name or as a float with no axes.
pub fn own_loss<'a, 'g>(outputs: &'a [Output<'g>]) -> Option<&'a Output<'g>> {
    let is_scalar = |it: &&Output| it.shape.is_empty() && it.dtype.is_float();
    outputs.iter().find(|it| it.name == "loss").or(outputs.iter().find(is_scalar))
}

/// The output that a loss reads unless another is named.
pub fn usual_output<'a, 'g>(loss: Loss, outputs: &'a [Output<'g>]) -> &'a Output<'g> {
    let logits = outputs.iter().find(|it| it.name == "logits");
    let prediction = logits.or(outputs.iter().find(|it| !it.shape.is_empty()));
    if loss == Loss::Output { own_loss(outputs) } else { prediction }.unwrap_or(&outputs[0])
}

pub fn build<'g>(loss: Loss, output: &Output<'g>) -> Result<(Tensor<'g>, Option<Column>)> {
    let (name, mut shape) = (&output.name, output.shape.clone());
    ensure!(
        kind(output.dtype) == Kind::Float,
        "the output `{name}` holds no floats, so it has no gradient; choose another with --output-name"
    );
    let (graph, is_one_number) = (output.tensor().graph(), shape.iter().all(|&length| length == 1));
    Ok(match loss {
        Loss::Output => {
            ensure!(
                is_one_number,
                "--loss output needs one number, but `{name}` is {shape:?}; return the loss from \
                 forward (a model of transformers does if it is exported with labels), or choose \
                 another --loss"
            );
            (output.tensor(), None)
        }
        Loss::Mse => {
            let targets = graph.input(TARGET, DType::F32, &shape);
            (mean_squared_error(output.tensor(), targets), Some(Column::target(shape, None)))
        }
        Loss::CrossEntropy => {
            let axis = if shape.len() >= 4 { 1 } else { shape.len().saturating_sub(1) };
            let fix = if is_one_number { "output if it is the loss, or mse" } else { "mse" };
            ensure!(
                shape.len() > 1 && shape[axis] > 1,
                "the output `{name}` is {shape:?}, with no axis of classes for a cross-entropy; \
                 pass --loss {fix}"
            );
            let classes = shape.remove(axis);
            let labels = graph.input(TARGET, DType::I32, &shape);
            let loss =
                cross_entropy_ignoring(output.with_axis_last(axis), labels, Choice::IGNORED as f32);
            (loss, Some(Column::target(shape, Some(classes))))
        }
    })
}
