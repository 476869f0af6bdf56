//! What an operator sees: metrics, the log, traces and `writgate doctor`.

mod doctor;
mod log;
mod metrics;
mod traces;
