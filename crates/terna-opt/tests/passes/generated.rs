//! Random loops with branches, selects, extensions and chosen addresses.

use fastrand::Rng;
use terna_ir::{Builder, Edge, Flags, Function, Hint, Interval, Kind, Op, Trap, Type, Value};

const PASSES: [&str; 5] = [
    "branch-to-select",
    "promote-extensions",
    "select-to-branch",
    "reuse-compare",
    "sink-addresses",
];
const CARRIED: [Type; 3] = [Type::I8, Type::I64, Type::PTR];

struct Generator<'a> {
    b: Builder<'a>,
    random: Rng,
    /// The values in scope.
    pool: Vec<Value>,
    /// An array of 64-bit elements, and its length.
    array: (Value, Value),
}

impl Generator<'_> {
    fn choose<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    /// Mostly a recent value.
    fn value(&mut self, ty: Type) -> Value {
        let typed = self.pool.iter().rev().copied().filter(|&value| self.b.ty(value) == ty);
        let reach = if self.random.bool() { 2 } else { 8 };
        let candidates: Vec<Value> = typed.take(reach).collect();
        if ty.bits() > 1 && ty.is_int() && self.random.u8(..5) == 0 {
            return self.b.int(ty, self.random.i64(-3..9));
        }
        self.choose(&candidates)
    }

    /// An address near the middle of one of the two arrays.
    fn address(&mut self) -> Value {
        let mut address = self.pool[self.random.usize(..2)];
        if self.random.bool() {
            let seed = self.value(Type::I64);
            let mut index = self.b.op_with(Op::And, seed, 7);
            for (op, amount) in [(Op::Add, 2), (Op::Sub, 1), (Op::Mul, 3), (Op::Shl, 2)] {
                index = if self.random.bool() { self.b.op_with(op, index, amount) } else { index };
            }
            address = self.b.op(Op::Offset, &[address, index]);
        }
        let bytes = self.choose(&[8, 8, -16]);
        self.b.op_with(Op::Offset, address, bytes)
    }

    /// An element of the array, with a check that fails now and then.
    fn element(&mut self) -> Value {
        let ((array, length), seed) = (self.array, self.value(Type::I64));
        let (natural, trap) = (self.b.op_with(Op::And, seed, 31), Trap(self.random.u32(..)));
        let mut index = self.b.op_with(Op::Sub, natural, 1);
        if self.random.bool() {
            index = self.b.index(index, length, trap);
        } else {
            index = natural;
            let is_inside = self.b.op(Op::ULt, &[index, length]);
            self.b.check(is_inside, trap, &[index]);
        }
        let bytes = self.b.op_with(Op::Mul, index, 8);
        self.b.op(Op::Offset, &[array, bytes])
    }

    fn comparison(&mut self, ops: &[Op], operands: [Value; 2]) -> Value {
        let op = self.choose(ops);
        self.b.op(op, &operands)
    }

    fn instruction(&mut self) {
        use Op::*;
        let ty = self.choose(&[Type::I8, Type::I64]);
        let (x, y, narrow) = (self.value(ty), self.value(ty), self.value(Type::I8));
        let value = match self.random.u8(..11) {
            0 if self.random.u8(..3) == 0 => self.element(),
            0 => self.address(),
            1 => {
                let address = self.value(Type::PTR);
                self.b.load(ty, address)
            }
            2 => {
                let address = self.value(Type::PTR);
                return self.b.store(address, x);
            }
            3 => self.comparison(&[Eq, Lt, ULe], [x, y]),
            4 => {
                let op = self.choose(&[Extend, UExtend]);
                self.b.typed_op(op, Type::I64, &[narrow])
            }
            5 => {
                let wide = self.value(Type::I64);
                self.b.typed_op(Narrow, Type::I8, &[wide])
            }
            6 => {
                let (small, op) = (self.b.op_with(And, x, 7), self.choose(&[Add, Mul, Shl]));
                let value = self.b.op_with(op, small, 3);
                self.b.function[value].flags = Flags::NO_SIGNED_WRAP.union(Flags::NO_UNSIGNED_WRAP);
                value
            }
            7 => {
                let op = self.choose(&[Add, Sub, Or, Xor, Shr, UShr, Shl, Quot]);
                self.b.op(op, &[x, y])
            }
            _ => {
                let ty = self.choose(&CARRIED);
                let args = [Type::BOOL, ty, ty].map(|ty| self.value(ty));
                let select = self.b.op(Select, &args);
                self.b.function[select].hint =
                    self.choose(&[Hint::None, Hint::Likely, Hint::Unusual]);
                select
            }
        };
        self.pool.push(value);
    }

    fn statements(&mut self, depth: u32) {
        for _ in 0..self.random.usize(..10) {
            if depth > 0 && self.random.u8(..6) == 0 {
                self.diamond(depth - 1)
            } else {
                self.instruction()
            }
        }
    }

    fn diamond(&mut self, depth: u32) {
        let operands = [Type::I8; 2].map(|ty| self.value(ty));
        let condition = self.comparison(&[Op::Lt, Op::Le, Op::ULt, Op::ULe], operands);
        let (arms, join) = ([(); 2].map(|()| self.b.add_block([])), self.b.add_block(CARRIED));
        self.b.branch(condition, Edge::new(arms[0], &[]), Edge::new(arms[1], &[]));
        let scope = self.pool.len();
        for arm in arms {
            self.b.switch_to(arm);
            let equality = self.comparison(&[Op::Eq, Op::Ne], operands);
            self.pool.push(equality);
            self.statements(depth);
            let results = CARRIED.map(|ty| self.value(ty));
            self.b.jump(join, &results);
            self.pool.truncate(scope);
        }
        self.pool.extend(self.b.switch_to(join));
    }
}

fn generate(seed: u64) -> Function {
    let mut function = Function::new("generated");
    let types = [Type::PTR, Type::PTR, Type::I8, Type::I64, Type::BOOL];
    let pool: Vec<Value> = types.map(|ty| function.add_param(Function::ENTRY, ty)).into();
    let mut b = Builder::new(&mut function, Function::ENTRY);
    let length = b.op_with(Op::And, pool[3], 1);
    let length = b.op_with(Op::Add, length, 29);
    b.function.ranges.insert(length, Interval { min: 0, max: 30 });
    let extent = [pool[1], b.int(Type::I64, 0), b.op_with(Op::Mul, length, 8)];
    let array = (b.inst(Kind::Buffer, Type::PTR, &extent), length);
    let mut g = Generator { b, random: Rng::with_seed(seed), pool, array };
    g.statements(0);
    let header = g.b.add_block(CARRIED.into_iter().chain([Type::I32]));
    let (start, zero) = (CARRIED.map(|ty| g.value(ty)), g.b.int(Type::I32, 0));
    g.b.jump(header, &[&start[..], &[zero]].concat());
    let params = g.b.switch_to(header);
    g.pool.extend(&params);
    g.statements(2);
    g.statements(1);
    let (end, count) = (CARRIED.map(|ty| g.value(ty)), g.b.op_with(Op::Add, params[3], 1));
    let (more, done) = (g.b.op_with(Op::Lt, count, 3), g.b.add_block([]));
    g.b.branch(more, Edge::new(header, &[&end[..], &[count]].concat()), Edge::new(done, &[]));
    g.b.switch_to(done);
    g.b.ret(&end[..2]);
    function
}

#[test]
fn generated_functions_keep_their_meaning() {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<f64>().unwrap());
    let first = (number("TERNA_TEST_SEED").unwrap_or(0.0) as u64) << 32;
    let count = (200.0 * number("TERNA_TEST_SCALE").unwrap_or(1.0)) as u64;
    let mut changes = [0; PASSES.len()];
    for seed in first..first + count {
        let function = generate(seed);
        for (changes, pass) in changes.iter_mut().zip(PASSES) {
            let after = crate::transform(&function, &[pass], seed % 2 == 0);
            *changes += u64::from(after.to_string() != function.to_string());
        }
        crate::transform(&function, &PASSES, seed % 2 == 1);
    }
    assert!(changes.iter().all(|&changes| changes > count / 10), "{changes:?}");
}
