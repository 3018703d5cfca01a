//! What the program says beside its output.

use std::io::{self, Write};

/// A line for the person, on standard error. Nothing can be done if that is closed.
pub fn say(message: &str) {
    writeln!(io::stderr(), "resptap: {message}").ok();
}

pub fn time_for_file_name() -> String {
    jiff::Timestamp::now().strftime("%Y%m%dT%H%M%SZ").to_string()
}
