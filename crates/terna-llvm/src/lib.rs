//! LLVM IR text to the IR and back.
