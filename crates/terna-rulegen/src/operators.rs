//! The operators that rules may use, with their meaning in SMT-LIB.
//!
//! In a meaning, `$a`, `$b` and `$c` are the operands, `$0` and `$1` are numbers of their sort,
//! `$w` is their width, `$d` is the difference between that and the width of the result,
//! `$h` is the result's highest bit, and `$f` is the result's float format. An empty meaning says
//! that the operator does not take that sort. A boolean is a bit-vector of one bit.

/// How the types of operands and result are related.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// This many operands of the result's type.
    Uniform(usize),
    /// Two operands of one type, and a boolean result.
    Compare,
    Select,
    /// One integer, and a wider one.
    Widen,
    Narrow,
    Bitcast,
    ToFloat,
    /// One float, and a wider one.
    Promote,
    Convert,
    /// Whether an integer is representable in the type of the second operand. For guards.
    Fits,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Operator {
    pub name: &'static str,
    /// The variant of `Op`.
    pub variant: &'static str,
    pub shape: Shape,
    pub bits: &'static str,
    pub int: &'static str,
    pub float: &'static str,
    pub real: &'static str,
}

impl Operator {
    pub fn named(name: &str) -> Option<&'static Operator> {
        OPERATORS.iter().find(|operator| operator.name == name)
    }

    pub fn arity(&self) -> usize {
        match self.shape {
            Shape::Uniform(count) => count,
            Shape::Compare | Shape::Fits => 2,
            Shape::Select => 3,
            _ => 1,
        }
    }

    /// Whether the operands may be exchanged, in a rule that does or does not fire on IEEE floats.
    pub fn commutes(&self, ieee: bool) -> bool {
        let always = ["add", "mul", "and", "or", "xor", "eq", "ne", "umin", "umax"];
        always.contains(&self.name) || !ieee && ["min", "max"].contains(&self.name)
    }

    /// Whether a solver is slow on it at full width.
    pub fn is_hard(&self) -> bool {
        [
            "mul",
            "div",
            "mod",
            "quot",
            "rem",
            "udiv",
            "umod",
            "shl",
            "shr",
            "ushr",
            "count_ones",
            "trailing_zeros",
        ]
        .contains(&self.name)
    }

    /// Whether its result can leave the range of an exact type.
    pub fn can_overflow(&self) -> bool {
        ["add", "sub", "mul", "div", "quot", "shl", "abs"].contains(&self.name)
    }
}

macro_rules! operators {
    ($($name:ident $variant:literal $shape:expr, $bits:literal $int:literal $float:literal $real:literal;)*) => {
        const OPERATORS: &[Operator] = {
            use Shape::*;
            &[$(Operator {
                name: stringify!($name),
                variant: $variant,
                shape: $shape,
                bits: $bits,
                int: $int,
                float: $float,
                real: $real,
            }),*]
        };
    };
}

operators! {
    add "Add" Uniform(2), "(bvadd $a $b)" "(+ $a $b)" "(fp.add RNE $a $b)" "(+ $a $b)";
    sub "Sub" Uniform(2), "(bvsub $a $b)" "(- $a $b)" "(fp.sub RNE $a $b)" "(- $a $b)";
    mul "Mul" Uniform(2), "(bvmul $a $b)" "(* $a $b)" "(fp.mul RNE $a $b)" "(* $a $b)";
    div "Div" Uniform(2),
        "(ite (= $b $0) $0 (bvadd (bvsdiv $a $b) (ite (bvslt (bvsrem $a $b) $0) (ite (bvslt $b $0) $1 (bvneg $1)) $0)))"
        "(ite (= $b 0) 0 (div $a $b))" "(fp.div RNE $a $b)" "(ite (= $b 0.0) 0.0 (/ $a $b))";
    mod "Mod" Uniform(2),
        "(ite (= $b $0) $0 (bvadd (bvsrem $a $b) (ite (bvslt (bvsrem $a $b) $0) (ite (bvslt $b $0) (bvneg $b) $b) $0)))"
        "(ite (= $b 0) 0 (mod $a $b))" "" "";
    quot "Quot" Uniform(2), "(ite (= $b $0) $0 (bvsdiv $a $b))" "" "" "";
    rem "Rem" Uniform(2), "(ite (= $b $0) $0 (bvsrem $a $b))" "" "" "";
    udiv "UDiv" Uniform(2), "(ite (= $b $0) $0 (bvudiv $a $b))" "" "" "";
    umod "UMod" Uniform(2), "(ite (= $b $0) $0 (bvurem $a $b))" "" "" "";
    min "Min" Uniform(2), "(ite (bvslt $b $a) $b $a)" "(ite (< $b $a) $b $a)"
        "(ite (fp.lt $b $a) $b $a)" "(ite (< $b $a) $b $a)";
    max "Max" Uniform(2), "(ite (bvslt $a $b) $b $a)" "(ite (< $a $b) $b $a)"
        "(ite (fp.lt $a $b) $b $a)" "(ite (< $a $b) $b $a)";
    umin "UMin" Uniform(2), "(ite (bvult $b $a) $b $a)" "" "" "";
    umax "UMax" Uniform(2), "(ite (bvult $a $b) $b $a)" "" "" "";
    abs "Abs" Uniform(1), "(ite (bvslt $a $0) (bvneg $a) $a)" "(abs $a)" "(fp.abs $a)"
        "(ite (< $a 0.0) (- $a) $a)";

    and "And" Uniform(2), "(bvand $a $b)" "" "" "";
    or "Or" Uniform(2), "(bvor $a $b)" "" "" "";
    xor "Xor" Uniform(2), "(bvxor $a $b)" "" "" "";
    not "Not" Uniform(1), "(bvnot $a)" "" "" "";
    shl "Shl" Uniform(2), "(bvshl $a $b)" "" "" "";
    shr "Shr" Uniform(2), "(bvashr $a $b)" "" "" "";
    ushr "UShr" Uniform(2), "(bvlshr $a $b)" "" "" "";
    count_ones "CountOnes" Uniform(1), "(ones$w $a)" "" "" "";
    trailing_zeros "TrailingZeros" Uniform(1), "(ones$w (bvand (bvnot $a) (bvsub $a $1)))" "" "" "";

    neg "Neg" Uniform(1), "" "" "(fp.neg $a)" "(- $a)";
    floor "Floor" Uniform(1), "" "" "(fp.roundToIntegral RTN $a)" "";
    ceil "Ceil" Uniform(1), "" "" "(fp.roundToIntegral RTP $a)" "";
    round_to_zero "RoundToZero" Uniform(1), "" "" "(fp.roundToIntegral RTZ $a)" "";
    round "Round" Uniform(1), "" "" "(fp.roundToIntegral RNE $a)" "";

    eq "Eq" Compare, "(= $a $b)" "(= $a $b)" "(fp.eq $a $b)" "(= $a $b)";
    ne "Ne" Compare, "(distinct $a $b)" "(distinct $a $b)" "(not (fp.eq $a $b))" "(distinct $a $b)";
    lt "Lt" Compare, "(bvslt $a $b)" "(< $a $b)" "(fp.lt $a $b)" "(< $a $b)";
    le "Le" Compare, "(bvsle $a $b)" "(<= $a $b)" "(fp.leq $a $b)" "(<= $a $b)";
    ult "ULt" Compare, "(bvult $a $b)" "" "" "";
    ule "ULe" Compare, "(bvule $a $b)" "" "" "";
    select "Select" Select, "(ite (= $a #b1) $b $c)" "" "" "";
    likely "Intrinsic(Intrinsic::Likely)" Uniform(1), "$a" "$a" "$a" "$a";
    likely_if_innermost "Intrinsic(Intrinsic::LikelyIfInnermost)" Uniform(1), "$a" "$a" "$a" "$a";

    extend "Extend" Widen, "((_ sign_extend $d) $a)" "" "" "";
    uextend "UExtend" Widen, "((_ zero_extend $d) $a)" "" "" "";
    narrow "Narrow" Narrow, "((_ extract $h 0) $a)" "" "" "";
    bitcast "Bitcast" Bitcast, "$a" "" "" "";
    to_float "ToFloat" ToFloat, "((_ to_fp $f) RNE $a)" "" "" "";
    uto_float "UToFloat" ToFloat, "((_ to_fp_unsigned $f) RNE $a)" "" "" "";
    promote "Convert" Promote, "" "" "((_ to_fp $f) RNE $a)" "";
    convert "Convert" Convert, "" "" "((_ to_fp $f) RNE $a)" "";

    fits "Extend" Fits, "(= $a ((_ sign_extend $d) ((_ extract $h 0) $a)))" "" "" "";
    ufits "UExtend" Fits, "(= $a ((_ zero_extend $d) ((_ extract $h 0) $a)))" "" "" "";
}
