//! Where output goes. A file is checked before the work starts, and appears whole or not at all.

use super::stall::Impatient;
use super::store::{Place, Store};
use anyhow::{Context, Result, ensure};
use std::fs::File;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

pub enum Destination {
    Stdout,
    /// A device or a pipe.
    Stream(Box<dyn Write + Send + Sync>, PathBuf),
    File(Store, PathBuf),
}

impl Destination {
    pub fn new<'a>(
        path: Option<&Path>,
        inputs: impl IntoIterator<Item = &'a PathBuf>,
        with_clerk: bool,
    ) -> Result<Self> {
        let Some(path) = path.filter(|path| *path != Path::new("-")) else { return Ok(Destination::Stdout) };
        let cannot_write = || format!("cannot write {}", path.display());
        if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
            return Ok(Destination::Stream(Box::new(File::create(path).with_context(cannot_write)?), path.into()));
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
        Ok(Destination::File(Store::open(Place::File(target.clone()), with_clerk).with_context(cannot_write)?, target))
    }

    /// Once `stop` has risen or `duration` has passed, a reader that takes nothing ends the program.
    pub fn impatient_after(self, stop: Arc<AtomicBool>, duration: Option<Duration>) -> Self {
        let (out, name): (Box<dyn Write + Send + Sync>, _) = match self {
            Destination::Stdout => (Box::new(io::stdout()), "standard output".into()),
            Destination::Stream(out, name) => (out, name),
            Destination::File(..) => return self,
        };
        Destination::Stream(Box::new(Impatient::new(out, stop, duration)), name)
    }

    pub fn is_same(&self, other: &Destination) -> bool {
        match (self, other) {
            (Destination::Stdout, Destination::Stdout) => true,
            (Destination::File(_, ours), Destination::File(_, theirs)) => ours == theirs,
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
            Destination::File(mut store, path) => (content(&mut store).and_then(|()| store.commit("")), path),
        };
        match written {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
            written => written.with_context(|| format!("cannot write {}", name.display())),
        }
    }
}
