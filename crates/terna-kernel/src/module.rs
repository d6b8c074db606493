//! A Python file that is read and never run.
//!
//! Its imports, functions and constants are followed from top to bottom. A name that anything
//! else may bind has no value that a kernel can use.

use std::sync::Arc;

use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{self as ast, CmpOp, Expr, Stmt};
use rustc_hash::FxHashMap;

use crate::specialize::evaluate;
use crate::syntax::{self, Text};
use crate::{
    Callable, Definition, Error, Host, Object, ObjectId, Place, Scalar, Source, with_stack,
};

const UNKNOWN: &str = "not known without running the file";
/// The decorators that leave a function's meaning as it is.
const COMPILERS: [&str; 4] =
    ["terna.jit", "numba.jit", "numba.njit", "numba.extending.register_jitable"];
const BUILTINS: &str = "abs all any bin bool bytes callable chr complex dict divmod enumerate \
    filter float format getattr hasattr hash hex id input int isinstance iter len list map max min \
    next object open ord pow print range repr reversed round set slice sorted str sum tuple type zip";
const MATH: &str = "acos acosh asin asinh atan atan2 atanh cbrt ceil comb copysign cos cosh \
    degrees dist e erf erfc exp exp2 expm1 fabs factorial floor fmod frexp fsum gamma gcd hypot inf \
    isclose isfinite isinf isnan isqrt lcm ldexp lgamma log log10 log1p log2 modf nan nextafter perm \
    pi pow prod radians remainder sin sinh sqrt tan tanh tau trunc ulp";

/// The top-level names of a file, and the [`Host`] of the kernels in it.
#[derive(Clone, Debug, Default)]
pub struct Module {
    bindings: FxHashMap<String, Object>,
    /// The functions in the order of the file, each with whether a compiler decorates it.
    functions: Vec<(String, bool)>,
    /// Whether `import *` may have replaced any builtin.
    has_star_import: bool,
    /// The functions whose decorators say `fastmath=True`.
    fastmath: Vec<ObjectId>,
    /// How many objects have been given a number.
    objects: usize,
}

impl Module {
    /// Parses a file. Only bad syntax is an error.
    pub fn parse(source: Source) -> Result<Module, Error> {
        Module::read(Arc::new(source))
    }

    pub(crate) fn read(source: Arc<Source>) -> Result<Module, Error> {
        syntax::parse(Place { span: 0..source.text.len(), source }, |statements, text| {
            let mut module = Module::default();
            let mut globals = Vec::new();
            for statement in statements {
                let mut names = BoundNames::default();
                names.visit_stmt(statement);
                module.statement(statement, &names.bound, text);
                // A function that assigns to a global may be called from here on.
                globals.append(&mut names.global);
                globals.iter().for_each(|name| module.forget(name));
            }
            Ok(module)
        })
    }

    /// The names of the file's functions, in order.
    pub fn functions(&self) -> impl Iterator<Item = &str> {
        self.functions.iter().map(|(name, _)| name.as_str())
    }

    /// The name of the function that is meant when none is named: the only one, or the only one
    /// that is decorated to be compiled.
    pub fn main_function(&self) -> Option<&str> {
        let mut decorated = self.functions.iter().filter(|(_, is_decorated)| *is_decorated);
        match (&self.functions[..], decorated.next(), decorated.next()) {
            ([(name, _)], ..) | (_, Some((name, _)), None) => Some(name),
            _ => None,
        }
    }

    /// Whether the decorator of one of the file's functions says `fastmath=True`.
    pub fn has_fastmath(&self, function: &Callable) -> bool {
        self.fastmath.contains(&function.id)
    }

    /// What `name` means at the end of the file.
    pub fn get(&self, name: &str) -> Option<Object> {
        let is_builtin = BUILTINS.split_whitespace().any(|it| it == name)
            || name.ends_with("Error")
            || matches!(name, "Exception" | "StopIteration" | "KeyboardInterrupt");
        self.bindings.get(name).cloned().or_else(|| match self.has_star_import {
            true => Some(Object::Unsupported("a name that `import *` may have bound".into())),
            false => is_builtin.then(|| Object::Library(format!("builtins.{name}").into())),
        })
    }

    fn bind(&mut self, name: &str, object: Object) {
        self.bindings.insert(name.into(), object);
    }

    /// Notes that something unknown has bound `name`, or for `*` any name but an import's.
    fn forget(&mut self, name: &str) {
        if name != "*" {
            return self.bind(name, Object::Unsupported(UNKNOWN.into()));
        }
        self.has_star_import = true;
        self.bindings.retain(|_, object| matches!(object, Object::Library(_)));
    }

    fn new_id(&mut self) -> ObjectId {
        self.objects += 1;
        ObjectId(self.objects)
    }

    fn statement(&mut self, statement: &Stmt, bound: &[&str], text: &Text) {
        match statement {
            Stmt::FunctionDef(function) => self.function(function, text),
            Stmt::Import(import) => {
                for ast::Alias { name, asname, .. } in &import.names {
                    let package = name.split('.').next().unwrap_or_default();
                    let (alias, path) = asname.as_ref().map_or((package, package), |it| (it, name));
                    self.bind(alias, Object::Library(path.into()));
                }
            }
            Stmt::ImportFrom(import) => self.import_from(import),
            Stmt::If(block) if is_main_guard(block) => {}
            Stmt::ClassDef(class) if self.is_exception(class, text) => {
                let id = self.new_id();
                self.bind(&class.name, Object::Exception(id, class.name.as_str().into()));
            }
            Stmt::AnnAssign(ast::StmtAnnAssign { value: None, .. }) => {}
            _ => {
                let assignment = match statement {
                    Stmt::Assign(it) => Some((&it.targets[..], &*it.value)),
                    Stmt::AnnAssign(it) => {
                        Some(std::slice::from_ref(&*it.target)).zip(it.value.as_deref())
                    }
                    _ => None,
                };
                let assignment =
                    assignment.map(|(targets, value)| (targets, self.value(value, text)));
                bound.iter().for_each(|name| self.forget(name));
                if let Some((targets, value)) = assignment {
                    targets.iter().for_each(|target| self.assign(target, &value));
                }
            }
        }
    }

    fn import_from(&mut self, import: &ast::StmtImportFrom) {
        let module = import.module.as_ref().map_or("", |name| name.as_str());
        let module = format!("{}{module}", ".".repeat(import.level as usize));
        let library = |name: &str| Object::Library(format!("{module}.{name}").into());
        for ast::Alias { name, asname, .. } in &import.names {
            match (name.as_str(), module.as_str()) {
                ("*", "math") => MATH.split_whitespace().for_each(|it| self.bind(it, library(it))),
                ("*", _) => self.forget("*"),
                _ => self.bind(asname.as_ref().unwrap_or(name), library(name)),
            }
        }
    }

    fn assign(&mut self, target: &Expr, value: &Object) {
        match (target, value) {
            (Expr::Name(name), _) => self.bind(&name.id, value.clone()),
            (Expr::Tuple(targets), Object::Tuple(items)) if targets.len() == items.len() => {
                targets.iter().zip(items).for_each(|(target, item)| self.assign(target, item));
            }
            _ => {}
        }
    }

    /// The value of an expression, with the names that are bound so far.
    fn value(&mut self, expression: &Expr, text: &Text) -> Object {
        let definition = Definition::of_expression(expression, text);
        let callable = Callable { id: self.new_id(), definition, defaults: Vec::new() };
        let what = if expression.is_list_expr() {
            "a list, which may change; make it a tuple"
        } else {
            UNKNOWN
        };
        evaluate(&callable, self).unwrap_or_else(|| Object::Unsupported(what.into()))
    }

    fn function(&mut self, function: &ast::StmtFunctionDef, text: &Text) {
        let is_harmless = function.decorator_list.iter().all(|decorator| {
            let callee =
                decorator.expression.as_call_expr().map_or(&decorator.expression, |it| &it.func);
            matches!(self.value(callee, text), Object::Library(name) if COMPILERS.contains(&&*name))
        });
        let object = if is_harmless {
            let parameters = function.parameters.iter_non_variadic_params();
            let defaults =
                parameters.map(|it| it.default().map(|it| self.value(it, text))).collect();
            let definition = Definition::of_function(function, text);
            let (id, calls) = (
                self.new_id(),
                function.decorator_list.iter().filter_map(|it| it.expression.as_call_expr()),
            );
            for option in calls.filter_map(|call| call.arguments.find_keyword("fastmath")) {
                if self.value(&option.value, text) == Object::Scalar(Scalar::bool(true)) {
                    self.fastmath.push(id);
                }
            }
            Object::Function(Arc::new(Callable { id, definition, defaults }))
        } else {
            Object::Unsupported("a function that its decorator may have changed".into())
        };
        if self.bindings.contains_key(function.name.as_str()) {
            self.functions.retain(|(name, _)| name != function.name.as_str());
        }
        self.functions
            .push((function.name.to_string(), is_harmless && !function.decorator_list.is_empty()));
        self.bind(&function.name, object);
    }

    /// Whether a class is an exception with no behaviour of its own.
    fn is_exception(&mut self, class: &ast::StmtClassDef, text: &Text) -> bool {
        let is_plain = class.body.iter().all(|it| it.is_pass_stmt() || it.is_expr_stmt());
        let [base] = class.bases() else { return false };
        is_plain
            && class.decorator_list.is_empty()
            && match self.value(base, text) {
                Object::Library(name) => name.ends_with("Error") || name.ends_with("Exception"),
                base => matches!(base, Object::Exception(..)),
            }
    }
}

impl Host for Module {
    fn lookup(&mut self, _: ObjectId, name: &str) -> Option<Object> {
        self.get(name)
    }
}

/// Whether this is `if __name__ == "__main__":`, which importing the file does not run.
fn is_main_guard(block: &ast::StmtIf) -> bool {
    let Expr::Compare(test) = &*block.test else { return false };
    let (Expr::Name(name), [CmpOp::Eq], [Expr::StringLiteral(main)]) =
        (&*test.left, &*test.ops, &*test.comparators)
    else {
        return false;
    };
    name.id == "__name__" && main.value == *"__main__" && block.elif_else_clauses.is_empty()
}

/// The names that a top-level statement may bind.
#[derive(Default)]
struct BoundNames<'a> {
    /// Those that it binds as it runs.
    bound: Vec<&'a str>,
    /// Those that a function in it declares `global` and assigns to.
    global: Vec<&'a str>,
    declared: Vec<&'a str>,
}

impl<'a> Visitor<'a> for BoundNames<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        let name = match statement {
            Stmt::FunctionDef(function) => &function.name,
            Stmt::ClassDef(class) => &class.name,
            Stmt::Global(it) => return self.declared.extend(it.names.iter().map(|it| it.as_str())),
            _ => return with_stack(|| visitor::walk_stmt(self, statement)),
        };
        let mut inner = BoundNames::default();
        with_stack(|| visitor::walk_stmt(&mut inner, statement));
        inner.declared.retain(|name| inner.bound.contains(name));
        self.global.extend(inner.global.into_iter().chain(inner.declared));
        self.bound.push(name);
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        match expression {
            Expr::Name(name) if !name.ctx.is_load() => self.bound.push(&name.id),
            _ => with_stack(|| visitor::walk_expr(self, expression)),
        }
    }

    fn visit_comprehension(&mut self, _: &'a ast::Comprehension) {}

    fn visit_alias(&mut self, alias: &'a ast::Alias) {
        self.bound.extend(alias.asname.as_ref().unwrap_or(&alias.name).split('.').next());
    }
}
