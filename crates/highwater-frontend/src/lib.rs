//! Reads a C loop kernel into a highwater model.
