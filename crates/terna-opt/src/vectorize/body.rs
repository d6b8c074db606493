//! What one trip of a loop means, whatever its control flow.
//!
//! Planning adds expectations and simplifies the trip by them. A lane that comes after a trip which
//! fails one then stands for a trip that the scalar loop might never make, or make differently. Its
//! results are thrown away, but its loads must still be safe. So whatever such a trip could alter,
//! through state or through memory, is marked: states as `unsettled`, steps as speculative, and the
//! loop's length by `may_end_early`.

use terna_expr::Node;
use terna_ir::{Op, Origin, Type};

use super::Refusal;
use super::split::split;
use super::terms::{Operands, Source, States, TermMap, Terms};

/// What a branch on data costs, with its share of mispredictions.
pub const BRANCH_COST: u32 = 6;
const SERIAL: &str = "every trip needs a value that the one before it computes";

/// One trip, on the assumption that it meets all its expectations.
pub struct Body {
    /// The header's parameters in order, then the cells.
    pub states: Vec<State>,
    /// What the trip does, in order.
    pub steps: Vec<Step>,
    /// The states that behave as described only for as long as vector code runs.
    pub unsettled: States,
    /// Whether a trip that is left to the scalar loop might end the loop, or redirect its loads.
    pub may_end_early: bool,
    /// What the scalar code costs, in the target's units.
    pub cost: u32,
}

/// A value that one trip hands to the next.
pub struct State {
    pub current: Node,
    pub next: Node,
    /// For a state kept in memory, where that is. No trip changes its address.
    pub cell: Option<Element>,
}

/// What an access reads or writes, as the source has it.
#[derive(Clone, Copy, PartialEq)]
pub struct Element {
    pub address: Node,
    pub ty: Type,
}

#[derive(Clone, Copy)]
pub struct Step {
    /// The condition under which the trip takes the step.
    pub when: Node,
    pub action: Action,
    /// What it accesses. A load already allows for the trip's earlier stores to the same element.
    pub element: Option<Element>,
    /// Whether a trip that is left to the scalar loop could cancel it or move it.
    pub is_speculative: bool,
    pub origin: Origin,
}

#[derive(Clone, Copy)]
pub enum Action {
    /// Vector code covers only trips for which the condition holds.
    Expect(Node, Otherwise),
    /// Reads a load or a cell.
    Load(Node),
    Store {
        address: Node,
        value: Node,
    },
    /// Something that vector code cannot do.
    Unknown,
}

/// What a trip does when an expectation fails.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Otherwise {
    Exits,
    Traps,
    /// It takes a rare path, from which it may leave the loop or go on.
    Strays,
    /// It changes a state, and goes on.
    Changes,
    /// It is beyond a border that can be forecast, and goes on.
    Crosses,
}

impl Otherwise {
    /// Whether there may be more trips afterwards.
    pub fn goes_on(self) -> bool {
        !matches!(self, Otherwise::Exits | Otherwise::Traps)
    }
}

impl Body {
    /// The state that is kept in `element`.
    pub fn cell(&self, element: Element) -> Option<usize> {
        self.states.iter().position(|state| state.cell == Some(element))
    }

    /// The step that stores to `element`.
    pub fn store(&self, element: Element) -> Option<usize> {
        self.steps.iter().position(|step| {
            matches!(step.action, Action::Store { .. }) && step.element == Some(element)
        })
    }

    /// Leaves to the scalar loop the trips that change `state`, or else just those before it is
    /// first set or after it is full.
    pub fn freeze(&mut self, terms: &mut Terms, state: usize) -> Result<(), Refusal> {
        let State { current, next, .. } = self.states[state];
        let origin = terms.origins.get(&next).copied().unwrap_or_default();
        let (mut changes, value) = split(terms, next, current);
        if next == current || terms.is_always(changes, true) {
            return Err(Refusal::new(SERIAL, origin));
        }
        let parts = terms.conjuncts(changes);
        let is_first = parts.iter().find_map(|&part| first_time(terms, part));
        let is_full = value.and_then(|value| fullness(terms, &parts, current, value));
        if let Some(is_special) = is_first.or(is_full) {
            let settled = self.expect_never(
                terms,
                is_special,
                Otherwise::Changes,
                origin,
                TermMap::default(),
            );
            return settled.ok_or(Refusal::new(SERIAL, origin));
        }
        // A flag that is set again does not change.
        if let Some(value) = value.filter(|&value| terms.reads(value).is_empty())
            && !terms.reads(changes).meets(States::of(state))
        {
            let bits = [terms.bits_of(value), terms.bits_of(current)];
            let differs = terms.op(Op::Ne, &bits);
            changes = terms.and(changes, differs);
        }
        self.unsettled |= States::of(state);
        let kept = [(next, current)].into_iter().collect();
        self.expect_never(terms, changes, Otherwise::Changes, origin, kept)
            .ok_or(Refusal::new(SERIAL, origin))
    }

    /// Leaves the trips that take a step to the scalar loop, unless all do.
    pub fn avoid(
        &mut self,
        terms: &mut Terms,
        step: usize,
        reason: &'static str,
    ) -> Result<(), Refusal> {
        let Step { when, origin, .. } = self.steps.remove(step);
        self.may_end_early = true;
        // If the step is rare enough for vectors, the scalar loop predicts its branch.
        self.cost = self.cost.saturating_sub(BRANCH_COST - 1);
        let avoided = self.expect_never(terms, when, Otherwise::Strays, origin, TermMap::default());
        avoided.ok_or(Refusal::new(reason, origin))
    }

    /// Leaves to the scalar loop the trips on the wrong side of a border that can be forecast.
    pub fn keep_within(&mut self, terms: &mut Terms, inside: Node) -> Result<(), Refusal> {
        let outside = terms.not(inside);
        let constant = terms
            .as_apply(inside)
            .filter(|(op, sides)| *op == Op::Eq && terms.as_constant(sides[1]).is_some());
        let equal = constant.map(|(_, sides)| (sides[0], sides[1])).into_iter().collect();
        let kept = self.expect_never(terms, outside, Otherwise::Crosses, Origin::NONE, equal);
        kept.ok_or(Refusal::new("every trip is on a border", Origin::NONE))
    }

    /// Expects `event` not to happen, if it can fail to, and simplifies the trip by that and by `map`.
    fn expect_never(
        &mut self,
        terms: &mut Terms,
        event: Node,
        otherwise: Otherwise,
        origin: Origin,
        mut map: TermMap,
    ) -> Option<()> {
        let calm = terms.not(event);
        if self.is_contradicted(terms, calm) {
            return None;
        }
        let decide = |terms: &mut Terms, node: Node| match terms.ty(node).is_bool() {
            true if terms.implies(calm, node) => terms.truth(true),
            true if terms.implies(node, event) => terms.truth(false),
            _ => node,
        };
        let mut simplify = |terms: &mut Terms, node: Node| {
            let node = terms.rewrite(node, &mut map, &mut |terms, op, ty, operands| {
                let operands: Operands = operands.iter().map(|&it| decide(terms, it)).collect();
                let node = terms.build(op, ty, &operands);
                decide(terms, node)
            });
            decide(terms, node)
        };

        // No lane ever stands for a trip beyond a border, so what follows from that is certain.
        let is_certain =
            otherwise == Otherwise::Crosses && !terms.reads(event).meets(self.unsettled);
        let is_steered_by_memory = self.is_steered_by_memory(terms);
        self.rewrite_states(terms, &mut simplify, is_certain);
        self.rewrite_steps(terms, &mut simplify, is_certain, is_steered_by_memory);
        let when = terms.truth(true);
        self.steps.push(Step {
            when,
            action: Action::Expect(calm, otherwise),
            element: None,
            is_speculative: false,
            origin,
        });
        Some(())
    }

    fn rewrite_states(
        &mut self,
        terms: &mut Terms,
        simplify: &mut impl FnMut(&mut Terms, Node) -> Node,
        is_certain: bool,
    ) {
        let reads: Vec<States> = self.states.iter().map(|state| terms.reads(state.next)).collect();
        for (index, state) in self.states.iter_mut().enumerate() {
            let mut next = simplify(terms, state.next);
            if next == simplify(terms, state.current) {
                next = state.current;
            }
            if std::mem::replace(&mut state.next, next) != next && !is_certain {
                self.unsettled |= States::of(index);
            }
        }
        let is_new_reader = |unsettled: States, index: usize| {
            reads[index].meets(unsettled) && !unsettled.meets(States::of(index))
        };
        while let Some(reader) =
            (0..reads.len()).find(|&index| is_new_reader(self.unsettled, index))
        {
            self.unsettled |= States::of(reader);
        }
    }

    fn rewrite_steps(
        &mut self,
        terms: &mut Terms,
        simplify: &mut impl FnMut(&mut Terms, Node) -> Node,
        is_certain: bool,
        is_steered_by_memory: bool,
    ) {
        for step in &mut self.steps {
            // Says whether a trip that fails the expectation could alter the term.
            let mut update = |node: &mut Node| {
                let old = std::mem::replace(node, simplify(terms, *node));
                !is_certain && old != *node || terms.reads(old).meets(self.unsettled)
            };
            step.is_speculative |= update(&mut step.when);
            match &mut step.action {
                Action::Expect(condition, otherwise) => {
                    step.is_speculative |= update(condition);
                    self.may_end_early |= step.is_speculative && *otherwise != Otherwise::Changes;
                }
                Action::Load(value) => step.is_speculative |= update(value),
                Action::Store { address, value } => {
                    step.is_speculative |= update(address);
                    self.may_end_early |= step.is_speculative && is_steered_by_memory;
                    update(value);
                }
                Action::Unknown => {}
            }
        }
        let never = terms.truth(false);
        self.steps.retain(|step| step.when != never);
    }

    /// Whether what is in memory decides which loads are made, or when the loop ends.
    fn is_steered_by_memory(&self, terms: &Terms) -> bool {
        let mut steering = Vec::new();
        for step in &self.steps {
            match step.action {
                Action::Expect(_, Otherwise::Changes) | Action::Store { .. } | Action::Unknown => {}
                Action::Expect(condition, _) => steering.extend([step.when, condition]),
                Action::Load(value) => {
                    steering.push(step.when);
                    if let Some(Source::Load(address)) = terms.source(value) {
                        steering.push(address);
                    }
                }
            }
        }
        let mut followed = States::UNKNOWN;
        while let Some(node) = steering.pop() {
            if terms.reads_memory(node) {
                return true;
            }
            steering
                .extend((terms.reads(node) - followed).iter().map(|state| self.states[state].next));
            followed |= terms.reads(node);
        }
        false
    }

    /// Whether no trip can meet `condition` and the earlier expectations too.
    fn is_contradicted(&self, terms: &mut Terms, condition: Node) -> bool {
        let always = terms.truth(true);
        let expected = self.steps.iter().filter_map(|step| match step.action {
            Action::Expect(earlier, _) if step.when == always => Some(earlier),
            _ => None,
        });
        terms
            .fold(Op::And, expected.chain([condition]))
            .is_some_and(|all| terms.is_always(all, false))
    }
}

fn is_on_one_state(terms: &Terms, node: Node) -> bool {
    terms.reads(node).iter().count() == 1 && !terms.reads_memory(node)
}

/// The test that stops a count, if `parts` are like those of `if x > 0 and k < room: k += 1`.
fn fullness(terms: &mut Terms, parts: &[Node], count: Node, next: Node) -> Option<Node> {
    let (Op::Add, addends) = terms.as_apply(next)? else { return None };
    if !addends.contains(&count) || parts.len() < 2 {
        return None;
    }
    let is_room =
        |&&part: &&Node| is_on_one_state(terms, part) && terms.reads(part) == terms.reads(count);
    let has_room = *parts.iter().find(is_room)?;
    Some(terms.not(has_room))
}

/// A test of one state that alone makes `changes` hold, like the first in `k < 0 or x < best`.
fn first_time(terms: &mut Terms, changes: Node) -> Option<Node> {
    let mut tests = terms.cone(&[changes], false, |node| terms.ty(node).is_bool());
    tests.retain(|&test| is_on_one_state(terms, test));
    tests.into_iter().find_map(|test| {
        let either_way = [test, terms.not(test)];
        either_way
            .into_iter()
            .find(|&test| terms.implies(test, changes) && !terms.implies(changes, test))
    })
}
