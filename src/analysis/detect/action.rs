//! What a remedy can advise. `docs/advice.md` explains each word.

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Action {
    BackOff,
    Batch,
    Block,
    Cache,
    CallLess,
    CheckHost,
    FixClient,
    Isolate,
    Jitter,
    MoveSlots,
    Pace,
    Page,
    Pipeline,
    Pool,
    Reconfigure,
    Replicas,
    Retag,
    Rewrite,
    Shrink,
    SingleFlight,
    Stripe,
    Throttle,
    Unlink,
}
