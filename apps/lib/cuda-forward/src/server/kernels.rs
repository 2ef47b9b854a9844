//! Loads a client's modules, and launches their kernels.
//!
//! A launch names its arguments by pointers, with no sizes. The driver knows them, and the client
//! learns them when it first asks for the kernel.

use rustc_hash::FxHashMap;

use super::decode::{Request, words};
use super::session::{Fault, Outcome, Session};
use crate::call::Library;
use crate::image;
use crate::kinds::{LaunchAttribute, LaunchConfig, Object};
use crate::wire::{Put, Reader};

const MOST_IMAGE_BYTES: usize = 1 << 30;
/// CUDA's limit on a kernel's arguments, and so on their number.
const MOST_ARGUMENT_BYTES: usize = 32 << 10;

#[derive(Default)]
pub struct Kernels {
    /// The pieces so far of the next module.
    image: Vec<u8>,
    modules: FxHashMap<u64, Module>,
    kernels: FxHashMap<u64, Kernel>,
    /// The arguments of the launch in hand, each on lines of its own, and pointers to them.
    lines: Vec<Line>,
    pointers: Vec<u64>,
}

struct Module {
    /// The driver loads kernels lazily, and may look here again.
    _image: Vec<u64>,
    kernels: Vec<u64>,
    variables: Vec<u64>,
}

struct Kernel {
    function: u64,
    sizes: Vec<u32>,
}

/// Aligned for any argument, of which a tensor map asks most.
#[derive(Clone, Copy)]
#[repr(C, align(128))]
struct Line([u8; 128]);

pub fn append_image(session: &mut Session, request: &mut Request) -> Outcome {
    let (image, piece) = (&mut session.kernels.image, request.reader.rest());
    if image.len() + piece.len() > MOST_IMAGE_BYTES {
        return Err(Fault::Invalid("a module of over 1 GiB"));
    }
    image.extend_from_slice(piece);
    Ok(())
}

pub fn load_module(session: &mut Session, request: &mut Request) -> Outcome {
    request.reader.end()?;
    session.check_unused(request.subject)?;
    let bytes = std::mem::take(&mut session.kernels.image);
    let length = image::length(|offset| bytes.get(offset as usize).copied());
    if length.is_none_or(|length| length > bytes.len() as u64) || is_wrapper(&bytes) {
        return Err(Fault::Invalid("a module that is cut short"));
    }
    let (image, mut own) = (words(&bytes), 0);
    // SAFETY: the image is as long as it says, and there are no options.
    unsafe {
        session.libraries.cuLibraryLoadData(&mut own, image.as_ptr().cast(), 0, 0, 0, 0, 0, 0)?
    };
    session.insert(request.subject, Object::Module, own);
    let module = Module { _image: image, kernels: Vec::new(), variables: Vec::new() };
    session.kernels.modules.insert(request.subject, module);
    Ok(())
}

/// The driver would follow the pointer in a fatbin's wrapper.
fn is_wrapper(bytes: &[u8]) -> bool {
    Reader(bytes).value::<u32>().is_ok_and(|magic| magic == image::WRAPPER)
}

pub fn unload_module(session: &mut Session, request: &mut Request) -> Outcome {
    request.reader.end()?;
    let own = session.existing(request.subject, Object::Module)?;
    // SAFETY: the handle is the driver's, and nothing that came of it is used again.
    unsafe { session.libraries.cuLibraryUnload(own)? };
    let module = session.kernels.modules.remove(&request.subject).ok_or(Fault::Garbled)?;
    session.remove(request.subject);
    for kernel in module.kernels {
        session.remove(kernel);
        session.kernels.kernels.remove(&kernel);
    }
    for variable in module.variables {
        session.memory.remove(variable);
    }
    Ok(())
}

/// Finds a kernel for the current device, and gives the sizes of its arguments.
pub fn find_kernel(session: &mut Session, request: &mut Request) -> Outcome {
    let (module, name) = (request.reader.value()?, request.text()?);
    request.reader.end()?;
    session.check_unused(request.subject)?;
    let library = session.existing(module, Object::Module)?;
    let (mut kernel, mut function, mut sizes) = (0, 0, Vec::new());
    // SAFETY: the handles are the driver's, and each result has room.
    unsafe {
        session.libraries.cuLibraryGetKernel(&mut kernel, library, name.as_ptr())?;
        session.libraries.cuKernelGetFunction(&mut function, kernel)?;
        for index in 0..MOST_ARGUMENT_BYTES {
            let (mut offset, mut size) = (0, 0);
            match session.libraries.cuKernelGetParamInfo(kernel, index, &mut offset, &mut size) {
                // This is the only way to learn how many there are.
                Err(Fault::Status(status)) if status == Library::Driver.invalid() => break,
                outcome => outcome?,
            }
            sizes.push(size as u32);
        }
    }
    session.results.put_list(&sizes);
    session.insert(request.subject, Object::Function, function);
    session.kernels.kernels.insert(request.subject, Kernel { function, sizes });
    session.kernels.modules.entry(module).and_modify(|it| it.kernels.push(request.subject));
    Ok(())
}

/// Gives a variable's address and size on the current device.
pub fn find_variable(session: &mut Session, request: &mut Request) -> Outcome {
    let (module, name) = (request.reader.value()?, request.text()?);
    request.reader.end()?;
    let (library, mut address, mut size) = (session.existing(module, Object::Module)?, 0, 0);
    // SAFETY: the handle is the driver's, and each result has room.
    unsafe {
        session.libraries.cuLibraryGetGlobal(&mut address, &mut size, library, name.as_ptr())?
    };
    session.memory.insert(address, size, ());
    session.kernels.modules.entry(module).and_modify(|it| it.variables.push(address));
    session.results.put(address).put(size);
    Ok(())
}

pub fn launch(session: &mut Session, request: &mut Request) -> Outcome {
    let [grid, block]: [[u32; 3]; 2] = request.reader.value()?;
    let (shared_bytes, stream) =
        (request.reader.value()?, request.object(session, Object::Stream)?);
    let attributes = request.reader.list::<LaunchAttribute>()?;
    if !attributes.iter().all(LaunchAttribute::is_plain) {
        return Err(Fault::Garbled);
    }
    let Kernels { kernels, lines, pointers, .. } = &mut session.kernels;
    let kernel = kernels.get(&request.subject).ok_or(Fault::Invalid("an unloaded kernel"))?;
    let line_count = |&size: &u32| (size as usize).div_ceil(size_of::<Line>());
    lines.resize(lines.len().max(kernel.sizes.iter().map(line_count).sum()), Line([0; 128]));
    pointers.clear();
    let mut place = lines.as_mut_ptr();
    for size in &kernel.sizes {
        let argument = request.reader.bytes(*size as usize)?;
        pointers.push(place as u64);
        // SAFETY: there are lines enough for all the arguments.
        unsafe {
            place.cast::<u8>().copy_from_nonoverlapping(argument.as_ptr(), argument.len());
            place = place.add(line_count(size));
        }
    }
    request.reader.end()?;
    let arguments = if pointers.is_empty() { std::ptr::null() } else { pointers.as_ptr() };
    let (libraries, function) = (&mut session.libraries, kernel.function);
    // SAFETY: each argument has the size that the driver gave.
    unsafe {
        if attributes.is_empty() {
            let ([a, b, c], [x, y, z]) = (grid, block);
            return libraries.cuLaunchKernel(
                function,
                a,
                b,
                c,
                x,
                y,
                z,
                shared_bytes,
                stream,
                arguments,
                0,
            );
        }
        let (attribute_count, attributes) = (attributes.len() as u32, attributes.as_ptr());
        let config =
            LaunchConfig { grid, block, shared_bytes, stream, attributes, attribute_count };
        libraries.cuLaunchKernelEx(&config, function, arguments, 0)
    }
}
