//! Tests of the whole program. Those that need a server start a real one, in a network namespace of their own.

#[path = "../lab/mod.rs"]
mod lab;
mod run;
mod secrets;

mod bad_input;
mod bounds;
mod command_table;
mod cuts;
mod deployments;
mod details;
mod diff;
#[cfg(feature = "live")]
mod exporter;
mod findings;
mod framings;
mod key_logs;
mod layers;
#[cfg(feature = "live")]
mod live;
mod loss;
mod manual;
mod merging;
mod neighbours;
mod outputs;
mod page;
mod parquet;
mod predictions;
mod privacy;
#[cfg(all(feature = "live", target_arch = "x86_64"))]
mod probes;
mod protocol;
mod reading;
mod redaction;
mod roles;
mod server_costs;
mod server_time;
#[cfg(feature = "live")]
mod staying_up;
mod summaries;
mod view;
