//! Times in which use may have gone unrecorded.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::second::Second;
use crate::api::Gap;

/// In a record.
pub const MOST_GAPS: usize = 100;

impl Gap {
    /// At least a second long.
    pub(crate) fn between(from: Second, to: Second) -> Self {
        Self {
            from: Time(from.time()),
            to: Time(to.max(from + 1).time()),
        }
    }
}

/// Adds a gap to a list that is in order, and in which none overlap. Beyond `most` the two oldest become one, which hides neither.
pub fn note_gap(gaps: &mut Vec<Gap>, mut gap: Gap, most: usize) {
    let from = gap.from.0;
    let to = gap.to.0;
    for other in gaps.extract_if(.., |other| other.from.0 <= to && from <= other.to.0) {
        gap.from.0 = gap.from.0.min(other.from.0);
        gap.to.0 = gap.to.0.max(other.to.0);
    }
    gaps.insert(gaps.partition_point(|other| other.from < gap.from), gap);
    if gaps.len() > most {
        let oldest = gaps.remove(0);
        gaps[0].from = oldest.from;
    }
}
