//! `/v1/admin`

pub mod access;
pub mod records;
pub mod rules;
pub mod tools;

use writgate_engine::access::MayAdminister;

type Admin = crate::extract::Auth<MayAdminister>;
