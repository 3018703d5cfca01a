//! The commands, and the program's entry.

use super::analyze::AnalyzeCommand;
use super::diff::DiffCommand;
use super::live::LiveCommand;
use super::messages::say;
use super::serve::ServeCommand;
use super::store;
use super::trace::TraceCommand;
use clap::{CommandFactory, Parser, Subcommand};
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
    Analyze(AnalyzeCommand),
    Live(LiveCommand),
    Diff(DiffCommand),
    Trace(TraceCommand),
    Serve(ServeCommand),
}

/// The grammar, for man pages and shell completions.
pub fn grammar() -> clap::Command {
    Cli::command()
}

pub fn main() -> ExitCode {
    let result = match std::env::var(store::CLERK).ok().filter(|_| std::env::args_os().skip(1).eq(["clerk"])) {
        // A clerk outlasts the signals that stop a capture.
        Some(place) => super::signals::ignore_all().map_err(Into::into).and_then(|()| store::serve_as_clerk(&place)),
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
