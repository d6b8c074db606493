use insta::assert_snapshot;

use crate::{after, fires};

#[test]
fn unused_values_and_parameters_go() {
    let text = "fn f(n: i64, p: ptr) {
        jump -> head(0:i64, 0:i64, n)
    head(i: i64, unused: i64, same: i64):
        more: bool = lt i, same
        branch more -> body, done
    body:
        x: i64 = load p
        sum: i64 = add unused, x
        next: i64 = add i, 1:i64
        jump -> head(next, sum, same)
    done:
        return i
    }";
    assert_snapshot!(after("clean", text), @"
    fn f(v0: i64, v1: ptr) {
        jump -> b1(0:i64)
    b1(v2: i64):
        v3: bool = lt v2, v0
        branch v3 -> b2, b3
    b2:
        v4: i64 = add v2, 1:i64
        jump -> b1(v4)
    b3:
        return v2
    }
    ");
}

#[test]
fn an_edge_that_decides_a_branch_goes_past_it() {
    let text = "fn f(a: i32, b: i32) {
        first: bool = lt a, 0:i32
        branch first -> second, test(0:bool)
    second:
        c: bool = lt b, 0:i32
        jump -> test(c)
    test(both: bool):
        branch both -> yes, no
    yes:
        return a
    no:
        return b
    }";
    assert_snapshot!(after("clean", text), @"
    fn f(v0: i32, v1: i32) {
        v2: bool = lt v0, 0:i32
        branch v2 -> b1, b3
    b1:
        v3: bool = lt v1, 0:i32
        branch v3 -> b2, b3
    b2:
        return v0
    b3:
        return v1
    }
    ");
}

#[test]
fn checks_and_stores_stay() {
    let text = "fn f(p: ptr, i: i64) {
        at: i64 = index.1 i, 4:i64
        store p, i
        return
    }";
    assert!(!fires("clean", text, false));
}

const DIAMOND: &str = "fn f(a: f32, b: f32, p: ptr) {
    less: bool = lt a, b
    branch less -> then, join(b)
then:
    x: f32 = mul a, b
    jump -> join(x)
join(r: f32):
    return r
}";

#[test]
fn a_branch_around_arithmetic_becomes_a_select() {
    assert_snapshot!(after("if-convert", DIAMOND), @"
    fn f(v0: f32, v1: f32, v2: ptr) {
        v3: bool = lt v0, v1
        v4: f32 = mul v0, v1
        v5: f32 = select v3, v4, v1
        return v5
    }
    ");
}

#[test]
fn a_branch_stays_around_what_is_costly_unsafe_or_rare() {
    for (old, new) in
        [("mul a, b", "div a, b"), ("mul a, b", "load p"), ("branch", "branch !unlikely")]
    {
        assert!(!fires("if-convert", &DIAMOND.replace(old, new), false), "{new}");
    }
}
