//! The Rust types of a variable's elements.

use bytemuck::Pod;

use crate::device::DType;

/// A Rust type that a variable's elements can be read and written as.
pub trait Element: Pod {
    /// The engine's name for it.
    const DTYPE: DType;
}

impl Element for f32 {
    const DTYPE: DType = DType::F32;
}

impl Element for i32 {
    const DTYPE: DType = DType::I32;
}

impl Element for u8 {
    const DTYPE: DType = DType::U8;
}

impl Element for half::f16 {
    const DTYPE: DType = DType::F16;
}

impl Element for half::bf16 {
    const DTYPE: DType = DType::Bf16;
}
