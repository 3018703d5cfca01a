//! Finds or opens each call's connection.

use super::connection::Connection;
use crate::capture::{Address, Call, Circumstance, Deed, Listener, Quality, Socket};
use crate::decode::batcher::{Batcher, Sink};
use crate::decode::command::CommandTable;
use crate::decode::decoder::Settings;
use crate::decode::endpoint::Endpoint;
use crate::decode::resp;
use crate::decode::session::{Doubt, Event, Redis};
use crate::decode::stream::{Opening, Streams};
use crate::time::Nanos;
use hashbrown::HashSet;

pub struct CallDecoder<'a> {
    streams: Streams<Connection, Redis>,
    batcher: Batcher<'a>,
    table: CommandTable,
    knows_arrivals: bool,
    /// The servers whose time has been declared unknown.
    doubted: HashSet<Endpoint>,
}

impl<'a> CallDecoder<'a> {
    pub fn new(settings: Settings, sink: Sink<'a>) -> Self {
        let (table, memory) = (settings.commands.clone(), settings.memory);
        CallDecoder {
            streams: Streams::new(settings.into_protocol(), memory),
            batcher: Batcher::new(sink),
            table,
            knows_arrivals: true,
            doubted: HashSet::new(),
        }
    }

    #[cold]
    fn open(&mut self, call: &Call, socket: &Socket) {
        let ends = [&socket.client, &socket.server].map(|address| match address {
            Address::Tcp(address) => Endpoint::from(*address),
            Address::Unix(name) => Endpoint::unix(name),
        });
        self.streams.protocol.servers.remember(ends[1]);
        let opening = Opening { ends, time: call.time, saw_handshake: socket.is_from_start, is_tls: socket.is_tls };
        let id = self.streams.open(opening, Connection::new(call, socket.pid, ends[1], socket.is_accepted));
        self.streams.name(call.stream, id, 0);
        if socket.is_accepted && !self.knows_arrivals {
            self.doubt(ends[1], Doubt::NoArrivals);
        }
    }

    #[cold]
    fn doubt(&mut self, server: Endpoint, doubt: Doubt) {
        if self.doubted.insert(server) {
            let time = self.streams.now();
            self.streams.protocol.output.events.push(Event::Doubted { server, doubt, time });
        }
    }

    fn note_circumstances(&mut self) {
        self.knows_arrivals &= !self.quality().circumstances.contains(&Circumstance::ProbedWithoutArrivals);
    }
}

impl Listener for CallDecoder<'_> {
    fn call(&mut self, call: Call) {
        self.batcher.advance(&mut self.streams, call.time);
        self.quality().counters.packets += 1;
        if let Deed::Opened(socket) = &call.deed {
            self.open(&call, socket);
        }
        let Some((id, _)) = self.streams.find(&call.stream) else { return };
        let server = self.streams.deliver(id, |connection, out| {
            connection.add(&call, |bytes| resp::find_request(bytes, 1, &self.table), out);
            connection.is_server().then_some(connection.server)
        });
        match (&call.deed, server.flatten()) {
            (Deed::Closed, _) => self.streams.remove(id),
            (Deed::Read { is_main_thread: false, .. } | Deed::Written { is_main_thread: false, .. }, Some(server)) => {
                self.doubt(server, Doubt::Threads)
            }
            _ => {}
        }
        self.batcher.hand_over_if_full(&mut self.streams);
    }

    fn idle(&mut self, now: Nanos) {
        self.note_circumstances();
        self.batcher.idle(&mut self.streams, now);
    }

    fn process_ended(&mut self, pid: u32) {
        for id in self.streams.ids_where(|connection| connection.pid == pid) {
            self.streams.transport(id).into_iter().for_each(|connection| connection.has_ended = true);
            self.streams.remove(id);
        }
    }

    fn pause(&mut self) {
        self.batcher.close_all(&mut self.streams);
        self.batcher.pause(&mut self.streams);
        // A batch without a time lets the analysis count all that it holds.
        self.batcher.pause(&mut self.streams);
    }

    fn quality(&mut self) -> &mut Quality {
        &mut self.streams.protocol.output.quality
    }

    fn wants_more(&self) -> bool {
        self.batcher.wants_more
    }
}
