//! Traffic that could not be read, and the ways in.

use crate::capture::{Quality, Tls};
use crate::units::{count, counted};

pub fn unread_tls(quality: &Quality) -> Option<String> {
    let unread = Some(quality.unread_tls()).filter(|&unread| unread > 0)?;
    let reason = |(verdict, &connections): (&Tls, &u64)| {
        let reason = match verdict {
            Tls::NoKey => "had no key",
            Tls::WrongKey => "did not open with the key given",
            Tls::NoHandshake => "had no handshake in the capture",
            Tls::OtherCipher => "used a cipher other than AES-GCM and ChaCha20-Poly1305",
            Tls::Decrypted | Tls::Other => return None,
        };
        Some(format!("{} {reason}", count(connections)))
    };
    let reasons: Vec<_> = quality.tls.iter().filter_map(reason).collect();
    let reasons = if reasons.is_empty() { String::new() } else { format!(": {}", reasons.join(", ")) };
    Some(format!(
        "{} carried TLS and could not be read{reasons}. Their work is in no busy share. --keylog decrypts connections \
         that begin in the capture.",
        counted(unread, "connection")
    ))
}
