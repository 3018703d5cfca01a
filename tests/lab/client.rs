//! A plain blocking Redis client that can send anything, from any loopback address.

use socket2::{Domain, Socket, Type};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

#[derive(Debug, PartialEq)]
pub enum Reply {
    Null,
    Text(String),
    Error(String),
    List(Vec<Reply>),
}

impl Reply {
    pub fn text(&self) -> &str {
        match self {
            Reply::Text(text) => text,
            other => panic!("expected text, got {other:?}"),
        }
    }
}

pub struct Client {
    stream: BufReader<TcpStream>,
    pub bytes_sent: u64,
    pub bytes_received: u64,
}

pub fn encode<Arg: AsRef<[u8]>>(args: impl IntoIterator<Item = Arg>) -> Vec<u8> {
    use redis_protocol::resp2::{encode::encode, types::OwnedFrame, types::Resp2Frame};
    let frame = OwnedFrame::Array(args.into_iter().map(|arg| OwnedFrame::BulkString(arg.as_ref().to_vec())).collect());
    let mut bytes = vec![0; frame.encode_len(false)];
    encode(&mut bytes, &frame, false).unwrap();
    bytes
}

/// Words are divided by single spaces, and `~` stands for a space within one.
pub fn request(line: &str) -> Vec<u8> {
    encode(line.split(' ').map(|word| word.replace('~', " ")))
}

impl Client {
    pub fn new(port: u16) -> Client {
        Client::from(1, port)
    }

    /// Connects from `127.0.1.<host>`.
    pub fn from(host: u8, port: u16) -> Client {
        Client::connect(host, port).unwrap()
    }

    pub fn connect(host: u8, port: u16) -> std::io::Result<Client> {
        let socket = Socket::new(Domain::IPV4, Type::STREAM, None)?;
        socket.bind(&SocketAddr::from(([127, 0, 1, host], 0)).into())?;
        socket.connect(&SocketAddr::from(([127, 0, 0, 1], port)).into())?;
        socket.set_tcp_nodelay(true)?;
        socket.set_read_timeout(Some(Duration::from_secs(60)))?;
        Ok(Client { stream: BufReader::new(socket.into()), bytes_sent: 0, bytes_received: 0 })
    }

    pub fn write(&mut self, bytes: &[u8]) {
        self.stream.get_mut().write_all(bytes).unwrap();
        self.bytes_sent += bytes.len() as u64;
    }

    pub fn send(&mut self, line: &str) {
        self.write(&request(line));
    }

    pub fn call(&mut self, line: &str) -> Reply {
        self.send(line);
        self.read()
    }

    pub fn pipeline<Line: AsRef<str>>(&mut self, lines: impl IntoIterator<Item = Line>) -> Vec<Reply> {
        let requests: Vec<_> = lines.into_iter().map(|line| request(line.as_ref())).collect();
        self.write(&requests.concat());
        requests.iter().map(|_| self.read()).collect()
    }

    /// Whether a reply arrives in time.
    pub fn hears_within(&mut self, patience: Duration) -> bool {
        self.stream.get_ref().set_read_timeout(Some(patience)).unwrap();
        let heard = self.stream.fill_buf().is_ok();
        self.stream.get_ref().set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        heard
    }

    pub fn read(&mut self) -> Reply {
        let mut line = String::new();
        self.bytes_received += self.stream.read_line(&mut line).unwrap() as u64;
        let (sign, rest) = line.trim_end().split_at(1);
        let length = || rest.parse::<usize>().unwrap();
        match sign {
            "_" => Reply::Null,
            "$" | "*" if rest == "-1" => Reply::Null,
            "-" => Reply::Error(rest.into()),
            "$" | "=" => {
                let mut bytes = vec![0; length() + 2];
                self.stream.read_exact(&mut bytes).unwrap();
                self.bytes_received += bytes.len() as u64;
                Reply::Text(String::from_utf8_lossy(&bytes[..length()]).into())
            }
            "*" | "~" | ">" => Reply::List((0..length()).map(|_| self.read()).collect()),
            "%" => Reply::List((0..2 * length()).map(|_| self.read()).collect()),
            "|" => (0..=2 * length()).map(|_| self.read()).last().unwrap(),
            _ => Reply::Text(rest.into()),
        }
    }
}
