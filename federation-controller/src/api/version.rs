use std::cmp::Ordering;

use semver::Version;

/// The release of this crate, which the CRDs also carry.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Whether another release is earlier or later than this one. A packager's suffix such as `+deb1` makes no difference.
pub fn against_ours(release: &str) -> Option<Ordering> {
    Some(
        Version::parse(release)
            .ok()?
            .cmp_precedence(&Version::parse(VERSION).ok()?),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_build_suffix_is_the_same_release() {
        let releases = ["0.6.0", &format!("{VERSION}+deb1"), "10.0.0", "latest"];
        let expected = [
            Some(Ordering::Less),
            Some(Ordering::Equal),
            Some(Ordering::Greater),
            None,
        ];
        assert_eq!(releases.map(against_ours), expected);
    }
}
