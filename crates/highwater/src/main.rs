//! Finds how much memory a C loop kernel really needs.

fn main() {}
