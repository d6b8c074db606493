//! The scalar passes: text in, text out, and checked by the interpreter.

mod addresses;
mod branches;
mod cleaning;
mod compares;
mod extensions;
mod generated;
mod loops;
mod selects;
mod simplifying;

use terna_ir::interpret::{self, Memory};
use terna_ir::{Function, Target, Type};
use terna_opt::{Options, PIPELINE, optimize};

/// Runs only the passes `names`, and checks that the function still does what it did.
fn transform(before: &Function, names: &[&str], force: bool) -> Function {
    let skip = PIPELINE.iter().map(|pass| pass.name).filter(|name| !names.contains(name)).collect();
    let mut after = before.clone();
    optimize(&mut after, &Options { force, skip, ..Options::new(Target::AVX2) }, |_, _| {});
    let mut random = fastrand::Rng::with_seed(0);
    for _ in 0..12 {
        let mut memory = Memory::default();
        let mut argument = |ty: Type| match ty {
            Type::PTR => memory.allocate((0..512).map(|_| random.u8(..)).collect()) + 256,
            _ if ty.is_float() => ty.elem.encode_float(random.f64() * 4.0),
            _ => random.i64(-4..8) as u64 & ty.elem.mask(),
        };
        let args: Vec<u64> = before.params().iter().map(|&p| argument(before.ty(p))).collect();
        let [expected, actual] = [before, &after].map(|function| {
            let mut memory = memory.clone();
            (interpret::run(function, &args, &mut memory, 10_000), memory)
        });
        assert!(expected.0.is_ok(), "{:?} in\n{before}", expected.0);
        assert!(actual == expected, "{names:?} on {args:?} broke\n{before}into\n{after}");
    }
    after
}

/// The function after one pass.
fn after(pass: &str, text: &str) -> String {
    transform(&text.parse().unwrap(), &[pass], false).to_string()
}

/// Whether the pass changes the function.
fn fires(pass: &str, text: &str, force: bool) -> bool {
    let before: Function = text.parse().unwrap();
    transform(&before, &[pass], force).to_string() != before.to_string()
}
