//! Exact peak storage of a loop kernel without running its loops.
