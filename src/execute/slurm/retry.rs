//! Asking a busy controller again, ever less often.

use std::time::{Duration, Instant};

use super::{Obstacle, SlurmError};
use crate::execute::signals;
use crate::manifest::Site;

/// Pauses that double from a second up to the site's `poll`.
pub struct Backoff {
    next: Duration,
    longest: Duration,
}

impl Backoff {
    pub fn new(site: &Site) -> Self {
        Self { next: site.poll.min(Duration::from_secs(1)), longest: site.poll }
    }

    pub fn pause(&mut self) -> Duration {
        let doubled = self.next.saturating_mul(2).min(self.longest);
        std::mem::replace(&mut self.next, doubled)
    }
}

/// Repeats a request that gets no answer, for the site's `patience` or until Ctrl-C.
pub fn patiently<T>(
    site: &Site,
    say: impl FnMut(&str),
    request: impl FnMut() -> Result<T, SlurmError>,
) -> Result<T, SlurmError> {
    repeat(site, say, request, |pause| {
        signals::sleep(pause);
        if signals::interrupted() { Err(SlurmError::Interrupted) } else { Ok(()) }
    })
}

/// The same for cancelling, which only a second Ctrl-C stops.
pub fn insistently<T>(
    site: &Site,
    say: impl FnMut(&str),
    request: impl FnMut() -> Result<T, SlurmError>,
) -> Result<T, SlurmError> {
    repeat(site, say, request, |pause| {
        std::thread::sleep(pause);
        Ok(())
    })
}

fn repeat<T>(
    site: &Site,
    mut say: impl FnMut(&str),
    mut request: impl FnMut() -> Result<T, SlurmError>,
    wait: impl Fn(Duration) -> Result<(), SlurmError>,
) -> Result<T, SlurmError> {
    let (mut backoff, mut first_failure) = (Backoff::new(site), None);
    loop {
        let error = match request() {
            Err(error) if error.obstacle() == Some(Obstacle::Silence) => error,
            answer => return answer,
        };
        let since = first_failure.get_or_insert_with(|| {
            let patience = humantime::format_duration(site.patience);
            let way_out = if signals::interrupted() { "; a second Ctrl-C ends that" } else { "" };
            say(&format!("warning: {error}\nxrun asks again for up to {patience}{way_out}"));
            Instant::now()
        });
        let left = site.patience.checked_sub(since.elapsed()).ok_or(error)?;
        wait(backoff.pause().min(left))?;
    }
}
