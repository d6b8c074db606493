//! What becomes of values where paths merge.
//!
//! The values of a variable are first *joined* into a *template*: a value that has holes where
//! they differ. Each path then *supplies* what fills the holes. A constant takes the type of the
//! others if that holds it exactly. Nothing else is converted: other types are told by a tag.

use std::rc::Rc;

use cranelift_entity::packed_option::ReservedValue;
use smallvec::SmallVec;
use terna_ir::{Block, Op, Type, Value};

use super::Specializer;
use super::value::{Array, Axis, IntegerTypes, Mixed, Number, TAG, Union, Val};
use crate::{Object, Scalar, ScalarType};

/// What stands in a template for a value that differs from path to path.
pub fn hole() -> Value {
    Value::reserved_value()
}

fn common(a: Value, b: Value) -> Value {
    if a == b { a } else { hole() }
}

/// The template of any number of type `ty`.
pub fn any(ty: ScalarType) -> Val {
    Number::new(ty, hole()).into()
}

/// The template of any integer of these types.
fn any_of(types: IntegerTypes) -> Val {
    Val::Mixed(Mixed { types, tag: hole(), value: hole() })
}

/// The types that a number may have.
pub fn scalar_types(value: &Val) -> SmallVec<[ScalarType; 8]> {
    match value {
        Val::Number(number) => [number.ty].into_iter().collect(),
        Val::Mixed(mixed) => mixed.types.iter().collect(),
        _ => SmallVec::new(),
    }
}

impl Specializer<'_> {
    fn is_constant(&self, value: Value) -> bool {
        value != hole() && self.ir.function.as_constant(value).is_some()
    }

    /// Makes holes of all but the constants in `value`.
    pub fn forget_values(&self, value: &Val) -> Val {
        value.map(&mut |value, _| if self.is_constant(value) { value } else { hole() })
    }

    fn is_constant_number(&self, value: &Val) -> bool {
        match value {
            Val::Number(number) => self.is_constant(number.value),
            other => matches!(other, Val::Static(Object::Integer(_))),
        }
    }

    /// What `value` becomes where it merges with a `ty`, if it is a constant that this holds.
    pub fn adapt(&self, value: &Val, ty: ScalarType) -> Option<Scalar> {
        let constant = match value {
            _ if self.options.exact_merges => return None,
            Val::Number(number) if number.value != hole() => self.known_scalar(*number)?,
            Val::Static(Object::Integer(integer)) => Scalar::of_integer(*integer)?,
            _ => return None,
        };
        constant.exactly(ty).filter(|_| constant.ty().is_bool() == ty.is_bool())
    }

    /// The type of `other` that a constant `value` takes on merging with it.
    fn adapt_to(&self, value: &Val, other: &Val) -> Option<Scalar> {
        scalar_types(other).into_iter().rev().find_map(|ty| self.adapt(value, ty))
    }

    /// The template that covers all of `values`.
    pub fn join<'v>(&self, values: impl Iterator<Item = &'v Val> + Clone) -> Val {
        let mut others = values.clone();
        let first = others.next().expect("a path arrives");
        if others.all(|other| other == first) {
            return first.clone();
        }
        // Constants come last, so that each finds the types that it might take.
        let mut candidates: SmallVec<[&Val; 4]> = values.flat_map(Val::alternatives).collect();
        candidates.sort_by_key(|it| self.is_constant_number(it));
        let mut alternatives: Vec<Val> = Vec::new();
        for candidate in candidates {
            match self.home(&alternatives, candidate, |_, _| true) {
                Some((position, unified)) => alternatives[position] = unified,
                None => alternatives.push(candidate.clone()),
            }
        }
        if alternatives.len() == 1 {
            return alternatives.remove(0);
        }
        // An alternative comes from only some paths, so its values do not dominate the merge.
        let alternatives = alternatives.iter().map(|it| self.forget_values(it)).collect();
        Val::Union(Rc::new(Union { tag: hole(), alternatives }))
    }

    /// The alternative that `value` unifies with, preferring one of its own type, and the result.
    fn home(
        &self,
        alternatives: &[Val],
        value: &Val,
        accept: impl Fn(&Val, &Val) -> bool,
    ) -> Option<(usize, Val)> {
        let is_akin =
            |it: &Val| matches!(value, Val::Number(own) if scalar_types(it).contains(&own.ty));
        let all = || alternatives.iter().enumerate();
        all().filter(|(_, it)| is_akin(it)).chain(all()).find_map(|(position, alternative)| {
            let unified = self.unify(alternative, value)?;
            accept(alternative, &unified).then_some((position, unified))
        })
    }

    /// The position of the alternative of `template` that covers `value`, which is no union.
    pub fn position_in(&self, template: &Val, value: &Val) -> Option<usize> {
        let is_unchanged = |before: &Val, after: &Val| before == after;
        self.home(template.alternatives(), value, is_unchanged).map(|(position, _)| position)
    }

    /// Whether `value` can fill the holes of `template`.
    pub fn covers(&self, template: &Val, value: &Val) -> bool {
        // A union whose tag is no hole is one value, and not a choice of them.
        let is_open = !matches!(template, Val::Union(union) if union.tag != hole());
        let is_covered = |it| self.position_in(template, it).is_some();
        template == value || (is_open && value.alternatives().iter().all(is_covered))
    }

    /// The template that covers two values that are not unions, if it need not be one itself.
    pub fn unify(&self, a: &Val, b: &Val) -> Option<Val> {
        match (a, b) {
            _ if a == b => Some(a.clone()),
            (Val::Array(a), Val::Array(b)) => {
                let kind = |it: &Array| (it.dtype, it.is_writable, it.axes.len());
                let axes = a.axes.iter().zip(&b.axes).map(|(a, b)| Axis {
                    length: common(a.length, b.length),
                    stride: common(a.stride, b.stride),
                });
                let (root, data) = (common(a.root, b.root), common(a.data, b.data));
                (kind(a) == kind(b))
                    .then(|| Array { root, data, axes: axes.collect(), ..**a }.into())
            }
            (Val::Compound(form, a), Val::Compound(other, b)) => {
                let join = |(a, b): (&Val, &Val)| {
                    if self.covers(a, b) { a.clone() } else { self.join([a, b].into_iter()) }
                };
                (form == other && a.len() == b.len())
                    .then(|| Val::compound(*form, a.iter().zip(&**b).map(join)))
            }
            _ => self.unify_numbers(a, b),
        }
    }

    fn unify_numbers(&self, a: &Val, b: &Val) -> Option<Val> {
        let general = |value: &Val| value.map(&mut |_, _| hole());
        let (a_types, b_types) = (scalar_types(a), scalar_types(b));
        if matches!(b, Val::Number(b) if a_types.contains(&b.ty)) {
            return Some(general(a));
        }
        // Of two constants, the integer or the Python number gives way if it can.
        let strength = |types: &[ScalarType]| types.last().map(|&ty| (ty.is_float(), ty));
        let (strong, weak) = if strength(&a_types) < strength(&b_types) { (b, a) } else { (a, b) };
        for (kept, constant) in [(strong, weak), (weak, strong)] {
            if self.adapt_to(constant, kept).is_some() {
                return Some(general(kept));
            }
        }
        let set = |types: &[ScalarType]| {
            types.iter().map(|&ty| IntegerTypes::of(ty)).reduce(|a, b| Some(a?.union(b?)))?
        };
        Some(any_of(set(&a_types)?.union(set(&b_types)?)))
    }

    /// Fills the holes of `template` with new parameters of `block`.
    pub fn instantiate(&mut self, template: &Val, block: Block) -> Val {
        let function = &mut *self.ir.function;
        template.map(&mut |value, ty| {
            if value == hole() { function.add_param(block, ty) } else { value }
        })
    }

    /// Appends what `value` puts in each hole of `template`, which covers it.
    pub fn supply(&mut self, template: &Val, value: &Val, args: &mut Vec<Value>) {
        let value = self.conform(template, value);
        let value = self.fill(&value);
        let mut wanted = SmallVec::<[bool; 16]>::new();
        template.visit(&mut |it, _| wanted.push(it == hole()));
        let mut wanted = wanted.into_iter();
        value.visit(&mut |it, _| args.extend(wanted.next().filter(|&is_hole| is_hole).map(|_| it)));
    }

    /// The same value with just the structure of `template`.
    fn conform(&mut self, template: &Val, value: &Val) -> Val {
        match (template, value) {
            (_, Val::Union(union)) => {
                let (last, others) = union.alternatives.split_last().expect("it has several");
                let mut result = self.conform(template, last);
                for (position, alternative) in others.iter().enumerate() {
                    let holds = self.op_with(Op::Eq, union.tag, position as i64);
                    let conformed = self.conform(template, alternative);
                    result = self.blend(holds, &conformed, &result);
                }
                result
            }
            (Val::Union(union), _) => {
                let position = self.position_in(template, value).expect("the template covers it");
                let mut alternatives = union.alternatives.clone();
                alternatives[position] = self.conform(&alternatives[position], value);
                let tag = self.ir.int(TAG, position as i64);
                Val::Union(Rc::new(Union { tag, alternatives }))
            }
            (Val::Compound(form, templates), Val::Compound(_, parts)) => {
                let parts = templates.iter().zip(&**parts);
                Val::compound(*form, parts.map(|(template, part)| self.conform(template, part)))
            }
            (Val::Number(_) | Val::Mixed(_), Val::Number(_) | Val::Static(_)) => {
                let number = match value {
                    Val::Number(number) if scalar_types(template).contains(&number.ty) => *number,
                    _ => self.scalar(self.adapt_to(value, template).expect("it is a constant")),
                };
                let Val::Mixed(Mixed { types, .. }) = *template else { return number.into() };
                let value = self.resize(number.value, number.dtype().is_signed(), Type::I64);
                Val::Mixed(Mixed { types, tag: self.ir.int(TAG, number.ty.code().into()), value })
            }
            (&Val::Mixed(Mixed { types, .. }), &Val::Mixed(mixed)) => {
                Val::Mixed(Mixed { types, ..mixed })
            }
            _ => value.clone(),
        }
    }

    /// Selects between two values of one structure, in which a hole is of no account.
    fn blend(&mut self, condition: Value, then: &Val, otherwise: &Val) -> Val {
        let mut others = SmallVec::<[Value; 16]>::new();
        otherwise.visit(&mut |value, _| others.push(value));
        let mut others = others.into_iter();
        then.map(&mut |then, _| match others.next().expect("the structures are the same") {
            otherwise if then == hole() => otherwise,
            otherwise if otherwise == hole() => then,
            otherwise => self.select(condition, then, otherwise),
        })
    }

    /// `then if condition else otherwise`, without a branch.
    pub fn choose(&mut self, condition: Value, then: &Val, otherwise: &Val) -> Val {
        if let Some(holds) = self.known(condition) {
            return if holds != 0 { then } else { otherwise }.clone();
        }
        let template = self.join([then, otherwise].into_iter());
        let (then, otherwise) = (self.conform(&template, then), self.conform(&template, otherwise));
        let chosen = self.blend(condition, &then, &otherwise);
        self.fill(&chosen)
    }

    /// Puts zeros in the holes that are left, which belong to alternatives that do not hold.
    fn fill(&mut self, value: &Val) -> Val {
        value.map(&mut |value, ty| if value == hole() { self.ir.int(ty, 0) } else { value })
    }

    /// The tag of the first part of `value` that has one, and what `value` is for each tag.
    pub fn cases(&mut self, value: &Val) -> Option<(Value, Vec<(i64, Val)>)> {
        match value {
            Val::Union(union) => Some((union.tag, (0..).zip(union.alternatives.clone()).collect())),
            Val::Mixed(mixed) => {
                let cases = mixed.types.iter().map(|ty| {
                    let value = self.resize(mixed.value, true, ty.dtype().ir());
                    (ty.code().into(), Number::new(ty, value).into())
                });
                Some((mixed.tag, cases.collect()))
            }
            Val::Compound(form, parts) => {
                let position = parts.iter().position(Val::is_tagged)?;
                let (tag, cases) = self.cases(&parts[position])?;
                let cases = cases.into_iter().map(|(key, case)| {
                    let mut parts = parts.to_vec();
                    parts[position] = case;
                    (key, Val::compound(*form, parts))
                });
                Some((tag, cases.collect()))
            }
            _ => None,
        }
    }
}
