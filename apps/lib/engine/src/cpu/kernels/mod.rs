//! The routine that computes each operation.

mod attention;
mod batch_matmul;
mod conv;
mod depthwise;
mod embedding;
mod epilogue;
mod flash_attention;
mod grouped_conv;
mod map;
mod matmul;
mod pool;
mod sparse;
mod thin_matmul;
mod widen;

use super::memory::MemorySpan;
use super::workers::{Scratch, Workers};
use crate::device::{DeviceError, Result};
use crate::kernel::{Kernel, Operation};
use crate::ops::Embedding;
use attention::AttentionRoutine;
use batch_matmul::BatchMatmulRoutine;
use conv::ConvRoutine;
use depthwise::DepthwiseRoutine;
use embedding::EmbeddingRoutine;
use flash_attention::FlashAttentionRoutine;
use grouped_conv::GroupedConvRoutine;
use map::MapRoutine;
use matmul::MatmulRoutine;
use pool::PoolRoutine;
use sparse::SparseRoutine;

/// An operation set up for the shapes of one valid kernel.
pub trait Routine: Send + Sync {
    /// The working memory that [`Routine::run`] needs.
    fn scratch(&self) -> Scratch {
        Scratch::default()
    }

    /// # Safety
    /// `operands` are the live memory of the kernel's views, inputs first. Nothing else uses it
    /// meanwhile, and no output shares an element with another operand unless the operation allows.
    unsafe fn run(&self, operands: &[MemorySpan<u8>], workers: &mut Workers);
}

pub fn routine(kernel: &Kernel) -> Result<Box<dyn Routine>> {
    let views: &[_] = &Vec::from_iter(kernel.operands());
    let takes_halves = matches!(
        kernel.operation,
        Operation::Map(_) | Operation::Pair(_) | Operation::Gather | Operation::Scatter
    );
    if !takes_halves && views.iter().any(|view| view.dtype.is_half()) {
        return widen::widened(kernel);
    }
    let embedding = |op| Box::new(EmbeddingRoutine::new(op, views));
    Ok(match kernel.operation {
        Operation::Map(ref map) => Box::new(MapRoutine::new(map, views)),
        Operation::Pair(ref fused) => Box::new(epilogue::InTurn::new(fused)?),
        Operation::Product(op) => Box::new(MatmulRoutine::new(op, kernel)),
        Operation::BatchProduct(_) => Box::new(BatchMatmulRoutine::new(views)),
        Operation::Convolution(op) if op.depthwise => Box::new(DepthwiseRoutine::new(&op, views)),
        Operation::Convolution(op) => Box::new(ConvRoutine::new(&op, views)),
        Operation::MaxPool(window) => Box::new(PoolRoutine::new(window, false, views)),
        Operation::MaxPoolGradient(window) => Box::new(PoolRoutine::new(window, true, views)),
        Operation::Gather => embedding(Embedding::Gather),
        Operation::GatherGradient => embedding(Embedding::GatherGradient),
        Operation::Scatter => embedding(Embedding::Scatter),
        Operation::Attention(op) => Box::new(AttentionRoutine::new(op, views)),
        Operation::GroupedConvolution(op) => Box::new(GroupedConvRoutine::new(op, views)),
        Operation::SparseMatmul => Box::new(SparseRoutine::new(views)),
        Operation::FlashAttention(op) => Box::new(FlashAttentionRoutine::new(op, views)),
        Operation::Recurrence(_) => {
            return Err(DeviceError::Invalid("the CPU runs a recurrence step by step".into()));
        }
    })
}
