//! `--keylog`

use crate::capture::KeyLog;
use anyhow::{Context, Result, anyhow, ensure};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

const MOST_PIPED_BYTES: u64 = 16 << 20;

pub type Opened = Vec<Arc<Mutex<KeyLog>>>;

/// What a pipe held, or nothing for a file.
type Piped = Option<Arc<[u8]>>;

#[derive(clap::Args)]
pub struct KeyLogs {
    /// Decrypt TLS with the secrets that clients write to SSLKEYLOGFILE; the file may grow (repeatable)
    #[arg(id = "keylog", long, value_name = "FILE")]
    pub paths: Vec<PathBuf>,

    /// Kept because a capture may be read more than once.
    #[arg(skip)]
    piped: OnceLock<Result<Vec<Piped>>>,
}

impl KeyLogs {
    /// For a capture that goes on.
    pub fn follow(&self) -> Result<Opened> {
        let open = |path: &PathBuf| {
            let is_missing = matches!(path.try_exists(), Ok(false));
            ensure!(!is_missing, "{}: no such file. If its client is yet to start, create it empty", path.display());
            Ok(Arc::new(KeyLog::open(path)?.into()))
        };
        self.paths.iter().map(open).collect()
    }

    /// For a later command, which cannot read the same pipe.
    pub fn names(&self) -> impl Iterator<Item = String> {
        self.paths.iter().map(|path| if path.is_file() { path.display().to_string() } else { "KEYLOG".into() })
    }

    /// For one reading of capture files.
    pub fn open(&self) -> Result<Opened> {
        let piped = self.piped.get_or_init(|| self.paths.iter().map(|path| drain_pipe(path)).collect());
        let open = |(path, piped): (&PathBuf, &Piped)| match piped {
            Some(bytes) => KeyLog::of(bytes.clone()).with_context(|| path.display().to_string()),
            None => KeyLog::open(path),
        };
        let piped = piped.as_ref().map_err(|error| anyhow!("{error:#}"))?;
        self.paths.iter().zip(piped).map(|log| Ok(Arc::new(open(log)?.into()))).collect()
    }
}

fn drain_pipe(path: &Path) -> Result<Piped> {
    if path.is_file() {
        return Ok(None);
    }
    let mut bytes = Vec::new();
    let read = std::fs::File::open(path).and_then(|pipe| pipe.take(MOST_PIPED_BYTES + 1).read_to_end(&mut bytes));
    let length = read.with_context(|| path.display().to_string())?;
    ensure!(length as u64 <= MOST_PIPED_BYTES, "{}: a key log above 16 MiB must be a file", path.display());
    Ok(Some(bytes.into()))
}
