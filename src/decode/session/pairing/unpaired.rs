//! Replies that no request could be found for. Their bytes still count.

use super::search::Unpaired;
use super::state::Pairing;
use crate::decode::session::event::{Event, Output};
use crate::time::{MILLISECOND, Nanos};

/// They are gathered for this long, so that the requests that wait are not looked at for each packet.
const GATHERING: Nanos = 100 * MILLISECOND;
/// Of the oldest requests, which are the ones that are answered.
const MOST_REQUESTS: usize = 1024;
const MOST_KEYS: usize = 4096;

impl Pairing {
    /// `time` is when the last of them passed.
    #[inline]
    pub fn add_unpaired(&mut self, bytes: u64, time: Nanos, out: &mut Output) {
        if bytes == 0 {
            return;
        }
        out.quality.counters.unattributed_bytes += bytes;
        let Some(search) = self.phase.search_mut() else {
            return self.emit(Unpaired { bytes, since: time }, out);
        };
        let gathered = search.unpaired.get_or_insert(Unpaired { bytes: 0, since: time });
        gathered.bytes += bytes;
        if time - gathered.since >= GATHERING {
            self.emit_unpaired(out);
        }
    }

    /// Comes before a search ends, and before any of the requests that wait leaves the queue.
    pub(super) fn emit_unpaired(&mut self, out: &mut Output) {
        if let Some(gathered) = self.phase.search_mut().and_then(|search| search.unpaired.take()) {
            self.emit(gathered, out);
        }
    }

    fn emit(&self, Unpaired { bytes, since }: Unpaired, out: &mut Output) {
        let requests = || self.pending.iter().take(MOST_REQUESTS).map(|pending| &pending.request);
        let first = requests().next().map(|request| request.command);
        let command = first.filter(|first| requests().all(|request| request.command.id == first.id));
        let mut keys: Vec<Box<[u8]>> = Vec::new();
        if command.is_some() && requests().all(|request| request.names.key_count() > 0) {
            keys.extend(requests().flat_map(|request| request.names.keys()).take(MOST_KEYS).map(|key| key.name.into()));
            keys.dedup();
        }
        out.heap_bytes += keys.iter().map(|key| size_of_val(key) + key.len()).sum::<usize>();
        out.events.push(Event::UnpairedReplies { link: self.modes.link, time: since, bytes, command, keys });
    }
}
