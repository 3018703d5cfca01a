//! Files that appear whole or not at all, readable by their owner only: key names can hold tokens.
//!
//! Root gives up its rights before it parses a packet, and could then no longer write its own files. So it leaves
//! them to a clerk: a second process that sees no packets, and writes only where it was told at its start.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use std::io::{self, BufReader, Write};
use std::path::{Component, Path, PathBuf};
use std::process::{Child, Command, ExitCode, Stdio};
use std::sync::Mutex;
use tempfile::NamedTempFile;

/// With this variable set to a [`Place`], and `clerk` as its argument, the program is a clerk.
pub const CLERK: &str = "RESPTAP_CLERK_FOR";

/// The files that may be unfinished.
static DRAFTS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// For an end that runs no destructor. While the result is held, no new draft begins.
pub fn discard_drafts() -> impl Sized {
    let drafts = DRAFTS.lock().expect("no holder panics");
    drafts.iter().for_each(|draft| drop(std::fs::remove_file(draft)));
    drafts
}

/// Where files may go.
#[derive(Clone, Serialize, Deserialize)]
pub enum Place {
    File(PathBuf),
    /// Files with this extension. Past `most_bytes`, the first of those whose names start with `incident-` are deleted.
    Folder {
        path: PathBuf,
        extension: String,
        most_bytes: Option<u64>,
    },
}

#[derive(Serialize, Deserialize)]
enum Order {
    Append(serde_bytes::ByteBuf),
    /// Gives what was appended its name within a folder.
    Commit(PathBuf),
}

pub struct Store(Writer);

enum Writer {
    Own { place: Place, draft: Option<NamedTempFile> },
    Clerk(Child),
}

impl Place {
    fn folder(&self) -> &Path {
        match self {
            Place::File(path) => path.parent().unwrap_or(path),
            Place::Folder { path, .. } => path,
        }
    }

    fn draft(&self) -> io::Result<NamedTempFile> {
        let mut drafts = DRAFTS.lock().expect("no holder panics");
        let file =
            tempfile::Builder::new().prefix(".resptap-").tempfile_in(self.folder()).map_err(|error| error.kind())?;
        drafts.retain(|draft| draft.exists());
        drafts.push(file.path().to_owned());
        Ok(file)
    }

    fn commit(&self, draft: NamedTempFile, name: &Path) -> io::Result<()> {
        draft.as_file().sync_all()?;
        let (path, extension, most_bytes) = match self {
            Place::File(path) => return Ok(draft.persist(path).map(drop)?),
            Place::Folder { path, extension, most_bytes } => (path, extension, most_bytes),
        };
        if !name.components().all(|part| matches!(part, Component::Normal(_)))
            || name.extension().is_none_or(|it| *it != **extension)
        {
            return Err(io::ErrorKind::InvalidFilename.into());
        }
        most_bytes.map_or(Ok(()), |most| make_room(path, draft.as_file().metadata()?.len(), most))?;
        std::fs::create_dir_all(path.join(name.parent().unwrap_or(name)))?;
        Ok(draft.persist_noclobber(path.join(name)).map(drop)?)
    }
}

fn make_room(folder: &Path, needed: u64, most: u64) -> io::Result<()> {
    let room = most.checked_sub(needed).ok_or_else(|| io::Error::other("it is larger than the cap on the folder"))?;
    let is_ours = |entry: &std::fs::DirEntry| {
        entry.file_name().to_str().is_some_and(|name| name.starts_with("incident-") && name.ends_with(".resptap"))
    };
    let mut files: Vec<_> = std::fs::read_dir(folder)?
        .flatten()
        .filter(is_ours)
        .filter_map(|it| Some((it.path(), it.metadata().ok()?.len())))
        .collect();
    files.sort();
    let mut kept = 0;
    for (path, size) in files.into_iter().rev() {
        kept += size;
        if kept > room {
            std::fs::remove_file(path)?;
        }
    }
    Ok(())
}

impl Store {
    /// Checks that the place can be written.
    pub fn open(place: Place, with_clerk: bool) -> io::Result<Store> {
        if let Place::Folder { path, .. } = &place {
            std::fs::create_dir_all(path)?;
        }
        place.draft()?;
        if !with_clerk {
            return Ok(Store(Writer::Own { place, draft: None }));
        }
        let mut clerk = Command::new(std::env::current_exe()?);
        clerk.arg("clerk").env(CLERK, serde_json::to_string(&place)?).stdin(Stdio::piped()).stdout(Stdio::piped());
        Ok(Store(Writer::Clerk(clerk.spawn()?)))
    }

    /// Gives what was written its name. A single file has one already.
    pub fn commit(&mut self, name: impl Into<PathBuf>) -> io::Result<()> {
        self.obey(Order::Commit(name.into()))
    }

    fn obey(&mut self, order: Order) -> io::Result<()> {
        match &mut self.0 {
            // After a failure the draft is gone, so the next file starts clean.
            Writer::Own { place, draft } => {
                let mut file = draft.take().map_or_else(|| place.draft(), Ok)?;
                match order {
                    Order::Append(bytes) => file.as_file_mut().write_all(&bytes).map(|()| *draft = Some(file)),
                    Order::Commit(name) => place.commit(file, &name),
                }
            }
            Writer::Clerk(Child { stdin: Some(orders), stdout: Some(answers), .. }) => {
                let gone = || io::Error::other("the process that writes it has ended");
                orders.write_all(&rmp_serde::to_vec(&order).map_err(io::Error::other)?).map_err(|_| gone())?;
                rmp_serde::from_read::<_, Result<(), String>>(answers).map_err(|_| gone())?.map_err(io::Error::other)
            }
            Writer::Clerk(_) => Err(io::ErrorKind::NotConnected.into()),
        }
    }
}

impl Write for Store {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.obey(Order::Append(bytes.to_vec().into())).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        if let Writer::Clerk(clerk) = &mut self.0 {
            clerk.wait().ok();
        }
    }
}

/// The clerk's whole life. It ends with its input.
pub fn serve_as_clerk(place: &str) -> Result<ExitCode> {
    let mut store = Store(Writer::Own { place: serde_json::from_str(place)?, draft: None });
    let mut orders = BufReader::new(io::stdin());
    while let Ok(order) = rmp_serde::from_read(&mut orders) {
        io::stdout().write_all(&rmp_serde::to_vec(&store.obey(order).map_err(|error| error.to_string()))?)?;
        io::stdout().flush()?;
    }
    Ok(ExitCode::SUCCESS)
}
