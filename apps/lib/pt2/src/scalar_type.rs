//! The types of elements.

use std::fmt;

use bytemuck::pod_read_unaligned as read;
use half::{bf16, f16};

use crate::Kind;

/// PyTorch's type of a tensor's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the names say it")]
pub enum ScalarType {
    Bool,
    U8,
    I8,
    I16,
    I32,
    I64,
    F16,
    Bf16,
    F32,
    F64,
}

use ScalarType::*;

impl ScalarType {
    /// The type with this number in the schema, or that of a complex one's parts.
    pub(crate) fn numbered(number: u32) -> (ScalarType, Kind) {
        match number {
            1..=8 => ([U8, I8, I16, I32, I64, F16, F32, F64][number as usize - 1], Kind::Plain),
            9..=11 => ([F16, F32, F64][number as usize - 9], Kind::Complex),
            12 => (Bool, Kind::Plain),
            13 => (Bf16, Kind::Plain),
            _ => (U8, Kind::Quantised),
        }
    }

    /// The bytes of one element.
    pub fn size(self) -> usize {
        match self {
            Bool | U8 | I8 => 1,
            I16 | F16 | Bf16 => 2,
            I32 | F32 => 4,
            I64 | F64 => 8,
        }
    }

    /// Whether it holds fractions.
    pub fn is_float(self) -> bool {
        matches!(self, F16 | Bf16 | F32 | F64)
    }

    pub(crate) fn decode(self, element: &[u8]) -> f32 {
        match self {
            Bool | U8 => element[0].into(),
            I8 => read::<i8>(element).into(),
            I16 => read::<i16>(element).into(),
            I32 => read::<i32>(element) as f32,
            I64 => read::<i64>(element) as f32,
            F16 => read::<f16>(element).into(),
            Bf16 => read::<bf16>(element).into(),
            F32 => read(element),
            F64 => read::<f64>(element) as f32,
        }
    }

    /// Numbers as elements of this type, in little-endian bytes.
    pub fn encode(self, numbers: &[f32]) -> Vec<u8> {
        fn each<const N: usize>(numbers: &[f32], encode: impl Fn(f32) -> [u8; N]) -> Vec<u8> {
            numbers.iter().flat_map(|&number| encode(number)).collect()
        }
        match self {
            Bool => each(numbers, |x| [u8::from(x != 0.0)]),
            U8 => each(numbers, |x| [x as u8]),
            I8 => each(numbers, |x| (x as i8).to_le_bytes()),
            I16 => each(numbers, |x| (x as i16).to_le_bytes()),
            I32 => each(numbers, |x| (x as i32).to_le_bytes()),
            I64 => each(numbers, |x| (x as i64).to_le_bytes()),
            F16 => each(numbers, |x| f16::from_f32(x).to_le_bytes()),
            Bf16 => each(numbers, |x| bf16::from_f32(x).to_le_bytes()),
            F32 => bytemuck::cast_slice(numbers).to_vec(),
            F64 => each(numbers, |x| f64::from(x).to_le_bytes()),
        }
    }
}

/// As PyTorch names it.
impl fmt::Display for ScalarType {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(match self {
            Bool => "bool",
            U8 => "uint8",
            I8 => "int8",
            I16 => "int16",
            I32 => "int32",
            I64 => "int64",
            F16 => "float16",
            Bf16 => "bfloat16",
            F32 => "float32",
            F64 => "float64",
        })
    }
}
