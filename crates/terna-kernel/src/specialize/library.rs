//! The builtins, and the names of `numpy`, `sys` and `terna` that a kernel may use.

use std::f64::consts;

use ruff_python_ast::{CmpOp, Operator};
use terna_ir::{Hint, Op};

use super::Specializer;
use super::allocate::{array, shape};
use super::calls::Arguments;
use super::convert::number;
use super::flow::check_storable;
use super::merge::scalar_types;
use super::stop::{Attempt, Stop};
use super::value::Val;
use crate::syntax::code::Form;
use crate::{DType, Object, Scalar, ScalarType};

/// The value of a library's constant.
pub fn constant(name: &str) -> Option<Object> {
    let float = match name {
        "math.inf" | "numpy.inf" => f64::INFINITY,
        "math.nan" | "numpy.nan" => f64::NAN,
        "math.pi" | "numpy.pi" => consts::PI,
        "math.e" | "numpy.e" => consts::E,
        "math.tau" => consts::TAU,
        "sys.float_info.max" => f64::MAX,
        "sys.float_info.min" => f64::MIN_POSITIVE,
        "sys.float_info.epsilon" => f64::EPSILON,
        "sys.maxsize" => return Some(Object::Scalar(Scalar::int(i64::MAX))),
        "numpy.newaxis" => return Some(Object::None),
        "numpy.False_" | "numpy.True_" => {
            let bits = (name == "numpy.True_").into();
            return Some(Object::Scalar(Scalar::from_bits(ScalarType::NumPy(DType::Bool), bits)));
        }
        _ => return None,
    };
    Some(Object::Scalar(Scalar::float(float)))
}

/// The dtype that NumPy knows by this name, on a 64-bit machine.
fn named_dtype(name: &str) -> Option<DType> {
    DType::from_name(name).or(match name {
        "bool_" => Some(DType::Bool),
        "byte" => Some(DType::I8),
        "ubyte" => Some(DType::U8),
        "short" => Some(DType::I16),
        "ushort" => Some(DType::U16),
        "intc" => Some(DType::I32),
        "uintc" => Some(DType::U32),
        "int_" | "intp" | "longlong" => Some(DType::I64),
        "uint" | "uintp" | "ulonglong" => Some(DType::U64),
        "single" => Some(DType::F32),
        "double" => Some(DType::F64),
        _ => None,
    })
}

fn named_type(name: &str) -> Option<ScalarType> {
    match name {
        "builtins.bool" => Some(ScalarType::Bool),
        "builtins.int" => Some(ScalarType::Int),
        "builtins.float" => Some(ScalarType::Float),
        _ => named_dtype(name.strip_prefix("numpy.")?).map(ScalarType::NumPy),
    }
}

/// The type of numbers that `value` is, as `int` and `np.float32` are.
pub fn scalar_type(value: &Val) -> Option<ScalarType> {
    if let Val::Static(Object::Library(name)) = value { named_type(name) } else { None }
}

/// `np.dtype(value)`
pub fn dtype_of(value: &Val) -> Attempt<DType> {
    let dtype = match value {
        Val::Static(Object::DType(dtype)) => Some(*dtype),
        Val::Static(Object::Str(name)) => match &**name {
            "int" => Some(DType::I64),
            "float" => Some(DType::F64),
            name => named_dtype(name).or_else(|| {
                DType::ALL.into_iter().find(|it| name == format!("{}{}", it.kind(), it.size()))
            }),
        },
        _ => scalar_type(value).map(ScalarType::dtype),
    };
    dtype.ok_or_else(|| {
        let help = "use bool, an integer type of 8 to 64 bits, float32 or float64";
        Stop::unsupported(format!("a kernel cannot use {value} as a dtype"), help)
    })
}

/// The refusal of a function that Terna does not have.
pub fn unknown(name: &str) -> Stop {
    let help = match name {
        "builtins.print" => "return the value, or store it in an array",
        "builtins.list" | "builtins.dict" | "builtins.set" | "numpy.append"
        | "numpy.concatenate" => "make an array that is large enough, and return a slice of it",
        "builtins.sorted" | "numpy.sort" | "numpy.argsort" => "sort before the call",
        "numba.prange" => "write `range`; for threads, call with `nogil=True` from a pool",
        "numpy.ndindex" | "numpy.ndenumerate" | "itertools.product" => {
            "write a `for` for each axis"
        }
        "numpy.isclose" => "compare `abs(a - b)`, or use `math.isclose`",
        _ if name.contains("random") => "draw the numbers before the call, and pass them in",
        _ => "call it outside the kernel and pass in the result, or write it as a loop",
    };
    let name = name.trim_start_matches("builtins.");
    Stop::unsupported(format!("a kernel cannot call `{name}`"), help)
}

impl Specializer<'_> {
    pub fn call_library(&mut self, path: &str, arguments: Arguments<'_>) -> Attempt<Val> {
        let (module, name) = path.rsplit_once('.').unwrap_or(("", path));
        if let Some(ty) = named_type(path) {
            let ([], [value]) = arguments.bind(name, [], ["x"])?;
            return self.construct(ty, value);
        }
        let result = match module {
            "builtins" => self.call_builtin(name, arguments)?,
            "math" => self.call_math(name, arguments)?,
            "numpy" => self.call_numpy(name, arguments)?,
            "terna" => self.call_hint(name, arguments)?,
            _ => None,
        };
        result.ok_or_else(|| unknown(path))
    }

    /// `ty(value)`
    fn construct(&mut self, ty: ScalarType, value: Option<&Val>) -> Attempt<Val> {
        let parse = |text: &str| text.trim().parse().ok().map(Scalar::float);
        let value = match value {
            None => self.scalar(Scalar::int(0)).into(),
            Some(value) if ty == ScalarType::Bool => return self.truth(value).map(Val::bool),
            Some(long @ Val::Static(Object::Integer(_))) if ty == ScalarType::Int => {
                return Ok(long.clone());
            }
            Some(Val::Static(Object::Str(text)))
                if ty.is_float()
                    && let Some(float) = parse(text) =>
            {
                self.scalar(float).into()
            }
            Some(value) => value.clone(),
        };
        self.cast(&value, ty).map(Val::from)
    }

    fn call_builtin(&mut self, name: &str, arguments: Arguments<'_>) -> Attempt<Option<Val>> {
        let one = || arguments.bind(name, ["x"], []).map(|([x], [])| x);
        let two = || arguments.bind(name, ["x", "y"], []).map(|(both, [])| both);
        Ok(Some(match name {
            "len" => {
                check_storable(one()?)?;
                Val::int(self.length(one()?)?)
            }
            "range" => self.range(arguments.unnamed(name)?)?,
            "enumerate" => {
                let ([items], [start]) = arguments.bind(name, ["iterable"], ["start"])?;
                let start = match start {
                    Some(start) => self.as_index(start)?,
                    None => self.int(0),
                };
                Val::compound(Form::Enumerate, [items.clone(), Val::int(start)])
            }
            "zip" => self.zip(arguments)?,
            "reversed" => {
                check_storable(one()?)?;
                Val::compound(Form::Reversed, [one()?.clone()])
            }
            "min" | "max" => {
                let beats = if name == "min" { CmpOp::Lt } else { CmpOp::Gt };
                match arguments.unnamed(name)? {
                    [sequence] if let Some(items) = sequence.items() => {
                        self.extreme(beats, items)?
                    }
                    sequence @ [_] => self.call_prelude(&format!("python_{name}"), sequence)?,
                    values => self.extreme(beats, values)?,
                }
            }
            "sum" | "any" | "all" => {
                self.call_prelude(&format!("python_{name}"), arguments.unnamed(name)?)?
            }
            "abs" => self.absolute(one()?)?,
            "pow" => two().and_then(|[x, y]| self.binary(Operator::Pow, x, y))?,
            "divmod" => {
                let [x, y] = two()?;
                let parts =
                    [self.binary(Operator::FloorDiv, x, y)?, self.binary(Operator::Mod, x, y)?];
                Val::compound(Form::Tuple, parts)
            }
            "round" => match arguments.bind(name, ["number"], ["ndigits"])? {
                ([x], [None]) => self.round_to_int(Op::Round, x)?,
                ([x], [Some(digits)]) => self.round_to_digits(x, digits)?,
            },
            "isinstance" => {
                let [value, class] = two()?;
                Val::bool(self.bool(is_instance(value, class)?))
            }
            _ => return Ok(None),
        }))
    }

    fn call_numpy(&mut self, name: &str, arguments: Arguments<'_>) -> Attempt<Option<Val>> {
        let one = || arguments.bind(name, ["a"], []).map(|([a], [])| a);
        Ok(Some(match name {
            "empty" | "zeros" | "ones" | "full" | "empty_like" | "zeros_like" | "ones_like"
            | "full_like" => self.create(name, arguments)?,
            "array" => {
                let ([items], [dtype]) = arguments.bind(name, ["object"], ["dtype"])?;
                self.array_of(items, dtype)?
            }
            "copy" => self.array_of(one()?, None)?,
            "asarray" => array(one()?)?.clone().into(),
            "arange" => self.arange(arguments)?,
            "shape" => shape(array(one()?)?),
            "dtype" => Val::Static(Object::DType(dtype_of(one()?)?)),
            "iinfo" | "finfo" => {
                let dtype = dtype_of(one()?)?;
                if dtype == DType::Bool || dtype.is_float() != (name == "finfo") {
                    return Err(Stop::raises(
                        "ValueError",
                        format!("`{name}` does not describe {dtype}"),
                    ));
                }
                Val::compound(Form::Limits, [Val::Static(Object::DType(dtype))])
            }
            "amin" | "amax" => self.reduce(&name[1..], one()?)?,
            _ if REDUCTIONS.contains(&name) => self.reduce(name, one()?)?,
            _ => return self.call_ufunc(name, arguments),
        }))
    }

    /// One of the [`REDUCTIONS`] of a one-dimensional array.
    pub fn reduce(&mut self, name: &str, operand: &Val) -> Attempt<Val> {
        let array = array(operand)?;
        if array.axes.len() > 1 {
            let message = format!("in a kernel, `{name}` takes an array of one dimension");
            return Err(Stop::unsupported(message, "loop over the rows"));
        } else if name == "sum" && array.dtype.is_float() {
            let message =
                "NumPy adds floats in an order of its own, which a kernel would not match";
            return Err(Stop::unsupported(message, "add them in a loop, or with Python's `sum`"));
        }
        self.call_prelude(&format!("numpy_{name}"), std::slice::from_ref(operand))
    }

    fn call_hint(&mut self, name: &str, arguments: Arguments<'_>) -> Attempt<Option<Val>> {
        let hint = match name {
            "likely" => Hint::Likely,
            "unlikely" => Hint::Unlikely,
            "unpredictable" => Hint::Unpredictable,
            _ => return Ok(None),
        };
        let ([condition], []) = arguments.bind(name, ["condition"], [])?;
        self.hints.insert(number(condition)?.value, hint);
        Ok(Some(condition.clone()))
    }
}

/// The functions of a whole array that are also its methods.
pub const REDUCTIONS: [&str; 7] = ["min", "max", "argmin", "argmax", "sum", "any", "all"];

fn is_instance(value: &Val, class: &Val) -> Attempt<bool> {
    if let Val::Compound(Form::Tuple, classes) = class {
        return classes
            .iter()
            .try_fold(false, |found, class| Ok(found | is_instance(value, class)?));
    }
    let refusal =
        || Stop::unsupported(format!("a kernel cannot test for {class}"), "test outside it");
    let (Val::Static(Object::Library(name)), false) = (class, value.is_tagged()) else {
        return Err(refusal());
    };
    let is_long = matches!(value, Val::Static(Object::Integer(_)));
    let ty = scalar_types(value).first().copied().or(is_long.then_some(ScalarType::Int));
    let kind = ty.filter(|ty| !ty.is_python()).map(|ty| ty.dtype().kind());
    Ok(match &**name {
        "numpy.ndarray" => matches!(value, Val::Array(_)),
        "builtins.tuple" => matches!(value, Val::Compound(Form::Tuple, _)),
        "builtins.int" => matches!(ty, Some(ScalarType::Int | ScalarType::Bool)),
        "builtins.float" => ty.is_some_and(|ty| ty.dtype() == DType::F64),
        "numpy.integer" => matches!(kind, Some('i' | 'u')),
        "numpy.floating" => kind == Some('f'),
        _ => ty == Some(named_type(name).ok_or_else(refusal)?),
    })
}
