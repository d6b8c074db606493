//! Times the back ends on functions in the IR's text form, as `terna explain --ir` prints them.
//!
//! Usage: `cargo run --release -p terna-codegen --example compile_time -- FILE.ir...`

use std::error::Error;
use std::time::{Duration, Instant};

use terna_codegen::Backend;
use terna_ir::{Cfg, Function};
use terna_opt::{Options, PIPELINE};

const TRIALS: usize = 50;

fn best<T>(mut work: impl FnMut() -> T) -> Duration {
    let trial = |_| {
        let start = Instant::now();
        std::hint::black_box(work());
        start.elapsed()
    };
    (0..TRIALS).map(trial).min().unwrap_or_default()
}

fn main() -> Result<(), Box<dyn Error>> {
    let backend = Backend::host()?;
    let mut options = Options::new(backend.target());
    options.skip = PIPELINE.iter().filter(|pass| !pass.is_required).map(|pass| pass.name).collect();
    println!("{:24} {:>12} {:>10} {:>10}", backend.name(), "instructions", "legalize", "compile");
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
        let times = [best(legalize), best(|| backend.compile(&legal))];
        println!("{:24} {size:12} {:10.0?} {:10.0?}", function.name, times[0], times[1]);
    }
    Ok(())
}
