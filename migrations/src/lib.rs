//! The database's schema. A released migration is never edited: a change is a new one.
//! It must leave the previous release working, since that goes on running during an upgrade.

use sea_orm_migration::prelude::*;
use sea_orm_migration::sea_orm::{DatabaseConnection, IsolationLevel, TransactionTrait};

const MIGRATIONS: &[Sql] = &[
    Sql { name: "m0001_organisations", statements: include_str!("m0001_organisations.sql") },
    Sql { name: "m0002_ledger", statements: include_str!("m0002_ledger.sql") },
    Sql { name: "m0003_control", statements: include_str!("m0003_control.sql") },
    Sql { name: "m0004_mail", statements: include_str!("m0004_mail.sql") },
    Sql { name: "m0005_commits", statements: include_str!("m0005_commits.sql") },
];

pub fn names() -> Vec<&'static str> {
    MIGRATIONS.iter().map(|migration| migration.name).collect()
}

/// Applies what is missing, all or nothing. Replicas that start together take turns.
pub async fn apply(database: &DatabaseConnection) -> Result<(), DbErr> {
    let transaction = database.begin_with_config(Some(IsolationLevel::ReadCommitted), None).await?;
    // The two-number form, whose keys are apart from those of the organisations' epochs.
    transaction.execute_unprepared("SELECT pg_advisory_xact_lock(hashtext('writgate migrations'), 0)").await?;
    Migrator::up(&transaction, None).await?;
    transaction.commit().await
}

struct Migrator;

impl MigratorTrait for Migrator {
    fn migrations() -> Vec<Box<dyn MigrationTrait>> {
        MIGRATIONS.iter().map(|migration| Box::new(*migration) as _).collect()
    }
}

#[derive(Clone, Copy)]
struct Sql {
    name: &'static str,
    statements: &'static str,
}

impl MigrationName for Sql {
    fn name(&self) -> &str {
        self.name
    }
}

#[async_trait::async_trait]
impl MigrationTrait for Sql {
    async fn up(&self, manager: &SchemaManager) -> Result<(), DbErr> {
        manager.get_connection().execute_unprepared(self.statements).await.map(drop)
    }
}
