//! Carries in a register the element that one trip of a loop stores and the next one loads, as in
//! `y[i] = y[i - 1] + x` and `out[j] += x`.
//!
//! The stores stay, so other loads may overlap the element. Only its own loads go, and with them
//! the wait for each store.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use terna_ir::{Block, Builder, Exit, Function, Inst, Kind, Op, Replacements, Type, Value, Values};

use crate::clean::sole;
use crate::trip::Trip;
use crate::{Context, preheader};

/// How many of a loop's loads are tried.
const MOST_LOADS: usize = 16;
/// How many instructions deep an address is followed.
const DEPTH: u32 = 8;

pub fn run(function: &mut Function, _: &mut Context<'_>) {
    let (cfg, loops) = preheader::insert(function);
    let homes = function.homes(cfg.order());
    let mut replacements = Replacements::default();
    for id in loops.iter().filter(|&id| loops[id].is_innermost) {
        let Some(preheader) = preheader::of(function, &cfg, loops[id].header) else { continue };
        let trip = Trip { loops: &loops, id, homes: &homes };
        let insts = loops[id].blocks.iter().flat_map(|&block| &function[block].insts);
        let mut loads = (insts.map(|&value| &function[value]))
            .filter(|inst| inst.kind == Kind::Load && !inst.ty.is_vector())
            .take(MOST_LOADS);
        let Some(element) = loads.find_map(|load| trip.follow(function, load)) else { continue };

        let mut builder =
            Builder { origin: function[element.address].origin, function, block: preheader };
        let address = trip.on_entry(&mut builder, element.address);
        let first = load_safely(&mut builder, element.buffer, address, element.ty);
        function[preheader].exit.edges_mut()[0].args.push(first);
        carry(function, &loops[id].blocks, &element, &mut replacements);
    }
    function.replace_uses(&replacements);
}

/// What a trip loads, and the trip before has always left in a register.
struct Element {
    address: Value,
    buffer: Value,
    ty: Type,
    /// Whether it is the same element on every trip.
    is_fixed: bool,
    /// The loads that come before anything could have changed it.
    loads: Values,
    /// The loads and stores of the next trip's element.
    sources: Values,
}

/// Which elements are in a register at some point of a trip.
#[derive(Clone, Copy)]
struct Held {
    current: bool,
    next: bool,
}

impl Trip<'_> {
    /// The element that `load` reads, if it can be carried.
    fn follow(&self, function: &Function, load: &Inst) -> Option<Element> {
        let (address, ty, header) = (load.args[0], load.ty, self.blocks()[0]);
        let buffer = buffer_of(function, address).filter(|&buffer| !self.defines(buffer))?;
        let is_fixed = !self.defines(address);
        let mut element =
            Element { address, buffer, ty, is_fixed, loads: Values::new(), sources: Values::new() };
        let mut arrivals = FxHashMap::from_iter([(header, Held { current: true, next: is_fixed })]);
        for &block in self.blocks() {
            let mut held = arrivals.remove(&block)?;
            for &value in &function[block].insts {
                let inst = &function[value];
                let is_source = accessed(function, inst) == Some(ty)
                    && self.lead(function, address, inst.args[0], DEPTH) == Some(0);
                if inst.kind.writes_memory() {
                    held = Held { current: is_source && is_fixed, next: false };
                } else if held.current
                    && inst.kind == Kind::Load
                    && (inst.args[0], inst.ty) == (address, ty)
                {
                    element.loads.push(value);
                    continue;
                }
                held.next |= is_source;
                element.sources.extend(is_source.then_some(value));
            }
            if let Exit::Opaque(..) = function[block].exit {
                return None;
            }
            for edge in function[block].exit.edges() {
                if edge.target == header {
                    if !held.next {
                        return None;
                    }
                } else if self.loops.contains(self.id, edge.target) {
                    let all = arrivals.entry(edge.target).or_insert(held);
                    *all =
                        Held { current: all.current && held.current, next: all.next && held.next };
                }
            }
        }
        // An arrival that is left over came round a cycle with two entries.
        let is_stored = element.sources.iter().any(|&source| function[source].kind == Kind::Store);
        (arrivals.is_empty() && is_stored && !element.loads.is_empty()).then_some(element)
    }

    /// How much greater `later` is on the next trip than `now` is on this one, if that is constant.
    /// A value from outside the loop leads itself by nothing, at any depth.
    fn lead(&self, function: &Function, later: Value, now: Value, depth: u32) -> Option<i64> {
        let ty = function.ty(later);
        if ty.is_float() || ty != function.ty(now) || depth == 0 {
            return (later == now && !self.defines(later)).then_some(0);
        }
        let ((later, plus), (now, minus)) = (function.split(later), function.split(now));
        let constant = ty.elem.signed(plus.wrapping_sub(minus));
        let (Some(later), Some(now)) = (later, now) else {
            return (later == now).then_some(constant);
        };
        let (a, b) = (&function[later], &function[now]);
        let operand = |at: usize| self.lead(function, a.args[at], b.args[at], depth - 1);
        let lead = match (a.kind, b.kind) {
            _ if later == now && !self.defines(later) => 0,
            (Kind::Param, _) => {
                sole(self.next(function, later)?.map(|next| function.distance(now, next)))??
            }
            (Kind::Pure(Op::Add), Kind::Pure(Op::Add))
            | (Kind::Pure(Op::Offset), Kind::Pure(Op::Offset)) => {
                operand(0)?.wrapping_add(operand(1)?)
            }
            (Kind::Pure(Op::Mul), Kind::Pure(Op::Mul))
                if let Some(factor) =
                    function.as_constant(a.args[1]).filter(|_| a.args[1] == b.args[1]) =>
            {
                operand(0)?.wrapping_mul(ty.elem.signed(factor))
            }
            (Kind::Pure(x), Kind::Pure(y)) if x != y => return None,
            (Kind::Pure(_), Kind::Pure(_)) | (Kind::Index(_), Kind::Index(_)) => {
                (0..a.args.len()).all(|at| operand(at) == Some(0)).then_some(0)?
            }
            _ => return None,
        };
        Some(lead.wrapping_add(constant))
    }
}

/// The type that a load or a store moves.
fn accessed(function: &Function, inst: &Inst) -> Option<Type> {
    match inst.kind {
        Kind::Load => Some(inst.ty),
        Kind::Store => Some(function.ty(inst.args[1])),
        _ => None,
    }
}

fn buffer_of(function: &Function, address: Value) -> Option<Value> {
    let bases = std::iter::successors(Some(address), |&inner| match function.as_pure(inner)? {
        (Op::Offset, &[base, _]) => Some(base),
        _ => None,
    });
    bases.last().filter(|&base| function[base].kind == Kind::Buffer)
}

/// Loads what is at `address` if that is within its buffer, and otherwise anything.
fn load_safely(builder: &mut Builder<'_>, buffer: Value, address: Value, ty: Type) -> Value {
    let [low, high] = [1, 2].map(|at| builder.function[buffer].args[at]);
    let bits =
        [address, buffer].map(|pointer| builder.typed_op(Op::Bitcast, Type::I64, &[pointer]));
    let (offset, last) =
        (builder.op(Op::Sub, &bits), builder.op_with(Op::Sub, high, ty.bytes().into()));
    let tests = [[low, offset], [offset, last]].map(|ordered| builder.op(Op::Le, &ordered));
    let choices = [builder.op(Op::And, &tests), address, builder.scratch(8)];
    let safe = builder.op(Op::Select, &choices);
    builder.load(ty, safe)
}

/// Passes the latest element to every block of the loop, and uses that in place of the loads.
fn carry(
    function: &mut Function,
    blocks: &[Block],
    element: &Element,
    replacements: &mut Replacements,
) {
    let mut params = SecondaryMap::new();
    blocks.iter().for_each(|&block| params[block] = Some(function.add_param(block, element.ty)));
    let param = |block: Block| params[block].expect("every block was given one");
    for &block in blocks {
        let mut latest = param(block);
        for &value in &function[block].insts {
            if element.loads.contains(&value) {
                replacements
                    .insert(value, if element.is_fixed { latest } else { param(blocks[0]) });
            } else if element.sources.contains(&value) {
                let is_store = function[value].kind == Kind::Store;
                latest = if is_store { function[value].args[1] } else { value };
            }
        }
        let edges = function[block].exit.edges_mut().iter_mut();
        edges.filter(|edge| params[edge.target].is_some()).for_each(|edge| edge.args.push(latest));
    }
}
