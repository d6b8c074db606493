use insta::assert_snapshot;

use crate::{after, fires, transform};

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
    assert_snapshot!(after("unroll", NEST), @"
    fn f(v0: i64, v1: i64) {
        jump -> b1(0:i64, 0:i64)
    b1(v2: i64, v3: i64):
        v4: bool = lt v2, v0
        branch v4 -> b2, b5
    b2:
        v5: i64 = add v2, -1:i64
        v6: i64 = add v2, 1:i64
        v7: bool = lt v5, v6
        branch !likely v7 -> b3, b4(v3)
    b3:
        v8: i64 = xor v3, v5
        v9: i64 = add v5, 1:i64
        v10: i64 = xor v8, v9
        jump -> b4(v10)
    b4(v11: i64):
        v12: i64 = add v2, 1:i64
        jump -> b1(v12, v11)
    b5:
        return v3
    }
    ");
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
    assert_snapshot!(after("hoist", text), @"
    fn f(v0: i64, v1: i64) {
        v2: i64 = add v1, 3:i64
        v3: bool = ult v1, 3:i64
        v4: bool = ult v2, 3:i64
        v5: bool = or v3, v4
        v6: i64 = select v3, v1, v2
        v7: i64 = add v6, 1:i64
        jump -> b1(0:i64)
    b1(v8: i64):
        v9: bool = lt v8, v0
        branch v9 -> b2, b3
    b2:
        check.1 v5, v1, 3:i64
        v10: i64 = add v8, v7
        jump -> b1(v10)
    b3:
        return v8
    }
    ");
}

#[test]
fn a_window_is_written_out_for_the_interior_and_stays_a_loop_at_the_borders() {
    let clamped = "low: i64 = add i, -1:i64\n from: i64 = max low, 0:i64";
    let result = after("unroll", &NEST.replace("from: i64 = add i, -1:i64", clamped));
    assert_eq!([result.matches("= xor").count(), result.matches("!likely").count()], [3, 1]);
}

const UPDATED: &str = "fn f(data: ptr, j: i64, n: i64) {
    out: ptr = buffer data, 0:i64, 5:i64
    element: ptr = offset out, j
    inside: bool = ult j, 4:i64
    jump -> head(0:i64)
head(i: i64):
    more: bool = lt i, n
    branch more -> body, done
body:
    check.1 inside
    old: i16 = load element
    other: i16 = load out
    new: i16 = add old, other
    store element, new
    next: i64 = add i, 1:i64
    jump -> head(next)
done:
    return
}";

#[test]
fn an_updated_element_is_carried_though_loads_overlap_it() {
    assert!(after("carry", UPDATED).contains("scratch"));
}

#[test]
fn an_element_is_not_carried_past_other_stores_or_without_a_buffer() {
    assert!(!fires("carry", &UPDATED.replace("next: i64", "store data, old\n next: i64"), false));
    assert!(!fires("carry", &UPDATED.replace("offset out", "offset data"), false));
}

/// `y[i] = max(y[i - 1], y[i])`, where an index may count from the end.
const RUNNING: &str = "fn f(data: ptr, first: i64, n: i64) {
    y: ptr = buffer data, 0:i64, 12:i64
    jump -> head(first)
head(i: i64):
    more: bool = lt i, n
    branch more -> body, done
body:
    back: i64 = add i, -1:i64
    from: i64 = index.1 back, 6:i64
    from_bytes: i64 = mul from, 2:i64
    p: ptr = offset y, from_bytes
    last: i16 = load p
    to: i64 = index.2 i, 6:i64
    to_bytes: i64 = mul to, 2:i64
    q: ptr = offset y, to_bytes
    own: i16 = load q
    is_lower: bool = lt own, last
    next: i64 = add i, 1:i64
    branch is_lower -> raise, head(next)
raise:
    store q, last
    jump -> head(next)
done:
    return
}";

#[test]
fn the_element_that_the_trip_before_loaded_or_stored_is_carried() {
    let result = transform(&RUNNING.parse().unwrap(), &["carry", "clean"], false).to_string();
    let (_, trip) = result.split_once("index.1").unwrap();
    assert_eq!(trip.matches("load").count(), 1, "{result}");
}

#[test]
fn an_element_is_not_carried_from_another_trip_or_another_length() {
    let changes = [
        ("add i, -1:i64", "add i, -2:i64"),
        ("add i, 1:i64", "add i, 2:i64"),
        ("index.2 i, 6:i64", "index.2 i, 5:i64"),
        ("store q, last", "store q, last\n store data, own"),
        ("last: i16 = load p", "store data, 0:i8\n last: i16 = load p"),
    ];
    for (old, new) in changes {
        assert!(!fires("carry", &RUNNING.replace(old, new), false), "{new}");
    }
}

#[test]
fn a_load_is_not_hoisted_above_the_check_of_its_index() {
    let text = "fn f(a: ptr, k: i64) {
        far: i64 = mul k, 1000:i64
        jump -> head(0:i8)
    head(i: i8):
        at: i64 = index.1 far, 4:i64
        p: ptr = offset a, at
        bound: i8 = load p
        more: bool = lt i, bound
        next: i8 = add i, 1:i8
        branch more -> head(next), done
    done:
        return i
    }";
    let result = after("hoist", text);
    assert!(result.find("check") < result.find("load"));
}

#[test]
fn a_loop_that_breaks_is_written_out() {
    let text =
        NEST.replace("add i, 1:i64\n    jump -> inner", "add i, 3:i64\n    jump -> inner").replace(
            "    after: i64",
            "    found: bool = eq bigger, k\n    branch found -> next, on\non:\n    after: i64",
        );
    assert!(fires("unroll", &text, false));
}

const CHECKED: &str = "fn f(data: ptr, n: i64, given: i64) {
    length: i64 = abs given
    jump -> head(0:i64, 0:i8)
head(i: i64, sum: i8):
    more: bool = lt i, n
    branch more -> body, done
body:
    at: i64 = index.1 i, length
    p: ptr = offset data, at
    x: i8 = load p
    total: i8 = add sum, x
    store p, total
    next: i64 = add i, 1:i64
    jump -> head(next, total)
done:
    return sum
}";

#[test]
fn a_scalar_loop_makes_its_first_trips_with_no_checks() {
    assert_snapshot!(after("hurry", CHECKED), @"
    fn f(v0: ptr, v1: i64, v2: i64) {
        v3: i64 = abs v2
        v4: i64 = max v1, 0:i64
        v5: i64 = umin v4, v3
        v6: i64 = and v5, -4:i64
        jump -> b1(0:i64, 0:i8)
    b1(v7: i64, v8: i8):
        v9: bool = ne v7, v6
        branch v9 -> b2, b3(v7, v8)
    b2:
        v10: ptr = offset v0, v7
        v11: i8 = load v10
        v12: i8 = add v8, v11
        store v10, v12
        v13: i64 = add v7, 1:i64
        v14: ptr = offset v0, v13
        v15: i8 = load v14
        v16: i8 = add v12, v15
        store v14, v16
        v17: i64 = add v7, 2:i64
        v18: ptr = offset v0, v17
        v19: i8 = load v18
        v20: i8 = add v16, v19
        store v18, v20
        v21: i64 = add v7, 3:i64
        v22: ptr = offset v0, v21
        v23: i8 = load v22
        v24: i8 = add v20, v23
        store v22, v24
        v25: i64 = add v7, 4:i64
        jump -> b1(v25, v24)
    b3(v26: i64, v27: i8):
        v28: bool = lt v26, v1
        branch v28 -> b4, b5
    b4:
        v29: i64 = index.1 v26, v3
        v30: ptr = offset v0, v29
        v31: i8 = load v30
        v32: i8 = add v27, v31
        store v30, v32
        v33: i64 = add v26, 1:i64
        jump -> b3(v33, v32)
    b5:
        return v27
    }
    ");
}

#[test]
fn indices_that_fall_or_start_below_zero_are_still_checked() {
    for index in ["sub n, i", "add i, -2:i64", "sub 1:i64, i", "add i, i"] {
        let text = CHECKED
            .replace("at: i64 = index.1 i,", &format!("j: i64 = {index}\n at: i64 = index.1 j,"));
        assert!(fires("hurry", &text, false), "{index}");
    }
}

#[test]
fn a_loop_that_data_may_end_is_not_hurried() {
    let text = CHECKED.replace(
        "    store p",
        "    stop: bool = eq x, 0:i8\n branch stop -> done, on\non:\n store p",
    );
    assert!(!fires("hurry", &text, false));
}
