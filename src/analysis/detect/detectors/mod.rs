//! One file, or one folder, for each kind of finding. `docs/findings.md` lists their thresholds for users.

mod big_value;
mod churn;
mod costly_command;
mod empty_polling;
mod errors;
mod expiry;
mod fan_out;
mod flush;
mod hot_read_key;
mod hot_slot;
mod hot_tag;
mod hot_write_key;
mod imbalance;
mod lock_contention;
mod miss_rise;
mod read_burst;
mod redirects;
mod retry_storm;
mod round_trips;
mod saturation;
mod server_down;
mod slow_reader;
mod stall;
mod stampede;
mod uneven_shards;
mod write_burst;

use super::detector::Detector;

/// Of equally severe findings, those of an earlier kind come first.
pub fn all() -> Vec<Box<dyn Detector>> {
    vec![
        Box::new(server_down::ServersDown),
        Box::new(flush::Flushes),
        Box::<stall::Stalls>::default(),
        Box::new(errors::Errors),
        Box::new(slow_reader::SlowReaders),
        Box::new(costly_command::CostlyCommands),
        Box::new(saturation::Saturation),
        Box::<retry_storm::RetryStorms>::default(),
        Box::new(miss_rise::MissRises),
        Box::new(lock_contention::LockContention),
        Box::new(empty_polling::EmptyPolling),
        Box::new(fan_out::FanOut),
        Box::new(hot_read_key::HotReadKeys),
        Box::new(hot_write_key::HotWriteKeys),
        Box::new(big_value::BigValues),
        Box::<stampede::Stampedes>::default(),
        Box::new(hot_tag::HotTags),
        Box::new(hot_slot::HotSlots),
        Box::new(imbalance::Imbalance),
        Box::new(uneven_shards::UnevenShards),
        Box::new(redirects::Redirects),
        Box::new(churn::Churn),
        Box::<expiry::Expiries>::default(),
        Box::<write_burst::WriteBursts>::default(),
        Box::<read_burst::ReadBursts>::default(),
        Box::<round_trips::RoundTrips>::default(),
    ]
}
