//! What messages call the attempt that is due.

use super::CaseRun;
use crate::manifest::label;

impl CaseRun<'_, '_> {
    /// Such as `attempt 3 of 5, seed=7`. Empty if it is the only one.
    pub(super) fn describe_attempt(&self) -> String {
        let (number, size) = (self.attempts_done() + 1, self.rounds.size);
        let count = format!("attempt {number} of {}", number.next_multiple_of(size));
        let value = self.case.repeat_value(self.turn());
        let searched = self.case.spec().search.as_ref().zip(self.tried());
        let parts = [
            (size > 1 || number > 1).then_some(count),
            value.map(|(name, value)| format!("{name}={}", label(value))),
            searched.map(|(search, value)| format!("{}={value}", search.param)),
        ];
        Vec::from_iter(parts.into_iter().flatten()).join(", ")
    }

    /// Such as `train[rate=0.1] (warm-up 1 of 2)`.
    pub fn title(&self) -> String {
        let (name, warmups) = (&self.case.name, self.case.warmup);
        match self.describe_attempt() {
            _ if self.is_warming_up() => {
                format!("{name} (warm-up {} of {warmups})", self.warmups_done + 1)
            }
            attempt if attempt.is_empty() => name.clone(),
            attempt => format!("{name} ({attempt})"),
        }
    }
}
