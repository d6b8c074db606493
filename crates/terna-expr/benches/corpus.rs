//! Times the library on the first column of a file, for `bench/expressions/compare.py`.
//!
//!     corpus simplify|prove FILE PASSES
//!
//! Prints the nanoseconds of the fastest pass. Parsing is left out, as it is for Halide. Checking
//! types, building the graph, and building and freeing the result are all in.

use std::error::Error;
use std::hint::black_box;
use std::time::Instant;
use std::{env, fs};

use terna_expr::{Context, Expr};

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> =
        env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let [mode, path, passes] = &arguments[..] else {
        eprintln!("usage: corpus simplify|prove FILE PASSES");
        return Ok(());
    };
    let text = fs::read_to_string(path)?;
    let first_column = text.lines().filter_map(|line| line.split('\t').next());
    let cases: Vec<Expr> = first_column.map(str::parse).collect::<Result<_, _>>()?;
    let mut context = Context::new();
    let mut fastest = u128::MAX;
    for _ in 0..passes.parse()? {
        let start = Instant::now();
        for case in &cases {
            if mode == "prove" {
                black_box(context.prove(case)?);
            } else {
                black_box(context.simplify(case)?);
            }
        }
        fastest = fastest.min(start.elapsed().as_nanos());
    }
    println!("{fastest}");
    Ok(())
}
