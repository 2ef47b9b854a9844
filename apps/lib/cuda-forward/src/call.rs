//! The number of each call, the library that it belongs to, and how it travels.

use crate::wire::Status;

/// One of NVIDIA's libraries, each of which has its own statuses.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Library {
    Runtime,
    /// Its statuses have the same numbers as the runtime's.
    Driver,
    Nvml,
    Blas,
    BlasLt,
    Dnn,
}

/// The major versions of CUDA that are forwarded.
pub const RELEASES: [u32; 2] = [13, 12];

impl Library {
    pub fn file(self, release: u32) -> String {
        match self {
            Library::Runtime => format!("libcudart.so.{release}"),
            Library::Driver => "libcuda.so.1".into(),
            Library::Nvml => "libnvidia-ml.so.1".into(),
            Library::Blas => format!("libcublas.so.{release}"),
            Library::BlasLt => format!("libcublasLt.so.{release}"),
            Library::Dnn => "libcudnn.so.9".into(),
        }
    }

    /// Its status for a bad argument.
    pub fn invalid(self) -> Status {
        match self {
            Library::Runtime | Library::Driver => 1,
            Library::Nvml => 2,
            Library::Blas | Library::BlasLt => 7,
            Library::Dnn => 2000,
        }
    }
}

/// How a call travels while all three switches are on. With its switch off, it waits.
#[derive(Clone, Copy, PartialEq)]
pub enum Class {
    /// It waits for its answer.
    Wait,
    /// Its answer depends only on its arguments and the device, and is remembered (`opt_local`).
    Once,
    /// Like `Once`, and it does not make the server open the device.
    Fact,
    /// It gives the GPU work, and leaves at once with no wait (`opt_async_api`).
    Send,
    /// It gives the GPU none, so it leaves with the next call that does (`opt_async_api`).
    Set,
    /// It waits until it has once succeeded with these arguments, and is then a `Set`.
    Try,
    /// A `Try` that makes an object, whose handle the client chooses (`opt_shadow_desc`).
    Create,
    /// It makes a descriptor or sets all of one, which the client only notes (`opt_shadow_desc`).
    Describe,
    /// Like `Describe`, for the one attribute that its second argument names.
    Amend,
    /// It destroys such a descriptor.
    Forget,
}

macro_rules! number {
    (
        $($group:ident { $($library:ident $class:ident $($name:ident)|+ ($($_a:tt)*);)* })*
        @ { $($owner:ident $message:ident => $_handler:path;)* }
        { $($home:ident $private:ident ($($_b:tt)*) $(-> $_c:ty)?;)* }
    ) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[allow(non_camel_case_types)]
        #[repr(u16)]
        pub enum Call { $($($($name,)+)*)* $($message,)* $($private,)* }

        impl Call {
            /// In the order of their numbers.
            pub const ALL: &[Call] =
                &[$($($(Call::$name,)+)*)* $(Call::$message,)* $(Call::$private,)*];

            pub const fn library(self) -> Library {
                match self {
                    $($($(Call::$name)|+ => Library::$library,)*)*
                    $(Call::$message => Library::$owner,)*
                    $(Call::$private => Library::$home,)*
                }
            }
        }
    };
    (exported $exported:tt wrapped $wrapped:tt messages $messages:tt private $private:tt) => {
        number!(exported $exported wrapped $wrapped @ $messages $private);
    };
}

table!(number);
