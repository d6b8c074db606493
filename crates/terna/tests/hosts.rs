//! A host of the user's own can get an error, but never a panic or wrong code.

use std::sync::Arc;

use terna::Diagnostic;
use terna::kernel::{
    self, Argument, ArgumentType, ArrayType, Callable, Host, Kernel, Object, ObjectId, Options,
    Source,
};

struct Globals(Vec<(&'static str, Object)>);

impl Host for Globals {
    fn lookup(&mut self, _: ObjectId, name: &str) -> Option<Object> {
        self.0.iter().find(|(own, _)| *own == name).map(|(_, object)| object.clone())
    }
}

fn callable(id: usize, text: &str) -> Callable {
    let definition = kernel::parse(Source::new(text, "f.py")).unwrap();
    Callable { id: ObjectId(id), definition, defaults: Vec::new() }
}

fn compile(text: &str, globals: Vec<(&'static str, Object)>) -> Result<Kernel, Diagnostic> {
    Kernel::compile(&callable(0, text), &[], &mut Globals(globals), &Options::default())
}

/// The global `XS`, whose type is what `adjust` makes of that of a slice of `f32`.
fn xs(adjust: impl FnOnce(ArrayType) -> ArrayType) -> (&'static str, Object) {
    let ArgumentType::Array(ty) = Argument::from(&[0_f32][..]).ty() else { panic!("no array") };
    ("XS", Object::Array(ObjectId(9), adjust(ty)))
}

#[test]
fn a_short_global_array_is_taken_at_its_own_length_only() {
    let kernel = compile("def f(): return XS[2]", vec![xs(|ty| ty.as_global(3))]).unwrap();
    let weights = [1_f32, 2.0, 3.0];
    assert_eq!(kernel.call(&mut [weights[..].into()]).unwrap().get(), Some(3));
    assert_eq!(kernel.call(&mut [weights[..2].into()]).unwrap_err().class.to_string(), "TypeError");
}

#[test]
fn a_global_array_of_no_dimensions_is_refused() {
    let text = "def f():\n for x in XS: pass";
    let error = compile(text, vec![xs(|ty| ArrayType { ndim: 0, ..ty })]).unwrap_err();
    assert_eq!(error.message(), "an array has 0 dimensions");
}

#[test]
fn functions_of_two_files_may_have_one_id() {
    // Their loops are at the same position, and keep their variables in different registers.
    let body = "\n total = 0\n for x in xs: total += x\n return total";
    let function = |heading| Object::Function(Arc::new(callable(1, &format!("{heading}{body}"))));
    let globals =
        vec![xs(|ty| ty), ("a", function("def a(xs):")), ("b", function("def b(_, xs):"))];
    let kernel = compile("def f(): return a(XS) + b(0, XS)", globals).unwrap();
    assert_eq!(kernel.call(&mut [[1_f32, 2.0][..].into()]).unwrap().get(), Some(6));
}
