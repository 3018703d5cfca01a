//! The server's time for one command. The decoder leaves it unknown, and `analysis::server_time` works it out.

use crate::time::{Nanos, Span};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Work {
    /// The commands of one round are laid end to end, so that no time is used twice.
    pub start: Nanos,
    pub length: f32,
    /// The part of `length` that went into reading and writing its socket, which a pipeline shares.
    pub overhead: u16,
    /// The part of `length`, out of 255, that may belong to a command which always comes with it.
    pub unsure: u8,
    /// It is the first of the commands that one write answered.
    pub opens_trip: bool,
}

impl Work {
    #[inline]
    pub fn nanos(self) -> u64 {
        (self.length as Nanos).max(1) as u64
    }

    #[inline]
    pub fn unsure_nanos(self) -> u64 {
        self.nanos() * u64::from(self.unsure) / u64::from(u8::MAX)
    }

    #[inline]
    pub fn span(self) -> Span {
        Span { start: self.start, end: self.start + self.nanos() as Nanos }
    }
}

/// Whether a command is the reason that its server answered nobody for a while.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Blame {
    #[default]
    None,
    /// The host or another command is likelier, and the time is not this command's.
    Possible,
    /// The time is this command's, although the host may have stood still while it ran.
    Likely,
    Sure,
}

/// Why the packets do not tell the server's time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Doubt {
    Unpaired,
    ClientSide,
    Distant,
    Proxy,
    Threads,
    Interrupted,
    Sampled,
    TooManyServers,
    NoArrivals,
}

impl Doubt {
    pub const ALL: [Doubt; 9] = [
        Doubt::Unpaired,
        Doubt::ClientSide,
        Doubt::Distant,
        Doubt::Proxy,
        Doubt::Threads,
        Doubt::Interrupted,
        Doubt::Sampled,
        Doubt::TooManyServers,
        Doubt::NoArrivals,
    ];

    /// Reports and saved files hold this word, so it never changes.
    pub fn name(self) -> &'static str {
        match self {
            Doubt::Unpaired => "unpaired",
            Doubt::ClientSide => "client-side",
            Doubt::Distant => "distant",
            Doubt::Proxy => "proxy",
            Doubt::Threads => "io-threads",
            Doubt::Interrupted => "interrupted",
            Doubt::Sampled => "sampled",
            Doubt::TooManyServers => "too-many-servers",
            Doubt::NoArrivals => "no-arrivals",
        }
    }
}
