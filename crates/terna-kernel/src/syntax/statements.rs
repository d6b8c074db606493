//! Statements.

use ruff_python_ast::name::Name;
use ruff_python_ast::{self as ast, Expr, Operator, Stmt};
use ruff_text_size::{Ranged, TextRange};
use smallvec::SmallVec;

use super::code::{Action, Form, Label, Loop, Slot};
use super::writer::{OpenLoop, Writer};
use crate::{Error, Object, with_stack};

/// The variables that step once on each trip of a loop.
type Counters = SmallVec<[Slot; 2]>;

/// Python itself allows 20.
const DEEPEST_LOOPS: usize = 20;

impl Writer<'_> {
    pub fn function(&mut self, function: &ast::StmtFunctionDef) -> Result<(), Error> {
        let parameters = &function.parameters;
        if function.is_async {
            return Err(self.unsupported(&function.name, "`async`", "write a plain `def`"));
        }
        if let Some(rest) = parameters.vararg.as_ref().or(parameters.kwarg.as_ref()) {
            return Err(self.unsupported(&**rest, "`*` or `**` parameters", "name each parameter"));
        }
        for (position, parameter) in parameters.iter_non_variadic_params().enumerate() {
            let name = parameter.name();
            if self.local(&name.id, name.range)? != Slot(position as u32) {
                return Err(self.error(name, format!("the parameter `{name}` is repeated")));
            }
        }
        self.block(&function.body)?;
        let none = self.literal(Object::None);
        self.push(Action::Return, &[none], None, function.name.range);
        Ok(())
    }

    /// Writes `return value`.
    pub fn give(&mut self, value: &Expr) -> Result<(), Error> {
        let slot = self.value(value)?;
        self.push(Action::Return, &[slot], None, value.range());
        Ok(())
    }

    fn block(&mut self, statements: &[Stmt]) -> Result<(), Error> {
        with_stack(|| statements.iter().try_for_each(|statement| self.statement(statement)))
    }

    fn statement(&mut self, statement: &Stmt) -> Result<(), Error> {
        let span = statement.range();
        match statement {
            Stmt::Pass(_) => {}
            Stmt::Expr(statement) => drop(self.value(&statement.value)?),
            Stmt::Assign(statement) => self.assignment(&statement.targets, &statement.value)?,
            Stmt::AnnAssign(ast::StmtAnnAssign { target, value, .. }) => match (value, &**target) {
                (Some(value), _) => self.assignment(std::slice::from_ref(target), value)?,
                (None, Expr::Name(name)) => drop(self.local(&name.id, name.range)?),
                (None, _) => {}
            },
            Stmt::AugAssign(statement) => self.update(statement)?,
            Stmt::If(statement) => self.conditional(statement)?,
            Stmt::While(statement) => self.while_loop(statement)?,
            Stmt::For(statement) if !statement.is_async => self.for_loop(statement)?,
            Stmt::Break(_) | Stmt::Continue(_) => {
                let Some(open) = self.open_loops.last() else {
                    return Err(self.error(span, "invalid syntax: this is not inside a loop"));
                };
                let target =
                    if statement.is_break_stmt() { open.on_break } else { open.on_continue };
                self.jump(target, span);
            }
            Stmt::Return(ast::StmtReturn { value: Some(value), .. }) => self.give(value)?,
            Stmt::Return(_) => {
                let none = self.literal(Object::None);
                self.push(Action::Return, &[none], None, span);
            }
            Stmt::Raise(ast::StmtRaise { exc: Some(exception), cause: None, .. }) => {
                let exception = self.value(exception)?;
                self.push(Action::Raise, &[exception], None, span);
            }
            Stmt::Assert(statement) => self.assertion(statement)?,
            Stmt::Global(ast::StmtGlobal { names, .. })
            | Stmt::Nonlocal(ast::StmtNonlocal { names, .. }) => {
                self.outer_names.extend(names.iter().map(|name| name.id.clone()));
            }
            _ => {
                let (what, help) = refusal(statement);
                return Err(self.unsupported(span, what, help));
            }
        }
        Ok(())
    }

    fn assignment(&mut self, targets: &[Expr], value: &Expr) -> Result<(), Error> {
        match (targets, value) {
            // The items of `a, b = b, a` need no tuple.
            ([Expr::Tuple(targets)], Expr::Tuple(values)) if targets.len() == values.len() => {
                let mut slots = SmallVec::<[Slot; 4]>::new();
                for value in values {
                    let slot = self.value(value)?;
                    slots.push(self.keep(slot, value.range()));
                }
                targets.iter().zip(slots).try_for_each(|(target, slot)| self.assign(target, slot))
            }
            ([target], _) => self.value(value).and_then(|slot| self.assign(target, slot)),
            _ => {
                let slot = self.value(value)?;
                let slot = self.keep(slot, value.range());
                targets.iter().try_for_each(|target| {
                    let copy = self.compute(Action::Move, &[slot], target.range());
                    self.assign(target, copy)
                })
            }
        }
    }

    fn assign(&mut self, target: &Expr, value: Slot) -> Result<(), Error> {
        let span = target.range();
        match target {
            Expr::Name(name) => {
                let local = self.local(&name.id, span)?;
                self.hand_over(value, local, span);
            }
            Expr::Subscript(subscript) => {
                let object = self.value(&subscript.value)?;
                let value = self.compute(Action::Coerce, &[value, object], span);
                let mut operands = self.subscript(object, subscript)?;
                operands.insert(0, value);
                self.push(Action::Store, &operands, None, span);
            }
            Expr::Tuple(ast::ExprTuple { elts, .. }) | Expr::List(ast::ExprList { elts, .. })
                if !elts.is_empty() =>
            {
                let unpack = |position| Action::Unpack { position, count: elts.len() };
                let items: SmallVec<[Slot; 4]> =
                    (0..elts.len()).map(|at| self.compute(unpack(at), &[value], span)).collect();
                for (target, item) in elts.iter().zip(items) {
                    with_stack(|| self.assign(target, item))?;
                }
            }
            _ => return Err(self.bad_target(target)),
        }
        Ok(())
    }

    fn bad_target(&self, target: &Expr) -> Error {
        (self.error(target, "a kernel cannot assign to this"))
            .with_help("assign to variables and to elements of arrays, naming each")
    }

    fn update(&mut self, statement: &ast::StmtAugAssign) -> Result<(), Error> {
        let (span, action) = (statement.range, Action::Binary(statement.op));
        match &*statement.target {
            target @ Expr::Name(name) => {
                let operands = [self.value(target)?, self.value(&statement.value)?];
                let local = self.local(&name.id, name.range)?;
                self.push(action, &operands, Some(local), span);
            }
            Expr::Subscript(subscript) => {
                let object = self.value(&subscript.value)?;
                let mut operands = self.subscript(object, subscript)?;
                let old = self.compute(Action::Subscript, &operands, subscript.range);
                let operand = self.value(&statement.value)?;
                operands.insert(0, self.compute(action, &[old, operand], span));
                self.push(Action::Store, &operands, None, subscript.range);
            }
            target => return Err(self.bad_target(target)),
        }
        Ok(())
    }

    fn conditional(&mut self, statement: &ast::StmtIf) -> Result<(), Error> {
        let end = self.label();
        let others = statement.elif_else_clauses.iter();
        let others = others.map(|clause| (clause.test.as_ref(), &clause.body));
        for (test, body) in [(Some(&*statement.test), &statement.body)].into_iter().chain(others) {
            let Some(test) = test else {
                self.block(body)?;
                break;
            };
            let next = self.label();
            self.jump_if(test, false, next)?;
            self.block(body)?;
            self.jump(end, test.range());
            self.arrive(next, test.range());
        }
        self.arrive(end, statement.test.range());
        Ok(())
    }

    fn assertion(&mut self, statement: &ast::StmtAssert) -> Result<(), Error> {
        let (holds, span) = (self.label(), statement.range);
        self.jump_if(&statement.test, true, holds)?;
        let mut parts = vec![self.literal(Object::Library("builtins.AssertionError".into()))];
        if let Some(message) = &statement.msg {
            parts.push(self.value(message)?);
        }
        let exception = self.compute(Action::Build(Form::Exception), &parts, span);
        self.push(Action::Raise, &[exception], None, span);
        self.arrive(holds, span);
        Ok(())
    }

    fn while_loop(&mut self, statement: &ast::StmtWhile) -> Result<(), Error> {
        let span = TextRange::new(statement.start(), statement.test.end());
        self.repeat(span, None, &statement.orelse, |writer, done, next| {
            let start = writer.code.instructions.len();
            writer.jump_if(&statement.test, false, done)?;
            writer.block(&statement.body)?;
            writer.arrive(next, span);
            Ok(writer.counters(&statement.body, start, next))
        })
    }

    /// The variables that each trip of a `while` loop steps, and changes in no other way. The
    /// code for its `body` runs from the instruction `start` to the last.
    fn counters(&mut self, body: &[Stmt], start: usize, on_continue: Label) -> Counters {
        let steps = body.iter().filter_map(Stmt::as_aug_assign_stmt).filter(|step| {
            let size = step.value.as_number_literal_expr().and_then(|it| it.value.as_int());
            matches!(step.op, Operator::Add | Operator::Sub) && size.is_some_and(|size| *size != 0)
        });
        let names = steps.filter_map(|step| step.target.as_name_expr());
        let mut counters: Counters = names.take(4).map(|it| self.name(&it.id, it.range)).collect();
        let code = &self.code.instructions[start..];
        let may_skip =
            code.iter().any(|it| matches!(it.action, Action::Jump(to) if to == on_continue));
        let writes = |slot: Slot| code.iter().filter(|it| it.result == Some(slot)).count();
        counters.retain(|slot| !may_skip && writes(*slot) == 1);
        counters
    }

    fn for_loop(&mut self, statement: &ast::StmtFor) -> Result<(), Error> {
        let (span, source) =
            (TextRange::new(statement.start(), statement.iter.end()), statement.iter.range());
        let iterable = self.value(&statement.iter)?;
        let iterable = self.keep(iterable, source);
        let range = self.compute(Action::Count, &[iterable], source);
        let counter = self.compute(Action::Start, &[range], span);
        self.repeat(span, Some((iterable, range)), &statement.orelse, |writer, done, next| {
            let continues = writer.compute(Action::Continues, &[range, counter], span);
            writer.branch(continues, false, done, span);
            let item = writer.compute(Action::Item, &[iterable, range, counter], span);
            writer.assign(&statement.target, item)?;
            writer.block(&statement.body)?;
            writer.arrive(next, span);
            writer.push(Action::Advance, &[range, counter], Some(counter), span);
            let variable = statement.target.as_name_expr();
            Ok(variable.map(|name| writer.name(&name.id, name.range)).into_iter().collect())
        })
    }

    /// Writes a loop around `trip`, which is given the labels for running out and for `continue`,
    /// and gives the loop's counters.
    fn repeat(
        &mut self,
        span: TextRange,
        iteration: Option<(Slot, Slot)>,
        otherwise: &[Stmt],
        trip: impl FnOnce(&mut Self, Label, Label) -> Result<Counters, Error>,
    ) -> Result<(), Error> {
        if self.open_loops.len() == DEEPEST_LOOPS {
            return Err(
                self.error(span, format!("loops are nested more than {DEEPEST_LOOPS} deep"))
            );
        }
        let (head, on_continue, on_break) = (self.label(), self.label(), self.label());
        let done = self.label();
        let (index, start) = (self.code.loops.len(), self.code.instructions.len() + 1);
        let (body, written, read) = (start..start, Vec::new(), Vec::new());
        self.code.loops.push(Loop { head, body, iteration, walks_array: false, written, read });
        self.push(Action::Loop(index), &[], None, span);

        self.open_loops.push(OpenLoop { on_continue, on_break, indices: Vec::new() });
        let counters = trip(self, done, on_continue)?;
        self.jump(head, span);
        let mut indices = self.open_loops.pop().expect("a loop is open").indices;
        indices.sort_unstable();
        let closed = &mut self.code.loops[index];
        closed.body.end = self.code.instructions.len();
        closed.walks_array = counters.iter().any(|slot| indices.binary_search(slot).is_ok());
        if let Some(outer) = self.open_loops.last_mut() {
            outer.indices.append(&mut indices);
        }

        self.arrive(done, span);
        if let Some((iterable, _)) = iteration {
            self.push(Action::Finish, &[iterable], None, span);
        }
        self.block(otherwise)?;
        self.arrive(on_break, span);
        Ok(())
    }

    /// Writes `name := value`.
    pub fn bind(&mut self, name: &Name, value: Slot, span: TextRange) -> Result<(), Error> {
        let local = self.local(name, span)?;
        self.push(Action::Move, &[value], Some(local), span);
        Ok(())
    }
}

/// What a statement outside the subset is called, and what to write instead.
fn refusal(statement: &Stmt) -> (&'static str, &'static str) {
    match statement {
        Stmt::FunctionDef(_) => {
            ("a nested function", "define it outside the kernel, and pass it what it needs")
        }
        Stmt::ClassDef(_) => ("a class", "keep the fields in variables, tuples or arrays"),
        Stmt::Import(_) | Stmt::ImportFrom(_) => ("`import`", "import outside the function"),
        Stmt::Try(_) => ("`try`", "test for the condition with `if`, or catch around the call"),
        Stmt::With(_) => ("`with`", "put the `with` around the call"),
        Stmt::Match(_) => ("`match`", "write `if` and `elif`"),
        Stmt::Delete(_) => ("`del`", "leave it out: arrays are freed when they are no longer used"),
        Stmt::Raise(_) => ("this form of `raise`", "write `raise ValueError(\"message\")`"),
        _ => ("this statement", "do it outside the kernel"),
    }
}
