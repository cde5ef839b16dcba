//! Kernel generator, shrinker and compile-and-compare for highwater's own tests.
