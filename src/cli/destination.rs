//! Where output goes. A file is checked before the work starts, and appears whole or not at all.

use anyhow::{Context, Result, ensure};
use std::fs::File;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

pub enum Destination {
    Stdout,
    /// A device or a pipe.
    Stream(File, PathBuf),
    File(PathBuf),
}

impl Destination {
    pub fn new<'a>(path: Option<&Path>, inputs: impl IntoIterator<Item = &'a PathBuf>) -> Result<Self> {
        let Some(path) = path.filter(|path| *path != Path::new("-")) else { return Ok(Destination::Stdout) };
        let cannot_write = || format!("cannot write {}", path.display());
        if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
            return Ok(Destination::Stream(File::create(path).with_context(cannot_write)?, path.into()));
        }
        if let Ok(existing) = same_file::Handle::from_path(path) {
            let handle = |input: &PathBuf| match input == Path::new("-") {
                true => same_file::Handle::stdin().ok(),
                false => input.is_file().then(|| same_file::Handle::from_path(input).ok())?,
            };
            ensure!(
                !inputs.into_iter().filter_map(handle).any(|input| input == existing),
                "{} is also an input",
                path.display()
            );
        }
        // Through a symbolic link, it is the target that is replaced.
        let target = path.canonicalize().or_else(|_| std::path::absolute(path)).with_context(cannot_write)?;
        ensure!(!path.as_os_str().to_string_lossy().ends_with('/'), "{}: it names a folder", cannot_write());
        beside(&target).with_context(cannot_write)?;
        Ok(Destination::File(target))
    }

    pub fn is_same(&self, other: &Destination) -> bool {
        match (self, other) {
            (Destination::Stdout, Destination::Stdout) => true,
            (Destination::File(ours), Destination::File(theirs)) => ours == theirs,
            _ => false,
        }
    }

    /// With `styled`, colour codes are stripped unless a terminal takes them.
    pub fn write(self, styled: bool, content: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let takes_colour = matches!(self, Destination::Stdout)
            && anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never;
        self.stream(|out| {
            let mut out = BufWriter::with_capacity(1 << 16, out);
            if styled && !takes_colour {
                let mut text = Vec::new();
                content(&mut text)?;
                out.write_all(&anstream::adapter::strip_bytes(&text).into_vec())?;
            } else {
                content(&mut out)?;
            }
            out.flush()
        })
    }

    /// A reader that has left is no error.
    pub fn stream(self, content: impl FnOnce(&mut (dyn Write + Send)) -> io::Result<()>) -> Result<()> {
        let (written, name) = match self {
            Destination::Stdout => (content(&mut io::stdout()), "standard output".into()),
            Destination::Stream(mut file, path) => (content(&mut file), path),
            Destination::File(path) => (replace(&path, content), path),
        };
        match written {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
            written => written.with_context(|| format!("cannot write {}", name.display())),
        }
    }
}

/// A new file in the same folder, readable by its owner only: key names can hold tokens.
fn beside(path: &Path) -> io::Result<tempfile::NamedTempFile> {
    tempfile::Builder::new()
        .prefix(".resptap-")
        .tempfile_in(path.parent().unwrap_or(path))
        .map_err(|error| error.kind().into())
}

fn replace(path: &Path, content: impl FnOnce(&mut (dyn Write + Send)) -> io::Result<()>) -> io::Result<()> {
    let mut file = beside(path)?;
    content(file.as_file_mut())?;
    file.as_file().sync_all()?;
    Ok(file.persist(path).map(drop)?)
}
