//! Follows addresses from trip to trip, and keeps them within their buffers.

use terna_expr::Node;
use terna_ir::Op;

use super::Planner;
use crate::vectorize::linear::{Line, Linear};
use crate::vectorize::needs::Needs;
use crate::vectorize::terms::Source;
use crate::vectorize::work::Place;

impl Planner<'_> {
    /// Requires what it takes for `address` to move by equal steps, if anything can.
    pub fn line(&mut self, address: Node) -> Option<(Line, Place)> {
        let mut needs = Needs::default();
        let line = self.forecast.line(self.terms, address, &mut needs)?;
        let base = Linear { constant: 0, ..line.start.clone() }.address(self.terms)?;
        let place =
            Place::Line { base, offset: line.start.constant, step: line.step.integer(self.terms) };
        self.needs.extend(&needs);
        Some((line, place))
    }

    /// An address or an offset as vector code starts.
    pub fn point(&mut self, node: Node) -> Linear {
        let is_invariant = self.forecast.is_invariant(self.terms, node);
        let line =
            is_invariant.then(|| self.forecast.line(self.terms, node, &mut Needs::default()));
        line.flatten().map_or_else(|| Linear::term(node), |line| line.start)
    }

    /// The first address of the buffer that `address` was made from, and its end.
    pub fn buffer(&mut self, mut address: Node) -> Option<[Linear; 2]> {
        while let Some((Op::Offset, operands)) = self.terms.as_apply(address) {
            address = operands[0];
        }
        let Source::Outside(buffer) = self.terms.source(address)? else { return None };
        let extent = *self.terms.extents.get(&buffer)?;
        Some(extent.map(|offset| Linear::term(address).add(1, &self.point(offset))))
    }

    /// The first address of a buffer, and the furthest from it that `size` bytes can begin.
    fn room(&mut self, address: Node, size: i64) -> Option<(Linear, Linear)> {
        let [first, end] = self.buffer(address)?;
        let furthest = end.add(-1, &first).plus(-size);
        let ends = [self.terms.int(0), furthest.integer(self.terms)];
        self.needs.hold(self.terms.op(Op::Le, &ends));
        Some((first, furthest))
    }

    pub fn require_in_buffer(&mut self, line: &Line, size: i64) -> Option<()> {
        let (first, furthest) = self.room(line.start.base(self.terms)?, size)?;
        let offset = line.add(-1, &Line::flat(first));
        self.needs.order(self.terms, Op::ULe, &offset, &Line::flat(furthest))
    }

    /// An address that can always be read, and is `address` wherever the scalar loop reads that.
    pub fn clamp(&mut self, address: Node, size: i64) -> Option<Node> {
        let (first, furthest) = self.room(address, size)?;
        let (first, furthest) = (first.address(self.terms)?, furthest.integer(self.terms));
        let ends = [address, first].map(|end| self.terms.bits_of(end));
        let offset = self.terms.op(Op::Sub, &ends);
        let offset = self.terms.op(Op::UMin, &[offset, furthest]);
        Some(self.terms.op(Op::Offset, &[first, offset]))
    }
}
