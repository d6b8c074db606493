//! Chooses how many trips run at once, and estimates whether that beats the scalar loop.

use terna_expr::Node;
use terna_ir::{Kind, Op, Origin, Target, Type};

use super::Refusal;
use super::body::Body;
use super::lanes::Stage;
use super::schemes::{Fold, Outcome, VECTORS_IN_BLOCK, Winner};
use super::terms::{Source, Terms};
use super::work::{Fetch, Place, Put, Work};

const MOST_LANES: u32 = 64;
/// The last stage has no more lanes than this, so that short loops still use it.
const MOST_LANES_LAST: u16 = 32;
/// Enough independent registers' worth of work to hide an instruction's latency.
const REGISTERS_IN_FLIGHT: u32 = 4;
/// How costly an iteration must be for its overhead and latency not to matter.
const COST_IN_FLIGHT: u32 = 32;
/// What waiting for the one before costs an addition that is made in order.
const LATENCY: u32 = 8;
/// What it costs to test that vector code may run, and to fold its lanes.
const SETUP: u32 = 64;
/// What a search or the emptying of a tray costs, however few the trips. Each ends with a
/// mispredicted branch, which also stalls the loop around it.
const AFTERMATH: u32 = 400;

/// The costs of a thousand trips.
#[derive(Clone, Copy)]
pub struct Estimate {
    pub scalar: u32,
    pub vector: u32,
    /// What vector code costs once, besides.
    pub overhead: u32,
}

impl Estimate {
    /// Vector code has to win by a margin, to pay for getting started.
    pub fn pays(self) -> bool {
        self.vector + self.vector / 4 <= self.scalar
    }

    /// The fewest trips for which it wins, if it pays.
    pub fn break_even(self) -> Option<u32> {
        self.pays().then(|| self.overhead * 1000 / (self.scalar - self.vector))
    }
}

/// The vector loops to run one after the other, widest first.
pub fn choose_stages(
    work: &Work,
    body: &Body,
    terms: &Terms,
    target: &Target,
) -> Result<(Vec<Stage>, Estimate), Refusal> {
    let roots = work.roots();
    let varying =
        terms.cone(&roots, false, |node| !(terms.reads(node) - work.roles.fixed).is_empty());
    let sizes = varying
        .iter()
        .chain(&roots)
        .map(|&node| terms.ty(node))
        .filter(|ty| !ty.is_bool())
        .map(Type::bytes);
    let is_idle = varying.is_empty() && work.puts.iter().any(|put| put.direction.is_none());
    let (Some(narrowest), Some(widest), false) = (sizes.clone().min(), sizes.max(), is_idle) else {
        return Err(Refusal::new("the loop has no work for vectors", Origin::NONE));
    };
    let model = Model { work, terms, target, varying: &varying };
    let is_in_order = work.roles.folds.iter().any(|fold| fold.is_in_order);
    let fewest = target.vector_bytes / widest;
    let most = (target.vector_bytes / narrowest)
        .min(fewest * if is_in_order { 1 } else { REGISTERS_IN_FLIGHT })
        .min(MOST_LANES);
    let candidates = std::iter::successors(Some(fewest), |lanes| Some(lanes * 2))
        .take_while(|&lanes| lanes <= most);
    let (lanes, cost) = (candidates.map(|lanes| (lanes, model.cost(lanes as u16))))
        .min_by_key(|&(lanes, cost)| cost * (MOST_LANES / lanes))
        .expect("there is a candidate");

    let registers = lanes / fewest;
    let accumulators: usize = work.roles.folds.iter().map(Fold::accumulators).sum();
    let carried = (work.roles.winners.len() + accumulators).max(1) as u32;
    let room = target.vector_registers / (2 * carried * registers);
    let copies =
        (REGISTERS_IN_FLIGHT / registers).min(COST_IN_FLIGHT / cost.max(1)).min(room).max(1);
    let stage = |lanes: u16, copies: u16| {
        let endless = Stage { lanes, copies, block: None };
        let schemes = work.roles.schemes();
        Stage { block: schemes.iter().filter_map(|it| it.longest_block(endless)).min(), ..endless }
    };
    let mut stages = vec![
        stage(lanes as u16, 1 << copies.ilog2()),
        stage((lanes as u16).min(MOST_LANES_LAST), 1),
    ];
    stages.dedup();

    let floor = if is_in_order { LATENCY * 1000 } else { 0 };
    let vector = cost.saturating_mul(1000) / lanes + 2000 / stages[0].trips() as u32;
    // A last match is usually in the first vector that is searched.
    let is_sought = |it: &&Winner| it.outcome == Outcome::Search && it.contest.is_some();
    let searches = work.roles.winners.iter().filter(is_sought).count();
    let trays = work.roles.packed_stores().filter(|store| store.tray.is_some()).count();
    let search = AFTERMATH + cost * VECTORS_IN_BLOCK / 2;
    let overhead = SETUP + search * searches as u32 + AFTERMATH * trays as u32;
    Ok((
        stages,
        Estimate { scalar: floor.max(body.cost * 1000), vector: floor.max(vector), overhead },
    ))
}

struct Model<'a> {
    work: &'a Work,
    terms: &'a Terms,
    target: &'a Target,
    varying: &'a [Node],
}

impl Model<'_> {
    /// The cost of one vector of trips.
    fn cost(&self, lanes: u16) -> u32 {
        let Work { roles, puts, stop, .. } = self.work;
        let computing: u32 = self.varying.iter().map(|&node| self.term(node, lanes)).sum();
        let storing: u32 = puts.iter().map(|put| self.put(put, lanes)).sum();
        let folding = roles.folds.iter().map(|fold| match fold.is_in_order {
            true => 2 * u32::from(lanes),
            false => {
                self.simple(Kind::Pure(fold.op), fold.term, lanes)
                    * (2 * fold.accumulators() as u32 - 1)
            }
        });
        let contesting = roles.winners.iter().map(|winner| match winner.contest {
            Some(contest) => self.simple(Kind::Pure(contest.op), contest.key, lanes),
            None => 1,
        });
        let packing = roles.packed_stores().map(|store| {
            let ty = store.lane(self.terms).with_lanes(lanes * store.values.len() as u16);
            self.target.cost(Kind::PackedStore, ty, ty, false)
        });
        // Each halving takes four slices and three operators, and has half the work of the last.
        let clamping = roles.clamps.iter().map(|clamp| {
            let halves = (1..=lanes.ilog2()).map(|halving| lanes >> halving);
            halves.map(|half| 7 * self.simple(Kind::Pure(Op::Min), clamp.bounds[0], half)).sum()
        });
        computing
            + storing
            + folding.chain(contesting).chain(packing).chain(clamping).sum::<u32>()
            + u32::from(stop.is_some())
    }

    fn term(&self, node: Node, lanes: u16) -> u32 {
        match (self.terms.as_apply(node), self.terms.source(node)) {
            (Some((op, operands)), _) => {
                let last = operands[operands.len() - 1];
                let [result, operand] =
                    [node, last].map(|node| self.terms.ty(node).with_lanes(lanes));
                self.target.cost(
                    Kind::Pure(op),
                    result,
                    operand,
                    self.terms.as_constant(last).is_some(),
                )
            }
            (_, Some(Source::Load(_))) => self.fetch(node, self.work.fetches[&node], lanes),
            _ => 2 * self.simple(Kind::Pure(Op::Add), node, lanes),
        }
    }

    fn fetch(&self, load: Node, fetch: Fetch, lanes: u16) -> u32 {
        match fetch.window {
            Some(window) if window.mask.is_some() => self.simple(Kind::MaskedLoad, load, lanes),
            Some(window) if window.stride == 1 => self.simple(Kind::Load, load, lanes),
            Some(window) => {
                self.simple(Kind::Load, load, lanes) * (1 + u32::from(window.stride.unsigned_abs()))
            }
            None => self.lane_by_lane(fetch.place, lanes),
        }
    }

    fn put(&self, put: &Put, lanes: u16) -> u32 {
        let count = put.values.len() as u32;
        let kind = if put.masks.is_empty() { Kind::Store } else { Kind::MaskedStore };
        match put.direction {
            Some(direction) => {
                self.simple(kind, put.values[0], lanes) * count * (count + u32::from(direction < 0))
            }
            None => self.lane_by_lane(put.place, lanes),
        }
    }

    fn lane_by_lane(&self, place: Place, lanes: u16) -> u32 {
        let addressing = match place {
            Place::Line { .. } => 1,
            Place::Computed(address) => {
                let is_varying =
                    |node| !(self.terms.reads(node) - self.work.roles.fixed).is_empty();
                self.terms.cone(&[address], true, is_varying).len() as u32
            }
        };
        u32::from(lanes) * (2 + addressing)
    }

    /// The cost of an instruction whose operands are like `node`.
    fn simple(&self, kind: Kind, node: Node, lanes: u16) -> u32 {
        let ty = self.terms.ty(node).with_lanes(lanes);
        self.target.cost(kind, ty, ty, false)
    }
}
