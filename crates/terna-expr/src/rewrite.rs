//! Applies the rules in `rules/`, which the build script has compiled into a decision tree.

use smallvec::SmallVec;

use crate::facts::Span;
use crate::text::is_writable;
use crate::{Def, Elem, Facts, Intrinsic, Node, Op, Simplifier, Type};

include!(concat!(env!("OUT_DIR"), "/rules.rs"));

/// A place in a pattern. The root is 0, and the operands of `s` begin at `3*s + 1`.
type Slot = usize;

/// The cases for one slot: an operator, or `None` for a constant.
type Cases = &'static [(Option<Op>, Tree)];

struct Tree {
    /// Indices into `RULES` of those whose operators have all been seen.
    matched: &'static [u16],
    tests: &'static [(Slot, Cases)],
}

struct Rule {
    text: &'static str,
    checks: &'static [Check],
    guard: Option<Term>,
    result: Term,
}

enum Check {
    Machine,
    Text,
    Unpoisoned,
    Is(Slot, Literal),
    Same(Slot, Slot),
    /// The cast in this slot goes to a wider type.
    Widens(Slot),
    Boolean(Slot),
    Kind(Slot, &'static [Kind]),
}

#[derive(PartialEq)]
enum Kind {
    Bool,
    Wrapping,
    Exact,
    Ieee,
    Fast,
}

/// A number, in whichever type it is needed.
#[derive(Clone, Copy)]
struct Literal(f64);

enum Term {
    Slot(Slot),
    /// With the type of this slot.
    Literal(Literal, Slot),
    /// With the type of this slot, unless the operands give it.
    Apply(Op, Slot, &'static [Term]),
    /// Whether the first term survives narrowing to the second's type and then this extension.
    Fits(Op, &'static [Term]),
}

impl Literal {
    fn bits(self, elem: Elem) -> u64 {
        match elem {
            Elem::Float(_) => elem.encode_float(self.0),
            _ => self.0 as i64 as u64 & elem.mask(),
        }
    }
}

/// The expression being rewritten. Slot 0 has a type but no node yet.
struct Subject {
    ty: Type,
    slots: [Node; SLOTS],
}

impl Simplifier {
    /// The result of the first rule that applies to `op(operands)`.
    pub(crate) fn rewrite(&mut self, op: Op, ty: Type, operands: &[Node]) -> Option<Node> {
        let tree = tree(op)?;
        let mut subject = Subject { ty, slots: [Node::default(); SLOTS] };
        subject.slots[1..=operands.len()].copy_from_slice(operands);
        let mut candidates = SmallVec::new();
        self.descend(tree, &mut subject, &mut candidates);
        candidates.sort_unstable();
        let rule = candidates.iter().map(|&index| &RULES[usize::from(index)]).find(|rule| {
            rule.checks.iter().all(|check| self.passes(check, &subject))
                && rule.guard.as_ref().is_none_or(|guard| {
                    self.inspect(guard, &subject, false)
                        .is_some_and(|(_, facts)| facts.as_constant() == Some(1))
                })
                && self
                    .inspect(&rule.result, &subject, true)
                    .is_some_and(|(result, _)| result == ty)
        })?;
        let result = self.instantiate(&rule.result, &subject);
        self.record(rule.text, (op, ty, operands), result);
        Some(result)
    }

    fn descend(&self, tree: &Tree, subject: &mut Subject, candidates: &mut SmallVec<[u16; 32]>) {
        candidates.extend_from_slice(tree.matched);
        for &(slot, cases) in tree.tests {
            let (head, operands) = match self.graph.def(subject.slots[slot]) {
                Def::Variable => continue,
                Def::Constant(_) => (None, &[][..]),
                Def::Apply(op, operands) => (Some(op), operands),
            };
            if let Some((_, subtree)) = cases.iter().find(|case| case.0 == head) {
                for (&operand, slot) in operands.iter().zip(3 * slot + 1..) {
                    subject.slots[slot] = operand;
                }
                self.descend(subtree, subject, candidates);
            }
        }
    }

    fn type_at(&self, slot: Slot, subject: &Subject) -> Type {
        if slot == 0 { subject.ty } else { self.graph.ty(subject.slots[slot]) }
    }

    fn passes(&self, check: &Check, subject: &Subject) -> bool {
        let ty = |slot| self.type_at(slot, subject);
        match *check {
            Check::Machine => !self.text,
            Check::Text => self.text,
            Check::Unpoisoned => !self.mode.poison,
            Check::Is(slot, literal) => {
                self.graph.as_constant(subject.slots[slot]) == Some(literal.bits(ty(slot).elem))
            }
            Check::Same(a, b) => subject.slots[a] == subject.slots[b],
            Check::Widens(slot) => ty(slot).bits() > ty(3 * slot + 1).bits(),
            Check::Boolean(slot) => ty(slot).is_bool(),
            Check::Kind(slot, kinds) => match ty(slot).elem {
                Elem::Int(1) => kinds.contains(&Kind::Bool),
                Elem::Int(_) | Elem::Signed(_) => kinds.contains(&Kind::Wrapping),
                Elem::Exact(_) => kinds.contains(&Kind::Exact),
                Elem::Float(_) => {
                    kinds.contains(&Kind::Ieee)
                        || self.mode.fast_math && kinds.contains(&Kind::Fast)
                }
                Elem::Ptr | Elem::Opaque | Elem::Void => false,
            },
        }
    }

    /// The type and facts that a term would have, or `None` if it may not be built.
    fn inspect(
        &mut self,
        term: &Term,
        subject: &Subject,
        is_result: bool,
    ) -> Option<(Type, Facts)> {
        match *term {
            Term::Slot(slot) => {
                Some((self.type_at(slot, subject), self.known(subject.slots[slot])))
            }
            Term::Literal(literal, like) => {
                let ty = self.type_at(like, subject);
                Some((ty, Facts::constant(ty.elem, literal.bits(ty.elem))))
            }
            Term::Fits(extension, terms) => {
                let (ty, facts) = self.inspect(&terms[0], subject, false)?;
                let narrow = self.inspect(&terms[1], subject, false)?.0.elem;
                let fits = match extension {
                    Op::Extend => Span::signed(narrow).covers(facts.signed),
                    _ => Span::unsigned(narrow).covers(facts.unsigned),
                };
                fits.then(|| (ty.condition(), Facts::constant(Elem::Int(1), 1)))
            }
            Term::Apply(op, like, terms) => {
                let operands: SmallVec<[_; 3]> = terms
                    .iter()
                    .map(|term| self.inspect(term, subject, is_result))
                    .collect::<Option<_>>()?;
                let types: SmallVec<[_; 3]> = operands.iter().map(|operand| operand.0).collect();
                let ty = op.result_type(&types).unwrap_or(self.type_at(like, subject));
                if !op.accepts(&types, ty) {
                    return None;
                }
                let facts = Facts::apply(op, ty, &operands);
                let usable = if operands.iter().all(|operand| operand.1.as_constant().is_some()) {
                    // Exact constants may overflow, and a float that does so is no real number.
                    facts.as_constant().is_some_and(|bits| {
                        !(self.mode.fast_math && ty.is_float())
                            || ty.elem.decode_float(bits).is_finite()
                    })
                } else {
                    !(is_result && self.text) || is_writable(op, types[0].elem)
                };
                usable.then_some((ty, facts))
            }
        }
    }

    fn instantiate(&mut self, term: &Term, subject: &Subject) -> Node {
        match *term {
            Term::Slot(slot) => subject.slots[slot],
            Term::Literal(literal, like) => {
                let ty = self.type_at(like, subject);
                self.graph.constant(ty, literal.bits(ty.elem))
            }
            Term::Apply(op, like, terms) => {
                let operands: SmallVec<[_; 3]> =
                    terms.iter().map(|term| self.instantiate(term, subject)).collect();
                let types: SmallVec<[_; 3]> = operands.iter().map(|&a| self.graph.ty(a)).collect();
                self.build(
                    op,
                    op.result_type(&types).unwrap_or(self.type_at(like, subject)),
                    &operands,
                )
            }
            Term::Fits(..) => unreachable!("only guards ask whether a value fits"),
        }
    }
}
