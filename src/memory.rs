//! How the memory budget is shared out.

/// The most resident memory that the process may use, in bytes.
#[derive(Clone, Copy, Debug)]
pub struct Budget(pub usize);

impl Default for Budget {
    fn default() -> Self {
        Budget(256 << 20)
    }
}

impl Budget {
    pub const LEAST: Budget = Budget(64 << 20);

    /// The program itself, its buffers, and the tables of fixed size.
    fn fixed(self) -> usize {
        (24 << 20) + self.0 / 8
    }

    /// The most that connections may hold.
    pub fn connections(self) -> usize {
        self.0.saturating_sub(self.fixed()) / 3 * 2
    }

    /// The key table gets what connections have never needed.
    pub fn keys(self, connections: usize) -> usize {
        self.0.saturating_sub(self.fixed() + connections.min(self.connections()))
    }

    /// The budget of each of several analyses that run side by side.
    pub fn divided(self, parts: usize) -> Budget {
        Budget((self.0 / parts).max(40 << 20))
    }
}
