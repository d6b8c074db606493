//! What a kernel's free names mean, which only the program around it knows.

use std::sync::Arc;

use crate::{ArrayType, DType, Definition, Scalar};

/// The host's own number for a function, a namespace or an array.
///
/// Objects that are the same have the same number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ObjectId(pub usize);

/// A Python function.
#[derive(Debug)]
pub struct Callable {
    /// The scope in which its free names are looked up.
    pub id: ObjectId,
    /// Its code.
    pub definition: Definition,
    /// The default value of each of its [`parameters`](Definition::parameters) that has one.
    pub defaults: Vec<Option<Object>>,
}

impl PartialEq for Callable {
    fn eq(&self, other: &Callable) -> bool {
        self.id == other.id
    }
}

/// A value that is fixed when a kernel is compiled.
#[derive(Clone, Debug, PartialEq)]
pub enum Object {
    /// `None`
    None,
    /// A number.
    Scalar(Scalar),
    /// A Python `int` that may need more than 64 signed bits, such as `2**64 - 1`.
    Integer(i128),
    /// A string.
    Str(Arc<str>),
    /// A tuple.
    Tuple(Vec<Object>),
    /// An instance of `numpy.dtype`.
    DType(DType),
    /// A module, or a member of one, by its full name: `numpy`, `math.sqrt`, `builtins.len`.
    /// Terna gives it its usual meaning, or says that it is not supported.
    Library(Arc<str>),
    /// A class of exceptions that is not built in, by its name.
    Exception(ObjectId, Arc<str>),
    /// A module or a class whose attributes the host looks up.
    Namespace(ObjectId),
    /// An array, which is passed to each call after the arguments.
    Array(ObjectId, ArrayType),
    /// A function, which is inlined where it is called.
    Function(Arc<Callable>),
    /// Something that a kernel cannot use, described so as to follow "is": `a list`.
    Unsupported(String),
}

/// The program in which a kernel is defined.
pub trait Host {
    /// The value of the free `name` of the function `scope`, be it a closure variable, a global
    /// or a builtin, or the attribute `name` of the namespace `scope`. `None` if there is none.
    ///
    /// One compilation asks for each name once, and only if code that can run reads it.
    fn lookup(&mut self, scope: ObjectId, name: &str) -> Option<Object>;
}
