//! The options that narrow a report or a trace.

use super::values;
use crate::analysis::{Address, Selection, When};
use crate::printable;
use crate::units::shell_word;
use anyhow::{Result, ensure};
use std::ops::RangeInclusive;
use std::time::Duration;

/// A value with the text that it was typed as.
type Typed<T> = (T, String);

fn typed<T, E: ToString>(parse: fn(&str) -> Result<T, E>) -> impl Fn(&str) -> Result<Typed<T>, String> + Clone {
    move |text| parse(text).map(|value| (value, text.to_owned())).map_err(|error| error.to_string())
}

#[derive(clap::Args)]
#[command(next_help_heading = "Filters (repeat one for alternatives)")]
pub struct Filters {
    /// Keys that match GLOB, in which * is any text and ? any character
    #[arg(long, value_name = "GLOB")]
    key: Vec<String>,

    /// The key with this very name, although it holds * or ?
    #[arg(long, value_name = "KEY")]
    exact_key: Vec<String>,

    /// Keys of a pattern: * is a part that looks like an id, and ** is any one part
    #[arg(long, value_name = "PATTERN")]
    key_pattern: Vec<String>,

    /// Keys with this hash tag, without its braces
    #[arg(long, value_name = "TAG")]
    tag: Vec<String>,

    /// Calls of a script, by its hash or the start of that, or of a function
    #[arg(long, value_name = "NAME")]
    script: Vec<String>,

    /// Publishes, subscriptions and deliveries of a channel
    #[arg(long, value_name = "NAME")]
    channel: Vec<String>,

    /// Commands that failed with a code, such as OOM
    #[arg(long, value_name = "CODE", value_delimiter = ',')]
    error: Vec<String>,

    /// Commands such as GET, CONFIG or 'CONFIG GET'
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    command: Vec<String>,

    /// A client host, network, address:port or unix:PROCESS
    #[arg(long, value_name = "ADDRESS", value_delimiter = ',', value_parser = typed(str::parse::<Address>))]
    client: Vec<Typed<Address>>,

    /// A server host, network, port, address:port or unix:PATH
    #[arg(long, value_name = "ADDRESS", value_delimiter = ',', value_parser = typed(str::parse::<Address>))]
    server: Vec<Typed<Address>>,

    /// A database; connections older than the capture have none that is known
    #[arg(short = 'n', long, value_name = "N", value_delimiter = ',')]
    db: Vec<u32>,

    /// A cluster slot, or a range of them
    #[arg(long, value_name = "N[-M]", value_delimiter = ',', value_parser = typed(values::slots))]
    slot: Vec<Typed<RangeInclusive<u16>>>,

    /// From 10s after the start, from 14:03:20 (UTC), or from an RFC 3339 time
    #[arg(long, value_name = "TIME", value_parser = typed(values::when))]
    since: Option<Typed<When>>,

    /// Up to a time, written as for --since
    #[arg(long, value_name = "TIME", value_parser = typed(values::when))]
    until: Option<Typed<When>>,

    /// Requests that took longer, such as 5ms; blocking ones only with --command
    #[arg(long, value_name = "TIME", value_parser = typed(values::duration_with_unit))]
    slower_than: Option<Typed<Duration>>,

    /// Treat replies as unknown where their pairing was inferred
    #[arg(long)]
    exact_only: bool,
}

impl Filters {
    pub fn selection(&self) -> Result<Selection> {
        fn texts<'a, T: 'a>(name: &str, values: impl IntoIterator<Item = &'a Typed<T>>) -> Vec<String> {
            values.into_iter().map(|(_, text)| format!("--{name} {}", shell_word(text))).collect()
        }
        fn values<T: Clone>(typed: &[Typed<T>]) -> Vec<T> {
            typed.iter().map(|(value, _)| value.clone()).collect()
        }
        let words =
            |name: &str, words: &[String]| words.iter().map(|it| format!("--{name} {}", shell_word(it))).collect();
        // A character may be typed, or spelled out.
        let names = |names: &[String]| names.iter().map(|it| printable::text(&printable::bytes(it)).into()).collect();
        let options = [
            words("key", &self.key),
            words("exact-key", &self.exact_key),
            words("key-pattern", &self.key_pattern),
            words("tag", &self.tag),
            words("script", &self.script),
            words("channel", &self.channel),
            words("error", &self.error),
            words("command", &self.command),
            texts("client", &self.client),
            texts("server", &self.server),
            self.db.iter().map(|db| format!("--db {db}")).collect(),
            texts("slot", &self.slot),
            texts("since", &self.since),
            texts("until", &self.until),
            texts("slower-than", &self.slower_than),
            self.exact_only.then(|| "--exact-only".into()).into_iter().collect(),
        ];
        let (since, until) = (self.since.as_ref().map(|it| it.0), self.until.as_ref().map(|it| it.0));
        if let (Some(When::At(since)), Some(When::At(until)))
        | (Some(When::AfterStart(since)), Some(When::AfterStart(until))) = (since, until)
        {
            ensure!(since < until, "--since must come before --until");
        }
        Ok(Selection {
            since,
            until,
            exact_only: self.exact_only,
            keys: self.key.iter().cloned().map(Into::into).collect(),
            exact_keys: names(&self.exact_key),
            key_patterns: names(&self.key_pattern),
            tags: names(&self.tag),
            scripts: names(&self.script),
            channels: names(&self.channel),
            errors: self.error.iter().map(|code| code.trim().to_uppercase()).collect(),
            commands: self.command.iter().map(|name| name.trim().to_uppercase().replace('|', " ")).collect(),
            clients: values(&self.client),
            servers: values(&self.server),
            databases: self.db.clone(),
            slots: values(&self.slot),
            slower_than: self.slower_than.as_ref().map(|(limit, _)| limit.as_nanos() as i64),
            description: Some(options.concat().join(" ")).filter(|text| !text.is_empty()),
            start: None,
            end: None,
        })
    }
}
