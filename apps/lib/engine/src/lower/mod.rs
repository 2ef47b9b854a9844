//! From a graph to a program: a list of kernels that gives the right answer when run in order.

mod epilogues;
mod expression;
mod fuse;
mod kernels;
mod program;
mod storage;
mod stored;
mod updates;

use crate::graph::node::Ir;
use crate::kernel::Math;
use crate::rewrite::Rewrites;
pub use program::{Access, Dependency, Program, Storage, Task};

pub fn lower(ir: &Ir, rewrites: Rewrites, math: Math) -> Program {
    let direct = storage::direct_outputs(ir, rewrites.in_place);
    let groups = fuse::group(ir, &direct, rewrites.fuse);
    let placement = storage::place(ir, &groups, &direct, rewrites.in_place);
    let mut program = Program {
        tasks: groups.iter().map(|group| kernels::task(ir, group, &placement, math)).collect(),
        variables: ir.variables.clone(),
        temporaries: placement.temporaries,
    };
    if rewrites.pairs {
        epilogues::fuse_epilogues(&mut program);
    }
    // The shipped f32 networks were measured without it.
    if rewrites.merge_updates && (ir.half.is_some() || ir.is_simplified) {
        updates::merge_updates(&mut program);
    }
    program
}
