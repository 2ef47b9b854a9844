//! The length of a module's image, which CUDA takes by a bare pointer.

/// Starts the structure that nvcc registers, whose second word points to the fatbin.
pub const WRAPPER: u32 = 0x4662_43b1;
const FATBIN: u64 = 0xba55_ed50;
const ELF: u64 = u32::from_le_bytes(*b"\x7fELF") as u64;
/// Sections of this type take no room in the file.
const NOBITS: u64 = 8;
/// Nor need NVIDIA's own types, from here on, such as that of shared memory.
const PROCESSOR_SPECIFIC: u64 = 0x7000_0000;

/// The length of a fatbin, a cubin, or PTX with its final zero. `byte` gives the byte at an offset,
/// if there is one.
pub fn length(byte: impl Fn(u64) -> Option<u8>) -> Option<u64> {
    let field = |offset: u64, size: u64| {
        let mut bytes = (0..size).rev().map(|index| byte(offset.checked_add(index)?));
        bytes.try_fold(0, |number, byte| Some(number << 8 | u64::from(byte?)))
    };
    match field(0, 4)? {
        FATBIN => field(6, 2)?.checked_add(field(8, 8)?),
        ELF => {
            let (segments, sections) = (field(32, 8)?, field(40, 8)?);
            let (section_bytes, section_count) = (field(58, 2)?, field(60, 2)?);
            let mut end = segments.checked_add(field(54, 2)? * field(56, 2)?)?;
            end = end.max(sections.checked_add(section_bytes * section_count)?);
            for index in 0..section_count {
                let at = |offset| (sections + index * section_bytes).checked_add(offset);
                let section_type = field(at(4)?, 4)?;
                if section_type != NOBITS && section_type < PROCESSOR_SPECIFIC {
                    end = end.max(field(at(24)?, 8)?.checked_add(field(at(32)?, 8)?)?);
                }
            }
            Some(end)
        }
        _ => (0..).map_while(&byte).position(|byte| byte == 0).map(|end| end as u64 + 1),
    }
}
