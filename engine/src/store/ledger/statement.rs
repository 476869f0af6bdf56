//! Runs `commit.sql`, less the parts that no row of the group needs: Postgres sets each part up anew every time.

use std::sync::LazyLock;

use sqlx::postgres::{PgArguments, PgBindIterExt};
use sqlx::query::QueryScalar;
use sqlx::{PgConnection, Postgres};

use super::row::Row;

type Statement<'a> = QueryScalar<'a, Postgres, Vec<i32>, PgArguments>;
type Needs = fn(&Row) -> bool;

/// The words after `-- only with:`, and the rows that need such a part.
const PARTS: [(&str, Needs); 5] = [
    ("new", Row::is_new),
    ("moves", |row| !row.is_new() && row.needed_until.is_none()),
    ("closes", |row| !row.is_new() && row.needed_until.is_some()),
    ("plans", |row| !row.is_new() && row.plan.is_some()),
    ("entries", |row| row.entries.is_some()),
];

/// Each bit of an index says whether that statement has one of the `PARTS`.
pub static COMMIT_STATEMENTS: LazyLock<[String; 1 << PARTS.len()]> = LazyLock::new(|| std::array::from_fn(with_parts));

fn with_parts(bits: usize) -> String {
    let has = |word| PARTS.iter().enumerate().any(|(bit, (name, _))| *name == word && bits >> bit & 1 == 1);
    let mut is_kept = true;
    let kept = include_str!("commit.sql").lines().map(str::trim).filter(|line| {
        match line.strip_prefix("-- only with: ") {
            Some(words) => is_kept = words.split(' ').any(has),
            None => is_kept |= *line == "-- always",
        }
        // The driver hashes the text for every commit, and Postgres copies it.
        is_kept && !line.starts_with("--")
    });
    Vec::from_iter(kept).join("\n")
}

/// Whether each row was applied. `rows` are in lock order.
///
/// The commit that begins a new WAL segment first fills its 16 MB with zeros, and all others wait. With
/// `skips_zeros` it does not, and each flush into that segment takes a little longer instead.
pub async fn commit(connection: &mut PgConnection, rows: &[&Row], skips_zeros: bool) -> sqlx::Result<Vec<bool>> {
    let bits = PARTS.iter().enumerate().map(|(bit, (_, needs))| usize::from(rows.iter().any(|it| needs(it))) << bit);
    let mut fenced_tenants = Vec::from_iter(rows.iter().filter(|row| row.epoch.is_some()).map(|row| row.tenant));
    fenced_tenants.dedup();
    let (first, later): (Vec<usize>, Vec<usize>) = (0..rows.len()).partition(|&at| rows[at].is_new());
    let [first_rows, later_rows] = [&first, &later].map(|places| Vec::from_iter(places.iter().map(|&at| rows[at])));

    let statement = sqlx::query_scalar(COMMIT_STATEMENTS[bits.sum::<usize>()].as_str()).bind(fenced_tenants);
    let statement = with_plans(with_calls(with_states(statement, &first_rows), &first_rows), &first_rows);
    let statement = with_states(statement, &later_rows).bind(later_rows.iter().map(|it| it.needed_until).bind_iter());
    let statement = with_plans(statement, &later_rows).bind(skips_zeros);
    // Postgres sends the row before it commits. Only the end of the whole answer says that it has.
    let positions = statement.fetch_all(connection).await?;
    let (places, mut is_applied) = ([first, later].concat(), vec![false; rows.len()]);
    positions.into_iter().flatten().for_each(|position| is_applied[places[position as usize - 1]] = true);
    Ok(is_applied)
}

pub async fn commit_all(connection: &mut PgConnection, rows: &[&Row]) -> sqlx::Result<bool> {
    Ok(rows.is_empty() || !commit(connection, rows, false).await?.contains(&false))
}

fn with_states<'a>(statement: Statement<'a>, rows: &'a [&Row]) -> Statement<'a> {
    statement
        .bind(rows.iter().map(|row| row.tenant).bind_iter())
        .bind(rows.iter().map(|row| row.id).bind_iter())
        .bind(rows.iter().map(|row| row.epoch).bind_iter())
        .bind(rows.iter().map(|row| row.revision).bind_iter())
        .bind(rows.iter().map(|row| row.status).bind_iter())
        .bind(rows.iter().map(|row| row.outcome).bind_iter())
        .bind(rows.iter().map(|row| row.queue).bind_iter())
        .bind(rows.iter().map(|row| row.due_in_ms).bind_iter())
        .bind(rows.iter().map(|row| &row.progress[..]).bind_iter())
        .bind(rows.iter().map(|row| row.entries.as_deref()).bind_iter())
        .bind(rows.iter().map(|row| row.record_id.as_deref()).bind_iter())
        .bind(rows.iter().map(|row| row.audience.as_deref()).bind_iter())
}

fn with_calls<'a>(statement: Statement<'a>, rows: &'a [&Row]) -> Statement<'a> {
    let new = || rows.iter().filter_map(|row| row.new.as_ref());
    statement
        .bind(new().map(|new| &new.tool[..]).bind_iter())
        .bind(new().map(|new| &new.subject[..]).bind_iter())
        .bind(new().map(|new| new.agent).bind_iter())
        .bind(new().map(|new| new.keeps_key).bind_iter())
        .bind(new().map(|new| new.key.as_ref().map(|key| &key.0[..])).bind_iter())
        .bind(new().map(|new| new.guard.as_ref().map(|guard| &guard.0[..])).bind_iter())
        .bind(new().map(|new| &new.call[..]).bind_iter())
}

fn with_plans<'a>(statement: Statement<'a>, rows: &'a [&Row]) -> Statement<'a> {
    statement
        .bind(rows.iter().map(|row| row.plan.as_deref()).bind_iter())
        .bind(rows.iter().map(|row| row.request_body.as_deref()).bind_iter())
}
