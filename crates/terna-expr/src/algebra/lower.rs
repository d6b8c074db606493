//! Writes values and conditions as nodes, with as few operations as it can find.

use smallvec::SmallVec;

use super::group::Sum;
use super::spelling::{Hinted, Hints};
use super::{Algebra, Cond, Form, Id, Linear, Value};
use crate::text::negation;
use crate::types::INT32;
use crate::{Elem, Graph, Node, Op, Type};

/// The working memory of lowering, kept from one use to the next.
#[derive(Default)]
pub(crate) struct Lowering {
    notes: Vec<Note>,
    epoch: u32,
    /// The sums of the result, among which parts are shared.
    pub(super) sums: Vec<Sum>,
    /// The sums written so far: where their parts are in `parts`, and what they came to.
    pub(super) groups: Vec<(usize, usize, Part)>,
    pub(super) parts: Vec<Part>,
    /// The number of atoms that all uses so far have visited.
    pub work: usize,
}

#[derive(Clone, Copy)]
struct Note {
    epoch: u32,
    uses: u32,
    hints: Hints,
    /// For a condition, itself and its negation. For an atom, the first is `scale*atom + shift`.
    nodes: [Option<Node>; 2],
    scale: i64,
    shift: i64,
}

/// `factor*node`, which stands for `term*atom` unless the atom is [`Id::ZERO`].
#[derive(Clone, Copy)]
pub(super) struct Part {
    pub node: Node,
    pub factor: i64,
    pub atom: Id,
    pub term: i64,
}

pub(super) type Parts = SmallVec<[Part; 8]>;

/// How a term is to be written: as a multiple of `scale*atom + shift`.
#[derive(Clone, Copy)]
struct Plan {
    atom: Id,
    factor: i64,
    scale: i64,
    shift: i64,
    written: Option<Node>,
}

fn has_sign(plans: &[Plan], sign: i64) -> bool {
    plans.iter().any(|plan| plan.factor.signum() == sign)
}

pub(super) struct Writer<'a> {
    pub algebra: &'a Algebra,
    pub graph: &'a mut Graph,
    pub memory: &'a mut Lowering,
    /// Whether some constant did not fit its type.
    failed: bool,
}

impl Hinted for Writer<'_> {
    fn algebra(&self) -> &Algebra {
        self.algebra
    }

    #[inline]
    fn hints(&self, id: Id) -> &Hints {
        &self.memory.notes[id.index()].hints
    }
}

impl Lowering {
    /// A node of type `ty` for the value or condition, unless a constant does not fit its type.
    pub fn lower(
        &mut self,
        algebra: &Algebra,
        graph: &mut Graph,
        root: Result<Value, Cond>,
        ty: Type,
    ) -> Option<Node> {
        let blank =
            Note { epoch: 0, uses: 0, hints: Hints::RIGID, nodes: [None; 2], scale: 1, shift: 0 };
        if self.epoch == u32::MAX {
            (self.epoch, self.notes) = (0, Vec::new());
        }
        if self.notes.len() < algebra.entries.len() {
            self.notes.resize(algebra.entries.len(), blank);
        }
        self.epoch += 1;
        self.sums.clear();
        self.groups.clear();
        self.parts.clear();
        algebra.overflowed.set(false);
        let mut writer = Writer { algebra, graph, memory: self, failed: false };
        writer.survey(root.map_or_else(|cond| cond.id, |value| value.base));
        let node = match root {
            Ok(value) => writer.value(value, ty),
            Err(cond) => writer.wide_cond(cond, ty.lanes),
        };
        (!writer.failed && !algebra.overflowed()).then_some(node)
    }
}

impl Writer<'_> {
    /// Counts uses, lists the sums and works out the hints of everything below `id`.
    #[inline(always)]
    fn survey(&mut self, id: Id) {
        // A constant or a leaf is written as it is, and needs no note.
        if id == Id::ZERO || matches!(self.algebra[id].form, Form::Leaf(..)) {
            return;
        }
        let note = &mut self.memory.notes[id.index()];
        if note.epoch == self.memory.epoch {
            note.uses += 1;
        } else {
            (note.epoch, note.uses, note.nodes) = (self.memory.epoch, 1, [None; 2]);
            self.survey_new(id);
        }
    }

    fn survey_new(&mut self, id: Id) {
        let algebra = self.algebra;
        self.memory.work += 1;
        if let Form::Sum = algebra[id].form {
            let terms = algebra.terms(id);
            terms.iter().for_each(|term| self.survey(term.atom));
            self.memory.work += terms.len();
            self.memory.sums.push(Sum::new(id, terms));
            return;
        }
        algebra[id].form.for_each_operand(|operand| {
            self.survey(operand.map_or_else(|cond| cond.id, |value| value.base))
        });
        self.memory.notes[id.index()].hints = self.derive_hints(algebra[id].form);
    }

    pub fn constant(&mut self, value: i64, ty: Type) -> Node {
        if let (INT32, Ok(value)) = (ty, value.try_into()) {
            return self.graph.int32(value);
        }
        self.failed |= ty.elem.lane_of(value.into()).is_none();
        self.graph.constant(ty, value as u64)
    }

    pub fn apply(&mut self, op: Op, a: Node, b: Node) -> Node {
        let ty = self.graph.ty(a);
        if let Some(bits) = self.graph.as_constant(b) {
            // Constants too large for the algebra are left to the rules, to fold or overflow.
            self.failed |= self.graph.as_constant(a).is_some();
            // One that is subtracted would read back as its negation, added.
            if op == Op::Sub
                && let Some(negated) = negation(ty, bits)
            {
                let negated = self.graph.constant(ty, negated);
                return self.graph.intern(Op::Add, ty, &[a, negated]);
            }
        }
        self.graph.intern(op, ty, &[a, b])
    }

    fn broadcast(&mut self, node: Node, lanes: u16) -> Node {
        let ty = self.graph.ty(node);
        match self.graph.as_constant(node) {
            _ if ty.lanes == lanes => node,
            Some(bits) => self.graph.constant(ty.with_lanes(lanes), bits),
            None => self.graph.intern(Op::Broadcast, ty.with_lanes(lanes), &[node]),
        }
    }

    #[inline(always)]
    fn value(&mut self, value: Value, ty: Type) -> Node {
        if value.is_constant() { self.constant(value.offset, ty) } else { self.varying(value, ty) }
    }

    fn varying(&mut self, value: Value, ty: Type) -> Node {
        match self.algebra[value.base].form {
            Form::Leaf(node, _) if value == Value::of(value.base) => self.broadcast(node, ty.lanes),
            Form::Leaf(node, _) if !ty.is_vector() => {
                self.finish(node, value.scale, value.offset, ty)
            }
            _ if ty.is_vector() || self.algebra.len(value) > 1 => {
                self.sum(&self.algebra.linear(value), ty)
            }
            _ => {
                let mut plans = [self.plan(value.base, value.scale, ty)];
                let rest = self.place_constant(&mut plans, value.offset.into(), false);
                let node = self.write(plans[0], ty);
                self.finish(node, plans[0].factor, rest, ty)
            }
        }
    }

    fn sum(&mut self, sum: &Linear, ty: Type) -> Node {
        let mut parts = Parts::new();
        let rest = self.parts(&mut parts, sum, ty, false);
        self.total(&mut parts, rest, ty)
    }

    /// Lists the parts of a sum, and gives the constant that none of them absorbed.
    #[inline(always)]
    fn parts(&mut self, parts: &mut Parts, sum: &Linear, ty: Type, is_compared: bool) -> i64 {
        if ty.is_vector() {
            self.vector_parts(parts, sum, ty, is_compared)
        } else {
            self.write_terms(parts, sum, ty, is_compared)
        }
    }

    fn vector_parts(
        &mut self,
        parts: &mut Parts,
        sum: &Linear,
        ty: Type,
        is_compared: bool,
    ) -> i64 {
        let algebra = self.algebra;
        let is_steps = |atom: Id| matches!(algebra[atom].form, Form::Steps(..));
        let is_vector = |atom: Id| algebra[atom].lanes > 1 && !is_steps(atom);
        if sum.terms.iter().all(|term| is_vector(term.atom)) {
            return self.write_terms(parts, sum, ty, is_compared);
        }
        // What is the same in every lane is computed once, and is the base of any ramp.
        let (vectors, rest) = sum.split(|term| is_vector(term.atom));
        let (ramps, mut uniform) = rest.split(|term| is_steps(term.atom));
        let left_over = self.write_terms(parts, &vectors, ty, false);
        uniform.offset += i128::from(left_over);
        let stands_apart = is_compared && parts.is_empty() && !uniform.terms.is_empty();
        let (opposite, mut uniform) = if stands_apart {
            uniform.split(|term| (term.factor > 0) != (ramps.terms[0].factor > 0))
        } else {
            (Linear::default(), uniform)
        };
        let mut push = |node, factor| parts.push(Part { node, factor, atom: Id::ZERO, term: 0 });
        let side = if stands_apart { ramps.terms[0].factor.signum() } else { 1 };
        if !opposite.terms.is_empty() {
            let scalar = self.sum(&algebra.scaled(&opposite, -side), ty.lane());
            push(self.broadcast(scalar, ty.lanes), -side);
        }
        for term in &ramps.terms {
            let Form::Steps(step, _) = algebra[term.atom].form else { continue };
            let base = self.sum(&algebra.scaled(&std::mem::take(&mut uniform), side), ty.lane());
            let step = self.value(algebra.affine(step, term.factor * side, 0), ty.lane());
            push(self.graph.intern(Op::Ramp, ty, &[base, step]), side);
        }
        if ramps.terms.is_empty() {
            let mut scalars = Parts::new();
            let rest = self.write_terms(&mut scalars, &uniform, ty.lane(), false);
            let subtracts = !vectors.terms.is_empty() && scalars.iter().all(|part| part.factor < 0);
            let sign = if subtracts { -1 } else { 1 };
            scalars
                .iter_mut()
                .for_each(|part| (part.factor, part.term) = (part.factor * sign, part.term * sign));
            let scalar = self.total(&mut scalars, rest * sign, ty.lane());
            push(self.broadcast(scalar, ty.lanes), sign);
        }
        0
    }

    #[inline(always)]
    fn plan(&self, atom: Id, factor: i64, ty: Type) -> Plan {
        let note = &self.memory.notes[atom.index()];
        if let Form::Leaf(node, _) = self.algebra[atom].form {
            return Plan { atom, factor, scale: 1, shift: 0, written: Some(node) };
        }
        if let Some(node) =
            note.nodes[0].filter(|&node| self.graph.ty(node) == ty && factor % note.scale == 0)
        {
            return Plan {
                atom,
                factor: factor / note.scale,
                scale: note.scale,
                shift: note.shift,
                written: Some(node),
            };
        }
        let sign = if note.hints.sign == 0 { factor.signum() } else { note.hints.sign };
        let (scale, factor) = if note.hints.scalable && note.uses == 1 && factor.abs() > 1 {
            (factor, 1)
        } else {
            (sign, factor * sign)
        };
        let shift = self.algebra.product_of(note.hints.shifts(scale)[0].remainder, scale);
        Plan { atom, factor, scale, shift, written: None }
    }

    /// Adds `amount` to the planned term, if that is free.
    fn absorb(&self, plan: &mut Plan, amount: i64) -> bool {
        if plan.written.is_some() || amount % plan.factor != 0 {
            return false;
        }
        let (hints, shift) = (self.hints(plan.atom), plan.shift + amount / plan.factor);
        let listed = || {
            shift % plan.scale == 0
                && hints.shifts(plan.scale).iter().any(|shifts| shifts.contains(shift / plan.scale))
        };
        let is_free = hints.absorbs_all(plan.scale) || listed();
        if is_free {
            plan.shift = shift;
        }
        is_free
    }

    /// Lets a term absorb what is left of the constant where that saves an operation, and gives
    /// what remains.
    #[inline(always)]
    fn place_constant(&self, plans: &mut [Plan], offset: i128, is_compared: bool) -> i64 {
        let shifts = plans.iter().map(|plan| i128::from(plan.factor) * i128::from(plan.shift));
        let rest = self.algebra.small(shifts.fold(offset, i128::saturating_sub));
        if rest == 0 {
            return 0;
        }
        // `<` takes a constant of 1, and a side that has no term takes any.
        let has_room = if is_compared {
            !has_sign(plans, 1) || !has_sign(plans, -1) || rest == 1
        } else {
            // A lone quotient is negated for free, by its divisor.
            let is_quotient = |plan: Plan| matches!(self.algebra[plan.atom].form, Form::Div(..));
            plans.iter().all(|plan| plan.factor == -1)
                && !matches!(*plans, [only] if is_quotient(only))
        };
        if has_room {
            return rest;
        }
        let mut leaves = |left: i64| plans.iter_mut().any(|plan| self.absorb(plan, rest - left));
        (0..1 + i64::from(is_compared)).find(|&left| leaves(left)).unwrap_or(rest)
    }

    #[inline(always)]
    fn write(&mut self, plan: Plan, ty: Type) -> Node {
        plan.written.unwrap_or_else(|| self.atom(plan, ty))
    }

    fn write_terms(&mut self, parts: &mut Parts, sum: &Linear, ty: Type, is_compared: bool) -> i64 {
        let mut plans = SmallVec::<[Plan; 8]>::new();
        for term in &sum.terms {
            plans.push(self.plan(term.atom, term.factor, ty));
        }
        if is_compared
            && plans.len() > 1
            && !has_sign(&plans, -1)
            && let Some(plan) = plans
                .iter_mut()
                .rev()
                .find(|plan| plan.written.is_none() && self.hints(plan.atom).sign == 0)
        {
            let opposite = self.plan(plan.atom, -plan.factor * plan.scale, ty);
            *plan = Plan { factor: -opposite.factor, ..opposite };
        }
        let mut rest = self.place_constant(&mut plans, sum.offset, is_compared);
        for (plan, term) in plans.iter().zip(&sum.terms) {
            let mut plan = *plan;
            // An earlier term may have written this atom in passing.
            if plan.written.is_none() && self.memory.notes[plan.atom.index()].nodes[0].is_some() {
                let current = self.plan(plan.atom, term.factor, ty);
                if current.written.is_some() {
                    let moved = i128::from(plan.factor) * i128::from(plan.shift)
                        - i128::from(current.factor) * i128::from(current.shift);
                    (rest, plan) = (self.algebra.small(i128::from(rest) + moved), current);
                }
            }
            let node = self.write(plan, ty);
            parts.push(Part { node, factor: plan.factor, atom: plan.atom, term: term.factor });
        }
        rest
    }

    fn atom(&mut self, Plan { atom, scale, shift, .. }: Plan, ty: Type) -> Node {
        let algebra = self.algebra;
        let whole = Value { base: atom, scale, offset: shift };
        let arm = |arm| algebra.affine(arm, scale, shift);
        let mut binary = |op, a: Value, b: Value| {
            let (a, b) = (self.value(a, ty), self.value(b, ty));
            self.apply(op, a, b)
        };
        let node = match algebra[atom].form {
            Form::Min(a, b) => binary(if scale > 0 { Op::Min } else { Op::Max }, arm(a), arm(b)),
            Form::Div(_, divisor) => {
                binary(Op::Div, algebra.numerator(whole).unwrap_or(whole), Value::constant(divisor))
            }
            Form::Mod(a, divisor) => binary(Op::Mod, a, Value::constant(divisor)),
            Form::Quotient(a, b) => binary(Op::Div, a, b),
            Form::Remainder(a, b) => binary(Op::Mod, a, b),
            Form::Product(a, b) => {
                let (of_a, of_b) = (self.factor_shape(a), self.factor_shape(b));
                let takes_scale =
                    if scale.abs() > 1 { of_a.scalable } else { !of_a.negative && !of_a.positive };
                let (a, b, rigid) = if takes_scale { (a, b, of_b) } else { (b, a, of_a) };
                let sign = if rigid.negative { -1 } else { 1 };
                let (a, b) = (
                    self.value(algebra.affine(a, scale * sign, 0), ty),
                    self.value(algebra.affine(b, sign, 0), ty),
                );
                if self.graph.rank(a) <= self.graph.rank(b) {
                    self.apply(Op::Mul, a, b)
                } else {
                    self.apply(Op::Mul, b, a)
                }
            }
            Form::Select(cond, a, b) => {
                let (cond, swapped) = self.select_cond(cond);
                let (a, b) = (self.value(arm(a), ty), self.value(arm(b), ty));
                self.graph.intern(
                    Op::Select,
                    ty,
                    &if swapped { [cond, b, a] } else { [cond, a, b] },
                )
            }
            Form::Tagged(tag, a) => {
                let a = self.value(a, ty);
                self.graph.intern(Op::Intrinsic(tag), ty, &[a])
            }
            form => unreachable!("{form:?} is not written as an atom"),
        };
        let note = &mut self.memory.notes[atom.index()];
        (note.nodes[0], note.scale, note.shift) = (Some(node), scale, shift);
        node
    }

    /// The condition or, if the flag is set, its negation: whichever is simpler.
    fn select_cond(&mut self, cond: Cond) -> (Node, bool) {
        let Note { nodes, uses, .. } = self.memory.notes[cond.id.index()];
        let negations = self.hints(cond.id).negations;
        let negated = match nodes {
            [Some(_), _] => false,
            [None, Some(_)] => true,
            _ => negations[1] < negations[0],
        };
        let node = self.cond(Cond { negated, ..cond });
        match self.graph.parts(node) {
            Some((Op::Le, [a, b, _]))
                if self.graph.ty(a).is_int() && nodes == [None; 2] && uses == 1 =>
            {
                (self.graph.intern(Op::Lt, self.graph.ty(node), &[b, a]), !negated)
            }
            _ => (node, negated),
        }
    }

    fn wide_cond(&mut self, cond: Cond, lanes: u16) -> Node {
        let node = self.cond(cond);
        self.broadcast(node, lanes)
    }

    fn cond(&mut self, cond: Cond) -> Node {
        if let Some(holds) = cond.as_constant() {
            return self.graph.constant(Type::BOOL, holds.into());
        }
        let (entry, side) = (&self.algebra[cond.id], usize::from(cond.negated));
        let ty = Type::BOOL.with_lanes(entry.lanes);
        let nodes = self.memory.notes[cond.id.index()].nodes;
        let negations = |cond: Cond| self.hints(cond.id).negations[usize::from(cond.negated)];
        let node = match (entry.form, nodes[side], nodes[1 - side]) {
            (_, Some(node), _) => return node,
            (Form::Flag(node), ..) if !cond.negated => node,
            (Form::Flag(opposite), ..) | (_, _, Some(opposite)) => self.negate(opposite),
            (Form::And(a, b), ..) => {
                let [a, b] = [a, b].map(|part| part.is(!cond.negated));
                if negations(a) + negations(b) > negations(cond) {
                    let opposite = self.cond(!cond);
                    self.negate(opposite)
                } else {
                    let (a, b) = (self.wide_cond(a, ty.lanes), self.wide_cond(b, ty.lanes));
                    self.apply(if cond.negated { Op::Or } else { Op::And }, a, b)
                }
            }
            (Form::TaggedCond(tag, inner), ..) => {
                let inner = self.cond(inner.is(!cond.negated));
                self.graph.intern(Op::Intrinsic(tag), ty, &[inner])
            }
            (Form::AtMost(base, limit), ..) => {
                let node = self.comparison(base, limit, Op::Le);
                if cond.negated { self.negate(node) } else { node }
            }
            (Form::Equals(base, point), ..) => {
                self.comparison(base, point, if cond.negated { Op::Ne } else { Op::Eq })
            }
            (form, ..) => unreachable!("{form:?} is not a condition"),
        };
        self.memory.notes[cond.id.index()].nodes[side] = Some(node);
        node
    }

    fn negate(&mut self, node: Node) -> Node {
        let ty = self.graph.ty(node);
        let (op, operands) = match self.graph.parts(node) {
            Some((Op::Not, [inner, ..])) => return inner,
            Some((Op::Eq, [a, b, _])) => (Op::Ne, [a, b]),
            Some((Op::Ne, [a, b, _])) => (Op::Eq, [a, b]),
            Some((op @ (Op::Lt | Op::Le | Op::ULt | Op::ULe), [a, b, _]))
                if self.graph.ty(a).is_int() =>
            {
                let opposites =
                    [(Op::Lt, Op::Le), (Op::Le, Op::Lt), (Op::ULt, Op::ULe), (Op::ULe, Op::ULt)];
                (opposites.iter().find(|pair| pair.0 == op).map_or(op, |pair| pair.1), [b, a])
            }
            _ => return self.graph.intern(Op::Not, ty, &[node]),
        };
        self.graph.intern(op, ty, &operands)
    }

    /// `base op limit`, with the terms that would be subtracted on the other side.
    fn comparison(&mut self, base: Id, limit: i64, mut op: Op) -> Node {
        let entry = &self.algebra[base];
        let ty = Type { elem: Elem::Exact(entry.bits.max(32)), lanes: entry.lanes };
        let sum = self.algebra.linear(Value::of(base)).plus(-limit);
        let mut parts = Parts::new();
        let mut rest = self.parts(&mut parts, &sum, ty, true);
        // Sharing must not leave `a - b <= 0`, which overflows where `a <= b` does not.
        let has_two_sides = |parts: &Parts| {
            parts.iter().any(|part| part.factor.signum() != parts[0].factor.signum())
        };
        if parts.len() > 2 {
            let mut shared = Parts::from_slice(&parts);
            self.share(&mut shared, ty);
            if has_two_sides(&shared) || !has_two_sides(&parts) {
                parts = shared;
            }
        }
        let (mut left, mut right) = (Parts::new(), Parts::new());
        for &part in &parts {
            if part.factor > 0 {
                left.push(part);
            } else {
                right.push(Part { factor: -part.factor, term: -part.term, ..part });
            }
        }
        // Ranges are half open, as in `0 <= i && i < 8`, except that a bound of 0 is kept.
        let is_strict = match (left.is_empty(), right.is_empty()) {
            (_, true) => rest != 0 && ty.elem.lane_of((1 - rest).into()).is_some(),
            (true, _) => rest == 1,
            _ => rest > 0,
        };
        if op == Op::Le && is_strict {
            (op, rest) = (Op::Lt, rest - 1);
        }
        let on_left = left.is_empty() || !right.is_empty() && rest > 0;
        let left = self.total(&mut left, if on_left { rest } else { 0 }, ty);
        let right = self.total(&mut right, if on_left { 0 } else { -rest }, ty);
        let swapped = matches!(op, Op::Eq | Op::Ne) && self.graph.as_constant(left).is_some();
        self.graph.intern(op, ty.condition(), &if swapped { [right, left] } else { [left, right] })
    }
}
