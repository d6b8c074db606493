//! Python values while compiling: all that is known of each, and the IR values for the rest.

use std::fmt;
use std::rc::Rc;

use smallvec::SmallVec;
use terna_ir::{Type, Value};

use crate::syntax::code::Form;
use crate::{DType, Object, ScalarType};

/// The IR type of the tags that tell a value's type at run time.
pub const TAG: Type = Type::I32;

/// A Python value.
#[derive(Clone, Debug, PartialEq)]
pub enum Val {
    /// The contents of a variable that has not been assigned.
    Unbound,
    /// Something that is wholly known, other than a scalar, a tuple or an array.
    Static(Object),
    Number(Number),
    Mixed(Mixed),
    Array(Rc<Array>),
    Compound(Form, Rc<[Val]>),
    Union(Rc<Union>),
}

/// A number of a known type.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Number {
    pub ty: ScalarType,
    pub value: Value,
}

/// An integer whose type depends on the path taken, held in 64 signed bits.
///
/// Most uses of an integer do not care for its type, and then the tag is dead code.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mixed {
    pub types: IntegerTypes,
    /// The type's [`code`](ScalarType::code).
    pub tag: Value,
    pub value: Value,
}

/// Any other value whose type depends on the path taken.
#[derive(Clone, Debug, PartialEq)]
pub struct Union {
    /// The position of the alternative that holds. The others hold nothing of meaning.
    pub tag: Value,
    /// Two or more, of which none is a union.
    pub alternatives: Vec<Val>,
}

/// An array, or a view of one.
#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    pub dtype: DType,
    pub is_writable: bool,
    /// The [`Root`](crate::Root) of its memory, as a word.
    pub root: Value,
    /// The address of its first element.
    pub data: Value,
    pub axes: Axes,
}

pub type Axes = SmallVec<[Axis; 3]>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Axis {
    pub length: Value,
    /// In bytes.
    pub stride: Value,
}

/// A set of the integer types whose values all fit 64 signed bits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct IntegerTypes(u16);

impl IntegerTypes {
    /// The types that integer arithmetic gives.
    pub const WIDE: IntegerTypes =
        IntegerTypes(1 << ScalarType::Int.code() | 1 << ScalarType::NumPy(DType::I64).code());

    /// The set of `ty` alone, if it is such a type.
    pub fn of(ty: ScalarType) -> Option<IntegerTypes> {
        (!ty.is_bool() && DType::I64.includes(ty.dtype())).then(|| IntegerTypes(1 << ty.code()))
    }

    pub fn union(self, other: IntegerTypes) -> IntegerTypes {
        IntegerTypes(self.0 | other.0)
    }

    pub fn has_python(self) -> bool {
        self.0 & 1 << ScalarType::Int.code() != 0
    }

    /// The types, from Python's to the widest of NumPy's.
    pub fn iter(self) -> impl DoubleEndedIterator<Item = ScalarType> {
        (0..16).filter(move |code| self.0 & 1 << code != 0).map(ScalarType::from_code)
    }
}

impl Number {
    pub fn new(ty: ScalarType, value: Value) -> Number {
        Number { ty, value }
    }

    pub fn dtype(self) -> DType {
        self.ty.dtype()
    }
}

impl From<Number> for Val {
    fn from(number: Number) -> Val {
        Val::Number(number)
    }
}

impl From<Array> for Val {
    fn from(array: Array) -> Val {
        Val::Array(Rc::new(array))
    }
}

impl Val {
    pub const NONE: Val = Val::Static(Object::None);

    /// A Python int.
    pub fn int(value: Value) -> Val {
        Number::new(ScalarType::Int, value).into()
    }

    /// A Python bool.
    pub fn bool(value: Value) -> Val {
        Number::new(ScalarType::Bool, value).into()
    }

    pub fn compound(form: Form, parts: impl IntoIterator<Item = Val>) -> Val {
        Val::Compound(form, parts.into_iter().collect())
    }

    pub fn is_none(&self) -> bool {
        matches!(self, Val::Static(Object::None))
    }

    /// The items of a tuple or a list.
    pub fn items(&self) -> Option<&[Val]> {
        if let Val::Compound(Form::Tuple | Form::List, items) = self { Some(items) } else { None }
    }

    /// The alternatives of a union, or else the value itself.
    pub fn alternatives(&self) -> &[Val] {
        if let Val::Union(union) = self { &union.alternatives } else { std::slice::from_ref(self) }
    }

    /// Whether any part of the value has a type that is only known at run time.
    pub fn is_tagged(&self) -> bool {
        match self {
            Val::Mixed(_) | Val::Union(_) => true,
            Val::Compound(_, parts) => parts.iter().any(Val::is_tagged),
            _ => false,
        }
    }

    /// Shows `visit` each IR value in it, with its type.
    pub fn visit(&self, visit: &mut impl FnMut(Value, Type)) {
        self.map(&mut |value, ty| {
            visit(value, ty);
            value
        });
    }

    /// Replaces each IR value in it, in the order that [`Shape`](crate::Shape) describes.
    pub fn map(&self, replace: &mut impl FnMut(Value, Type) -> Value) -> Val {
        match self {
            Val::Unbound | Val::Static(_) => self.clone(),
            Val::Number(it) => Number::new(it.ty, replace(it.value, it.dtype().ir())).into(),
            Val::Mixed(it) => Val::Mixed(Mixed {
                types: it.types,
                tag: replace(it.tag, TAG),
                value: replace(it.value, Type::I64),
            }),
            Val::Array(it) => {
                let (root, data) = (replace(it.root, Type::I64), replace(it.data, Type::PTR));
                let axes = it.axes.iter().map(|axis| Axis {
                    length: replace(axis.length, Type::I64),
                    stride: replace(axis.stride, Type::I64),
                });
                Array { root, data, axes: axes.collect(), ..**it }.into()
            }
            Val::Compound(form, parts) => {
                Val::compound(*form, parts.iter().map(|it| it.map(replace)))
            }
            Val::Union(it) => Val::Union(Rc::new(Union {
                tag: replace(it.tag, TAG),
                alternatives: it.alternatives.iter().map(|it| it.map(replace)).collect(),
            })),
        }
    }

    /// Adds the roots of the arrays in it to `roots`.
    pub fn gather_roots(&self, roots: &mut Vec<Value>) {
        match self {
            Val::Array(array) => roots.push(array.root),
            Val::Compound(_, parts) => parts.iter().for_each(|part| part.gather_roots(roots)),
            Val::Union(it) => it.alternatives.iter().for_each(|it| it.gather_roots(roots)),
            _ => {}
        }
    }

    /// How many values it is made of, counted no further than a little past `limit`.
    pub fn size(&self, limit: usize) -> usize {
        let parts = match self {
            Val::Compound(_, parts) => parts,
            Val::Union(union) => &union.alternatives[..],
            _ => return 1,
        };
        parts
            .iter()
            .fold(1, |size, part| size + limit.checked_sub(size).map_or(0, |it| part.size(it)))
    }
}

impl fmt::Display for Val {
    /// Says what kind of value it is, for a message.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = match self {
            Val::Number(Number { ty: ScalarType::Int, .. }) | Val::Static(Object::Integer(_)) => {
                "an int"
            }
            Val::Number(number) => return write!(f, "a {}", number.ty),
            Val::Mixed(_) => "an integer",
            Val::Array(_) => "an array",
            Val::Unbound | Val::Union(_) => "a value",
            Val::Static(object) => match object {
                Object::None => "None",
                Object::Str(_) => "a string",
                Object::DType(_) => "a dtype",
                Object::Library(name) => {
                    return write!(f, "`{}`", name.trim_start_matches("builtins."));
                }
                Object::Exception(_, name) => return write!(f, "`{name}`"),
                Object::Function(_) => "a function",
                Object::Unsupported(what) => what,
                _ => "a module",
            },
            Val::Compound(form, _) => match form {
                Form::Tuple => "a tuple",
                Form::List => "a list",
                Form::Slice => "a slice",
                Form::Range => "a range",
                Form::Enumerate | Form::Zip { .. } | Form::Reversed => "an iterator",
                Form::Text => "a string",
                Form::Exception => "an exception",
                Form::Limits => "the limits of a type",
                Form::Method(_) => "a method",
            },
        };
        f.write_str(text)
    }
}
