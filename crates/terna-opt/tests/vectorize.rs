//! Loops in the IR's text form: which scheme each gets, and that its results stay the same.

use terna_ir::interpret::{self, Memory};
use terna_ir::{Function, Target, Type};
use terna_opt::{Options, Verdict, optimize};

/// A loop over `a[i]` and `b[i]`, as `x` and `y`, with `o` the address of `out[i]`.
///
/// `states` are `name: type = start`, and `body` defines `name2` for each.
fn looped(elem: &str, states: &[&str], body: &str) -> Function {
    let size = elem.parse::<Type>().unwrap().bytes();
    let list = |show: fn(&str, &str, &str) -> String| -> String {
        let parts = states.iter().map(|state| {
            let (name, rest) = state.split_once(": ").unwrap();
            let (ty, start) = rest.split_once(" = ").unwrap();
            format!(", {}", show(name, ty, start))
        });
        parts.collect()
    };
    let starts =
        list(|_, ty, start| if start == "t" { start.into() } else { format!("{start}:{ty}") });
    let params = list(|name, ty, _| format!("{name}: {ty}"));
    let (nexts, results) = (list(|name, _, _| format!("{name}2")), list(|name, _, _| name.into()));
    let text = format!(
        "fn f(first: ptr, second: ptr, out: ptr, n: i64 in [0, 100000], t: {elem}) {{
            bytes: i64 = mul n, {size}:i64
            a: ptr = buffer first, 0:i64, bytes
            b: ptr = buffer second, 0:i64, bytes
            jump -> head(0:i64{starts})
        head(i: i64{params}):
            more: bool = lt i, n
            branch more -> body, done
        body:
            at: i64 = mul i, {size}:i64
            pa: ptr = offset a, at
            pb: ptr = offset b, at
            o: ptr = offset out, at
            x: {elem} = load pa
            y: {elem} = load pb
            {}
            i2: i64 = add i, 1:i64
            jump -> head(i2{nexts})
        done:
            return i{results}
        }}",
        body.replace('T', elem).replace("SIZE", &size.to_string()),
    );
    let function: Function = text.parse().unwrap_or_else(|error| panic!("{error} in\n{text}"));
    function.verify().unwrap();
    function
}

/// An element from a few, so that ties are common, among them the type's extremes.
fn element(random: &mut fastrand::Rng, ty: Type, rarity: u32) -> u64 {
    const FLOATS: [f64; 5] = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 0.0, -0.0];
    let ones = ty.elem.mask();
    match (ty.is_float(), random.u32(..rarity) == 0) {
        (true, true) => ty.elem.encode_float(FLOATS[random.usize(..FLOATS.len())]),
        (true, false) => ty.elem.encode_float(random.i32(0..40).into()),
        (false, true) => [0, ones, ones >> 1, ones ^ (ones >> 1)][random.usize(..4)],
        (false, false) => random.i64(-20..20) as u64 & ones,
    }
}

/// What the vectoriser says of the loop, after checking that its results have not changed.
fn verdict(elem: &str, states: &[&str], body: &str) -> String {
    let (before, ty) = (looped(elem, states, body), elem.parse::<Type>().unwrap());
    let mut random = fastrand::Rng::with_seed(1);
    let mut verdicts = Vec::new();
    for (target, longest) in [(Target::SSE2, 16 * 70 / ty.bytes() as usize), (Target::AVX512, 300)]
    {
        let mut after = before.clone();
        let options = Options { force: true, skip: vec!["legalize"], ..Options::new(target) };
        verdicts.extend(optimize(&mut after, &options, |_, _| {}).into_iter().filter_map(
            |remark| match remark.verdict {
                Verdict::Vectorised { schemes, .. } => Some(schemes.join(", ")),
                Verdict::NotVectorised { reason, .. } => Some(format!("no: {reason}")),
                _ => None,
            },
        ));
        for run in 0..16 {
            let n = if run < 2 { longest } else { random.usize(..longest >> (run % 4)) };
            let (mut memory, rarity) = (Memory::default(), [1, 8, 200, 5000][random.usize(..4)]);
            let mut array = |count: usize| {
                let lanes = (0..count).map(|_| element(&mut random, ty, rarity));
                memory.allocate(
                    lanes
                        .flat_map(|lane| lane.to_le_bytes().into_iter().take(ty.bytes() as usize))
                        .collect(),
                )
            };
            let (a, b, mut out) =
                (array(n + 8) + 4 * u64::from(ty.bytes()), array(n), array(n + 1));
            if run % 3 == 2 {
                out = a.wrapping_add_signed(random.i64(-3..=3) * i64::from(ty.bytes()));
            }
            let args = [a, b, out, n as u64, element(&mut random, ty, 4)];
            let [expected, actual] = [&before, &after].map(|function| {
                let mut memory = memory.clone();
                (interpret::run(function, &args, &mut memory, 1_000_000), memory)
            });
            assert!(expected.0.is_ok(), "{:?} in\n{before}", expected.0);
            assert!(
                actual == expected,
                "{:?} is not {:?} on {args:?} in\n{after}",
                actual.0,
                expected.0
            );
        }
    }
    assert_eq!(verdicts[0], verdicts[1]);
    verdicts.swap_remove(0)
}

/// `m` and `k` take `x` and `i` where `c` holds.
const TAKE: &str = "m2: T = select c, x, m\n k2: i64 = select c, i, k";

#[test]
fn an_extreme_and_its_position() {
    for (elem, test, expected) in [
        ("f32", "lt x, m", "first minimum"),
        ("f64", "le m, x", "last maximum"),
        ("i32", "lt m, x", "first maximum"),
        ("i8", "ule x, m", "last minimum"),
        ("i64", "ult m, x", "first maximum"),
    ] {
        let states = [&format!("m: {elem} = t"), "k: i64 = -1"];
        assert_eq!(
            verdict(elem, &states, &format!("c: bool = {test}\n {TAKE}")),
            format!("{expected} with payload")
        );
    }
}

#[test]
fn a_nan_that_wins_stops_the_vectors() {
    let body = format!("keeps: bool = le m, x\n c: bool = not keeps\n {TAKE}");
    assert_eq!(
        verdict("f32", &["m: f32 = t", "k: i64 = -1"], &body),
        "first minimum with payload, early exit"
    );
}

#[test]
fn a_float_extreme_keeps_the_sign_of_its_zero() {
    assert_eq!(verdict("f32", &["m: f32 = inf"], "m2: T = min m, x"), "minimum");
    assert_eq!(
        verdict("f64", &["m: f64 = t"], "c: bool = le x, m\n m2: T = select c, x, m"),
        "minimum"
    );
}

#[test]
fn a_guarded_key_is_narrower_than_the_best() {
    let body = "w: i64 = extend x\n g: bool = lt t, y\n less: i64 = min m, w\n m2: i64 = select g, less, m";
    assert_eq!(verdict("i8", &["m: i64 = 1000"], body), "minimum");
}

#[test]
fn the_best_is_a_function_of_the_state() {
    let body = format!("key: T = abs x\n best: T = abs m\n c: bool = lt best, key\n {TAKE}");
    assert_eq!(verdict("f32", &["m: f32 = t", "k: i64 = -1"], &body), "first maximum with payload");
}

#[test]
fn the_best_is_read_back_through_its_index() {
    let body =
        "j: i64 = index.1 k, n\n by: i64 = mul j, SIZE:i64\n p: ptr = offset a, by\n m: T = load p
        c: bool = lt x, m\n k2: i64 = select c, i, k";
    assert_eq!(verdict("f32", &["k: i64 = 0"], body), "first minimum with payload");
}

#[test]
fn the_best_is_kept_in_memory() {
    let body = "m: T = load out\n m2: T = max m, x\n store out, m2";
    assert_eq!(verdict("i32", &[], body), "maximum");
}

#[test]
fn the_last_match_and_any_match() {
    assert_eq!(
        verdict("i16", &["m: i16 = 0", "k: i64 = -1"], &format!("c: bool = eq y, t\n {TAKE}")),
        "last match"
    );
    assert_eq!(
        verdict("f32", &["k: i32 = 5"], "c: bool = lt t, x\n k2: i32 = select c, 9:i32, k"),
        "any"
    );
}

#[test]
fn monoids_with_guards() {
    for (op, name) in
        [("add", "sum"), ("sub", "sum"), ("mul", "product"), ("xor", "xor"), ("and", "and")]
    {
        let body = format!(
            "w: i64 = extend x\n c: bool = lt y, t\n r: i64 = {op} s, w\n s2: i64 = select c, r, s"
        );
        assert_eq!(verdict("i8", &["s: i64 = -7"], &body), name);
    }
    let count = "c: bool = lt x, t\n one: i64 = uextend c\n s2: i64 = add s, one";
    assert_eq!(verdict("i8", &["s: i64 = 0"], count), "sum");
}

#[test]
fn a_float_sum_keeps_its_order() {
    let body = "c: bool = lt 1.0:T, x\n part: T = div 1.0:T, x\n r: T = add s, part\n s2: T = select c, r, s";
    assert_eq!(verdict("f32", &["s: f32 = -0.0"], body), "sum in order");
}

#[test]
fn state_that_depends_on_a_best_changes_rarely() {
    let body = "c: bool = lt m, x\n m2: T = select c, x, m\n r: i64 = add k, 1:i64\n k2: i64 = select c, r, k\n store o, m2";
    assert_eq!(verdict("i32", &["m: i32 = t", "k: i64 = 0"], body), "element-wise, rare change");
}

#[test]
fn a_search_stops_before_its_store() {
    let body = "c: bool = eq x, t\n branch c -> done, rest\n rest:\n store o, y";
    assert_eq!(verdict("i32", &[], body), "element-wise, early exit");
}

#[test]
fn guarded_stores_and_compaction() {
    let guarded =
        "c: bool = lt t, x\n branch c -> write, rest\n write:\n store o, y\n jump -> rest\n rest:";
    assert_eq!(verdict("f32", &[], guarded), "guarded store");
    let packed = "c: bool = lt t, x\n branch c -> write, rest(k)\n write:\n by: i64 = mul k, SIZE:i64
        p: ptr = offset out, by\n store p, x\n r: i64 = add k, 1:i64\n jump -> rest(r)\n rest(k2: i64):";
    assert_eq!(verdict("i16", &["k: i64 = 0"], packed), "compaction");
}

#[test]
fn the_previous_element() {
    let body = "d: T = sub x, p\n store o, d\n p2: T = add x, y";
    assert_eq!(verdict("i32", &["p: i32 = t"], body), "previous value, element-wise");
    let steepest =
        "d: T = sub x, p\n c: bool = lt m, d\n m2: T = select c, d, m\n k2: T = select c, q, k
        p2: T = neg x\n q2: T = neg p";
    let states = ["p: f64 = t", "q: f64 = 3.0", "m: f64 = 0.0", "k: f64 = 0.0"];
    assert_eq!(
        verdict("f64", &states, steepest),
        "previous value, previous value, first maximum with payload"
    );
}

#[test]
fn a_clamped_or_wrapped_neighbour() {
    for position in ["max back, 0:i64", "index.1 back, n"] {
        let body = format!(
            "back: i64 = sub i, 1:i64\n j: i64 = {position}\n by: i64 = mul j, SIZE:i64\n p: ptr = offset a, by
            z: T = load p\n r: T = max z, x\n store o, r"
        );
        assert_eq!(verdict("i16", &[], &body), "element-wise");
    }
}

#[test]
fn wide_arithmetic_on_narrow_data() {
    for arithmetic in [
        "s: i64 = add u, v\n r: i64 = min s, 255:i64",
        "s: i64 = sub u, v\n r: i64 = max s, 0:i64",
        "s: i64 = sub u, v\n r: i64 = abs s",
        "s: i64 = mul u, v\n r: i64 = shr s, 7:i64",
        "s: i64 = sub u, v\n r: i64 = div s, 3:i64",
        "c: bool = lt u, n\n r: i64 = select c, v, i",
        "r: i64 = min u, n",
        "c: bool = lt u, v\n r: i64 = select c, n, v",
    ] {
        let body = format!(
            "u: i64 = uextend x\n v: i64 = uextend y\n {arithmetic}\n low: T = narrow r\n store o, low"
        );
        assert_eq!(verdict("i8", &[], &body), "element-wise", "{arithmetic}");
    }
}

#[test]
fn refusals_name_their_cause() {
    let recurrence = "half: T = mul s, 0.5:T\n s2: T = add half, 1.0:T";
    assert_eq!(
        verdict("f64", &["s: f64 = 0.0"], recurrence),
        "no: every trip needs a value that the one before it computes"
    );
    let carried = "p: ptr = offset pa, SIZE:i64\n store p, x";
    assert_eq!(verdict("i32", &[], carried), "no: a trip uses memory that an earlier trip writes");
}

#[test]
fn a_checksum_keeps_its_low_bits() {
    let body =
        "w: i64 = uextend x\n r: i64 = add s, w\n low: i64 = and r, 4095:i64\n c: bool = ne y, t
        s2: i64 = select c, low, s";
    assert_eq!(verdict("i8", &["s: i64 = 70000"], body), "sum");
}

#[test]
fn a_key_that_is_overwritten_changes_rarely() {
    let body = "r: T = neg x\n store pa, r\n m2: T = max m, r";
    assert_eq!(verdict("f32", &["m: f32 = t"], body), "element-wise, rare change");
}

#[test]
fn compaction_without_a_branch() {
    let body =
        "by: i64 = mul k, SIZE:i64\n p: ptr = offset out, by\n store p, x\n c: bool = lt t, x
        one: i64 = uextend c\n k2: i64 = add k, one";
    assert_eq!(verdict("i32", &["k: i64 = 0"], body), "compaction");
}

#[test]
fn a_padded_neighbour() {
    let body = "inside: bool = lt 0:i64, i\n branch inside -> read, rest(t)\n read:\n p: ptr = offset pa, -SIZE:i64
        z: T = load p\n jump -> rest(z)\n rest(left: T):\n r: T = max left, x\n store o, r";
    assert_eq!(verdict("f32", &[], body), "element-wise");
}

#[test]
fn a_best_that_the_first_trip_sets() {
    for (flag, is_first) in
        [("", "lt k, 0:i64"), ("", "eq i, 0:i64"), ("f2: bool = or f, c", "not f")]
    {
        let body = format!(
            "new: bool = {is_first}\n less: bool = lt x, m\n c: bool = or new, less\n {TAKE}\n {flag}"
        );
        let states = ["m: f64 = 0.0", "k: i64 = -1", "f: bool = 0"];
        let states = &states[..if flag.is_empty() { 2 } else { 3 }];
        assert_eq!(verdict("f64", states, &body), "first minimum with payload", "{is_first}");
    }
}

#[test]
fn a_cell_that_is_restored_is_still_seen_by_loads_in_between() {
    let body =
        "old: T = load out\n store out, y\n z: T = load pa\n store out, old\n s2: T = xor s, z";
    assert_eq!(verdict("i32", &["s: i32 = 0"], body), "xor");
}

#[test]
fn a_store_is_seen_by_a_load_of_another_type() {
    let line = "store o, x\n z: i32 = load o\n s2: i32 = xor s, z";
    let cell = "z: i32 = load out\n s2: i32 = xor s, z\n store out, x";
    for body in [line, cell] {
        assert_eq!(
            verdict("f32", &["s: i32 = 0"], body),
            "no: a trip uses memory that an earlier trip writes"
        );
    }
}

#[test]
fn a_guard_that_narrowing_makes_false_lets_nothing_win() {
    let body = "w: i64 = extend x\n g: bool = lt 4294967296:i64, c\n less: i64 = min m, w
        m2: i64 = select g, less, m\n c2: i64 = add c, 1:i64";
    assert_eq!(verdict("i8", &["m: i64 = 1000", "c: i64 = 0"], body), "minimum");
}

#[test]
fn a_rare_store_could_redirect_a_load_that_has_no_buffer() {
    let body = "low: i64 = and x, 7:i64\n p: ptr = offset second, low\n z: i8 = load p\n c: bool = lt m, z
        branch c -> rare, rest(m)\n rare:\n half: i8 = sub z, m\n store o, 0:T\n jump -> rest(half)\n rest(m2: i8):";
    assert_eq!(
        verdict("i64", &["m: i8 = 0"], body),
        "no: a load might be out of bounds in some lanes"
    );
}

#[test]
fn shared_conditions_are_taken_apart_once() {
    let level = |n: usize| {
        format!(
            "e{n}: bool = lt {n}:T, y\n l{n}: bool = and c{n}, e{n}\n r{n}: bool = and c{n}, l{n}\n c{}: bool = and l{n}, r{n}\n",
            n + 1
        )
    };
    let body = format!(
        "c0: bool = lt t, x\n {} branch c40 -> rest, done\n rest:",
        (0..40).map(level).collect::<String>()
    );
    assert_eq!(verdict("i32", &[], &body), "early exit");
}

#[test]
fn the_best_is_read_back_through_a_narrow_index() {
    let body =
        "j: i64 = uextend k\n by: i64 = mul j, SIZE:i64\n p: ptr = offset a, by\n m: T = load p
        c: bool = lt x, m\n low: i8 = narrow i\n k2: i8 = select c, low, k";
    assert_eq!(verdict("f32", &["k: i8 = 0"], body), "first minimum with payload");
}

#[test]
fn a_hint_does_not_hide_a_scheme() {
    let body =
        "c: bool = lt m, x\n branch !unlikely c -> rest(x, i), rest(m, k)\n rest(m2: T, k2: i64):";
    assert_eq!(verdict("f32", &["m: f32 = t", "k: i64 = 0"], body), "first maximum with payload");
}

#[test]
fn a_toggle_and_a_sign() {
    let toggle = "c: bool = lt x, t\n other: bool = not s\n s2: bool = select c, other, s";
    assert_eq!(verdict("i8", &["s: bool = 0"], toggle), "xor");
    let sign = "c: bool = lt x, t\n other: i64 = sub 0:i64, s\n s2: i64 = select c, other, s";
    assert_eq!(verdict("f32", &["s: i64 = 3"], sign), "product");
}

#[test]
fn minima_and_maxima_in_one_chain() {
    for chain in [
        "r: T = max m, x\n m2: T = min r, y",
        "r: T = umin m, x\n m2: T = umax r, t",
        "r: T = min m, x\n s: T = max r, y\n c: bool = eq x, t\n m2: T = select c, y, s",
    ] {
        for elem in ["i8", "i32", "i64"] {
            assert_eq!(verdict(elem, &[&format!("m: {elem} = t")], chain), "clamp", "{chain}");
        }
    }
}

#[test]
fn a_count_with_a_limit() {
    let count = "one: i64 = uextend c\n k2: i64 = add k, one";
    let ending = format!(
        "c: bool = lt t, x\n {count}\n full: bool = eq k, 70:i64\n branch full -> done, rest\n rest:"
    );
    assert_eq!(verdict("i16", &["k: i64 = 0"], &ending), "count");
    let capped =
        format!("g: bool = lt t, x\n room: bool = lt k, 70:i64\n c: bool = and g, room\n {count}");
    assert_eq!(verdict("i16", &["k: i64 = 0"], &capped), "count");
}

#[test]
fn compaction_of_pairs() {
    let body = "c: bool = lt t, x\n room: bool = lt k, n\n both: bool = and c, room
        branch both -> write, rest(k)\n write:\n by: i64 = mul k, 2:i64\n p: ptr = offset out, by
        low: i8 = narrow x\n store p, low\n q: ptr = offset p, 1:i64\n high: i8 = narrow y\n store q, high
        r: i64 = add k, 1:i64\n jump -> rest(r)\n rest(k2: i64):";
    assert_eq!(verdict("i32", &["k: i64 = 0"], body), "compaction");
}

#[test]
fn a_float_that_is_stored_as_a_narrow_integer() {
    let body =
        "big: T = mul x, 1e8:T\n whole: i64 = to_int big\n low: i32 = narrow whole\n store o, low";
    assert_eq!(verdict("f32", &[], body), "element-wise, early exit");
}

#[test]
fn vectors_take_over_from_a_start_that_is_nan() {
    for (test, wins) in [("le m, x", "not k"), ("lt x, m", "or k, unset")] {
        let body = format!(
            "k: bool = {test}\n unset: bool = ne m, m\n c: bool = {wins}\n m2: T = select c, x, m"
        );
        let mut function = looped("f32", &["m: f32 = t"], &body);
        optimize(&mut function, &Options::new(Target::AVX2), |_, _| {});
        let mut memory = Memory::default();
        let ones = memory.allocate([1f32.to_le_bytes(); 8000].concat());
        let args = [ones, ones, ones, 8000, f32::NAN.to_bits().into()];
        // There are too few steps for scalar code.
        assert!(interpret::run(&function, &args, &mut memory, 4000).is_ok(), "{function}");
    }
}
