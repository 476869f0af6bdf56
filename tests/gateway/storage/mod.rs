//! Postgres and Redis as they are run in production: over TLS, behind a pooler, and failing over.

mod failover;
mod pooler;
mod sentinel;
mod tls;

use std::fs::Permissions;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::path::{Path, PathBuf};

use crate::support::*;

/// A private file that Postgres's user can read.
fn write_for_postgres(stack: &Stack, name: &str, text: &str) -> PathBuf {
    let (path, owner) = (stack.folder().join(name), postgres_data(stack).metadata().unwrap());
    std::fs::write(&path, text).unwrap();
    std::fs::set_permissions(&path, Permissions::from_mode(0o600)).unwrap();
    chown(&path, Some(owner.uid()), Some(owner.gid())).unwrap();
    path
}

fn postgres_data(stack: &Stack) -> PathBuf {
    stack.folder().join("postgres")
}

fn shown(path: &Path) -> &str {
    path.to_str().unwrap()
}
