//! Traffic that could not be read, the ways in, and what they leave out.

use crate::capture::{Circumstance, Quality, Tls};
use crate::units::{count, counted};

const PROBE: &str = "sudo resptap live --probe";

pub fn notes(quality: &Quality, has_commands: bool) -> impl Iterator<Item = String> {
    let circumstances = quality.circumstances.iter().filter_map(move |circumstance| match circumstance {
        Circumstance::ProbedWithoutArrivals => {
            Some("Probed on a kernel before Linux 6.3, so latency leaves out the wait in the socket.".into())
        }
        Circumstance::ProbedClient => {
            Some("Probed in a client, so latency includes the network and the client's own delay in reading.".into())
        }
        Circumstance::ProbedClientWithArrivals => Some("Probed in a client, so latency includes the network.".into()),
        Circumstance::ProbedIoUring => Some(
            "A probed server uses io_uring, and probes miss whatever it reads or writes that way. Capture packets \
             instead."
                .into(),
        ),
        Circumstance::ClientEnded => Some("A probed process has ended. One that took its place is not probed.".into()),
        Circumstance::LocalSocketInUse => {
            Some(format!("A server here has clients on a Unix socket, which packets do not show. To see them: {PROBE}"))
        }
        Circumstance::LocalSocket if !has_commands && !has_socket_clients(quality) => {
            Some(format!("A server here has a Unix socket, which packets do not show. To see its clients: {PROBE}"))
        }
        Circumstance::KeyLogLost => Some(
            "A key log was replaced by one that resptap may not read, now that it has no privileges. Empty a log in its \
             place instead."
                .into(),
        ),
        Circumstance::HostsAreAmbiguous => Some(
            "Nothing shows whose loopback traffic some files hold, so each was taken to go on from the file that ended \
             last. If they are of several hosts, give --one-host GLOB for the files of each."
                .into(),
        ),
        _ => None,
    });
    unread_tls(quality).into_iter().chain(circumstances)
}

pub fn has_socket_clients(quality: &Quality) -> bool {
    quality.circumstances.contains(&Circumstance::LocalSocketInUse)
}

fn unread_tls(quality: &Quality) -> Option<String> {
    let unread = Some(quality.unread_tls()).filter(|&unread| unread > 0)?;
    let connections = counted(unread, "connection");
    if quality.is_probed() {
        return Some(format!(
            "{connections} carried TLS that probes cannot read, because the server has no OpenSSL with symbols. Capture \
             packets with --keylog."
        ));
    }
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
    let probes = match quality.circumstances.contains(&Circumstance::LocalServer) {
        true => format!("To see all of a server here: {PROBE}"),
        false => {
            "On the server's host, live --probe reads all, Java's too. With --pid it reads a client that uses OpenSSL."
                .into()
        }
    };
    Some(format!(
        "{connections} carried TLS and could not be read{reasons}. Their work is in no busy share. --keylog decrypts \
         those that begin in the capture. {probes}"
    ))
}
