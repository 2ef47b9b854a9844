//! The many ways to launch a kernel, which all become one message.

use std::cell::Cell;

use super::encode::bytes_at;
use super::{Client, Error, Outcome, give, refusal};
use crate::call::Library::{Driver, Runtime};
use crate::call::{Call, Class};
use crate::kinds::{LaunchAttribute, LaunchConfig};
use crate::wire::{Put, Status};

const MISSING_CONFIGURATION: Error = Error::Status(52);
const INVALID_CONFIGURATION: Error = Error::Status(9);
const COOPERATIVE: LaunchAttribute =
    LaunchAttribute { id: 2, padding: 0, value: [1, 0, 0, 0, 0, 0, 0, 0] };
/// The arguments of a `<<<…>>>` may launch kernels of their own, to this depth.
const MOST_NESTED: usize = 8;

type Arguments = *const *const u8;

#[derive(Clone, Copy)]
#[repr(C)]
struct Dim3([u32; 3]);

#[derive(Clone, Copy)]
#[repr(C)]
struct Shape {
    grid: Dim3,
    block: Dim3,
    shared_bytes: usize,
    stream: u64,
}

/// `cudaLaunchConfig_t`.
#[repr(C)]
struct RuntimeConfig {
    shape: Shape,
    attributes: *const LaunchAttribute,
    attribute_count: u32,
}

thread_local! {
    /// With no destructor, as a program may launch kernels while it exits.
    static PUSHED: (Cell<usize>, [Cell<Option<Shape>>; MOST_NESTED]) =
        const { (Cell::new(0), [const { Cell::new(None) }; MOST_NESTED]) };
}

impl Client {
    unsafe fn launch(
        &mut self,
        kernel: u64,
        Shape { grid, block, shared_bytes, stream }: Shape,
        attributes: &[LaunchAttribute],
        arguments: Arguments,
    ) -> Outcome {
        // Programs do recover from this mistake, so it must not reach the server, where it would
        // fail too late.
        if grid.0.contains(&0) || block.0.contains(&0) {
            return Err(INVALID_CONFIGURATION);
        }
        if let Some(attribute) = attributes.iter().find(|attribute| !attribute.is_plain()) {
            refusal::refuse(format_args!("a launch with attribute {}", attribute.id));
        }
        let shared_bytes = u32::try_from(shared_bytes).map_err(|_| Error::Invalid)?;
        let mut request = self.request(Call::Launch);
        let kernel = self.kernel(kernel)?;
        if arguments.is_null() && !kernel.sizes.is_empty() {
            return Err(Error::Invalid);
        }
        request.subject = kernel.handle;
        request.bytes.put([grid.0, block.0]).put(shared_bytes).put(stream).put_list(attributes);
        for (index, &size) in kernel.sizes.iter().enumerate() {
            // SAFETY: the caller vouches for a pointer to each of the kernel's arguments.
            request
                .bytes
                .extend_from_slice(unsafe { bytes_at(*arguments.add(index), size as usize) });
        }
        self.ask(request, Class::Send).map(drop)
    }
}

unsafe fn attributes_at<'a>(start: *const LaunchAttribute, count: u32) -> &'a [LaunchAttribute] {
    // SAFETY: the caller vouches for it, unless it is empty, when it may be null.
    if count == 0 { &[] } else { unsafe { std::slice::from_raw_parts(start, count as usize) } }
}

fn refuse_extra(extra: u64) {
    if extra != 0 {
        refusal::refuse("cuLaunchKernel with its arguments in `extra`");
    }
}

#[unsafe(no_mangle)]
extern "C" fn __cudaPushCallConfiguration(
    grid: Dim3,
    block: Dim3,
    shared_bytes: usize,
    stream: u64,
) -> u32 {
    PUSHED.with(|(depth, shapes)| match shapes.get(depth.replace(depth.get() + 1)) {
        Some(place) => place.set(Some(Shape { grid, block, shared_bytes, stream })),
        None => refusal::refuse(format_args!("launches nested more than {MOST_NESTED} deep")),
    });
    0
}

#[unsafe(no_mangle)]
extern "C" fn __cudaPopCallConfiguration(
    grid: Option<&mut Dim3>,
    block: Option<&mut Dim3>,
    shared_bytes: Option<&mut usize>,
    stream: Option<&mut u64>,
) -> Status {
    let shape = PUSHED.with(|(depth, shapes)| {
        depth.set(depth.get().checked_sub(1)?);
        shapes[depth.get()].get()
    });
    Runtime.report(shape.ok_or(MISSING_CONFIGURATION).and_then(|shape| {
        give(grid, shape.grid)?;
        give(block, shape.block)?;
        give(shared_bytes, shape.shared_bytes)?;
        give(stream, shape.stream)
    }))
}

macro_rules! launchers {
    ($($name:ident $attributes:expr;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(
            kernel: u64, grid: Dim3, block: Dim3, arguments: Arguments, shared_bytes: usize, stream: u64,
        ) -> Status {
            let shape = Shape { grid, block, shared_bytes, stream };
            // SAFETY: the caller vouches for the arguments.
            Runtime.enter(|client| unsafe { client.launch(kernel, shape, $attributes, arguments) })
        }
    )*};
}

launchers! {
    __cudaLaunchKernel &[];
    cudaLaunchKernel &[];
    cudaLaunchCooperativeKernel &[COOPERATIVE];
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cudaLaunchKernelExC(
    config: Option<&RuntimeConfig>,
    kernel: u64,
    arguments: Arguments,
) -> Status {
    Runtime.enter(|client| {
        let &RuntimeConfig { shape, attributes, attribute_count } = config.ok_or(Error::Invalid)?;
        // SAFETY: the caller vouches for the attributes and the arguments.
        unsafe {
            client.launch(kernel, shape, attributes_at(attributes, attribute_count), arguments)
        }
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuLaunchKernelEx(
    config: Option<&LaunchConfig>,
    kernel: u64,
    arguments: Arguments,
    extra: u64,
) -> Status {
    refuse_extra(extra);
    Driver.enter(|client| {
        let &LaunchConfig { grid, block, shared_bytes, stream, attributes, attribute_count } =
            config.ok_or(Error::Invalid)?;
        let shared_bytes = shared_bytes as usize;
        let shape = Shape { grid: Dim3(grid), block: Dim3(block), shared_bytes, stream };
        // SAFETY: the caller vouches for the attributes and the arguments.
        unsafe {
            client.launch(kernel, shape, attributes_at(attributes, attribute_count), arguments)
        }
    })
}

macro_rules! driver_launchers {
    ($($name:ident $attributes:expr $(, $extra:ident)?;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(
            kernel: u64, a: u32, b: u32, c: u32, x: u32, y: u32, z: u32, shared_bytes: u32, stream: u64,
            arguments: Arguments, $($extra: u64)?
        ) -> Status {
            $(refuse_extra($extra);)?
            let (grid, block) = (Dim3([a, b, c]), Dim3([x, y, z]));
            let shape = Shape { grid, block, shared_bytes: shared_bytes as usize, stream };
            // SAFETY: the caller vouches for the arguments.
            Driver.enter(|client| unsafe { client.launch(kernel, shape, $attributes, arguments) })
        }
    )*};
}

driver_launchers! {
    cuLaunchKernel &[], extra;
    cuLaunchCooperativeKernel &[COOPERATIVE];
}
