//! Any bytes as a capture file, through to the report.
#![no_main]

use resptap::capture::{Files, Input};
use resptap::stats::Stats;

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let Ok(files) = Files::open([Input::new("fuzz", std::io::Cursor::new(file.to_vec()))], false) else { return };
    let mut stats = Stats::new(Default::default(), Default::default(), None);
    let count = |batch: &mut _| {
        stats.add(batch, |_| ());
        true
    };
    if resptap::pipeline::run(files, Default::default(), false, count).is_ok() {
        stats.summary(5).fold_patterns();
    }
});
