//! LLVM's opcodes, flags, predicates and intrinsics, and what each is in Terna's terms.

use terna_ir::{Flags, Op, Type};

use super::cursor::Cursor;
use super::types::Types;

/// A predicate of `icmp` or `fcmp`, as the disjunction of one or two comparisons.
#[derive(Clone, Copy)]
pub struct Comparison {
    /// Each operator, with the positions of its operands.
    pub terms: &'static [(Op, usize, usize)],
    pub is_negated: bool,
}

/// The opcodes, by the syntax of their operands.
#[derive(Clone, Copy)]
pub enum Syntax {
    /// With the test that its type must pass.
    Binary(Op, fn(Type) -> bool),
    Cast(Op),
    /// The rest, for which it is enough to know this.
    Other {
        has_result: bool,
    },
}

pub fn syntax(opcode: &str) -> Option<Syntax> {
    let (int, float) =
        (|op| Syntax::Binary(op, Type::is_int), |op| Syntax::Binary(op, Type::is_float));
    Some(match opcode {
        "add" => int(Op::Add),
        "sub" => int(Op::Sub),
        "mul" => int(Op::Mul),
        "sdiv" => int(Op::Quot),
        "srem" => int(Op::Rem),
        "udiv" => int(Op::UDiv),
        "urem" => int(Op::UMod),
        "shl" => int(Op::Shl),
        "ashr" => int(Op::Shr),
        "lshr" => int(Op::UShr),
        "and" => int(Op::And),
        "or" => int(Op::Or),
        "xor" => int(Op::Xor),
        "fadd" => float(Op::Add),
        "fsub" => float(Op::Sub),
        "fmul" => float(Op::Mul),
        "fdiv" => float(Op::Div),
        "trunc" => Syntax::Cast(Op::Narrow),
        "sext" => Syntax::Cast(Op::Extend),
        "zext" => Syntax::Cast(Op::UExtend),
        "sitofp" => Syntax::Cast(Op::ToFloat),
        "uitofp" => Syntax::Cast(Op::UToFloat),
        "fptosi" => Syntax::Cast(Op::ToInt),
        "fptoui" => Syntax::Cast(Op::UToInt),
        "fpext" | "fptrunc" => Syntax::Cast(Op::Convert),
        "bitcast" | "ptrtoint" | "inttoptr" | "ptrtoaddr" | "addrspacecast" => {
            Syntax::Cast(Op::Bitcast)
        }
        "icmp" | "fcmp" | "select" | "phi" | "load" | "getelementptr" | "fneg" | "freeze"
        | "frem" | "alloca" | "cmpxchg" | "atomicrmw" | "va_arg" | "landingpad" | "catchpad"
        | "cleanuppad" | "catchswitch" | "extractelement" | "insertelement" | "shufflevector"
        | "extractvalue" | "insertvalue" => Syntax::Other { has_result: true },
        "store" | "fence" | "#dbg_value" | "#dbg_declare" | "#dbg_declare_value"
        | "#dbg_assign" | "#dbg_label" => Syntax::Other { has_result: false },
        _ if is_terminator(opcode) || is_call(opcode) => Syntax::Other { has_result: false },
        _ => return None,
    })
}

pub fn is_opcode(word: &str) -> bool {
    syntax(word).is_some()
}

pub fn is_terminator(opcode: &str) -> bool {
    matches!(opcode, "br" | "ret" | "switch" | "unreachable" | "indirectbr" | "invoke" | "resume")
        || matches!(opcode, "callbr" | "catchswitch" | "catchret" | "cleanupret")
}

pub fn is_call(opcode: &str) -> bool {
    matches!(opcode, "call" | "tail" | "musttail" | "notail" | "invoke" | "callbr")
}

/// Whether the instruction at the cursor defines a value.
pub fn has_result(mut cursor: Cursor<'_, '_>) -> bool {
    if is_call(cursor.spelling()) {
        skip_to_type(&mut cursor);
        return cursor.spelling() != "void";
    }
    !matches!(syntax(cursor.spelling()), Some(Syntax::Other { has_result: false }))
}

/// Whether the opcode at the cursor begins a constant such as `add nsw (i32 1, i32 2)`.
pub fn is_constant_expression(mut cursor: Cursor<'_, '_>) -> bool {
    cursor.next();
    read_flags(&mut cursor);
    cursor.peek().is(b'(') || cursor.spelling() == "inrange"
}

pub fn skip_to_type(cursor: &mut Cursor<'_, '_>) {
    while !cursor.is_done() && !Types::begins(cursor) {
        cursor.skip();
    }
}

pub fn read_flags(cursor: &mut Cursor<'_, '_>) -> Flags {
    let mut flags = Flags::NONE;
    loop {
        flags = flags.union(match cursor.spelling() {
            "nsw" => Flags::NO_SIGNED_WRAP,
            "nuw" => Flags::NO_UNSIGNED_WRAP,
            "disjoint" => Flags::NO_SIGNED_WRAP.union(Flags::NO_UNSIGNED_WRAP),
            "reassoc" | "fast" => Flags::REASSOCIATE,
            "exact" | "nneg" | "samesign" | "inbounds" | "nusw" => Flags::NONE,
            "nnan" | "ninf" | "nsz" | "arcp" | "contract" | "afn" => Flags::NONE,
            _ => return flags,
        });
        cursor.next();
    }
}

pub fn comparison(opcode: &str, predicate: &str) -> Option<Comparison> {
    use Op::{Eq, Le, Lt, Ne, ULe, ULt};
    let (terms, is_negated): (&[_], _) = match (opcode, predicate) {
        ("icmp", "eq") | ("fcmp", "oeq") => (&[(Eq, 0, 1)], false),
        ("icmp", "ne") | ("fcmp", "une") => (&[(Ne, 0, 1)], false),
        ("icmp", "slt") | ("fcmp", "olt") => (&[(Lt, 0, 1)], false),
        ("icmp", "sle") | ("fcmp", "ole") => (&[(Le, 0, 1)], false),
        ("icmp", "sgt") | ("fcmp", "ogt") => (&[(Lt, 1, 0)], false),
        ("icmp", "sge") | ("fcmp", "oge") => (&[(Le, 1, 0)], false),
        ("icmp", "ult") => (&[(ULt, 0, 1)], false),
        ("icmp", "ule") => (&[(ULe, 0, 1)], false),
        ("icmp", "ugt") => (&[(ULt, 1, 0)], false),
        ("icmp", "uge") => (&[(ULe, 1, 0)], false),
        ("fcmp", "uge") => (&[(Lt, 0, 1)], true),
        ("fcmp", "ugt") => (&[(Le, 0, 1)], true),
        ("fcmp", "ule") => (&[(Lt, 1, 0)], true),
        ("fcmp", "ult") => (&[(Le, 1, 0)], true),
        ("fcmp", "one" | "ueq") => (&[(Lt, 0, 1), (Lt, 1, 0)], predicate == "ueq"),
        ("fcmp", "uno" | "ord") => (&[(Ne, 0, 0), (Ne, 1, 1)], predicate == "ord"),
        ("fcmp", "false" | "true") => (&[(Lt, 0, 0)], predicate == "true"),
        _ => return None,
    };
    Some(Comparison { terms, is_negated })
}

/// The intrinsics that are operators, with how many of their arguments are operands.
pub const INTRINSICS: [(&str, Op, usize); 21] = [
    ("smin", Op::Min, 2),
    ("smax", Op::Max, 2),
    ("umin", Op::UMin, 2),
    ("umax", Op::UMax, 2),
    ("sadd.sat", Op::AddSat, 2),
    ("ssub.sat", Op::SubSat, 2),
    ("uadd.sat", Op::UAddSat, 2),
    ("usub.sat", Op::USubSat, 2),
    ("ctpop", Op::CountOnes, 1),
    ("ctlz", Op::LeadingZeros, 1),
    ("cttz", Op::TrailingZeros, 1),
    ("abs", Op::Abs, 1),
    ("fabs", Op::Abs, 1),
    ("copysign", Op::CopySign, 2),
    ("fmuladd", Op::MulAdd, 3),
    ("sqrt", Op::Sqrt, 1),
    ("floor", Op::Floor, 1),
    ("ceil", Op::Ceil, 1),
    ("trunc", Op::RoundToZero, 1),
    ("roundeven", Op::Round, 1),
    ("rint", Op::Round, 1),
];

/// One of the intrinsics for the lesser or the greater of two floats.
#[derive(Clone, Copy)]
pub struct Extremum {
    pub is_max: bool,
    /// Whether one NaN makes the result NaN. Otherwise the other operand is the result.
    pub spreads_nan: bool,
}

pub fn extremum(intrinsic: &str) -> Option<Extremum> {
    match intrinsic.split_at_checked(3)? {
        (side @ ("min" | "max"), kind @ ("num" | "imum" | "imumnum")) => {
            Some(Extremum { is_max: side == "max", spreads_nan: kind == "imum" })
        }
        _ => None,
    }
}
