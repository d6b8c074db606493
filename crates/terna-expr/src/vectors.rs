//! Rewrites that move lanes. They depend on lane counts, which rules cannot speak of.

use smallvec::SmallVec;

use crate::{Def, Fold, Intrinsic, Node, Op, Simplifier, Type};

/// Lane `.1` of the value `.0`.
type Lane = (Node, u16);

/// Shuffles of more lanes than this are left alone.
const MAX_TRACED_LANES: u16 = 256;

impl Simplifier {
    /// A simpler form of an operation that takes or gives a vector.
    pub(crate) fn rewrite_vector(&mut self, op: Op, ty: Type, operands: &[Node]) -> Option<Node> {
        let first = operands[0];
        let (name, result) = match op {
            Op::Broadcast | Op::Ramp | Op::Reduce(_) if self.graph.ty(first) == ty => {
                ("one part", first)
            }
            Op::Broadcast => match self.graph.def(first) {
                Def::Constant(bits) => ("constant lanes", self.graph.constant(ty, bits)),
                Def::Apply(Op::Broadcast, &[inner]) => {
                    ("nested broadcast", self.build(op, ty, &[inner]))
                }
                _ => return None,
            },
            Op::Ramp => ("simpler ramp", self.simplify_ramp(ty, first, operands[1])?),
            Op::Reduce(fold @ (Fold::Min | Fold::Max))
                if ty.is_exact() && !ty.is_vector() && self.as_ramp(first).is_some() =>
            {
                ("a ramp's extreme is at one end", self.ramp_end(fold, first)?)
            }
            Op::Reduce(fold) => {
                ("reduction of a broadcast", self.reduce_broadcast(fold, ty, first)?)
            }
            Op::Slice { .. }
            | Op::Interleave(_)
            | Op::Concat
            | Op::Intrinsic(Intrinsic::Shuffle) => {
                ("lanes traced to their source", self.simplify_shuffle(op, ty, operands)?)
            }
            // The vectoriser has chosen which values to compute in vectors.
            _ if !self.text || !op.is_lanewise() => return None,
            _ => match self.hoist(op, ty, operands) {
                Some(result) => ("operation before shuffle", result),
                None => ("arithmetic on a ramp", self.ramp_arithmetic(op, ty, operands)?),
            },
        };
        self.record(name, (op, ty, operands), result);
        Some(result)
    }

    /// The scalar that is in every lane.
    fn uniform(&mut self, node: Node) -> Option<Node> {
        let lane = self.graph.ty(node).lane();
        match self.graph.def(node) {
            _ if self.graph.ty(node) == lane => Some(node),
            Def::Constant(bits) => Some(self.graph.constant(lane, bits)),
            Def::Apply(Op::Broadcast, &[inner]) if self.graph.ty(inner) == lane => Some(inner),
            _ => None,
        }
    }

    /// The base and step of a ramp of scalars.
    fn as_ramp(&self, node: Node) -> Option<[Node; 2]> {
        match self.graph.def(node) {
            Def::Apply(Op::Ramp, &[base, step]) if !self.graph.ty(base).is_vector() => {
                Some([base, step])
            }
            _ => None,
        }
    }

    /// Whether sums and products of this type may be regrouped.
    pub(crate) fn regroups(&self, ty: Type) -> bool {
        ty.is_int() || self.mode.fast_math
    }

    fn times(&mut self, step: Node, count: i64) -> Option<Node> {
        let ty = self.graph.ty(step);
        let bits = if ty.is_float() { ty.elem.encode_float(count as f64) } else { count as u64 };
        let count = self.graph.constant(ty, bits);
        self.build_checked(Op::Mul, ty, &[step, count])
    }

    fn simplify_ramp(&mut self, ty: Type, base: Node, step: Node) -> Option<Node> {
        if !self.regroups(ty) {
            return None;
        }
        if self.graph.as_constant(step) == Some(0) {
            return Some(self.build(Op::Broadcast, ty, &[base]));
        }
        let [inner_base, inner_step] = self.as_ramp(base)?;
        let continued = self.times(inner_step, self.graph.ty(base).lanes.into())?;
        (self.uniform(step)? == continued)
            .then(|| self.build(Op::Ramp, ty, &[inner_base, inner_step]))
    }

    fn ramp_end(&mut self, fold: Fold, ramp: Node) -> Option<Node> {
        let ([base, step], ty) = (self.as_ramp(ramp)?, self.graph.ty(ramp));
        let rises = ty.elem.signed(self.graph.as_constant(step)?) > 0;
        let advance = self
            .times(step, if rises == (fold == Fold::Max) { i64::from(ty.lanes) - 1 } else { 0 })?;
        self.build_checked(Op::Add, ty.lane(), &[base, advance])
    }

    fn reduce_broadcast(&mut self, fold: Fold, ty: Type, vector: Node) -> Option<Node> {
        let run = self.graph.ty(vector).lanes / ty.lanes;
        let part = self.uniform(vector).or(match self.graph.def(vector) {
            Def::Apply(Op::Broadcast, &[part]) => Some(part),
            _ => None,
        })?;
        let part_type = self.graph.ty(part);
        if !run.is_multiple_of(part_type.lanes) || !self.regroups(ty) {
            return None;
        }
        let folded = match fold {
            Fold::Min | Fold::Max | Fold::UMin | Fold::UMax | Fold::And | Fold::Or => {
                self.build(Op::Reduce(fold), ty.lane(), &[part])
            }
            Fold::Add if !part_type.is_vector() => self.times(part, run.into())?,
            _ => return None,
        };
        Some(self.build(Op::Broadcast, ty, &[folded]))
    }

    /// Does a lanewise operation before the broadcast or slice that all its operands share.
    fn hoist(&mut self, op: Op, ty: Type, operands: &[Node]) -> Option<Node> {
        let scalars: SmallVec<[_; 3]> = operands.iter().map(|&a| self.uniform(a)).collect();
        if let Some(scalars) = scalars.iter().copied().collect::<Option<SmallVec<[_; 3]>>>() {
            let scalar = self.build_checked(op, ty.lane(), &scalars)?;
            return Some(self.build(Op::Broadcast, ty, &[scalar]));
        }
        let (a, b) = (operands[0], *operands.get(1)?);
        if op == Op::Select {
            let condition = scalars[0].filter(|&scalar| scalar != a)?;
            return Some(self.build(op, ty, &[condition, b, operands[2]]));
        }
        match (self.graph.parts(a)?, self.graph.parts(b)) {
            ((slice @ Op::Slice { .. }, [x, ..]), Some((other, [y, ..])))
                if slice == other && self.graph.ty(x) == self.graph.ty(y) && !ty.is_exact() =>
            {
                let whole = self.build(op, ty.with_lanes(self.graph.ty(x).lanes), &[x, y]);
                Some(self.build(slice, ty, &[whole]))
            }
            // (v op x4(a)) op x4(b) is v op x4(a op b).
            ((inner, [x, y, _]), _)
                if inner == op && Fold::of(op).is_some() && self.regroups(ty) =>
            {
                let (vector, scalar) = match self.uniform(y) {
                    Some(scalar) => (x, scalar),
                    None => (y, self.uniform(x)?),
                };
                let scalar = self.build_checked(op, ty.lane(), &[scalar, scalars[1]?])?;
                let spread = self.build(Op::Broadcast, ty, &[scalar]);
                Some(self.build(op, ty, &[vector, spread]))
            }
            _ => None,
        }
    }

    fn ramp_arithmetic(&mut self, op: Op, ty: Type, operands: &[Node]) -> Option<Node> {
        let &[a, b] = operands else { return None };
        if !self.regroups(ty) {
            return None;
        }
        let lane = ty.lane();
        let zero = self.graph.constant(lane, 0);
        let mut parts = |node| self.as_ramp(node).or_else(|| Some([self.uniform(node)?, zero]));
        let ([a, a_step], [b, b_step]) = (parts(a)?, parts(b)?);
        let step = match op {
            Op::Add | Op::Sub => [a_step, b_step],
            Op::Mul if b_step == zero => [a_step, b],
            Op::Mul if a_step == zero => [a, b_step],
            _ => return None,
        };
        let ramp = [self.build_checked(op, lane, &[a, b])?, self.build_checked(op, lane, &step)?];
        Some(self.build(Op::Ramp, ty, &ramp))
    }

    /// The lane that a shuffle puts in its lane `index`, or `None` if `op` is no shuffle.
    fn source(&self, op: Op, ty: Type, operands: &[Node], index: u16) -> Option<Lane> {
        let (first, lanes) = (operands[0], self.graph.ty(operands[0]).lanes);
        Some(match op {
            Op::Broadcast => (first, index % lanes),
            Op::Concat if index < lanes => (first, index),
            Op::Concat => (operands[1], index - lanes),
            Op::Slice { start, stride } => {
                (first, (i32::from(start) + i32::from(index) * i32::from(stride)) as u16)
            }
            Op::Interleave(parts) => (first, index % parts * (ty.lanes / parts) + index / parts),
            Op::Intrinsic(Intrinsic::Shuffle) => {
                let listed = self.trace((operands[1], index)).0;
                (first, self.graph.as_constant(listed)? as u16)
            }
            _ => return None,
        })
    }

    /// Follows a lane back through shuffles.
    fn trace(&self, mut lane: Lane) -> Lane {
        for _ in 0..32 {
            let Def::Apply(op, operands) = self.graph.def(lane.0) else { break };
            let Some(source) = self.source(op, self.graph.ty(lane.0), operands, lane.1) else {
                break;
            };
            lane = source;
        }
        lane
    }

    fn simplify_shuffle(&mut self, op: Op, ty: Type, operands: &[Node]) -> Option<Node> {
        if ty.lanes > MAX_TRACED_LANES {
            return None;
        }
        let traced = |index| Some(self.trace(self.source(op, ty, operands, index)?));
        let lanes: Vec<Lane> = (0..ty.lanes).map(traced).collect::<Option<_>>()?;
        let (source, start) = lanes[0];
        let stride = lanes.get(1).map_or(1, |second| i32::from(second.1) - i32::from(start));
        let expected = |index: i32| (source, (i32::from(start) + index * stride) as u16);
        let whole = self.graph.ty(source);
        if let Some(bits) = self.graph.as_constant(source)
            && lanes.iter().all(|lane| self.graph.as_constant(lane.0) == Some(bits))
        {
            return Some(self.graph.constant(ty, bits));
        }
        if let Some(ramp) = self.join_ramps(ty, &lanes) {
            return Some(ramp);
        }
        if !lanes.iter().zip(0..).all(|(&lane, index)| lane == expected(index)) {
            return None;
        }
        let slice = Op::Slice { start, stride: stride.try_into().ok()? };
        if whole == ty && start == 0 && stride == 1 {
            Some(source)
        } else if !whole.is_vector() {
            Some(self.build(Op::Broadcast, ty, &[source]))
        } else {
            // The back ends know only the slices that they asked for.
            (self.text && (slice, source) != (op, operands[0]))
                .then(|| self.graph.intern(slice, ty, &[source]))
        }
    }

    /// The one ramp that has these lanes of other ramps.
    fn join_ramps(&mut self, ty: Type, lanes: &[Lane]) -> Option<Node> {
        if !self.text
            || !self.regroups(ty)
            || !lanes.iter().all(|lane| self.as_ramp(lane.0).is_some())
        {
            return None;
        }
        let lane = ty.lane();
        let mut values = Vec::new();
        for &(ramp, index) in lanes {
            let [base, step] = self.as_ramp(ramp)?;
            let advance = self.times(step, index.into())?;
            values.push(self.build_checked(Op::Add, lane, &[base, advance])?);
        }
        let Some(&second) = values.get(1) else { return Some(values[0]) };
        let step = self.difference(second, values[0])?;
        let evenly = values.windows(2).all(|pair| self.difference(pair[1], pair[0]) == Some(step));
        evenly.then(|| self.build(Op::Ramp, ty, &[values[0], step]))
    }
}
