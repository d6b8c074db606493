//! Calls of Python functions, which are all inlined, and the names that they read.

use ruff_python_ast::name::Name;
use smallvec::{SmallVec, smallvec};
use terna_ir::{Block, Origin};

use super::emit::describe;
use super::flow::{Activation, check_storable};
use super::paths::Path;
use super::stop::{Attempt, Stop};
use super::value::Val;
use super::{PRELUDE_SOURCE, Specializer, library, prelude};
use crate::syntax::code::{Form, Slot};
use crate::{Callable, Definition, ExceptionClass, Object, ObjectId, with_stack};

/// The longest chain of calls.
const DEEPEST_CALLS: usize = 200;

/// The arguments of a call.
#[derive(Clone, Copy)]
pub struct Arguments<'a> {
    pub values: &'a [Val],
    /// The keywords of the last values.
    pub keywords: &'a [Name],
}

type Bound<'a> = SmallVec<[Option<&'a Val>; 8]>;

impl<'a> Arguments<'a> {
    pub fn positional(values: &'a [Val]) -> Arguments<'a> {
        Arguments { values, keywords: &[] }
    }

    /// The argument for each of `count` parameters. The first `by_position` can be given so,
    /// and `find` gives the parameter for a keyword.
    fn arrange(
        self,
        function: &str,
        (count, by_position): (usize, usize),
        find: impl Fn(&str) -> Option<usize>,
    ) -> Result<Bound<'a>, String> {
        let (positional, named) = self.values.split_at(self.values.len() - self.keywords.len());
        if positional.len() > by_position {
            let given = positional.len();
            return Err(format!("`{function}` takes at most {by_position} arguments, not {given}"));
        }
        let mut bound: Bound<'a> = (0..count).map(|at| positional.get(at)).collect();
        for (keyword, value) in self.keywords.iter().zip(named) {
            let Some(position) = find(keyword) else {
                return Err(format!("`{function}` takes no argument `{keyword}`"));
            };
            if bound[position].replace(value).is_some() {
                return Err(format!("`{function}` is given `{keyword}` twice"));
            }
        }
        Ok(bound)
    }

    /// The arguments of a library function, for the parameters that Terna knows of.
    pub fn bind<const R: usize, const O: usize>(
        self,
        function: &str,
        required: [&str; R],
        optional: [&str; O],
    ) -> Attempt<([&'a Val; R], [Option<&'a Val>; O])> {
        let names = || required.iter().chain(&optional).copied();
        let refuse = |message: String| {
            let names: Vec<&str> = names().collect();
            Stop::unsupported(
                message,
                format!("in a kernel, it is `{function}({})`", names.join(", ")),
            )
        };
        let find = |keyword: &str| names().position(|name| name == keyword);
        let bound = self.arrange(function, (R + O, R + O), find).map_err(refuse)?;
        if let Some(missing) = bound[..R].iter().position(Option::is_none) {
            return Err(refuse(format!("`{function}` needs the argument `{}`", required[missing])));
        }
        let given = |at: usize| bound[at].expect("none is missing");
        Ok((std::array::from_fn(given), std::array::from_fn(|at| bound[R + at])))
    }

    /// The arguments of a function that takes any number, and no keywords.
    pub fn unnamed(self, function: &str) -> Attempt<&'a [Val]> {
        match self.keywords.first() {
            None => Ok(self.values),
            Some(keyword) => Err(Stop::unsupported(
                format!("in a kernel, `{function}` takes no argument `{keyword}`"),
                "write out what it does, with `if` or in a loop",
            )),
        }
    }
}

impl Specializer<'_> {
    /// The value of an object of the host's.
    pub fn import(&mut self, object: &Object) -> Attempt<Val> {
        Ok(match object {
            Object::Scalar(scalar) => self.scalar(*scalar).into(),
            Object::Integer(integer) if let Ok(integer) = i64::try_from(*integer) => {
                Val::int(self.int(integer))
            }
            Object::Tuple(items) => {
                let items = items.iter().map(|item| with_stack(|| self.import(item)));
                Val::Compound(Form::Tuple, items.collect::<Attempt<_>>()?)
            }
            Object::Library(name) if let Some(constant) = library::constant(name) => {
                self.import(&constant)?
            }
            &Object::Array(id, ty) => match self.captured.get(&id) {
                Some(array) => array.clone(),
                None => {
                    let array = self.array_parameter(ty)?;
                    self.interface.captured.push((id, ty));
                    self.captured.insert(id, array.clone());
                    array
                }
            },
            Object::Unsupported(what) => return Err(unusable("an item of this", what)),
            _ => Val::Static(object.clone()),
        })
    }

    /// The value of a free name of a function, or of an attribute of a namespace.
    pub fn free(&mut self, scope: ObjectId, name: &Name) -> Attempt<Val> {
        if let Some(value) = self.names.get(&(scope, name.clone())) {
            return Ok(value.clone());
        }
        let value = match self.host.lookup(scope, name) {
            Some(Object::Unsupported(what)) => return Err(unusable(&format!("`{name}`"), &what)),
            Some(object) => self.import(&object)?,
            None => {
                let help = "define it, import it, or pass it as an argument";
                return Err(Stop::unsupported(format!("the name `{name}` is not defined"), help));
            }
        };
        self.names.insert((scope, name.clone()), value.clone());
        Ok(value)
    }

    /// Calls a function of the user's. Gives each block in which it returns, with the result.
    pub fn inline(
        &mut self,
        callee: &Callable,
        arguments: Arguments<'_>,
    ) -> Attempt<Vec<(Block, Val)>> {
        let (name, parameters) = (callee.definition.name(), callee.definition.parameters());
        let counts = (parameters.len(), parameters.iter().filter(|it| it.is_positional).count());
        let find =
            |keyword: &str| parameters.iter().position(|it| it.is_keyword && it.name == keyword);
        callee.definition.code()?;
        let bound = arguments.arrange(name, counts, find).map_err(Stop::type_error)?;
        let values = bound.iter().enumerate().map(|(position, value)| match value {
            Some(value) => check_storable(value).map(|()| (*value).clone()),
            None => self.default(callee, position),
        });
        let values = values.collect::<Attempt<Vec<Val>>>()?;
        self.enter(callee, &values)
    }

    /// The default value of the parameter at `position`.
    pub fn default(&mut self, callee: &Callable, position: usize) -> Attempt<Val> {
        let (function, name) =
            (callee.definition.name(), &callee.definition.parameters()[position].name);
        match callee.defaults.get(position) {
            Some(Some(Object::Unsupported(what))) => Err(Stop::unsupported(
                format!("the default value of `{name}` is {what}"),
                "pass the argument",
            )),
            Some(Some(object)) => self.import(object),
            _ => Err(Stop::type_error(format!("`{function}` needs the argument `{name}`"))),
        }
    }

    /// Runs a function on one value for each of its parameters.
    pub fn enter(&mut self, callee: &Callable, values: &[Val]) -> Attempt<Vec<(Block, Val)>> {
        let (definition, is_prelude) =
            (&callee.definition, callee.definition.is_from(&PRELUDE_SOURCE));
        if !is_prelude && self.callers.contains(&callee.id) {
            let message = format!("`{}` calls itself, which a kernel cannot do", definition.name());
            return Err(Stop::unsupported(message, "write a loop, with an array as its stack"));
        } else if self.callers.len() == DEEPEST_CALLS {
            let message = format!("calls are nested more than {DEEPEST_CALLS} deep");
            return Err(Stop::unsupported(message, "join some of the functions"));
        }
        let code = definition.code()?;
        let first_origin =
            (!is_prelude).then(|| self.first_origin(definition, code.instructions.len()));
        let mut activation = Activation::new(callee, code, first_origin);
        let value = |slot: Slot| values.get(slot.0 as usize).cloned().unwrap_or(Val::Unbound);
        let registers = code.live_on_entry.iter().map(|&slot| (slot, value(slot))).collect();
        let (path, origin) = (Path { block: self.ir.block, registers }, self.ir.origin);
        self.callers.push(callee.id);
        let result =
            with_stack(|| self.run(&mut activation, 0..code.instructions.len(), smallvec![path]));
        self.callers.pop();
        self.ir.origin = origin;
        result.map(|()| activation.returns)
    }

    /// The origin of the first of a definition's `count` instructions. The others follow it.
    fn first_origin(&mut self, definition: &Definition, count: usize) -> Origin {
        if let Some(known) = self.interface.definitions.iter().position(|it| it.is(definition)) {
            return self.first_origins[known];
        }
        let first = self.interface.add_places((0..count).map(|at| definition.place_of(at)));
        self.has_succeeded.resize(first.0 as usize + count, false);
        self.interface.definitions.push(definition.clone());
        self.first_origins.push(first);
        first
    }

    /// Calls a function of the prelude, and merges its returns.
    pub fn call_prelude(&mut self, name: &str, values: &[Val]) -> Attempt<Val> {
        let Object::Function(callee) = prelude(name) else { panic!("the prelude has no {name}") };
        let returns = self.inline(&callee, Arguments::positional(values))?;
        if returns.is_empty() {
            return Err(Stop::Diverged);
        }
        let as_path = |(block, value)| Path { block, registers: vec![(Slot(0), value)] };
        let mut merged = self.merge(returns.into_iter().map(as_path).collect());
        self.ir.block = merged.block;
        Ok(merged.registers.remove(0).1)
    }

    /// Calls anything but a Python function.
    pub fn call(&mut self, callee: &Val, arguments: Arguments<'_>) -> Attempt<Val> {
        match callee {
            _ if exception_class(callee).is_some() => {
                let (message @ ([] | [_]), []) = (arguments.values, arguments.keywords) else {
                    let message = "in a kernel, an exception takes just a message";
                    return Err(Stop::unsupported(message, "put the values in an f-string"));
                };
                Ok(Val::compound(Form::Exception, [callee].into_iter().chain(message).cloned()))
            }
            Val::Static(Object::Library(name)) => self.call_library(name, arguments),
            Val::Compound(Form::Method(name), receiver) => {
                self.call_method(&receiver[0], name, arguments)
            }
            _ => Err(Stop::type_error(format!("{callee} cannot be called"))),
        }
    }

    /// `raise exception`
    pub fn throw(&mut self, exception: &Val) -> Attempt<()> {
        let parts = match exception {
            Val::Compound(Form::Exception, parts) => parts,
            class => std::slice::from_ref(class),
        };
        let Some(class) = exception_class(&parts[0]) else {
            let message = format!("a kernel cannot raise {exception}");
            return Err(Stop::unsupported(message, "write `raise ValueError(\"message\")`"));
        };
        let (mut pieces, mut details) = (Vec::new(), Vec::new());
        for message in &parts[1..] {
            check_printable(message)?;
            describe(message, &mut pieces, &mut details);
        }
        self.raise(class, pieces, &details);
        Ok(())
    }
}

fn unusable(subject: &str, what: &str) -> Stop {
    let help = "work out the value before the call, and pass it as an argument";
    Stop::unsupported(format!("{subject} is {what}"), help)
}

fn check_printable(value: &Val) -> Attempt<()> {
    match value {
        Val::Compound(Form::Text | Form::Tuple, parts) => {
            parts.iter().try_for_each(check_printable)
        }
        Val::Static(Object::None | Object::Str(_) | Object::Integer(_) | Object::DType(_)) => {
            Ok(())
        }
        Val::Number(_) | Val::Mixed(_) => Ok(()),
        _ => Err(Stop::unsupported(
            format!("a kernel cannot put {value} in a message"),
            "write a string, or an f-string of numbers",
        )),
    }
}

fn exception_class(value: &Val) -> Option<ExceptionClass> {
    const BUILT_IN: [&str; 20] = [
        "ArithmeticError",
        "AssertionError",
        "AttributeError",
        "BufferError",
        "EOFError",
        "Exception",
        "FloatingPointError",
        "IndexError",
        "KeyError",
        "KeyboardInterrupt",
        "LookupError",
        "MemoryError",
        "NotImplementedError",
        "OSError",
        "OverflowError",
        "RuntimeError",
        "StopIteration",
        "TypeError",
        "ValueError",
        "ZeroDivisionError",
    ];
    match value {
        Val::Static(Object::Exception(id, name)) => Some(ExceptionClass::Host(*id, name.clone())),
        Val::Static(Object::Library(name)) => {
            let name = name.strip_prefix("builtins.")?;
            BUILT_IN.into_iter().find(|it| *it == name).map(ExceptionClass::Builtin)
        }
        _ => None,
    }
}
