//! Ownership of the handles that NVIDIA's libraries give out.

/// A handle that is destroyed when it is dropped.
pub struct Owned<T: Copy> {
    pub raw: T,
    destroy: Box<dyn Fn(T)>,
}

impl<T: Copy + 'static> Owned<T> {
    /// # Safety
    /// `destroy` must be the way to free `raw`, and nothing else may free it.
    pub unsafe fn new<Status: 'static>(raw: T, destroy: unsafe fn(T) -> Status) -> Self {
        // SAFETY: promised by the caller, and `drop` calls this once.
        Owned { raw, destroy: Box::new(move |raw| drop(unsafe { destroy(raw) })) }
    }
}

impl<T: Copy> Drop for Owned<T> {
    fn drop(&mut self) {
        (self.destroy)(self.raw);
    }
}
