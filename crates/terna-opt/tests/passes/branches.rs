use insta::assert_snapshot;

use crate::{after, fires};

const PASS: &str = "branch-to-select";

/// A loop over bytes of `p`, whose body is `arms` after a test of each. They go on to `next`.
fn in_a_loop(arms: &str) -> String {
    format!(
        "fn f(p: ptr, q: ptr, k: i64) {{
        n: i64 in [0, 8] = and k, 7:i64
        bytes: i64 = mul n, 4:i64
        array: ptr = buffer q, 0:i64, bytes
        jump -> loop(0:i64, 0:i32)
    loop(i: i64, last: i32):
        at: ptr = offset p, i
        x: i8 = load at
        c: bool = lt x, 0:i8
        branch c -> yes, no
    {arms}
    next(new: i32):
        j: i64 = add i, 1:i64
        more: bool = lt j, 6:i64
        branch more -> loop(j, new), done
    done:
        return new
    }}"
    )
}

const GUARDED_STORE: &str = "yes:
        position: i64 = index.0 i, n
        offset: i64 = mul position, 4:i64
        element: ptr = offset array, offset
        old: i32 = load element
        store element, last
        jump -> next(old)
    no:
        jump -> next(last)";

#[test]
fn a_guarded_store_goes_to_scratch_and_a_failed_check_to_the_old_branch() {
    assert_snapshot!(after(PASS, &in_a_loop(GUARDED_STORE)), @r"
    fn f(v0: ptr, v1: ptr, v2: i64) {
        v3: ptr = scratch.8
        v4: i64 in [0, 8] = and v2, 7:i64
        v5: i64 = mul v4, 4:i64
        v6: ptr = buffer v1, 0:i64, v5
        jump -> b1(0:i64, 0:i32)
    b1(v7: i64, v8: i32):
        v9: ptr = offset v0, v7
        v10: i8 = load v9
        v11: bool = lt v10, 0:i8
        jump -> b2
    b2:
        v12: bool = ult v7, v4
        branch !likely v12 -> b3, b4
    b3:
        v13: i64 = mul v7, 4:i64
        v14: ptr = offset v6, v13
        v15: i32 = load v14
        v16: ptr = select v11, v14, v3
        v17: i32 = select v11, v15, v8
        store v16, v8
        jump -> b7(v17)
    b4:
        branch v11 -> b5, b6
    b5:
        v18: i64 = index.0 v7, v4
        v19: i64 = mul v18, 4:i64
        v20: ptr = offset v6, v19
        v21: i32 = load v20
        store v20, v8
        jump -> b7(v21)
    b6:
        jump -> b7(v8)
    b7(v22: i32):
        v23: i64 = add v7, 1:i64
        v24: bool = lt v23, 6:i64
        branch v24 -> b1(v23, v22), b8
    b8:
        return v22
    }
    ");
}

#[test]
fn stores_pair_up_and_a_load_that_may_be_unsafe_has_its_address_selected() {
    let arms = "yes:
        y: i32 = load q
        store at, 1:i8
        jump -> next(y)
    no:
        store q, x
        jump -> next(last)";
    assert_snapshot!(after(PASS, &in_a_loop(arms)), @r"
    fn f(v0: ptr, v1: ptr, v2: i64) {
        v3: ptr = scratch.8
        v4: i64 in [0, 8] = and v2, 7:i64
        v5: i64 = mul v4, 4:i64
        v6: ptr = buffer v1, 0:i64, v5
        jump -> b1(0:i64, 0:i32)
    b1(v7: i64, v8: i32):
        v9: ptr = offset v0, v7
        v10: i8 = load v9
        v11: bool = lt v10, 0:i8
        jump -> b2
    b2:
        v12: ptr = select !unpredictable v11, v1, v3
        v13: i32 = load v12
        v14: ptr = select v11, v9, v1
        v15: i8 = select v11, 1:i8, v10
        v16: i32 = select v11, v13, v8
        store v14, v15
        jump -> b3(v16)
    b3(v17: i32):
        v18: i64 = add v7, 1:i64
        v19: bool = lt v18, 6:i64
        branch v19 -> b1(v18, v17), b4
    b4:
        return v17
    }
    ");
}

#[test]
fn some_branches_stay() {
    let text = in_a_loop(GUARDED_STORE);
    for (old, new, is_legal) in [
        ("lt x, 0:i8", "lt i, k", true),
        ("store element, last", "ratio: i32 = quot last, old\nstore element, ratio", true),
        ("branch c", "branch !unlikely c", false),
        ("branch c", "branch !predictable c", false),
        ("old: i32 = load", "store at, x\nold: i32 = load", false),
        ("jump -> next(old)", "return old", false),
    ] {
        let text = text.replace(old, new);
        assert!(!fires(PASS, &text, false), "{new}");
        assert_eq!(fires(PASS, &text, true), is_legal, "{new}");
    }
    let asked =
        text.replace("lt x, 0:i8", "lt i, k").replace("branch c", "branch !unpredictable c");
    assert!(fires(PASS, &asked, false));
}
