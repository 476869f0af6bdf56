//! The tables as sea-orm sees them. The migrations say what each is for.

macro_rules! entity {
    ($module:ident $table:literal key($($key:ident: $key_type:ty),+) $($field:ident: $field_type:ident $(<$inner:ident>)?),*) => {
        pub mod $module {
            use sea_orm::entity::prelude::*;

            #[allow(dead_code, reason = "not every table has bytes that may be null")]
            type Bytes = Vec<u8>;

            #[derive(Clone, Debug, DeriveEntityModel)]
            #[sea_orm(table_name = $table)]
            pub struct Model {
                $(#[sea_orm(primary_key, auto_increment = false)] pub $key: $key_type,)+
                $(pub $field: $field_type $(<$inner>)?,)*
            }

            #[derive(Clone, Copy, Debug, EnumIter, DeriveRelation)]
            pub enum Relation {}

            impl ActiveModelBehavior for ActiveModel {}
        }
    };
}

entity!(organisation "organisation" key(id: Uuid) slug: String, epoch: i64, pause: String, policies: String, policies_version: i64, created_at: DateTimeUtc,
    state: String, limits: String, preferences: String);
entity!(member "member" key(tenant_id: Uuid, id: Uuid)
    email: String, role: String, groups: String, password_hash: String, created_at: DateTimeUtc,
    sso_identity: Option<Bytes>, signed_in_at: Option<DateTimeUtc>, invited_by: String);
entity!(session "session" key(tenant_id: Uuid, id: Uuid) member_id: Uuid, expires_at: DateTimeUtc);
entity!(api_key "api_key" key(tenant_id: Uuid, id: Uuid)
    name: String, role: String, tools: String, hash: Vec<u8>, created_at: DateTimeUtc, revoked_at: Option<DateTimeUtc>,
    expires_at: Option<DateTimeUtc>, used_at: Option<DateTimeUtc>, former_hash: Option<Bytes>,
    former_expires_at: Option<DateTimeUtc>);
entity!(secret "secret" key(tenant_id: Uuid, name: String) version: i64, sealed: Vec<u8>, changed_at: DateTimeUtc);
entity!(upstream "upstream" key(tenant_id: Uuid, name: String) definition: String);
entity!(tool "tool" key(tenant_id: Uuid, id: String) version: i32, is_removed: bool);
entity!(tool_version "tool_version" key(tenant_id: Uuid, tool: String, version: i32)
    definition: String, identity: Vec<u8>, created_by: String, created_at: DateTimeUtc);
entity!(source "source" key(tenant_id: Uuid, name: String) text: Vec<u8>);
entity!(operator_session "operator_session" key(hash: Vec<u8>) expires_at: DateTimeUtc);
entity!(audit "audit" key(tenant_id: Uuid, id: Uuid) actor: String, action: String, target: String, detail: String);
entity!(outbox "outbox" key(tenant_id: Uuid, id: Uuid)
    mark: Vec<u8>, destination: String, topic: String, operation_id: Option<Uuid>, letter: Vec<u8>, state: String,
    attempts: i32, due_at: Option<DateTimeUtc>, tried_at: Option<DateTimeUtc>, answer: String);
entity!(event "event" key(tenant_id: Uuid, operation_id: Uuid, revision: i32) entries: Vec<u8>);
entity!(ledger "ledger" key(tenant_id: Uuid, id: Uuid)
    stands_for: Option<Uuid>, tool: String, subject: String, key_hash: Option<Bytes>, guard_hash: Option<Bytes>, call: Vec<u8>, plan: Vec<u8>,
    request_body: Option<Bytes>,
    status: Option<String>, outcome: Option<String>, revision: Option<i32>, progress: Option<Bytes>);
