//! A load on a real server: what the server and the kernel say of it, and what resptap does.

use crate::lab::server::Server;
use crate::lab::{record_losing, run};
use crate::loads::{self, Effort, Role};
use crate::measure::RESPTAP;
use crate::threads::{self, Times};
use serde_json::Value;

const SECONDS: f64 = 3.0;

/// Times are shares of the run.
pub struct Run {
    /// Of the main thread and any I/O threads together. Some thread was at work for no longer than that, and for no
    /// less than the busiest was.
    pub cpu: f64,
    pub busiest_thread: f64,
    /// For a core.
    pub waiting: f64,
    /// Of each role: its commands' running time by `INFO commandstats`, and its part of the CPU time.
    pub running: Vec<f64>,
    pub shares: Vec<f64>,
    /// The first key of `HOTKEYS` with its time, where the server has that command.
    pub hot_key: Option<(String, f64)>,
    pub report: Value,
}

impl Run {
    pub fn of(server: &Server, roles: &[Role]) -> Run {
        let capture = tempfile::NamedTempFile::new().unwrap();
        server.cli("CONFIG RESETSTAT");
        let has_hot_keys = server.cli("HOTKEYS START METRICS 1 CPU COUNT 10").trim() == "OK";
        let (before, efforts, after) = record_losing(100, capture.path(), "", || {
            (threads::times(server), loads::run(roles, server.port, SECONDS), threads::times(server))
        });
        let grown = |time: fn(&Times) -> f64| {
            before.iter().zip(&after).map(move |(old, new)| (time(new) - time(old)) / SECONDS)
        };
        let cpu = grown(|it| it.working).sum::<f64>().min(1.0);
        let running: Vec<_> = roles.iter().map(|role| running_seconds(server, role) / SECONDS).collect();
        let report = run(RESPTAP, &format!("analyze {} --format json --sort cost", capture.path().display()));
        Run {
            cpu,
            busiest_thread: grown(|it| it.working).fold(0.0, f64::max),
            waiting: grown(|it| it.waiting).sum(),
            shares: shares(cpu, &running, &efforts),
            running,
            hot_key: has_hot_keys.then(|| hot_key(server)).flatten(),
            report: serde_json::from_str(&report).unwrap(),
        }
    }

    /// A row's estimated time.
    pub fn time_of(&self, section: &str, field: &str, name: &str) -> Option<f64> {
        let row = self.report[section].as_array()?.iter().find(|row| row[field] == name)?;
        Some(row["server_time_us"].as_f64()? / 1e6 / SECONDS)
    }
}

fn running_seconds(server: &Server, role: &Role) -> f64 {
    let stats = server.cli("INFO commandstats");
    let micros = |name: &String| {
        let line = stats.lines().find(|line| line.starts_with(&format!("cmdstat_{}:", name.to_lowercase())))?;
        line.split(',').find_map(|field| field.strip_prefix("usec="))?.parse::<f64>().ok()
    };
    role.commands().iter().map(|name| micros(name).unwrap()).sum::<f64>() / 1e6
}

/// The server does not say whose the rest of its CPU time is. A round trip counts as 25 commands, or as 40 kB.
fn shares(cpu: f64, running: &[f64], efforts: &[Effort]) -> Vec<f64> {
    let weight = |it: &Effort| it.round_trips as f64 + it.commands as f64 / 25.0 + it.bytes as f64 / 40e3;
    let rest = (cpu - running.iter().sum::<f64>()) / efforts.iter().map(weight).sum::<f64>();
    running.iter().zip(efforts).map(|(running, effort)| (running + rest * weight(effort)) / cpu).collect()
}

fn hot_key(server: &Server) -> Option<(String, f64)> {
    server.cli("HOTKEYS STOP");
    let answer: Value = serde_json::from_str(&server.cli("--json HOTKEYS GET")).unwrap();
    server.cli("HOTKEYS RESET");
    let pairs = &answer.get(0).unwrap_or(&answer)["by-cpu-time-us"];
    Some((pairs[0].as_str()?.into(), pairs[1].as_f64()? / 1e6 / SECONDS))
}
