//! Turns selects into a branch where that is faster.
//!
//! ```text
//! d = div a, b              branch c -> then, join(2.0)
//! r = select c, d, 2.0  =>  then: d = div a, b; jump join(d)
//!                           join(r):
//! ```
//!
//! The selects of a block that share a condition share the branch, even if they are not adjacent,
//! and whatever only one side needs moves to that side.

use std::collections::VecDeque;

use cranelift_entity::{EntityRef, SecondaryMap};
use smallvec::SmallVec;
use terna_ir::{Block, Cfg, Edge, Exit, Function, Hint, Kind, Loops, Op, Type, Value, Values};

use super::choice::{Choice, Estimate, Trip};
use crate::{Context, Remark, Verdict};

/// How many instructions are searched, in each direction, for a group's members and arms.
const REACH: usize = 64;

pub fn run(function: &mut Function, context: &mut Context<'_>) {
    let cfg = Cfg::new(function);
    let has_select =
        |&block: &Block| function[block].insts.iter().any(|&v| condition(function, v).is_some());
    let blocks: Vec<Block> = cfg.order().iter().copied().filter(has_select).collect();
    if blocks.is_empty() {
        return;
    }
    let (loops, uses) = (Loops::new(&cfg), function.use_counts(cfg.order()));
    // Every choice is weighed against the function as it was, with all its other selects.
    let trips: Vec<_> = loops.iter().map(|id| Trip::new(function, &loops[id])).collect();
    let mut is_settled: SecondaryMap<Value, bool> = SecondaryMap::new();
    let mut converted = Vec::new();
    for mut block in blocks {
        let trip = loops.of(block).and_then(|id| trips[id.index()].as_ref());
        let mut rest = VecDeque::from(std::mem::take(&mut function[block].insts));
        while let Some(&first) = rest.front() {
            let group =
                (!is_settled[first]).then(|| Group::new(function, block, &rest, &uses)).flatten();
            if let Some(group) = group {
                group.selects.iter().for_each(|&select| is_settled[select] = true);
                let choice = group.choice(function);
                let estimate = choice.estimate(function, &context.options.target, trip);
                if let Some(reason) = reason_to_branch(choice.hint, estimate, context.options.force)
                {
                    let verdict = Verdict::Branched { selects: group.selects.len(), reason };
                    context.remarks.push(Remark { origin: function[first].origin, verdict });
                    block = group.branch(function, block, &mut rest);
                    converted.extend(group.selects);
                    continue;
                }
            }
            function[block].insts.extend(rest.pop_front());
        }
    }
    for select in converted {
        let param = &mut function[select];
        (param.kind, param.args, param.hint) = (Kind::Param, Values::new(), Hint::None);
    }
}

fn reason_to_branch(hint: Hint, estimate: Estimate, force: bool) -> Option<String> {
    match hint {
        Hint::Unpredictable => None,
        Hint::Likely | Hint::Unlikely => Some("its condition nearly always goes one way".into()),
        Hint::Predictable => Some("its condition is predictable".into()),
        _ if estimate.favours_branch() => Some(format!("it {estimate}")),
        _ => force.then(|| "it was forced".into()),
    }
}

/// The condition of a select that a branch could stand in for.
fn condition(function: &Function, value: Value) -> Option<Value> {
    let Some((Op::Select, &[condition, ..])) = function.as_pure(value) else { return None };
    (function.ty(condition) == Type::BOOL && function.as_constant(condition).is_none())
        .then_some(condition)
}

/// Selects that can share a branch, which goes where the last of them is.
struct Group {
    condition: Value,
    selects: Values,
    /// How many instructions there are from the first select to the last.
    length: usize,
    /// Those of them that need a select's result, and so must wait for the join.
    dependents: Values,
    /// The instructions that only the true side needs, and only the false side, in order.
    arms: [Values; 2],
}

impl Group {
    /// The group that begins `rest`, which are the instructions that are yet to go into `block`.
    fn new(
        function: &Function,
        block: Block,
        rest: &VecDeque<Value>,
        uses: &SecondaryMap<Value, u32>,
    ) -> Option<Group> {
        let shared = condition(function, rest[0])?;
        let (mut selects, mut dependents, mut length) = (Values::new(), Values::new(), 0);
        let mut waiting = Values::new();
        for (at, &value) in rest.iter().enumerate().take(REACH) {
            let reads = |list: &Values| function[value].args.iter().any(|arg| list.contains(arg));
            let must_wait = reads(&dependents) || reads(&waiting);
            if condition(function, value) == Some(shared) && !must_wait {
                selects.push(value);
                dependents.append(&mut waiting);
                length = at + 1;
            } else if must_wait || reads(&selects) {
                if function.as_pure(value).is_none() {
                    break;
                }
                waiting.push(value);
            }
        }
        let mut group =
            Group { condition: shared, selects, length, dependents, arms: Default::default() };
        let before = function[block].insts.iter().rev().take(REACH);
        group.find_arms(function, rest.range(..length).rev().chain(before).copied(), uses);
        Some(group)
    }

    /// Gives each side the instructions whose every use is on that side.
    fn find_arms(
        &mut self,
        function: &Function,
        backwards: impl Iterator<Item = Value>,
        uses: &SecondaryMap<Value, u32>,
    ) {
        let arm = |side: usize| self.selects.iter().map(move |&select| function[select].args[side]);
        let mut needs: [SmallVec<[Value; 8]>; 2] = [arm(1).collect(), arm(2).collect()];
        let mut may_move_loads = true;
        for value in backwards.filter(|value| !self.selects.contains(value)) {
            let kind = function[value].kind;
            may_move_loads &= !kind.writes_memory();
            let may_move = matches!(kind, Kind::Pure(_)) || (kind == Kind::Load && may_move_loads);
            for (needs, arm) in needs.iter_mut().zip(&mut self.arms) {
                let count = needs.iter().filter(|&&needed| needed == value).count();
                if may_move && count > 0 && count == uses[value] as usize {
                    needs.extend_from_slice(&function[value].args);
                    arm.insert(0, value);
                }
            }
        }
    }

    fn choice(&self, function: &Function) -> Choice<'_> {
        let mut hints = self.selects.iter().map(|&select| function[select].hint);
        let hint = (hints.clone().find(|&hint| hint == Hint::Unpredictable))
            .or(hints.find(|&hint| hint != Hint::None));
        Choice {
            condition: self.condition,
            hint: hint.unwrap_or_default(),
            selects: &self.selects,
            arms: [&self.arms[0], &self.arms[1]],
        }
    }

    /// Ends `block` with the branch, and gives the join, whose parameters the selects are to be.
    fn branch(&self, function: &mut Function, block: Block, rest: &mut VecDeque<Value>) -> Block {
        let (hint, origin) = (self.choice(function).hint, function[self.selects[0]].origin);
        let lists = [&self.selects, &self.dependents, &self.arms[0], &self.arms[1]];
        let insts = &mut function[block].insts;
        let nearby = insts.split_off(insts.len().saturating_sub(REACH));
        let stays = |value: &Value| !lists.iter().any(|list| list.contains(value));
        insts.extend(nearby.into_iter().chain(rest.drain(..self.length)).filter(stays));
        self.dependents.iter().rev().for_each(|&value| rest.push_front(value));

        let join = function.add_block();
        let edges = [0, 1].map(|side| {
            // An arm that is an earlier member is what that member takes on the same side.
            let arm = |&select: &Value| {
                let mut value = select;
                while self.selects.contains(&value) {
                    value = function[value].args[1 + side];
                }
                value
            };
            let edge = Edge { target: join, args: self.selects.iter().map(arm).collect() };
            // If neither side has work, the rarer one gets the block that its moves will need.
            let is_rarer = (side == 0) == matches!(hint, Hint::Unlikely | Hint::Unusual);
            if self.arms[side].is_empty() && !(is_rarer && self.arms[1 - side].is_empty()) {
                return edge;
            }
            let arm = function.add_block();
            let data = &mut function[arm];
            (data.insts, data.exit, data.origin) =
                (self.arms[side].to_vec(), Exit::Jump(edge), origin);
            Edge::new(arm, &[])
        });
        let head = &mut function[block];
        let exit = std::mem::replace(&mut head.exit, Exit::Branch(self.condition, edges, hint));
        let exit_origin = std::mem::replace(&mut head.origin, origin);
        let data = &mut function[join];
        (data.params, data.exit, data.origin) = (self.selects.to_vec(), exit, exit_origin);
        join
    }
}
