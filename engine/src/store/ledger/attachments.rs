//! The bytes of attachments. They are written with the revision that first names them, and purged with its operation.

use std::time::Duration;

use bytes::Bytes;
use futures_util::TryStreamExt;
use sqlx::{PgConnection, Row as _};
use writgate_domain::id::OperationId;
use writgate_domain::mail::{File, Upload};

use super::Change;
use crate::Result;
use crate::store::Store;

/// Every tenant's next commit must flush all that was logged before it, so a file goes in a little at a time.
const PART_BYTES: usize = 256 << 10;
const PAUSE_BETWEEN_PARTS: Duration = Duration::from_millis(1);

#[derive(Default)]
pub enum NewFiles {
    #[default]
    None,
    Uploaded(Vec<Upload>),
    /// A resubmission has those of the operation that failed.
    SameAs(OperationId),
}

impl Store {
    pub(super) async fn add_files(&self, connection: &mut PgConnection, change: &Change) -> Result<()> {
        let query = |sql: &'static str| sqlx::query(sql).bind(self.tenant.0).bind(change.operation.id.0);
        match &change.files {
            NewFiles::None => {}
            NewFiles::Uploaded(uploads) => {
                let sql = "INSERT INTO attachment VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING";
                for Upload { file, content } in uploads {
                    for (position, part) in (0..).zip(content.chunks(PART_BYTES)) {
                        if position > 0 {
                            tokio::time::sleep(PAUSE_BETWEEN_PARTS).await;
                        }
                        query(sql)
                            .bind(&file.sha256)
                            .bind::<i32>(position)
                            .bind(part)
                            .execute(&mut *connection)
                            .await?;
                    }
                }
            }
            NewFiles::SameAs(earlier) => {
                let sql = "INSERT INTO attachment SELECT $1, $2, sha256, position, content FROM attachment
                           WHERE tenant_id = $1 AND operation_id = $3 ON CONFLICT DO NOTHING";
                query(sql).bind(earlier.0).execute(connection).await?;
            }
        }
        Ok(())
    }

    pub async fn file_content(&self, operation: OperationId, file: &File) -> Result<Bytes> {
        let sql =
            "SELECT content FROM attachment WHERE (tenant_id, operation_id, sha256) = ($1, $2, $3) ORDER BY position";
        let mut parts =
            sqlx::query(sql).bind(self.tenant.0).bind(operation.0).bind(&file.sha256).fetch(&self.database.pool);
        let mut content = Vec::with_capacity(file.bytes);
        while let Some(part) = parts.try_next().await? {
            content.extend_from_slice(part.try_get(0)?);
        }
        Ok(content.into())
    }
}
