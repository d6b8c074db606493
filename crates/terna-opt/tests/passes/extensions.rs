use insta::assert_snapshot;

use crate::{after, fires};

const PASS: &str = "promote-extensions";

#[test]
fn an_extension_climbs_to_its_load_past_a_select() {
    let text = "fn f(p: ptr, c: bool) {
        x: i8 = load p
        half: i8 = ushr x, 1:i8
        sum: i8 = add !nuw half, 100:i8
        chosen: i8 = select c, sum, -1:i8
        wide: i64 = uextend chosen
        return wide, sum
    }";
    assert_snapshot!(after(PASS, text), @r"
    fn f(v0: ptr, v1: bool) {
        v2: i8 = load v0
        v3: i64 = uextend v2
        v4: i64 = ushr v3, 1:i64
        v5: i64 = add v4, 100:i64
        v6: i8 = narrow v5
        v7: i64 = select v1, v5, 255:i64
        return v7, v6
    }
    ");
}

#[test]
fn an_index_gives_its_constant_to_the_address() {
    let text = "fn f(p: ptr, i: i32) {
        next: i32 = add !nsw i, 1:i32
        wide: i64 = extend next
        bytes: i64 = mul wide, 4:i64
        at: ptr = offset p, bytes
        x: i32 = load at
        return x
    }";
    assert_snapshot!(after(PASS, text), @r"
    fn f(v0: ptr, v1: i32) {
        v2: i64 = extend v1
        v3: i64 = add v2, 1:i64
        v4: i64 = mul v3, 4:i64
        v5: ptr = offset v0, v4
        v6: i32 = load v5
        return v6
    }
    ");
    assert!(!fires(PASS, &text.replace("!nsw", "!nuw"), true));
    assert!(!fires(PASS, &text.replace("i, 1:i32", "i, i"), false));
}

#[test]
fn an_extension_joins_a_load_in_another_block() {
    let text = "fn f(p: ptr, c: bool) {
        x: i16 = load p
        branch c -> yes, no
    yes:
        wide: i32 = extend x
        return wide
    no:
        return 0:i32
    }";
    assert_snapshot!(after(PASS, text), @r"
    fn f(v0: ptr, v1: bool) {
        v2: i16 = load v0
        v3: i32 = extend v2
        branch v1 -> b1, b2
    b1:
        return v3
    b2:
        return 0:i32
    }
    ");
}

#[test]
fn only_compatible_extensions_merge() {
    let text = |inner, outer| {
        format!("fn f(x: i8) {{\ny: i16 = {inner} x\nz: i64 = {outer} y\nreturn z\n}}")
    };
    assert!(fires(PASS, &text("uextend", "extend"), false));
    assert!(!fires(PASS, &text("extend", "uextend"), true));
}
