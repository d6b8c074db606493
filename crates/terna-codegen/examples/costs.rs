//! Measures what a back end costs: a call, 100,000 compilations, and the compilation of each given
//! function, in the text form that `terna explain --ir` prints.
//!
//! Usage: `cargo run --release -p terna-codegen --example costs -- [FILE.ir]...`

#![allow(unsafe_code)]

use std::error::Error;
use std::hint::black_box;
use std::time::{Duration, Instant};

use terna_codegen::Backend;
use terna_ir::{Cfg, Function};
use terna_opt::{Options, PIPELINE};

const TRIALS: usize = 50;

fn best<T>(mut work: impl FnMut() -> T) -> Duration {
    let trial = |_| {
        let start = Instant::now();
        black_box(work());
        start.elapsed()
    };
    (0..TRIALS).map(trial).min().unwrap_or_default()
}

/// The process's resident memory, as Linux reports it.
fn resident() -> String {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap_or("unknown").trim().into()
}

fn fixed_costs(backend: Backend) -> Result<(), Box<dyn Error>> {
    let function = "fn add(a: i64, b: i64) {\n c: i64 = add a, b\n return c\n}".parse()?;
    let code = backend.compile(&function)?;
    // SAFETY: The function touches no memory.
    let calls = best(|| (0..1000).for_each(|n| drop(black_box(unsafe { code.call(&[n, 1]) }))));
    println!("a call: {:.1} ns", calls.as_secs_f64() * 1e6);
    let (before, cycle) = (resident(), best(|| backend.compile(&function)));
    (0..100_000).try_for_each(|_| backend.compile(&function).map(drop))?;
    println!("compile and drop: {cycle:.1?}; resident {before}, and {} after 100,000", resident());
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    let backend = Backend::host()?;
    fixed_costs(backend)?;
    let mut options = Options::new(backend.target());
    options.skip = PIPELINE.iter().filter(|pass| !pass.is_required).map(|pass| pass.name).collect();
    println!("{:24} instructions  legalize, µs  compile, µs", backend.name());
    for path in std::env::args_os().skip(1) {
        let function: Function = std::fs::read_to_string(path)?.parse()?;
        function.verify()?;
        let legalize = || {
            let mut function = function.clone();
            terna_opt::optimize(&mut function, &options, |_, _| {});
            function
        };
        let legal = legalize();
        backend.compile(&legal)?;
        let size: usize =
            Cfg::new(&legal).order().iter().map(|&block| legal[block].insts.len() + 1).sum();
        let times = [best(legalize), best(|| backend.compile(&legal))].map(|time| time.as_micros());
        println!("{:24} {size:12} {:13} {:12}", function.name, times[0], times[1]);
    }
    Ok(())
}
