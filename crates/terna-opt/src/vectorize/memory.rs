//! How vector code reads and writes memory, and why each read is safe in every lane.

use terna_expr::Node;
use terna_ir::{Op, Origin};

use super::body::{Action, Body, Step};
use super::forecast::{self, Forecast, Need, Needs};
use super::linear::{Line, Linear};
use super::overlap::{Access, Extent};
use super::schemes::Roles;
use super::split::split;
use super::terms::{Source, States, TermMap, Terms};
use super::{Obstacle, Refusal};

/// The most elements from one trip's to the next's for which whole vectors are still moved.
const WIDEST_STRIDE: i64 = 4;

/// The address of an access on each trip.
#[derive(Clone, Copy)]
pub enum Place {
    /// `base + offset + step * trip`, where the terms are evaluated as vector code starts.
    Line {
        base: Node,
        offset: i64,
        step: Node,
    },
    Computed(Node),
}

#[derive(Clone, Copy)]
pub struct Fetch {
    pub place: Place,
    /// Without one, each lane is loaded by itself.
    pub window: Option<Window>,
}

/// Consecutive memory that holds `stride` elements for each trip.
#[derive(Clone, Copy)]
pub struct Window {
    /// How many elements of a trip come before the one that is wanted.
    pub lead: u16,
    pub stride: i16,
    /// The lanes that may be read, if not all.
    pub mask: Option<Node>,
}

pub struct Put {
    pub place: Place,
    /// What each trip writes, side by side.
    pub values: Vec<Node>,
    pub mask: Option<Node>,
    /// 1 or -1 if trips write next to each other; otherwise each lane is stored by itself.
    pub direction: Option<i64>,
}

#[derive(Default)]
pub struct Memory {
    pub fetches: TermMap<Fetch>,
    pub puts: Vec<Put>,
    pub accesses: Vec<Access>,
    /// Whether a window reaches into the trip after its last, which must then be safe too.
    pub reads_ahead: bool,
}

/// How sure it is that the scalar loop would come to its loads.
pub struct Certainty {
    /// Whether it makes all the trips that the forecast allows.
    pub makes_all_trips: bool,
    /// How many steps of the first trip it takes, on evidence that needs no load.
    pub first_steps: usize,
}

pub struct Planner<'a> {
    pub terms: &'a mut Terms,
    pub body: &'a Body,
    pub roles: &'a mut Roles,
    pub forecast: &'a mut Forecast,
    pub needs: &'a mut Needs,
    pub certainty: Certainty,
    pub has_masked_loads: bool,
    pub memory: Memory,
}

impl Planner<'_> {
    pub fn plan_stores(&mut self) -> Result<(), Obstacle> {
        let mut lines = Vec::new();
        for (index, step) in self.body.steps.iter().enumerate() {
            let Action::Store { address, value } = step.action else { continue };
            let size = i64::from(self.terms.ty(value).bytes());
            let access = |extent| Access::store(extent, size, index, step);
            if let Some(cell) = self.body.states.iter().position(|state| state.cell == step.place) {
                if !self.roles.fixed.meets(States::of(cell)) {
                    let point = self.point(address);
                    self.memory.accesses.push(access(Extent::Line(point)));
                }
                continue;
            }
            let Some((line, place)) = self.line(address).filter(|(line, _)| !line.is_flat()) else {
                return Err(Obstacle::reading(self.unknown(address))
                    .unwrap_or(Obstacle::Step(index, SCATTERED)));
            };
            Obstacle::check(self.unknown(step.when) | self.unknown(value))?;
            if !self.unknown(address).is_empty() {
                self.pack(step.when, address, value, &line)?;
                self.memory.accesses.push(access(Extent::AtMost(line)));
                continue;
            }
            let mask = Some(step.when).filter(|&when| !self.terms.is_always(when, true));
            let direction = line
                .step
                .as_constant()
                .filter(|step| step.unsigned_abs() == size as u64)
                .map(i64::signum);
            if mask.is_some() && direction.is_none() {
                return Err(Obstacle::Step(index, SCATTERED));
            }
            self.memory.puts.push(Put { place, values: vec![value], mask, direction });
            self.memory.accesses.push(access(Extent::Line(line.clone())));
            lines.push(line);
        }
        self.interleave(&lines);
        Ok(())
    }

    /// Gives a store to the cursor that its address reads.
    fn pack(
        &mut self,
        when: Node,
        address: Node,
        value: Node,
        line: &Line,
    ) -> Result<(), Obstacle> {
        let (moving, size) =
            (self.terms.reads(address) - self.roles.fixed, self.terms.ty(value).bytes());
        let obstacle =
            Obstacle::reading(self.unknown(address)).expect("the address reads unknown state");
        let cursor =
            self.roles.cursors.iter_mut().find(|cursor| States::of(cursor.state) == moving);
        let cursor =
            cursor.filter(|cursor| self.terms.is_equivalent(cursor.guard, when)).ok_or(obstacle)?;
        let start =
            line.start.address(self.terms).filter(|_| line.step.as_constant() == Some(size.into()));
        cursor.stores.push((start.ok_or(obstacle)?, value));
        Ok(())
    }

    /// Joins the stores that together fill all that lies between one trip's and the next's.
    fn interleave(&mut self, lines: &[Line]) {
        let puts = &mut self.memory.puts;
        for (first, line) in lines.iter().enumerate() {
            let Some(&value) = puts[first].values.first() else { continue };
            let ty = self.terms.ty(value);
            let size = i64::from(ty.bytes());
            let Some(count) = [2, WIDEST_STRIDE]
                .into_iter()
                .find(|count| line.step.as_constant() == Some(count * size))
            else {
                continue;
            };
            let member = |slot: i64| {
                let wanted = Line { start: line.start.plus(slot * size), ..line.clone() };
                let at = lines.iter().position(|other| *other == wanted)?;
                matches!(puts[at].values[..], [value] if self.terms.ty(value) == ty).then_some(at)
            };
            if let Some(members) = (0..count).map(member).collect::<Option<Vec<usize>>>() {
                puts[first].values =
                    members.into_iter().filter_map(|at| puts[at].values.pop()).collect();
                puts[first].direction = Some(1);
            }
        }
        puts.retain(|put| !put.values.is_empty());
    }

    /// Plans the loads of `in_vectors`, which are computed for all trips, of `at_entry`, which
    /// are computed once, and of the winners' payloads.
    pub fn plan_loads(&mut self, in_vectors: &[Node], at_entry: &[Node]) -> Result<(), Obstacle> {
        let mut reread = Vec::new();
        let mut on_winning = Vec::new();
        for winner in self.roles.winners.iter().filter(|winner| winner.searches()) {
            reread.extend(
                winner.contest.map(|contest| contest.key).into_iter().chain([winner.guard]),
            );
            for member in &winner.members {
                let (wins, _) =
                    split(self.terms, self.body.states[member.state].next, member.current);
                on_winning.push((member.payload, wins));
                reread.push(member.payload);
            }
        }
        let reread = self.loads(&reread, true);
        let maskable = self.loads(in_vectors, false);
        let for_all_trips = self.loads(in_vectors, true);
        let payloads: Vec<Node> = on_winning.iter().map(|pair| pair.0).collect();
        let addresses: Vec<Node> = maskable.iter().filter_map(|&load| self.address(load)).collect();
        let in_addresses = self.loads(&addresses, true);

        let mut lines = Vec::new();
        for load in self.loads(&[in_vectors, at_entry, &payloads].concat(), true) {
            let address = self.address(load).expect("a load has an address");
            let steps =
                || self.body.steps.iter().enumerate().filter(move |(_, step)| loads(step, load));
            let never = self.terms.truth(false);
            let is_sure =
                |step: &Step| matches!(step.action, Action::Load { is_speculative: false, .. });
            let [when, surely] = [false, true].map(|must_be_sure| {
                let whens = steps()
                    .filter(|(_, step)| is_sure(step) || !must_be_sure)
                    .map(|(_, step)| step.when);
                self.terms.fold(Op::Or, whens).unwrap_or(never)
            });
            let origin = steps().next().map_or(Origin::NONE, |(_, step)| step.origin);
            let is_always = self.terms.is_always(surely, true);
            let is_varying = self.terms.reads(address).meets(self.roles.known - self.roles.fixed);
            let is_made_by_winner = on_winning.iter().all(|&(payload, wins)| {
                !self.loads(&[payload], true).contains(&load) || self.terms.implies(wins, when)
            });
            let is_safe = match is_varying {
                true if for_all_trips.contains(&load) => {
                    is_always && self.certainty.makes_all_trips
                }
                true => is_made_by_winner,
                false => is_always && steps().all(|(index, _)| index < self.certainty.first_steps),
            };
            let may_mask = self.has_masked_loads
                && self.certainty.makes_all_trips
                && is_made_by_winner
                && when == surely
                && !in_addresses.contains(&load)
                && self.unknown(when).is_empty()
                && self
                    .loads(&[when], true)
                    .iter()
                    .all(|earlier| *earlier < load && for_all_trips.contains(earlier));

            let size = i64::from(self.terms.ty(load).bytes());
            let unsafe_load = Obstacle::Refusal(Refusal::new(
                "a load might be out of bounds in some lanes",
                origin,
            ));
            let extent = match if is_varying { self.line(address) } else { None } {
                Some((line, place)) => {
                    let mask = match is_safe || self.require_in_buffer(&line, size).is_some() {
                        true => None,
                        false if may_mask && line.step.as_constant() == Some(size) => Some(when),
                        false => return Err(unsafe_load),
                    };
                    lines.push((load, line.clone(), mask));
                    self.memory.fetches.insert(load, Fetch { place, window: None });
                    Extent::Line(line)
                }
                None => {
                    Obstacle::check(self.terms.reads(address) & self.roles.delayed())?;
                    let safe = if is_safe {
                        address
                    } else {
                        self.clamp(address, size).ok_or(unsafe_load)?
                    };
                    self.memory
                        .fetches
                        .insert(load, Fetch { place: Place::Computed(safe), window: None });
                    match is_varying {
                        true => self.buffer(address).map_or(Extent::Anywhere, Extent::Between),
                        false => Extent::Line(self.point(address)),
                    }
                }
            };
            // A cell that is written has been entered as a store.
            if !matches!(self.terms.source(load), Some(Source::State(cell)) if !self.roles.fixed.meets(States::of(cell)))
            {
                let access = Access::load(extent, size, reread.contains(&load), origin);
                let made = steps().map(|(index, step)| access.at(index, step));
                self.memory
                    .accesses
                    .extend(made.chain(steps().next().is_none().then(|| access.clone())));
            }
        }
        lines.retain(|(load, ..)| maskable.contains(load));
        self.open_windows(&lines);
        Ok(())
    }

    /// Lets the loads of neighbouring elements share one wide load.
    fn open_windows(&mut self, lines: &[(Node, Line, Option<Node>)]) {
        for &(load, ref line, mask) in lines {
            let ty = self.terms.ty(load);
            let size = i64::from(ty.bytes());
            let Some(step) = line.step.as_constant().filter(|step| step % size == 0) else {
                continue;
            };
            let stride = step / size;
            if !(-1..=WIDEST_STRIDE).contains(&stride) || stride == 0 {
                continue;
            }
            let has = |slot: i64| {
                let wanted = Line { start: line.start.plus(slot * size), ..line.clone() };
                lines.iter().any(|other| other.1 == wanted && self.terms.ty(other.0) == ty)
            };
            let lead = (1..stride).rev().find(|&slot| has(-slot)).unwrap_or(0);
            self.memory.reads_ahead |= stride > 1 && !has(stride - 1 - lead);
            let window = Window { lead: lead as u16, stride: stride as i16, mask };
            self.memory.fetches.entry(load).and_modify(|fetch| fetch.window = Some(window));
        }
    }

    /// The loads and cells that `roots` read, oldest first.
    fn loads(&self, roots: &[Node], through_addresses: bool) -> Vec<Node> {
        let mut cone =
            self.terms.cone(roots, through_addresses, |node| self.terms.reads_memory(node));
        cone.retain(|&node| self.terms.source(node).is_some());
        cone
    }

    fn address(&self, load: Node) -> Option<Node> {
        match self.terms.source(load)? {
            Source::Load(address) => Some(address),
            Source::State(state) => self.body.states[state].cell,
            _ => None,
        }
    }

    fn unknown(&self, node: Node) -> States {
        self.terms.reads(node) - self.roles.known
    }

    fn line(&mut self, address: Node) -> Option<(Line, Place)> {
        let mut needs = Needs::default();
        let line = self.forecast.line(self.terms, address, &mut needs)?;
        let base = Linear { constant: 0, ..line.start.clone() }.address(self.terms)?;
        let place =
            Place::Line { base, offset: line.start.constant, step: line.step.integer(self.terms) };
        self.needs.extend(&needs);
        Some((line, place))
    }

    /// An address as vector code starts.
    fn point(&mut self, address: Node) -> Line {
        let line = self.forecast.line(self.terms, address, &mut Needs::default());
        line.unwrap_or_else(|| Line::flat(Linear::term(address)))
    }

    /// The first address of the buffer that `address` was made from, and its end.
    fn buffer(&mut self, mut address: Node) -> Option<[Linear; 2]> {
        while let Some((Op::Offset, operands)) = self.terms.as_apply(address) {
            address = operands[0];
        }
        let Source::Outside(buffer) = self.terms.source(address)? else { return None };
        let extent = *self.terms.extents.get(&buffer)?;
        Some(extent.map(|offset| Linear::term(address).add(1, &self.point(offset).start)))
    }

    /// The first address of a buffer, and the furthest from it that `size` bytes can begin.
    fn room(&mut self, address: Node, size: i64) -> Option<(Linear, Linear)> {
        let [first, end] = self.buffer(address)?;
        let furthest = end.add(-1, &first).plus(-size);
        let ends = [self.terms.int(0), furthest.integer(self.terms)];
        self.needs.push(Need::Holds(self.terms.op(Op::Le, &ends)));
        Some((first, furthest))
    }

    fn require_in_buffer(&mut self, line: &Line, size: i64) -> Option<()> {
        let (first, furthest) = self.room(line.start.base(self.terms)?, size)?;
        let offset = line.add(-1, &Line::flat(first));
        forecast::require_order(self.terms, Op::ULe, &offset, &Line::flat(furthest), self.needs)
    }

    /// An address that can always be read, and is `address` wherever the scalar loop reads that.
    fn clamp(&mut self, address: Node, size: i64) -> Option<Node> {
        let (first, furthest) = self.room(address, size)?;
        let (first, furthest) = (first.address(self.terms)?, furthest.integer(self.terms));
        let ends = [address, first].map(|end| self.terms.bits_of(end));
        let offset = self.terms.op(Op::Sub, &ends);
        let offset = self.terms.op(Op::UMin, &[offset, furthest]);
        Some(self.terms.op(Op::Offset, &[first, offset]))
    }
}

const SCATTERED: &str = "a store does not move through memory by equal steps";

fn loads(step: &Step, load: Node) -> bool {
    matches!(step.action, Action::Load { value, .. } if value == load)
}
