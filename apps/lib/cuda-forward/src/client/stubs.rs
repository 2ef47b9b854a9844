//! The client's end of the table: a function that sends each call, and the exports that need no more.

use super::encode::Encode;
use super::{Client, Outcome};
use crate::call::{Call, Class};
use crate::kinds::*;
use crate::wire::{Reader, Status};

macro_rules! length {
    () => {
        0
    };
    ($length:expr) => {
        $length as usize
    };
}

macro_rules! stub {
    ($class:ident $name:ident($($argument:ident: $kind:ty $([$length:expr])?),*)) => {
        #[allow(unused_mut, unused_variables, unused_unsafe, reason = "some take no arguments")]
        pub unsafe fn $name(client: &mut Client, $($argument: <$kind as Kind>::C),*) -> Outcome {
            let mut request = client.request(Call::$name);
            // SAFETY: the caller keeps to the function's contract, which the table's kinds restate.
            unsafe {
                let ($($argument,)*) = ($(($argument, length!($($length)?)),)*);
                $(<$kind>::encode($argument.0, $argument.1, &mut request, client)?;)*
                let subject = request.subject;
                let reply = client.submit(request, Class::$class, &[])?;
                // A call that the server refused to make has no results.
                if reply.status == 0 || !reply.results().is_empty() {
                    let (reader, succeeded) = (Reader(reply.results()), reply.status == 0);
                    let mut results = super::encode::Results { reader, succeeded, subject };
                    $(<$kind>::deliver($argument.0, $argument.1, &mut results, client)?;)*
                }
                reply.check()
            }
        }
    };
}

macro_rules! export {
    ($_class:ident $name:ident($($argument:ident: $kind:ty $([$_length:expr])?),*)) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: <$kind as Kind>::C),*) -> Status {
            // SAFETY: the contract is the same.
            Call::$name.library().enter(|client| unsafe { super::$name(client, $($argument),*) })
        }
    };
}

macro_rules! send {
    (exported $exported:tt wrapped $wrapped:tt $($_rest:tt)*) => {
        each_row!(stub $exported);
        each_row!(stub $wrapped);

        mod exports {
            use super::*;

            each_row!(export $exported);
        }
    };
}

table!(send);
