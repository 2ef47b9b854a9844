//! How many samples a case takes.

#[derive(Clone, Copy)]
pub struct Rounds {
    /// The attempts of one round.
    pub size: usize,
    /// The most rounds that may follow the first.
    pub further: usize,
}

impl Rounds {
    /// Whether another attempt follows when `done` have been made. Rounds are never cut short.
    pub fn go_on(self, done: usize, is_suspect: impl FnOnce() -> bool) -> bool {
        done == 0
            || !done.is_multiple_of(self.size)
            || (done / self.size <= self.further && is_suspect())
    }
}
