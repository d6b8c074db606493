//! Runs register code on types, and emits the IR for each instruction on each path.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};
use terna_ir::{Block, Origin};

use super::Specializer;
use super::calls::Arguments;
use super::paths::{Path, Paths};
use super::stop::{Attempt, Refusal, Stop};
use super::value::{Number, Val};
use crate::interface::Piece;
use crate::syntax::code::{Action, Code, Form, Instruction, Label, Role, Slot};
use crate::{Callable, ExceptionClass, Object, with_stack};

/// The most instructions that are run for one kernel, with its callees and its versions.
const MOST_STEPS: usize = 1_000_000;
/// The most values that one tuple may be made of.
const LARGEST_VALUE: usize = 1024;

type Vals = SmallVec<[Val; 4]>;

/// One call of a function.
pub struct Activation<'c> {
    pub callable: &'c Callable,
    pub code: &'c Code,
    /// The origin of its first instruction. The prelude has none: its code belongs to the caller.
    pub first_origin: Option<Origin>,
    /// The paths that have jumped to a label that is still ahead, and how many each label has.
    pending: Vec<(Label, Path)>,
    waiting: Vec<u32>,
    pub returns: Vec<(Block, Val)>,
}

/// How far an activation had got, so that what it did since can be taken back.
#[derive(Clone, Copy)]
pub struct Checkpoint {
    pending: usize,
    returns: usize,
}

impl<'c> Activation<'c> {
    pub fn new(callable: &'c Callable, code: &'c Code, first_origin: Option<Origin>) -> Self {
        let (pending, waiting, returns) = (Vec::new(), vec![0; code.live.len()], Vec::new());
        Activation { callable, code, first_origin, pending, waiting, returns }
    }

    fn send(&mut self, label: Label, path: Path) {
        self.waiting[label.0 as usize] += 1;
        self.pending.push((label, path));
    }

    /// The paths that have jumped to `label`, in the order in which they did.
    pub fn receive(&mut self, label: Label) -> Paths {
        let count = std::mem::take(&mut self.waiting[label.0 as usize]) as usize;
        let Some(skipped) = count.checked_sub(1) else { return Paths::new() };
        let positions = (0..self.pending.len()).rev().filter(|&at| self.pending[at].0 == label);
        let first = positions.into_iter().nth(skipped).expect("they were counted");
        self.pending.extract_if(first.., |it| it.0 == label).map(|it| it.1).collect()
    }

    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint { pending: self.pending.len(), returns: self.returns.len() }
    }

    /// Drops the jumps and the returns since `checkpoint`, whose code is then unreachable.
    pub fn roll_back(&mut self, checkpoint: Checkpoint) {
        for (label, _) in self.pending.drain(checkpoint.pending..) {
            self.waiting[label.0 as usize] -= 1;
        }
        self.returns.truncate(checkpoint.returns);
    }
}

impl Specializer<'_> {
    /// Gives the code that is emitted next the origin of the instruction at `position`.
    pub fn locate(&mut self, activation: &Activation<'_>, position: usize) {
        if let Some(first) = activation.first_origin {
            self.ir.origin = Origin(first.0 + position as u32);
        }
    }

    /// Runs the instructions of `range` from `paths`. The last of them leaves no path behind.
    pub fn run(
        &mut self,
        activation: &mut Activation<'_>,
        range: Range<usize>,
        mut paths: Paths,
    ) -> Attempt<()> {
        let (code, mut position) = (activation.code, range.start);

        while position < range.end {
            let mut next = position + 1;
            self.locate(activation, position);
            match code.instructions[position].action {
                Action::Label(label) => {
                    let mut arrivals = activation.receive(label);
                    arrivals.append(&mut paths);
                    paths = self.regroup(arrivals);
                }
                Action::Loop(index) => {
                    next = code.loops[index].body.end;
                    if !paths.is_empty() {
                        let entries = std::mem::take(&mut paths);
                        let result = with_stack(|| self.run_loop(activation, index, entries));
                        result.map_err(|stop| placed(stop, activation, position))?;
                    }
                }
                _ => paths = self.step(activation, position, paths)?,
            }
            position = next;
        }
        Ok(())
    }

    /// Runs one instruction on every path. A path is split where the types of operands matter.
    fn step(
        &mut self,
        activation: &mut Activation<'_>,
        position: usize,
        mut todo: Paths,
    ) -> Attempt<Paths> {
        let instruction = &activation.code.instructions[position];
        let mut done = Paths::new();
        todo.reverse();
        while let Some(path) = todo.pop() {
            self.steps += 1;
            if self.steps > MOST_STEPS {
                let help = "split it into several kernels, or give each variable one type";
                let stop = Stop::unsupported("the kernel is too large once it is expanded", help);
                return Err(placed(stop, activation, position));
            }
            let operands = || instruction.operands.iter().copied();
            if let Some(slot) = operands().find(|&slot| must_split(instruction, path.get(slot))) {
                todo.extend(self.split(&path, slot).into_iter().rev());
                continue;
            }
            let length = self.ir.function[path.block].insts.len();
            self.ir.block = path.block;
            let (refusal, path) = match self.perform(activation, instruction, path, &mut done) {
                Ok(()) => {
                    self.succeed(activation, position);
                    continue;
                }
                Err((Stop::Diverged, _)) => continue,
                Err((Stop::Refused(refusal), path)) => (refusal, path),
                Err((failure, _)) => return Err(failure),
            };
            self.ir.function[path.block].insts.truncate(length);
            self.ir.block = path.block;
            self.locate(activation, position);
            match operands().find(|&slot| path.get(slot).is_tagged()) {
                Some(slot) => todo.extend(self.split(&path, slot).into_iter().rev()),
                None => self.refuse(activation, position, *refusal)?,
            }
        }
        for path in &mut done {
            instruction.dying.iter().for_each(|&slot| path.forget(slot));
        }
        Ok(self.regroup(done))
    }

    fn succeed(&mut self, activation: &Activation<'_>, position: usize) {
        if let Some(first) = activation.first_origin {
            self.has_succeeded[first.0 as usize + position] = true;
        }
    }

    /// Ends the path with the exception that Python would raise, or else fails.
    fn refuse(
        &mut self,
        activation: &Activation<'_>,
        position: usize,
        refusal: Refusal,
    ) -> Attempt<()> {
        let Some(class) = refusal.raises.filter(|_| activation.first_origin.is_some()) else {
            return Err(placed(Stop::Refused(refusal.into()), activation, position));
        };
        let message = vec![Piece::Text(refusal.message.clone().into())];
        self.raise(ExceptionClass::Builtin(class), message, &[]);
        let error = refusal.at(activation.callable.definition.place_of(position));
        self.suspects.push((self.ir.origin, error));
        Ok(())
    }

    /// Runs one instruction on one path, and adds what comes of it to `done`. A path on which it
    /// is refused is handed back.
    fn perform(
        &mut self,
        activation: &mut Activation<'_>,
        instruction: &Instruction,
        mut path: Path,
        done: &mut Paths,
    ) -> Result<(), (Stop, Path)> {
        let outer_roots = self.live_roots.len();
        if self.loop_depth > 0 && matches!(instruction.action, Action::Call(_) | Action::Store) {
            path.registers.iter().for_each(|(_, value)| value.gather_roots(&mut self.live_roots));
        }
        let outcomes = self.outcomes(activation, instruction, &mut path);
        self.live_roots.truncate(outer_roots);
        let mut outcomes = match outcomes {
            Ok(outcomes) => outcomes,
            Err(stop) => return Err((stop, path)),
        };
        let mut finish = |mut path: Path, (block, value)| {
            path.block = block;
            instruction.result.into_iter().zip([value]).for_each(|(slot, it)| path.set(slot, it));
            done.push(path);
        };
        if let Some(last) = outcomes.pop() {
            outcomes.into_iter().for_each(|outcome| finish(path.clone(), outcome));
            finish(path, last);
        }
        Ok(())
    }

    /// The blocks from which the next instruction is reached, each with this one's result.
    fn outcomes(
        &mut self,
        activation: &mut Activation<'_>,
        instruction: &Instruction,
        path: &mut Path,
    ) -> Attempt<SmallVec<[(Block, Val); 1]>> {
        let code = activation.code;
        let read = |&slot: &Slot| self.read(activation, path, slot);
        let operands: Vals = instruction.operands.iter().map(read).collect::<Attempt<_>>()?;
        let value = match (&instruction.action, &operands[..]) {
            (Action::Jump(target), _) => {
                let registers = std::mem::take(&mut path.registers);
                activation.send(*target, Path { block: path.block, registers });
                return Ok(smallvec![]);
            }
            (&Action::Branch { when, target }, [condition]) => {
                let (taken, passed) = self.branch(condition, when)?;
                // What `a and b` gives when it stops at a boolean is a constant, like any other.
                let slot = instruction.operands[0];
                if let Some(block) = taken {
                    let mut jumped = path.offshoot(block, code.live_at(target));
                    if let (Val::Number(number), Role::Temporary) =
                        (jumped.get(slot), code.role(slot))
                        && number.ty.is_bool()
                    {
                        let constant = Number::new(number.ty, self.bool(when));
                        jumped.set(slot, constant.into());
                    }
                    activation.send(target, jumped);
                }
                return Ok(passed.map(|block| (block, Val::NONE)).into_iter().collect());
            }
            (Action::Return, [value]) => {
                if self.callers.len() == 1 {
                    super::shape_of(value)?;
                }
                activation.returns.push((self.ir.block, value.clone()));
                return Ok(smallvec![]);
            }
            (Action::Raise, [exception]) => return self.throw(exception).map(|()| smallvec![]),
            (Action::Call(keywords), [Val::Static(Object::Function(callee)), values @ ..]) => {
                return self.inline(callee, Arguments { values, keywords }).map(SmallVec::from);
            }
            (action, operands) => self.evaluate(action, operands)?,
        };
        if instruction.result.is_some_and(|slot| matches!(code.role(slot), Role::Local(_))) {
            check_storable(&value)?;
        }
        Ok(smallvec![(self.ir.block, value)])
    }

    /// The blocks for when the truth of `condition` is `when` and for when it is not, where
    /// each can happen.
    fn branch(&mut self, condition: &Val, when: bool) -> Attempt<(Option<Block>, Option<Block>)> {
        let hint = if let Val::Number(it) = condition { self.hints.get(&it.value) } else { None };
        let hint = hint.copied().unwrap_or_default();
        let truth = self.truth(condition)?;
        let [holds, fails] = match self.known(truth) {
            Some(0) => [None, Some(self.ir.block)],
            Some(_) => [Some(self.ir.block), None],
            None => self.fork(truth, hint).map(Some),
        };
        Ok(if when { (holds, fails) } else { (fails, holds) })
    }

    fn read(&mut self, activation: &Activation<'_>, path: &Path, slot: Slot) -> Attempt<Val> {
        match (activation.code.role(slot), path.get(slot)) {
            (Role::Literal(object), _) => self.import(object),
            (Role::Free(name, span), _) => {
                let (callable, is_prelude) =
                    (activation.callable, activation.first_origin.is_none());
                let value = if is_prelude {
                    self.import(&super::prelude(name))
                } else {
                    self.free(callable.id, name)
                };
                value.map_err(|stop| stop.at(|| callable.definition.place(*span)))
            }
            (Role::Local(name), Val::Unbound) => Err(Stop::raises(
                "UnboundLocalError",
                format!(
                    "cannot access local variable '{name}' where it is not associated with a value"
                ),
            )),
            (_, value) => Ok(value.clone()),
        }
    }

    /// The result of an action that has just one.
    fn evaluate(&mut self, action: &Action, operands: &[Val]) -> Attempt<Val> {
        match (action, operands) {
            (Action::Move, [value]) => Ok(value.clone()),
            (Action::Unary(op), [operand]) => self.unary(*op, operand),
            (Action::Binary(op), [a, b]) => self.binary(*op, a, b),
            (Action::Compare(op), [a, b]) => self.compare(*op, a, b).map(Val::from),
            (Action::Attribute(name), [object]) => self.attribute(object, name),
            (Action::Subscript, [object, indices @ ..]) => self.subscript(object, indices),
            (Action::Coerce, [value, object]) => Ok(self.coerce(value, object)),
            (Action::Store, [value, object, indices @ ..]) => {
                self.store(object, indices, value).map(|()| Val::NONE)
            }
            (Action::Call(keywords), [callee, values @ ..]) => {
                self.call(callee, Arguments { values, keywords })
            }
            (Action::Build(form), parts) => build(*form, parts.iter().cloned()),
            (&Action::Unpack { position, count }, [sequence]) => {
                self.unpack(sequence, position, count)
            }
            (Action::Count, [iterable]) => self.count(iterable),
            (Action::Finish, [iterable]) => self.finish(iterable).map(|()| Val::NONE),
            (Action::Start | Action::Continues | Action::Item | Action::Advance, _) => {
                self.iterate(action, operands)
            }
            _ => unreachable!("{action:?} was written with the wrong operands"),
        }
    }
}

/// A compound value, unless it is too large.
pub fn build(form: Form, parts: impl IntoIterator<Item = Val>) -> Attempt<Val> {
    let value = Val::compound(form, parts);
    if value.size(LARGEST_VALUE) > LARGEST_VALUE {
        let message = format!("this is made of more than {LARGEST_VALUE} values");
        return Err(Stop::unsupported(message, "keep them in an array"));
    }
    Ok(value)
}

/// Makes a refusal an error at the instruction, unless that is the prelude's.
fn placed(stop: Stop, activation: &Activation<'_>, position: usize) -> Stop {
    match activation.first_origin {
        Some(_) => stop.at(|| activation.callable.definition.place_of(position)),
        None => stop,
    }
}

/// Whether `instruction` must know which alternative of its operand holds.
fn must_split(instruction: &Instruction, operand: &Val) -> bool {
    let Val::Union(union) = operand else { return false };
    let only_passes_it_on = matches!(
        instruction.action,
        Action::Move | Action::Return | Action::Build(Form::Tuple | Form::List)
    );
    !only_passes_it_on || union.alternatives.contains(&Val::Unbound)
}

/// Refuses an iterator outside a `for` statement, where it could be used twice.
pub fn check_storable(value: &Val) -> Attempt<()> {
    match value {
        Val::Compound(Form::Enumerate | Form::Zip { .. } | Form::Reversed, _) => {
            Err(Stop::unsupported(
                "a kernel can use an iterator only to loop over it",
                "write it in the `for` statement",
            ))
        }
        _ => Ok(()),
    }
}
