//! Finds where each register is last read. A dead variable's type must not keep paths apart.

use super::code::{Action, Code, Role, Slot};

/// Fills in the live sets of `code`, the dying slots of its instructions, and its loops' slots.
pub fn analyse(code: &mut Code) {
    while propagate(code) {}
    for each in &mut code.loops {
        let body = &code.instructions[each.body.clone()];
        let written = sorted(body.iter().filter_map(|instruction| instruction.result));
        let read = sorted(body.iter().flat_map(|instruction| instruction.operands.iter().copied()));
        for &slot in &code.live[each.head.0 as usize] {
            if written.binary_search(&slot).is_ok() {
                each.written.push(slot);
            } else if read.binary_search(&slot).is_ok() {
                each.read.push(slot);
            }
        }
    }
}

fn sorted(slots: impl Iterator<Item = Slot>) -> Vec<Slot> {
    let mut slots: Vec<Slot> = slots.collect();
    slots.sort_unstable();
    slots
}

/// Makes one backward pass, and says whether more became live at the head of a loop.
fn propagate(code: &mut Code) -> bool {
    let Code { instructions, slots, loops, live: live_at, live_on_entry: live } = code;
    let is_register =
        |slot: &&Slot| matches!(slots[slot.0 as usize], Role::Local(_) | Role::Temporary);
    let mut has_grown = false;
    for instruction in instructions.iter_mut().rev() {
        match instruction.action {
            Action::Return | Action::Raise => live.clear(),
            Action::Jump(target) => live.clone_from(&live_at[target.0 as usize]),
            Action::Label(label) => live_at[label.0 as usize].clone_from(live),
            Action::Loop(index) => {
                let head = &mut live_at[loops[index].head.0 as usize];
                has_grown |= head.len() != live.len();
                head.clone_from(live);
            }
            _ => {}
        }
        let operands = || instruction.operands.iter().filter(is_register);
        instruction.dying.clear();
        let is_dead = |slot: &&Slot| live.binary_search(slot).is_err();
        instruction.dying.extend(operands().chain(&instruction.result).filter(is_dead).copied());
        if let Some(Ok(position)) = instruction.result.map(|slot| live.binary_search(&slot)) {
            live.remove(position);
        }
        let elsewhere: &[Slot] = match instruction.action {
            Action::Branch { target, .. } => &live_at[target.0 as usize],
            _ => &[],
        };
        for &slot in elsewhere {
            if let Err(position) = live.binary_search(&slot) {
                live.insert(position, slot);
                instruction.dying.push(slot);
            }
        }
        for &slot in operands() {
            if let Err(position) = live.binary_search(&slot) {
                live.insert(position, slot);
            }
        }
    }
    has_grown
}
