use std::borrow::Cow;
use std::fmt;
use std::ops::{Add, Sub};
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

const LONGEST: usize = 32;
const TOO_LARGE: &str = "is larger than Kubernetes can count";
const BINARY: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
const DECIMAL: [&str; 6] = ["k", "M", "G", "T", "P", "E"];

/// A quantity as it was written. Parse it into an [`Amount`] to compare or add it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Quantity(pub String);

impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(match Value::deserialize(deserializer)? {
            Value::String(text) => text,
            other => other.to_string(),
        }))
    }
}

impl JsonSchema for Quantity {
    fn schema_name() -> Cow<'static, str> {
        "Quantity".into()
    }

    /// People write `cpu: 0.5`, which int-or-string would refuse. So the schema has no type, and
    /// each of JSON's types meets rules of its own: none can be met by a boolean, list or map.
    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "x-kubernetes-preserve-unknown-fields": true,
            "pattern": r"^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$",
            "maxLength": LONGEST,
            "minimum": 0,
            "not": {"enum": [true, false, [], {}]},
            "maxItems": 0,
            "maxProperties": 0,
        })
    }
}

/// The exact value of a quantity, in thousandths: Kubernetes rounds a quota up to those.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Amount(i128);

impl Amount {
    /// Nothing.
    pub const ZERO: Self = Self(0);

    /// A whole number of units.
    pub fn whole(units: u64) -> Self {
        Self(i128::from(units) * 1000)
    }

    pub(crate) const fn from_thousandths(thousandths: i128) -> Self {
        Self(thousandths)
    }

    pub(crate) fn thousandths(self) -> i128 {
        self.0
    }

    /// Whether this is a whole number of units.
    pub fn is_whole(self) -> bool {
        self.0 % 1000 == 0
    }

    /// The nearest float, for metrics and bars.
    pub fn approximate(self) -> f64 {
        self.0 as f64 / 1000.0
    }

    /// The value with the largest suffix that loses nothing, as sizes are written.
    pub fn as_bytes(self) -> String {
        let exact = |base: i128, suffixes: [&str; 6]| {
            let units = (1..=6).map(|power| 1000 * base.pow(power)).zip(suffixes);
            let (unit, suffix) = units
                .take_while(|(unit, _)| self.0 != 0 && self.0 % unit == 0)
                .last()?;
            Some(format!("{}{suffix}", self.0 / unit))
        };
        let spellings = [exact(1024, BINARY), exact(1000, DECIMAL)];
        spellings
            .into_iter()
            .flatten()
            .min_by_key(String::len)
            .unwrap_or_else(|| self.to_string())
    }
}

impl FromStr for Amount {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (thousandths, _) = decimal(text, 3)?;
        let is_countable = thousandths <= i64::MAX as u128 * 1000;
        is_countable
            .then_some(Self(thousandths as i128))
            .ok_or(TOO_LARGE)
    }
}

/// A quantity as a whole number of its last decimal place, rounded up. Also says whether that is exact.
pub fn decimal(text: &str, places: i32) -> Result<(u128, bool), &'static str> {
    const MALFORMED: &str = "is not a quantity such as 4, 500m or 16Gi";
    if text.len() > LONGEST {
        return Err("is longer than 32 characters");
    }
    let text = text.strip_prefix('+').unwrap_or(text);
    let (number, suffix) = text.split_at(
        text.find(|c: char| !c.is_ascii_digit() && c != '.')
            .unwrap_or(text.len()),
    );
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits: u128 = format!("{whole}{fraction}")
        .parse()
        .map_err(|_| MALFORMED)?;
    let (twos, tens) = scale(suffix).ok_or(MALFORMED)?;
    if digits == 0 {
        return Ok((0, true));
    }
    let digits = digits.checked_mul(1 << twos).ok_or(TOO_LARGE)?;
    let shift = tens + places - fraction.len() as i32;
    match 10u128.checked_pow(shift.unsigned_abs()) {
        Some(power) if shift < 0 => Ok((digits.div_ceil(power), digits % power == 0)),
        None if shift < 0 => Ok((1, false)),
        power => Ok((
            power
                .and_then(|power| digits.checked_mul(power))
                .ok_or(TOO_LARGE)?,
            true,
        )),
    }
}

/// The powers of two and of ten that a suffix stands for.
fn scale(suffix: &str) -> Option<(u32, i32)> {
    let rank = |suffixes: [&str; 6]| {
        suffixes
            .iter()
            .position(|known| *known == suffix)
            .map(|index| index as u8 + 1)
    };
    Some(match (suffix, rank(BINARY), rank(DECIMAL)) {
        (_, Some(rank), _) => (10 * u32::from(rank), 0),
        (_, _, Some(rank)) => (0, 3 * i32::from(rank)),
        ("", ..) => (0, 0),
        ("m", ..) => (0, -3),
        ("u", ..) => (0, -6),
        ("n", ..) => (0, -9),
        _ => (
            0,
            suffix.strip_prefix(['e', 'E'])?.parse::<i8>().ok()?.into(),
        ),
    })
}

impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_whole() {
            write!(f, "{}", self.0 / 1000)
        } else {
            write!(f, "{}m", self.0)
        }
    }
}

impl Add for Amount {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }
}

impl Sub for Amount {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 - other.0)
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::StdRng};

    use super::*;

    fn amount(text: &str) -> Amount {
        text.parse().unwrap()
    }

    #[test]
    fn spellings_of_one_value_are_equal() {
        let pairs = [
            ("1000m", "1"),
            ("1.5Gi", "1536Mi"),
            ("1k", "1000"),
            ("1e3", "1k"),
            ("1E", "1e18"),
            (".5", "500m"),
            ("+2.", "2"),
            ("1n", "1m"),
            ("1e-99", "1m"),
            ("0e99", "0"),
        ];
        for (left, right) in pairs {
            assert_eq!(amount(left), amount(right), "{left} and {right}");
        }
    }

    #[test]
    fn sums_are_exact_where_floats_are_not() {
        assert_eq!(amount("0.1") + amount("0.2"), amount("0.3"));
        assert_eq!(
            (amount("4Ei") + amount("1")).as_bytes(),
            "4611686018427387905"
        );
    }

    #[test]
    fn malformed_negative_and_huge_values_are_refused() {
        for text in [
            "",
            ".",
            "16GB",
            "-1",
            "1 Gi",
            "1.2.3",
            "1K",
            "Gi",
            "1e",
            "9Ei",
            "1e99",
            "１",
            &"1".repeat(33),
        ] {
            assert!(text.parse::<Amount>().is_err(), "{text}");
        }
    }

    #[test]
    fn what_is_printed_parses_back() {
        let mut rng = StdRng::seed_from_u64(1);
        for _ in 0..5000 {
            let unit = [1, 1000, 1_024_000, 1_000_000_000, 1000 << 30][rng.random_range(0..5)];
            let value = Amount(rng.random_range(0..100_000) * unit);
            assert_eq!(amount(&value.to_string()), value);
            assert_eq!(amount(&value.as_bytes()), value);
        }
    }
}
