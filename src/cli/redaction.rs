//! `--redact`, and where its secret comes from.

use crate::report::redact::{Redactor, Secret};
use anyhow::{Context, Result};
use std::io::Write;
use std::path::PathBuf;

#[derive(clap::Args)]
#[command(next_help_heading = "Sharing")]
pub struct Redaction {
    /// Replace all but the technical words in names with keyed hashes, and hide slots
    #[arg(long)]
    redact: bool,

    /// The secret for --redact [default: $RESPTAP_SECRET, else ~/.config/resptap/secret, made on first use]
    #[arg(long, value_name = "FILE", requires = "redact")]
    pub secret_file: Option<PathBuf>,
}

impl Redaction {
    pub fn secret(&self) -> Result<Option<Secret>> {
        let content = match (&self.secret_file, std::env::var_os("RESPTAP_SECRET")) {
            _ if !self.redact => return Ok(None),
            (Some(path), _) => std::fs::read(path).with_context(|| path.display().to_string())?,
            (None, Some(text)) => text.into_encoded_bytes(),
            (None, None) => own_secret()
                .context("cannot keep a secret in ~/.config/resptap; set RESPTAP_SECRET or use --secret-file")?,
        };
        Secret::new(&content).map(Some)
    }

    pub fn redactor(&self) -> Result<Option<Redactor>> {
        Ok(self.secret()?.map(Redactor::new))
    }
}

fn own_secret() -> Result<Vec<u8>> {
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
    Ok(std::fs::read(folder.join("secret"))?)
}
