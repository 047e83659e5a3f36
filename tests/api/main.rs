//! Tests of the real binary, through HTTP and the command line.

mod app;
mod cases;
