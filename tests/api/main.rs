//! Tests of the real binary, through HTTP and the command line.

mod access;
mod app;
mod cases;
mod cli;
mod docs;
mod faults;
mod jobs;
mod load;
mod manifests;
mod planners;
mod records;
mod specs;
mod stalled;
