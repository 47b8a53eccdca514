//! `calendar --fit`: whether a new group could have some amounts for some dates and windows.

use anyhow::{Context, Result, anyhow, ensure};
use k8s_openapi::jiff::Timestamp;
use k8s_openapi::jiff::fmt::temporal::Pieces;

use super::report::Answer;
use crate::api::{ClusterSpec, ResourceList, Resources, Window};
use crate::cli::reclaim::{Entry, parse_entry};
use crate::cli::target::valid;
use crate::lending::term::ParsedTerm;
use crate::lending::{Book, Cause, Dates, Open, ParsedWindow, Request};
use crate::plan::rules::resource_list;
use crate::plan::zone::Zone;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// Say whether a new group could have this much, and if not from when: nvidia.com/gpu=16,cpu=64
    #[arg(long, value_name = "RESOURCE=AMOUNT", value_delimiter = ',', value_parser = parse_entry)]
    fit: Vec<Entry>,
    /// Its first day in the site's zone, or a time; now unless set
    #[arg(long, value_name = "DATE", requires = "fit", value_parser = date)]
    from: Option<String>,
    /// Its last day, or a time; for good unless set
    #[arg(long, value_name = "DATE", requires = "fit", value_parser = date)]
    until: Option<String>,
    /// Only on these days of each week: Tue,Thu or Mon-Fri
    #[arg(long, value_name = "DAYS", requires = "fit", value_delimiter = ',')]
    days: Option<Vec<String>>,
    /// Only from this time of day, in the site's zone: 18:00
    #[arg(long, value_name = "TIME", requires = "fit")]
    start: Option<String>,
    /// Only until this time of day, on the next day if it is not after the start
    #[arg(long, value_name = "TIME", requires = "fit")]
    end: Option<String>,
    /// Leave this group's own booking out, to see whether it could move there
    #[arg(long, value_name = "GROUP", requires = "fit")]
    group: Option<String>,
}

fn date(text: &str) -> Result<String> {
    // Otherwise it would be read as a whole day.
    let lacks_offset = Pieces::parse(text).is_ok_and(|pieces| {
        let is_more_than_day = pieces.time().is_some() || pieces.time_zone_annotation().is_some();
        is_more_than_day && pieces.offset().is_none()
    });
    ensure!(
        !lacks_offset,
        "a time has to say which zone it is in: end it with Z for UTC, or with an offset, as in 2027-02-01T09:00:00+01:00"
    );
    Zone::default().start(text).context(
        "write a day that exists, such as 2027-02-01, or a time such as 2027-02-01T09:00:00+01:00",
    )?;
    Ok(text.into())
}

/// Its days and times are read in each site's own zone.
pub struct Question {
    amounts: Resources,
    from: Option<String>,
    until: Option<String>,
    window: Option<Window>,
    /// The group whose own booking is not in the way.
    pub left_out: Option<String>,
}

impl Question {
    pub fn of(args: Args) -> Result<Option<Self>> {
        let amounts = resource_list::parse(&ResourceList(args.fit.into_iter().collect()))
            .map_err(|cause| anyhow!("--fit: {cause}"))?;
        let window = Window {
            days: args.days,
            start: args.start,
            end: args.end,
            ..Window::default()
        };
        let window = Some(window).filter(|window| *window != Window::default());
        if let Some(window) = &window {
            ParsedWindow::of(window, &Zone::default())
                .map_err(|cause| anyhow!("the window {cause}"))?;
        }
        let left_out = args.group.as_deref().map(valid).transpose()?;
        Ok((!amounts.is_empty()).then(|| Self {
            amounts,
            from: args.from,
            until: args.until,
            window,
            left_out: left_out.map(Into::into),
        }))
    }

    /// The site's windows for every group shape it too.
    fn request(&self, spec: &ClusterSpec, zone: &Zone, now: Timestamp) -> Result<Request> {
        let dates = Dates {
            from: self.from.as_deref().and_then(|from| zone.start(from)),
            until: self.until.as_deref().and_then(|until| zone.end(until)),
        };
        let until = zone.as_until(dates.end());
        ensure!(
            !dates.is_empty(),
            "--until {until} is before --from {}",
            zone.as_from(dates.start())
        );
        ensure!(now < dates.end(), "--until {until} has passed");
        let of_defaults = spec.group_defaults.iter().flat_map(|policy| &policy.term);
        let of_site = spec
            .term
            .iter()
            .chain(of_defaults)
            .filter_map(|term| term.open.clone());
        let own = self.window.clone().map(|window| vec![window]);
        Ok(Request::of_amounts(
            self.amounts.clone(),
            dates,
            Open::new(of_site.chain(own), zone),
        ))
    }

    pub fn answer(
        &self,
        book: &Book,
        spec: &ClusterSpec,
        zone: &Zone,
        now: Timestamp,
    ) -> Result<Answer> {
        let request = self.request(spec, zone, now)?;
        let no = |first_date, message| Answer {
            fits: false,
            first_date,
            message,
        };
        if let Some(message) = unlent(&request, book, spec, zone, now) {
            return Ok(no(None, message));
        }
        let has_windows = !request.open.is_empty();
        Ok(match book.would_wait(request, self.left_out.as_deref()) {
            // The controller knows each group's use, which this caller may not.
            None | Some((Cause::Uncounted(_), _)) => Answer {
                fits: true,
                first_date: None,
                message: "It fits.".into(),
            },
            Some((Cause::MaxGroups(max), _)) => no(
                None,
                format!("It does not fit: there are {max} groups already, which is maxGroups."),
            ),
            Some((_, hint)) => match hint.fits_from {
                Some(date) => no(
                    Some(date),
                    format!(
                        "It does not fit then. It would from {}.",
                        zone.as_from(date)
                    ),
                ),
                None if has_windows => no(
                    None,
                    format!(
                        "It does not fit. Free in all its windows: {}.",
                        hint.free.listed()
                    ),
                ),
                None => no(None, "It does not fit, then or later.".into()),
            },
        })
    }
}

/// Why the site does not lend that at all, whatever the other groups have.
fn unlent(
    request: &Request,
    book: &Book,
    spec: &ClusterSpec,
    zone: &Zone,
    now: Timestamp,
) -> Option<String> {
    let devices = request
        .quota
        .only(|name| name.is_device() && !book.budget().covers(name.as_str()));
    if let Some(device) = devices.keys().next() {
        return Some(format!("It cannot be booked: the budget has no {device}."));
    }
    let lent = spec
        .term
        .as_ref()
        .map(|term| ParsedTerm::of(term, zone).dates);
    let lent = lent.unwrap_or_default();
    let start = request.dates.start().max(now);
    if lent.start() > start {
        let first = zone.as_from(lent.start());
        return Some(format!(
            "It does not fit: the federation's term starts with {first}."
        ));
    }
    if lent.end() <= start || request.dates.until.is_some_and(|until| until > lent.end()) {
        let last = zone.as_until(lent.end());
        return Some(format!(
            "It does not fit: the federation's term ends with {last}."
        ));
    }
    let never_open = |name: &&String| {
        !request.dated(name, now).is_zero() && request.schedule(name, now).since(now).is_zero()
    };
    let shut = request.quota.keys().find(never_open)?;
    Some(format!(
        "It does not fit: the windows never lend {shut} at those times."
    ))
}
