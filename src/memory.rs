//! The plan of the memory budget. Whatever can grow with the input gets its bytes from here.
//!
//! A quarter is set aside by default, for the program, its batches, the open window and the tables of fixed size. Files
//! and connections take what they need of the rest, up to their shares, and the key tables make way for them.

/// The most resident memory that the process may use.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    bytes: usize,
    /// The part of what is left for keys that one table gets.
    table_share: f64,
    /// The tables of hosts, patterns, tags and the like have this fraction of their usual rows.
    row_divisor: usize,
    /// Of the whole process, where this is a part.
    whole: usize,
}

impl Default for Budget {
    fn default() -> Self {
        Budget::new(256 << 20)
    }
}

/// A report of up to this many keys of each ranking needs no share of its own for their rows.
const FEW_KEYS: usize = 1000;
/// So many keys of each ranking are saved. Whoever asks for more gets them, in memory beyond the budget.
pub const SAVED_KEYS: usize = 10_000;

impl Budget {
    pub const LEAST_BYTES: usize = 64 << 20;

    pub fn new(bytes: usize) -> Self {
        Budget { bytes, table_share: 1.0, row_divisor: 1, whole: bytes }
    }

    /// Whether the process has no room for tables of their usual size.
    pub fn is_small(self) -> bool {
        self.whole < 3 * Budget::LEAST_BYTES
    }

    /// Each has a heap of its own, with some slack.
    pub fn most_threads(self) -> usize {
        self.bytes / (32 << 20)
    }

    /// For the fixed costs of two readings at once.
    pub fn has_room_for_two(self) -> bool {
        self.bytes >= 2 * Budget::default().bytes
    }

    /// What is left after the program itself, its buffers, and the tables of fixed size.
    fn flexible(self) -> usize {
        self.bytes.saturating_sub((38 << 20) + self.bytes / 8).max(4 << 20)
    }

    /// The most that capture files may hold while they are open side by side.
    pub fn files(self) -> usize {
        self.flexible() / 8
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

    /// The rows of many keys stand beside their table for a moment.
    pub fn listing(self, keys: usize) -> Budget {
        self.for_table(if keys > FEW_KEYS { 0.6 } else { 1.0 })
    }

    /// For the rows of so many keys of each ranking.
    pub fn rows(self, keys: usize) -> usize {
        let share = if keys > FEW_KEYS { self.table_share / 2.0 } else { 1.0 / 16.0 };
        unless_many(keys, (self.flexible() as f64 * share) as usize)
    }

    /// For the summaries that have been merged so far. Saving them takes as much again.
    pub fn merged(self, keys: usize) -> usize {
        unless_many(keys, self.flexible() / 3)
    }

    /// For the keys of a summary that is read. Merging it takes as much again.
    pub fn read_keys(self, keys: usize) -> usize {
        unless_many(keys, self.flexible() / 4)
    }

    /// A summary whose reading makes the process grow by more is refused.
    pub fn while_reading(self, keys: usize) -> usize {
        unless_many(keys, (self.bytes / 8 * 3).max((self.whole / 8 * 3).min(96 << 20)))
    }

    /// Whether there is room to read a summary beside what is `resident`.
    pub fn can_read_beside(self, resident: usize, keys: usize) -> bool {
        resident.saturating_add(self.while_reading(keys)) <= self.bytes / 8 * 7
    }

    /// For each of the sixteen or so analyses that the last minute is kept and merged in.
    pub fn recent(self) -> usize {
        self.flexible() / 4 / 16
    }

    /// For all traffic, and for what passes the filters.
    pub fn for_filtering(self) -> [Budget; 2] {
        [0.2, 0.7].map(|share| self.for_table(share))
    }

    /// How many of its usual rows a table of fixed size gets.
    pub fn capacity(self, usual: usize) -> usize {
        self.servers(usual).min(usual / self.row_divisor)
    }

    /// The same for the table of servers, which has the same rows for each second as for the whole.
    pub fn servers(self, usual: usize) -> usize {
        if self.is_small() { usual / self.row_divisor.max(4) } else { usual }
    }

    /// For the totals, and for the current second. The rest is for the recent seconds and the screen's copies.
    pub fn for_a_view(self) -> [Budget; 2] {
        [self.for_table(0.4), Budget { row_divisor: 4, ..self.for_table(0.2) }]
    }

    /// The same where nobody reads the totals, which then need only what the detectors do.
    pub fn for_serving(self) -> [Budget; 2] {
        [0.1, 0.3].map(|share| Budget { row_divisor: 4, ..self.for_table(share) })
    }

    /// For a table that only learns patterns.
    pub fn for_learning(self) -> Budget {
        self.for_table(0.1)
    }

    /// The budget of one of several key tables that are fed by the same connections.
    pub fn for_table(self, share: f64) -> Budget {
        Budget { table_share: self.table_share * share, ..self }
    }

    /// What is left beside the kernel's capture buffer, which counts as resident memory too.
    pub fn less(self, buffer_bytes: usize) -> anyhow::Result<Budget> {
        let bytes = self.bytes.checked_sub(buffer_bytes).filter(|&rest| rest >= Budget::LEAST_BYTES);
        let needed = (buffer_bytes + Budget::LEAST_BYTES) >> 20;
        bytes.map(Budget::new).ok_or_else(|| {
            anyhow::anyhow!("--memory includes the capture buffer; give it at least {needed}M, or lower --buffer")
        })
    }

    /// The two sides are held at the same time.
    pub fn for_a_side_of_a_diff(self) -> Budget {
        Budget { bytes: self.bytes / 2, row_divisor: if self.is_small() { 8 } else { 1 }, ..self }
    }
}

/// Makes glibc give large buffers back when they are freed. Otherwise tables that come and go leave holes.
pub fn tighten_allocator() {
    set_allocator(128 << 10, 128 << 10);
}

/// The same for buffers that are larger than a batch, which costs no time. Each thread has a heap, and so holes, of its own.
pub fn tighten_allocator_for_tables() {
    set_allocator(512 << 10, 2 << 20);
}

/// A buffer of the first size is a mapping of its own, and a heap may keep the second free at its end.
#[cfg_attr(not(target_env = "gnu"), allow(unused_variables))]
fn set_allocator(own_mapping: i32, slack: i32) {
    // SAFETY: it only sets parameters.
    #[cfg(target_env = "gnu")]
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, own_mapping);
        libc::mallopt(libc::M_TRIM_THRESHOLD, slack);
    }
}

/// Makes glibc give back the pages of tables that have shrunk. Large buffers would not use them again, and
/// nor would other threads.
pub fn return_free_pages() {
    // SAFETY: it only touches memory that is free.
    #[cfg(target_env = "gnu")]
    unsafe {
        libc::malloc_trim(0)
    };
}

fn unless_many(keys: usize, bytes: usize) -> usize {
    if keys > SAVED_KEYS { usize::MAX } else { bytes }
}
