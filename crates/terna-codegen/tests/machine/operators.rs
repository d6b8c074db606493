//! Each operator on its own, at each type, against the interpreter.

use fastrand::Rng;
use terna_ir::{Builder, Edge, Elem, Fold, Function, Kind, Math, Op, Type, Value};

use crate::support::{self, ELEMS, pick};

const LANES: [u16; 6] = [2, 4, 8, 16, 32, 64];
/// The room for each operand and for the result.
const REGION: usize = 2048;

/// Checks a loop that applies `body` to operands of these types, until it has used 256 lanes.
/// The body is also given the address for its result.
fn check(rng: &mut Rng, types: &[Type], body: impl FnOnce(&mut Builder<'_>, &[Value], Value)) {
    let mut function = Function::new("each");
    let memory = function.add_param(Function::ENTRY, Type::PTR);
    let mut builder = Builder::new(&mut function, Function::ENTRY);
    let (trip, done) = (builder.add_block([Type::I64]), builder.add_block([]));
    let zero = builder.int(Type::I64, 0);
    builder.jump(trip, &[zero]);
    let position = builder.switch_to(trip)[0];
    let address = |builder: &mut Builder<'_>, region: usize, size: u32| {
        let offset = builder.op_with(Op::Mul, position, size.into());
        let offset = builder.op_with(Op::Add, offset, (region * REGION) as i64);
        builder.op(Op::Offset, &[memory, offset])
    };
    let mut bytes = Vec::new();
    let mut operands = Vec::new();
    for (region, &ty) in types.iter().enumerate() {
        bytes.extend(support::lanes(rng, ty.elem, 256));
        bytes.resize((region + 1) * REGION, 0);
        let from = address(&mut builder, region, ty.lane().bytes());
        operands.push(support::load(&mut builder, ty, from));
    }
    bytes.resize(bytes.len() + 2 * REGION, 0xcc);
    let to = address(&mut builder, types.len(), 8);
    body(&mut builder, &operands, to);
    let step = i64::from(types.iter().map(|ty| ty.lanes).max().unwrap());
    let next = builder.op_with(Op::Add, position, step);
    let goes_on = builder.op_with(Op::Le, next, 256 - step);
    builder.branch(goes_on, Edge::new(trip, &[next]), Edge::new(done, &[]));
    builder.switch_to(done);
    builder.ret(&[]);
    support::check(&function, &bytes, &[]);
}

fn store(builder: &mut Builder<'_>, to: Value, result: Value) {
    let result = support::canonical(builder, result);
    builder.store(to, result);
}

/// Checks `op` if it takes these types, with the last operand a constant if one is given.
fn check_op(rng: &mut Rng, op: Op, types: &[Type], result: Type, constant: Option<u64>) {
    if !op.accepts(types, result) {
        return;
    }
    check(rng, types, |builder, operands, to| {
        let (mut operands, last) = (operands.to_vec(), types.len() - 1);
        if let Some(bits) = constant {
            operands[last] = builder.function.constant(types[last], bits);
        }
        let result = builder.typed_op(op, result, &operands);
        store(builder, to, result);
    });
}

fn check_lanewise(rng: &mut Rng, mut lanes: impl FnMut(&mut Rng) -> u16) {
    let library = [Op::Math(Math::Exp), Op::Math(Math::Atan2)];
    for &op in Op::PLAIN.iter().chain(&library).filter(|op| op.is_lanewise()) {
        for elem in ELEMS {
            let ty = Type { elem, lanes: lanes(rng) };
            for result in ELEMS.map(|elem| ty.with_elem(elem)) {
                let constant = support::lane(rng, elem);
                check_op(rng, op, &[ty], result, None);
                check_op(rng, op, &[ty, ty], result, None);
                check_op(rng, op, &[ty, ty], result, Some(constant));
                check_op(rng, op, &[ty.condition(), ty, ty], result, None);
                check_op(rng, op, &[Type::BOOL, ty, ty], result, Some(constant));
            }
        }
    }
}

#[test]
fn scalars() {
    support::seeds(1).for_each(|seed| check_lanewise(&mut Rng::with_seed(seed), |_| 1));
}

#[test]
fn vectors() {
    support::seeds(1)
        .for_each(|seed| check_lanewise(&mut Rng::with_seed(seed), |rng| pick(rng, &LANES)));
}

#[test]
fn division_by_constants() {
    for mut rng in support::seeds(150).map(Rng::with_seed) {
        let ty = Type { elem: pick(&mut rng, &ELEMS[1..5]), lanes: pick(&mut rng, &[1, 8]) };
        let op = pick(&mut rng, &[Op::Div, Op::Mod, Op::Quot, Op::Rem, Op::UDiv, Op::UMod]);
        let divisor = support::lane(&mut rng, ty.elem);
        check_op(&mut rng, op, &[ty, ty], ty, Some(divisor));
    }
}

#[test]
fn across_lanes() {
    use Fold::*;
    for mut rng in support::seeds(500).map(Rng::with_seed) {
        let rng = &mut rng;
        let (elem, lanes, times) = (pick(rng, &ELEMS), pick(rng, &LANES), rng.u16(1..=4));
        let (part, whole) = (Type { elem, lanes }, Type { elem, lanes: lanes * times });
        let small = pick(rng, &[part.lane(), part.lane(), part]);
        match rng.u8(..8) {
            0 | 1 => {
                let stride = pick(rng, &[1, -1, times as i16, -(times as i16)]);
                let span = stride.unsigned_abs() * (small.lanes - 1);
                let start = rng.u16(..whole.lanes - span) + if stride < 0 { span } else { 0 };
                check_op(rng, Op::Slice { start, stride }, &[whole], small, None);
            }
            2 => {
                let (start, stride) = (rng.u16(..times), times as i16);
                check_op(rng, Op::Slice { start, stride }, &[whole], part, None);
            }
            3 => {
                let parts = pick(rng, &[times, 2, lanes]);
                check_op(rng, Op::Interleave(parts), &[whole], whole, None);
            }
            4 => {
                let fold =
                    pick(rng, &[Add, Mul, Min, Max, UMin, UMax, And, Or, Xor, AddSat, UAddSat]);
                check_op(rng, Op::Reduce(fold), &[whole], small, None);
            }
            5 => {
                check_op(rng, Op::MaskBits, &[part.condition()], Type::I64, None);
                check_op(rng, Op::Concat, &[small, small], small.with_lanes(2 * small.lanes), None);
                check_op(
                    rng,
                    Op::Concat,
                    &[whole, part],
                    whole.with_lanes(whole.lanes + lanes),
                    None,
                );
            }
            6 => check_op(rng, Op::Broadcast, &[small], whole, None),
            _ => {
                let step = rng.bool().then(|| support::lane(rng, elem));
                check_op(rng, Op::Ramp, &[small, small], whole, step);
            }
        }
    }
}

#[test]
fn stores_of_some_lanes() {
    for mut rng in support::seeds(1).map(Rng::with_seed) {
        for kind in [Kind::MaskedStore, Kind::PackedStore] {
            for ty in ELEMS[1..].iter().flat_map(|&elem| LANES.map(|lanes| Type { elem, lanes })) {
                // Masks of every width, that are mixed, nearly full, or nearly empty.
                let keys = ty.with_elem(pick(&mut rng, &ELEMS[1..5]));
                let op = pick(&mut rng, &[Op::Lt, Op::Ne, Op::Eq]);
                check(&mut rng, &[ty, keys], |builder, operands, to| {
                    let mask = builder.op_with(op, operands[1], 2);
                    builder.inst(kind, Type::VOID, &[to, operands[0], mask]);
                });
            }
        }
    }
}

#[test]
fn narrowing_after_a_clamp() {
    for mut rng in support::seeds(80).map(Rng::with_seed) {
        let bits = pick(&mut rng, &[8, 16, 32]);
        let wide = Type {
            elem: Elem::Int((bits << rng.u8(1..=2)).min(64)),
            lanes: pick(&mut rng, &LANES),
        };
        let half = 1 << (bits - 1);
        let (low, high) = pick(&mut rng, &[(-half, half - 1), (0, 2 * half - 1)]);
        let [low, high] = [low, high].map(|limit: i64| limit + pick(&mut rng, &[0, 0, 0, 1, -1]));
        let mut clamps = [(Op::Max, low), (pick(&mut rng, &[Op::Min, Op::Min, Op::UMin]), high)];
        rng.shuffle(&mut clamps);
        check(&mut rng, &[wide], |builder, operands, to| {
            let clamped =
                clamps.iter().fold(operands[0], |x, &(op, limit)| builder.op_with(op, x, limit));
            let narrow = builder.typed_op(Op::Narrow, wide.with_elem(Elem::Int(bits)), &[clamped]);
            store(builder, to, narrow);
        });
    }
}
