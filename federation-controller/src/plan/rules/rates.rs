//! A site's rates, and the service units that they make of hours. The arithmetic is exact.

use std::collections::BTreeMap;
use std::fmt;
use std::iter::Sum;

use serde::{Serialize, Serializer};

use super::resource_list;
use crate::api::{
    ClusterSpec, Reason, ResourceClass, ResourceList, ResourceName, STORAGE, decimal,
};
use crate::plan::calendar::Month;
use crate::plan::finding::{Finding, quoted};

const PLACES: i32 = 12;
const ONE: i128 = 10_i128.pow(PLACES as u32);
const HIGHEST_RATE: u128 = 1_000_000_000 * ONE as u128;
/// The milliseconds of an hour, times the bytes of a GiB.
const GIB_HOUR: i128 = 3_600_000 << 30;

/// The units for one hour, as a whole number of the last decimal place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rate(i128);

/// By bare resource name, or by `RESOURCE@KIND`.
pub type RateList = BTreeMap<String, Rate>;

/// Each list holds from its month until the next.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rates(BTreeMap<Month, RateList>);

/// A number of service units.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Units {
    /// As a whole number of a rate's last decimal place, and what is left of one in parts of [`GIB_HOUR`].
    whole: i128,
    parts: i128,
}

impl Rates {
    pub fn of(spec: &ClusterSpec) -> Result<Self, Finding> {
        let read = |(month, list): (&String, &ResourceList)| {
            let first = month
                .parse()
                .ok()
                .filter(|it: &Month| it.to_string() == *month);
            let first =
                first.ok_or_else(|| format!("{} is no month such as 2027-01", quoted(month)))?;
            Ok((
                first,
                read_list(list).map_err(|cause| format!("in {month}, {cause}"))?,
            ))
        };
        let lists: Result<_, String> = spec.rates.iter().flatten().map(read).collect();
        let invalid = |cause| {
            Finding::new(
                Reason::InvalidQuota,
                format!("The rates cannot be read: {cause}."),
            )
        };
        lists.map(Self).map_err(invalid)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn at(&self, month: Month) -> Option<&RateList> {
        Some(self.0.range(..=month).next_back()?.1)
    }

    /// Whether any month has a rate of this name.
    pub fn names(&self, name: &str) -> bool {
        self.0.values().any(|list| list.contains_key(name))
    }

    /// The lists that hold in this month or later, each with the month from which it does.
    pub fn entries_since(&self, month: Month) -> impl Iterator<Item = (Month, &RateList)> {
        let present = self.0.range(..=month).next_back();
        let later = self.0.range(present.map_or(month, |(&first, _)| first)..);
        later.map(|(&first, list)| (first, list))
    }
}

fn read_list(list: &ResourceList) -> Result<RateList, String> {
    let mut rates = RateList::new();
    for (written, quantity) in &list.0 {
        let mistake = |cause| {
            format!(
                "the rate {} of {} {cause}",
                quoted(&quantity.0),
                quoted(written)
            )
        };
        let rate = match decimal(&quantity.0, PLACES) {
            Ok((rate, true)) if rate <= HIGHEST_RATE => Rate(rate as i128),
            Ok((_, true)) => return Err(mistake("is above 1e9")),
            Ok(_) => return Err(mistake("has more than 12 decimal places")),
            Err(_) => return Err(mistake("is not a number from 0 up, such as 0.25")),
        };
        if rates
            .insert(rated_name(written)?, rate)
            .is_some_and(|other| other != rate)
        {
            return Err(mistake(
                "differs from that of the same resource in another spelling",
            ));
        }
    }
    Ok(rates)
}

fn rated_name(written: &str) -> Result<String, String> {
    let split = ResourceName::of(written).kind();
    let resource = split.map_or(written, |(resource, _)| resource);
    let storage = [STORAGE, "requests.storage"]
        .contains(&resource)
        .then(|| STORAGE.into());
    let name = storage
        .or_else(|| resource_list::metered_name(resource))
        .ok_or_else(|| {
            format!(
                "{} is never metered; use cpu, memory, storage or a name such as nvidia.com/gpu",
                quoted(written)
            )
        })?;
    let has_kinds = name == STORAGE || ResourceName::of(&name).class() == ResourceClass::Device;
    match split {
        None => Ok(name),
        Some((_, kind)) if has_kinds && !kind.is_empty() => {
            Ok(ResourceName::of(&name).of_kind(kind))
        }
        Some(_) => Err(format!(
            "{} is no kind; only storage and extended resources have those, as in storage@fast",
            quoted(written)
        )),
    }
}

/// A kind's rate beats its resource's.
pub fn rate_of(list: &RateList, name: &str) -> Option<Rate> {
    let plain = || list.get(ResourceName::of(name).kind()?.0);
    list.get(name).or_else(plain).copied()
}

impl Rate {
    pub fn is_free(self) -> bool {
        self.0 == 0
    }

    /// `used` is in cores, bytes or devices, times milliseconds.
    pub fn times(self, name: &str, used: i128) -> Units {
        let used = used.saturating_mul((1 << 30) / ResourceName::of(name).unit());
        Units::new(
            (used / GIB_HOUR).saturating_mul(self.0),
            used % GIB_HOUR * self.0,
        )
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = format!("{}.{:012}", self.0 / ONE, self.0 % ONE);
        f.pad(text.trim_end_matches('0').trim_end_matches('.'))
    }
}

impl Serialize for Rate {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_f64(self.0 as f64 / ONE as f64)
    }
}

impl Units {
    fn new(whole: i128, parts: i128) -> Self {
        Self {
            whole: whole.saturating_add(parts.div_euclid(GIB_HOUR)),
            parts: parts.rem_euclid(GIB_HOUR),
        }
    }

    /// To six places, rounded down, as hours are.
    pub fn figure(self) -> f64 {
        (self.whole / (ONE / 1_000_000)) as f64 / 1e6
    }
}

impl Sum for Units {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |sum, more| {
            Self::new(sum.whole.saturating_add(more.whole), sum.parts + more.parts)
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn rates(lists: Value) -> Result<Rates, String> {
        let spec = serde_json::from_value(json!({"rates": lists})).unwrap();
        Rates::of(&spec).map_err(|finding| finding.message)
    }

    fn rate(written: Value) -> Rate {
        let rates = rates(json!({"2027-01": {"requests.cpu": written}})).unwrap();
        rates.at("2030-05".parse().unwrap()).unwrap()["cpu"]
    }

    #[test]
    fn a_rate_is_taken_as_people_type_it() {
        for (written, meant) in [
            (json!(0.25), "0.25"),
            (json!("0.25"), "0.25"),
            (json!("250m"), "0.25"),
            (json!(9e-6), "0.000009"),
            (json!("9e-6"), "0.000009"),
            (json!(60), "60"),
            (json!(0), "0"),
        ] {
            assert_eq!(rate(written).to_string(), meant);
        }
    }

    #[test]
    fn a_mistake_is_named() {
        for (lists, named) in [
            (json!({"2027-13": {}}), "\"2027-13\" is no month"),
            (json!({"2027-01-01": {}}), "\"2027-01-01\" is no month"),
            (json!({"2027-01": {"cpu": -1}}), "\"-1\" of \"cpu\""),
            (json!({"2027-01": {"cpu": "1e-13"}}), "decimal places"),
            (json!({"2027-01": {"pods": 1}}), "\"pods\" is never metered"),
            (
                json!({"2027-01": {"gpu@H100": 1}}),
                "\"gpu@H100\" is never metered",
            ),
            (
                json!({"2027-01": {"cpu@fast": 1}}),
                "\"cpu@fast\" is no kind",
            ),
            (
                json!({"2027-01": {"cpu": 1, "requests.cpu": 2}}),
                "another spelling",
            ),
        ] {
            let mistake = rates(lists).unwrap_err();
            assert!(mistake.contains(named), "{mistake}");
        }
    }

    #[test]
    fn sums_are_exact_where_floats_are_not() {
        let third = rate(json!(0.1)).times("cpu", 1_200_000);
        assert_eq!([third; 9].into_iter().sum::<Units>().figure(), 0.3);
        let pebibyte_year = (1 << 50) * 8760 * 3_600_000;
        assert_eq!(
            rate(json!(9e-6)).times(STORAGE, pebibyte_year).figure(),
            82_669.731_84
        );
    }
}
