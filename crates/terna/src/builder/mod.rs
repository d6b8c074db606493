//! Builds a kernel at run time, without Python.
//!
//! Slices are checked, integers wrap, and division is Rust's but with an error for a zero
//! divisor, so whatever is built is safe to call. Types are chosen at run time too: a mistake in
//! them is reported by [`Builder::compile`], with the line that made it.
//!
//! ```
//! use terna::builder::Builder;
//! use terna::kernel::{DType, Options};
//!
//! let f = Builder::new("argmin");
//! let xs = f.slice(DType::F32);
//! let (best, at) = (f.variable(f32::INFINITY), f.variable(-1_i64));
//! f.for_range(0, xs.len(), |i| {
//!     let x = xs.get(i);
//!     f.when(x.lt(best.get()), || {
//!         best.set(x);
//!         at.set(i);
//!     });
//! });
//! f.ret(&[at.get()]);
//!
//! let argmin = f.compile(&Options::default())?;
//! let xs = [3.0_f32, 0.5, 2.0, 0.5];
//! assert_eq!(argmin.call(&mut [xs[..].into()])?.get::<i64>(), Some(1));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod control;
mod expr;
mod slice;

use std::cell::RefCell;
use std::panic::Location;
use std::sync::Arc;

use terna_ir::{Block, Flags, Function, Op, Origin, Trap, Type, Value};
use terna_kernel::{ExceptionClass, Interface, Piece, Raise, Shape};

use self::control::Target;
pub use self::control::Variable;
pub use self::expr::{Expr, Operand};
pub use self::slice::Slice;
use crate::kernel::{
    ArgumentType, DType, Explanation, Kernel, Options, Place, ScalarType, Source, Tuner, Unit,
};

/// A function that is being built. Its methods append code to it, in the order of their calls.
#[derive(Debug)]
pub struct Builder(RefCell<State>);

#[derive(Debug)]
struct State {
    unit: Unit,
    /// The block that is being appended to.
    block: Block,
    origin: Origin,
    /// The value of each variable that is in scope.
    variables: Vec<Option<Value>>,
    /// Where `break` goes, for each loop that is open.
    exits: Vec<Target>,
    /// Whether each body that was ever begun is still open.
    is_open: Vec<bool>,
    /// The open bodies, outermost first.
    scopes: Vec<usize>,
    first_error: Option<BuildError>,
}

/// Why a built function cannot be compiled.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BuildError {
    /// A call to the builder was wrong.
    #[error("{location}: {message}")]
    Misuse {
        /// What was wrong.
        message: String,
        /// The call.
        location: &'static Location<'static>,
    },
    /// The back end cannot compile it, for this reason.
    #[error("{0}")]
    Backend(String),
}

impl From<terna_codegen::Error> for BuildError {
    fn from(error: terna_codegen::Error) -> BuildError {
        BuildError::Backend(error.to_string())
    }
}

impl Builder {
    /// A function with no parameters and no code. The name is for people.
    pub fn new(name: &str) -> Builder {
        let mut ir = Function::new(name);
        ir.add_param(Function::ENTRY, Type::PTR);
        let block = ir.add_block();
        terna_ir::Builder::new(&mut ir, Function::ENTRY).jump(block, &[]);
        Builder(RefCell::new(State {
            unit: Unit { ir, interface: Interface::default(), signature: Vec::new() },
            block,
            origin: Origin::NONE,
            variables: Vec::new(),
            exits: Vec::new(),
            is_open: vec![true],
            scopes: vec![0],
            first_error: None,
        }))
    }

    /// Adds a parameter that is a number.
    pub fn scalar(&self, dtype: DType) -> Expr<'_> {
        let unit = &mut self.0.borrow_mut().unit;
        unit.signature.push(ArgumentType::Scalar(ScalarType::NumPy(dtype)));
        Expr::anywhere(self, dtype, unit.ir.add_param(Function::ENTRY, dtype.ir()))
    }

    /// Returns nothing, one number, or a tuple of several. Running off the end returns nothing.
    #[track_caller]
    pub fn ret(&self, values: &[Expr<'_>]) {
        let mut shapes =
            Vec::from_iter(values.iter().map(|it| Shape::Scalar(ScalarType::NumPy(it.dtype()))));
        let shape = if shapes.len() > 1 {
            Shape::Tuple(shapes)
        } else {
            shapes.pop().unwrap_or(Shape::None)
        };
        let position = self.0.borrow_mut().unit.interface.add_result(shape);
        let mut words = vec![self.emit(|ir| ir.int(Type::I64, position as i64))];
        for &value in values {
            words.push(self.value(value, value.dtype()));
        }
        self.emit(|ir| {
            ir.ret(&words);
            ir.block = ir.add_block([]);
        });
    }

    /// Compiles what has been built.
    #[track_caller]
    pub fn compile(&self, options: &Options) -> Result<Kernel, BuildError> {
        Ok(self.unit(options)?.compile(options)?.0)
    }

    /// Compiles what has been built, and says what was done to each loop and why not more.
    #[track_caller]
    pub fn explain(&self, options: &Options) -> Result<Explanation, BuildError> {
        Ok(Explanation::of(self.unit(options)?, options)?)
    }

    /// Gets what has been built ready to be measured.
    #[track_caller]
    pub fn tuner(&self, options: &Options) -> Result<Tuner, BuildError> {
        Ok(Tuner::of(self.unit(options)?, options)?)
    }

    #[track_caller]
    fn unit(&self, options: &Options) -> Result<Unit, BuildError> {
        if self.0.borrow().scopes.len() > 1 {
            self.fail("the function is compiled from inside one of its own bodies");
        }
        let state = self.0.borrow();
        let mut unit = state.first_error.clone().map_or_else(|| Ok(state.unit.clone()), Err)?;
        let nothing = unit.interface.add_result(Shape::None);
        let mut ir = terna_ir::Builder::new(&mut unit.ir, state.block);
        let nothing = ir.int(Type::I64, nothing as i64);
        ir.ret(&[nothing]);
        if options.fastmath {
            allow_reordering(&mut unit.ir);
        }
        // The checks above should leave nothing to find, but safety does not rest on them.
        unit.ir.verify().map_err(|error| BuildError::Backend(error.to_string()))?;
        Ok(unit)
    }

    /// Appends to the current block.
    fn emit<T>(&self, write: impl FnOnce(&mut terna_ir::Builder<'_>) -> T) -> T {
        let state = &mut *self.0.borrow_mut();
        let (block, origin) = (state.block, state.origin);
        let mut ir = terna_ir::Builder { function: &mut state.unit.ir, block, origin };
        let result = write(&mut ir);
        state.block = ir.block;
        result
    }

    /// Notes a mistake. Building goes on, but what is built is never compiled.
    #[track_caller]
    fn fail(&self, message: impl Into<String>) {
        let error = BuildError::Misuse { message: message.into(), location: Location::caller() };
        self.0.borrow_mut().first_error.get_or_insert(error);
    }

    /// Gives the code that is appended next the caller's place, where it is known as `name`.
    #[track_caller]
    fn locate(&self, name: &str) {
        let (caller, state) = (Location::caller(), &mut *self.0.borrow_mut());
        let source =
            Source { first_line: caller.line() as usize, ..Source::new(name, caller.file()) };
        state.origin = state
            .unit
            .interface
            .add_places([Place { source: Arc::new(source), span: 0..name.len() }]);
    }

    /// A trap that raises an exception at the current place.
    fn trap(&self, class: &'static str, pieces: Vec<Piece>) -> Trap {
        let state = &mut *self.0.borrow_mut();
        state.unit.interface.add_raise(Raise::new(
            ExceptionClass::Builtin(class),
            pieces,
            state.origin,
        ))
    }
}

/// Lets float sums and products be computed in another order.
fn allow_reordering(ir: &mut Function) {
    for value in Vec::from_iter(ir.blocks().flat_map(|block| ir[block].insts.clone())) {
        if ir.ty(value).is_float()
            && matches!(ir.as_pure(value), Some((Op::Add | Op::Sub | Op::Mul, _)))
        {
            ir[value].flags = Flags::REASSOCIATE;
        }
    }
}
