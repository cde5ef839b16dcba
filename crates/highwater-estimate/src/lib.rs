//! Estimates the peak storage of a loop kernel from access patterns.
