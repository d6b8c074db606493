//! Loops, whose variables may change type as they run.
//!
//! A loop's body is compiled on a guess at the types at its head, and again if the types that
//! come round are others. Most loops are done in one try, or in two if a start value such as the
//! `0` of a sum takes the type of the data. Where a variable really changes type, as `best = inf`
//! does over integers, there are up to three *versions*, which run in this order:
//!
//! 1. one for the types on entry, which is left when they change;
//! 2. one for all the types that can follow, with tags if there are several;
//! 3. one without tags, entered once each variable has a type that it keeps.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use smallvec::smallvec;
use terna_ir::{Block, Origin};

use super::Specializer;
use super::flow::Activation;
use super::merge::{any, hole, scalar_types};
use super::paths::{Path, Paths};
use super::sequences::counter;
use super::stop::{Attempt, Stop};
use super::value::{Union, Val};
use crate::syntax::code::{Form, Loop, Slot};
use crate::{DType, ObjectId, ScalarType};

/// Loops nested deeper than this have one version, so that code does not grow exponentially. So do
/// those whose body takes more steps than this to compile, beside which their tags cost little.
const DEEPEST_VERSIONED: usize = 4;
const LARGEST_VERSIONED: usize = 1000;
/// The most instructions that unrolling may make of a loop's body, and of the loops around it.
const MOST_UNROLLED: usize = 1200;
/// The most tries at one version, beyond one for each variable.
const SPARE_TRIES: usize = 8;

/// The template of each register that a loop carries from one trip to the next.
type Templates = Vec<(Slot, Val)>;

/// One compiled copy of a loop, whose back edges are not yet connected.
struct Version {
    templates: Templates,
    header: Block,
    /// The paths that reach the end of a trip.
    latches: Paths,
    is_large: bool,
}

/// What to do when a trip ends with types that the head does not cover.
#[derive(Clone, Copy, PartialEq)]
enum Misfit {
    /// Let it leave for another version.
    Leave,
    /// Compile the loop again, to cover them.
    Widen,
}

/// All that decides the templates of a version: the types and constants that it starts from.
#[derive(PartialEq)]
pub struct Question(Vec<Val>, Misfit);

/// The templates that took several tries to find, for each loop of each function. An inner loop
/// is compiled on every try at an outer one, and would otherwise take exponential time.
pub type Answers = FxHashMap<LoopId, Vec<(Question, Templates)>>;

/// A loop, by its function's definition and scope, and its position. The scope alone is not
/// enough: the prelude and each host number their objects without regard to the others.
type LoopId = (Option<Origin>, ObjectId, usize);

/// A loop that is being compiled.
struct Site<'s, 'c> {
    activation: &'s mut Activation<'c>,
    source: &'c Loop,
    origin: Origin,
    is_endless: bool,
}

impl Specializer<'_> {
    /// Compiles a loop. The paths that leave it wait at their labels.
    pub fn run_loop(
        &mut self,
        activation: &mut Activation<'_>,
        index: usize,
        entries: Paths,
    ) -> Attempt<()> {
        let (source, origin) = (&activation.code.loops[index], self.ir.origin);
        let mut entry = self.merge(entries);
        if let Some(copies) = self.copies_to_unroll(source, &entry) {
            return self.unroll(activation, source, entry, copies);
        }
        let is_endless = self.prepare_polling(activation, source, &mut entry);
        self.loop_depth += 1;
        let result = self.versions(&mut Site { activation, source, origin, is_endless }, entry);
        self.loop_depth -= 1;
        result
    }

    /// How many copies there would be of the body of a loop over a tuple, if that is few enough.
    fn copies_to_unroll(&self, source: &Loop, entry: &Path) -> Option<usize> {
        let (_, range) =
            source.iteration.filter(|&(iterable, _)| has_items(entry.get(iterable)))?;
        let copies = self.copies * self.known(counter(entry.get(range))?.stop)?.max(1) as usize;
        (copies * source.body.len() <= MOST_UNROLLED).then_some(copies)
    }

    /// Compiles the body for each item of a tuple, so that each has its own type and constants.
    fn unroll(
        &mut self,
        activation: &mut Activation<'_>,
        source: &Loop,
        entry: Path,
        copies: usize,
    ) -> Attempt<()> {
        let outer = std::mem::replace(&mut self.copies, copies);
        let (mut paths, mut result): (Paths, _) = (smallvec![entry], Ok(()));
        while !paths.is_empty() && result.is_ok() {
            result = self.run(activation, source.body.clone(), paths);
            paths = activation.receive(source.head);
        }
        self.copies = outer;
        result
    }

    fn versions(&mut self, site: &mut Site<'_, '_>, mut entry: Path) -> Attempt<()> {
        let is_shallow = self.loop_depth <= DEEPEST_VERSIONED;
        let mut templates = first_guess(site.source, &entry);
        let has_union = templates.iter().any(|(_, template)| matches!(template, Val::Union(_)));
        let misfit = if is_shallow && !has_union { Misfit::Leave } else { Misfit::Widen };
        let mut version = self.version(site, &entry, templates, misfit)?;

        let (staying, leaving) =
            self.sort_out(std::mem::take(&mut version.latches), &version.templates);
        version.latches = staying;
        if !leaving.is_empty() {
            self.connect(site, version, smallvec![entry]);
            entry = self.merge(leaving);
            templates = first_guess(site.source, &entry);
            version = self.version(site, &entry, templates, Misfit::Widen)?;
        }

        let settled: Templates =
            version.templates.iter().map(|(slot, it)| (*slot, settle(it))).collect();
        if is_shallow && !version.is_large && settled != version.templates {
            let checkpoint = site.activation.checkpoint();
            let last = self.version(site, &entry, settled, Misfit::Widen)?;
            let mut pairs = last.templates.iter().zip(&version.templates);
            if pairs.all(|((_, narrow), (_, wide))| self.covers(narrow, wide)) {
                site.activation.roll_back(checkpoint);
            } else {
                let (leaving, staying) =
                    self.sort_out(std::mem::take(&mut version.latches), &last.templates);
                version.latches = staying;
                self.connect(site, last, leaving);
            }
        }
        self.connect(site, version, smallvec![entry]);
        Ok(())
    }

    /// Compiles the body until the templates, which start as `templates`, need no more change.
    fn version(
        &mut self,
        site: &mut Site<'_, '_>,
        entry: &Path,
        mut templates: Templates,
        misfit: Misfit,
    ) -> Attempt<Version> {
        let checkpoint = site.activation.checkpoint();
        let question = self.question(site, entry, &templates, misfit);
        let key =
            (site.activation.first_origin, site.activation.callable.id, site.source.body.start);
        if let Some((_, answer)) =
            self.answers.get(&key).into_iter().flatten().find(|it| it.0 == question)
        {
            templates.clone_from(answer);
        }
        let mut revised_slots = Vec::new();
        for tries in 0..templates.len() + SPARE_TRIES {
            let header = self.ir.add_block([]);
            let mut head = Path { block: header, ..entry.clone() };
            for (slot, template) in &templates {
                head.set(*slot, self.instantiate(template, header));
            }
            let steps = self.steps;
            self.run(site.activation, site.source.body.clone(), smallvec![head.clone()])?;
            let is_large = self.steps - steps > LARGEST_VERSIONED;
            let misfit = if is_large { Misfit::Widen } else { misfit };
            self.ir.origin = site.origin;
            let latches = site.activation.receive(site.source.head);
            let mut is_final = true;
            for (slot, template) in &mut templates {
                let arriving = latches.iter().map(|latch| latch.get(*slot));
                if arriving.clone().all(|value| self.covers(template, value)) {
                    continue;
                }
                let start = (entry.get(*slot), head.get(*slot));
                let is_guess = !revised_slots.contains(slot) && *template == loosen(start.0);
                let revised = (self.retype(template, start, arriving.clone(), is_guess))
                    .unwrap_or_else(|| self.widen(template, arriving, misfit));
                if std::mem::replace(template, revised) != *template {
                    is_final = false;
                    revised_slots.push(*slot);
                }
            }
            if is_final {
                if tries > 0 && templates.iter().all(|(_, it)| self.forget_values(it) == *it) {
                    self.answers.entry(key).or_default().push((question, templates.clone()));
                }
                return Ok(Version { templates, header, latches, is_large });
            }
            site.activation.roll_back(checkpoint);
        }
        Err(Stop::unsupported(
            "the types of this loop's variables never settle",
            "keep each variable to one type, and each tuple to one length",
        ))
    }

    fn question(
        &self,
        site: &Site<'_, '_>,
        entry: &Path,
        templates: &Templates,
        misfit: Misfit,
    ) -> Question {
        let used = site.source.written.iter().chain(&site.source.read).map(|&slot| entry.get(slot));
        let values = used.chain(templates.iter().map(|(_, template)| template));
        Question(values.map(|value| self.forget_values(value)).collect(), misfit)
    }

    /// The type that a constant takes on entering the loop, if the loop gives it one. `start`
    /// has the variable's value on entry, and at the head. Only a first guess may give way to a
    /// weaker type, or two types could take turns for ever.
    fn retype<'v>(
        &self,
        template: &Val,
        (on_entry, at_head): (&Val, &Val),
        arriving: impl Iterator<Item = &'v Val>,
        is_guess: bool,
    ) -> Option<Val> {
        // Arithmetic that is done in Python's own type must go on being done in it.
        let is_computed_with =
            matches!(at_head, Val::Number(it) if self.python_operands.contains(&it.value));
        if is_computed_with || template.is_tagged() {
            return None;
        }
        let own = scalar_types(template).first().copied();
        let types = arriving.flat_map(Val::alternatives).flat_map(scalar_types);
        let ty = types.filter(|&ty| Some(ty) != own && self.adapt(on_entry, ty).is_some()).max()?;
        (is_guess || Some(ty) > own).then(|| any(ty))
    }

    /// A template that also covers what arrives, or as much of it as needs no union.
    fn widen<'v>(
        &self,
        template: &Val,
        arriving: impl Iterator<Item = &'v Val>,
        misfit: Misfit,
    ) -> Val {
        arriving.flat_map(Val::alternatives).fold(
            template.clone(),
            |template, value| match misfit {
                _ if self.covers(&template, value) => template,
                Misfit::Leave => self.unify(&template, value).unwrap_or(template),
                Misfit::Widen => loosen(&self.join([&template, value].into_iter())),
            },
        )
    }

    /// Separates the paths that `templates` cover from those that they do not, testing tags
    /// where that depends on them.
    fn sort_out(&mut self, mut todo: Paths, templates: &Templates) -> (Paths, Paths) {
        let (mut covered, mut others) = (Paths::new(), Paths::new());
        while let Some(path) = todo.pop() {
            let mut misfits =
                templates.iter().filter(|(slot, it)| !self.covers(it, path.get(*slot)));
            match misfits.clone().next().map(|(slot, _)| *slot) {
                None => covered.push(path),
                Some(slot) if misfits.all(|(slot, _)| path.get(*slot).is_tagged()) => {
                    todo.extend(self.split(&path, slot));
                }
                Some(_) => others.push(path),
            }
        }
        (covered, others)
    }

    /// Adds the edges into a version's header, from `entries` and from its own latches.
    fn connect(&mut self, site: &Site<'_, '_>, version: Version, entries: Paths) {
        let Version { templates, header, latches, .. } = version;
        self.ir.function[header].origin = site.origin;
        let countdown =
            (site.is_endless && !latches.is_empty()).then(|| self.add_countdown(header));
        let entries = entries.into_iter().map(|path| (path, false));
        let mut args = Vec::new();
        for (path, is_latch) in entries.chain(latches.into_iter().map(|path| (path, true))) {
            self.ir.block = path.block;
            args.clear();
            for (slot, template) in &templates {
                self.supply(template, path.get(*slot), &mut args);
            }
            match countdown {
                None => self.ir.jump(header, &args),
                Some(countdown) if is_latch => self.count_down(countdown, &args),
                Some(countdown) => self.ir.jump(countdown.restart, &args),
            }
        }
    }
}

/// Whether iterating over `value` goes through the items of a tuple or a list.
fn has_items(value: &Val) -> bool {
    match value {
        Val::Compound(Form::Enumerate | Form::Zip { .. } | Form::Reversed, parts) => {
            parts.iter().any(has_items)
        }
        _ => value.items().is_some(),
    }
}

/// The templates for a loop whose variables keep the types that they have on entry.
fn first_guess(source: &Loop, entry: &Path) -> Templates {
    let tagged = source.read.iter().filter(|&&slot| entry.get(slot).is_tagged());
    source.written.iter().chain(tagged).map(|&slot| (slot, loosen(entry.get(slot)))).collect()
}

/// Makes holes of the numbers in a value. Arrays keep what is known until it is seen to change.
fn loosen(value: &Val) -> Val {
    match value {
        Val::Array(_) => value.clone(),
        Val::Compound(form, parts) => Val::compound(*form, parts.iter().map(loosen)),
        Val::Union(union) => {
            let alternatives = union.alternatives.iter().map(loosen).collect();
            Val::Union(Rc::new(Union { tag: hole(), alternatives }))
        }
        _ => value.map(&mut |_, _| hole()),
    }
}

/// A guess at the one type that a tagged variable ends up with: that of the data.
fn settle(template: &Val) -> Val {
    let likelihood = |value: &&Val| match value {
        Val::Unbound => 0,
        Val::Static(_) => 1,
        Val::Number(number) if number.ty == ScalarType::Float => 2,
        Val::Number(number) if number.ty.is_python() => 3,
        _ => 4,
    };
    match template {
        Val::Union(union) => {
            union.alternatives.iter().max_by_key(likelihood).map_or(Val::Unbound, settle)
        }
        Val::Compound(form, parts) => Val::compound(*form, parts.iter().map(settle)),
        // Nothing is gained by dropping the tag of a number that stays as wide.
        Val::Mixed(mixed) => match mixed.types.iter().next_back() {
            Some(ty) if ty.dtype() != DType::I64 => any(ty),
            _ => template.clone(),
        },
        _ => template.clone(),
    }
}
