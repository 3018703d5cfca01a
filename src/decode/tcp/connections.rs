//! Finds or opens each segment's connection.

use super::connection::{Arrival, Connection};
use super::flow::Flow;
use super::halves::{self, Halves};
use super::twins::Twins;
use crate::capture::Ports;
use crate::decode::fast_paths;
use crate::decode::stream::{Deliver, Opening, Path, Piece, Protocol, Side, StreamId, Streams, Transport};
use crate::decode::wire::Segment;
use crate::time::Nanos;

/// A connection's first packets are shown to [`Twins`].
const YOUNG: u8 = 3;
const RECENT: usize = 1 << 14;
const MOST_ALIASES: usize = 4;

pub struct Tcp {
    connection: Connection,
    /// Of its first packet, and who sent that.
    flow: Flow,
    side: u8,
    /// The same connection's addresses after translation.
    aliases: Vec<Flow>,
    packets: u8,
}

impl Tcp {
    #[inline(always)]
    fn add_in_order<'a>(&mut self, side: Side, segment: &Segment<'a>) -> Option<(Side, Piece<&'a [u8]>)> {
        let is_settled = self.packets == YOUNG && fast_paths::are_on();
        if is_settled { Some((side, self.connection.add_in_order(side, segment)?)) } else { None }
    }
}

impl Transport for Tcp {
    type Key = Flow;

    fn keys(&self) -> impl Iterator<Item = Flow> {
        self.aliases.iter().chain([&self.flow]).flat_map(|flow| [*flow, flow.reversed()])
    }

    fn path(&self) -> Path {
        self.connection.path
    }

    fn is_half_open(&self) -> bool {
        self.connection.is_half_open()
    }

    fn held_bytes(&self) -> usize {
        self.connection.held_bytes()
    }

    fn release(&mut self, now: Nanos, force: bool, out: &mut impl Deliver) {
        self.connection.resolve(now, force, out);
    }

    fn flush(&mut self, out: &mut impl Deliver) {
        self.connection.flush(out);
    }
}

pub struct Connections<P: Protocol> {
    pub streams: Streams<Tcp, P>,
    /// By [`Flow::place`], the connection that was there last. It saves most packets the way through a hash table.
    recent: Box<[StreamId; RECENT]>,
    ports: Ports,
    twins: Twins,
    halves: Halves,
}

impl<P: Protocol> Connections<P> {
    pub fn new(protocol: P, ports: Ports, budget: usize) -> Self {
        Connections {
            streams: Streams::new(protocol, budget),
            recent: Box::new([0; RECENT]),
            ports,
            twins: Twins::default(),
            halves: Halves::default(),
        }
    }

    pub fn watch(&mut self, ports: Ports) {
        self.ports = ports;
    }

    pub fn add(&mut self, segment: &Segment) {
        let flow = Flow::of(segment);
        let is_done = self.streams.find(&flow).is_some_and(|(id, side)| {
            self.recent[flow.place() % RECENT] = id;
            self.streams.deliver_next(id, |tcp| tcp.add_in_order(side, segment))
        });
        if !is_done {
            self.add_any(segment);
        }
    }

    /// Takes a segment only if it simply continues a connection that was used lately.
    #[inline(always)]
    pub fn add_to_recent(&mut self, segment: &Segment) -> bool {
        let flow = Flow::of(segment);
        self.streams.deliver_next(
            self.recent[flow.place() % RECENT],
            #[inline(always)]
            |tcp| {
                let side =
                    if tcp.flow == flow { tcp.side } else { (tcp.flow == flow.reversed()).then_some(1 - tcp.side)? };
                tcp.add_in_order(side.into(), segment)
            },
        )
    }

    #[inline(never)]
    fn add_any(&mut self, segment: &Segment) {
        let Some((id, side)) = self.find(segment).or_else(|| self.open(segment)) else { return };
        let arrival = self.streams.deliver(id, |tcp, mut out| {
            if tcp.packets < YOUNG {
                tcp.packets += 1;
                self.twins.remember(id, side, segment);
            }
            tcp.connection.add(side, segment, &mut out)
        });
        let counters = &mut self.streams.protocol.quality().counters;
        counters.duplicate_packets += u64::from(arrival == Some(Arrival::Copy));
        counters.retransmissions += u64::from(arrival == Some(Arrival::Retransmission));
    }

    fn find(&mut self, segment: &Segment) -> Option<(StreamId, Side)> {
        let (id, side) = self.streams.find(&Flow::of(segment))?;
        let is_closed = self.streams.is_closed(id);
        if self.streams.transport(id)?.connection.is_superseded_by(side, segment, is_closed) {
            self.streams.remove(id);
            return None;
        }
        Some((id, side))
    }

    #[cold]
    fn open(&mut self, segment: &Segment) -> Option<(StreamId, Side)> {
        let flow = Flow::of(segment);
        let mut ends = [segment.source, segment.destination];
        let is_wanted = self.ports.is_any() || ends.iter().any(|end| self.ports.contains(end.port));
        let other_half = self.join_half(segment);
        if other_half.is_none() && (segment.rst || ends[0] == ends[1] || !is_wanted) {
            return None;
        }
        let (id, side) = other_half.or_else(|| self.join_twin(segment)).unwrap_or_else(|| {
            // Side 0 opens the connection, so the answer to a SYN is side 1's.
            let side = Side::from(segment.syn && segment.ack.is_some());
            ends.swap(0, side);
            let opening = Opening { ends, time: segment.time, saw_handshake: segment.syn, is_tls: false };
            let tcp =
                Tcp { connection: Connection::default(), flow, side: side as u8, aliases: Vec::new(), packets: 0 };
            let id = self.streams.open(opening, tcp);
            self.halves.remember(id, side, segment);
            (id, side)
        });
        self.streams.name(flow, id, side);
        self.streams.name(flow.reversed(), id, 1 - side);
        Some((id, side))
    }

    fn join_half(&mut self, segment: &Segment) -> Option<(StreamId, Side)> {
        let half = self.halves.find(segment)?;
        let side = 1 - half.side;
        let is_waiting = |tcp: &&mut Tcp| {
            tcp.flow == half.flow && !tcp.connection.path.heard[side] && tcp.aliases.len() < MOST_ALIASES
        };
        self.streams.transport(half.connection).filter(is_waiting)?.aliases.push(Flow::of(segment));
        let (server, meant) =
            if halves::is_from_client(segment) { (half.side, half.source) } else { (side, segment.source) };
        self.streams.note_redirect(half.connection, server, meant);
        Some((half.connection, side))
    }

    fn join_twin(&mut self, segment: &Segment) -> Option<(StreamId, Side)> {
        let (id, side) = self.twins.find(segment)?;
        self.streams.transport(id).filter(|tcp| tcp.aliases.len() < MOST_ALIASES)?.aliases.push(Flow::of(segment));
        Some((id, side))
    }
}
