//! The table and the server's decoder. `apps/remoting/tests/forwarding` runs both ends together.

mod decoder;
mod headers;
mod images;

use std::ffi::{c_char, c_void};

use crate::call::Call;
use crate::kinds::*;

/// One of the table's functions.
struct Row {
    call: Call,
    arguments: Vec<Argument>,
}

struct Argument {
    name: &'static str,
    /// As the table spells them, and empty if it has none.
    kind: String,
    length: &'static str,
    passing: Passing,
}

/// How C passes a type, with its size in bytes or that of what it points to. That of `void` is zero.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Passing {
    Integer(usize),
    Float(usize),
    Pointer(usize),
}

trait Passed {
    const AS: Passing;
}

macro_rules! passed {
    ($($passing:ident: $($c:ty),*;)*) => {$($(
        impl Passed for $c {
            const AS: Passing = Passing::$passing(size_of::<$c>());
        }
    )*)*};
}

passed! { Integer: i32, u32, i64, u64, usize; Float: f32, f64; }

impl<T> Passed for *const T {
    const AS: Passing = Passing::Pointer(size_of::<T>());
}

impl<T> Passed for *mut T {
    const AS: Passing = Passing::Pointer(size_of::<T>());
}

macro_rules! rows {
    (exported $exported:tt wrapped $wrapped:tt messages $_messages:tt private {
        $($_library:ident $name:ident($($argument:ident: $c:ty),*) $(-> $_result:ty)?;)*
    }) => {
        /// Those that a client can call.
        fn public_rows() -> Vec<Row> {
            let mut rows = Vec::new();
            macro_rules! add {
                ($_class:ident $function:ident $arguments:tt) => {
                    rows.push(Row { call: Call::$function, arguments: arguments!$arguments })
                };
            }
            each_row!(add $exported);
            each_row!(add $wrapped);
            rows
        }

        fn private_rows() -> Vec<Row> {
            vec![$(Row {
                call: Call::$name,
                arguments: vec![$(
                    Argument { name: stringify!($argument), kind: String::new(), length: "", passing: <$c>::AS }
                ),*],
            }),*]
        }
    };
}

macro_rules! arguments {
    ($($name:ident: $kind:ty $([$length:expr])?),*) => {
        vec![$(Argument {
            name: stringify!($name),
            kind: stringify!($kind).replace(' ', ""),
            length: stringify!($($length)?),
            passing: <<$kind as Kind>::C>::AS,
        }),*]
    };
}

table!(rows);
