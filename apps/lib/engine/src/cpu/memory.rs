//! Host memory: buffers, and the spans of them that kernels work on.

use bytemuck::Pod;
use bytesize::ByteSize;
use memmap2::MmapMut;
use sysinfo::{MemoryRefreshKind, System};

use crate::device::{ALIGNMENT, Address, Buffer, DeviceError, Result};

/// Page-aligned memory that stays in one place.
#[derive(Default)]
pub struct Block(Option<MmapMut>);

impl Block {
    pub fn new(bytes: usize) -> Result<Block> {
        let (needed, free) = (ByteSize(bytes as u64), available());
        if needed > free {
            return Err(DeviceError::OutOfMemory { needed, free });
        }
        let mut pages = MmapMut::map_anon(bytes.next_multiple_of(ALIGNMENT)).map_err(|_| {
            DeviceError::Exhausted(format!("this process, which was refused {needed} (see ulimit)"))
        })?;
        // Huge pages only save time, so a refusal does no harm.
        #[cfg(target_os = "linux")]
        let _ = pages.advise(memmap2::Advice::HugePage);
        // Writing every page now keeps the system's figure for free memory true. These bytes read
        // as NaN, so a value that was never computed shows.
        pages.fill(0xff);
        Ok(Block(Some(pages)))
    }

    pub fn floats(&mut self) -> &mut [f32] {
        self.0.as_deref_mut().map_or(&mut [], bytemuck::cast_slice_mut)
    }
}

/// What can be taken without swapping or passing a container's limit.
pub fn available() -> ByteSize {
    let mut system = System::new();
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    // A control group's own free figure counts the page cache as used.
    let allowed = (system.cgroup_limits())
        .map_or(u64::MAX, |group| group.total_memory.saturating_sub(group.rss));
    ByteSize(system.available_memory().min(allowed))
}

/// A device's buffers. A span of one is valid until that buffer is freed.
#[derive(Default)]
pub struct Memory {
    buffers: Vec<Option<(Block, MemorySpan<u8>)>>,
    pub peak: usize,
    held: usize,
}

impl Memory {
    pub fn allocate(&mut self, bytes: usize) -> Result<Buffer> {
        let mut block = Block::new(bytes)?;
        let span = MemorySpan::of(&mut bytemuck::cast_slice_mut(block.floats())[..bytes]);
        self.buffers.push(Some((block, span)));
        self.held += bytes;
        self.peak = self.peak.max(self.held);
        Ok(Buffer(self.buffers.len() - 1))
    }

    pub fn free(&mut self, buffer: Buffer) -> Result<()> {
        let (_, span) = (self.buffers.get_mut(buffer.0).and_then(Option::take))
            .ok_or_else(|| DeviceError::Invalid(format!("there is no {buffer:?}")))?;
        self.held -= span.length;
        Ok(())
    }

    /// The `length` bytes at an address, if they lie inside its buffer.
    pub fn span(&self, at: Address, length: usize) -> Result<MemorySpan<u8>> {
        let Address { buffer, offset } = at;
        let (_, whole) = (self.buffers.get(buffer.0).and_then(Option::as_ref))
            .ok_or_else(|| DeviceError::Invalid(format!("there is no {buffer:?}")))?;
        if offset.saturating_add(length) > whole.length {
            let has = whole.length;
            let fault = format!("{length} bytes at offset {offset} pass the end of {buffer:?}");
            return Err(DeviceError::Invalid(format!("{fault}, which has {has}")));
        }
        Ok(whole.part(offset, length))
    }

    pub fn bytes(&mut self, at: Address, length: usize) -> Result<&mut [u8]> {
        let span = self.span(at, length)?;
        // SAFETY: kernels run only while the device, and so `self`, is borrowed by another call.
        Ok(unsafe { span.slice_mut(0, length) })
    }
}

/// Memory that several threads or operands work on at once, each on elements of its own. A slice
/// cannot say this, because the rows of one view may lie in the gaps of another.
#[derive(Clone, Copy)]
pub struct MemorySpan<T = f32> {
    start: *mut T,
    length: usize,
}

// SAFETY: the elements are plain numbers, reached only through methods that rule out races.
unsafe impl<T: Pod> Send for MemorySpan<T> {}
// SAFETY: as for `Send`.
unsafe impl<T: Pod> Sync for MemorySpan<T> {}

impl<T: Pod> MemorySpan<T> {
    pub fn of(slice: &mut [T]) -> MemorySpan<T> {
        MemorySpan { start: slice.as_mut_ptr(), length: slice.len() }
    }

    pub fn len(self) -> usize {
        self.length
    }

    pub fn pointer(self) -> *mut T {
        self.start
    }

    #[inline(always)]
    pub fn part(self, start: usize, length: usize) -> MemorySpan<T> {
        assert!(start <= self.length && length <= self.length - start);
        MemorySpan { start: self.start.wrapping_add(start), length }
    }

    #[inline(always)]
    pub fn skip(self, count: usize) -> MemorySpan<T> {
        self.part(count, self.length.wrapping_sub(count))
    }

    /// # Safety
    /// While the slice is in use, the memory must live and nothing may write these elements.
    #[inline(always)]
    pub unsafe fn slice<'a>(self, start: usize, length: usize) -> &'a [T] {
        // SAFETY: `part` checks the bounds, and the caller promises the rest.
        unsafe { std::slice::from_raw_parts(self.part(start, length).start, length) }
    }

    /// # Safety
    /// While the slice is in use, the memory must live and nothing else may touch these elements.
    #[inline(always)]
    pub unsafe fn slice_mut<'a>(self, start: usize, length: usize) -> &'a mut [T] {
        // SAFETY: `part` checks the bounds, and the caller promises the rest.
        unsafe { std::slice::from_raw_parts_mut(self.part(start, length).start, length) }
    }

    /// # Safety
    /// As for [`MemorySpan::slice`].
    #[inline(always)]
    pub unsafe fn all<'a>(self) -> &'a [T] {
        // SAFETY: promised by the caller.
        unsafe { self.slice(0, self.length) }
    }

    /// # Safety
    /// As for [`MemorySpan::slice_mut`].
    #[inline(always)]
    pub unsafe fn all_mut<'a>(self) -> &'a mut [T] {
        // SAFETY: promised by the caller.
        unsafe { self.slice_mut(0, self.length) }
    }
}

impl MemorySpan {
    pub fn bytes(self) -> MemorySpan<u8> {
        MemorySpan { start: self.start.cast(), length: self.length * size_of::<f32>() }
    }
}

impl MemorySpan<u8> {
    /// The same memory as elements of another type.
    #[inline(always)]
    pub fn cast<T: Pod>(self) -> MemorySpan<T> {
        let start = self.start.cast::<T>();
        assert!(start.is_aligned());
        MemorySpan { start, length: self.length / size_of::<T>() }
    }
}
