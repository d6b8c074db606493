//! Generates C programs of loops full of conditionals, with no undefined behaviour.

use std::fmt::Write;

use fastrand::Rng;

const TYPES: [&str; 12] = [
    "float", "float", "double", "int8_t", "uint8_t", "int16_t", "uint16_t", "int32_t", "int32_t",
    "uint32_t", "int64_t", "uint64_t",
];

/// Ways to count `i` through `0..n`.
const HEADERS: [&str; 9] = [
    "for (int i = 0; i < n; i++) {",
    "for (long i = 0; i < n; i++) {",
    "for (size_t i = 0; i != (size_t)n; i++) {",
    "for (unsigned i = 0; i < (unsigned)n; i++) {",
    "for (int i = 1; i <= n - 1; i++) {",
    "for (int i = n - 1; i >= 0; i--) {",
    "for (int i = 0; i < n; i += 2) {",
    "for (const B *p = b; p != b + n; p++) { long i = p - b;",
    "for (int i = 0, left = n; left--; i++) {",
];

/// A variable's declaration and an update of it. `#` is its number, and in the update `?` is a
/// condition, `$` a value of type `A`, and `~` a comparison.
const STATES: [(&str, &str); 17] = [
    ("A v# = t;", "if (x ~ v#) v# = x;"),
    ("A v# = t;", "{ A e = $; v# = v# ~ e ? v# : e; }"),
    ("A v# = a[0];", "if (? && x ~ v#) v# = x;"),
    ("A v# = t; long w# = -1;", "{ A e = $; if (e ~ v#) { v# = e; w# = i; } }"),
    ("A v# = t; int w# = 7;", "if (!(x ~ v#)) { v# = x; w# = i + 1; }"),
    ("A v# = 0; B w# = 1;", "if (? && x ~ v#) { v# = x; w# = b[i]; }"),
    ("int v# = -1;", "if (?) v# = i;"),
    ("A v# = t;", "if (?) v# = $;"),
    ("int v# = 0;", "if (?) v#++;"),
    ("uint64_t v# = 3;", "v# += ? ? i : 2;"),
    ("_Bool v# = 0;", "v# |= ?;"),
    ("A v# = t, w# = t;", "if (x < v#) { w# = v#; v# = x; } else if (x < w#) w# = x;"),
    ("long v# = -1;", "if (x == t && ?) { v# = i; break; }"),
    ("", "if (?) continue;"),
    ("", "out[i] = ? ? $ : $;"),
    ("", "if (?) out[i] = $;"),
    ("int v# = 0;", "if (?) out[v#++] = $;"),
];

const CONDITIONS: [&str; 8] = [
    "(x ~ t)",
    "(b[i] ~ 1)",
    "(b[i] != 0)",
    "($ ~ $)",
    "(x ~ 0 && b[i] ~ 0)",
    "(x == t || x != x)",
    "(i % 4 != 1)",
    "(i ~ n / 2)",
];
const VALUES: [&str; 5] = ["x", "x", "t", "a[i + 1]", "(x ~ t ? x : 1)"];
const FLOAT_VALUES: [&str; 5] = ["(x * x + t)", "(x - t)", "(A)fabs(x)", "(A)b[i]", "(t / x)"];
const INTEGER_VALUES: [&str; 6] = [
    "(A)((uint64_t)x + t)",
    "(A)(x >> 3)",
    "(A)(x / 7)",
    "(A)(x ^ i)",
    "(A)(x < 0 ? -(uint64_t)x : x)",
    "(A)((uint32_t)x << (i & 7))",
];

fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

/// Fills in a template of [`STATES`].
fn expand(random: &mut Rng, template: &str, is_float: bool) -> String {
    let mut text = String::new();
    for (at, symbol) in template.char_indices() {
        // The `?` of C's conditional operator follows an operand.
        let is_operator = text.trim_end().ends_with(|c: char| c == ')' || c.is_alphanumeric());
        let part = match symbol {
            '?' if !is_operator => pick(random, &CONDITIONS),
            '$' if random.bool() => pick(random, &VALUES),
            '$' => pick(random, if is_float { &FLOAT_VALUES } else { &INTEGER_VALUES[..] }),
            '~' => pick(random, &["<", "<=", ">", ">="]),
            _ => {
                text.push_str(&template[at..=at]);
                continue;
            }
        };
        text += &expand(random, part, is_float);
    }
    text
}

/// One function, named `loopN`, and the macro call that makes its checker.
pub fn function(seed: u64) -> String {
    let random = &mut Rng::with_seed(seed);
    let (a, b) = (pick(random, &TYPES), pick(random, &TYPES));
    let (stride, overlaps) = (pick(random, &[1, 1, 1, 2, 3]), random.u8(..3) == 0);
    let restrict = if overlaps || random.bool() { "" } else { "restrict" };
    let (mut before, mut body, mut after) = (String::new(), String::new(), String::new());
    for number in 0..pick(random, &[1, 1, 2, 2, 3]) {
        let (declaration, update) = pick(random, &STATES);
        let numbered = |text: &str| text.replace('#', &number.to_string());
        write!(before, " {}", numbered(declaration)).unwrap();
        let update = expand(random, &numbered(update), ["float", "double"].contains(&a));
        writeln!(body, "        {update}").unwrap();
        for name in ["v#", "w#"].into_iter().filter(|name| declaration.contains(name)) {
            write!(after, " NOTE({});", numbered(name)).unwrap();
        }
    }
    let header = pick(random, &HEADERS);
    format!(
        "__attribute__((noinline))
void loop{seed}(const {a} *a, const {b} *b, {a} *{restrict} out, {a} t, int n) {{
    typedef {a} A; typedef {b} B;{before}
    {header}
        A x = a[{stride} * i];
{body}    }}
   {after}
}}
CHECK(loop{seed}, {a}, {b}, {stride}, {})
",
        u8::from(overlaps)
    )
}

/// A program that prints a line for the function of each seed.
pub fn program(seeds: std::ops::Range<u64>) -> String {
    let functions: String = seeds.clone().map(function).collect();
    let calls: String = seeds.map(|seed| format!("    check_loop{seed}();\n")).collect();
    format!("{}{functions}int main(void) {{\n{calls}}}\n", include_str!("harness.h"))
}
