//! Text in, text out: what survives a round trip, what a change costs, and what is refused.

mod support;

use insta::assert_snapshot;
use terna_ir::{Builder, Exit, Function, Kind, Op, Replacements, Value};
use terna_llvm::{Error, Module, Rewrite};

const EVERYTHING: &str = include_str!("everything.ll");

/// Lifts each function, lets `pass` change it, and writes it back.
fn rewrite(text: &str, models: bool, pass: impl Fn(&mut Function)) -> Result<String, Error> {
    let module = Module::parse(text)?;
    let mut rewrite = Rewrite::new(&module);
    for definition in module.definitions() {
        let body = module.read(definition)?;
        let lifted = body.lift(|_| models)?;
        let mut function = lifted.function().clone();
        pass(&mut function);
        function.verify().unwrap();
        rewrite.replace(&lifted, &function, &[])?;
    }
    Ok(rewrite.to_string())
}

fn after(text: &str, pass: impl Fn(&mut Function)) -> String {
    let output = rewrite(text, true, pass).unwrap();
    support::verify(&output);
    output
}

fn lifted(text: &str) -> String {
    let module = Module::parse(text).unwrap();
    let body = module.read(&module.definitions()[0]).unwrap();
    body.lift(|_| true).unwrap().function().to_string()
}

fn entry(function: &Function) -> Vec<Value> {
    function[Function::ENTRY].insts.clone()
}

fn replace(function: &mut Function, old: Value, new: Value) {
    let mut replacements = Replacements::default();
    replacements.insert(old, new);
    function.replace_uses(&replacements);
    function.blocks().for_each(|block| function[block].insts.retain(|&value| value != old));
}

#[test]
fn llvm_sees_no_difference_after_a_round_trip() {
    if !support::has("opt-22") {
        return;
    }
    let normal = |text: &str| support::filter("opt-22", &["-S"], text);
    for models in [false, true] {
        for text in
            [EVERYTHING.into(), format!("\u{feff}{}", EVERYTHING.trim_end().replace('\n', "\r\n"))]
        {
            assert_eq!(normal(&rewrite(&text, models, |_| {}).unwrap()), normal(EVERYTHING));
        }
    }
}

#[test]
fn models_only_what_may_move() {
    assert_snapshot!(lifted(EVERYTHING), @r"
    fn inline(v0: ptr, v1: i32, v2: opaque) {
        v3: i64 = opaque.0
        v4: i64 = opaque.0
        v5: opaque = opaque.0
        v6: ptr = opaque.1
        v7: i64 = extend v1
        v8: i64 = mul v7, 3:i64
        v9: ptr = offset v0, v8
        v10: ptr = offset v9, 49:i64
        v11: i16 = load v10
        v12: i32 = opaque.4
        v13: opaque = opaque.5 v0
        v14: opaque = opaque.6 v0, v13
        opaque.7
        v15: bool = opaque.8 v14
        v16: i64 = uextend v11
        v17: i64 = add !nsw !nuw v16, 1:i64
        v18: i64 = opaque.11 v17, v16
        v19: f32 = opaque.12 v2
        v20: bool = lt v19, 0x7fc00001:f32
        v21: bool = lt 0x7fc00001:f32, v19
        v22: bool = or v20, v21
        v23: bool = not v22
        v24: bool = and v23, v15
        v25: bool = select 1:bool, v24, v24
        v26: f32 = abs v19
        v27: opaque = opaque.17 v26
        opaque.18 v0
        opaque.19 v18
        store v6, -1.5:f32
        leave.21 v12 -> b2(v3, v27), b2(v3, v27), b1
    b1:
        branch !unpredictable v25 -> b2(v4, v5), b3
    b2(v28: i64, v29: opaque):
        leave.26 v28
    b3:
        leave.23
    }
    ");
}

#[test]
fn a_value_that_stands_in_for_another_loses_its_flags() {
    let text = "define i32 @f(i32 %a, i32 noundef %b, ptr %p) {
  %kept = mul nsw i32 %a, %b
  %shift = shl nuw i32 %a, %b
  %promised = add nsw i32 %shift, 1
  %plain = add i32 %shift, 1
  store i32 %kept, ptr %p, align 4, !nontemporal !{i32 1}
  ret i32 %plain
}";
    assert_snapshot!(after(text, |f| replace(f, entry(f)[3], entry(f)[2])), @r"
    define i32 @f(i32 %a, i32 noundef %b, ptr %p) {
    0:
      %t.1 = freeze i32 %a
      %kept = mul nsw i32 %a, %b
      %t.2 = shl i32 %t.1, %b
      %t.3 = icmp ule i32 %b, 31
      %shift = select i1 %t.3, i32 %t.2, i32 0
      %promised = add i32 %shift, 1
      store i32 %kept, ptr %p, align 4, !nontemporal !{i32 1}
      ret i32 %promised
    }
    ");
}

#[test]
fn a_branch_on_a_select_condition_is_frozen_and_keeps_its_weights() {
    let text = r#"define i32 @f(i1 %c, i32 %a) {
  %r = select i1 %c, i32 %a, i32 7, !prof !{!"branch_weights", i32 9, i32 1}
  ret i32 %r
}"#;
    let output = after(text, |f| {
        let select = entry(f)[0];
        let (args, join) = (f[select].args.clone(), f.add_block());
        let result = f.add_param(join, f.ty(select));
        (f[join].exit, f[join].origin) =
            (f[Function::ENTRY].exit.clone(), f[Function::ENTRY].origin);
        let edge = |arm: Value| terna_ir::Edge::new(join, &[arm]);
        let mut b = Builder { origin: f[select].origin, function: f, block: Function::ENTRY };
        b.branch(args[0], edge(args[1]), edge(args[2]));
        replace(f, select, result);
    });
    assert_snapshot!(output, @r#"
    define i32 @f(i1 %c, i32 %a) {
    0:
      %t.1 = freeze i1 %c
      %t.2 = freeze i32 %a
      br i1 %t.1, label %t.3, label %t.5, !prof !{!"branch_weights", i32 9, i32 1}

    t.5:
      br label %t.3

    t.3:
      %t.4 = phi i32 [ %t.2, %0 ], [ 7, %t.5 ]
      ret i32 %t.4
    }
    "#);
}

#[test]
fn a_speculated_load_loses_its_promises_and_its_variable() {
    let text = r#"define i32 @f(i1 noundef %c, ptr noundef %p) !dbg !3 {
  br i1 %c, label %1, label %4
1:
  %2 = getelementptr inbounds i32, ptr %p, i64 1
  %3 = load i32, ptr %2, align 4, !noundef !{}, !dbg !5
    #dbg_value(i32 %3, !4, !DIExpression(), !5)
  br label %4
4:
  %5 = phi i32 [ 0, %0 ], [ %3, %1 ]
    #dbg_value(ptr %p, !4, !DIExpression(), !5)
  ret i32 %5
}
!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, emissionKind: FullDebug)
!1 = !DIFile(filename: "f.c", directory: "")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "f", file: !1, spFlags: DISPFlagDefinition, unit: !0)
!4 = !DILocalVariable(name: "x", scope: !3)
!5 = !DILocation(line: 3, scope: !3)"#;
    let output = after(text, |f| {
        let Exit::Branch(condition, [arm, skip], _) = f[Function::ENTRY].exit.clone() else {
            panic!()
        };
        let work = std::mem::take(&mut f[arm.target].insts);
        let load = *work.iter().find(|&&value| f[value].kind == Kind::Load).unwrap();
        f[Function::ENTRY].insts.extend(work);
        let mut b = Builder::new(f, Function::ENTRY);
        let chosen = b.op(Op::Select, &[condition, load, skip.args[0]]);
        b.jump(skip.target, &[chosen]);
    });
    assert_snapshot!(output.split("!llvm.dbg.cu").next().unwrap(), @r"
    define i32 @f(i1 noundef %c, ptr noundef %p) !dbg !3 {
    0:
      %t.1 = getelementptr i8, ptr %p, i64 4
      %t.2 = load i32, ptr %t.1, align 1, !dbg !5
      %t.3 = freeze i32 %t.2, !dbg !5
      %t.4 = select i1 %c, i32 %t.3, i32 0
        #dbg_value(i32 poison, !4, !DIExpression(), !5)
      br label %4

    4:
      %5 = phi i32 [ %t.4, %0 ]
        #dbg_value(ptr %p, !4, !DIExpression(), !5)
      ret i32 %5
    }
    ");
}

/// The line and column of the fault, and the message.
fn fault(text: &str) -> String {
    let error = rewrite(text, true, |_| {}).unwrap_err();
    let (Error::Malformed { span, .. } | Error::TypedPointer { span }) = &error else {
        return format!("passed through: {error}");
    };
    let (line, before) = text[..span.start].split('\n').enumerate().last().unwrap();
    format!("{}:{}: {error}", line + 1, before.len() + 1)
}

#[test]
fn faults_have_a_place_and_a_cause() {
    let bodies = [
        "%x = frob i32 %a\nret void",
        "%x = add i32 %a\nret void",
        "%x = add i32 %a, 1 2\nret void",
        "%x = add i32 %a, 1.5\nret void",
        "%x = add i64 %a, 1\nret void",
        "%x = fadd i32 %a, 1\nret void",
        "%x = icmp less i32 %a, 1\nret void",
        "%x = add i32 %b, 1\nret void",
        "%x = add i32 %x, 1\nret void",
        "%a = add i32 1, 1\nret void",
        "%x = store i32 1, ptr null\nret void",
        "call void @g()\nret void",
        "%x = add i32 %a, 1",
        "br label %nowhere",
        "br label %0",
        "br label %b\nb:\n%x = phi i32 [ 1, %b ]\nbr label %b",
        "ret void, !dbg !7",
        "%x = load i32, i32* null\nret void",
        "call void asm \"nop",
        "callbr void asm \"\", \"\"() to label %b []\nb:\nret void",
    ];
    let functions = bodies.map(|body| format!("define void @f(i32 %a) {{\n{body}\n}}"));
    let modules = [
        "int main() { return 0; }",
        "define void @f() {\nret void",
        "declare void @f()\nstray words",
        "declare void @f()\ndeclare void @f()",
        "target triple = \"i386-linux\"\ndefine void @f() {\nret void\n}",
        &format!("%deep = type {}i8{}", "[1 x ".repeat(100_000), "]".repeat(100_000)),
    ];
    let texts = functions.iter().map(String::as_str).chain(modules);
    assert_snapshot!(texts.map(fault).collect::<Vec<_>>().join("\n"), @r"
    2:6: expected an instruction
    2:16: expected `,`
    2:20: expected an instruction
    2:18: expected a value of this type
    2:14: `%a` is not of type `i64`
    2:11: the instruction does not take this type
    2:11: expected a predicate
    2:14: `%b` is not defined
    2:14: `%x` is not defined on every path to here
    2:1: `%a` is defined twice
    2:1: this instruction has no result to name
    2:11: `@g` is not defined
    3:1: expected the block's terminator
    2:10: `%nowhere` is not defined
    2:1: nothing may branch to the entry block
    4:6: this phi lacks a predecessor's value
    2:16: `!7` is not defined
    2:19: this is typed-pointer IR, from LLVM 14 or earlier
    2:15: this string is never closed
    passed through: it has `asm goto` or Windows exception handling
    1:1: expected a definition or declaration
    1:18: this bracket is never closed
    2:1: expected a definition or declaration
    2:14: `@f` is defined twice
    passed through: the target is not 64-bit and little-endian
    1:1294: types nest more than 256 deep
    ");
}

#[test]
fn damaged_text_is_refused_or_written_without_a_panic() {
    let (seed, count) = support::seed_and_count(3000);
    let mut random = fastrand::Rng::with_seed(seed);
    let words: Vec<&str> = EVERYTHING.split_inclusive([' ', '\n', ',', '(', ')']).collect();
    let mut written = 0;
    for _ in 0..count {
        let mut damaged = words.clone();
        for _ in 0..random.usize(1..4) {
            let (at, other) = (random.usize(..damaged.len()), words[random.usize(..words.len())]);
            match random.u8(..3) {
                0 => _ = damaged.remove(at),
                1 => damaged.insert(at, other),
                _ => damaged[at] = other,
            }
        }
        written += u64::from(rewrite(&damaged.concat(), random.bool(), |_| {}).is_ok());
    }
    assert!(0 < written && written < count);
}
