//! No text makes a reader of ours panic, and what one takes keeps its meaning.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::check::documents::objects;
use super::check::manifest::as_patch;
use super::reclaim::request::{parse_notice, spell};
use super::usage::period::{parse_day, parse_month};
use crate::api::{Amount, Term};
use crate::lending::ParsedWindow;
use crate::lending::term::ParsedTerm;
use crate::plan::rules::allow::{covers_image, full_image_name};
use crate::plan::zone::Zone;

/// Up to `most` of the words in `usual`, with any characters at all among them.
fn text(usual: &'static str, most: usize) -> impl Strategy<Value = String> {
    let words = Vec::from_iter(usual.split('¦').map(String::from));
    let word = prop_oneof![12 => select(words), 1 => any::<char>().prop_map(String::from)];
    prop::collection::vec(word, 0..=most).prop_map(|words| words.concat())
}

fn date() -> impl Strategy<Value = String> {
    let year = select(&["0000", "1969", "2028", "9999", "-009999", "+010000", "27"]);
    let day = select(&[
        "-01", "-12", "-01-01", "-02-29", "-12-30", "-12-31", "-13-01", "-1-1",
    ]);
    let rest = text(
        "T00:00:00Z¦T23:59:59Z¦T23:59:60¦T12:00¦.999999999999¦Z¦+14:00¦-25:59¦[UTC]¦ ",
        3,
    );
    (year, day, rest).prop_map(|(year, day, rest)| format!("{year}{day}{rest}"))
}

const MANIFEST: &str = "apiVersion: slateci.io/v1alpha2\nkind: Cluster\nmetadata:\n  name: a\nspec:\n  groupDefaults: &a {quota: {cpu: 1}}\n  groups: {g: *a}\n";
const YAML: &str = "\n¦\n---\n¦\n...\n¦  ¦\t¦- ¦: ¦? ¦,¦{¦}¦[¦]¦\"¦'¦|¦>¦#¦&a ¦*a¦<<: ¦!!binary ¦!!int ¦%YAML 1.1¦\u{feff}¦\\u¦null¦010¦0x¦.inf¦1e999¦\
                    99999999999999999999¦items: ¦kind: ¦metadata: ¦annotations: ";

/// A manifest with some pieces of YAML put in anywhere, in the place of a few of its bytes.
fn manifest() -> impl Strategy<Value = Vec<u8>> {
    let edit = (0..MANIFEST.len(), 0..8usize, text(YAML, 4));
    prop::collection::vec(edit, 0..4).prop_map(|edits| {
        let mut bytes = MANIFEST.as_bytes().to_vec();
        for (place, length, new) in edits {
            let [from, to] = [place, place + length].map(|at| at.min(bytes.len()));
            bytes.splice(from..to, new.bytes());
        }
        bytes
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 4000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_manifest_is_refused_or_means_the_same_as_json(bytes in manifest(), last in manifest()) {
        let applied = objects(&last).unwrap_or_default().pop().map_or(Value::Null, Value::Object);
        for object in objects(&bytes).unwrap_or_default() {
            prop_assert!(object["apiVersion"].is_string() && object["kind"].is_string());
            prop_assert_eq!(objects(json!(object).to_string().as_bytes()).unwrap(), [object.clone()]);
            prop_assert_eq!(&as_patch(object.clone(), &applied)["kind"], &object["kind"]);
        }
    }

    #[test]
    fn a_quantity_is_refused_or_can_be_written_and_read_again(text in text("0¦1¦9¦999999999¦.¦+¦-¦e¦E¦127¦m¦u¦n¦k¦Ki¦Gi¦Ei", 6)) {
        if let Ok(amount) = text.parse::<Amount>() {
            prop_assert_eq!(amount.to_string().parse(), Ok(amount));
            prop_assert_eq!(amount.as_bytes().parse(), Ok(amount));
        }
    }

    #[test]
    fn a_duration_is_refused_or_can_be_written_and_read_again(text in text("0¦1¦59¦720¦9999999999999999999¦.¦-¦h¦m¦s¦ms¦d¦PT¦ ¦:", 6)) {
        if let Ok(notice) = parse_notice(&text) {
            prop_assert_eq!(parse_notice(&spell(notice)).ok(), Some(notice));
        }
    }

    #[test]
    fn a_date_is_named_as_a_mistake_or_can_be_shown(text in date()) {
        let term: Term = serde_json::from_value(json!({"from": text, "until": text, "countFrom": text})).unwrap();
        for zone in ["UTC", "Pacific/Kiritimati", "America/Havana"].map(|name| Zone::named(name).unwrap()) {
            let parsed = ParsedTerm::of(&term, &zone);
            prop_assert_eq!(parsed.mistakes.is_empty(), zone.start(&text).and(zone.end(&text)).is_some());
            prop_assert_eq!(parsed.dates.spelt(&zone).is_empty(), parsed.dates == Default::default());
        }
        prop_assert!(parse_day(&text).is_err() || parse_month(&text).is_err());
    }

    #[test]
    fn a_window_is_named_as_a_mistake_or_has_a_moment_in_it(
        dates in prop::array::uniform2(prop::option::of(date())),
        times in prop::array::uniform2(prop::option::of(text("0¦8:¦24:¦23:¦00¦59¦60¦:¦-¦é", 3))),
        day in prop::option::of(text("mon¦Sun¦day¦-¦fri¦İ", 3)),
    ) {
        let written = json!({"from": dates[0], "until": dates[1], "start": times[0], "end": times[1], "days": day.map(|day| [day])});
        let zone = Zone::named("Australia/Lord_Howe").unwrap();
        if let Ok(window) = ParsedWindow::of(&serde_json::from_value(written).unwrap(), &zone) {
            let start = window.times.span().unwrap().start();
            prop_assert!(window.contains(start) || window.times.next_change(start).is_some_and(|it| window.contains(it)));
        }
    }

    #[test]
    fn an_image_has_one_full_name_under_its_own_registry(text in text("docker.io¦index.docker.io¦localhost¦Example.org¦library¦nginx¦/¦/¦:¦443¦@¦..¦İ", 7)) {
        let name = full_image_name(&text);
        let (registry, _) = name.split_once('/').unwrap();
        prop_assert_eq!(covers_image(registry, &text), !name.contains("/.."));
    }
}

#[test]
fn aliases_that_would_grow_past_the_limit_are_refused() {
    let mut text = format!("a0: &a0 {}\n", "x".repeat(1000));
    for level in 1..10 {
        text += &format!(
            "a{level}: &a{level} [{}]\n",
            format!("*a{},", level - 1).repeat(10)
        );
    }
    assert!(objects((MANIFEST.to_owned() + &text).as_bytes()).is_err());
    assert!(objects("[".repeat(100_000).as_bytes()).is_err());
}
