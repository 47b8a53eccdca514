//! The lines of a story that begin with `expect`.

use std::fmt::Debug;

use anyhow::{Context, Result, bail, ensure};

use super::line::{self, Line};
use super::units::{GPU, LENT, Limits, NAMES, WORDS, count, hour_of, limits};
use super::world::World;
use crate::lending::Booking;

pub fn expect(world: &World, line: &mut Line<'_>) -> Result<()> {
    let subject = line.word().context("nothing is expected")?;
    let group = line.group()?;
    let store = &world.store;
    let namespace = store.objects.namespaces.get(&group);
    let namespace = || namespace.context("it has no namespace");
    let decision = || {
        let reported = world.replicas[0].reported.get(&group);
        reported.context("it has not been reconciled")
    };
    match subject {
        "quota" => {
            let quota = &store.objects.quotas.get(&group).context("it has none")?;
            if let Some(names) = line.get("closed", line::text)? {
                let closed = quota.hard.iter().filter(|(_, it)| it.thousandths() == 0);
                let closed = Vec::from_iter(closed.map(|(name, _)| name.as_str()));
                same(closed.join(","), names)?;
            }
            same_amounts(limits(&quota.hard), line)
        }
        "booking" => {
            let text = namespace()?.annotations.booking.as_ref();
            let booking: Booking = serde_json::from_str(text.context("it has none")?)?;
            let mut dates = booking.dates;
            line.set("from", &mut dates.from, line::time)?;
            line.set("until", &mut dates.until, line::time)?;
            same(booking.dates, dates)?;
            same_amounts(limits(&booking.quota), line)
        }
        "ready" => {
            namespace()?;
            same(&decision()?.waiting, &None)
        }
        "refused" => same(
            (namespace().is_ok(), decision()?.refusal.is_some()),
            (false, true),
        ),
        "waits" => {
            let decision = decision()?;
            let waiting = decision.waiting.as_ref().context("it does not")?;
            if let Some(cause) = line.get("cause", line::text)? {
                let told = format!("{:?}", waiting.cause);
                same(told.split('(').next(), Some(&cause))?;
            }
            let mut fits_from = decision.hint.fits_from;
            line.set("fits", &mut fits_from, line::time)?;
            same(decision.hint.fits_from, fits_from)?;
            let mut free = limits(&decision.hint.free)[GPU];
            line.set("free", &mut free, line::number)?;
            same(limits(&decision.hint.free)[GPU], free)
        }
        "notice" => {
            let notice = namespace()?.notices.get(NAMES[GPU]);
            let next = notice.context("it has none for gpu")?.next();
            let mut deadline = Some(next.deadline);
            line.set("deadline", &mut deadline, line::time)?;
            same(Some(next.deadline), deadline)?;
            same_amounts(
                [next.amount().map(|it| count(GPU, it)), None, None, None],
                line,
            )
        }
        "no-notice" => same(namespace()?.notices.len(), 0),
        "pods" => {
            let left = store.pods_of(group).map(|pod| pod.number.to_string());
            let expected = std::iter::from_fn(|| line.word().map(String::from));
            same(Vec::from_iter(left), expected.collect())
        }
        "granted" => {
            let granted = namespace()?.grant.granted;
            same_amounts(granted.map(|it| Some(it?[hour_of(store.now)])), line)
        }
        "undisturbed" => same(world.reconciled.contains(&group), false),
        _ => bail!("{subject} cannot be expected"),
    }
}

fn same<T: PartialEq + Debug>(found: T, expected: T) -> Result<()> {
    ensure!(found == expected, "found {found:?}, and not {expected:?}");
    Ok(())
}

/// Only the amounts that the line names are compared.
fn same_amounts(found: Limits, line: &mut Line<'_>) -> Result<()> {
    let mut expected = found;
    line.set_amounts(&mut expected)?;
    LENT.into_iter()
        .try_for_each(|it| same(found[it], expected[it]).context(WORDS[it]))
}
