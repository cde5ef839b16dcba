//! Exact quasi-affine forms, quasi-polynomials, and sums and maxima over polytopes.
