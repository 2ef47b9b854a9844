//! The kinds of argument in the table. `client/encode.rs` and `server/decode.rs` say how each travels.
//!
//! Handles and device addresses are `u64`s, which C passes as it does pointers. Nothing follows them.

use std::ffi::{c_char, c_void};
use std::marker::PhantomData;

use bytemuck::{Pod, Zeroable};

pub trait Kind {
    /// Its type in a C function's signature.
    type C: Copy;
}

macro_rules! kinds {
    ($($(#[$doc:meta])* $name:ident $(<$parameter:ident>)? = $c:ty;)*) => {$(
        $(#[$doc])*
        pub struct $name $(<$parameter>(PhantomData<$parameter>))?;

        impl $(<$parameter>)? Kind for $name $(<$parameter>)? {
            type C = $c;
        }
    )*};
}

kinds! {
    /// A device's ordinal, among those that the client sees.
    Device = i32;
    /// `cudaMemcpyDeviceToDevice`, the only direction in which no host memory is named.
    OnDevice = i32;
    /// A pointer that must be null, as what it would ask for is not forwarded.
    Null = u64;
    /// A C string.
    Text = *const c_char;
    /// A value behind a pointer, which may be null.
    In<T> = *const T;
    Out<T> = *mut T;
    InOut<T> = *mut T;
    List<T> = *const T;
    OutList<T> = *mut T;
    /// Device memory that a library might treat as host memory if it were none, so it is checked.
    Span = u64;
    /// Where the address of new device memory goes.
    Allocated = *mut u64;
    Freed = u64;
    /// A factor that is on the host or the device, as the pointer mode has it.
    Alpha = *const c_void;
    Beta = *const c_void;
    /// The result of a dot product, which must be on the device.
    Sum = u64;
    /// A `CUfunction`, or the address by which the runtime knows a kernel.
    Kernel = u64;
    /// An object's handle, which may be null.
    Ref<O> = u64;
    /// The object that the call makes, changes or destroys. Its handle is the message's subject.
    New<O> = *mut u64;
    This<O> = u64;
    Old<O> = u64;
    /// Where the handle of an object goes that exists already, and that the server numbers.
    Found<O> = *mut u64;
    /// A tensor descriptor that the call sets.
    Filled = u64;
}

/// An address that only the GPU follows.
pub type Address = u64;

/// The number of an attribute. Those above the limit are newer than this table, or hold a pointer.
pub struct UpTo<const LIMIT: i32>;

impl<const LIMIT: i32> Kind for UpTo<LIMIT> {
    type C = i32;
}

/// A number that travels as it is.
pub trait Number: Pod {}

impl<T: Number> Kind for T {
    type C = T;
}

impl Number for i32 {}
impl Number for u32 {}
impl Number for i64 {}
impl Number for u64 {}
impl Number for usize {}
impl Number for f32 {}
impl Number for f64 {}

/// A type that stands for an [`Object`] in the table.
pub trait Named {
    const OBJECT: Object;
}

macro_rules! objects {
    ($($name:ident)*) => {
        /// What a handle can refer to.
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub enum Object { $($name,)* Module, Function }

        #[cfg(test)]
        pub const OBJECTS: &[Object] = &[$(Object::$name,)* Object::Module, Object::Function];

        $(pub struct $name;

        impl Named for $name {
            const OBJECT: Object = Object::$name;
        })*
    };
}

objects! {
    Stream Event Graph GraphExec Gpu Blas BlasLt Dnn Backend
    Matmul Layout Preference Tensor Activation Dropout Rnn Sequences Sampler
}

/// A C structure whose fields matter to neither end.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Words<const N: usize>(pub [u64; N]);

/// `cudaDeviceProp`, in each release.
pub type Properties13 = Words<126>;
pub type Properties12 = Words<129>;
/// `cublasLtMatmulAlgo_t` and `cublasLtMatmulHeuristicResult_t`.
pub type Algorithm = Words<8>;
pub type Heuristic = Words<12>;

/// `CUtensorMap`.
#[derive(Clone, Copy)]
#[repr(C, align(128))]
pub struct TensorMap([u64; 16]);

/// `CUlaunchAttribute`, which is laid out as `cudaLaunchAttribute` is.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct LaunchAttribute {
    pub id: u32,
    pub padding: u32,
    pub value: [u64; 8],
}

impl LaunchAttribute {
    /// Whether it is known to hold no event and no graph node.
    pub fn is_plain(&self) -> bool {
        matches!(self.id, 0..=6 | 8..=11 | 14 | 16)
    }
}

/// `CUlaunchConfig`.
#[repr(C)]
pub struct LaunchConfig {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
    pub stream: u64,
    pub attributes: *const LaunchAttribute,
    pub attribute_count: u32,
}

macro_rules! plain_data {
    ($([$($generics:tt)*] $name:ty),*) => {$(
        // SAFETY: it holds only integers, with no padding.
        unsafe impl<$($generics)*> Zeroable for $name {}
        // SAFETY: as above.
        unsafe impl<$($generics)*> Pod for $name {}
    )*};
}

plain_data!([const N: usize] Words<N>, [] TensorMap, [] LaunchAttribute);

/// The numbers of cuDNN's graph API that both ends need.
pub mod backend {
    pub const VARIANT_PACK: i32 = 16;
    pub const PACK_IDS: i32 = 1000;
    pub const PACK_POINTERS: i32 = 1001;
    pub const PACK_WORKSPACE: i32 = 1003;
    pub const HANDLE: i32 = 0;
    pub const INT64: i32 = 3;
    pub const POINTER: i32 = 6;
    pub const DESCRIPTOR: i32 = 15;
    /// The longest is a plan as JSON, with its kernels.
    pub const MOST_ATTRIBUTE_BYTES: usize = 16 << 20;

    /// The size of a `cudnnBackendAttributeType_t`, unless it is a pointer or newer than cuDNN 9.19.
    pub fn element_bytes(element: i32) -> Option<usize> {
        const BOOLEAN: i32 = 2;
        const DOUBLE: i32 = 5;
        const CHAR: i32 = 24;
        const FRACTION: i32 = 26;
        match element {
            POINTER => None,
            BOOLEAN | CHAR => Some(1),
            HANDLE | INT64 | DOUBLE | DESCRIPTOR => Some(8),
            FRACTION => Some(16),
            0..=30 => Some(4),
            _ => None,
        }
    }
}
