#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| resptap::fuzzing::records(input));
