//! Machine code and executable memory.
