//! The Rust types of a variable's elements, and their conversion from and to f32.

use std::borrow::Cow;

use bytemuck::Pod;
use half::{bf16, f16};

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

impl Element for f16 {
    const DTYPE: DType = DType::F16;
}

impl Element for bf16 {
    const DTYPE: DType = DType::Bf16;
}

/// The bytes of these values in a type. A float is rounded to the nearest, an integer towards zero.
pub fn encode(dtype: DType, values: &[f32]) -> Cow<'_, [u8]> {
    fn each<T: Pod>(values: &[f32], convert: impl Fn(f32) -> T) -> Cow<'_, [u8]> {
        let converted: Vec<T> = values.iter().copied().map(convert).collect();
        bytemuck::cast_slice(&converted).to_vec().into()
    }
    match dtype {
        DType::F32 => bytemuck::cast_slice(values).into(),
        DType::I32 => each(values, |value| value as i32),
        DType::U8 => each(values, |value| value as u8),
        DType::F16 => each(values, f16::from_f32),
        DType::Bf16 => each(values, bf16::from_f32),
    }
}
