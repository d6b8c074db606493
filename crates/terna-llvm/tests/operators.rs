//! Every operator and access, written as LLVM IR and run, gives what the interpreter gives.

mod support;

use std::fmt::Write;

use terna_ir::interpret::{self, Memory};
use terna_ir::{Builder, Elem, Exit, Fold, Function, Kind, Op, Outcome, Type, Value};
use terna_llvm::{Module, Rewrite};

/// The room for one operand.
const SLOT: usize = 64;
const INPUT_BYTES: usize = 3 * SLOT;
const ELEMS: [Elem; 7] = {
    use Elem::{Float, Int, Ptr};
    [Int(1), Int(8), Int(32), Int(64), Float(32), Float(64), Ptr]
};

/// An instruction, with the types of its result and operands.
type Case = (Kind, Type, Vec<Type>);

fn cases() -> Vec<Case> {
    let types = |lanes: &[u16]| -> Vec<Type> {
        lanes.iter().flat_map(|&lanes| ELEMS.map(|elem| Type { elem, lanes })).collect()
    };
    let folds = Op::PLAIN.iter().filter_map(|&op| Fold::of(op)).map(Op::Reduce);
    let shuffles =
        [Op::Slice { start: 1, stride: 2 }, Op::Slice { start: 3, stride: -1 }, Op::Interleave(2)];
    let mut cases = Vec::new();
    for op in Op::PLAIN.iter().copied().chain(folds).chain(shuffles) {
        let types = types(if op.is_lanewise() { &[1, 4] } else { &[1, 2, 6, 8] });
        for (&result, &a) in types.iter().flat_map(|r| types.iter().map(move |a| (r, a))) {
            let rest = result.with_lanes(result.lanes.saturating_sub(a.lanes).max(1));
            let offset = a.with_elem(Elem::Int(64));
            let lists =
                [vec![a], vec![a, a], vec![a, rest], vec![a, offset], vec![a, result, result]];
            let operands = lists.into_iter().find(|list| op.accepts(list, result));
            cases.extend(operands.map(|operands| (Kind::Pure(op), result, operands)));
        }
    }
    for ty in types(&[8]).into_iter().filter(|ty| !ty.is_bool()) {
        cases.push((Kind::MaskedLoad, ty, vec![ty, ty.condition()]));
        for kind in [Kind::MaskedStore, Kind::PackedStore] {
            cases.push((kind, Type::VOID, vec![ty, ty.condition()]));
        }
    }
    cases
}

fn load(b: &mut Builder<'_>, ty: Type, address: Value) -> Value {
    if !ty.is_bool() {
        return b.load(ty, address);
    }
    let bytes = b.load(ty.with_elem(Elem::Int(8)), address);
    b.typed_op(Op::Narrow, ty, &[bytes])
}

/// Appends a case that reads its operands from the first parameter and writes to the second.
fn build(function: &mut Function, (kind, ty, operands): &Case) {
    let &[input, output] = function.params() else { unreachable!() };
    let b = &mut Builder::new(function, Function::ENTRY);
    let mut args = Vec::new();
    for (index, &operand) in operands.iter().enumerate() {
        let address = b.op_with(Op::Offset, input, (SLOT * index) as i64);
        args.push(load(b, operand, address));
    }
    if *kind == Kind::MaskedLoad {
        args[0] = input;
    } else if *ty == Type::VOID {
        b.inst(*kind, *ty, &[output, args[0], args[1]]);
        return;
    }
    let mut result = b.inst(*kind, *ty, &args);
    if ty.is_bool() {
        result = b.typed_op(Op::UExtend, ty.with_elem(Elem::Int(8)), &[result]);
    } else if ty.is_float() {
        // IEEE leaves the payload of a NaN open.
        let (is_nan, mark) = (b.op(Op::Ne, &[result, result]), b.float(*ty, 1234.5));
        result = b.op(Op::Select, &[is_nan, mark, result]);
    }
    b.store(output, result);
}

/// Operands that are mostly the awkward ones: zero divisors, long shifts, NaN, the extremes.
fn inputs(random: &mut fastrand::Rng, operands: &[Type]) -> Vec<u8> {
    let mut bytes = vec![0; INPUT_BYTES];
    for (place, ty) in bytes.chunks_mut(SLOT).zip(operands) {
        for lane in place.chunks_mut(ty.lane().bytes() as usize).take(ty.lanes.into()) {
            let (top, width) = (1 << (ty.bits() - 1), u64::from(ty.bits()));
            let floats = [0.0, -0.0, 2.5, -1.5, 1e30, -1e30, f64::NAN, f64::INFINITY];
            let pool = match ty.is_float() {
                true => floats.map(|value| ty.elem.encode_float(value)),
                false => [0, 1, 3, width, top, top - 1, u64::MAX, random.u64(..)],
            };
            lane.copy_from_slice(&pool[random.usize(..8)].to_le_bytes()[..lane.len()]);
        }
    }
    bytes
}

fn array(bytes: &[u8]) -> String {
    let text: String = bytes.iter().map(|byte| format!("\\{byte:02X}")).collect();
    format!("[{} x i8] c\"{text}\"", bytes.len())
}

const CHECKER: &str = r#"
@format = constant [4 x i8] c"%d\0A\00"
declare i32 @printf(ptr, ...)
declare i32 @memcmp(ptr, ptr, i64)
define void @check(i32 %case, ptr %function, ptr %input, ptr %expected) noinline {
  %output = alloca [8 x i64]
  store [8 x i64] zeroinitializer, ptr %output
  call void %function(ptr %input, ptr %output)
  %order = call i32 @memcmp(ptr %output, ptr %expected, i64 64)
  %agrees = icmp eq i32 %order, 0
  br i1 %agrees, label %done, label %report
report:
  call i32 (ptr, ...) @printf(ptr @format, i32 %case)
  br label %done
done:
  ret void
}
"#;

#[test]
fn operators_agree_with_the_interpreter() {
    if !support::has("lli-22") {
        return;
    }
    let (seed, trials) = support::seed_and_count(6);
    let (cases, mut random) = (cases(), fastrand::Rng::with_seed(seed));
    let empty = |n| format!("define void @f{n}(ptr %in, ptr %out) {{\n  ret void\n}}\n");
    let text: String = (0..cases.len()).map(empty).collect();
    let module = Module::parse(&text).unwrap();
    let (mut rewrite, mut data, mut main) = (Rewrite::new(&module), String::new(), String::new());
    for (number, (case, definition)) in cases.iter().zip(module.definitions()).enumerate() {
        let body = module.read(definition).unwrap();
        let lifted = body.lift(|_| true).unwrap();
        let mut function = lifted.function().clone();
        build(&mut function, case);
        rewrite.replace(&lifted, &function, &[]).unwrap();
        function[Function::ENTRY].exit = Exit::Return([].into_iter().collect());
        for trial in 0..trials {
            let (input, mut memory) = (inputs(&mut random, &case.2), Memory::default());
            let args = [memory.allocate(input.clone()), memory.allocate(vec![0; 64])];
            interpret::run(&function, &args, &mut memory, 10).unwrap();
            let (name, expected) =
                (format!("{number}.{trial}"), memory.bytes(args[1], 64).unwrap());
            writeln!(data, "@in{name} = constant {}", array(&input)).unwrap();
            writeln!(data, "@out{name} = constant {}", array(expected)).unwrap();
            let args = format!("i32 {number}, ptr @f{number}, ptr @in{name}, ptr @out{name}");
            writeln!(main, "  call void @check({args})").unwrap();
        }
    }
    let program = format!("{rewrite}{data}{CHECKER}define i32 @main() {{\n{main}  ret i32 0\n}}\n");
    let failures = support::filter("lli-22", &["-O1"], &program);
    let failures: Vec<_> = failures.lines().map(|n| &cases[n.parse::<usize>().unwrap()]).collect();
    assert!(failures.is_empty(), "{failures:?}");
}

#[test]
fn float_extrema_order_zeros_and_treat_nan_as_llvm_says() {
    let (nan, minus_zero) = (f64::NAN, -0.0_f64);
    for (name, cases) in [
        ("minnum", [(1.0, -2.0, -2.0), (nan, 3.0, 3.0), (0.0, minus_zero, minus_zero)]),
        ("maximumnum", [(-1.0, -2.0, -1.0), (nan, 3.0, 3.0), (0.0, minus_zero, 0.0)]),
        ("minimum", [(-1.0, -2.0, -2.0), (nan, 3.0, nan), (0.0, minus_zero, minus_zero)]),
        ("maximum", [(1.0, 2.0, 2.0), (nan, 3.0, nan), (0.0, minus_zero, 0.0)]),
    ] {
        let call = format!("%r = call double @llvm.{name}.f64(double %a, double %b)");
        let text = format!("define double @f(double %a, double %b) {{ {call} ret double %r }}");
        let module = Module::parse(&text).unwrap();
        let body = module.read(&module.definitions()[0]).unwrap();
        let mut function = body.lift(|_| true).unwrap().function().clone();
        let exit = &mut function[Function::ENTRY].exit;
        *exit = Exit::Return(exit.uses().collect());
        for (a, b, expected) in cases.into_iter().flat_map(|(a, b, r)| [(a, b, r), (b, a, r)]) {
            let outcome =
                interpret::run(&function, &[a.to_bits(), b.to_bits()], &mut Memory::default(), 1);
            assert_eq!(
                outcome,
                Ok(Outcome::Returned([expected.to_bits()][..].into())),
                "{name}({a}, {b})"
            );
        }
    }
}
