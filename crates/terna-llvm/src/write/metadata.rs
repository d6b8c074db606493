//! Decides which metadata a rewritten instruction keeps, and makes that of loops.

use cranelift_entity::SecondaryMap;
use terna_ir::{Block, Exit, Hint, Loop, Origin, Value};

use super::Additions;
use super::fidelity::Fidelity;
use crate::read::{Meaning, Statement, Term};

const VECTORISED: &str = r#"!{!"llvm.loop.isvectorized", i32 1}"#;
/// The vectoriser has chosen how far to unroll, and the scalar loop has few trips left.
const NO_UNROLLING: &str = r#"!{!"llvm.loop.unroll.runtime.disable"}"#;

/// The attachments of a statement whose kinds pass the test, each after a comma.
pub fn attachments(code: &Fidelity<'_, '_>, of: &Statement, keep: impl Fn(&str) -> bool) -> String {
    let kept = code.body.attachments(of).filter(|(kind, _)| keep(kind));
    kept.flat_map(|(kind, node)| [", ", kind, " ", node]).collect()
}

/// The attachment that gives new code the position of its origin.
pub fn location(code: &Fidelity<'_, '_>, origin: Origin) -> String {
    let statement = code.body.statement(origin);
    statement.map_or_else(String::new, |of| attachments(code, of, |kind| kind == "!dbg"))
}

/// What the source says of `condition`, if that is what the select or branch `origin` tested.
pub fn expectation(code: &Fidelity<'_, '_>, origin: Origin, condition: Value) -> String {
    let tests_it = |statement: &&Statement| match statement.operands.first().map(|o| o.term) {
        Some(Term::Local(local)) => {
            code.lifted.values[local].is_some_and(|old| code.is_same(old, condition))
        }
        _ => false,
    };
    let statement = code.body.statement(origin).filter(tests_it);
    let keep = |kind: &str| matches!(kind, "!prof" | "!unpredictable");
    statement.map_or_else(String::new, |of| attachments(code, of, keep))
}

/// The `!llvm.loop` node of each header whose loop is new or has been vectorised.
pub fn mark_loops(
    code: &Fidelity<'_, '_>,
    vectorised: &[Loop],
    additions: &mut Additions<'_, '_>,
) -> SecondaryMap<Block, Option<String>> {
    let (body, mut nodes) = (code.body, SecondaryMap::new());
    let mut is_vectorised = SecondaryMap::new();
    vectorised.iter().for_each(|&id| is_vectorised[id] = true);
    for header in code.loops.iter().map(|id| code.loops[id].header) {
        let old = source_loop(code, header);
        if old.is_some_and(|id| !is_vectorised[id]) || vectorised.is_empty() {
            continue;
        }
        let mut properties =
            old.and_then(|id| body.loop_node(id)).map_or(vec![], |n| body.module.operands(n));
        // The first operand of a loop's node is the node itself.
        properties.drain(..properties.len().min(1));
        properties.retain(|&property| {
            let name = body.module.operands(property).first().copied().unwrap_or_default();
            !["vectorize.", "interleave.", "isvectorized"].iter().any(|part| name.contains(part))
        });
        let marks = [VECTORISED, NO_UNROLLING].map(|mark| additions.shared_node(mark));
        let list = [&properties[..], &[&marks[0], &marks[1]]].concat().join(", ");
        nodes[header] = Some(additions.node(|own| format!("distinct !{{{own}, {list}}}")));
    }
    nodes
}

fn source_loop(code: &Fidelity<'_, '_>, header: Block) -> Option<Loop> {
    let loops = &code.body.flow.loops;
    loops.of(header).filter(|&id| loops[id].header == header)
}

/// All the attachments of a block's exit.
pub fn of_exit(
    code: &Fidelity<'_, '_>,
    block: Block,
    marks: &SecondaryMap<Block, Option<String>>,
    additions: &mut Additions<'_, '_>,
) -> String {
    let (body, data) = (code.body, &code.function[block]);
    let source = code.exit_source(block).and_then(|_| body.statement(data.origin));
    let targets = || data.exit.edges().iter().map(|edge| edge.target);
    let is_intact = |old: &Statement| match (&data.exit, &old.meaning) {
        (Exit::Branch(..), Meaning::Branch) => body.successors(old.block).eq(targets()),
        (Exit::Jump(_), Meaning::Jump) | (Exit::Opaque(..), _) => true,
        _ => false,
    };
    let mut text = match (source.filter(|old| is_intact(old)), &data.exit) {
        (Some(old), _) => attachments(code, old, |kind| kind != "!llvm.loop"),
        (None, &Exit::Branch(condition, _, hint)) => {
            let mut known = expectation(code, data.origin, condition);
            if known.is_empty() {
                let is_swapped = |old: &&Statement| {
                    body.successors(old.block).eq(targets().collect::<Vec<_>>().into_iter().rev())
                };
                let swapped = source.filter(is_swapped).and_then(|old| body.branch_weights(old));
                if let Some([a, b]) = swapped.map(|[a, b]| [b, a]).or(weights(hint)) {
                    let node = format!(r#"!{{!"branch_weights", i32 {a}, i32 {b}}}"#);
                    known = format!(", !prof {}", additions.shared_node(&node));
                }
            }
            location(code, data.origin) + &known
        }
        _ => location(code, data.origin),
    };
    let headers = || targets().filter(|&target| code.cfg.dominates(target, block));
    let node = (headers().find_map(|header| marks[header].as_deref()))
        .or_else(|| body.attachment(source?, "!llvm.loop"))
        .or_else(|| headers().find_map(|header| body.loop_node(source_loop(code, header)?)));
    text.extend(node.into_iter().flat_map(|node| [", !llvm.loop ", node]));
    text
}

/// The weights that clang gives to `__builtin_expect`.
fn weights(hint: Hint) -> Option<[u64; 2]> {
    match hint {
        Hint::Likely => Some([2000, 1]),
        Hint::Unlikely => Some([1, 2000]),
        _ => None,
    }
}
