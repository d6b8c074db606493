use insta::assert_snapshot;

use crate::{after, fires};

const PASS: &str = "reuse-compare";
const THREE_WAY: &str = "fn f(a: i32, b: i32) {
    first: bool = lt a, b
    branch first -> less, rest
less:
    return -1:i32
rest:
    same: bool = eq a, b
    r: i32 = select !likely same, 0:i32, 1:i32
    return r
}";

#[test]
fn equality_becomes_the_other_order() {
    assert_snapshot!(after(PASS, THREE_WAY), @r"
    fn f(v0: i32, v1: i32) {
        v2: bool = lt v0, v1
        branch v2 -> b1, b2
    b1:
        return -1:i32
    b2:
        v3: bool = lt v1, v0
        v4: i32 = select !unlikely v3, 1:i32, 0:i32
        return v4
    }
    ");
}

#[test]
fn every_form_of_the_first_test_serves() {
    for (first, edges) in
        [("lt", "less, rest"), ("ult", "less, rest"), ("le", "rest, less"), ("ule", "rest, less")]
    {
        for second in ["eq a, b", "eq b, a", "ne a, b"] {
            let text =
                THREE_WAY.replace("= lt", &format!("= {first}")).replace("less, rest", edges);
            assert!(fires(PASS, &text.replace("eq a, b", second), false), "{first}, {second}");
        }
    }
}

#[test]
fn other_tests_stay() {
    let floats = THREE_WAY.replace("a: i32, b: i32", "a: f32, b: f32");
    let returned = THREE_WAY.replace("return r", "return r, same");
    let joined = THREE_WAY.replace("return -1:i32", "jump -> rest");
    for text in [floats, returned, joined, THREE_WAY.replace("eq a, b", "eq a, 3:i32")] {
        assert!(!fires(PASS, &text, true), "{text}");
    }
}
