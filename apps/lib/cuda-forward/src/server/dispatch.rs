//! The server's end of the table: a method of `Libraries` for each function, and a handler for each
//! call.

use std::ffi::{c_char, c_void};

use super::decode::{Decode, Request};
use super::libraries::Libraries;
use super::session::{Fault, Outcome, Session};
use super::{backend, copies, kernels, libraries, session};
use crate::call::Call;
use crate::kinds::*;
use crate::wire::Status;

macro_rules! method {
    ($name:ident($($argument:ident: $c:ty),*) -> $result:ty) => {
        pub unsafe fn $name(&mut self, $($argument: $c),*) -> Outcome<$result> {
            type Function = unsafe extern "C" fn($($c),*) -> $result;
            let function = self.function(Call::$name)?;
            // SAFETY: the table has the signatures of NVIDIA's headers, to which a test holds it.
            // The caller vouches for the arguments.
            Ok(unsafe { std::mem::transmute::<*const c_void, Function>(function)($($argument),*) })
        }
    };
    ($name:ident($($argument:ident: $c:ty),*)) => {
        pub unsafe fn $name(&mut self, $($argument: $c),*) -> Outcome {
            type Function = unsafe extern "C" fn($($c),*) -> Status;
            let function = self.function(Call::$name)?;
            // SAFETY: as above.
            match unsafe { std::mem::transmute::<*const c_void, Function>(function)($($argument),*) } {
                0 => Ok(()),
                status => Err(Fault::Status(status)),
            }
        }
    };
}

macro_rules! handler {
    ($_class:ident $name:ident($($argument:ident: $kind:ty $([$length:expr])?),*)) => {
        impl Libraries {
            method!($name($($argument: <$kind as Kind>::C),*));
        }

        fn $name(session: &mut Session, request: &mut Request) -> Outcome {
            $(let mut $argument = <$kind>::decode(request, session)?;)*
            request.reader.end()?;
            // SAFETY: each pointer is to memory of the handler's, of the length that the other
            // arguments give. Each handle is the library's own, and of the right kind.
            let outcome = unsafe {
                $(let $argument = <$kind>::lend(&mut $argument);)*
                request.check_lengths(&[$($($length as usize,)?)*])?;
                session.libraries.$name($($argument),*)
            };
            $(<$kind>::conclude($argument, outcome.is_ok(), session);)*
            outcome
        }
    };
}

macro_rules! serve {
    (
        $($group:ident { $($_library:ident $_class:ident $($name:ident)|+ ($($_a:tt)*);)* })*
        @ { $($_owner:ident $message:ident => $handler:path;)* }
        { $($_home:ident $private:ident ($($argument:tt)*) $(-> $result:ty)?;)* }
    ) => {
        impl Libraries {
            $(method!($private($($argument)*) $(-> $result)?);)*
        }

        pub fn dispatch(call: Call, session: &mut Session, request: &mut Request) -> Outcome {
            match call {
                $($($(Call::$name => $name(session, request),)+)*)*
                $(Call::$message => $handler(session, request),)*
                $(Call::$private)|* => Err(Fault::Garbled),
            }
        }
    };
    (exported $exported:tt wrapped $wrapped:tt messages $messages:tt private $private:tt) => {
        each_row!(handler $exported);
        each_row!(handler $wrapped);
        serve!(exported $exported wrapped $wrapped @ $messages $private);
    };
}

table!(serve);
