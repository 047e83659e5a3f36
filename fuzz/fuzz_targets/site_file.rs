#![no_main]

libfuzzer_sys::fuzz_target!(|input: &str| splitplan::fuzzing::site_file(input));
