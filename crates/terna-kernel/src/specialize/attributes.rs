//! Attributes and methods.

use ruff_python_ast::name::Name;
use terna_ir::Op;

use super::Specializer;
use super::allocate::shape;
use super::calls::Arguments;
use super::convert::number;
use super::library::{REDUCTIONS, dtype_of};
use super::stop::{Attempt, Stop};
use super::value::{Array, Number, Val};
use crate::syntax::code::Form;
use crate::syntax::integer;
use crate::{DType, Layout, Object, Scalar, ScalarType};

const ARRAY_METHODS: [&str; 6] = ["astype", "copy", "fill", "flatten", "ravel", "reshape"];

/// The method `name` of `receiver`, if it is one of `names`.
fn method(receiver: &Val, name: &str, names: &[&'static str]) -> Option<Val> {
    let name = names.iter().find(|it| **it == name)?;
    Some(Val::compound(Form::Method(name), [receiver.clone()]))
}

fn dtype_attribute(dtype: DType, name: &str) -> Option<Object> {
    Some(match name {
        "type" => Object::Library(format!("numpy.{dtype}").into()),
        "name" => Object::Str(dtype.name().into()),
        "kind" => Object::Str(dtype.kind().to_string().into()),
        "itemsize" => integer(dtype.size() as i128),
        _ => return None,
    })
}

/// An attribute of `np.iinfo(dtype)` or `np.finfo(dtype)`.
fn limit(dtype: DType, name: &str) -> Option<Object> {
    let float = |single: f32, double: f64| {
        let bits = if dtype == DType::F32 { single.to_bits().into() } else { double.to_bits() };
        Object::Scalar(Scalar::from_bits(ScalarType::NumPy(dtype), bits))
    };
    Some(match (name, dtype.is_float()) {
        ("dtype", _) => Object::DType(dtype),
        ("bits", _) => integer(dtype.ir().bits().into()),
        ("min", false) => integer(*dtype.integers().start()),
        ("max", false) => integer(*dtype.integers().end()),
        ("min", true) => float(f32::MIN, f64::MIN),
        ("max", true) => float(f32::MAX, f64::MAX),
        ("eps", true) => float(f32::EPSILON, f64::EPSILON),
        ("tiny" | "smallest_normal", true) => float(f32::MIN_POSITIVE, f64::MIN_POSITIVE),
        ("smallest_subnormal", true) => float(f32::from_bits(1), f64::from_bits(1)),
        _ => return None,
    })
}

impl Specializer<'_> {
    /// `object.name`
    pub fn attribute(&mut self, object: &Val, name: &Name) -> Attempt<Val> {
        let mut import = |object: Option<Object>| object.map(|it| self.import(&it)).transpose();
        let value = match object {
            Val::Static(Object::Library(path)) => {
                import(Some(Object::Library(format!("{path}.{name}").into())))?
            }
            Val::Static(Object::DType(dtype)) => import(dtype_attribute(*dtype, name))?,
            Val::Compound(Form::Limits, parts) => import(limit(dtype_of(&parts[0])?, name))?,
            Val::Static(Object::Namespace(id)) => Some(self.free(*id, name)?),
            Val::Static(Object::None) => {
                return Err(Stop::raises(
                    "AttributeError",
                    format!("None has no attribute `{name}`"),
                ));
            }
            Val::Array(array) if name == "flat" => Some(self.ravel(array)?),
            Val::Array(array) => (self.array_attribute(array, name))
                .or_else(|| method(object, name, &ARRAY_METHODS))
                .or_else(|| method(object, name, &REDUCTIONS)),
            Val::Number(number) => match number.ty {
                ScalarType::NumPy(dtype) if name == "dtype" => {
                    Some(Val::Static(Object::DType(dtype)))
                }
                ScalarType::NumPy(dtype) if matches!(dtype.kind(), 'i' | 'u') => {
                    method(object, name, &["item", "astype", "bit_count"])
                }
                ScalarType::NumPy(_) => method(object, name, &["item", "astype"]),
                ScalarType::Int => method(object, name, &["bit_length", "bit_count"]),
                _ => None,
            },
            _ => None,
        };
        value.ok_or_else(|| {
            let help = match object {
                Val::Array(_) => "do that before the call, or write it as a loop",
                Val::Compound(Form::List, _) => {
                    "make an array that is large enough, and return a slice of it"
                }
                _ => "pass the value in as an argument",
            };
            Stop::unsupported(format!("a kernel cannot use `.{name}` of {object}"), help)
        })
    }

    fn array_attribute(&mut self, array: &Array, name: &str) -> Option<Val> {
        Some(match name {
            "shape" => shape(array),
            "ndim" => Val::int(self.int(array.axes.len() as i64)),
            "itemsize" => Val::int(self.int(array.dtype.size() as i64)),
            "dtype" => Val::Static(Object::DType(array.dtype)),
            "T" => Array { axes: array.axes.iter().rev().copied().collect(), ..*array }.into(),
            "size" => Val::int(self.size(array)),
            _ => return None,
        })
    }

    pub fn call_method(
        &mut self,
        receiver: &Val,
        name: &str,
        arguments: Arguments<'_>,
    ) -> Attempt<Val> {
        if let ("reshape", Val::Array(array)) = (name, receiver) {
            return match arguments.unnamed(name)? {
                [shape] if let Some(lengths) = shape.items() => self.reshape(array, lengths),
                lengths => self.reshape(array, lengths),
            };
        }
        if let "astype" | "fill" = name {
            let ([argument], []) =
                arguments.bind(name, [if name == "fill" { "value" } else { "dtype" }], [])?;
            return match (name, receiver) {
                ("astype", Val::Array(_)) => {
                    dtype_of(argument).and_then(|_| self.array_of(receiver, Some(argument)))
                }
                ("astype", _) => {
                    self.cast(receiver, ScalarType::NumPy(dtype_of(argument)?)).map(Val::from)
                }
                _ => {
                    let all = Val::compound(Form::Slice, [Val::NONE, Val::NONE, Val::NONE]);
                    self.store(receiver, &[all], argument).map(|()| Val::NONE)
                }
            };
        }
        arguments.bind(name, [], [])?;
        match (name, receiver) {
            ("copy", Val::Array(array)) => self.copy(array, array.dtype, Layout::C).map(Val::from),
            ("ravel", Val::Array(array)) => self.ravel(array),
            ("flatten", Val::Array(array)) => {
                self.copy(array, array.dtype, Layout::C).and_then(|copy| self.ravel(&copy))
            }
            ("bit_length", Val::Number(it)) => Ok(Val::int(self.bit_length(it.value))),
            ("bit_count", Val::Number(_)) => {
                let magnitude = number(&self.absolute(receiver)?)?.value;
                Ok(Val::int(self.op(Op::CountOnes, &[magnitude])))
            }
            ("item", &Val::Number(it @ Number { ty, .. })) => {
                let python = match ty.dtype().kind() {
                    'b' => ScalarType::Bool,
                    'f' => ScalarType::Float,
                    _ => ScalarType::Int,
                };
                Ok(self.convert(it, python).into())
            }
            _ => self.reduce(name, receiver),
        }
    }
}
