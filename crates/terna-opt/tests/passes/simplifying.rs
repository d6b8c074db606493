use insta::assert_snapshot;

use crate::{after, fires};

#[test]
fn a_load_is_reused_until_memory_may_change() {
    let text = "fn f(p: ptr, q: ptr) {
        a: i32 = load p
        b: i32 = load p
        store q, b
        c: i32 = load q
        d: i32 = load p
        return a, b, c, d
    }";
    assert_snapshot!(after("simplify", text), @"
    fn f(v0: ptr, v1: ptr) {
        v2: i32 = load v0
        store v1, v2
        v3: i32 = load v0
        return v2, v2, v2, v3
    }
    ");
}

#[test]
fn a_load_is_not_reused_across_a_loop_that_stores() {
    let text = "fn f(p: ptr) {
        a: i8 = load p
        jump -> head(0:i8)
    head(i: i8):
        b: i8 = load p
        more: bool = lt i, 3:i8
        branch more -> body, done
    body:
        store p, i
        next: i8 = add i, 1:i8
        jump -> head(next)
    done:
        return a, b
    }";
    assert!(!fires("simplify", text, false));
}

const INDEXED: &str = "fn f(length: i64 in [-4, 100], n: i64) {
    natural: i64 = max length, 0:i64
    jump -> head(0:i64, 0:i64)
head(i: i64, last: i64):
    more: bool = lt i, natural
    branch more -> body, done
body:
    at: i64 = index.1 i, natural
    next: i64 = add i, 1:i64
    jump -> head(next, at)
done:
    return last
}";

#[test]
fn an_index_keeps_only_the_tests_that_might_fail() {
    let tests = |text: &str| {
        let result = after("simplify", text);
        [result.contains("index.1"), result.contains("check.1")]
    };
    assert_eq!(tests(INDEXED), [false, false]);
    assert_eq!(tests(&INDEXED.replace("lt i, natural", "lt i, n")), [false, true]);
    assert_eq!(tests(&INDEXED.replace("head(0:i64,", "head(n,")), [true, false]);
}

#[test]
fn a_dominating_branch_decides_a_condition() {
    let text = "fn f(a: i32, b: i32) {
        less: bool = lt a, b
        branch less -> inside, outside
    inside:
        again: bool = le b, a
        r: i32 = select again, a, b
        return r
    outside:
        return 0:i32
    }";
    assert_snapshot!(after("simplify", text), @"
    fn f(v0: i32, v1: i32) {
        v2: bool = lt v0, v1
        branch v2 -> b1, b2
    b1:
        return v1
    b2:
        return 0:i32
    }
    ");
}

#[test]
fn bounds_on_a_float_decide_comparisons_and_narrow_its_conversion() {
    let text = "fn f(x: f32) {
        low: f32 = max x, 0.0:f32
        clamped: f32 = min low, 2.0:f32
        scaled: f32 = mul clamped, 127.5:f32
        is_number: bool = eq scaled, scaled
        check.1 is_number
        again: bool = ne scaled, scaled
        is_small: bool = lt scaled, 256.0:f32
        is_smaller: bool = lt scaled, 255.0:f32
        whole: i64 = to_int scaled
        return again, is_small, is_smaller, whole
    }";
    assert_snapshot!(after("simplify", text), @"
    fn f(v0: f32) {
        v1: f32 = max v0, 0.0:f32
        v2: f32 = min v1, 2.0:f32
        v3: f32 = mul v2, 127.5:f32
        v4: bool = eq v3, v3
        check.1 v4
        v5: bool = lt v3, 255.0:f32
        v6: i32 = to_int !nsw v3
        v7: i8 = narrow v6
        v8: i64 = uextend v7
        return 0:bool, 1:bool, v5, v8
    }
    ");
}
