//! Options that several commands share.

use super::key_logs::{self, KeyLogs};
use super::values;
use crate::analysis::cluster::{Topology, parse_nodes};
use crate::analysis::pattern::Rules;
use crate::analysis::summary::{LEAST_KEYS, Ranking};
use crate::capture::Ports;
use crate::decode::command::{CommandTable, digest};
use crate::decode::decoder;
use crate::memory::Budget;
use crate::output::{Format, Layout};
use crate::report;
use crate::units::option;
use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};
use std::path::{Path, PathBuf};

#[derive(Args)]
#[command(next_help_heading = "Decoding")]
pub struct Decoding {
    /// Server ports, such as 6379,7000-7005, or 'any' [default: any in a file; live, those of local servers]
    #[arg(short, long, value_name = "PORTS")]
    pub port: Option<Ports>,

    #[command(flatten)]
    pub key_logs: KeyLogs,

    /// Group the keys that match GLOB, ahead of learned patterns (repeatable)
    #[arg(long, value_name = "GLOB")]
    pub pattern: Vec<String>,

    /// Add the commands in a server's `redis-cli --json COMMAND` output
    #[arg(long, value_name = "FILE")]
    pub command_table: Option<PathBuf>,

    /// Read NEW as the command OLD, as rename-command does; reports show OLD (repeatable)
    #[arg(long, value_name = "OLD=NEW", value_parser = values::renaming)]
    pub rename_command: Vec<(String, String)>,

    /// The capture files that match GLOB are one host's, with its own loopback addresses (repeatable)
    #[arg(long, value_name = "GLOB")]
    pub one_host: Vec<String>,

    /// The most resident memory to use; past it, key counts carry an error bound
    #[arg(long, value_name = "SIZE", default_value = "256M", value_parser = values::size)]
    memory: usize,

    /// The most threads to use; the result is the same for any number [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
}

impl Decoding {
    pub fn budget(&self) -> Result<Budget> {
        ensure!(self.memory >= Budget::LEAST_BYTES, "--memory must be at least {}M", Budget::LEAST_BYTES >> 20);
        let budget = Budget::new(self.memory);
        budget.is_small().then(crate::memory::tighten_allocator);
        Ok(budget)
    }

    /// For one reading of capture files.
    pub fn settings(&self) -> Result<decoder::Settings> {
        self.settings_with(self.key_logs.open()?)
    }

    pub fn settings_with(&self, key_logs: key_logs::Opened) -> Result<decoder::Settings> {
        let mut commands = CommandTable::default();
        if let Some(path) = &self.command_table {
            commands.extend(&read_text(path)?).with_context(|| path.display().to_string())?;
        }
        for (original, secret) in &self.rename_command {
            commands.rename(original, secret)?;
        }
        Ok(decoder::Settings {
            commands,
            ports: self.port.clone().unwrap_or_default(),
            key_logs,
            memory: self.budget()?.connections(),
        })
    }

    /// The files that it reads, which no output may replace.
    pub fn files(&self) -> impl Iterator<Item = &PathBuf> + Clone {
        self.command_table.iter().chain(&self.key_logs.paths)
    }

    /// The first option given that a saved summary cannot honour.
    pub fn option_for_packets(&self) -> Option<&'static str> {
        let options = [
            ("--port", self.port.is_some()),
            ("--keylog", !self.key_logs.paths.is_empty()),
            ("--pattern", !self.pattern.is_empty()),
            ("--command-table", self.command_table.is_some()),
            ("--rename-command", !self.rename_command.is_empty()),
        ];
        options.into_iter().find(|(_, is_given)| *is_given).map(|(option, _)| option)
    }

    /// The command that reads the same packets in the same way. `source` is its verb with what that reads.
    pub fn origin(&self, source: &str) -> String {
        let renamed = |(old, new): &(String, String)| format!("{old}={}", digest(new.as_bytes()));
        let options = (self.port.iter().map(|ports| ("port", ports.to_string())))
            .chain(self.key_logs.names().map(|name| ("keylog", name)))
            .chain(self.pattern.iter().map(|glob| ("pattern", glob.clone())))
            .chain(self.one_host.iter().map(|glob| ("one-host", glob.clone())))
            .chain(self.command_table.iter().map(|path| ("command-table", path.display().to_string())))
            .chain(self.rename_command.iter().map(|names| ("rename-command", renamed(names))));
        options.fold(format!("resptap {source}"), |command, (name, value)| format!("{command} {}", option(name, value)))
    }

    pub fn rules(&self) -> Rules {
        Rules::new(self.pattern.iter().cloned().map(Into::into).collect())
    }

    pub fn threads(&self) -> usize {
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        self.threads.map_or_else(cores, usize::from).min(Budget::new(self.memory).most_threads()).max(1)
    }

    pub fn is_threaded(&self) -> bool {
        self.threads() > 1
    }

    /// Sizes the pool for work on independent files.
    pub fn start_pool(&self) -> Result<()> {
        if !self.budget()?.is_small() {
            crate::memory::tighten_allocator_for_tables();
        }
        Ok(rayon::ThreadPoolBuilder::new().num_threads(self.threads().min(16)).use_current_thread().build_global()?)
    }
}

/// A text file in UTF-8 or, as PowerShell saves it, in UTF-16.
pub fn read_text(path: &Path) -> Result<String> {
    let bytes = std::fs::read(path).with_context(|| path.display().to_string())?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct Presentation {
    /// [default: by the extension of --output, else text]
    #[arg(long, value_enum)]
    pub format: Option<Format>,

    /// Write to FILE instead of standard output
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,

    /// Rows in each table, or 'all' [default: about two screens of text; 20 in JSON and CSV; 1000 in HTML]
    #[arg(long, value_name = "N", value_parser = values::top)]
    pub top: Option<usize>,

    /// What tables are ranked by
    #[arg(long, value_enum, default_value_t)]
    sort: Ranking,

    /// Show session ids and tokens in keys whole, as JSON and CSV always do
    #[arg(long)]
    pub reveal: bool,
}

impl Presentation {
    pub fn format(&self) -> Format {
        let by_extension = || Format::from_str(self.output.as_ref()?.extension()?.to_str()?, true).ok();
        self.format.or_else(by_extension).unwrap_or(Format::Text)
    }

    pub fn masks_credentials(&self) -> bool {
        !self.reveal && matches!(self.format(), Format::Text | Format::Markdown | Format::Html)
    }

    pub fn options(&self) -> report::Options {
        let usual = match self.format() {
            Format::Html => 1000,
            // A brief report joins rows, and leaves some out.
            Format::Text | Format::Markdown => LEAST_KEYS,
            Format::Json | Format::Csv => report::Options::default().top,
        };
        report::Options { top: self.top.unwrap_or(usual), sort: self.sort }
    }

    pub fn layout(&self) -> Layout {
        let terminal = terminal_size::terminal_size_of(std::io::stdout()).filter(|_| self.output.is_none());
        let width = terminal.map_or(Layout::default().width, |(width, _)| usize::from(width.0).clamp(60, 160));
        Layout { width, brief: self.top.is_none() }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Cluster")]
pub struct ClusterOptions {
    /// Take slot owners from saved CLUSTER NODES output [default: learn them from the traffic]
    #[arg(long, value_name = "FILE")]
    pub cluster_nodes: Option<PathBuf>,

    /// Preview how the traffic would spread over N nodes, and what would fail there
    #[arg(long, value_name = "N", conflicts_with = "cluster_nodes", value_parser = clap::value_parser!(u16).range(2..=1000))]
    as_cluster: Option<u16>,
}

impl ClusterOptions {
    pub fn topology(&self) -> Result<Topology> {
        Ok(match (&self.cluster_nodes, self.as_cluster) {
            (Some(path), _) => {
                Topology::Nodes(parse_nodes(&read_text(path)?).with_context(|| path.display().to_string())?)
            }
            (_, Some(nodes)) => Topology::Preview(nodes.into()),
            _ => Topology::FromTraffic,
        })
    }
}
