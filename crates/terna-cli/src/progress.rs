//! A progress bar on standard error, for work that turns out to be long.

use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

/// Nothing is drawn for work that is over sooner than this, nor more often than this.
const DELAY: Duration = Duration::from_millis(250);
const INTERVAL: Duration = Duration::from_millis(100);
const WIDTH: u64 = 30;

static IS_DRAWN: AtomicBool = AtomicBool::new(false);

/// A bar that is drawn only on a terminal. Dropping it erases it.
pub struct Progress {
    label: &'static str,
    /// When it may next be drawn, if it ever may.
    next: Option<Instant>,
}

impl Progress {
    pub fn new(label: &'static str) -> Progress {
        Progress { label, next: io::stderr().is_terminal().then(|| Instant::now() + DELAY) }
    }

    /// Says that `done` of `total` steps have been made.
    pub fn show(&mut self, done: u64, total: u64) {
        let Some(next) = self.next.as_mut().filter(|next| **next <= Instant::now()) else { return };
        *next = Instant::now() + INTERVAL;
        let share = |whole: u64| (done.min(total) * whole / total.max(1)) as usize;
        let (bar, width) = ("#".repeat(share(WIDTH)), WIDTH as usize);
        let _ = write!(io::stderr(), "\r{} [{bar:.<width$}] {}%", self.label, share(100));
        IS_DRAWN.store(true, Ordering::Relaxed);
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        erase();
    }
}

/// Clears the line for other text, if a bar is on it.
pub fn erase() {
    if IS_DRAWN.swap(false, Ordering::Relaxed) {
        let _ = write!(io::stderr(), "\r\x1b[K");
    }
}
