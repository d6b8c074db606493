//! From register code and the types of a call's arguments to the IR.
//!
//! [`flow`] runs the code on [`value`]s, along the [`paths`] and round the [`loops`], and
//! [`merge`] says what becomes of values that meet. The other modules each give some operations
//! their Python meaning.

mod allocate;
mod arithmetic;
mod arrays;
mod assign;
mod attributes;
mod calls;
mod compare;
mod convert;
mod emit;
mod flow;
mod library;
mod loops;
mod math;
mod merge;
mod paths;
mod polling;
mod sequences;
mod stop;
mod ufuncs;
mod value;

use std::sync::{Arc, LazyLock};

use ruff_python_ast::name::Name;
use rustc_hash::{FxHashMap, FxHashSet};
use terna_ir::{Builder, Function, Hint, Origin, Type, Value};

use self::stop::{Attempt, Stop};
use self::value::{Number, Val};
use crate::syntax::code::Form;
use crate::{
    ArgumentType, Callable, Error, Host, Interface, Module, Object, ObjectId, Shape, Source,
    with_stack,
};

/// What changes the code that a kernel is turned into.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Whether float sums and products may be computed in another order.
    pub fastmath: bool,
    /// Whether long loops ask now and then if they are to stop.
    pub interruptible: bool,
    /// Whether constants too keep their types where paths merge, as they do in Python.
    pub exact_merges: bool,
    /// Whether `np.empty` leaves its memory as it finds it. Otherwise it gives zeros.
    pub uninitialized_empty: bool,
}

/// Turns `kernel` into the IR, for one argument type for each of its parameters.
pub fn specialize(
    kernel: &Callable,
    arguments: &[ArgumentType],
    host: &mut dyn Host,
    options: Options,
) -> Result<(Function, Interface), Error> {
    let mut function = Function::new(kernel.definition.name());
    let mut specializer = Specializer::new(&mut function, host, options);
    match specializer.kernel(kernel, arguments) {
        Ok(()) | Err(Stop::Diverged) => {}
        Err(Stop::Failed(error)) => return Err(*error),
        Err(Stop::Refused(refusal)) => return Err(refusal.at(kernel.definition.heading())),
    }
    let Specializer { suspects, has_succeeded, interface, .. } = specializer;
    match suspects.into_iter().find(|(origin, _)| !has_succeeded[origin.0 as usize]) {
        Some((_, error)) => Err(error),
        None => Ok((function, interface)),
    }
}

/// The value of a function of no parameters, if it is a constant.
pub(crate) fn evaluate(expression: &Callable, host: &mut dyn Host) -> Option<Object> {
    let mut function = Function::new("");
    let mut specializer =
        Specializer::new(&mut function, host, Options { exact_merges: true, ..Options::default() });
    specializer.is_file_level = true;
    // Only the kernel's own result must be something that can be returned.
    specializer.callers.push(ObjectId(usize::MAX));
    let returns = specializer.enter(expression, &[]).ok()?;
    let [(Function::ENTRY, value)] = &returns[..] else { return None };
    specializer.export(value).filter(|_| specializer.ir.function[Function::ENTRY].insts.is_empty())
}

struct Specializer<'a> {
    ir: Builder<'a>,
    host: &'a mut dyn Host,
    options: Options,
    /// Whether the code is at the top level of a file, where the arithmetic is Python's own.
    is_file_level: bool,
    interface: Interface,
    /// The address of the frame.
    frame: Value,

    /// What the host has said of names, and the arrays among them.
    names: FxHashMap<(ObjectId, Name), Val>,
    captured: FxHashMap<ObjectId, Val>,
    /// Whether an array is so long that its length is no bound on the time that a loop takes.
    has_vast_array: bool,
    /// The origin of the first instruction of each of the interface's definitions.
    first_origins: Vec<Origin>,
    /// What the kernel has said of conditions.
    hints: FxHashMap<Value, Hint>,
    /// The integers that lie between 0 and the length of some array.
    lengths: FxHashSet<Value>,
    /// The operands of arithmetic between Python numbers.
    python_operands: FxHashSet<Value>,

    answers: loops::Answers,

    /// The functions that are being inlined, and how many loops they are in.
    callers: Vec<ObjectId>,
    loop_depth: usize,
    /// How many copies unrolling makes of the code that is being compiled.
    copies: usize,
    /// The roots of the arrays that those functions still use.
    live_roots: Vec<Value>,
    /// How many instructions have been run.
    steps: usize,

    /// The instructions that raise a type error on some path. Each is an error in the kernel
    /// unless, by its origin, it has succeeded on another.
    suspects: Vec<(Origin, Error)>,
    has_succeeded: Vec<bool>,
}

impl<'a> Specializer<'a> {
    fn new(function: &'a mut Function, host: &'a mut dyn Host, options: Options) -> Self {
        Specializer {
            frame: function.add_param(Function::ENTRY, Type::PTR),
            ir: Builder::new(function, Function::ENTRY),
            host,
            options,
            is_file_level: false,
            interface: Interface::default(),
            names: FxHashMap::default(),
            captured: FxHashMap::default(),
            has_vast_array: false,
            first_origins: Vec::new(),
            hints: FxHashMap::default(),
            lengths: FxHashSet::default(),
            python_operands: FxHashSet::default(),
            answers: loops::Answers::default(),
            callers: Vec::new(),
            loop_depth: 0,
            copies: 1,
            live_roots: Vec::new(),
            steps: 0,
            suspects: Vec::new(),
            has_succeeded: Vec::new(),
        }
    }

    fn kernel(&mut self, kernel: &Callable, arguments: &[ArgumentType]) -> Attempt<()> {
        let (name, count) = (kernel.definition.name(), kernel.definition.parameters().len());
        kernel.definition.code()?;
        if arguments.len() > count {
            let given = arguments.len();
            return Err(Stop::type_error(format!(
                "`{name}` takes at most {count} arguments, not {given}"
            )));
        }
        // Global arrays come after the arguments, and a default value may be one.
        let given = arguments.iter().map(|ty| self.argument(ty)).collect::<Attempt<Vec<_>>>()?;
        let values = (0..count).map(|position| match given.get(position) {
            None | Some(Val::Unbound) => self.default(kernel, position),
            Some(value) => Ok(value.clone()),
        });
        let values = values.collect::<Attempt<Vec<Val>>>()?;

        let body = self.ir.add_block([]);
        self.ir.jump(body, &[]);
        self.ir.block = body;
        for (block, value) in self.enter(kernel, &values)? {
            let position = self.interface.add_result(shape_of(&value)?);
            let mut words = vec![self.int(position as i64)];
            value.visit(&mut |word, _| words.push(word));
            self.ir.block = block;
            self.ir.ret(&words);
        }
        Ok(())
    }

    fn parameter(&mut self, ty: Type) -> Value {
        self.ir.function.add_param(Function::ENTRY, ty)
    }

    /// Adds the parameters for an argument. One that is left out is unbound.
    fn argument(&mut self, ty: &ArgumentType) -> Attempt<Val> {
        Ok(match ty {
            ArgumentType::Default => Val::Unbound,
            ArgumentType::None => Val::NONE,
            ArgumentType::DType(dtype) => Val::Static(Object::DType(*dtype)),
            ArgumentType::Str(text) => Val::Static(Object::Str((**text).into())),
            ArgumentType::Scalar(ty) => Number::new(*ty, self.parameter(ty.dtype().ir())).into(),
            ArgumentType::Array(ty) => self.array_parameter(*ty)?,
            ArgumentType::Tuple(items) => {
                let items = items.iter().map(|item| with_stack(|| self.argument(item)));
                Val::Compound(Form::Tuple, items.collect::<Attempt<_>>()?)
            }
        })
    }

    /// The object that a constant is.
    fn export(&self, value: &Val) -> Option<Object> {
        match value {
            Val::Static(object) => Some(object.clone()),
            Val::Number(number) => self.known_scalar(*number).map(Object::Scalar),
            Val::Compound(Form::Tuple, items) => {
                items.iter().map(|item| self.export(item)).collect::<Option<_>>().map(Object::Tuple)
            }
            _ => None,
        }
    }
}

/// How the caller is to read a returned value.
fn shape_of(value: &Val) -> Attempt<Shape> {
    let all = |values: &[Val]| values.iter().map(shape_of).collect::<Attempt<Vec<Shape>>>();
    Ok(match value {
        Val::Static(Object::None) => Shape::None,
        Val::Static(Object::Str(text)) => Shape::Str(text.clone()),
        Val::Static(Object::DType(dtype)) => Shape::DType(*dtype),
        Val::Static(Object::Integer(integer)) => Shape::Long(*integer),
        Val::Number(number) => Shape::Scalar(number.ty),
        Val::Mixed(_) => Shape::Integer,
        Val::Array(it) => {
            Shape::Array { dtype: it.dtype, ndim: it.axes.len(), is_writable: it.is_writable }
        }
        Val::Compound(Form::Tuple, items) => Shape::Tuple(all(items)?),
        Val::Union(union) => Shape::Either(all(&union.alternatives)?),
        _ => {
            let help = "return numbers, arrays, None, or a tuple of those";
            return Err(Stop::unsupported(format!("a kernel cannot return {value}"), help));
        }
    })
}

static PRELUDE_SOURCE: LazyLock<Arc<Source>> =
    LazyLock::new(|| Arc::new(Source::new(include_str!("prelude.py"), "prelude.py")));
static PRELUDE: LazyLock<Module> =
    LazyLock::new(|| Module::read(PRELUDE_SOURCE.clone()).expect("the prelude is valid"));

/// What a name means in the prelude.
fn prelude(name: &str) -> Object {
    PRELUDE.get(name).expect("the prelude's names are defined")
}
