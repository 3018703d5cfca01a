//! The secrets of TLS connections, as programs write them to `SSLKEYLOGFILE` (RFC 9850).

use anyhow::{Context, Result, ensure};
use same_file::Handle;
use std::fs::{File, OpenOptions};
use std::io::{self, Cursor, Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::Arc;

const BLOCK: usize = 64 << 10;
const LONGEST_LINE: usize = 1024;
const TAIL: usize = 64;

/// What a connection is known by: the random bytes of its client's hello.
pub type Random = [u8; 32];

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// Both directions of TLS 1.2.
    Master,
    /// One direction of TLS 1.3, after the handshake.
    Client,
    Server,
    /// Such as the handshake's own, which holds no commands.
    Other,
}

/// It has no `Debug`, so that no message can show one.
pub struct Secret {
    pub random: Random,
    pub purpose: Purpose,
    pub bytes: Vec<u8>,
}

impl Secret {
    pub fn parse(line: &str) -> Option<Secret> {
        let mut words = line.split_whitespace();
        let purpose = match words.next()?.trim_start_matches('\u{feff}') {
            "CLIENT_RANDOM" => Purpose::Master,
            "CLIENT_TRAFFIC_SECRET_0" => Purpose::Client,
            "SERVER_TRAFFIC_SECRET_0" => Purpose::Server,
            _ => Purpose::Other,
        };
        let random = hex::FromHex::from_hex(words.next()?).ok()?;
        Some(Secret { random, purpose, bytes: hex::decode(words.next()?).ok()? })
    }
}

enum Content {
    /// It may grow, be emptied, or be replaced by a new one.
    File(File, PathBuf),
    Stream(Box<dyn Read + Send>),
}

/// Is read a block at a time, as secrets are missed.
pub struct KeyLog {
    content: Content,
    decoder: encoding_rs::Decoder,
    /// Read and not handed on. Its last line may be unfinished.
    text: String,
    is_fresh: bool,
    /// The last bytes that were read of a file. Others in their place show that it was emptied.
    tail: Vec<u8>,
    /// A file that cannot be read has taken its place.
    pub is_lost: bool,
}

impl KeyLog {
    /// A pipe never keeps its reader waiting.
    pub fn open(path: &Path) -> Result<KeyLog> {
        let mut options = OpenOptions::new();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::custom_flags(&mut options, libc::O_NONBLOCK);
        let open = |file: File| match file.metadata()?.is_file() {
            true => KeyLog::new(Content::File(file, path.into())),
            false => KeyLog::new(Content::Stream(Box::new(file))),
        };
        options.read(true).open(path).map_err(Into::into).and_then(open).with_context(|| path.display().to_string())
    }

    pub fn of(bytes: Arc<[u8]>) -> Result<KeyLog> {
        KeyLog::new(Content::Stream(Box::new(Cursor::new(bytes))))
    }

    fn new(content: Content) -> Result<KeyLog> {
        let decoder = encoding_rs::UTF_8.new_decoder();
        let mut log =
            KeyLog { content, decoder, text: String::new(), is_fresh: false, tail: Vec::new(), is_lost: false };
        log.is_fresh = log.read_block()?;
        let whole_lines = &log.text[..log.text.rfind('\n').unwrap_or(0)];
        let is_foreign = whole_lines.lines().map(str::trim).any(|line| !line.is_empty() && !line.starts_with('#'))
            && !log.text.lines().any(|line| Secret::parse(line).is_some());
        ensure!(
            !is_foreign || !log.text.contains("-----BEGIN"),
            "it holds a certificate or a private key, which cannot decrypt a capture. Have a client write a key log, as \
             for SSLKEYLOGFILE"
        );
        ensure!(!is_foreign, "not a key log: no line has a label and two hexadecimal numbers, as for SSLKEYLOGFILE");
        Ok(log)
    }

    /// The next secrets, or none at the present end. One that is half written comes again when it is whole.
    pub fn read(&mut self) -> Option<Vec<Secret>> {
        if !std::mem::take(&mut self.is_fresh) && !self.read_block().unwrap_or(false) {
            return None;
        }
        let secrets = self.text.lines().filter_map(Secret::parse).collect();
        let last_line = self.text.rfind('\n').map_or(0, |end| end + 1);
        self.text.drain(..if self.text.len() - last_line > LONGEST_LINE { self.text.len() } else { last_line });
        Some(secrets)
    }

    fn read_block(&mut self) -> io::Result<bool> {
        if self.was_emptied()? {
            self.start_over();
        }
        let mut block = Vec::new();
        let read = match &mut self.content {
            Content::File(file, _) => file.take(BLOCK as u64).read_to_end(&mut block),
            Content::Stream(stream) => stream.take(BLOCK as u64).read_to_end(&mut block),
        };
        if block.is_empty() {
            return match read {
                Err(error) if error.kind() != io::ErrorKind::WouldBlock => Err(error),
                _ => Ok(self.was_replaced()? && self.read_block()?),
            };
        }
        self.tail.extend(&block[block.len().saturating_sub(TAIL)..]);
        self.tail.drain(..self.tail.len().saturating_sub(TAIL));
        self.text.reserve(3 * block.len() + 8);
        let _ = self.decoder.decode_to_string(&block, &mut self.text, false);
        Ok(true)
    }

    /// Rewinds it if so.
    fn was_emptied(&mut self) -> io::Result<bool> {
        let Content::File(file, _) = &mut self.content else { return Ok(false) };
        let mut tail = Vec::new();
        file.seek_relative(-(self.tail.len() as i64))?;
        file.take(self.tail.len() as u64).read_to_end(&mut tail)?;
        if tail != self.tail {
            file.rewind()?;
        }
        Ok(tail != self.tail)
    }

    /// Turns to the new file if so.
    fn was_replaced(&mut self) -> io::Result<bool> {
        let Content::File(file, path) = &mut self.content else { return Ok(false) };
        let ours = Handle::from_file(file.try_clone()?)?;
        let named = Handle::from_path(&path);
        // The file that was opened with privileges cannot be opened again either.
        self.is_lost = named.is_err() && file.metadata()?.modified()? < path.metadata()?.modified()?;
        let Some(named) = named.ok().filter(|named| *named != ours) else { return Ok(false) };
        *file = named.as_file().try_clone()?;
        self.start_over();
        Ok(true)
    }

    fn start_over(&mut self) {
        self.decoder = encoding_rs::UTF_8.new_decoder();
        self.text.clear();
        self.tail.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::io::Write;

    fn line(number: u8) -> String {
        format!("CLIENT_RANDOM {} {}\n", hex::encode([number; 32]), "ab".repeat(48))
    }

    fn whole_secrets(log: &mut KeyLog) -> Vec<u8> {
        std::iter::from_fn(|| log.read()).flatten().filter(|it| it.bytes.len() == 48).map(|it| it.random[0]).collect()
    }

    #[test]
    fn a_file_is_followed_as_it_grows_is_emptied_and_is_replaced() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("keys");
        let mut file = File::create(&path).unwrap();
        let mut log = KeyLog::open(&path).unwrap();
        let text = line(1) + &line(2);
        let (start, rest) = text.split_at(text.len() - 33);
        file.write_all(start.as_bytes()).unwrap();
        assert_eq!(whole_secrets(&mut log), [1]);
        file.write_all(rest.as_bytes()).unwrap();
        assert_eq!(whole_secrets(&mut log), [2]);
        std::fs::write(&path, line(3)).unwrap();
        assert_eq!(whole_secrets(&mut log), [3]);
        std::fs::write(&path, line(6).replace("ab", "cd")).unwrap();
        assert_eq!(whole_secrets(&mut log), [6]);
        std::fs::rename(&path, folder.path().join("old")).unwrap();
        std::fs::write(&path, line(4) + &line(5)).unwrap();
        assert_eq!(whole_secrets(&mut log), [4, 5]);
    }

    #[test]
    fn any_way_of_saving_gives_the_same_secrets() {
        let clean = format!("# A comment\n\n{}{}", line(1), line(2));
        let utf16 = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let texts = [
            clean.replace('\n', "\r\n"),
            clean.to_uppercase().replace(' ', "\t "),
            clean.trim_end().into(),
            format!("\u{feff}{}\u{feff}{}", line(1), line(2)),
            format!("half a line\n{clean}"),
        ];
        for bytes in texts.map(String::into_bytes).into_iter().chain([utf16]) {
            assert_eq!(whole_secrets(&mut KeyLog::of(bytes.into()).unwrap()), [1, 2]);
        }
    }

    #[test]
    fn another_kind_of_file_is_refused() {
        let refusal = |text: &str| KeyLog::of(text.as_bytes().into()).err().unwrap().to_string();
        assert!(refusal("-----BEGIN PRIVATE KEY-----\nMIIE\n").contains("private key"));
        assert!(refusal("port 6379\n").contains("not a key log"));
    }
}
