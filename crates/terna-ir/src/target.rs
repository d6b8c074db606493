//! What the passes know of the machine.

/// A description of the machine that the code is for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    /// The size of a vector register.
    pub vector_bytes: u32,
    /// How many vector registers there are.
    pub vector_registers: u32,
}

impl Target {
    /// x86-64 with AVX2.
    pub const AVX2: Target = Target { vector_bytes: 32, vector_registers: 16 };
}
