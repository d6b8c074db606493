//! What the passes have to say about their decisions.

use std::fmt;

use terna_ir::Origin;

/// One decision about one piece of the source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remark {
    /// What it is about. For a loop, this is the origin of its header's exit.
    pub origin: Origin,
    /// What was decided.
    pub verdict: Verdict,
}

/// What a pass decided.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// A loop now runs in vectors.
    Vectorised {
        /// What the vector code does for the loop's state and stores.
        schemes: Vec<String>,
        /// How many trips one vector covers.
        lanes: u16,
    },
    /// A loop was left as it was.
    NotVectorised {
        /// What stands in the way.
        reason: String,
        /// Where that is, if it is one place in the loop.
        culprit: Origin,
    },
    /// A condition has been given the form that was measured to be fastest.
    Tuned {
        /// The form, and the figures behind it.
        choice: String,
    },
    /// The simplifier applied a rule.
    Rewritten {
        /// The rule, as it is written.
        rule: &'static str,
    },
    /// A branch, and any within its arms, have become selects.
    Selected {
        /// Why the selects are better.
        reason: String,
    },
    /// Selects on one condition have become a branch.
    Branched {
        /// How many there were.
        selects: usize,
        /// Why the branch is better.
        reason: String,
    },
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Verdict::Vectorised { schemes, lanes } => {
                write!(f, "vectorised ({}; {lanes} lanes)", schemes.join(", "))
            }
            Verdict::NotVectorised { reason, .. } => write!(f, "not vectorised: {reason}"),
            Verdict::Rewritten { rule } => write!(f, "rewritten: {rule}"),
            Verdict::Tuned { choice } => write!(f, "tuned: {choice}"),
            Verdict::Selected { reason } => write!(f, "branch made selects: {reason}"),
            Verdict::Branched { selects: 1, reason } => write!(f, "select made a branch: {reason}"),
            Verdict::Branched { selects, reason } => {
                write!(f, "{selects} selects made one branch: {reason}")
            }
        }
    }
}
