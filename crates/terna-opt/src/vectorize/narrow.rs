//! Moves integer arithmetic to the narrowest lanes that give the same result.
//!
//! Two things allow it: a use may need only the low bits, and a range may show that the high
//! bits only repeat the sign.

use rustc_hash::FxHashMap;
use terna_expr::Node;
use terna_ir::{Flags, Op, Type};

use super::forecast::Forecast;
use super::needs::Needs;
use super::terms::{Operands, Source, TermMap, Terms};
use crate::fit::Fit;

pub struct Narrower<'a> {
    pub terms: &'a mut Terms,
    forecast: &'a mut Forecast,
    needs: &'a mut Needs,
    /// Lanes narrower than the loop's data would only add conversions.
    least_bits: u32,
    /// Whether the loop stores, and only in 32 bits or fewer.
    pub stores_narrow: bool,
    /// Whether lanes may be narrowed on a guess, which each trip tests.
    pub may_misfit: bool,
    /// The conditions under which a trip's numbers do not fit the lanes that they were given.
    pub misfits: Vec<Node>,
    prepared: TermMap,
    narrowed: FxHashMap<(Node, u32), Node>,
}

impl<'a> Narrower<'a> {
    pub fn new(
        terms: &'a mut Terms,
        forecast: &'a mut Forecast,
        needs: &'a mut Needs,
        least_bits: u32,
    ) -> Narrower<'a> {
        Narrower {
            terms,
            forecast,
            needs,
            least_bits,
            stores_narrow: false,
            may_misfit: false,
            misfits: Vec::new(),
            prepared: TermMap::default(),
            narrowed: FxHashMap::default(),
        }
    }

    /// An equal term of the same type, computed in narrow lanes.
    pub fn whole(&mut self, node: Node) -> Node {
        let prepared = self.prepare(node);
        self.within(prepared, None)
    }

    /// A prepared term in the lanes of `fit`, or else in its own.
    pub fn within(&mut self, node: Node, fit: Option<Fit>) -> Node {
        match fit {
            Some(Fit { extend: Op::Convert, .. }) => {
                let (_, operands) =
                    self.terms.as_apply(node).expect("the fit came from a conversion");
                self.within(operands[0], None)
            }
            _ => self.low(node, fit.map_or(self.terms.ty(node).bits(), |fit| fit.bits)),
        }
    }

    /// The narrowest lanes that hold all of `nodes`, if they are narrower than their own.
    pub fn fit(&self, nodes: &[Node]) -> Option<Fit> {
        match (nodes, self.terms.as_apply(nodes[0])) {
            ([wide], Some((Op::Convert, _))) if self.terms.ty(*wide) == Type::F64 => {
                Some(Fit { bits: 32, extend: Op::Convert })
            }
            _ => self.fit_times(nodes, 1),
        }
    }

    /// The same for sums of up to `count` of them.
    pub fn fit_times(&self, nodes: &[Node], count: u32) -> Option<Fit> {
        let ty = Some(self.terms.ty(nodes[0])).filter(|ty| ty.is_int())?;
        let ranges = || nodes.iter().map(|&node| self.terms.facts(node).signed());
        let least = i128::from(ranges().map(|range| range.min).min()?) * i128::from(count);
        let most = i128::from(ranges().map(|range| range.max).max()?) * i128::from(count);
        Fit::of(least, most, self.least_bits..ty.bits())
    }

    /// Gives narrow ranges to the wide values that narrow ones are mixed with: counters, and
    /// thresholds and bounds from before the loop.
    pub fn prepare(&mut self, node: Node) -> Node {
        if self.forecast.is_invariant(self.terms, node) {
            return node;
        }
        if let Some(&known) = self.prepared.get(&node) {
            return known;
        }
        let result = match self.terms.as_apply(node) {
            Some((op, operands)) => {
                let operands: Operands =
                    operands.iter().map(|&operand| self.prepare(operand)).collect();
                self.with_clamped_bound(op, &operands)
                    .or_else(|| self.with_small_operand(op, &operands))
                    .or_else(|| self.small_division(op, &operands))
                    .or_else(|| self.with_small_arm(op, &operands))
                    .or_else(|| self.small_conversion(node, op, &operands))
                    .unwrap_or_else(|| self.terms.build(op, self.terms.ty(node), &operands))
            }
            None => self.small_counter(node).unwrap_or(node),
        };
        self.prepared.insert(node, result);
        result
    }

    /// A counter with short steps is taken to fit 32 bits.
    fn small_counter(&mut self, node: Node) -> Option<Node> {
        let is_state = matches!(self.terms.source(node), Some(Source::State(_)));
        if !is_state || self.terms.ty(node) != Type::I64 || self.least_bits > 32 {
            return None;
        }
        let line = self.forecast.line(self.terms, node, self.needs)?;
        line.step.as_constant().filter(|step| step.unsigned_abs() <= 16)?;
        self.needs.within(self.terms, &line, i32::MIN.into(), u32::MAX.into())?;
        let low = self.terms.resize(node, 32, Op::Extend);
        Some(self.terms.resize(low, 64, Op::Extend))
    }

    /// A comparison, minimum or maximum of a narrow `x` and a wide invariant, by way of the value
    /// nearest to the invariant that `x` could have.
    fn with_clamped_bound(&mut self, op: Op, operands: &[Node]) -> Option<Node> {
        let &[a, b] = operands else { return None };
        let is_first = self.forecast.is_invariant(self.terms, b);
        let (x, bound) = if is_first { (a, b) } else { (b, a) };
        let is_clamp = matches!(op, Op::Min | Op::Max) && self.terms.as_constant(bound).is_none();
        let is_ordering = is_clamp || matches!(op, Op::Lt | Op::Le | Op::Eq | Op::Ne);
        if !is_ordering
            || !self.terms.ty(x).is_int()
            || !self.forecast.is_invariant(self.terms, bound)
        {
            return None;
        }
        let fit = self
            .fit(&[x])
            .filter(|own| self.fit(&[x, bound]).is_none_or(|both| both.bits > own.bits))?;
        let nearest = self.clamp(bound, fit.limits());
        let in_place = |x: Node, bound: Node| if is_first { [x, bound] } else { [bound, x] };
        let narrow = self.terms.op(op, &in_place(x, nearest));
        if is_clamp {
            // Only a bound that would win on every trip is left to the scalar loop.
            let winner = self.terms.op(op, &[nearest, bound]);
            self.needs.hold(self.terms.op(Op::Eq, &[winner, nearest]));
            return Some(narrow);
        }
        let rest = self.terms.op(op, &in_place(nearest, bound));
        Some(
            self.terms
                .op(if matches!(op, Op::Lt | Op::Ne) { Op::Or } else { Op::And }, &[narrow, rest]),
        )
    }

    /// A sum or product of small data and a wide invariant, which is taken to be small too where
    /// the results are.
    fn with_small_operand(&mut self, op: Op, operands: &[Node]) -> Option<Node> {
        let (&[a, b], Op::Add | Op::Sub | Op::Mul, true) = (operands, op, self.stores_narrow)
        else {
            return None;
        };
        let is_first = self.forecast.is_invariant(self.terms, b);
        let (x, wide) = if is_first { (a, b) } else { (b, a) };
        let bits =
            self.fit(&[x]).filter(|fit| fit.bits <= 16 && self.is_wide_invariant(wide))?.bits;
        let most = 1 << if op == Op::Mul { 30 - bits } else { 2 * bits - 2 };
        let small = self.assume_within(wide, (-most, most));
        Some(self.terms.op(op, &if is_first { [x, small] } else { [small, x] }))
    }

    /// A division by a variable in 32 bits, since no vector divides wider lanes. An invariant
    /// divisor is taken to be positive.
    fn small_division(&mut self, op: Op, operands: &[Node]) -> Option<Node> {
        let (Op::Div | Op::Mod | Op::Quot | Op::Rem, &[x, mut divisor]) = (op, operands) else {
            return None;
        };
        let is_variable =
            self.terms.ty(x) == Type::I64 && self.terms.as_constant(divisor).is_none();
        if !is_variable || self.fit(operands).is_some() || !self.may_misfit {
            return None;
        }
        if self.is_wide_invariant(divisor) {
            divisor = self.assume_within(divisor, (1, i32::MAX.into()));
        }
        if self.fit(&[x, divisor]).is_some() {
            return Some(self.terms.op(op, &[x, divisor]));
        }
        // The lowest number is left out, since its quotient by -1 does not fit.
        let small = [x, divisor].map(|wide| {
            let shifted = self.terms.op_with(Op::Add, wide, i32::MAX.into());
            let fits = self.terms.op_with(Op::ULt, shifted, u32::MAX.into());
            self.misfits.push(self.terms.not(fits));
            self.terms.resize(wide, 32, Op::Extend)
        });
        let result = self.terms.op(op, &small);
        Some(self.terms.resize(result, 64, Op::Extend))
    }

    /// A select between narrow data and a wide invariant, which is taken to be as narrow where
    /// the results are.
    fn with_small_arm(&mut self, op: Op, operands: &[Node]) -> Option<Node> {
        let (Op::Select, &[condition, a, b], true) = (op, operands, self.stores_narrow) else {
            return None;
        };
        let (x, wide) = if self.is_wide_invariant(b) { (a, b) } else { (b, a) };
        let is_mixed = self.is_wide_invariant(wide) && !self.forecast.is_invariant(self.terms, x);
        let fit = self.fit_times(&[x], 1).filter(|_| is_mixed)?;
        let small = self.assume_within(wide, fit.limits());
        Some(if wide == b {
            self.terms.select(condition, x, small)
        } else {
            self.terms.select(condition, small, x)
        })
    }

    /// A float made an integer, which is taken to fit 32 bits where the results do.
    fn small_conversion(&mut self, node: Node, op: Op, operands: &[Node]) -> Option<Node> {
        let (Op::ToInt, Type::I64, true) =
            (op, self.terms.ty(node), self.stores_narrow && self.may_misfit)
        else {
            return None;
        };
        let ty = self.terms.ty(operands[0]);
        let top = self.terms.constant(ty, ty.elem.encode_float(2f64.powi(31)));
        let size = self.terms.op(Op::Abs, operands);
        let misfit = self.terms.op(Op::Le, &[top, size]);
        let small = self.terms.build(Op::ToInt, Type::I32, operands);
        self.terms.share_flags(small, self.terms.flags.get(&node).copied().unwrap_or(Flags::NONE));
        self.misfits.push(misfit);
        Some(self.terms.resize(small, 64, Op::Extend))
    }

    fn is_wide_invariant(&self, node: Node) -> bool {
        self.terms.ty(node) == Type::I64
            && self.forecast.is_invariant(self.terms, node)
            && self.terms.as_constant(node).is_none()
            && self.fit(&[node]).is_none()
    }

    /// The invariant, with a range that vector code requires of it.
    fn assume_within(&mut self, node: Node, range: (i64, i64)) -> Node {
        let small = self.clamp(node, range);
        self.needs.hold(self.terms.op(Op::Eq, &[small, node]));
        small
    }

    fn clamp(&mut self, node: Node, (low, high): (i64, i64)) -> Node {
        let raised = self.terms.op_with(Op::Max, node, low);
        self.terms.op_with(Op::Min, raised, high)
    }

    /// The low `bits` bits of a prepared term.
    fn low(&mut self, node: Node, bits: u32) -> Node {
        if self.forecast.is_invariant(self.terms, node) || self.terms.as_apply(node).is_none() {
            return self.terms.resize(node, bits, Op::Extend);
        }
        if let Some(&known) = self.narrowed.get(&(node, bits)) {
            return known;
        }
        let result = match self.fit_times(&[node], 1) {
            Some(fit) if fit.bits < bits => {
                let low = self.low(node, fit.bits);
                self.terms.resize(low, bits, fit.extend)
            }
            _ => self.saturated(node, bits).unwrap_or_else(|| self.apply(node, bits)),
        };
        self.narrowed.insert((node, bits), result);
        result
    }

    fn apply(&mut self, node: Node, bits: u32) -> Node {
        use Op::*;
        let (op, operands) =
            self.terms.as_apply(node).expect("variables have no operands to narrow");
        let ty = self.terms.ty(node);
        let count = operands.get(1).and_then(|&count| self.terms.as_constant(count));
        let count = count.filter(|&count| count < bits.into()).map(|count| count as u32);
        let own = Fit { bits: self.terms.ty(operands[0]).bits(), extend: Extend };
        let modular = Fit { bits, extend: Extend };
        let fit = match op {
            Narrow => return self.low(operands[0], bits),
            Extend | UExtend => {
                let low = self.low(operands[0], bits.min(own.bits));
                return self.terms.resize(low, bits, op);
            }
            Select => {
                let [condition, a, b] =
                    [(0, 1), (1, bits), (2, bits)].map(|(at, bits)| self.low(operands[at], bits));
                return self.terms.select(condition, a, b);
            }
            Abs if let Some(distance) = self.distance(operands[0]) => {
                return self.terms.resize(distance, bits, UExtend);
            }
            Convert
                if ty == Type::F32
                    && let Some(single) = self.in_single(operands[0]) =>
            {
                return single;
            }
            _ if !self.terms.ty(operands[0]).is_int() => None,
            Add | Sub | Mul | And | Or | Xor | Not => Some(modular),
            Shl if count.is_some() => Some(modular),
            Shr | UShr => {
                let reach = self.terms.as_constant(operands[1]).filter(|&count| count < 64);
                let needed = reach.map(|count| Fit {
                    bits: (bits + count as u32).next_power_of_two().max(8),
                    ..modular
                });
                let exact = self
                    .fit_times(&operands, 1)
                    .filter(|_| op == Shr || self.is_natural(operands[0]));
                exact
                    .into_iter()
                    .chain(needed)
                    .filter(|fit| fit.bits < own.bits)
                    .min_by_key(|fit| fit.bits)
            }
            Min | Max | UMin | UMax | Div | Mod | Quot | Rem | UDiv | UMod => {
                let is_exact =
                    !matches!(op, UDiv | UMod) || operands.iter().all(|&a| self.is_natural(a));
                // The one quotient that overflows still has the right low bits.
                let of_operands = self.fit_times(&operands, 1).filter(|fit| fit.bits >= bits);
                let of_all = || self.fit_times(&[operands[0], operands[1], node], 1);
                of_operands.or_else(of_all).filter(|_| is_exact)
            }
            Abs => self.fit_times(&operands, 1).filter(|fit| fit.extend == Extend),
            Eq | Ne | Lt | Le | ULt | ULe | ToFloat => self.fit_times(&operands, 1),
            _ => None,
        };
        let mut narrow = |operand: &Node| {
            self.low(*operand, fit.map_or(self.terms.ty(*operand).bits(), |fit| fit.bits))
        };
        let operands: Operands = operands.iter().map(&mut narrow).collect();
        let result = match fit {
            Some(fit) if op != ToFloat => self.terms.op(fit.op(op), &operands),
            _ => self.terms.build(fit.map_or(op, |fit| fit.op(op)), ty, &operands),
        };
        self.terms.resize(
            result,
            bits,
            if op == Abs { UExtend } else { fit.map_or(Extend, |fit| fit.extend) },
        )
    }

    /// One `f64` operation on promoted `f32` operands, done in `f32`. With over twice the digits,
    /// rounding twice gives what rounding once does.
    fn in_single(&mut self, double: Node) -> Option<Node> {
        use Op::*;
        let (op @ (Add | Sub | Mul | Div | Sqrt), operands) = self.terms.as_apply(double)? else {
            return None;
        };
        let mut demoted = |&operand: &Node| match self.terms.as_apply(operand)? {
            (Convert, single) if self.terms.ty(single[0]) == Type::F32 => {
                Some(self.low(single[0], 32))
            }
            _ => None,
        };
        let operands: Operands = operands.iter().map(&mut demoted).collect::<Option<_>>()?;
        Some(self.terms.op(op, &operands))
    }

    fn is_natural(&self, node: Node) -> bool {
        self.terms.facts(node).signed().min >= 0
    }

    /// The magnitude of a difference, as an unsigned number in the lanes of its operands.
    fn distance(&mut self, difference: Node) -> Option<Node> {
        let (Op::Sub, operands) = self.terms.as_apply(difference)? else { return None };
        let fit = self.fit_times(&operands, 1)?;
        let narrow = [0, 1].map(|at| self.low(operands[at], fit.bits));
        let ends = [Op::Max, Op::Min].map(|op| self.terms.op(fit.op(op), &narrow));
        Some(self.terms.op(Op::Sub, &ends))
    }

    /// A sum or difference that is clamped to the range of its operands' lanes.
    fn saturated(&mut self, node: Node, bits: u32) -> Option<Node> {
        let mut inner = node;
        let (mut least, mut most) = (i64::MIN, i64::MAX);
        let (op, operands) = loop {
            let (op, operands) =
                self.terms.as_apply(inner).filter(|_| self.terms.ty(inner).is_int())?;
            let constant =
                |node: Node| Some(self.terms.ty(node).elem.signed(self.terms.as_constant(node)?));
            match (op, &operands[..]) {
                (Op::Min, &[a, b] | &[b, a]) if let Some(bound) = constant(b) => {
                    (inner, most) = (a, most.min(bound))
                }
                (Op::Max, &[a, b] | &[b, a]) if let Some(bound) = constant(b) => {
                    (inner, least) = (a, least.max(bound))
                }
                (Op::Add | Op::Sub, _) if inner != node => break (op, operands),
                _ => return None,
            }
        };
        let range = self.terms.facts(inner).signed();
        let clamped = (least.max(range.min), most.min(range.max));
        let fit =
            self.fit_times(&[operands[0], operands[1], node], 1).filter(|fit| fit.bits <= 16)?;
        let (low, high) = fit.limits();
        if clamped != (low.max(range.min), high.min(range.max)) || clamped.0 > clamped.1 {
            return None;
        }
        let op = match (op, fit.extend) {
            (Op::Add, Op::Extend) => Op::AddSat,
            (Op::Add, _) => Op::UAddSat,
            (_, Op::Extend) => Op::SubSat,
            _ => Op::USubSat,
        };
        let narrow = [0, 1].map(|at| self.low(operands[at], fit.bits));
        let result = self.terms.op(op, &narrow);
        Some(self.terms.resize(result, bits, fit.extend))
    }
}
