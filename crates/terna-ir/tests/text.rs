//! The text form, the verifier, the analyses and the interpreter.

use terna_ir::interpret::{self, Fault, Memory};
use terna_ir::{Cfg, Function, Loops, Outcome, Trap};

const EVERYTHING: &str = "\
fn everything(v0: ptr, v1: i64 in [0, 100], v2: f32) {
    v3: ptr = buffer v0, 0:i64, v1 @7
    v4: i64 = index.2 -1:i64, v1
    v5: f32x8 = broadcast v2
    v6: boolx8 = lt v5, -0.0:f32x8
    v7: f32x8 = masked_load v3, v6
    v8: f32x4 = slice.7.-2 v7
    v9: f32 = reduce.min v8
    v10: f32 = add !reassoc v9, 0x7fc00000:f32
    packed_store v3, v7, v6
    v11: bool = call.interrupted
    check.1 v11, v4
    v12: f32 = select !unpredictable v11, v10, inf:f32
    branch !likely v11 -> b1(v12), b2 @9
b1(v13: f32):
    return v13, v4
b2:
    v14: opaque = opaque.3 v0
    leave.4 v14 -> b3, b1(1.5:f32)
b3:
    unreachable
}
";

fn parse(text: &str) -> Function {
    text.parse().unwrap()
}

#[test]
fn what_is_printed_reads_back() {
    let function = parse(EVERYTHING);
    function.verify().unwrap();
    let printed = format!("{function:#}");
    assert_eq!(format!("{:#}", parse(&printed)), printed);
    let size = |text: &str| (text.lines().count(), text.len());
    assert_eq!(size(&printed), size(EVERYTHING));
}

#[test]
fn bad_text_is_reported_with_its_line() {
    for (body, expected) in [
        ("return x", "line 2: `x` is never defined"),
        ("a: i32 = not a", "line 2: `a` is defined twice"),
        ("b: i33x0 = not a", "line 2: expected a type, found `i33x0`"),
        ("b: i8 = not 256:i8", "line 2: `256` is not of type i8"),
        ("b: i8 = flip a", "line 2: `flip` is not an instruction, or not written this way"),
        ("jump -> nowhere", "line 2: `nowhere` is never defined"),
    ] {
        let error = format!("fn f(a: i32) {{\n{body}\n}}").parse::<Function>().unwrap_err();
        assert_eq!(error.to_string(), expected);
    }
}

#[test]
fn the_verifier_names_each_fault() {
    for (body, expected) in [
        ("b: i64 = add a, a\nreturn", "in b0: `add` cannot make i64 of (i32, i32)"),
        ("b: i32 = not b\nreturn", "in b0: an operand of `not` is not defined on every path"),
        (
            "jump -> next(a)\nnext:\nreturn",
            "in b0: an edge does not match the parameters of its target",
        ),
        ("branch a -> next, next\nnext:\nreturn", "in b0: a branch's condition is not a boolean"),
        (
            "branch 1:bool -> left, join\nleft:\nb: i32 = not a\njump -> join\njoin:\nreturn b",
            "in b2: an operand of the exit is not defined on every path",
        ),
    ] {
        let error = parse(&format!("fn f(a: i32) {{\n{body}\n}}")).verify().unwrap_err();
        assert_eq!(error.to_string(), expected);
    }
}

#[test]
fn loops_nest_and_a_cycle_with_two_entries_is_none() {
    let function = parse(
        "fn f(c: bool) {
            jump -> outer
        outer:
            jump -> inner
        inner:
            branch c -> inner, latch
        latch:
            branch c -> outer, fork
        fork:
            branch c -> left, right
        left:
            jump -> right
        right:
            jump -> left
        }",
    );
    let cfg = Cfg::new(&function);
    let loops = Loops::new(&cfg);
    let depths: Vec<u32> = cfg.order().iter().map(|&block| loops.depth(block)).collect();
    assert_eq!(depths, [0, 1, 2, 1, 0, 0, 0]);
    assert_eq!(cfg.children(cfg.order()[4]), &cfg.order()[5..]);
}

#[test]
fn the_interpreter_wraps_indices_traps_and_sees_stray_accesses() {
    let function = parse(
        "fn f(p: ptr, i: i64, length: i64) {
            at: i64 = index.5 i, length
            address: ptr = offset p, at
            x: i8 = load address
            return x
        }",
    );
    let mut memory = Memory::default();
    let p = memory.allocate(vec![10, 20, 30]);
    let mut run =
        |index: i64, length| interpret::run(&function, &[p, index as u64, length], &mut memory, 9);
    assert_eq!(run(-1, 3), Ok(Outcome::Returned([30].into_iter().collect())));
    assert_eq!(run(3, 3), Ok(Outcome::Trapped(Trap(5), [3, 3].into_iter().collect())));
    assert_eq!(run(3, 4), Err(Fault::OutOfBounds { address: p + 3, bytes: 1 }));
}
