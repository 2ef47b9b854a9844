//! NVIDIA's libraries, each loaded when it is first needed.

use std::ffi::{CStr, CString, c_char, c_void};

use super::decode::Request;
use super::session::{Fault, Outcome, Session};
use crate::call::{Call, Library, RELEASES};
use crate::wire::{Put, Status, topic};

/// `dispatch.rs` gives it a method for each function in the table.
pub struct Libraries {
    /// The major version of CUDA that the client's program was built for, if it is known.
    release: Option<u32>,
    /// By the call's number, and null until it is first made.
    functions: Vec<*const c_void>,
}

impl Default for Libraries {
    fn default() -> Libraries {
        Libraries::all_at(std::ptr::null())
    }
}

impl Libraries {
    /// With one function in place of each of NVIDIA's.
    pub fn all_at(function: *const c_void) -> Libraries {
        Libraries { release: None, functions: vec![function; Call::ALL.len()] }
    }

    pub fn function(&mut self, call: Call) -> Outcome<*const c_void> {
        if self.functions[call as usize].is_null() {
            self.functions[call as usize] = self.find(call)?;
        }
        Ok(self.functions[call as usize])
    }

    #[cold]
    fn find(&self, call: Call) -> Outcome<*const c_void> {
        let releases = self.release.as_ref().map_or(&RELEASES[..], std::slice::from_ref);
        let c_string = |text: String| CString::new(text).expect("names hold no zeros");
        let mut files = releases.iter().map(|&release| c_string(call.library().file(release)));
        // SAFETY: these libraries do nothing unsound as they load, and are never unloaded.
        unsafe {
            let open = |file: CString| libc::dlopen(file.as_ptr(), libc::RTLD_LAZY).as_mut();
            let name = c_string(format!("{call:?}"));
            match files.find_map(open).map(|library| libc::dlsym(library, name.as_ptr())) {
                Some(function) if !function.is_null() => Ok(function),
                _ => {
                    let advice = match call.library() {
                        Library::Driver | Library::Nvml => "",
                        _ => {
                            "; start it with PyTorch's python3 on its PATH, or with --cuda-libraries"
                        }
                    };
                    let problem = text(libc::dlerror());
                    Err(Fault::Missing(format!("the server cannot load {problem}{advice}")))
                }
            }
        }
    }

    pub fn error_text(&mut self, status: Status) -> Outcome<String> {
        // SAFETY: it gives a C string for any status.
        unsafe { Ok(text(self.cudaGetErrorString(status)?)) }
    }

    pub fn last_dnn_error(&mut self) -> Outcome<String> {
        let mut bytes = [0; 4096];
        // SAFETY: the last byte stays zero.
        unsafe {
            self.cudnnGetLastErrorString(bytes.as_mut_ptr(), bytes.len() - 1)?;
            Ok(text(bytes.as_ptr().cast()))
        }
    }
}

/// # Safety
///
/// The pointer is null or a C string.
unsafe fn text(pointer: *const c_char) -> String {
    // SAFETY: the caller vouches for it.
    let text = (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) });
    text.unwrap_or_default().to_string_lossy().into()
}

pub fn choose_release(session: &mut Session, request: &mut Request) -> Outcome {
    let release = request.reader.value()?;
    request.reader.end()?;
    // Structures differ between releases, so one cannot give way to another.
    match session.libraries.release.replace(release) {
        None if RELEASES.contains(&release) => Ok(()),
        _ => Err(Fault::Garbled),
    }
}

/// Gives the words for a status.
pub fn explain(session: &mut Session, request: &mut Request) -> Outcome {
    let (topic, status) = (request.reader.value()?, request.reader.value()?);
    request.reader.end()?;
    let libraries = &mut session.libraries;
    let words = match topic {
        topic::ERROR_TEXT => libraries.error_text(status)?,
        // SAFETY: it gives a C string for any status.
        topic::ERROR_NAME => unsafe { text(libraries.cudaGetErrorName(status)?) },
        // SAFETY: as above.
        topic::NVML_ERROR => unsafe { text(libraries.nvmlErrorString(status)?) },
        topic::LAST_DNN_ERROR => libraries.last_dnn_error()?,
        _ => return Err(Fault::Garbled),
    };
    session.results.extend(words.bytes());
    Ok(())
}

/// Makes one of the calls that return a version.
pub fn version(session: &mut Session, request: &mut Request) -> Outcome {
    let call = Call::ALL.get(usize::from(request.reader.value::<u16>()?));
    request.reader.end()?;
    // SAFETY: they take no arguments.
    let version = unsafe {
        match call {
            Some(Call::cublasLtGetVersion) => session.libraries.cublasLtGetVersion()?,
            Some(Call::cudnnGetVersion) => session.libraries.cudnnGetVersion()?,
            Some(Call::cudnnGetCudartVersion) => session.libraries.cudnnGetCudartVersion()?,
            _ => return Err(Fault::Garbled),
        }
    };
    session.results.put(version);
    Ok(())
}
