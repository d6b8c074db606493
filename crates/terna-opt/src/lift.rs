//! What the simplifier may take for granted about a value of the IR.

use terna_expr::{Facts, Interval};
use terna_ir::{Function, Value};

/// The facts of `value`: the range that its front end promises, else `range`, else its type's.
pub fn facts(function: &Function, value: Value, range: Option<Interval<i64>>) -> Facts {
    let elem = function.ty(value).elem;
    let range = function.ranges.get(&value).copied().or(range);
    range.map_or(Facts::any(elem), |range| Facts::within(elem, range))
}
