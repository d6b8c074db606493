use insta::assert_snapshot;

use crate::{after, fires};

const PASS: &str = "select-to-branch";

#[test]
fn a_costly_tree_sinks_into_its_arm() {
    let text = "fn f(a: f64, b: f64, c: bool) {
        sum: f64 = add a, b
        shared: f64 = mul a, b
        ratio: f64 = div sum, shared
        r: f64 = select c, ratio, 2.0:f64
        return r, shared
    }";
    assert_snapshot!(after(PASS, text), @r"
    fn f(v0: f64, v1: f64, v2: bool) {
        v3: f64 = mul v0, v1
        branch v2 -> b1, b2(2.0:f64)
    b1:
        v4: f64 = add v0, v1
        v5: f64 = div v4, v3
        jump -> b2(v5)
    b2(v6: f64):
        return v6, v3
    }
    ");
    assert!(!fires(PASS, &text.replace("div", "sub"), false));
    assert!(!fires(PASS, &text.replace("r, shared", "r, ratio"), false));
    assert!(!fires(PASS, &text.replace("select", "select !unpredictable"), true));
}

#[test]
fn selects_apart_share_a_branch_and_see_through_each_other() {
    let text = "fn f(a: i64, b: i64, c: bool, p: ptr) {
        x: i64 = select !unlikely c, a, b
        later: i64 = mul x, 3:i64
        store p, a
        y: i64 = select c, 7:i64, x
        z: i64 = select c, later, 1:i64
        return y, z
    }";
    assert_snapshot!(after(PASS, text), @r"
    fn f(v0: i64, v1: i64, v2: bool, v3: ptr) {
        store v3, v0
        branch !unlikely v2 -> b1, b2(v1, v1)
    b1:
        jump -> b2(v0, 7:i64)
    b2(v4: i64, v5: i64):
        v6: i64 = mul v4, 3:i64
        v7: i64 = select v2, v6, 1:i64
        return v5, v7
    }
    ");
}

#[test]
fn a_load_does_not_sink_past_a_store() {
    let text = "fn f(p: ptr, q: ptr, c: bool) {
        early: i64 = load p
        store p, 0:i64
        late: i64 = load q
        r: i64 = select !likely c, early, late
        return r
    }";
    assert_snapshot!(after(PASS, text), @r"
    fn f(v0: ptr, v1: ptr, v2: bool) {
        v3: i64 = load v0
        store v0, 0:i64
        branch !likely v2 -> b2(v3), b1
    b1:
        v4: i64 = load v1
        jump -> b2(v4)
    b2(v5: i64):
        return v5
    }
    ");
}

#[test]
fn only_a_cold_load_is_worth_a_branch() {
    let text = "fn f(p: ptr, c: bool) {
        x: i64 = load p
        r: i64 = select !unusual c, x, 0:i64
        return r
    }";
    assert!(fires(PASS, text, false));
    assert!(!fires(PASS, &text.replace("unusual", "usual"), false));
}

#[test]
fn a_vector_condition_is_never_a_branch() {
    let text = "fn f(p: ptr) {
        x: i32x4 = load p
        c: boolx4 = lt x, 0:i32x4
        r: i32x4 = select !likely c, x, 1:i32x4
        store p, r
        return
    }";
    assert!(!fires(PASS, text, true));
}

#[test]
fn a_regular_condition_takes_a_slow_arm_off_the_critical_path() {
    let text = "fn f(p: ptr, n: i64) {
        jump -> loop(0:i64, 1.0:f64)
    loop(i: i64, s: f64):
        at: ptr = offset p, i
        byte: i64 = load at
        square: f64 = mul s, s
        slow: f64 = add square, 0.25:f64
        c: bool = lt i, n
        t: f64 = select c, slow, s
        next: i64 = add i, 1:i64
        more: bool = lt next, 9:i64
        branch more -> loop(next, t), done
    done:
        return t, byte
    }";
    assert!(fires(PASS, text, false));
    assert!(!fires(PASS, &text.replace("lt i, n", "lt byte, n"), false));
}
