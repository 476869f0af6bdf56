//! The four lists of operations, as pages and the navigation name them.

use writgate_domain::operation::{Operation, Queue};

#[derive(Clone, Copy, PartialEq)]
pub enum List {
    Approvals,
    Unknown,
    Escalations,
    Operations,
}

impl List {
    pub const ALL: [Self; 4] = [Self::Approvals, Self::Unknown, Self::Escalations, Self::Operations];

    pub fn path(self) -> &'static str {
        match self {
            Self::Approvals => "/approvals",
            Self::Unknown => "/unknown",
            Self::Escalations => "/escalations",
            Self::Operations => "/operations",
        }
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Approvals => "Approvals",
            Self::Unknown => "Unknown outcomes",
            Self::Escalations => "Escalations",
            Self::Operations => "Operations",
        }
    }

    pub fn queue(self) -> Option<Queue> {
        match self {
            Self::Approvals => Some(Queue::Review),
            Self::Unknown => Some(Queue::Doubt),
            Self::Escalations => Some(Queue::Escalation),
            Self::Operations => None,
        }
    }

    pub fn of(operation: &Operation) -> Self {
        Self::ALL.into_iter().find(|list| list.queue() == operation.queue()).unwrap_or(Self::Operations)
    }
}
