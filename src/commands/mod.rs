//! One module for each subcommand.

pub mod access;
pub mod call;
pub mod demo;
pub mod dev;
pub mod doctor;
pub mod drill;
pub mod import;
pub mod login;
pub mod mcp;
pub mod migrate;
pub mod op;
pub mod org;
pub mod recover;
pub mod rekey;
pub mod serve;
pub mod tools;
pub mod worker;
