//! Launches the engine's own kernels.

use cudarc::driver::result::function::set_function_attribute;
use cudarc::driver::sys::{
    self, CUfunction,
    CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
    CUlaunchAttributeID::{
        CU_LAUNCH_ATTRIBUTE_COOPERATIVE, CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
    },
    CUlaunchAttributeValue as Value,
};

use super::spec::{Chip, LaunchSpec, MMA_SOURCE, Pass, TensorMap};
use crate::cuda::driver::{LaunchContext, Modules, Routine};
use crate::device::{DType, Result};

/// The first that can place a kernel's blocks early; see `follow_previous_kernel` in `pack.cu`.
const EARLY_LAUNCH_GENERATION: usize = 90;

pub struct Compiled {
    passes: Vec<(CUfunction, Pass)>,
    operands: Vec<usize>,
    /// The spec's numbers as u32, two to a word.
    numbers: Vec<u64>,
    workspace_bytes: usize,
    launches_early: bool,
    uses_tensor_cores: bool,
}

impl Compiled {
    /// The spec's source must be among the modules.
    pub fn new(spec: &LaunchSpec, modules: &Modules, chip: Chip) -> Result<Compiled> {
        let load = |pass: &Pass| {
            let function = modules.function(&spec.source, pass.function)?;
            if pass.shared_bytes > 0 {
                let attribute = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
                // SAFETY: the function is loaded.
                unsafe { set_function_attribute(function, attribute, pass.shared_bytes as i32) }?;
            }
            Ok((function, pass.clone()))
        };
        let word =
            |pair: &[usize]| pair.iter().rev().fold(0, |word, &number| word << 32 | number as u64);
        Ok(Compiled {
            passes: spec.passes.iter().map(load).collect::<Result<_>>()?,
            operands: spec.operands.clone(),
            numbers: spec.numbers.chunks(2).map(word).collect(),
            workspace_bytes: spec.workspace_bytes,
            launches_early: chip.generation >= EARLY_LAUNCH_GENERATION,
            uses_tensor_cores: spec.source.contains(MMA_SOURCE),
        })
    }
}

impl Routine for Compiled {
    fn workspace_bytes(&self) -> usize {
        self.workspace_bytes
    }

    fn is_own_tensor_core_kernel(&self) -> bool {
        self.uses_tensor_cores
    }

    unsafe fn launch(
        &self,
        LaunchContext { stream, workspace, operands }: LaunchContext,
    ) -> Result<()> {
        let mut arguments: Vec<u64> =
            self.operands.iter().map(|&operand| operands[operand]).collect();
        arguments.extend([workspace.start, stream.counters()].iter().chain(&self.numbers));
        for (function, pass) in &self.passes {
            let Pass { grid, block, shared_bytes, is_cooperative, tensor_maps, .. } = pass;
            let mut maps = [sys::CUtensorMap { opaque: [0; 16] }; 2];
            for (encoded, map) in maps.iter_mut().zip(tensor_maps) {
                map.as_ref().map(|map| encode(encoded, map, operands[map.operand])).transpose()?;
            }
            let (id, value) = if *is_cooperative {
                (CU_LAUNCH_ATTRIBUTE_COOPERATIVE, Value { cooperative: 1 })
            } else {
                let value = Value { programmaticStreamSerializationAllowed: 1 };
                (CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, value)
            };
            let mut attribute = sys::CUlaunchAttribute { id, pad: [0; 4], value };
            let configuration = sys::CUlaunchConfig {
                gridDimX: grid[0] as u32,
                gridDimY: grid[1] as u32,
                gridDimZ: grid[2] as u32,
                blockDimX: block[0] as u32,
                blockDimY: block[1] as u32,
                blockDimZ: 1,
                sharedMemBytes: *shared_bytes as u32,
                hStream: stream.raw(),
                attrs: &mut attribute,
                numAttrs: (self.launches_early || *is_cooperative).into(),
            };
            let mut parameters = [arguments.as_mut_ptr().cast(), maps.as_mut_ptr().cast()];
            let (parameters, extra) = (parameters.as_mut_ptr(), std::ptr::null_mut());
            // SAFETY: the arguments are laid out as the function's struct; the caller vouches for the memory.
            unsafe { sys::cuLaunchKernelEx(&configuration, *function, parameters, extra) }
                .result()?;
        }
        Ok(())
    }
}

fn encode(encoded: &mut sys::CUtensorMap, map: &TensorMap, address: u64) -> Result<()> {
    use sys::{CUtensorMapDataType::*, CUtensorMapSwizzle::*};
    let TensorMap { view, piece, is_swizzled, .. } = map;
    let size = view.dtype.size();
    // The driver lists the last axis first, and takes no stride for it.
    let shape = Vec::from_iter(view.shape.iter().rev().map(|&length| length as u64));
    let strides = Vec::from_iter(view.strides.iter().rev().skip(1).map(|it| (it * size) as u64));
    let piece = Vec::from_iter(piece.iter().rev().map(|&length| length as u32));
    let element = match view.dtype == DType::F32 {
        true => CU_TENSOR_MAP_DATA_TYPE_TFLOAT32,
        false => CU_TENSOR_MAP_DATA_TYPE_UINT16,
    };
    let swizzle = match piece[0] as usize * size {
        _ if !is_swizzled => CU_TENSOR_MAP_SWIZZLE_NONE,
        32 => CU_TENSOR_MAP_SWIZZLE_32B,
        64 => CU_TENSOR_MAP_SWIZZLE_64B,
        _ => CU_TENSOR_MAP_SWIZZLE_128B,
    };
    // SAFETY: each list is as long as the rank requires.
    let status = unsafe {
        sys::cuTensorMapEncodeTiled(
            encoded,
            element,
            shape.len() as u32,
            address as _,
            shape.as_ptr(),
            strides.as_ptr(),
            piece.as_ptr(),
            vec![1; shape.len()].as_ptr(),
            sys::CUtensorMapInterleave::CU_TENSOR_MAP_INTERLEAVE_NONE,
            swizzle,
            sys::CUtensorMapL2promotion::CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
            sys::CUtensorMapFloatOOBfill::CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
        )
    };
    Ok(status.result()?)
}
