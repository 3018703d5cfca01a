//! A server with TLS, and clients on OpenSSL.

use super::server::Server;
use super::{Process, run};
use std::io::{BufRead, BufReader, PipeReader, PipeWriter, Write};
use std::process::{Command, Stdio};

pub const PORT: u16 = 6380;

pub struct Tls {
    /// With its key. It is its own authority, and serves both ends.
    pub certificate: String,
    _folder: tempfile::TempDir,
}

impl Tls {
    pub fn new() -> Tls {
        let folder = tempfile::tempdir().unwrap();
        let certificate = folder.path().join("certificate.pem").display().to_string();
        let key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
        run("openssl", &format!("req -x509 {key} -subj /CN=localhost -keyout {certificate} -out {certificate}"));
        Tls { certificate, _folder: folder }
    }

    /// Beside plain TCP on 6379.
    pub fn server(&self, options: &str) -> Server {
        let file = &self.certificate;
        let files = format!("--tls-cert-file {file} --tls-key-file {file} --tls-ca-cert-file {file}");
        Server::start(6379, &format!("--tls-port {PORT} {files} {options}"))
    }

    /// For redis-cli and redis-benchmark.
    pub fn options(&self) -> String {
        format!("-p {PORT} --tls --cacert {0} --cert {0} --key {0}", self.certificate)
    }

    /// Runs `client.py`, and returns once it is connected.
    pub fn python(&self, mode: &str, key_log: Option<&str>) -> Dialogue {
        let mut command = Command::new("/usr/bin/python3");
        command.args(["-c", include_str!("client.py"), mode, &PORT.to_string(), &self.certificate]);
        let mut python = Dialogue::new(command.envs(key_log.map(|path| ("SSLKEYLOGFILE", path))));
        python.order("0 0 0");
        python
    }

    /// It takes inline commands, and `K` to update the keys.
    pub fn s_client(&self, options: &str) -> Dialogue {
        let mut command = Command::new("openssl");
        command.args(["s_client", "-connect", &format!("127.0.0.1:{PORT}"), "-cert", &self.certificate]);
        Dialogue::new(command.args(options.split_whitespace()))
    }
}

/// A program that answers lines.
pub struct Dialogue {
    pub process: Process,
    input: PipeWriter,
    output: BufReader<PipeReader>,
}

impl Dialogue {
    pub fn new(command: &mut Command) -> Dialogue {
        let [(their_input, input), (output, their_output)] = [(); 2].map(|()| std::io::pipe().unwrap());
        let process =
            Process::start(command.stdin(their_input).stderr(their_output.try_clone().unwrap()).stdout(their_output));
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        Dialogue { process, input, output: BufReader::new(output) }
    }

    /// Returns all that it says up to the answer.
    pub fn say(&mut self, line: &str, answer: &str) -> String {
        self.input.write_all(format!("{line}\n").as_bytes()).unwrap();
        let mut said = String::new();
        while !said.contains(answer) {
            assert!(self.output.read_line(&mut said).unwrap() > 0, "it ended with: {said}");
        }
        said
    }

    pub fn order(&mut self, line: &str) {
        self.say(line, "done\n");
    }
}
