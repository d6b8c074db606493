//! Turns a panic, which is always a fault in Terna, into an error.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};

thread_local! {
    /// Where this thread last panicked, if the hook was told.
    static LOCATION: Cell<Option<String>> = const { Cell::new(None) };
}

/// A panic that was caught, for a program whose users should not meet one raw.
///
/// ```
/// use terna::Fault;
///
/// Fault::silence_panics();
/// assert_eq!(Fault::catch(|| 1), Ok(1));
/// let fault = Fault::catch(|| panic!("oh dear")).unwrap_err().to_string();
/// assert!(fault.starts_with("a fault in Terna: oh dear, at "));
/// ```
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a fault in Terna: {0}")]
pub struct Fault(String);

impl Fault {
    /// Runs `work`. After a fault, whatever it was changing may be half changed.
    #[inline]
    pub fn catch<T>(work: impl FnOnce() -> T) -> Result<T, Fault> {
        panic::catch_unwind(AssertUnwindSafe(work)).map_err(|payload| {
            let message = (payload.downcast_ref::<&str>().copied())
                .or(payload.downcast_ref::<String>().map(String::as_str))
                .unwrap_or("a panic");
            Fault(match LOCATION.take() {
                Some(location) => format!("{message}, at {location}"),
                None => message.into(),
            })
        })
    }

    /// Stops every panic in the process from printing, unless `RUST_BACKTRACE` asks for a trace,
    /// and gives each later fault its place. This is for programs, and not for libraries.
    pub fn silence_panics() {
        let wants_trace = std::env::var_os("RUST_BACKTRACE").is_some_and(|value| value != "0");
        let printer = Some(panic::take_hook()).filter(|_| wants_trace);
        panic::set_hook(Box::new(move |panic| {
            // A thread that is ending may have lost its locals, and has nobody to tell.
            let _ = LOCATION.try_with(|it| it.set(panic.location().map(ToString::to_string)));
            if let Some(print) = &printer {
                print(panic);
            }
        }));
    }
}
