//! One line of a story: some words, and then settings such as `gpu=2`.

use std::collections::{BTreeMap, VecDeque};

use anyhow::{Context, Result, ensure};
use k8s_openapi::jiff::{SignedDuration, Timestamp};

use super::units::{Group, HOURS, LENT, Limits, WORDS, hour};

/// Each part is taken once, so that a misspelt one is noticed.
pub struct Line<'a> {
    words: VecDeque<&'a str>,
    settings: BTreeMap<&'a str, &'a str>,
}

impl<'a> Line<'a> {
    pub fn new(text: &'a str) -> Self {
        let parts = text.split_whitespace().take_while(|part| *part != "#");
        Self {
            words: parts.clone().filter(|part| !part.contains('=')).collect(),
            settings: parts.filter_map(|part| part.split_once('=')).collect(),
        }
    }

    pub fn word(&mut self) -> Option<&'a str> {
        self.words.pop_front()
    }

    pub fn group(&mut self) -> Result<Group> {
        let word = self.word().context("a group is missing")?;
        word.parse().context("a group's name is one letter")
    }

    pub fn get<T>(&mut self, key: &str, read: fn(&str) -> Result<T>) -> Result<Option<T>> {
        self.settings.remove(key).map(read).transpose()
    }

    /// Changes a field if the line names it. The value `none` clears it.
    pub fn set<T>(
        &mut self,
        key: &str,
        field: &mut Option<T>,
        read: fn(&str) -> Result<T>,
    ) -> Result<()> {
        match self.settings.remove(key) {
            Some("none") => *field = None,
            Some(text) => *field = Some(read(text)?),
            None => {}
        }
        Ok(())
    }

    pub fn set_amounts(&mut self, amounts: &mut Limits) -> Result<()> {
        LENT.into_iter()
            .try_for_each(|resource| self.set(WORDS[resource], &mut amounts[resource], number))
    }

    pub fn amounts(&mut self) -> Result<Limits> {
        let mut amounts = Limits::default();
        self.set_amounts(&mut amounts)?;
        Ok(amounts)
    }

    pub fn finish(self) -> Result<()> {
        let left = Vec::from_iter(self.words.iter().chain(self.settings.keys()));
        ensure!(left.is_empty(), "{left:?} means nothing here");
        Ok(())
    }
}

pub fn text(text: &str) -> Result<String> {
    Ok(text.into())
}

pub fn number(text: &str) -> Result<i64> {
    Ok(text.parse()?)
}

pub fn yes(text: &str) -> Result<bool> {
    ensure!(["yes", "no"].contains(&text), "{text} is not yes or no");
    Ok(text == "yes")
}

/// As in `09:00` or `09:00:01`, where the hours go on past 24. Or as in `2030-03-10T09:00-05:00`.
pub fn time(text: &str) -> Result<Timestamp> {
    if text.contains('T') {
        return Ok(text.parse()?);
    }
    let mut time = hour(0);
    for (part, seconds) in text.split(':').zip([3600, 60, 1]) {
        time += SignedDuration::from_secs(number(part)? * seconds);
    }
    Ok(time)
}

/// The start or the end of a term.
pub fn date(text: &str) -> Result<usize> {
    let time = time(text)?;
    let date = (0..HOURS).find(|&date| hour(date) == time);
    date.with_context(|| format!("{text} is not a whole hour before {HOURS}:00"))
}

/// The length of a notice, as in `2h`.
pub fn length(text: &str) -> Result<usize> {
    let hours = text.strip_suffix('h').context("a notice is whole hours")?;
    Ok(hours.parse()?)
}
