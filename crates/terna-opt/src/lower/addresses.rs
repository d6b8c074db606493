//! Rebuilds an address beside its access, as the `base + index * scale + offset` that the machine
//! computes for nothing.
//!
//! An address that is chosen by selects and block parameters is handled too, if the modes to
//! choose from differ in only one field. The choice is then made of that field alone:
//!
//! ```text
//! load (select c, p + 40, q + 40)  =>  load ((select c, p, q) + 40)
//! ```

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;
use rustc_hash::FxHashMap;
use terna_ir::{
    Block, Builder, Cfg, Flags, Function, Inst, Isa, Kind, Loops, Op, Type, Value, Values,
};

use super::Insertions;
use crate::{Context, clean};

/// How many operators one mode may absorb.
const DEPTH: u32 = 6;
/// How many selects and parameters may choose one address, and how many edges may lead to each.
const LARGEST_WEB: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Mode {
    base: Value,
    /// The index and its scale.
    index: Option<(Value, i64)>,
    offset: i64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Field {
    Base,
    Index,
    Offset,
}

/// The selects and parameters that choose an address, and the addresses that they choose from.
struct Web {
    choices: Values,
    leaves: Vec<(Value, Mode)>,
}

pub fn run(function: &mut Function, context: &mut Context<'_>) {
    let cfg = Cfg::new(function);
    let mut sinker = Sinker {
        homes: function.homes(cfg.order()),
        escapes: escapes(function, &cfg),
        function,
        cfg: &cfg,
        loops: Loops::new(&cfg),
        isa: context.options.target.isa,
        force: context.options.force,
        chosen: FxHashMap::default(),
        twins: Insertions::default(),
    };
    let mut has_changed = false;
    for &block in cfg.order() {
        has_changed |= sinker.block(block);
    }
    if has_changed {
        sinker.twins.place(sinker.function, &cfg);
        clean::remove_dead_code(function);
    }
}

/// Which operand of an instruction is the address that it accesses.
fn address_operand(inst: &Inst) -> Option<usize> {
    match inst.kind {
        Kind::Load | Kind::MaskedLoad | Kind::Store | Kind::MaskedStore | Kind::PackedStore => {
            Some(0)
        }
        _ => inst.args.len().checked_sub(1).filter(|_| inst.flags.contains(Flags::ACCESS)),
    }
}

/// The values that are needed for more than addresses. Absorbing one of them would only keep its
/// operands in registers beside it.
fn escapes(function: &Function, cfg: &Cfg) -> SecondaryMap<Value, bool> {
    let mut sources: SecondaryMap<Value, Values> = SecondaryMap::new();
    let mut pending = Vec::new();
    for &block in cfg.order() {
        for inst in function[block].insts.iter().map(|&value| &function[value]) {
            let is_absorbable = |at: usize| match inst.kind {
                Kind::Pure(Op::Offset | Op::Add | Op::Sub | Op::Mul | Op::Shl) => true,
                Kind::Pure(Op::Select) => at > 0,
                _ => address_operand(inst) == Some(at),
            };
            pending.extend(
                (0..inst.args.len()).filter(|&at| !is_absorbable(at)).map(|at| inst.args[at]),
            );
        }
        let (values, edges) = function[block].exit.parts();
        pending.extend(values);
        for (&param, &arg) in
            edges.iter().flat_map(|e| function[e.target].params.iter().zip(&e.args))
        {
            // Only pointers are followed through parameters.
            if function.ty(param) == Type::PTR {
                sources[param].push(arg)
            } else {
                pending.push(arg)
            }
        }
    }
    let mut escapes = function.side_table();
    while let Some(value) = pending.pop() {
        if !std::mem::replace(&mut escapes[value], true) {
            let operands = function.as_pure(value).map_or(&[][..], |(_, args)| args);
            pending.extend(operands.iter().chain(&sources[value]));
        }
    }
    escapes
}

struct Sinker<'a> {
    function: &'a mut Function,
    cfg: &'a Cfg,
    loops: Loops,
    homes: SecondaryMap<Value, PackedOption<Block>>,
    escapes: SecondaryMap<Value, bool>,
    isa: Isa,
    force: bool,
    /// The mode of each chosen address that has been looked at, if it has one.
    chosen: FxHashMap<Value, Option<Mode>>,
    /// The copies of selects.
    twins: Insertions,
}

impl Sinker<'_> {
    /// Rebuilds the addresses of `block`, and says whether there were any to rebuild.
    fn block(&mut self, block: Block) -> bool {
        let mut rebuilt: FxHashMap<Mode, Value> = FxHashMap::default();
        for access in std::mem::take(&mut self.function[block].insts) {
            if let Some(at) = address_operand(&self.function[access])
                && let Some(mode) = self.better_mode(self.function[access].args[at], block)
            {
                let origin = self.function[access].origin;
                let builder = &mut Builder { function: self.function, block, origin };
                let address = *rebuilt.entry(mode).or_insert_with(|| mode.build(builder));
                self.function[access].args[at] = address;
            }
            self.function[block].insts.push(access);
        }
        !rebuilt.is_empty()
    }

    /// The mode for an access in `block`, unless the address is all there already.
    fn better_mode(&mut self, address: Value, block: Block) -> Option<Mode> {
        if self.inputs(address).is_none() {
            let (mode, absorbed) = self.matched(address, block);
            return absorbed.iter().any(|&value| self.homes[value] != block.into()).then_some(mode);
        }
        if !self.chosen.contains_key(&address) {
            let mode = self.web(address, block).and_then(|web| self.combine(&web));
            self.chosen.insert(address, mode);
        }
        self.chosen[&address]
    }

    /// Greedily absorbs the operators behind `address` into a legal mode, and lists them.
    fn matched(&self, address: Value, block: Block) -> (Mode, Values) {
        let (mut mode, mut absorbed) =
            (Mode { base: address, index: None, offset: 0 }, Values::new());
        for _ in 0..DEPTH {
            let index = mode.index.map(|(index, _)| index);
            let step = |value: Value| {
                let next = self.absorb(mode, value).filter(|&next| self.is_legal(next))?;
                // An index would be one more register to keep through the whole of a loop.
                let is_outside = self.homes[value]
                    .expand()
                    .is_some_and(|home| self.loops.of(home) != self.loops.of(block));
                let costs_register =
                    self.escapes[value] || (is_outside && index.is_none() && next.index.is_some());
                (self.force || !costs_register).then_some((value, next))
            };
            let Some((value, next)) = index.into_iter().chain([mode.base]).find_map(step) else {
                break;
            };
            mode = next;
            absorbed.push(value);
        }
        (mode, absorbed)
    }

    /// The mode with its base or its index, `value`, replaced by that value's operands.
    fn absorb(&self, mode: Mode, value: Value) -> Option<Mode> {
        let (op, &[a, b]) = self.function.as_pure(value)? else { return None };
        let constant = self.function.as_constant(b).map(|bits| bits as i64);
        let moved = |by: i64| mode.offset.checked_add(by);
        Some(match (op, constant, mode.index) {
            (Op::Offset, Some(bytes), _) => Mode { base: a, offset: moved(bytes)?, ..mode },
            (Op::Offset, None, None) => Mode { base: a, index: Some((b, 1)), ..mode },
            (Op::Add, Some(count), Some((_, scale))) => {
                Mode { index: Some((a, scale)), offset: moved(count.checked_mul(scale)?)?, ..mode }
            }
            (Op::Sub, Some(count), Some((_, scale))) => {
                Mode { index: Some((a, scale)), offset: moved(count.checked_mul(-scale)?)?, ..mode }
            }
            (Op::Mul, Some(factor), Some((_, scale))) => {
                Mode { index: Some((a, scale.checked_mul(factor)?)), ..mode }
            }
            (Op::Shl, Some(count @ 0..8), Some((_, scale))) => {
                Mode { index: Some((a, scale << count)), ..mode }
            }
            _ => return None,
        })
    }

    fn is_legal(&self, mode: Mode) -> bool {
        let scale = mode.index.map_or(1, |(_, scale)| scale);
        matches!(scale, 1 | 2 | 4 | 8)
            && match self.isa {
                Isa::Neon => {
                    mode.offset == 0 || (mode.index.is_none() && (-256..256).contains(&mode.offset))
                }
                _ => i32::try_from(mode.offset).is_ok(),
            }
    }

    /// What a select or a block's parameter chooses from.
    fn inputs(&self, value: Value) -> Option<Values> {
        if let Some((Op::Select, args)) = self.function.as_pure(value) {
            return Some(args[1..].into());
        }
        let home = self.homes[value].expand().filter(|&home| home != Function::ENTRY)?;
        let is_param = self.function[value].kind == Kind::Param;
        let sources =
            Some(self.sources(home)).filter(|all| is_param && all.len() <= LARGEST_WEB)?;
        let at = self.function[home].params.iter().position(|&param| param == value)?;
        let edges = sources.into_iter().flat_map(|from| self.function[from].exit.edges());
        Some(edges.filter(|edge| edge.target == home).map(|edge| edge.args[at]).collect())
    }

    /// The predecessors of `block`, each once, but no more than shows that they are too many.
    fn sources(&self, block: Block) -> Vec<Block> {
        let runs = self.cfg.predecessors(block).chunk_by(|a, b| a == b);
        runs.take(LARGEST_WEB + 1).map(|run| run[0]).collect()
    }

    fn web(&self, root: Value, block: Block) -> Option<Web> {
        let mut web = Web { choices: Values::new(), leaves: Vec::new() };
        let mut pending = vec![root];
        while let Some(value) = pending.pop() {
            match self.inputs(value) {
                _ if web.choices.contains(&value) => {}
                Some(_) if web.choices.len() == LARGEST_WEB => return None,
                Some(_) if self.escapes[value] && !self.force => return None,
                Some(inputs) => {
                    web.choices.push(value);
                    pending.extend(inputs);
                }
                None => web.leaves.push((value, self.matched(value, block).0)),
            }
        }
        // A pointer that steps along is its own base, and is best left as it is.
        let is_cyclic = web.leaves.iter().any(|(_, mode)| web.choices.contains(&mode.base));
        let is_bare = web.leaves.iter().all(|(leaf, mode)| mode.base == *leaf);
        (!is_cyclic && !is_bare).then_some(web)
    }

    /// One mode for all of the web's leaves. Nothing is changed unless there is one.
    fn combine(&mut self, web: &Web) -> Option<Mode> {
        let modes = || web.leaves.iter().map(|leaf| leaf.1);
        let first = modes().max_by_key(|mode| mode.index.is_some())?;
        let differs = |field: &Field| {
            modes().any(|mode| match field {
                Field::Base => mode.base != first.base,
                Field::Index => mode.index != first.index,
                Field::Offset => mode.offset != first.offset,
            })
        };
        let mut differing = [Field::Base, Field::Index, Field::Offset].into_iter().filter(differs);
        let (field, None) = (differing.next(), differing.next()) else { return None };
        let scale = first.index.map_or(1, |(_, scale)| scale);
        let base = Some(first.base).filter(|_| field != Some(Field::Base));
        let index = first.index.map(|(index, _)| index).filter(|_| field != Some(Field::Index));
        if modes().filter_map(|mode| mode.index).any(|index| index.1 != scale)
            || (field == Some(Field::Offset) && first.index.is_some())
            || !base.into_iter().chain(index).all(|shared| self.is_fixed_for(web, shared))
        {
            return None;
        }
        let Some(field) = field else { return Some(first) };
        let chosen = self.choose(web, field);
        Some(match field {
            Field::Base => Mode { base: chosen, ..first },
            Field::Index => Mode { index: Some((chosen, scale)), ..first },
            Field::Offset => Mode { index: Some((chosen, 1)), offset: 0, ..first },
        })
    }

    /// Whether `value` is the same at the access as at the leaves, even if a loop lies between.
    fn is_fixed_for(&self, web: &Web, value: Value) -> bool {
        let Some(home) = self.homes[value].expand() else { return true };
        let params =
            web.choices.iter().filter(|&&choice| self.function[choice].kind == Kind::Param);
        params
            .filter_map(|&param| self.homes[param].expand())
            .all(|join| join != home && self.cfg.dominates(home, join))
    }

    /// Copies the web so that it chooses among the leaves' `field`, and gives the copy's root.
    fn choose(&mut self, web: &Web, field: Field) -> Value {
        let mut copies: FxHashMap<Value, Value> = FxHashMap::default();
        for &(leaf, mode) in &web.leaves {
            let part = match (field, mode.index) {
                (Field::Base, _) => mode.base,
                (Field::Index, Some((index, _))) => index,
                (Field::Index, None) => self.function.constant(Type::I64, 0),
                (Field::Offset, _) => self.function.constant(Type::I64, mode.offset as u64),
            };
            copies.insert(leaf, part);
        }
        let ty = if field == Field::Base { Type::PTR } else { Type::I64 };
        for &choice in &web.choices {
            let inst = Inst { ty, ..self.function[choice].clone() };
            let copy = match inst.kind {
                Kind::Param => self.function.add_inst(inst),
                _ => self.twins.add(self.function, choice, inst),
            };

            copies.insert(choice, copy);
        }
        for &choice in &web.choices {
            let copy = copies[&choice];
            if self.function[copy].kind != Kind::Param {
                self.function[copy].args[1..].iter_mut().for_each(|arm| *arm = copies[arm]);

                continue;
            }
            let home = self.homes[choice].expect("a parameter has a block");
            let params = &mut self.function[home].params;
            let at = params.iter().position(|&param| param == choice).expect("it is the block's");
            params.push(copy);
            for from in self.sources(home) {
                let edges = self.function[from].exit.edges_mut().iter_mut();
                edges
                    .filter(|edge| edge.target == home)
                    .for_each(|edge| edge.args.push(copies[&edge.args[at]]));
            }
        }
        copies[&web.choices[0]]
    }
}

impl Mode {
    fn build(self, builder: &mut Builder<'_>) -> Value {
        let mut address = self.base;
        if let Some((index, scale)) = self.index {
            let bytes = if scale == 1 { index } else { builder.op_with(Op::Mul, index, scale) };
            address = builder.op(Op::Offset, &[address, bytes]);
        }
        if self.offset == 0 { address } else { builder.op_with(Op::Offset, address, self.offset) }
    }
}
