//! Takes in what the watches of `UsageRecord`s and of `GroupUsage`s bring.

use super::rules::{Latest, Source, stamp};
use super::state::State;
use crate::api::names::{self, DERIVED, annotation, label};
use crate::meter::clock::this_second;
use crate::object::Object;
use crate::plan::address::{Id, Kind};
use crate::plan::owner::Owner;
use crate::runtime::store::Update;
use crate::runtime::watch::Event;

impl State {
    pub fn see_latest(&mut self, update: Update<'_>) {
        let is_first_list = !self.latest.is_synced();
        for change in self.latest.update(update, Latest::of) {
            let name = &change.key.0;
            let old = change.old.as_deref();
            let new = change.new.as_deref();
            let Some(latest) = new.or(old) else { continue };
            let federation = self.federation(&latest.spec.federation);
            federation
                .account
                .see_latest(name, change.new.clone(), this_second());
            if is_first_list {
                continue;
            }
            federation.changed.insert(latest.spec.group.clone());
            if old.map(|old| &old.spec.closed_totals) != new.map(|new| &new.spec.closed_totals) {
                federation.totals.forget(name);
            }
            if let Some(new) = new {
                federation.copies.see_latest(old, new);
            }
        }
    }

    pub fn see_copy_event(&mut self, controller_namespace: &str, event: &Event) {
        match event {
            Event::Listing => self
                .federations
                .values_mut()
                .for_each(|it| it.copies.begin_list(&it.account)),
            Event::ListDone => self
                .federations
                .values_mut()
                .for_each(|it| it.copies.finish_list(this_second())),
            Event::Listed(copy) | Event::Applied(copy) => {
                self.see_copy(controller_namespace, copy, true);
            }
            Event::Deleted(copy) => {
                self.see_copy(controller_namespace, copy, false);
            }
            Event::Interrupted | Event::Resumed => {}
        }
    }

    /// Takes in the metadata of a `GroupUsage`. One in a place where the controller puts none counts for nothing.
    pub fn see_copy(
        &mut self,
        controller_namespace: &str,
        copy: &Object,
        exists: bool,
    ) -> Option<()> {
        let owner = Owner::of(&copy.metadata).filter(|owner| {
            [&owner.federation, controller_namespace].contains(&copy.namespace())
        })?;
        let federation = self.federation(&owner.federation);
        let id = Id::of(Kind::GroupUsage, copy);
        if exists && copy.label(label::USAGE).is_none() {
            if federation
                .imported
                .get(&id)
                .is_none_or(|version| version != copy.version())
            {
                federation
                    .unimported
                    .entry(owner.name().into())
                    .or_default()
                    .insert(id);
            }
            return Some(());
        }
        let month = copy.label(label::MONTH)?.parse().ok()?;
        if id
            == Kind::GroupUsage.within(&owner.federation, &names::usage_record(owner.name(), month))
        {
            let sources = Source::all(&federation.account, owner.name(), month);
            let expected = stamp(
                &sources,
                copy.uid(),
                copy.metadata.generation.unwrap_or_default(),
            );
            let is_right = copy.label(label::USAGE) == Some(DERIVED)
                && copy.annotation(annotation::STAMP) == Some(&expected);
            federation.copies.see_copy(
                owner.name(),
                month,
                sources.is_empty() || (exists && is_right),
            );
        }
        Some(())
    }
}
