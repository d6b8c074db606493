//! Variables, branches and loops.

use terna_ir::{Block, Edge, Exit, Hint, Op, Value};

use super::{Builder, Expr, Operand};
use crate::kernel::DType;

/// A number that can be changed. It can be used until the body that made it ends.
///
/// ```
/// use terna::builder::Builder;
/// use terna::kernel::{DType, Options};
///
/// let f = Builder::new("digits");
/// let (rest, digits) = (f.variable(f.scalar(DType::U32)), f.variable(1_u8));
/// f.while_loop(|| rest.get().ge(10), || {
///     rest.set(rest.get() / 10);
///     digits.set(digits.get() + 1);
/// });
/// f.ret(&[digits.get()]);
/// assert_eq!(f.compile(&Options::default())?.call(&mut [4096_u32.into()])?.get(), Some(4));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Variable<'f> {
    builder: &'f Builder,
    dtype: DType,
    index: usize,
}

/// A block that has a parameter for each of these variables.
#[derive(Clone, Debug)]
pub(super) struct Target {
    block: Block,
    variables: Vec<usize>,
}

impl<'f> Variable<'f> {
    /// The value that it has at this point.
    #[track_caller]
    pub fn get(self) -> Expr<'f> {
        let f = self.builder;
        let value = f.0.borrow().variables[self.index];
        match value {
            Some(value) => f.expr(self.dtype, value),
            None => {
                f.fail("this variable's body has ended; make it before that body");
                f.constant(self.dtype, 0)
            }
        }
    }

    /// Changes it.
    #[track_caller]
    pub fn set(self, value: impl Into<Operand<'f>>) {
        let (_in_scope, value) = (self.get(), self.builder.value(value, self.dtype));
        self.builder.0.borrow_mut().variables[self.index].iter_mut().for_each(|it| *it = value);
    }
}

impl Builder {
    /// A variable of the type of its first value.
    #[track_caller]
    pub fn variable<'f>(&'f self, value: impl Into<Operand<'f>>) -> Variable<'f> {
        let value: Operand<'f> = value.into();
        let (dtype, value) = (value.dtype(), self.value(value, value.dtype()));
        let variables = &mut self.0.borrow_mut().variables;
        variables.push(Some(value));
        Variable { builder: self, dtype, index: variables.len() - 1 }
    }

    /// `if condition { then }`
    #[track_caller]
    pub fn when(&self, condition: Expr<'_>, then: impl FnOnce()) {
        self.branch(condition, then, || {});
    }

    /// `if condition { then } else { otherwise }`
    #[track_caller]
    pub fn branch(&self, condition: Expr<'_>, then: impl FnOnce(), otherwise: impl FnOnce()) {
        self.locate("branch");
        let (join, before) = (self.target(), self.0.borrow().variables.clone());
        let (hint, condition) = (condition.hint, self.value(condition, DType::Bool));
        let other = self.emit(|ir| Edge::new(ir.add_block([]), &[]));
        self.go_on_if(condition, hint, other.clone());
        self.body(then, &join);
        self.emit(|ir| ir.block = other.target);
        self.0.borrow_mut().variables[..before.len()].copy_from_slice(&before);
        self.body(otherwise, &join);
        self.arrive(&join);
    }

    /// `for i in start..stop { body }`, where each is an `i64`.
    #[track_caller]
    pub fn for_range<'f>(
        &'f self,
        start: impl Into<Operand<'f>>,
        stop: impl Into<Operand<'f>>,
        body: impl FnOnce(Expr<'f>),
    ) {
        let (counter, stop) =
            (self.variable(self.constant(DType::I64, start)), self.constant(DType::I64, stop));
        self.repeat(
            "for_range",
            || counter.get().lt(stop),
            || {
                let now = counter.get();
                body(now);
                let now = self.value(now, DType::I64);
                counter.set(self.expr(DType::I64, self.emit(|ir| ir.op_with(Op::Add, now, 1))));
            },
        );
        self.0.borrow_mut().variables[counter.index] = None;
    }

    /// `while condition { body }`
    #[track_caller]
    pub fn while_loop<'f>(&'f self, condition: impl FnOnce() -> Expr<'f>, body: impl FnOnce()) {
        self.repeat("while_loop", condition, body);
    }

    /// Leaves the innermost loop if `condition` holds.
    #[track_caller]
    pub fn break_if(&self, condition: Expr<'_>) {
        let exit = self.0.borrow().exits.last().cloned();
        match exit {
            Some(exit) => self.when(condition, || {
                self.jump(&exit);
                self.emit(|ir| ir.block = ir.add_block([]));
            }),
            None => self.fail("this is not inside a loop"),
        }
    }

    #[track_caller]
    fn repeat<'f>(&'f self, name: &str, condition: impl FnOnce() -> Expr<'f>, body: impl FnOnce()) {
        self.locate(name);
        let (header, exit, origin) = (self.target(), self.target(), self.0.borrow().origin);
        self.jump(&header);
        self.arrive(&header);
        self.0.borrow_mut().exits.push(exit.clone());
        let scope = self.open();
        let condition = condition();
        self.go_on_if(self.value(condition, DType::Bool), condition.hint, self.edge(&exit));
        body();
        self.close(scope, &header);
        self.0.borrow_mut().exits.pop();
        self.emit(|ir| ir.function[header.block].origin = origin);
        self.arrive(&exit);
    }

    /// Builds a body, whose values and variables end with it, and then jumps to `next`.
    fn body(&self, build: impl FnOnce(), next: &Target) {
        let scope = self.open();
        build();
        self.close(scope, next);
    }

    /// Begins a body, and gives the number of the first variable that is its own.
    fn open(&self) -> usize {
        let state = &mut *self.0.borrow_mut();
        state.scopes.push(state.is_open.len());
        state.is_open.push(true);
        state.variables.len()
    }

    fn close(&self, first_variable: usize, next: &Target) {
        self.jump(next);
        let state = &mut *self.0.borrow_mut();
        state.variables[first_variable..].fill(None);
        state.scopes.pop().into_iter().for_each(|scope| state.is_open[scope] = false);
    }

    /// A new block for the variables that are in scope.
    fn target(&self) -> Target {
        let state = self.0.borrow();
        let live = state
            .variables
            .iter()
            .enumerate()
            .filter_map(|(index, it)| Some((index, state.unit.ir.ty((*it)?))));
        let (variables, types): (_, Vec<_>) = live.unzip();
        drop(state);
        Target { block: self.emit(|ir| ir.add_block(types)), variables }
    }

    fn edge(&self, target: &Target) -> Edge {
        let state = self.0.borrow();
        Edge {
            target: target.block,
            args: target.variables.iter().filter_map(|&it| state.variables[it]).collect(),
        }
    }

    fn jump(&self, target: &Target) {
        let edge = self.edge(target);
        self.emit(|ir| ir.exit(Exit::Jump(edge)));
    }

    fn arrive(&self, target: &Target) {
        let params = self.emit(|ir| ir.switch_to(target.block));
        let variables = &mut self.0.borrow_mut().variables;
        target
            .variables
            .iter()
            .zip(params)
            .for_each(|(&index, param)| variables[index] = Some(param));
    }

    /// Goes on in a new block if `condition` holds, and else takes `otherwise`.
    fn go_on_if(&self, condition: Value, hint: Hint, otherwise: Edge) {
        self.emit(|ir| {
            let next = ir.add_block([]);
            ir.exit(Exit::Branch(condition, [Edge::new(next, &[]), otherwise], hint));
            ir.block = next;
        });
    }
}
