//! A server's threads: where they run, and how long they work.

use crate::lab::run;
use crate::lab::server::Server;
use std::fs;

/// Seconds since it started.
#[derive(Clone, Copy)]
pub struct Times {
    pub working: f64,
    /// For a core.
    pub waiting: f64,
}

/// The ids of its I/O threads, in their order.
fn io_threads(server: &Server) -> Vec<u32> {
    let tasks = fs::read_dir(format!("/proc/{}/task", server.process.id())).unwrap().map(|task| task.unwrap().path());
    let tasks = tasks.filter(|task| fs::read_to_string(task.join("comm")).unwrap().starts_with("io_thd"));
    let mut ids: Vec<_> = tasks.map(|task| task.file_name().unwrap().to_str().unwrap().parse().unwrap()).collect();
    ids.sort_unstable();
    ids
}

/// The main thread gets a core to itself, as in production. I/O threads get the others, and the clients what they leave.
pub fn place(server: &Server) {
    let others = format!("1-{}", std::thread::available_parallelism().unwrap().get() - 1);
    let io_threads = io_threads(server);
    run("taskset", &format!("-p -c 0 {}", server.process.id()));
    io_threads.iter().for_each(|thread| drop(run("taskset", &format!("-p -c {others} {thread}"))));
    match io_threads.is_empty() {
        true => run("taskset", &format!("-a -p -c {others} {}", std::process::id())),
        false => run("chrt", &format!("-a --idle -p 0 {}", std::process::id())),
    };
}

/// Of the main thread, and then of each I/O thread.
pub fn times(server: &Server) -> Vec<Times> {
    let process = server.process.id();
    let io_threads = io_threads(server);
    // Valkey's threads spin while they wait for each other, so it says itself how long they worked.
    let info = server.cli("INFO cpu");
    let active = info.lines().filter(|line| line.starts_with("used_active_time") && !io_threads.is_empty());
    let mut active = active.map(|line| line.split_once(':').unwrap().1.parse().unwrap());
    let times = |thread: &u32| {
        let text = fs::read_to_string(format!("/proc/{process}/task/{thread}/schedstat")).unwrap();
        let seconds: Vec<_> = text.split_whitespace().map(|nanos| nanos.parse::<f64>().unwrap() / 1e9).collect();
        Times { working: active.next().unwrap_or(seconds[0]), waiting: seconds[1] }
    };
    [process].iter().chain(&io_threads).map(times).collect()
}
