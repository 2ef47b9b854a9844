//! What training minimises, and the target that this takes.

use anyhow::{Result, ensure};
use xrun_data::npy::Kind;
use xrun_engine::{DType, Tensor};
use xrun_import::Output;
use xrun_nn::{cross_entropy_ignoring, mean_squared_error};

use super::batches::kind;
use super::column::{Column, Role};
use super::options::Loss;

pub const TARGET: &str = "step/target";
/// The class number that a cross-entropy passes over, as in PyTorch.
const IGNORED: i64 = -100;

pub fn build<'g>(loss: Loss, output: &Output<'g>) -> Result<(Tensor<'g>, Option<Column>)> {
    let (name, mut shape) = (&output.name, output.shape.clone());
    ensure!(
        kind(output.dtype) == Kind::Float,
        "the output `{name}` holds no floats, so it has no gradient; choose another with --output-name"
    );
    let (graph, is_one_number) = (output.tensor().graph(), shape.iter().all(|&length| length == 1));
    let target = |shape, kind, role| {
        Some(Column { name: "target".into(), shape, kind, role, limit: i32::MAX.into() })
    };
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
            (mean_squared_error(output.tensor(), targets), target(shape, Kind::Float, Role::Plain))
        }
        Loss::CrossEntropy => {
            let axis = if shape.len() == 4 { 1 } else { shape.len().saturating_sub(1) };
            let fix = if is_one_number { "output if it is the loss, or mse" } else { "mse" };
            ensure!(
                shape.len() > 1 && shape[axis] > 1,
                "the output `{name}` is {shape:?}, with no axis of classes for a cross-entropy; \
                 pass --loss {fix}"
            );
            let classes = shape.remove(axis);
            let labels = graph.input(TARGET, DType::I32, &shape);
            let loss = cross_entropy_ignoring(output.with_axis_last(axis), labels, IGNORED as f32);
            (loss, target(shape, Kind::Integer, Role::Label { classes, ignored: IGNORED }))
        }
    })
}
