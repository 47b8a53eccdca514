//! Divides an amount evenly among groups that each have a least and a most.

use crate::api::{Amount, ResourceClass, ResourceName};

pub struct Range {
    pub least: Amount,
    pub most: Amount,
}

/// Brings the largest shares down to the highest common level that fits. What is left over goes to the first.
pub fn level(resource: &str, ranges: &[Range], limit: Amount) -> Vec<Amount> {
    let grain = grain(resource);
    let limit = limit.thousandths();
    let at = |grains: i128| {
        ranges.iter().map(move |range| {
            (grains * grain).clamp(range.least.thousandths(), range.most.thousandths())
        })
    };
    let mut fits = 0;
    let mut too_high = limit / grain + 1;
    while too_high - fits > 1 {
        let middle = fits.midpoint(too_high);
        if at(middle).sum::<i128>() <= limit {
            fits = middle;
        } else {
            too_high = middle;
        }
    }
    let mut left = (limit - at(fits).sum::<i128>()).max(0);
    let top_up = |(kept, next): (i128, i128)| {
        let more = left.min(next - kept);
        left -= more;
        Amount::from_thousandths(kept + more)
    };
    at(fits).zip(at(fits + 1)).map(top_up).collect()
}

/// The finest difference between two shares, in thousandths.
fn grain(resource: &str) -> i128 {
    match ResourceName::of(resource) {
        name if name.class() == ResourceClass::Cpu => 1,
        name if name.is_bytes() => 1000 << 20,
        _ => 1000,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shares_differ_by_a_millicore_a_mebibyte_or_one_whole_thing() {
        let thirds = |resource, whole: &str| {
            let most = whole.parse().unwrap();
            let ranges = [Amount::ZERO; 3].map(|least| Range { least, most });
            level(resource, &ranges, most)
        };
        let amounts = |texts: [&str; 3]| texts.map(|text| text.parse::<Amount>().unwrap());
        assert_eq!(
            thirds("requests.cpu", "1"),
            amounts(["334m", "333m", "333m"])
        );
        assert_eq!(
            thirds("requests.memory", "1Gi"),
            amounts(["342Mi", "341Mi", "341Mi"])
        );
        assert_eq!(thirds("count/jobs.batch", "5"), amounts(["2", "2", "1"]));
    }
}
