#![no_main]

libfuzzer_sys::fuzz_target!(|data: &str| splitplan::fuzzing::where_condition(data));
