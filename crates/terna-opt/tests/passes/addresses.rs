use insta::assert_snapshot;

use crate::{after, fires};

const PASS: &str = "sink-addresses";

#[test]
fn a_whole_mode_sinks_once_to_its_accesses() {
    let text = "fn f(p: ptr, i: i64, c: bool) {
        next: i64 = add i, 2:i64
        bytes: i64 = shl next, 3:i64
        element: ptr = offset p, bytes
        field: ptr = offset element, 4:i64
        branch c -> yes, no
    yes:
        x: i32 = load field
        store field, 0:i32
        return x
    no:
        return 0:i32
    }";
    assert_snapshot!(after(PASS, text), @r"
    fn f(v0: ptr, v1: i64, v2: bool) {
        branch v2 -> b1, b2
    b1:
        v3: i64 = mul v1, 8:i64
        v4: ptr = offset v0, v3
        v5: ptr = offset v4, 20:i64
        v6: i32 = load v5
        store v5, 0:i32
        return v6
    b2:
        return 0:i32
    }
    ");
    assert!(!fires(PASS, &text.replace("return 0:i32", "return field"), false));
}

/// A load through a choice of `p + i + 8` and `other`.
fn chosen(other: &str) -> String {
    format!(
        "fn f(p: ptr, q: ptr, i: i64, j: i64, c: bool) {{
        pi: ptr = offset p, i
        qi: ptr = offset q, i
        pj: ptr = offset p, j
        qj: ptr = offset q, j
        a: ptr = offset pi, 8:i64
        b: ptr = offset {other}
        at: ptr = select c, a, b
        x: i64 = load at
        return x
    }}"
    )
}

#[test]
fn modes_combine_only_if_one_field_differs() {
    assert_snapshot!(after(PASS, &chosen("qi, 8:i64")), @r"
    fn f(v0: ptr, v1: ptr, v2: i64, v3: i64, v4: bool) {
        v5: ptr = select v4, v0, v1
        v6: ptr = offset v5, v2
        v7: ptr = offset v6, 8:i64
        v8: i64 = load v7
        return v8
    }
    ");
    for other in ["pi, 8:i64", "pj, 8:i64", "p, 8:i64"] {
        assert!(fires(PASS, &chosen(other), false), "{other}");
    }
    for other in ["qj, 8:i64", "qi, 16:i64", "pi, 16:i64"] {
        assert!(!fires(PASS, &chosen(other), true), "{other}");
    }
}

const THROUGH_A_LOOP: &str = "fn f(p: ptr, c: bool) {
    a: ptr = offset p, 40:i64
    jump -> loop(a, 0:i64)
loop(at: ptr, sum: i64):
    x: i64 = load at
    b: ptr = offset p, 8:i64
    next: ptr = select c, at, b
    total: i64 = add sum, 1:i64
    more: bool = lt total, 3:i64
    branch more -> loop(next, total), done
done:
    return x
}";

#[test]
fn offsets_are_chosen_through_parameters() {
    assert_snapshot!(after(PASS, THROUGH_A_LOOP), @r"
    fn f(v0: ptr, v1: bool) {
        jump -> b1(0:i64, 40:i64)
    b1(v2: i64, v3: i64):
        v4: ptr = offset v0, v3
        v5: i64 = load v4
        v6: i64 = select v1, v3, 8:i64
        v7: i64 = add v2, 1:i64
        v8: bool = lt v7, 3:i64
        branch v8 -> b1(v7, v6), b2
    b2:
        return v5
    }
    ");
}

#[test]
fn a_mode_is_not_carried_round_a_loop_that_changes_its_parts() {
    let stepping = THROUGH_A_LOOP.replace("offset p, 8:i64", "offset at, 40:i64");
    assert!(!fires(PASS, &stepping, true));
    let text = "fn f(p: ptr, q: ptr) {
        jump -> outer(0:i64)
    outer(i: i64):
        a: ptr = offset p, i
        jump -> inner(a, i)
    inner(at: ptr, j: i64):
        x: i64 = load at
        b: ptr = offset q, j
        next: i64 = add j, 1:i64
        more: bool = lt next, 5:i64
        branch more -> inner(b, next), done
    done:
        return x
    }";
    assert!(!fires(PASS, text, true));
}
