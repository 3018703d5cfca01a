//! How the memory budget is shared out.

/// The most resident memory that the process may use.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    bytes: usize,
    /// The part of what is left for keys that one table gets.
    table_share: f64,
}

impl Default for Budget {
    fn default() -> Self {
        Budget::new(256 << 20)
    }
}

impl Budget {
    pub const LEAST_BYTES: usize = 64 << 20;

    pub fn new(bytes: usize) -> Self {
        Budget { bytes, table_share: 1.0 }
    }

    /// What is left after the program itself, its buffers, and the tables of fixed size.
    fn flexible(self) -> usize {
        self.bytes.saturating_sub((32 << 20) + self.bytes / 8).max(4 << 20)
    }

    /// The most that connections may hold.
    pub fn connections(self) -> usize {
        self.flexible() / 3 * 2
    }

    /// The key table gets what connections and the other tables have never needed.
    pub fn keys(self, connections: usize, tables: usize) -> usize {
        (self.flexible().saturating_sub(connections + tables).max(self.flexible() / 16) as f64 * self.table_share)
            as usize
    }

    /// The budget of one of several key tables that are fed by the same connections.
    pub fn for_tables(self, share: f64) -> Budget {
        Budget { table_share: self.table_share * share, ..self }
    }

    /// What is left beside the kernel's capture buffer, which counts as resident memory too.
    pub fn less(self, buffer_bytes: usize) -> anyhow::Result<Budget> {
        let bytes = self.bytes.checked_sub(buffer_bytes).filter(|&rest| rest >= Budget::LEAST_BYTES);
        let needed = (buffer_bytes + Budget::LEAST_BYTES) >> 20;
        Ok(Budget {
            bytes: bytes.ok_or_else(|| {
                anyhow::anyhow!("--memory includes the capture buffer; give it at least {needed}M, or lower --buffer")
            })?,
            ..self
        })
    }

    /// The budget of each of several analyses that run side by side.
    pub fn divided(self, parts: usize) -> Budget {
        Budget { bytes: self.bytes / parts, ..self }
    }
}
