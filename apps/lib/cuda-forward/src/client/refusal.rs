//! Stops a program that needs what is not forwarded, and names it.

use std::ffi::{CStr, c_char, c_void};
use std::fmt::Display;
use std::io::Write;

use super::give;
use crate::call::Library;
use crate::wire::Status;

/// Prints a line with one write, even if nobody reads it.
pub fn say(line: impl Display) {
    let _ = std::io::stderr().write_all(format!("{line}\n").as_bytes());
}

/// An error status would not do: callers fall back to other ways, or take it for "no GPU".
pub fn stop(reason: impl Display) -> ! {
    say(format_args!("error: {reason}"));
    // SAFETY: null stands for every stream. Destructors would call this library under its own lock.
    unsafe {
        libc::fflush(std::ptr::null_mut());
        libc::_exit(1)
    }
}

pub fn refuse(what: impl Display) -> ! {
    stop(format_args!("xrun-remoting does not forward {what}"))
}

/// A library such as cuFFT has the runtime linked in, and comes to the driver by ways that are not
/// documented. What the program called is then of more use than the driver's function.
pub fn refuse_function(name: &str) -> ! {
    let callers = callers();
    let is_nvidias =
        |file: &str| ["libcu", "libnv", "libnccl"].iter().any(|it| file.starts_with(it));
    let within =
        callers.iter().take_while(|(file, _)| is_nvidias(file) || file.starts_with("libc."));
    match (within.filter(|(file, _)| is_nvidias(file)).last(), callers.first()) {
        (Some((file, Some(entry))), _) => refuse(format_args!("{entry} of {file}")),
        (Some((file, None)), _) => refuse(format_args!("{file}, which needs {name}")),
        (None, Some((file, _))) => refuse(format_args!("{name}, which {file} called")),
        (None, None) => refuse(name),
    }
}

pub fn is_called_by_compiler() -> bool {
    let is_compiler = |file: &str| file.starts_with("libnvrtc") || file.starts_with("libnvJitLink");
    callers().first().is_some_and(|(file, _)| is_compiler(file))
}

fn describe(address: *const c_void) -> Option<libc::Dl_info> {
    // SAFETY: all zeros is a valid `Dl_info`.
    unsafe {
        let mut info = std::mem::zeroed();
        (libc::dladdr(address, &mut info) != 0).then_some(info)
    }
}

fn this_library() -> libc::Dl_info {
    describe(this_library as *const c_void).expect("this library is loaded")
}

/// The file and the exported function of each frame outside this library, from the innermost.
fn callers() -> Vec<(String, Option<String>)> {
    let mut frames = [std::ptr::null_mut(); 64];
    // SAFETY: there is room for that many.
    let count = unsafe { libc::backtrace(frames.as_mut_ptr(), frames.len() as i32) };
    let text = |text: *const c_char| {
        // SAFETY: dladdr gives null or a C string.
        (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned())
    };
    let frames = frames[..count as usize].iter().filter_map(|&frame| describe(frame));
    let own = this_library().dli_fbase;
    frames
        .filter(|frame| frame.dli_fbase != own)
        .filter_map(|it| Some((text(it.dli_fname)?.rsplit('/').next()?.into(), text(it.dli_sname))))
        .collect()
}

/// Gives one of this library's own functions. None that is forwarded has had two signatures.
#[unsafe(no_mangle)]
unsafe extern "C" fn cudaGetDriverEntryPoint(
    name: *const c_char,
    function: Option<&mut *mut c_void>,
    _flags: u64,
    is_missing: Option<&mut i32>,
) -> Status {
    // SAFETY: the name is a C string, and so is each that is made of it.
    let found = unsafe { super::encode::c_string(name) }.map(|name| unsafe {
        let own = libc::dlopen(this_library().dli_fname, libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        let find = |ending: &[u8]| libc::dlsym(own, [name, ending].concat().as_ptr().cast());
        Some(find(b"_v2\0")).filter(|it| !it.is_null()).unwrap_or_else(|| find(b"\0"))
    });
    Library::Runtime.report(found.and_then(|found| {
        is_missing.into_iter().for_each(|is_missing| *is_missing = found.is_null().into());
        give(function, found)
    }))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cudaGetDriverEntryPointByVersion(
    name: *const c_char,
    function: Option<&mut *mut c_void>,
    _version: u32,
    flags: u64,
    is_missing: Option<&mut i32>,
) -> Status {
    // SAFETY: the contract is the same.
    unsafe { cudaGetDriverEntryPoint(name, function, flags, is_missing) }
}
