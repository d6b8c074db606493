//! The paths through a function. Those whose variables differ in type are compiled apart for as
//! long as they differ, while there are few of them.

use smallvec::{SmallVec, smallvec};
use terna_ir::{Block, Hint, Op};

use super::Specializer;
use super::value::Val;
use crate::syntax::code::Slot;

/// The most paths that are kept apart. Any more are merged, and carry tags.
const MOST_VERSIONS: usize = 4;

/// A point in the emitted code, and what the live registers hold there.
#[derive(Clone, Debug)]
pub struct Path {
    /// The block, which has no exit yet.
    pub block: Block,
    /// In the order of their slots.
    pub registers: Vec<(Slot, Val)>,
}

pub type Paths = SmallVec<[Path; 2]>;

impl Path {
    fn find(&self, slot: Slot) -> Result<usize, usize> {
        self.registers.binary_search_by_key(&slot, |register| register.0)
    }

    pub fn get(&self, slot: Slot) -> &Val {
        self.find(slot).map_or(&Val::Unbound, |position| &self.registers[position].1)
    }

    pub fn set(&mut self, slot: Slot, value: Val) {
        match self.find(slot) {
            Ok(position) => self.registers[position].1 = value,
            Err(position) => self.registers.insert(position, (slot, value)),
        }
    }

    pub fn forget(&mut self, slot: Slot) {
        if let Ok(position) = self.find(slot) {
            self.registers.remove(position);
        }
    }

    /// A path that goes on in `block` with the registers `live`.
    pub fn offshoot(&self, block: Block, live: &[Slot]) -> Path {
        Path { block, registers: live.iter().map(|&slot| (slot, self.get(slot).clone())).collect() }
    }
}

impl Specializer<'_> {
    /// The template of each register, by its position, in which `paths` differ.
    fn differences(&self, paths: &[Path]) -> Vec<(usize, Val)> {
        let column = |position: usize| paths.iter().map(move |path| &path.registers[position].1);
        (paths[0].registers.iter().enumerate())
            .filter(|(position, (_, first))| column(*position).skip(1).any(|it| it != first))
            .map(|(position, _)| (position, self.join(column(position))))
            .collect()
    }

    /// Makes one path of several that have the same registers.
    pub fn merge(&mut self, mut paths: Paths) -> Path {
        if paths.len() == 1 {
            return paths.remove(0);
        }
        let differences = self.differences(&paths);
        self.merge_as(paths, &differences)
    }

    fn merge_as(&mut self, mut paths: Paths, differences: &[(usize, Val)]) -> Path {
        let (block, mut args) = (self.ir.add_block([]), Vec::new());
        for path in &paths {
            self.ir.block = path.block;
            args.clear();
            for (position, template) in differences {
                self.supply(template, &path.registers[*position].1, &mut args);
            }
            self.ir.jump(block, &args);
        }
        let mut registers = paths.swap_remove(0).registers;
        for (position, template) in differences {
            registers[*position].1 = self.instantiate(template, block);
        }
        Path { block, registers }
    }

    /// Merges those of `paths` that can merge without a union, or all if too many would be left.
    pub fn regroup(&mut self, paths: Paths) -> Paths {
        if paths.len() < 2 {
            return paths;
        }
        let differences = self.differences(&paths);
        let unions =
            || differences.iter().filter(|(_, template)| matches!(template, Val::Union(_)));
        let mut kinds: Vec<Vec<Option<usize>>> = Vec::new();
        let mut group_of = SmallVec::<[usize; 8]>::new();
        for path in &paths {
            let kind = unions().map(|(position, template)| match &path.registers[*position].1 {
                Val::Union(_) => None,
                value => self.position_in(template, value),
            });
            let kind: Vec<_> = kind.collect();
            group_of.push(kinds.iter().position(|it| *it == kind).unwrap_or(kinds.len()));
            if group_of.last() == Some(&kinds.len()) {
                kinds.push(kind);
            }
            if kinds.len() > MOST_VERSIONS {
                break;
            }
        }
        if !(2..=MOST_VERSIONS).contains(&kinds.len()) {
            return smallvec![self.merge_as(paths, &differences)];
        }
        let mut groups = vec![Paths::new(); kinds.len()];
        paths.into_iter().zip(group_of).for_each(|(path, group)| groups[group].push(path));
        groups.into_iter().map(|group| self.merge(group)).collect()
    }

    /// Branches on a tag in `slot`, and gives a path for each type that it tells of.
    pub fn split(&mut self, path: &Path, slot: Slot) -> Paths {
        self.ir.block = path.block;
        let (tag, cases) = self.cases(path.get(slot)).expect("the value is tagged");
        let (count, mut paths) = (cases.len(), Paths::new());
        for (position, (key, value)) in cases.into_iter().enumerate() {
            let mut case = Path { block: self.ir.block, ..path.clone() };
            case.set(slot, value);
            if position + 1 < count {
                let holds = self.op_with(Op::Eq, tag, key);
                [case.block, self.ir.block] = self.fork(holds, Hint::None);
            }
            paths.push(case);
        }
        paths
    }
}
