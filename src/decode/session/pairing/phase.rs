//! What is known of which request the next reply answers.

use super::queue::Arrival;
use super::search::Search;

pub enum Phase {
    /// It answers the oldest request.
    Paired,
    /// The oldest request is a subscription command that has had some of its confirmations.
    Confirming(Box<Confirmations>),
    /// That is unknown, and replies are collected until they tell.
    Searching(Box<Search>),
}

pub struct Confirmations {
    pub count: u64,
    pub bytes: u64,
    /// Of the first.
    pub arrival: Arrival,
    /// The subscriptions that the latest has left.
    pub total: u64,
}

impl Phase {
    #[inline(always)]
    pub fn search(&self) -> Option<&Search> {
        if let Phase::Searching(search) = self { Some(search) } else { None }
    }

    pub fn search_mut(&mut self) -> Option<&mut Search> {
        if let Phase::Searching(search) = self { Some(search) } else { None }
    }
}
