//! The rules of Writgate, with no I/O, clock or randomness of their own.
//!
//! A tool file is read as a [`document`] and [`compile`]d into [`tool`]s. A [`call`] to one is
//! [`prepare`]d into a request and becomes an [`operation`], whose state machine is moved by the
//! [`evidence`] that the upstream gives. The caller sees it as an [`envelope`], or a [`refusal`].

mod action;
mod as_text;
pub mod call;
pub mod compile;
pub mod config;
pub mod document;
pub mod egress;
pub mod envelope;
pub mod evidence;
pub mod fingerprint;
pub mod id;
pub mod json;
pub mod mail;
pub mod mcp;
pub mod notification;
pub mod operation;
pub mod policy;
pub mod prepare;
pub mod preview;
pub mod privacy;
pub mod refusal;
mod schemas;
pub mod text;
pub mod time;
pub mod tool;
pub mod value;
pub mod what_if;

/// A source of random bits, handed in by the caller.
pub type Random<'a> = &'a dyn Fn() -> u128;

#[cfg(test)]
mod tests;
