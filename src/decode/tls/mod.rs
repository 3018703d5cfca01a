//! TLS 1.3 and 1.2, given their secrets: the pieces of a connection in, those of its plaintext out.

mod cipher;
mod half;
mod hello;
mod hole;
mod keyring;
mod records;
#[cfg(any(test, fuzzing))]
pub(crate) mod testing;
#[cfg(test)]
mod tests;
mod tunnel;

pub(crate) use hello::starts_client_hello;
pub(crate) use keyring::Keyring;
pub(crate) use records::starts_record;
pub(crate) use tunnel::Tunnel;
