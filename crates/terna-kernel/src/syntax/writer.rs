//! Builds register code: slots, labels and instructions.

use ruff_python_ast::name::Name;
use ruff_text_size::{Ranged, TextRange};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::code::{Action, Code, Instruction, Label, Role, Slot};
use super::{Text, liveness};
use crate::{Error, Object};

/// A loop whose body is being written.
pub struct OpenLoop {
    pub on_continue: Label,
    pub on_break: Label,
    /// The variables that the body's subscripts are made of.
    pub indices: Vec<Slot>,
}

pub struct Writer<'a> {
    pub text: &'a Text,
    pub code: Code,
    pub open_loops: Vec<OpenLoop>,
    /// The names that are declared `global` or `nonlocal`.
    pub outer_names: Vec<Name>,
    /// Whether an expression may assign to a variable.
    has_walrus: bool,
    /// The variables that may be read before they are assigned.
    unsure: FxHashSet<Name>,
    names: FxHashMap<Name, Slot>,
}

impl Writer<'_> {
    /// The code that `body` writes for the source at `span`. It binds `parameters` names first.
    pub fn write(
        text: &Text,
        span: TextRange,
        parameters: usize,
        body: impl Fn(&mut Writer<'_>) -> Result<(), Error>,
    ) -> Result<Code, Error> {
        let has_walrus = text.read(span).contains(":=");
        let write = |unsure| {
            let (code, names) = (Code::default(), FxHashMap::default());
            let (open_loops, outer_names) = (Vec::new(), Vec::new());
            let mut writer =
                Writer { text, code, open_loops, outer_names, has_walrus, unsure, names };
            body(&mut writer)?;
            liveness::analyse(&mut writer.code);
            Ok(writer.code)
        };
        let code = write(FxHashSet::default())?;
        let unbound = code.live_on_entry.iter().filter(|slot| slot.0 as usize >= parameters);
        let unsure = FxHashSet::from_iter(unbound.filter_map(|&slot| match code.role(slot) {
            Role::Local(name) => Some(name.clone()),
            _ => None,
        }));
        if unsure.is_empty() { Ok(code) } else { write(unsure) }
    }

    pub fn error(&self, at: impl Ranged, message: impl Into<String>) -> Error {
        Error::new(message, self.text.place(at.range()))
    }

    /// The error for a construct outside the subset.
    pub fn unsupported(&self, at: impl Ranged, what: &str, help: &str) -> Error {
        self.error(at, format!("a kernel cannot use {what}")).with_help(help)
    }

    fn slot(&mut self, role: Role) -> Slot {
        self.code.slots.push(role);
        Slot(self.code.slots.len() as u32 - 1)
    }

    pub fn temporary(&mut self) -> Slot {
        self.slot(Role::Temporary)
    }

    pub fn literal(&mut self, value: Object) -> Slot {
        self.slot(Role::Literal(value))
    }

    /// The slot of a name, which is free until the function binds it somewhere.
    pub fn name(&mut self, name: &Name, span: TextRange) -> Slot {
        if let Some(&slot) = self.names.get(name) {
            return slot;
        }
        let slot = self.slot(Role::Free(name.clone(), span));
        self.names.insert(name.clone(), slot);
        slot
    }

    /// Reads a name. Its slot will do, unless the moment at which it is read matters.
    pub fn read(&mut self, name: &Name, span: TextRange) -> Slot {
        let slot = self.name(name, span);
        if self.has_walrus || self.unsure.contains(name) { self.keep(slot, span) } else { slot }
    }

    /// The slot of a name that is being bound.
    pub fn local(&mut self, name: &Name, span: TextRange) -> Result<Slot, Error> {
        if self.outer_names.contains(name) {
            let message = format!("a kernel cannot assign to the outer variable `{name}`");
            return Err((self.error(span, message))
                .with_help("return the new value, or store it in an array"));
        }
        let slot = self.name(name, span);
        self.code.slots[slot.0 as usize] = Role::Local(name.clone());
        Ok(slot)
    }

    pub fn label(&mut self) -> Label {
        self.code.live.push(Vec::new());
        Label(self.code.live.len() as u32 - 1)
    }

    pub fn push(&mut self, action: Action, operands: &[Slot], result: Option<Slot>, at: TextRange) {
        let (operands, dying) = (operands.into(), SmallVec::new());
        self.code.instructions.push(Instruction { action, operands, result, dying, span: at });
    }

    /// Appends an instruction whose result goes to a new temporary.
    pub fn compute(&mut self, action: Action, operands: &[Slot], span: TextRange) -> Slot {
        let result = self.temporary();
        self.push(action, operands, Some(result), span);
        result
    }

    /// Copies `value` to `target`, where nothing else will read a temporary `value`.
    pub fn hand_over(&mut self, value: Slot, target: Slot, span: TextRange) {
        let is_temporary = matches!(self.code.role(value), Role::Temporary);
        match self.code.instructions.last_mut() {
            Some(last) if is_temporary && last.result == Some(value) => last.result = Some(target),
            _ => self.push(Action::Move, &[value], Some(target), span),
        }
    }

    /// A slot that keeps the present contents of `value`, whatever is assigned later.
    pub fn keep(&mut self, value: Slot, span: TextRange) -> Slot {
        match self.code.role(value) {
            Role::Temporary | Role::Literal(_) => value,
            Role::Local(_) | Role::Free(..) => self.compute(Action::Move, &[value], span),
        }
    }

    pub fn jump(&mut self, target: Label, span: TextRange) {
        self.push(Action::Jump(target), &[], None, span);
    }

    pub fn branch(&mut self, condition: Slot, when: bool, target: Label, span: TextRange) {
        self.push(Action::Branch { when, target }, &[condition], None, span);
    }

    /// Places `label` here.
    pub fn arrive(&mut self, label: Label, span: TextRange) {
        self.push(Action::Label(label), &[], None, span);
    }
}
