#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| splitplan::fuzzing::delta_commit(data));
