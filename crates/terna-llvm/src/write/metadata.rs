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

/// What is expected of the condition of a select or a branch. The source's own figures serve
/// if the statement at `origin` tested the same condition; otherwise the hint is all that is left.
pub fn expectation(
    code: &Fidelity<'_, '_>,
    origin: Origin,
    condition: Value,
    hint: Hint,
    additions: &mut Additions<'_, '_>,
) -> String {
    let source = code.body.statement(origin);
    let tested = source.and_then(|statement| match statement.operands.first()?.term {
        Term::Local(local) => code.lifted.values[local],
        _ => None,
    });
    let is_same = |old: Value| {
        code.current(old) == condition && code.function[old].kind == code.lifted.function[old].kind
    };
    if let Some(source) = source.filter(|_| tested.is_some_and(is_same)) {
        return attachments(code, source, |kind| matches!(kind, "!prof" | "!unpredictable"));
    }
    // The extremes are the weights that clang gives to `__builtin_expect`.
    match hint {
        Hint::None | Hint::Predictable => String::new(),
        Hint::Unpredictable => format!(", !unpredictable {}", additions.shared_node("!{}")),
        Hint::Likely => weights([2000, 1], additions),
        Hint::Usual => weights([9, 1], additions),
        Hint::Unusual => weights([1, 9], additions),
        Hint::Unlikely => weights([1, 2000], additions),
    }
}

fn weights([holds, fails]: [u64; 2], additions: &mut Additions<'_, '_>) -> String {
    let node = format!(r#"!{{!"branch_weights", i32 {holds}, i32 {fails}}}"#);
    format!(", !prof {}", additions.shared_node(&node))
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
            let is_swapped = |old: &&Statement| body.successors(old.block).eq(targets().rev());
            let expected = match source.filter(is_swapped).and_then(|old| body.branch_weights(old))
            {
                Some([holds, fails]) => weights([fails, holds], additions),
                None => expectation(code, data.origin, condition, hint, additions),
            };
            location(code, data.origin) + &expected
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
