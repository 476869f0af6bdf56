//! The overview, with its charts drawn as SVG on the server.

use askama::Template;
use writgate_engine::admin::{Overview, Step};

use crate::frame::Frame;
use crate::page::Answer;
use crate::session::Member;
use crate::show::{Count, Text};

/// The upstreams that are shown, the least healthy first.
const MAX_UPSTREAMS: usize = 20;

/// A name, a tone, and where its count is.
type Series = (&'static str, &'static str, fn(&Step) -> i64);

const OUTCOMES: [Series; 4] = [
    ("Saved", "good", |step| step.saved),
    ("Saved, not verified", "doubt", |step| step.saved_unverified),
    ("Failed", "bad", |step| step.failed),
    ("Never sent", "quiet", |step| step.stopped),
];
const DUPLICATES: [Series; 2] = [
    ("Retries answered from the ledger", "waiting", |step| step.retries_replayed),
    ("Repeats refused", "doubt", |step| step.duplicates_refused),
];

#[derive(Template)]
#[template(path = "overview.html")]
struct OverviewPage {
    frame: Frame,
    outcomes: Chart,
    duplicates: Chart,
    overview: Overview,
}

/// Stacked columns, one unit wide and up to 100 high.
struct Chart {
    blocks: Vec<Block>,
    legend: Vec<(&'static str, &'static str, Count)>,
    total: i64,
    peak: Count,
}

struct Block {
    column: usize,
    top: f64,
    height: f64,
    tone: &'static str,
    words: String,
}

impl Chart {
    fn of(steps: &[Step], series: &[Series]) -> Self {
        let stacked = |step| series.iter().map(|(.., count)| count(step)).sum::<i64>();
        let peak = steps.iter().map(stacked).max().unwrap_or(0);
        let mut blocks = Vec::new();
        for (column, step) in steps.iter().enumerate() {
            let mut top = 100.0;
            for (name, tone, count) in series.iter().filter(|(.., count)| count(step) > 0) {
                // One failure among thousands must still be seen.
                let height = (count(step) as f64 / peak as f64 * 96.0).max(1.0);
                top -= height;
                blocks.push(Block {
                    column,
                    top,
                    height,
                    tone,
                    words: format!("{name}: {}, from {}", Count(count(step)), minute(step)),
                });
            }
        }
        let legend =
            series.iter().map(|(name, tone, count)| (*name, *tone, Count(steps.iter().map(count).sum()))).collect();
        Self { blocks, legend, total: steps.iter().map(stacked).sum(), peak: Count(peak) }
    }
}

fn minute(step: &Step) -> String {
    format!("{:.16} UTC", step.from.0.to_string().replace('T', " "))
}

impl OverviewPage {
    fn begins(&self) -> String {
        self.overview.steps.first().map(minute).unwrap_or_default()
    }

    fn approvals(&self) -> i64 {
        self.overview.time_to_approval.iter().map(|(_, count)| count).sum()
    }

    fn doubts(&self) -> i64 {
        self.overview.doubt_settled_automatically + self.overview.doubt_settled_by_a_person
    }

    fn span(&self, label: &str) -> &'static str {
        match label {
            "1m" => "Under a minute",
            "10m" => "1 to 10 minutes",
            "1h" => "10 to 60 minutes",
            "8h" => "1 to 8 hours",
            _ => "Longer",
        }
    }

    /// Rounded down, so that 100% means all.
    fn percent(&self, part: &i64, whole: i64) -> f64 {
        (1000 * part / whole.max(1)) as f64 / 10.0
    }
}

pub async fn show(member: Member) -> Answer {
    let mut overview =
        member.engine.overview(&member.access, member.query.optional("period")?.unwrap_or_default()).await?;
    overview.upstreams.truncate(MAX_UPSTREAMS);
    let [outcomes, duplicates] = [&OUTCOMES[..], &DUPLICATES].map(|series| Chart::of(&overview.steps, series));
    let page = OverviewPage { frame: Frame::of(&member, "/overview").await?, outcomes, duplicates, overview };
    page.frame.render(&page)
}
