//! The command line: wires the stages together, and does all I/O but the capture's.

mod analyze;
mod destination;
mod diff;
mod filters;
mod http;
mod inputs;
mod interface;
mod live;
mod options;
#[cfg(feature = "live")]
mod privileges;
mod progress;
mod redaction;
mod reporting;
mod rotation;
mod serve;
mod signals;
mod stall;
mod store;
mod terminal;
mod trace;
mod values;

use clap::{CommandFactory, Parser, Subcommand};
use std::io::{self, Write};
use std::process::ExitCode;

/// Finds the key, pattern, slot, command or client behind a Redis or Valkey incident, from packets alone
///
/// resptap never connects to the server, and never prints a value or a password.
#[derive(Parser)]
#[command(name = "resptap", version, max_term_width = 100, disable_help_subcommand = true)]
#[command(after_help = "Examples:
  sudo resptap live                        # on the Redis host
  resptap analyze redis.pcap
  resptap diff before.pcap after.pcap

Exit status: 0 done, 1 a gate that you asked for has tripped, 2 error.")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Analyze(analyze::Analyze),
    Live(live::Live),
    Diff(diff::Diff),
    Trace(trace::Trace),
    Serve(serve::Serve),
}

/// The grammar, for man pages and shell completions.
pub fn grammar() -> clap::Command {
    Cli::command()
}

pub fn main() -> ExitCode {
    let result = match std::env::var(store::CLERK).ok().filter(|_| std::env::args_os().skip(1).eq(["clerk"])) {
        Some(place) => store::serve_as_clerk(&place),
        None => match Cli::parse().command {
            Command::Analyze(command) => command.run(),
            Command::Live(command) => command.run(),
            Command::Diff(command) => command.run(),
            Command::Trace(command) => command.run(),
            Command::Serve(command) => command.run(),
        },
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

fn time_for_file_name() -> String {
    jiff::Timestamp::now().strftime("%Y%m%dT%H%M%SZ").to_string()
}
