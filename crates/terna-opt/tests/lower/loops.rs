use insta::assert_snapshot;

use crate::{after, fires};

const NEST: &str = "fn f(n: i64, k: i64) {
    jump -> outer(0:i64, 0:i64)
outer(i: i64, total: i64):
    more: bool = lt i, n
    branch more -> row, done
row:
    from: i64 = add i, -1:i64
    to: i64 = add i, 1:i64
    jump -> inner(from, total)
inner(j: i64, sum: i64):
    inside: bool = lt j, to
    branch inside -> cell, next
cell:
    bigger: i64 = xor sum, j
    after: i64 = add j, 1:i64
    jump -> inner(after, bigger)
next:
    following: i64 = add i, 1:i64
    jump -> outer(following, sum)
done:
    return total
}";

#[test]
fn an_inner_loop_of_constant_length_is_written_out() {
    assert_snapshot!(after("unroll", NEST), @"");
}

#[test]
fn a_long_or_unknown_inner_loop_stays() {
    for bound in ["add i, 100:i64", "add i, k"] {
        let text = NEST.replace("to: i64 = add i, 1:i64", &format!("to: i64 = {bound}"));
        assert!(!fires("unroll", &text, false), "{bound}");
    }
}

#[test]
fn an_invariant_index_leaves_only_its_check_in_the_loop() {
    let text = "fn f(n: i64, k: i64) {
        jump -> head(0:i64)
    head(i: i64):
        more: bool = lt i, n
        branch more -> body, done
    body:
        at: i64 = index.1 k, 3:i64
        step: i64 = add at, 1:i64
        next: i64 = add i, step
        jump -> head(next)
    done:
        return i
    }";
    assert_snapshot!(after("hoist", text), @"");
}
