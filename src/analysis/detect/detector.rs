//! What a detector is.

use super::incident::Incidents;
use super::window::Window;
use crate::analysis::stats::{Chunk, Names};

pub trait Detector {
    /// Sees a few events, all of the open window or late for an earlier one.
    fn observe(&mut self, counted: &Chunk, window: &Window);
    fn close(&mut self, window: &Window, names: Names, found: &mut Incidents);
}
