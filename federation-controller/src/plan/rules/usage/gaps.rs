use crate::api::Gap;

/// Beyond this the two oldest become one, which hides neither.
const MOST_GAPS: usize = 100;

/// Adds a gap to a list that is in order, and in which none overlap.
pub fn note_gap(gaps: &mut Vec<Gap>, mut gap: Gap) {
    let (from, to) = (gap.from.0, gap.to.0);
    for other in gaps.extract_if(.., |other| other.from.0 <= to && from <= other.to.0) {
        (gap.from.0, gap.to.0) = (gap.from.0.min(other.from.0), gap.to.0.max(other.to.0));
    }
    gaps.insert(gaps.partition_point(|other| other.from < gap.from), gap);
    if gaps.len() > MOST_GAPS {
        let oldest = gaps.remove(0);
        gaps[0].from = oldest.from;
    }
}
