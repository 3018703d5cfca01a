//! The command line: wires the stages together, and does all I/O but the capture's.

mod analyze;
mod destination;
mod diff;
mod filters;
mod inputs;
#[cfg(feature = "live")]
mod interface;
#[cfg(feature = "live")]
mod live;
mod options;
mod progress;
mod redaction;
mod reporting;
mod trace;
mod values;

use clap::{Parser, Subcommand};
use std::io::{self, Write};
use std::process::ExitCode;

/// Finds the key, pattern, slot, command or client behind a Redis or Valkey incident, from packets alone.
///
/// resptap never connects to the server, and never prints a value or a password.
#[derive(Parser)]
#[command(name = "resptap", version, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Analyze(analyze::Analyze),
    #[cfg(feature = "live")]
    Live(live::Live),
    Diff(diff::Diff),
    Trace(trace::Trace),
}

/// Exits with 0 when done, 1 when a gate that the user asked for has tripped, and 2 on an error.
pub fn main() -> ExitCode {
    let result = match Cli::parse().command {
        Command::Analyze(command) => command.run(),
        #[cfg(feature = "live")]
        Command::Live(command) => command.run(),
        Command::Diff(command) => command.run(),
        Command::Trace(command) => command.run(),
    };
    result.unwrap_or_else(|error| {
        say(&format!("{error:#}"));
        ExitCode::from(2)
    })
}

/// A line for the person, on standard error. Nothing can be done if that is closed.
fn say(message: &str) {
    writeln!(io::stderr(), "resptap: {message}").ok();
}
