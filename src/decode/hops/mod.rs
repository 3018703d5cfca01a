//! A capture on a proxy's host sees each command on both hops. This leaves one exchange: the server's, with the real client.

mod ledger;
mod relay;
#[cfg(test)]
mod tests;
mod votes;

pub use relay::Hops;
