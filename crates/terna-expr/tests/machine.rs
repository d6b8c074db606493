//! Checks the simplifier, the facts and the scoped prover on random machine code, by evaluating.

mod scale;

use fastrand::Rng;
use terna_expr::{Def, Facts, Graph, Interval, Mode, Node, Op, Simplifier, Type, eval};

const TYPES: [Type; 7] =
    [Type::BOOL, Type::int(3), Type::I8, Type::I16, Type::I32, Type::I64, Type::F32];

/// The operators that rules and proofs are mostly about, which are drawn more often.
const USUAL: &[Op] = {
    use Op::*;
    &[
        Add, Add, Sub, Mul, And, Or, Not, Min, Max, Lt, Le, ULt, ULe, Eq, Ne, Select, Select,
        Extend, UExtend, Narrow, Shr,
    ]
};

fn random_bits(rng: &mut Rng, ty: Type) -> u64 {
    let bits = match rng.u8(..8) {
        0..6 if ty.is_float() => ty.elem.encode_float(
            rng.choice([0.0, -0.0, 1.0, -1.0, 2.5, f64::NAN, f64::INFINITY]).unwrap(),
        ),
        0..4 => rng.i64(-3..9) as u64,
        4 => (1u64 << rng.u32(..ty.bits())).wrapping_sub(rng.u64(..2)),
        5 => (ty.elem.mask() >> rng.u32(..2)).wrapping_add(rng.i64(-2..3) as u64),
        _ => rng.u64(..) >> rng.u32(..64),
    };
    bits & ty.elem.mask()
}

/// Straight-line code, as written and as simplified.
struct Program {
    simplifier: Simplifier,
    variables: Vec<Node>,
    values: Vec<(Node, Node)>,
}

impl Program {
    fn random(rng: &mut Rng) -> Program {
        let mut simplifier = Simplifier::new(Mode { poison: rng.bool(), ..Mode::default() });
        let types = [Type::BOOL, rng.choice(TYPES).unwrap(), rng.choice(TYPES).unwrap()];
        let variables: Vec<_> = (types.iter().chain(&types[1..]).chain(&types[2..]))
            .map(|&ty| {
                let ends = [(); 2].map(|()| ty.elem.signed(random_bits(rng, ty)));
                let range = Interval { min: ends[0].min(ends[1]), max: ends[0].max(ends[1]) };
                let facts = if ty.is_int() && rng.u8(..3) == 0 {
                    Facts::within(ty.elem, range)
                } else {
                    Facts::any(ty.elem)
                };
                simplifier.graph_mut().variable(ty, facts)
            })
            .collect();
        let values = variables.iter().map(|&variable| (variable, variable)).collect();
        let mut program = Program { simplifier, variables, values };
        while program.values.len() < 24 {
            program.grow(rng, &types);
        }
        program
    }

    fn grow(&mut self, rng: &mut Rng, types: &[Type]) {
        let ops = if rng.bool() { USUAL } else { Op::PLAIN };
        let op = *rng.choice(ops).unwrap();
        let (ty, operand) = (*rng.choice(types).unwrap(), *rng.choice(types).unwrap());
        let shapes = [vec![operand], vec![operand; 2], vec![Type::BOOL, ty, ty]];
        let Some(shape) = shapes.iter().find(|shape| op.is_lanewise() && op.accepts(shape, ty))
        else {
            return;
        };
        let graph = self.simplifier.graph_mut();
        let mut pick = |ty: Type| {
            let alike: Vec<_> =
                self.values.iter().filter(|value| graph.ty(value.0) == ty).collect();
            let constant = graph.constant(ty, random_bits(rng, ty));
            if rng.u8(..4) == 0 {
                (constant, constant)
            } else {
                *alike[rng.usize(..alike.len()).max(rng.usize(..alike.len()))]
            }
        };
        let (written, simplified): (Vec<_>, Vec<_>) = shape.iter().map(|&ty| pick(ty)).unzip();
        let written = graph.intern(op, ty, &written);
        self.values.push((written, self.simplifier.build(op, ty, &simplified)));
    }

    fn random_point(&self, rng: &mut Rng) -> Vec<(Node, u64)> {
        let graph = self.simplifier.graph();
        let draw = |&variable: &Node| {
            let (ty, range) = (graph.ty(variable), graph.facts(variable).signed());
            (
                variable,
                ty.elem.signed(random_bits(rng, ty)).clamp(range.min, range.max) as u64
                    & ty.elem.mask(),
            )
        };
        self.variables.iter().map(draw).collect()
    }
}

fn evaluate(graph: &Graph, node: Node, known: &mut Vec<(Node, u64)>) -> u64 {
    if let Some(entry) = known.iter().find(|entry| entry.0 == node) {
        return entry.1;
    }
    let Def::Apply(op, operands) = graph.def(node) else { return graph.as_constant(node).unwrap() };
    let (ty, types): (_, Vec<_>) =
        (graph.ty(node), operands.iter().map(|&operand| graph.ty(operand)).collect());
    assert!(op.accepts(&types, ty), "{}", show(graph, node));
    let args: Vec<_> = operands.iter().map(|&operand| evaluate(graph, operand, known)).collect();
    let bits = eval::lane(op, ty.elem, types[0].elem, &args).unwrap();
    known.push((node, bits));
    bits
}

fn show(graph: &Graph, node: Node) -> String {
    match graph.def(node) {
        Def::Variable => format!("v{}", node.index()),
        Def::Constant(bits) => graph.ty(node).elem.signed(bits).to_string(),
        Def::Apply(op, operands) => {
            let operands: Vec<_> = operands.iter().map(|&operand| show(graph, operand)).collect();
            format!("{op}.{}({})", graph.ty(node), operands.join(", "))
        }
    }
}

fn admits(facts: Facts, ty: Type, bits: u64) -> bool {
    let (signed, unsigned, value) = (facts.signed(), facts.unsigned(), ty.elem.signed(bits));
    let distance = i128::from(value) - i128::from(facts.remainder());
    (signed.min..=signed.max).contains(&value)
        && (unsigned.min..=unsigned.max).contains(&bits)
        && distance.checked_rem(facts.modulus().into()).unwrap_or(distance) == 0
}

#[test]
fn simplified_code_agrees_and_facts_hold() {
    for seed in scale::seeds(3000) {
        let mut rng = Rng::with_seed(seed);
        let program = Program::random(&mut rng);
        let graph = program.simplifier.graph();
        for _ in 0..8 {
            let mut known = program.random_point(&mut rng);
            for &(written, simplified) in &program.values[program.variables.len()..] {
                let (before, after) =
                    (evaluate(graph, written, &mut known), evaluate(graph, simplified, &mut known));
                let story = || {
                    format!(
                        "seed {seed}: {} became {} at {:?}",
                        show(graph, written),
                        show(graph, simplified),
                        &known[..6]
                    )
                };
                let ty = graph.ty(written);
                if ty.is_float()
                    && before != after
                    && [before, after].iter().all(|&bits| ty.elem.decode_float(bits).is_nan())
                {
                    // The bits of a NaN are not part of its meaning, and later values may see them.
                    break;
                }
                assert_eq!(before, after, "{}", story());
                assert!(
                    admits(graph.facts(written), graph.ty(written), before),
                    "{:?}, {}",
                    graph.facts(written),
                    story()
                );
            }
        }
    }
}

#[test]
fn what_follows_from_true_assumptions_is_true() {
    for seed in scale::seeds(3000) {
        let mut rng = Rng::with_seed(seed);
        let mut program = Program::random(&mut rng);
        let mut known = program.random_point(&mut rng);
        let simplifier = &mut program.simplifier;
        let mut story = format!("seed {seed} at {known:?}");
        for &(written, simplified) in &program.values[program.variables.len()..] {
            let node = if rng.bool() { written } else { simplified };
            let (ty, bits) =
                (simplifier.graph().ty(node), evaluate(simplifier.graph(), node, &mut known));
            let facts = simplifier.facts(node);
            assert!(
                admits(facts, ty, bits),
                "{facts:?} of {}, {story}",
                show(simplifier.graph(), node)
            );
            if ty.is_bool() {
                let verdict = simplifier.decide(node);
                assert_ne!(verdict, Some(bits == 0), "{}, {story}", show(simplifier.graph(), node));
                let scope = simplifier.scope();
                simplifier.assume(node, bits == 0);
                simplifier.leave(scope);
                simplifier.assume(node, bits == 1);
                story += &format!("\n{} is {bits}", show(simplifier.graph(), node));
            }
        }
    }
}

#[test]
fn index_checks_follow_from_loop_conditions() {
    let mut simplifier = Simplifier::default();
    let graph = simplifier.graph_mut();
    let [i, n, lo, hi] = [(); 4].map(|()| graph.variable(Type::I64, Facts::any(Type::I64.elem)));
    let len =
        graph.variable(Type::I64, Facts::within(Type::I64.elem, Interval { min: 0, max: 1 << 56 }));
    let [zero, one] = [0, 1].map(|bits| graph.constant(Type::I64, bits));
    let mut build = |op: Op, a, b| simplifier.build(op, Type::I64, &[a, b]);
    let (next, previous, last, sum) = (
        build(Op::Add, i, one),
        build(Op::Sub, i, one),
        build(Op::Sub, len, one),
        build(Op::Add, lo, hi),
    );
    let (middle, mirrored, clamped) =
        (build(Op::Shr, sum, one), build(Op::Sub, last, i), build(Op::Max, previous, zero));
    let (le, lt) = (Op::Le, Op::Lt);
    for (assumed, inside, unsure) in [
        (vec![(le, zero, i), (lt, i, n), (le, n, len)], vec![i, mirrored, clamped], next),
        (vec![(le, one, i), (lt, i, last)], vec![next, previous], n),
        (vec![(le, zero, lo), (lt, lo, hi), (le, hi, len)], vec![middle], hi),
        (vec![(Op::ULt, n, len), (Op::ULe, i, n)], vec![i], previous),
    ] {
        let scope = simplifier.scope();
        for (op, a, b) in assumed {
            let condition = simplifier.build(op, Type::BOOL, &[a, b]);
            simplifier.assume(condition, true);
        }
        for (index, verdict) in
            inside.into_iter().map(|index| (index, Some(true))).chain([(unsure, None)])
        {
            let check = simplifier.build(Op::ULt, Type::BOOL, &[index, len]);
            assert_eq!(simplifier.decide(check), verdict, "{}", show(simplifier.graph(), check));
        }
        simplifier.leave(scope);
    }
}
