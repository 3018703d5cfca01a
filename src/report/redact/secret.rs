//! The secret, and the keyed hashes and orders that follow from it.

/// 48 bits: among a million values, two collide once in 500 captures.
pub const HASH_DIGITS: usize = 12;
const SHORTEST: usize = 8;

#[derive(Clone)]
pub struct Secret([u8; 32]);

impl Secret {
    /// Text gives the same secret however it was saved. Anything else is taken byte for byte.
    pub fn new(content: &[u8]) -> anyhow::Result<Secret> {
        let (text, _, is_binary) = encoding_rs::UTF_8.decode(content);
        let bytes = if is_binary { content } else { text.trim().as_bytes() };
        anyhow::ensure!(bytes.len() >= SHORTEST, "the secret for --redact must have at least {SHORTEST} characters");
        Ok(Secret(blake3::derive_key("resptap redaction", bytes)))
    }

    /// Tells whether two summaries were redacted with one secret.
    pub fn fingerprint(&self) -> String {
        self.hash(b"\xffsecret")
    }

    pub(super) fn hash(&self, bytes: &[u8]) -> String {
        blake3::keyed_hash(&self.0, bytes).to_hex()[..HASH_DIGITS].to_owned()
    }

    /// The numbers below `count`, in an order that nobody can tell without the secret.
    pub(super) fn shuffled(&self, count: usize) -> Vec<u16> {
        let mut stream =
            blake3::Hasher::new_keyed(&self.0).update(b"\xfforder").update(&[count.ilog2() as u8]).finalize_xof();
        let mut numbers: Vec<u16> = (0..count as u16).collect();
        numbers.sort_by_cached_key(|_| {
            let mut rank = [0; 8];
            stream.fill(&mut rank);
            rank
        });
        numbers
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fingerprint(content: &[u8]) -> String {
        Secret::new(content).unwrap().fingerprint()
    }

    #[test]
    fn text_is_one_secret_in_any_encoding_and_binary_files_differ() {
        let utf16: Vec<u8> = "\u{feff}a long sécret\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
        for saved in [&utf16[..], "\u{feff}a long sécret".as_bytes(), " a long sécret\n".as_bytes()] {
            assert_eq!(fingerprint(saved), fingerprint("a long sécret".as_bytes()));
        }
        assert_ne!(fingerprint(&[0x80; 32]), fingerprint(&[0x81; 32]));
        assert!(Secret::new(b"short\n\n\n\n").is_err());
    }
}
