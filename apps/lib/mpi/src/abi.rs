//! What each family's `mpi.h` would have told a C compiler.

use std::ffi::{c_int, c_void};

use crate::Error;
use crate::library::{Library, VARIABLE};

/// `H` is the type of a handle.
pub(crate) struct Constants<H> {
    pub world: H,
    pub byte: H,
    pub float: H,
    pub double: H,
    pub sum: H,
    pub info_null: H,
    pub errors_return: H,
    pub in_place: usize,
    pub type_shared: c_int,
    pub thread_serialized: c_int,
}

pub(crate) enum Abi {
    Pointers(Constants<usize>),
    Integers(Constants<c_int>),
}

/// Also that of MVAPICH, Intel MPI and Cray's MPI.
const MPICH: Constants<c_int> = Constants {
    world: 0x4400_0000,
    byte: 0x4c00_010d,
    float: 0x4c00_040a,
    double: 0x4c00_080b,
    sum: 0x5800_0003,
    info_null: 0x1c00_0000,
    errors_return: 0x5400_0001,
    in_place: usize::MAX,
    type_shared: 1,
    thread_serialized: 2,
};

/// The standard ABI of MPI 5.
const STANDARD: Constants<usize> = Constants {
    world: 0x101,
    byte: 0x247,
    float: 0x210,
    double: 0x214,
    sum: 0x21,
    info_null: 0x130,
    errors_return: 0x143,
    in_place: 1,
    type_shared: 221,
    thread_serialized: 2048,
};

impl Abi {
    /// Asks the library itself, since the name of its file proves nothing.
    pub fn of(library: &Library, version: &str) -> Result<Self, Error> {
        if has_standard_abi(library) {
            Ok(Self::Pointers(STANDARD))
        } else if let Ok(constants) = open_mpi(library) {
            Ok(Self::Pointers(constants))
        } else if ["MPICH", "MVAPICH", "Intel(R) MPI"].iter().any(|name| version.contains(name)) {
            Ok(Self::Integers(MPICH))
        } else {
            Err(Error(format!(
                "{} is {version}, whose ABI is unknown; set {VARIABLE} to Open MPI's or MPICH's library",
                library.path.display()
            )))
        }
    }
}

/// A library with an ABI of its own lacks the function, or answers -1.
fn has_standard_abi(library: &Library) -> bool {
    type GetVersion = unsafe extern "C" fn(&mut c_int, &mut c_int) -> c_int;
    let (mut major, mut minor) = (-1, -1);
    // SAFETY: the standard gives this signature, and allows the call before MPI_Init.
    unsafe {
        let get = library.symbol::<GetVersion>("MPI_Abi_get_version");
        get.is_ok_and(|get| get(&mut major, &mut minor) == 0 && major == 1)
    }
}

fn open_mpi(library: &Library) -> Result<Constants<usize>, Error> {
    let address = |name: &str| {
        // SAFETY: the address is only handed back to the library.
        unsafe { library.symbol::<*mut c_void>(name) }.map(|address| address as usize)
    };
    Ok(Constants {
        world: address("ompi_mpi_comm_world")?,
        byte: address("ompi_mpi_byte")?,
        float: address("ompi_mpi_float")?,
        double: address("ompi_mpi_double")?,
        sum: address("ompi_mpi_op_sum")?,
        info_null: address("ompi_mpi_info_null")?,
        errors_return: address("ompi_mpi_errors_return")?,
        in_place: 1,
        type_shared: 0,
        thread_serialized: 2,
    })
}

/// The library's name and version, such as "Open MPI v4.1.4".
pub(crate) fn version(library: &Library) -> Result<String, Error> {
    type GetVersion = unsafe extern "C" fn(*mut u8, &mut c_int) -> c_int;
    let mut text = [0; 8192];
    // SAFETY: the standard gives this signature and allows the call before MPI_Init; no ABI has a longer string.
    unsafe { library.symbol::<GetVersion>("MPI_Get_library_version")?(text.as_mut_ptr(), &mut 0) };
    let text = String::from_utf8_lossy(&text);
    let first = text.split(['\n', ',', '\0']).next().unwrap_or_default();
    // Cray's starts with a label.
    let first = first.trim_start_matches("MPI VERSION").trim_start_matches([' ', ':']);
    Ok(first.split_whitespace().filter(|word| *word != "Version:").collect::<Vec<_>>().join(" "))
}
