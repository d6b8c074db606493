//! Runs a function in the interpreter and on each back end, and compares what they do.

use fastrand::Rng;
use terna_codegen::{Backend, Code};
use terna_ir::interpret::{self, Memory};
use terna_ir::{Builder, Elem, Function, Op, Outcome, Target, Type, Value};
use terna_opt::{Options, PIPELINE};

pub const ELEMS: [Elem; 7] = [
    Elem::Int(1),
    Elem::Int(8),
    Elem::Int(16),
    Elem::Int(32),
    Elem::Int(64),
    Elem::Float(32),
    Elem::Float(64),
];

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().expect("a whole number"))
}

/// The seeds for `count` cases, or for more in a long run.
pub fn seeds(count: u64) -> impl Iterator<Item = u64> {
    let first = setting("TERNA_TEST_SEED", 0) << 32;
    first..first + count * setting("TERNA_TEST_SCALE", 1)
}

pub fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

/// The bits of a lane, which is often at an edge of some range.
pub fn lane(rng: &mut Rng, elem: Elem) -> u64 {
    let power = 1u64 << pick(rng, &[0, 3, 4, 5, 6, 7, 8, 15, 16, 24, 31, 32, 53, 63]);
    if let Elem::Float(_) = elem {
        let magnitude = match rng.u8(..6) {
            0 => return rng.u64(..) & elem.mask(),
            1 => pick(rng, &[0.0, 0.0, f64::INFINITY, f64::NAN, 2f64.powi(64), 1e-40, 1e-310]),
            2 => power as f64 + pick(rng, &[-1.0, -0.5, 0.0, 0.5]),
            3 => power as f64 * (0.5 + rng.f64() * 2.0),
            _ => f64::from(rng.u8(..12)) / 2.0,
        };
        return elem.encode_float(if rng.bool() { magnitude } else { -magnitude });
    }
    let near = |rng: &mut Rng, middle: u64| middle.wrapping_add(rng.i64(-1..=1) as u64);
    elem.mask()
        & match rng.u8(..7) {
            0 => near(rng, 0),
            1 => near(rng, 1 << (elem.bits() - 1)),
            2 => near(rng, power),
            3 => near(rng, power.wrapping_neg()),
            4 => rng.u64(..70),
            5 => rng.u64(..) >> rng.u32(..64),
            _ => rng.u64(..),
        }
}

/// The type in which `ty` is kept in memory.
pub fn stored(ty: Type) -> Type {
    if ty.is_bool() { ty.with_elem(Elem::Int(8)) } else { ty }
}

/// `count` random lanes, as they are kept in memory.
pub fn lanes(rng: &mut Rng, elem: Elem, count: usize) -> Vec<u8> {
    let size = Type::scalar(elem).bytes() as usize;
    (0..count).flat_map(|_| lane(rng, elem).to_le_bytes().into_iter().take(size)).collect()
}

pub fn load(builder: &mut Builder<'_>, ty: Type, address: Value) -> Value {
    let loaded = builder.load(stored(ty), address);
    if ty.is_bool() { builder.typed_op(Op::Narrow, ty, &[loaded]) } else { loaded }
}

/// Makes a value fit to store and compare: machines differ in the NaNs that they make.
pub fn canonical(builder: &mut Builder<'_>, value: Value) -> Value {
    let ty = builder.ty(value);
    if ty.is_float() {
        let (is_number, mark) = (builder.op(Op::Eq, &[value, value]), builder.float(ty, 777.25));
        return builder.op(Op::Select, &[is_number, value, mark]);
    }
    if ty.is_bool() { builder.typed_op(Op::UExtend, stored(ty), &[value]) } else { value }
}

/// Runs only the passes that the back ends need.
pub fn legalized(function: &Function, target: Target) -> Function {
    let mut options = Options::new(target);
    options.skip = PIPELINE.iter().filter(|pass| !pass.is_required).map(|pass| pass.name).collect();
    let mut function = function.clone();
    terna_opt::optimize(&mut function, &options, |_, _| {});
    function
}

pub fn compile(text: &str, backend: Backend) -> Code {
    let function: Function = text.parse().unwrap();
    function.verify().unwrap();
    backend.compile(&legalized(&function, backend.target())).unwrap()
}

fn interpreted(function: &Function, bytes: &[u8], args: &[u64]) -> (Outcome, Vec<u8>) {
    let mut memory = Memory::default();
    let address = memory.allocate(bytes.to_vec());
    let outcome = interpret::run(function, &[&[address], args].concat(), &mut memory, 1 << 20);
    let outcome = outcome.unwrap_or_else(|fault| panic!("{fault}\n{function}"));
    (outcome, memory.bytes(address, bytes.len()).unwrap().to_vec())
}

/// Checks a function whose parameters are the address of a copy of `bytes`, and then `args`.
pub fn check(function: &Function, bytes: &[u8], args: &[u64]) {
    function.verify().unwrap_or_else(|error| panic!("{error}\n{function}"));
    let expected = interpreted(function, bytes, args);
    for backend in Backend::available() {
        let legal = legalized(function, backend.target());
        let code = backend
            .compile(&legal)
            .unwrap_or_else(|e| panic!("{backend:?}: {e}\n{function}\n{legal}"));
        let mut memory = bytes.to_vec();
        let all_args = [&[memory.as_mut_ptr() as u64], args].concat();
        // SAFETY: The interpreter has run the function on the same bytes without a fault.
        let actual = (unsafe { code.call(&all_args) }, memory);
        if actual != expected {
            let culprit =
                if interpreted(&legal, bytes, args) == expected { "back end" } else { "legaliser" };
            let assembly: Vec<String> =
                code.disassemble().iter().map(ToString::to_string).collect();
            let byte = actual.1.iter().zip(&expected.1).position(|(a, b)| a != b);
            panic!(
                "{backend:?}: the {culprit} gives {:x?} for {:x?}, and differs at byte {byte:?}\n{function}\n{legal}\n{}",
                actual.0,
                expected.0,
                assembly.join("\n")
            );
        }
    }
}
