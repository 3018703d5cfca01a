//! Commands as rows of a Parquet file, written one row group at a time.

use super::trace::{self, outcome, shown};
use crate::analysis::pattern::Rules;
use crate::decode::key;
use crate::decode::session::Exchange;
use crate::printable;
use crate::report::redact::Pseudonyms;
use parquet::basic::{Compression, Encoding};
use parquet::column::writer::ColumnWriter;
use parquet::data_type::ByteArray;
use parquet::errors::Result;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use std::io::Write;

const SCHEMA: &str = "message resptap {
    required int64 time (TIMESTAMP(MICROS, true));
    required binary server (STRING);
    required binary client (STRING);
    required int32 client_port;
    optional int32 db;
    required binary command (STRING);
    optional group keys (LIST) { repeated group list { required binary element (STRING); } }
    optional group patterns (LIST) { repeated group list { required binary element (STRING); } }
    optional binary pattern (STRING);
    optional int32 slot;
    optional binary script (STRING);
    required int64 request_bytes;
    optional int64 reply_bytes;
    required binary outcome (STRING);
    optional binary error (STRING);
    optional int64 latency_us;
    required boolean blocking;
    required binary pairing (STRING);
}";
const COLUMNS: usize = 18;
const GROUP_ROWS: usize = 100_000;
const GROUP_BYTES: usize = 24 << 20;

/// A column's values, as numbers or as text with the end of each, and Parquet's levels for nulls and lists.
#[derive(Default)]
struct Column {
    numbers: Vec<i64>,
    text: String,
    definitions: Vec<i16>,
    repetitions: Vec<i16>,
}

pub struct Table<W: Write + Send> {
    file: SerializedFileWriter<W>,
    columns: [Column; COLUMNS],
    rows: usize,
}

impl Column {
    fn number(&mut self, number: Option<impl TryInto<i64>>) {
        let number = number.and_then(|number| number.try_into().ok());
        self.definitions.push(number.is_some().into());
        self.numbers.extend(number);
    }

    fn text(&mut self, text: Option<&str>) {
        self.text.extend(text);
        self.number(text.map(|_| self.text.len()));
    }

    fn list(&mut self, list: Option<impl Iterator<Item = impl AsRef<str>>>) {
        let is_known = list.is_some();
        let first = self.repetitions.len();
        for text in list.into_iter().flatten() {
            self.text.push_str(text.as_ref());
            self.numbers.push(self.text.len() as i64);
            self.definitions.push(2);
            self.repetitions.push((self.repetitions.len() > first).into());
        }
        if self.repetitions.len() == first {
            self.definitions.push(is_known.into());
            self.repetitions.push(0);
        }
    }

    fn write(self, writer: &mut ColumnWriter) -> Result<usize> {
        let definitions = Some(&self.definitions[..]);
        let repetitions = Some(&self.repetitions[..]).filter(|it| !it.is_empty());
        match writer {
            ColumnWriter::BoolColumnWriter(it) => {
                it.write_batch(&self.numbers.iter().map(|&number| number != 0).collect::<Vec<_>>(), None, None)
            }
            ColumnWriter::Int32ColumnWriter(it) => {
                it.write_batch(&self.numbers.iter().map(|&number| number as i32).collect::<Vec<_>>(), definitions, None)
            }
            ColumnWriter::Int64ColumnWriter(it) => it.write_batch(&self.numbers, definitions, None),
            ColumnWriter::ByteArrayColumnWriter(it) => {
                let all = ByteArray::from(self.text.into_bytes());
                let starts = [0].iter().chain(&self.numbers);
                let values: Vec<_> = starts
                    .zip(&self.numbers)
                    .map(|(&start, &end)| all.slice(start as usize, (end - start) as usize))
                    .collect();
                it.write_batch(&values, definitions, repetitions)
            }
            _ => unreachable!("the schema has no other type"),
        }
    }
}

impl<W: Write + Send> Table<W> {
    pub fn new(out: W) -> Result<Self> {
        let properties = WriterProperties::builder()
            .set_compression(Compression::ZSTD(Default::default()))
            .set_column_dictionary_enabled("time".into(), false)
            .set_column_encoding("time".into(), Encoding::DELTA_BINARY_PACKED)
            // A page index grows with the file, and is held until its end.
            .set_statistics_enabled(parquet::file::properties::EnabledStatistics::Chunk)
            .set_offset_index_disabled(true);
        let file = SerializedFileWriter::new(
            out,
            parquet::schema::parser::parse_message_type(SCHEMA)?.into(),
            properties.build().into(),
        )?;
        Ok(Table { file, columns: Default::default(), rows: 0 })
    }

    pub fn add(&mut self, exchange: &Exchange, rules: &Rules, pseudonyms: Option<&Pseudonyms>) -> Result<()> {
        let [
            time,
            server,
            client,
            client_port,
            db,
            command,
            keys,
            patterns,
            pattern,
            slot,
            script,
            request_bytes,
            reply_bytes,
            result,
            error,
            latency_us,
            blocking,
            pairing,
        ] = &mut self.columns;
        let request = &exchange.request;
        let host = exchange.link.client.host.to_string();
        let names = || request.names.keys().map(|key| key.name);
        let pattern_of = |name| {
            pseudonyms.map_or_else(|| rules.pattern(name), |pseudonyms| pseudonyms.outline(&printable::text(name)))
        };
        let known_names = || (!request.keys_lost).then(names);
        time.number(Some(request.time / 1000));
        server.text(Some(&exchange.link.server.to_string()));
        client.text(Some(&pseudonyms.map(|pseudonyms| pseudonyms.host(&host)).unwrap_or(host)));
        client_port.number(Some(exchange.link.client.port));
        db.number(exchange.db);
        command.text(Some(&trace::command(exchange, pseudonyms)));
        keys.list(known_names().map(|names| names.map(|name| shown(name, pseudonyms))));
        patterns.list(known_names().map(|names| names.map(pattern_of)));
        pattern.text(names().next().map(pattern_of).as_deref());
        slot.number(names().next().filter(|_| pseudonyms.is_none()).map(key::slot));
        script.text(trace::script(exchange, pseudonyms).as_deref());
        request_bytes.number(Some(request.bytes));
        reply_bytes.number(exchange.answer.map(|answer| answer.bytes));
        result.text(Some(outcome(exchange)));
        error.text(trace::error_code(exchange, pseudonyms).as_deref());
        latency_us.number(exchange.latency_us());
        blocking.number(Some(request.blocking));
        pairing.text(Some(exchange.grade.name()));
        self.rows += 1;
        if self.rows >= GROUP_ROWS || keys.text.len() + patterns.text.len() + 64 * keys.numbers.len() >= GROUP_BYTES {
            self.end_group()
        } else {
            Ok(())
        }
    }

    fn end_group(&mut self) -> Result<()> {
        let mut group = self.file.next_row_group()?;
        for column in std::mem::take(&mut self.columns) {
            let mut writer = group.next_column()?.expect("the schema has every column");
            column.write(writer.untyped())?;
            writer.close()?;
        }
        self.rows = 0;
        group.close().map(drop)
    }

    pub fn finish(mut self) -> Result<W> {
        if self.rows > 0 {
            self.end_group()?;
        }
        self.file.into_inner()
    }
}
