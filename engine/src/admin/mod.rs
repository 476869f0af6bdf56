//! Running an organisation. Each change is one transaction, with its rows of the audit trail.

mod audit;
mod diff;
mod keys;
mod members;
mod notifications;
mod overview;
mod policies;
mod secrets;
mod settings;
mod tools;
mod upstreams;
mod versions;

pub(crate) use self::audit::entries as audit_entries;
pub use self::audit::{AuditEntry, AuditFilter, AuditFormat, Download};
pub(crate) use self::keys::describe as describe_key;
pub use self::keys::{CreatedKey, KeyInfo, NewKey, Rotation};
pub use self::members::{Group, MemberChange, NewMember};
pub use self::notifications::{Delivery, file_digest};
pub use self::overview::{Overview, Period, Step, UpstreamHealth};
pub use self::policies::{PolicyChange, PolicyEffect};
pub use self::secrets::SecretInfo;
pub use self::settings::OrganisationSettings;
pub use self::tools::{Applied, AppliedFile, AppliedTool, Apply, ToolInfo};
pub use self::upstreams::UpstreamInfo;
pub use self::versions::ToolVersion;
use crate::access::{Access, MayAdminister};
use crate::change::Affects;

type Admin = Access<MayAdminister>;
