//! The seeds of generated tests.

/// `count` seeds, or `TERNA_TEST_SCALE` times as many, starting from `TERNA_TEST_SEED`.
pub fn seeds(count: u64) -> std::ops::Range<u64> {
    let setting =
        |name, default| std::env::var(name).map_or(default, |text| text.parse().expect(name));
    let first = setting("TERNA_TEST_SEED", 0);
    first..first + count * setting("TERNA_TEST_SCALE", 1)
}
