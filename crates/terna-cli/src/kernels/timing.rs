//! `terna run --time`.

use std::time::{Duration, Instant};

use terna::kernel::Kernel;

use super::inputs::{self, Input};
use crate::failure::note;

/// Runs are repeated for about this long, or this many times.
const PATIENCE: Duration = Duration::from_millis(200);
const MOST_RUNS: usize = 1000;

/// Times a kernel with the vectoriser and without. Each run gets the `pristine` inputs, of which
/// `used` is what the first run left. The compile times are the first and the best.
pub fn report(
    [first, warm]: [Duration; 2],
    kernels: [&Kernel; 2],
    pristine: &[Input],
    mut used: Vec<Input>,
) {
    let changes: Vec<usize> = (0..used.len()).filter(|&at| used[at] != pristine[at]).collect();
    let (start, mut best, mut runs) = (Instant::now(), [Duration::MAX; 2], 0);
    while runs == 0 || (runs < MOST_RUNS && start.elapsed() < PATIENCE) {
        for (kernel, best) in kernels.iter().zip(&mut best) {
            changes.iter().for_each(|&at| used[at] = pristine[at].clone());
            let start = Instant::now();
            let _result = inputs::call(kernel, &mut used);
            *best = start.elapsed().min(*best);
        }
        runs += 1;
    }
    let [vector, scalar] = best;
    note(format_args!("compile:                {warm:>9.1?}  ({first:.1?} the first time)"));
    note(format_args!("run:                    {vector:>9.1?}  (the best of {runs})"));
    let ratio = scalar.div_duration_f64(vector);
    note(format_args!("without the vectoriser: {scalar:>9.1?}  ({ratio:.1} times as long)"));
}
