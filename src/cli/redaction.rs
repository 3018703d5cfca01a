//! `--redact`, and where its secret comes from.

use super::options::read_text;
use crate::analysis::Analysis;
use crate::redact::{Redactor, Secret};
use crate::summary::{Merge, Summary};
use anyhow::{Context, Result, ensure};
use std::io::Write;
use std::path::PathBuf;

const SHORTEST_SECRET: usize = 8;

#[derive(clap::Args)]
#[command(next_help_heading = "Sharing")]
pub struct Redaction {
    /// Replace the varying parts of keys, and client addresses and names, with keyed hashes
    #[arg(long)]
    redact: bool,

    /// The secret for --redact [default: $RESPTAP_SECRET, else ~/.config/resptap/secret, made on first use]
    #[arg(long, value_name = "FILE", requires = "redact")]
    pub secret_file: Option<PathBuf>,
}

impl Redaction {
    pub fn secret(&self) -> Result<Option<Secret>> {
        let text = match (&self.secret_file, std::env::var("RESPTAP_SECRET")) {
            _ if !self.redact => return Ok(None),
            (Some(path), _) => read_text(path)?,
            (None, Ok(text)) => text,
            (None, Err(_)) => own_secret()
                .context("cannot keep a secret in ~/.config/resptap; set RESPTAP_SECRET or use --secret-file")?,
        };
        ensure!(
            text.trim().len() >= SHORTEST_SECRET,
            "the secret for --redact must have at least {SHORTEST_SECRET} characters"
        );
        Ok(Some(Secret::new(text.trim())))
    }
}

fn own_secret() -> Result<String> {
    let configuration =
        std::env::var_os("XDG_CONFIG_HOME").map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(".config")));
    let folder = configuration.context("no home folder")?.join("resptap");
    if !folder.join("secret").exists() {
        let mut random = [0; 32];
        getrandom::fill(&mut random).map_err(|error| anyhow::anyhow!("{error}"))?;
        std::fs::create_dir_all(&folder)?;
        let mut file = tempfile::NamedTempFile::new_in(&folder)?;
        writeln!(file, "{}", blake3::Hash::from(random))?;
        // If another run got there first, its secret stands.
        file.persist_noclobber(folder.join("secret")).ok();
    }
    read_text(&folder.join("secret"))
}

/// Redacts those that are not yet, all alike, so that they still merge and compare.
pub fn redact<'a>(secret: Option<&Secret>, analyses: impl IntoIterator<Item = &'a mut Analysis>) {
    let Some(secret) = secret else { return };
    let (plain, mut known): (Vec<_>, _) =
        (analyses.into_iter().filter(|it| it.redacted_with.is_none()).collect(), Summary::default());
    for summary in plain.iter().flat_map(|analysis| analysis.selected.iter().chain([&analysis.whole])) {
        known.rules.absorb(&summary.rules);
        known.channels.absorb(&summary.channels);
        // The same keys on two sides are not twice as many.
        for (name, pattern) in &summary.patterns {
            let most = known.patterns.entry(name.clone()).or_default();
            *most = if pattern.keys.count() > most.keys.count() { pattern.clone() } else { std::mem::take(most) };
        }
    }
    let redactor = Redactor::new(secret.clone(), &known);
    plain.into_iter().for_each(|analysis| redactor.redact(analysis));
}
