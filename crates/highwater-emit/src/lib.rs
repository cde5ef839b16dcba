//! Prints a highwater model as C.
