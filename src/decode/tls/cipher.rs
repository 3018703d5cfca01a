//! Derives one direction's key from a secret, and opens its records (RFC 8446, 5246, 5288 and 7905).

use super::records::{APPLICATION_DATA, HEADER};
use ring::aead::{self, Aad, LessSafeKey, Nonce, UnboundKey};
use ring::{hkdf, hmac};

const TAG: usize = 16;
/// With AES in TLS 1.2, each record carries the rest of its nonce.
const SALT: usize = 4;

#[derive(Clone, Copy)]
pub struct Suite {
    aead: &'static aead::Algorithm,
    hash: hkdf::Algorithm,
    pub is_tls13: bool,
}

impl Suite {
    /// By its number in IANA's registry.
    pub fn of(number: u16) -> Option<Suite> {
        let aes = |is_long| match is_long {
            true => (&aead::AES_256_GCM, hkdf::HKDF_SHA384),
            false => (&aead::AES_128_GCM, hkdf::HKDF_SHA256),
        };
        let (aead, hash) = match number {
            0x1302 => aes(true),
            0x1301 => aes(false),
            0x009c..=0x00ad => aes(number % 2 == 1),
            0xc02b..=0xc032 => aes(number.is_multiple_of(2)),
            0x1303 | 0xcca8..=0xccae => (&aead::CHACHA20_POLY1305, hkdf::HKDF_SHA256),
            _ => return None,
        };
        Some(Suite { aead, hash, is_tls13: number >> 8 == 0x13 })
    }

    pub fn secret_length(self) -> usize {
        if self.is_tls13 { hkdf::KeyType::len(&self.hash) } else { 48 }
    }

    /// What a record takes beyond its plaintext and any padding.
    pub fn overhead(self) -> u64 {
        (HEADER + self.sent_nonce() + usize::from(self.is_tls13) + TAG) as u64
    }

    fn sent_nonce(self) -> usize {
        if self.is_tls13 || self.aead == &aead::CHACHA20_POLY1305 { 0 } else { aead::NONCE_LEN - SALT }
    }
}

pub struct Cipher {
    suite: Suite,
    key: LessSafeKey,
    iv: [u8; aead::NONCE_LEN],
    /// In TLS 1.3, what the next key follows from.
    secret: Option<hkdf::Prk>,
}

/// Of a record that has opened.
pub struct Opened {
    /// Of its application data, at the start of the buffer. Alerts and tickets have none.
    pub length: usize,
    pub is_padded: bool,
}

struct Length(usize);

impl hkdf::KeyType for Length {
    fn len(&self) -> usize {
        self.0
    }
}

impl Cipher {
    pub fn tls13(suite: Suite, secret: &[u8]) -> Cipher {
        let secret = hkdf::Prk::new_less_safe(suite.hash, secret);
        let key = expand(&secret, b"key", suite.aead.key_len());
        let iv = expand(&secret, b"iv", aead::NONCE_LEN);
        Cipher { secret: Some(secret), ..Cipher::new(suite, &key, &iv) }
    }

    /// The client's and the server's.
    pub fn tls12(suite: Suite, master: &[u8], client_random: &[u8], server_random: &[u8]) -> [Cipher; 2] {
        let master = hmac::Key::new(suite.hash.hmac_algorithm(), master);
        let seed = [b"key expansion", server_random, client_random].concat();
        let links =
            std::iter::successors(Some(hmac::sign(&master, &seed)), |it| Some(hmac::sign(&master, it.as_ref())));
        let blocks = links.take(3).map(|link| hmac::sign(&master, &[link.as_ref(), &seed].concat()));
        let material: Vec<u8> = blocks.flat_map(|block| block.as_ref().to_vec()).collect();
        let (key, iv) = (suite.aead.key_len(), aead::NONCE_LEN - suite.sent_nonce());
        [0, 1].map(|side| Cipher::new(suite, &material[side * key..][..key], &material[2 * key + side * iv..][..iv]))
    }

    fn new(suite: Suite, key: &[u8], iv: &[u8]) -> Cipher {
        let key = LessSafeKey::new(UnboundKey::new(suite.aead, key).expect("it has the cipher's length"));
        Cipher { suite, key, iv: std::array::from_fn(|at| iv.get(at).copied().unwrap_or(0)), secret: None }
    }

    /// The key after a key update.
    pub fn updated(&self) -> Option<Cipher> {
        Some(Cipher::tls13(self.suite, &expand(self.secret.as_ref()?, b"traffic upd", self.suite.secret_length())))
    }

    /// None unless the record is whole, is under this key, and has this number.
    pub fn open(&self, record: &[u8], number: u64, buffer: &mut Vec<u8>) -> Option<Opened> {
        let (header, body) = record.split_at(HEADER);
        let (sent_nonce, body) = body.split_at_checked(self.suite.sent_nonce())?;
        let number = number.to_be_bytes();
        let nonce = self.nonce(if sent_nonce.is_empty() { &number } else { sent_nonce });
        buffer.clear();
        buffer.extend_from_slice(body);
        if self.suite.is_tls13 {
            let inner = self.key.open_in_place(nonce, Aad::from(header), buffer).ok()?;
            let kind = inner.iter().rposition(|&byte| byte != 0)?;
            let length = if inner[kind] == APPLICATION_DATA { kind } else { 0 };
            return Some(Opened { length, is_padded: kind + 1 < inner.len() });
        }
        let length = body.len().checked_sub(TAG)?;
        self.key.open_in_place(nonce, tls12_aad(number, header, length), buffer).ok()?;
        Some(Opened { length: if header[0] == APPLICATION_DATA { length } else { 0 }, is_padded: false })
    }

    fn nonce(&self, counter: &[u8]) -> Nonce {
        let mut nonce = self.iv;
        nonce[SALT..].iter_mut().zip(counter).for_each(|(byte, counter)| *byte ^= counter);
        Nonce::assume_unique_for_key(nonce)
    }

    /// The record that [`Cipher::open`] takes.
    #[cfg(any(test, fuzzing))]
    pub fn seal(&self, kind: u8, content: &[u8], padding: usize, number: u64) -> Vec<u8> {
        let number = number.to_be_bytes();
        let (outer, mut body) = match self.suite.is_tls13 {
            true => (APPLICATION_DATA, [content, &[kind], &vec![0; padding]].concat()),
            false => (kind, content.to_vec()),
        };
        let sent_nonce = &number[..self.suite.sent_nonce()];
        let [high, low] = ((sent_nonce.len() + body.len() + TAG) as u16).to_be_bytes();
        let header = [outer, 3, 3, high, low];
        let aad = tls12_aad(number, &header, body.len());
        let aad = Aad::from(if self.suite.is_tls13 { &header } else { aad.as_ref() });
        self.key.seal_in_place_append_tag(self.nonce(&number), aad, &mut body).unwrap();
        [&header, sent_nonce, &body].concat()
    }
}

fn tls12_aad(number: [u8; 8], header: &[u8], length: usize) -> Aad<[u8; 13]> {
    let mut aad = [0; 13];
    aad[..8].copy_from_slice(&number);
    aad[8..11].copy_from_slice(&header[..3]);
    aad[11..].copy_from_slice(&(length as u16).to_be_bytes());
    Aad::from(aad)
}

/// `HKDF-Expand-Label` without a context.
fn expand(secret: &hkdf::Prk, label: &[u8], length: usize) -> Vec<u8> {
    const PREFIX: &[u8] = b"tls13 ";
    let info = [&[0, length as u8, (PREFIX.len() + label.len()) as u8], PREFIX, label, &[0]];
    let mut bytes = vec![0; length];
    secret.expand(&info, Length(length)).and_then(|output| output.fill(&mut bytes)).expect("it is short");
    bytes
}
