//! Random functions with branches, loops, checks and calls, against the interpreter.

use fastrand::Rng;
use terna_ir::{
    Builder, Edge, Exit, Fold, Function, Hint, Kind, Math, Op, Service, Trap, Type, Value,
};

use crate::support::{self, ELEMS, pick};

/// The bytes for each type of lane.
const REGION: usize = 1024;

struct Generator<'a> {
    builder: Builder<'a>,
    rng: Rng,
    memory: Value,
    /// The length of every vector.
    lanes: u16,
    /// The values that may be used here.
    available: Vec<Value>,
}

impl Generator<'_> {
    fn ty(&mut self) -> Type {
        Type { elem: pick(&mut self.rng, &ELEMS), lanes: pick(&mut self.rng, &[1, self.lanes]) }
    }

    /// An address with room for `ty`, where lanes of that type are kept.
    fn address(&mut self, ty: Type) -> Value {
        let region = ELEMS.iter().position(|&elem| elem == ty.elem).unwrap() * REGION;
        let position = self.value(Type::I64, 0);
        let position = self.builder.op_with(Op::And, position, 31);
        let position = self.builder.op_with(Op::Add, position, self.rng.i64(0..8));
        let offset = self.builder.op_with(Op::Mul, position, ty.lane().bytes().into());
        let start = self.builder.op_with(Op::Offset, self.memory, region as i64);
        self.builder.op(Op::Offset, &[start, offset])
    }

    /// An old value, a constant, or a new value with up to `depth` levels of operators.
    fn value(&mut self, ty: Type, depth: u32) -> Value {
        let old: Vec<Value> =
            self.available.iter().copied().filter(|&v| self.builder.ty(v) == ty).collect();
        let value = match self.rng.u8(..10) {
            0 => return self.builder.function.constant(ty, support::lane(&mut self.rng, ty.elem)),
            2.. if depth > 0 => self.operation(ty, depth - 1),
            choice if !old.is_empty() && choice < 7 => return pick(&mut self.rng, &old),
            _ => {
                let address = self.address(ty);
                support::load(&mut self.builder, ty, address)
            }
        };
        // What is not kept has one use, which invites the selector to fold it.
        self.available.extend(self.rng.bool().then_some(value));
        value
    }

    fn operation(&mut self, ty: Type, depth: u32) -> Value {
        use Op::*;
        let common =
            [Add, Sub, And, Or, Not, Lt, Lt, Eq, Ne, ULt, Select, Extend, Narrow, MaskBits];
        let rare = [
            Math(self::Math::Hypot),
            Reduce(Fold::Or),
            Reduce(Fold::Max),
            Slice { start: 1, stride: 1 },
        ];
        loop {
            let choices = pick(&mut self.rng, &[Op::PLAIN, Op::PLAIN, &common, &common, &rare]);
            let (op, other) = (pick(&mut self.rng, choices), self.ty());
            let shapes: [&[Type]; 6] = [
                &[ty],
                &[ty, ty],
                &[other],
                &[other, other],
                &[ty.condition(), ty, ty],
                &[other, ty, ty],
            ];
            let Some(types) = shapes.into_iter().find(|types| op.accepts(types, ty)) else {
                continue;
            };
            let mut args: Vec<Value> = types.iter().map(|&ty| self.value(ty, depth)).collect();
            if self.rng.bool() {
                self.make_idiom(op, &mut args);
            }
            if matches!(op, Bitcast | CopySign | Math(_)) {
                args.iter_mut().for_each(|arg| *arg = support::canonical(&mut self.builder, *arg));
            }
            return self.builder.typed_op(op, ty, &args);
        }
    }

    /// Changes operands to form one of the patterns that the selectors look for.
    fn make_idiom(&mut self, op: Op, args: &mut [Value]) {
        use Op::*;
        let (last, ty) = (args[args.len() - 1], self.builder.ty(args[args.len() - 1]));
        let zero = self.builder.function.constant(ty, 0);
        let count = self.rng.i64(..).rem_euclid(ty.bits().into());
        match op {
            Select => {
                let update = pick(&mut self.rng, &[Add, Sub, Mul, Min, Max]);
                args[1] = self.builder.op(update, &[last, args[1]]);
                args[2] = pick(&mut self.rng, &[last, last, zero]);
            }
            Add | Sub => {
                let condition = self.value(ty.condition(), 1);
                let term = pick(&mut self.rng, &[last, self.builder.function.constant(ty, 1)]);
                args[1] = self.builder.op(Select, &[condition, term, zero]);
            }
            Lt | Le | Eq | Ne => {
                let arithmetic =
                    pick(&mut self.rng, &[Add, Sub, Mul, if ty.is_int() { And } else { Div }]);
                args[0] = self.builder.op(arithmetic, args);
                args[1] = zero;
                self.rng.shuffle(args);
            }
            And if self.rng.bool() => args[1] = self.builder.op(Not, &[last]),
            And | Mul if ty.is_int() => {
                args[1] = self.builder.int(ty, (1i64 << count).wrapping_add(self.rng.i64(-1..=1)));
            }
            Or => {
                args[0] = self.builder.op_with(Shl, last, count);
                args[1] = self.builder.op_with(UShr, last, i64::from(ty.bits()) - count);
            }
            _ => {}
        }
    }

    fn values(&mut self, types: &[Type]) -> Vec<Value> {
        types.iter().map(|&ty| self.value(ty, 1)).collect()
    }

    fn types(&mut self) -> Vec<Type> {
        (0..self.rng.u8(..6)).map(|_| self.ty()).collect()
    }

    fn reports(&mut self) -> Vec<Value> {
        let types: Vec<Type> =
            [self.types(), self.types()].concat().iter().map(|ty| ty.lane()).collect();
        let values: Vec<Value> = types.iter().map(|&ty| self.value(ty, 0)).collect();
        let mut report = |value| match self.builder.ty(value).is_float() {
            true => support::canonical(&mut self.builder, value),
            false => value,
        };
        values.into_iter().map(&mut report).collect()
    }

    fn statements(&mut self, depth: u32) {
        for _ in 0..self.rng.u8(1..5) {
            match self.rng.u8(..if depth > 0 { 14 } else { 8 }) {
                0..5 => self.store(),
                5 => self.check(),
                6 => self.index(),
                7 => {
                    let is_interrupted = self.builder.call(Service::Interrupted, &[]);
                    self.available.push(is_interrupted);
                }
                8..11 => self.diamond(depth - 1),
                _ => self.repeat(depth - 1),
            }
        }
    }

    fn store(&mut self) {
        let ty = self.ty();
        let value = self.value(ty, 3);
        let (value, address) = (support::canonical(&mut self.builder, value), self.address(ty));
        if ty.is_vector() && self.rng.u8(..3) == 0 {
            let (kind, mask) = (
                pick(&mut self.rng, &[Kind::MaskedStore, Kind::PackedStore]),
                self.value(ty.condition(), 2),
            );
            self.builder.inst(kind, Type::VOID, &[address, value, mask]);
        } else {
            self.builder.store(address, value);
        }
    }

    fn check(&mut self) {
        let (key, details) = (self.value(Type::I64, 1), self.reports());
        let key = self.builder.op_with(Op::And, key, 15);
        let mut holds = self.builder.op_with(Op::Ne, key, 5);
        if self.rng.bool() {
            let failures =
                [self.builder.op(Op::Not, &[holds]), self.builder.op_with(Op::Eq, key, 9)];
            let fails = self.builder.op(Op::Or, &failures);
            holds = self.builder.op(Op::Not, &[fails]);
        }
        self.builder.check(holds, Trap(self.rng.u32(..9)), &details);
    }

    fn index(&mut self) {
        let index = self.value(Type::I8, 1);
        let index = self.builder.typed_op(Op::Extend, Type::I64, &[index]);
        let length = self.value(Type::I64, 0);
        let length = self.builder.op_with(Op::And, length, 3);
        let length = self.builder.op_with(Op::Add, length, 127);
        let index = if self.rng.u8(..30) == 0 { length } else { index };
        let position = self.builder.index(index, length, Trap(9));
        self.available.push(position);
    }

    fn branch(&mut self, condition: Value, edges: [Edge; 2]) {
        let hint = pick(&mut self.rng, &[Hint::None, Hint::None, Hint::Likely, Hint::Unlikely]);
        self.builder.exit(Exit::Branch(condition, edges, hint));
    }

    /// Branches to a join, by way of a block of statements or directly.
    fn diamond(&mut self, depth: u32) {
        let (types, condition) = (self.types(), self.value(Type::BOOL, 2));
        let join = self.builder.add_block(types.clone());
        let edges = [(); 2].map(|()| match self.rng.u8(..3) {
            0 => Edge::new(join, &self.values(&types)),
            _ => Edge::new(self.builder.add_block([]), &[]),
        });
        self.branch(condition, edges.clone());
        for edge in edges.iter().filter(|edge| edge.target != join) {
            let outer = self.available.len();
            self.builder.switch_to(edge.target);
            self.statements(depth);
            let args = self.values(&types);
            self.builder.jump(join, &args);
            self.available.truncate(outer);
        }
        self.available.extend(self.builder.switch_to(join));
    }

    /// A loop of a few trips, which is tested at its top or at its bottom.
    fn repeat(&mut self, depth: u32) {
        let types = self.types();
        let header = self.builder.add_block(types.iter().copied().chain([Type::I64]));
        let (body, after) = (self.builder.add_block([]), self.builder.add_block([]));
        let mut starts = self.values(&types);
        starts.push(self.builder.int(Type::I64, 0));
        self.builder.jump(header, &starts);
        self.available.extend(self.builder.switch_to(header));
        let (outer, trip) = (self.available.len(), self.available[self.available.len() - 1]);
        let (goes_on, tests_first) = (self.builder.op_with(Op::Lt, trip, 3), self.rng.bool());
        if tests_first {
            self.branch(goes_on, [Edge::new(body, &[]), Edge::new(after, &[])]);
            self.builder.switch_to(body);
        }
        self.statements(depth);
        let mut nexts = self.values(&types);
        nexts.push(self.builder.op_with(Op::Add, trip, 1));
        if tests_first {
            self.builder.jump(header, &nexts);
            self.available.truncate(outer);
        } else {
            self.branch(goes_on, [Edge::new(header, &nexts), Edge::new(after, &[])]);
        }
        self.builder.switch_to(after);
    }
}

#[test]
fn functions() {
    for seed in support::seeds(150) {
        let mut rng = Rng::with_seed(seed);
        let mut function = Function::new(format!("seed_{seed}"));
        let memory = function.add_param(Function::ENTRY, Type::PTR);
        let available =
            ELEMS.map(|elem| function.add_param(Function::ENTRY, Type::scalar(elem))).to_vec();
        let args = ELEMS.map(|elem| support::lane(&mut rng, elem));
        let region =
            |&elem| support::lanes(&mut rng, elem, REGION / Type::scalar(elem).bytes() as usize);
        let bytes: Vec<u8> = ELEMS.iter().flat_map(region).collect();
        let lanes = pick(&mut rng, &[1, 1, 2, 4, 8, 8, 16, 16, 32, 64]);
        let builder = Builder::new(&mut function, Function::ENTRY);
        let mut generator = Generator { builder, rng, memory, lanes, available };
        generator.statements(2);
        let results = generator.reports();
        generator.builder.ret(&results);
        support::check(&function, &bytes, &args);
    }
}
