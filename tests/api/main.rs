//! Tests of the real binary, through HTTP and the command line.

mod access;
mod advice;
mod app;
mod cases;
mod cli;
mod columnar_files;
mod containers;
mod database;
mod docs;
mod faults;
mod faulty_store;
mod http;
mod identity;
mod jobs;
mod listings;
mod load;
mod local;
mod manifests;
mod memory;
mod planners;
mod records;
mod rows;
mod specs;
mod stores;
mod tables;
