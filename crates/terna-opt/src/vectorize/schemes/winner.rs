//! Recognises state that a single trip decides: the one with the best key, or the last to pass.
//!
//! A loop is not matched against patterns. Its update is simplified once for each way in which
//! the key can compare with the best so far, and must come out as "keep" or "replace".

use std::cmp::Ordering;

use terna_expr::Node;
use terna_ir::{Op, Type};

use crate::clean::sole;
use crate::fit::Fit;
use crate::vectorize::body::{Body, State};
use crate::vectorize::split::split;
use crate::vectorize::terms::{States, TermMap, Terms};

/// `if guard && key beats best { states = payloads }`
pub struct Winner {
    pub guard: Node,
    /// Without one, every trip that passes the guard wins.
    pub contest: Option<Contest>,
    /// Whether a key that ties with the best takes its place.
    pub is_last: bool,
    pub members: Vec<Member>,
    /// The trips that change the state although their key is NaN.
    pub upset: Option<Node>,
    /// Whether a best that is NaN, as a start value may be, gives way to a number.
    pub replaces_nan: bool,
    /// What must hold of a winning trip for the best to become its key.
    pub provisos: Vec<Node>,
    /// How the winning trip's payloads are found.
    pub outcome: Outcome,
    /// The lanes that the key was narrowed to.
    pub fit: Option<Fit>,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Contest {
    pub key: Node,
    /// A function of the state that always equals the winner's key.
    pub best: Node,
    /// The minimum or maximum that picks the better of two keys.
    pub op: Op,
}

#[derive(Clone, Copy)]
pub struct Member {
    pub state: usize,
    pub current: Node,
    pub payload: Node,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Outcome {
    /// Every trip has the same payloads.
    Same,
    /// The state is the best key and nothing more.
    Key,
    /// The same, but only the winning trip tells which zero a key of zero is.
    KeyUnlessZero,
    /// The winning trip is searched for, and its payloads computed.
    Search,
}

impl Winner {
    pub fn states(&self) -> States {
        self.members.iter().fold(States::NONE, |all, member| all | States::of(member.state))
    }

    /// The substitution that takes the state to what a winning trip makes it.
    pub fn payloads(&self) -> TermMap {
        self.members.iter().map(|member| (member.current, member.payload)).collect()
    }

    /// The terms that are evaluated only once, as vector code starts.
    pub fn entry_terms(&self) -> impl Iterator<Item = Node> {
        let payloads = self.members.iter().filter(|_| self.outcome == Outcome::Same);
        payloads.map(|member| member.payload).chain(self.contest.map(|contest| contest.best))
    }

    pub fn searches(&self) -> bool {
        matches!(self.outcome, Outcome::KeyUnlessZero | Outcome::Search)
    }
}

/// How one state changes.
#[derive(Clone, Copy)]
struct Update {
    contest: Option<Contest>,
    guard: Node,
    payload: Node,
    /// Whether a tie replaces the state, unless that makes no difference.
    is_last: Option<bool>,
    upset: Option<Node>,
    replaces_nan: bool,
}

/// The states of a loop that vector code does not know, as candidates for a [`Winner`].
pub struct Contenders<'a> {
    body: &'a Body,
    fixed: States,
    known: States,
    updates: Vec<Option<Option<Update>>>,
}

impl<'a> Contenders<'a> {
    pub fn new(body: &'a Body, fixed: States, known: States) -> Contenders<'a> {
        Contenders { body, fixed, known, updates: vec![None; body.states.len()] }
    }

    /// Makes a state a member of one of `winners`, or of a new one, if it can be.
    pub fn join(
        &mut self,
        terms: &mut Terms,
        state: usize,
        winners: &mut Vec<Winner>,
    ) -> Option<()> {
        let update = self.update(terms, state)?;
        let Update { contest, guard, payload, upset, replaces_nan, .. } = update;
        let provisos = self.best_follows_key(terms, update)?;
        let member = Member { state, current: self.body.states[state].current, payload };
        let outcome = match contest {
            None if (terms.reads(payload) - self.fixed).is_empty() => Outcome::Same,
            Some(Contest { key, best, .. }) if (best, key) == (member.current, payload) => {
                if terms.ty(key).is_float() { Outcome::KeyUnlessZero } else { Outcome::Key }
            }
            _ => Outcome::Search,
        };
        let is_last = |winner: &Winner| (winner.outcome != Outcome::Key).then_some(winner.is_last);
        let team = winners.iter_mut().find(|winner| {
            (winner.contest, winner.upset) == (contest, upset)
                && is_last(winner).zip(update.is_last).is_none_or(|(a, b)| a == b)
                && terms.is_equivalent(winner.guard, guard)
        });
        match team {
            Some(winner) => {
                winner.members.push(member);
                winner.is_last = update.is_last.unwrap_or(winner.is_last);
                winner.outcome = if winner.outcome == outcome { outcome } else { Outcome::Search };
            }
            None => {
                let is_last = update.is_last.unwrap_or(false);
                winners.push(Winner {
                    guard,
                    contest,
                    is_last,
                    members: vec![member],
                    upset,
                    replaces_nan,
                    provisos,
                    outcome,
                    fit: None,
                });
            }
        }
        Some(())
    }

    /// If the states behind `best` change on the same trips, so that it becomes the key, gives the
    /// provisos: that an index which is kept in fewer bits, as in C, has lost none.
    fn best_follows_key(&mut self, terms: &mut Terms, update: Update) -> Option<Vec<Node>> {
        let Some(Contest { key, best, .. }) = update.contest else { return Some(Vec::new()) };
        let (mut payloads, mut ties) = (TermMap::default(), Vec::new());
        for state in (terms.reads(best) - self.fixed).iter() {
            let leader =
                self.update(terms, state).filter(|leader| leader.contest == update.contest)?;
            terms.is_equivalent(leader.guard, update.guard).then_some(())?;
            payloads.insert(self.body.states[state].current, leader.payload);
            ties.push(leader.is_last);
        }
        sole(ties.into_iter())?;
        if terms.substitute(best, &mut payloads.clone()) == key {
            return Some(Vec::new());
        }
        let mut provisos = Vec::new();
        let new_best = terms.rewrite(best, &mut payloads, &mut |terms, op, ty, operands| {
            let node = terms.build(op, ty, operands);
            match (op, terms.as_apply(operands[0])) {
                (Op::Extend | Op::UExtend, Some((Op::Narrow, whole)))
                    if terms.ty(whole[0]) == ty && !terms.reads_memory(node) =>
                {
                    provisos.push(terms.op(Op::Eq, &[node, whole[0]]));
                    whole[0]
                }
                _ => node,
            }
        });
        (new_best == key).then_some(provisos)
    }

    fn update(&mut self, terms: &mut Terms, index: usize) -> Option<Update> {
        let state = self.body.states.get(index)?;
        if self.updates[index].is_none() {
            self.updates[index] = Some(self.find_update(terms, state));
        }
        self.updates[index]?
    }

    fn find_update(&self, terms: &mut Terms, state: &State) -> Option<Update> {
        let Some((key, best, is_signed)) = self.find_comparison(terms, state.next) else {
            let (guard, payload) = self.replacement(terms, state.next, state)?;
            return Some(Update {
                contest: None,
                guard,
                payload: payload?,
                is_last: Some(true),
                upset: None,
                replaces_nan: false,
            });
        };
        let outcome = |terms: &mut Terms, case: Case| {
            let next = terms.rewrite(
                state.next,
                &mut TermMap::default(),
                &mut |terms, op, ty, operands| {
                    case.apply(terms, op, operands).unwrap_or_else(|| terms.build(op, ty, operands))
                },
            );
            self.replacement(terms, next, state)
        };
        let case = |terms: &mut Terms, order| outcome(terms, Case { key, best, is_signed, order });
        let ops = if is_signed { [Op::Min, Op::Max] } else { [Op::UMin, Op::UMax] };
        let (op, guard, payload) =
            match (case(terms, Some(Ordering::Less))?, case(terms, Some(Ordering::Greater))?) {
                ((guard, Some(payload)), (_, None)) => (ops[0], guard, payload),
                ((_, None), (guard, Some(payload))) => (ops[1], guard, payload),
                _ => return None,
            };
        let is_float = terms.ty(key).is_float();
        let is_last = match case(terms, Some(Ordering::Equal))? {
            (_, tied)
                if !is_float
                    && (best, key) == (state.current, payload)
                    && tied.is_none_or(|x| x == key) =>
            {
                None
            }
            (_, None) => Some(false),
            (tied_guard, Some(tied))
                if tied == payload && terms.is_equivalent(tied_guard, guard) =>
            {
                Some(true)
            }
            _ => return None,
        };
        let mut upset = None;
        if is_float && let (nan_guard, Some(_)) = case(terms, None)? {
            let is_nan = terms.op(Op::Ne, &[key, key]);
            upset = Some(terms.and(nan_guard, is_nan));
        }
        let best_is_nan = Case { key: best, best: key, is_signed, order: None };
        let replaces_nan = is_float && !matches!(outcome(terms, best_is_nan), Some((_, None)));
        let contest = Some(Contest { key, best, op });
        Some(Update { contest, guard, payload, is_last, upset, replaces_nan })
    }

    /// The first comparison in `next` of a known, varying term with one of the unknown state.
    fn find_comparison(&self, terms: &Terms, next: Node) -> Option<(Node, Node, bool)> {
        let varying = |node: Node| terms.reads(node) - self.fixed;
        let is_key =
            |node: Node| !varying(node).is_empty() && (varying(node) - self.known).is_empty();
        let is_best = |node: Node| !varying(node).is_empty() && !varying(node).meets(self.known);
        let cone = terms.cone(&[next], false, |node| !(terms.reads(node) - self.known).is_empty());
        cone.into_iter().find_map(|node| {
            let (op, operands) = terms.as_apply(node)?;
            let is_signed = signedness(op)?;
            let (key, best) = if is_key(operands[0]) {
                (operands[0], operands[1])
            } else {
                (operands[1], operands[0])
            };
            let is_number = ![Type::PTR, Type::BOOL].contains(&terms.ty(key));
            (is_key(key) && is_best(best) && is_number).then_some((key, best, is_signed))
        })
    }

    /// When `next` replaces the state and by what, if vector code can compute both.
    fn replacement(
        &self,
        terms: &mut Terms,
        next: Node,
        state: &State,
    ) -> Option<(Node, Option<Node>)> {
        let (guard, payload) = split(terms, next, state.current);
        let payload = payload.filter(|_| !terms.is_always(guard, false));
        let is_known = |node: Node| (terms.reads(node) - self.known).is_empty();
        payload
            .is_none_or(|payload| is_known(guard) && is_known(payload))
            .then_some((guard, payload))
    }
}

/// Whether an operator that orders its operands reads them as signed or as floats.
fn signedness(op: Op) -> Option<bool> {
    match op {
        Op::Lt | Op::Le | Op::Min | Op::Max => Some(true),
        Op::ULt | Op::ULe | Op::UMin | Op::UMax => Some(false),
        _ => None,
    }
}

/// One way in which the key can compare with the best, which is never NaN.
struct Case {
    key: Node,
    best: Node,
    is_signed: bool,
    /// None for a key that is NaN.
    order: Option<Ordering>,
}

impl Case {
    /// The result of an operator, if the case decides it.
    fn apply(&self, terms: &mut Terms, op: Op, operands: &[Node]) -> Option<Node> {
        let &[a, b] = operands else { return None };
        let order = match (a, b) {
            pair if pair == (self.key, self.best) => self.order,
            pair if pair == (self.best, self.key) => self.order.map(Ordering::reverse),
            pair if pair == (self.key, self.key) => self.order.and(Some(Ordering::Equal)),
            pair if pair == (self.best, self.best) => Some(Ordering::Equal),
            _ => return None,
        };
        let is = |wanted: Ordering| order == Some(wanted);
        Some(match op {
            _ if signedness(op) == Some(!self.is_signed) => return None,
            Op::Eq => terms.truth(is(Ordering::Equal)),
            Op::Ne => terms.truth(!is(Ordering::Equal)),
            Op::Lt | Op::ULt => terms.truth(is(Ordering::Less)),
            Op::Le | Op::ULe => terms.truth(is(Ordering::Less) || is(Ordering::Equal)),
            Op::Min | Op::UMin if is(Ordering::Greater) => b,
            Op::Max | Op::UMax if is(Ordering::Less) => b,
            Op::Min | Op::UMin | Op::Max | Op::UMax => a,
            _ => return None,
        })
    }
}
