//! Sums of multiples of terms, in wrapping 64-bit arithmetic.

use smallvec::{SmallVec, smallvec};
use terna_expr::Node;
use terna_ir::{Op, Type};

use super::terms::Terms;

/// A constant plus multiples of `i64` terms or addresses, which are kept in order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Linear {
    pub multiples: SmallVec<[(Node, i64); 3]>,
    pub constant: i64,
}

impl Linear {
    pub fn constant(constant: i64) -> Linear {
        Linear { multiples: SmallVec::new(), constant }
    }

    pub fn term(node: Node) -> Linear {
        Linear { multiples: smallvec![(node, 1)], constant: 0 }
    }

    pub fn as_constant(&self) -> Option<i64> {
        self.multiples.is_empty().then_some(self.constant)
    }

    pub fn terms(&self) -> impl Iterator<Item = Node> {
        self.multiples.iter().map(|multiple| multiple.0)
    }

    /// `self + factor * other`
    pub fn add(&self, factor: i64, other: &Linear) -> Linear {
        let mut sum = self.clone();
        sum.constant = sum.constant.wrapping_add(other.constant.wrapping_mul(factor));
        for &(node, times) in &other.multiples {
            let times = times.wrapping_mul(factor);
            match sum.multiples.binary_search_by_key(&node, |multiple| multiple.0) {
                Ok(at) => sum.multiples[at].1 = sum.multiples[at].1.wrapping_add(times),
                Err(at) => sum.multiples.insert(at, (node, times)),
            }
        }
        sum.multiples.retain(|multiple| multiple.1 != 0);
        sum
    }

    pub fn plus(&self, constant: i64) -> Linear {
        Linear { constant: self.constant.wrapping_add(constant), ..self.clone() }
    }

    pub fn times(&self, other: &Linear, terms: &mut Terms) -> Linear {
        match (self.as_constant(), other.as_constant()) {
            (_, Some(factor)) => Linear::default().add(factor, self),
            (Some(factor), _) => Linear::default().add(factor, other),
            _ => {
                let factors = [self.integer(terms), other.integer(terms)];
                Linear::term(terms.op(Op::Mul, &factors))
            }
        }
    }

    /// The sum as an `i64` term.
    pub fn integer(&self, terms: &mut Terms) -> Node {
        let mut sum = terms.int(0);
        let (added, subtracted) = (|m: &&(Node, i64)| m.1 > 0, |m: &&(Node, i64)| m.1 < 0);
        for &(node, times) in
            self.multiples.iter().filter(added).chain(self.multiples.iter().filter(subtracted))
        {
            let node = terms.bits_of(node);
            let multiple = terms.op_with(Op::Mul, node, times.wrapping_abs());
            sum = terms.op(if times > 0 { Op::Add } else { Op::Sub }, &[sum, multiple]);
        }
        terms.op_with(Op::Add, sum, self.constant)
    }

    /// The one address to which the rest of the sum is added.
    pub fn base(&self, terms: &Terms) -> Option<Node> {
        let mut addresses =
            self.multiples.iter().filter(|multiple| terms.ty(multiple.0) == Type::PTR);
        addresses.next().filter(|base| base.1 == 1 && addresses.next().is_none()).map(|base| base.0)
    }

    /// The sum as an address, if it has a base.
    pub fn address(&self, terms: &mut Terms) -> Option<Node> {
        let base = self.base(terms)?;
        let offset = self.add(-1, &Linear::term(base)).integer(terms);
        Some(terms.op(Op::Offset, &[base, offset]))
    }
}

/// `start + step * trip`, where the trip at hand is number 0.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Line {
    pub start: Linear,
    pub step: Linear,
}

impl Line {
    pub fn flat(start: Linear) -> Line {
        Line { start, step: Linear::default() }
    }

    pub fn plus(&self, constant: i64) -> Line {
        Line { start: self.start.plus(constant), step: self.step.clone() }
    }

    /// How many elements of `size` bytes a step passes, if whole vectors can keep up with that.
    pub fn stride(&self, size: i64) -> Option<i64> {
        let step = self.step.as_constant().filter(|step| step % size == 0)?;
        Some(step / size).filter(|stride| matches!(stride, -1 | 1..=4))
    }

    pub fn is_flat(&self) -> bool {
        self.step.as_constant() == Some(0)
    }

    /// `self + factor * other`
    pub fn add(&self, factor: i64, other: &Line) -> Line {
        Line {
            start: self.start.add(factor, &other.start),
            step: self.step.add(factor, &other.step),
        }
    }
}
