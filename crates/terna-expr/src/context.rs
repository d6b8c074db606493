//! Simplifies, proves and bounds expressions under assumptions.

use std::fmt;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::algebra::{Cond, Outcome};
use crate::equations::equations;
use crate::lift::{Lifted, Lifter, Scratch, Stop, Strategy};
use crate::text::{Variables, export, load};
use crate::walk::Walk;
use crate::{Error, ErrorKind, Expr, Mode, Node, Op, Scope, Simplifier};

/// A result that is still changing is given as it stands, once there have been this many passes
/// and they have covered this many operations.
const MAX_PASSES: usize = 16;
const MAX_WORK: usize = 1 << 18;

/// The most assumptions that the solver is given at once.
const MAX_RELEVANT: usize = 64;

/// Assumptions, and the memory in which expressions are worked on.
///
/// Nothing is remembered from one query to the next, but reusing a context saves allocation.
///
/// ```
/// use terna_expr::{Context, Expr};
///
/// let n = Expr::var("n");
/// let mut context = Context::new();
/// context.assume(&(&n % 64).eq(0))?;
/// assert_eq!(context.simplify(&((&n + 63) / 64 * 64))?.to_string(), "n");
/// # Ok::<(), terna_expr::Error>(())
/// ```
pub struct Context {
    pub(crate) simplifier: Simplifier,
    pub(crate) variables: Variables,
    pub(crate) walk: Walk,
    scratch: Scratch,
    pub(crate) assumptions: Vec<Assumption>,
    /// By variable, the assumptions that mention it.
    pub(crate) mentions: FxHashMap<Node, Vec<usize>>,
}

pub(crate) struct Assumption {
    pub node: Node,
    pub cond: Cond,
    pub equations: Vec<[Node; 2]>,
    variables: Vec<Node>,
}

#[derive(Clone, Copy)]
struct Checkpoint {
    scope: Scope,
    nodes: usize,
    variables: usize,
    assumptions: usize,
}

/// One step of a simplification.
#[derive(Clone, Debug)]
pub struct Step {
    /// The rule as it is written, or what was done.
    pub name: &'static str,
    /// The term that was rewritten.
    pub before: Expr,
    /// What it became.
    pub after: Expr,
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}  ->  {}    [{}]", self.before, self.after, self.name)
    }
}

impl Default for Context {
    fn default() -> Context {
        Context::new()
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context")
            .field("assumptions", &self.assumptions.len())
            .finish_non_exhaustive()
    }
}

impl Context {
    /// A context with no assumptions, in which floats follow IEEE 754.
    pub fn new() -> Context {
        let mut simplifier = Simplifier::new(Mode::default());
        simplifier.text = true;
        let (variables, walk, scratch) = Default::default();
        Context {
            simplifier,
            variables,
            walk,
            scratch,
            assumptions: Vec::new(),
            mentions: FxHashMap::default(),
        }
    }

    /// Sets whether floats are treated as real numbers, with no care for NaN, infinity or rounding.
    #[must_use]
    pub fn with_fast_math(mut self, fast_math: bool) -> Context {
        self.simplifier.mode.fast_math = fast_math;
        self
    }

    /// Takes `condition` to hold in all later queries. On an error, nothing is assumed.
    pub fn assume(&mut self, condition: &Expr) -> Result<(), Error> {
        let before = self.checkpoint();
        self.add_assumption(condition).inspect_err(|_| self.restore(before))
    }

    /// Runs `queries`, and then forgets what they assumed.
    ///
    /// ```
    /// # use terna_expr::{Context, Expr};
    /// let clamped: Expr = "max(i, 0)".parse()?;
    /// let mut context = Context::new();
    /// let inside = context.scoped(|context| {
    ///     context.assume(&"i >= 0".parse()?)?;
    ///     context.simplify(&clamped)
    /// })?;
    /// assert_eq!(inside.to_string(), "i");
    /// assert_eq!(context.simplify(&clamped)?.to_string(), "max(i, 0)");
    /// # Ok::<(), terna_expr::Error>(())
    /// ```
    pub fn scoped<T>(&mut self, queries: impl FnOnce(&mut Context) -> T) -> T {
        let before = self.checkpoint();
        let result = queries(self);
        self.restore(before);
        result
    }

    /// An equal expression that is no larger, and that does not change when simplified again.
    pub fn simplify(&mut self, expr: &Expr) -> Result<Expr, Error> {
        match self.simplify_once(expr)? {
            (result, true) => self.simplify_once(&result).map(|again| again.0),
            (result, false) => Ok(result),
        }
    }

    /// The result, and whether it is worth simplifying as it reads back.
    fn simplify_once(&mut self, expr: &Expr) -> Result<(Expr, bool), Error> {
        self.scoped(|context| {
            let root = context.load(expr, false)?;
            context.scratch.has_stale_range = false;
            context.simplify_with_equations(root)?;
            let result = context.export();
            // Text lists the vectors that are joined. Read back, they are grouped afresh, which may
            // bring together two that merge.
            let graph = &context.simplifier.graph;
            let is_join = |node: &&Node| matches!(graph.parts(**node), Some((Op::Concat, _)));
            let has_joins = context.walk.has_joins()
                && graph.ty(root).is_vector()
                && context.walk.order().iter().filter(is_join).nth(1).is_some();
            Ok((result, has_joins || context.scratch.has_stale_range))
        })
    }

    /// As [`Context::simplify`], with the steps that led to the result.
    pub fn trace(&mut self, expr: &Expr) -> Result<(Expr, Vec<Step>), Error> {
        let result = self.simplify(expr)?;
        self.scoped(|context| {
            let root = context.load(expr, false)?;
            (context.simplifier.trace, context.simplifier.algebra.notes) =
                (Some(Vec::new()), Some(Vec::new()));
            let outcome = context.simplify_with_equations(root);
            context.simplifier.algebra.notes = None;
            let steps = context.simplifier.trace.take().unwrap_or_default();
            let mut show = |node| {
                context.walk.run(&context.simplifier.graph, node);
                context.export()
            };
            let steps = steps.into_iter().filter(|step| !step.0.is_empty());
            let steps = steps.map(|(name, before, after)| Step {
                name,
                before: show(before),
                after: show(after),
            });
            outcome.map(|()| (result, steps.collect()))
        })
    }

    fn checkpoint(&self) -> Checkpoint {
        Checkpoint {
            scope: self.simplifier.scope(),
            nodes: self.simplifier.graph.len(),
            variables: self.variables.len(),
            assumptions: self.assumptions.len(),
        }
    }

    fn restore(&mut self, checkpoint: Checkpoint) {
        for variable in self
            .assumptions
            .drain(checkpoint.assumptions..)
            .flat_map(|assumption| assumption.variables)
        {
            self.mentions.entry(variable).or_default().pop();
        }
        self.simplifier.leave(checkpoint.scope);
        self.simplifier.graph.truncate(checkpoint.nodes, checkpoint.variables);
        self.variables.truncate(checkpoint.variables);
    }

    pub(crate) fn load(&mut self, expr: &Expr, is_condition: bool) -> Result<Node, Error> {
        load(&*expr.tape()?, &mut self.simplifier.graph, &mut self.variables, is_condition)
    }

    /// The expression that was walked last.
    fn export(&self) -> Expr {
        Expr::from_tape(export(&self.simplifier.graph, &self.variables, &self.walk))
    }

    /// A pass over the expression that was walked last.
    pub(crate) fn lifter(&mut self, strategy: Strategy) -> Lifter<'_> {
        Lifter {
            simplifier: &mut self.simplifier,
            walk: &self.walk,
            scratch: &mut self.scratch,
            strategy,
        }
    }

    pub(crate) fn measure(&mut self, root: Node) -> usize {
        self.walk.run(&self.simplifier.graph, root);
        self.walk.size(&self.simplifier.graph)
    }

    /// Repeats passes until one changes nothing, and leaves the result as the last walk.
    pub(crate) fn simplify_node(&mut self, mut root: Node) -> Result<Node, Error> {
        let ty = self.simplifier.graph.ty(root);
        let mut size = self.measure(root);
        let mut seen = SmallVec::<[Node; 4]>::new();
        let (mut written, mut steps_before_last) = (None, 0);
        let mut overflowing = Vec::new();
        'passes: while seen.len() < MAX_PASSES || seen.len() < MAX_WORK / (size + 256) {
            if let Some(start) = seen.iter().position(|&earlier| earlier == root) {
                // Whichever member of a cycle is given, the same one is given back.
                let first =
                    seen[start..].iter().min_by_key(|&&member| self.simplifier.graph.rank(member));
                root = first.copied().unwrap_or(root);
                self.measure(root);
                break;
            }
            seen.push(root);
            for strategy in [Strategy::Whole, Strategy::Cautious, Strategy::Rules] {
                let steps = self.simplifier.step_count();
                let mut lifter = self.lifter(strategy);
                let lifted = if written.is_some() { lifter.run_again() } else { lifter.run() };
                let result = match lifted {
                    Ok(lifted) if written == Some(lifted) => Ok((lifted, root)),
                    lifted => lifted.and_then(|lifted| Ok((lifted, lifter.lower(lifted, ty)?))),
                };
                match result {
                    // The last pass may have made the constant in an arm that is seldom taken, so
                    // that pass is done again with more care.
                    Err(Stop::Error(_))
                        if let [.., last, _] = seen[..]
                            && overflowing.len() < MAX_PASSES =>
                    {
                        overflowing.push(root);
                        seen.truncate(seen.len() - 2);
                        (root, size, written) = (last, self.measure(last), None);
                        self.simplifier.keep_steps(steps_before_last);
                        continue 'passes;
                    }
                    Err(Stop::Error(error)) => return Err(error),
                    Ok((lifted, node)) if node != root && !overflowing.contains(&node) => {
                        let smaller = self.measure(node);
                        if smaller <= size {
                            (root, size, written) = (node, smaller, Some(lifted));
                            steps_before_last = steps;
                            continue 'passes;
                        }
                        self.measure(root);
                    }
                    _ => {}
                }
                self.simplifier.keep_steps(steps);
                if result.is_ok_and(|(_, node)| node == root) {
                    break;
                }
            }
            break;
        }
        Ok(root)
    }

    /// The expression for the solver, with as much of it looked into as possible.
    pub(crate) fn lift_for_proof(&mut self, root: Node) -> Result<Lifted, Error> {
        self.walk.run(&self.simplifier.graph, root);
        for strategy in [Strategy::Proof, Strategy::Cautious] {
            match self.lifter(strategy).run() {
                Ok(lifted) => return Ok(lifted),
                // A proof sees through tags, so it finds more constants that may overflow. Only
                // those that `simplify` finds too are errors.
                Err(Stop::Error(_)) => {
                    self.simplify_node(root)?;
                    self.measure(root);
                }
                Err(Stop::GaveUp) => {}
            }
        }
        Ok(Lifted::Node(root))
    }

    /// The variables of the expression that was walked last.
    pub(crate) fn walked_variables(&self) -> impl Iterator<Item = Node> {
        self.walk
            .order()
            .iter()
            .copied()
            .filter(|&node| self.simplifier.graph.variable_index(node).is_some())
    }

    /// The assumptions nearest to the last walk, and whether no other has to do with it.
    pub(crate) fn relevant(&self) -> (Vec<usize>, bool) {
        if self.assumptions.is_empty() {
            return (Vec::new(), true);
        }
        let (mut variables, mut found): (Vec<_>, _) =
            (self.walked_variables().collect(), Vec::new());
        let (mut next, mut is_complete) = (0, true);
        while let Some(variable) = variables.get(next) {
            next += 1;
            let mentions = self.mentions.get(variable).map_or(&[][..], Vec::as_slice);
            is_complete &= mentions.len() <= MAX_RELEVANT;
            for &index in
                mentions.iter().rev().take(MAX_RELEVANT).filter(|_| mentions.len() <= MAX_RELEVANT)
            {
                if !found.contains(&index) {
                    if found.len() == MAX_RELEVANT {
                        return (found, false);
                    }
                    found.push(index);
                    variables.extend(&self.assumptions[index].variables);
                }
            }
        }
        (found, is_complete)
    }

    /// Whether `cond` can hold together with these assumptions.
    pub(crate) fn solve(&mut self, cond: Cond, relevant: &[usize]) -> Outcome {
        let assumed = relevant.iter().map(|&index| self.assumptions[index].cond);
        let goals: SmallVec<[Cond; 4]> = [cond].into_iter().chain(assumed).collect();
        self.simplifier.algebra.solve(&goals)
    }

    fn add_assumption(&mut self, condition: &Expr) -> Result<(), Error> {
        let node = self.load(condition, true)?;
        if self.simplifier.graph.ty(node).is_vector() {
            return Err(Error::new(
                ErrorKind::Type,
                "an assumption must be a scalar; use vector_reduce_and",
            ));
        }
        let lifted = self.lift_for_proof(node)?;
        let cond = self.lifter(Strategy::Proof).cond(lifted);
        // Simplification does not look into machine integers, so it needs its own form of the fact.
        let shallow = self.lifter(Strategy::Whole).run().ok();
        let shallow = shallow.map_or(cond, |lifted| self.lifter(Strategy::Whole).cond(lifted));
        let (mut relevant, _) = self.relevant();
        relevant.truncate(MAX_RELEVANT / 4);
        self.simplifier.algebra.begin();
        let is_impossible = self.simplifier.algebra.contradicts(cond)
            || matches!(self.solve(cond, &relevant), Outcome::Impossible);
        let algebra = &mut self.simplifier.algebra;
        algebra.begin();
        if is_impossible
            || algebra.assume(cond).is_err()
            || shallow != cond && algebra.assume(shallow).is_err()
        {
            let others = if self.assumptions.is_empty() {
                "can never hold"
            } else {
                "contradicts those before it"
            };
            return Err(Error::new(
                ErrorKind::Contradiction,
                format!("the assumption `{condition}` {others}"),
            ));
        }
        let variables: Vec<_> = self.walked_variables().collect();
        for &variable in &variables {
            self.mentions.entry(variable).or_default().push(self.assumptions.len());
        }
        let equations = equations(&self.simplifier.graph, node);
        self.assumptions.push(Assumption { node, cond, equations, variables });
        self.variables.keep();
        Ok(())
    }
}
