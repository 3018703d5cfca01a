//! Prometheus metrics.

mod exporter;
mod families;

pub(crate) use exporter::Metrics;
