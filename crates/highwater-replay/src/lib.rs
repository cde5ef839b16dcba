//! Runs the control and addresses of a loop kernel.
