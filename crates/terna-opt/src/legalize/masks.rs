//! Tests narrow flags in the wide lanes that they choose between.
//!
//! Without mask registers, widening the mask takes shuffles. Widening the flags as they are loaded
//! takes none.

use cranelift_entity::SecondaryMap;
use terna_ir::{Block, Builder, Function, Inst, Kind, Op, Type, Value};

pub fn run(function: &mut Function, blocks: &[Block]) {
    let narrowest_uses = narrowest_uses(function, blocks);
    for &block in blocks {
        for value in std::mem::take(&mut function[block].insts) {
            if let Some((Op::Eq | Op::Ne, &[flags, constant])) = function.as_pure(value)
                && let Inst { kind: Kind::Load, ty, origin, .. } = function[flags]
                && let Some(bits) =
                    function.as_constant(constant).filter(|_| ty.is_vector() && ty.is_int())
                && let Some(wide) = narrowest_uses[value].filter(|&wide| wide > ty.bits())
            {
                let wide = Type::int(wide).with_lanes(ty.lanes);
                let flags =
                    Builder { function, block, origin }.typed_op(Op::UExtend, wide, &[flags]);
                function[value].args = [flags, function.constant(wide, bits)].into_iter().collect();
            }
            function[block].insts.push(value);
        }
    }
}

/// For each vector of booleans, the narrowest lanes that it chooses between. Any other use is 0.
fn narrowest_uses(function: &Function, blocks: &[Block]) -> SecondaryMap<Value, Option<u32>> {
    let mut narrowest: SecondaryMap<Value, Option<u32>> = SecondaryMap::new();
    let is_mask = |&mask: &Value| function.ty(mask).is_bool() && function.ty(mask).is_vector();
    for &block in blocks.iter().rev() {
        function[block].exit.uses().filter(is_mask).for_each(|mask| narrowest[mask] = Some(0));
        for &value in function[block].insts.iter().rev() {
            let inst = &function[value];
            for mask in inst.args.iter().copied().filter(is_mask) {
                let bits = match inst.kind {
                    Kind::Pure(Op::And | Op::Or | Op::Xor | Op::Not) => narrowest[value],
                    Kind::Pure(Op::Select) => Some(inst.ty.bits()),
                    _ => Some(0),
                };
                narrowest[mask] = narrowest[mask].into_iter().chain(bits).min();
            }
        }
    }
    narrowest
}
