//! The mutants, each of which breaks one rule.

use super::{Mutant, Trial};
use crate::faults::disturbances::Disturbance;
use crate::faults::loans;

pub const MUTANTS: [Mutant; 25] = [
    Mutant {
        name: "no finalizer",
        edits: &[(
            "controller/execute/records.rs",
            "finalizers.push(FINALIZER.into());",
            "finalizers.clear();",
        )],
        trial: Trial::Disturbance(Disturbance::AllWatchesLag),
        complaint: "a namespace was made for an owner with no finalizer",
    },
    Mutant {
        name: "access before quota",
        edits: &[(
            "controller/execute/executor.rs",
            "let is_limited =",
            "self.run_all(runner, &plan.grant).await; let is_limited =",
        )],
        trial: Trial::Disturbance(Disturbance::AllWatchesLag),
        complaint: "there was access without limits",
    },
    Mutant {
        name: "deletion from the cache",
        edits: &[
            (
                "controller/execute/fresh.rs",
                "let ids = [",
                "if owner.group.is_none() { return Ok(()); } let ids = [",
            ),
            (
                "controller/execute/steps.rs",
                "let system = Owner::",
                "let cached = api.cache.lock().snapshot(owner).cluster; let system = Owner::",
            ),
            (
                "controller/execute/steps.rs",
                "api.get(&cluster),",
                "api.get_meta(&cluster),",
            ),
            (
                "controller/execute/steps.rs",
                "cluster.as_ref().map(Federation::of),",
                "cluster.and(cached.as_deref().map(Federation::clone)),",
            ),
        ],
        trial: Trial::Disturbance(Disturbance::ClustersLag),
        complaint: "a namespace was deleted unasked",
    },
    Mutant {
        name: "no reservation",
        edits: &[(
            "controller/ledger.rs",
            "|book| book.budget().binds());",
            "|book| book.budget().max_groups.is_some());",
        )],
        trial: Trial::Disturbance(Disturbance::TwoLeaders),
        complaint: "the budget was exceeded",
    },
    Mutant {
        name: "one withdrawal waits for another",
        edits: &[(
            "controller/execute/executor.rs",
            "join_all(runs).await.into_iter().all(|succeeded| succeeded)",
            "for run in runs { if !join_all([run]).await[0] { return false; } } true",
        )],
        trial: Trial::Lasting("PATCH namespaces"),
        complaint: "slate:members is as expected",
    },
    Mutant {
        name: "allow is not marked",
        edits: &[(
            "plan/desired/allow.rs",
            ".flag(label::ALLOW, true)",
            ".flag(label::ALLOW, false)",
        )],
        trial: Trial::Journey(loans::MEMBERS),
        complaint: "there was access before allow was recorded",
    },
    Mutant {
        name: "a restart counts again",
        edits: &[(
            "meter/rules/account.rs",
            "_ => latest.complete_until(),",
            "_ => Second::LONG_AGO,",
        )],
        trial: Trial::Journey(loans::METER),
        complaint: "hours were counted twice",
    },
    Mutant {
        name: "an ended term cuts nothing",
        edits: &[(
            "lending/request.rs",
            "name if name.is_held_by_pods() => dates,",
            "name if name.is_held_by_pods() => Dates::ALWAYS,",
        )],
        trial: Trial::Journey(loans::TERM_END),
        complaint: "/slate is as expected",
    },
    Mutant {
        name: "no notice",
        edits: &[(
            "lending/notice.rs",
            "step.announce(cuts, &book.budget, length)",
            "step.announce(cuts, &book.budget, length / 100)",
        )],
        trial: Trial::Journey(loans::RECLAIM_RESTORE),
        complaint: "a pod was evicted before its notice ended",
    },
    Mutant {
        name: "members outlast a suspension",
        edits: &[(
            "plan/rules/entry.rs",
            "matches!(way, Way::Kubeconfig | Way::Member);",
            "way == Way::Kubeconfig;",
        )],
        trial: Trial::Journey(loans::MEMBERS),
        complaint: "the members who can write are []",
    },
    Mutant {
        name: "no default pod security",
        edits: &[(
            "plan/desired/pod_security.rs",
            ".set(ENFORCE, level)",
            ".set(ENFORCE, level.filter(|_| set.is_some()))",
        )],
        trial: Trial::Test(
            "behaviour",
            "defaults::each_closed_thing_is_refused_from_the_first_request_and_admitted_under_its_exception",
        ),
        complaint: "would violate PodSecurity",
    },
    Mutant {
        name: "a tenant's bindings stay open",
        edits: &[(
            "plan/rules/entry.rs",
            "!self.binds(Way::Pod) && !self.binds(Way::Account)",
            "false",
        )],
        trial: Trial::Test(
            "behaviour",
            "admins::no_token_that_they_hand_on_outlasts_the_sites_suspension",
        ),
        complaint: "the heir is out",
    },
    Mutant {
        name: "an evicted pod keeps its room",
        edits: &[(
            "lending/victims.rs",
            "let fits = room.fits(&room.cost(pod));",
            "let fits = room.fits(&room.cost(pod)); if !fits { room.keep(pod); }",
        )],
        trial: Trial::Test(
            "behaviour",
            "reclaim::no_pod_goes_that_could_have_stayed_and_the_last_to_start_goes_first",
        ),
        complaint: "the small pod was evicted",
    },
    Mutant {
        name: "a successor forgets a stored cut",
        edits: &[(
            "controller/ledger.rs",
            "= &cluster.status.reservations {",
            "= &cluster.status.reservations.clone().filter(|_| false) {",
        )],
        trial: Trial::Test(
            "journeys",
            "stored_decisions::a_new_replica_finishes_a_cut_that_was_on_its_way_and_cuts_no_other_group",
        ),
        complaint: "the other group lost its grant",
    },
    Mutant {
        name: "a term forgets recorded hours",
        edits: &[(
            "meter/rules/totals.rs",
            "account.latest_of(group)",
            "account.latest_of(group).filter(|(name, _)| account.series.contains_key(*name))",
        )],
        trial: Trial::Test(
            "journeys",
            "backup::the_documented_backup_restores_the_same_report",
        ),
        complaint: "clusters/f is as expected",
    },
    Mutant {
        name: "a term counts from midnight",
        edits: &[(
            "meter/rules/record.rs",
            "if from == midnight(day) ||",
            "if from >= midnight(day) ||",
        )],
        trial: Trial::Test(
            "behaviour",
            "terms::hours_count_from_a_time_of_day_and_the_report_says_how_far_it_reaches",
        ),
        complaint: "the hours since countFrom",
    },
    Mutant {
        name: "claimed devices are free",
        edits: &[(
            "meter/rules/runs.rs",
            "requests: devices,",
            "requests: Arc::new(devices.zeroed()),",
        )],
        trial: Trial::Test(
            "journeys",
            "devices::two_models_are_lent_metered_and_taken_back_as_the_guide_says",
        ),
        complaint: "s of a100.deviceclass.resource.k8s.io/devices",
    },
    Mutant {
        name: "spare pods outlast a term",
        edits: &[(
            "plan/desired/spare.rs",
            "hard.add(&if is_in_term {",
            "hard.add(&if true {",
        )],
        trial: Trial::Test("behaviour", "spare::the_class_is_no_way_round_any_limit"),
        complaint: "outside its term",
    },
    Mutant {
        name: "bookings overlap",
        edits: &[(
            "lending/fit.rs",
            "need.combine(&free, judge).since(now)",
            "need.combine(&free, judge).only(self.within_notice())",
        )],
        trial: Trial::Test(
            "behaviour",
            "bookings::the_workshop_is_booked_as_the_guide_says",
        ),
        complaint: "campus-course is as expected",
    },
    Mutant {
        name: "a portal gets the access that it asks for",
        edits: &[(
            "plan/rules/policy.rs",
            "|asked| asked.min(most)",
            "|asked| asked",
        )],
        trial: Trial::Test(
            "behaviour",
            "members::a_portal_can_ask_for_less_access_than_the_site_allows_and_not_for_more",
        ),
        complaint: "federation-group-admin",
    },
    Mutant {
        name: "an admin binds outsiders",
        edits: &[(
            "policy-admins.yaml",
            "size(variables.outsiders) == 0 ||",
            "true ||",
        )],
        trial: Trial::ChartTest(
            "behaviour",
            "admins::they_bind_only_their_own_accounts_and_write_nothing_of_ours_or_next_door",
        ),
        complaint: r#"no "only the service accounts of namespace keys-g" in"#,
    },
    Mutant {
        name: "a service takes any address",
        edits: &[(
            "policy-allow-network.yaml",
            r#"{{ include "isOpen" "external-ips" }} ? []"#,
            "true ? []",
        )],
        trial: Trial::ChartTest(
            "behaviour",
            "defaults::each_closed_thing_is_refused_from_the_first_request_and_admitted_under_its_exception",
        ),
        complaint: r#"no "allow.externalIPs" in"#,
    },
    Mutant {
        name: "a route takes any host",
        edits: &[("policy-allow-network.yaml", "[httproutes, ", "[")],
        trial: Trial::ChartTest(
            "journeys",
            "refusals::on_a_server_with_other_admission_plugins",
        ),
        complaint: r#"routes: no \"Failure\" in"#,
    },
    Mutant {
        name: "every federation is trusted",
        edits: &[("policy-trust.yaml", "!= 'true'", "== 'never'")],
        trial: Trial::ChartTest(
            "behaviour",
            "defaults::the_system_namespace_gets_no_cluster_wide_right_or_webhook_unless_it_is_trusted",
        ),
        complaint: "clusterrolebindings refuses",
    },
    Mutant {
        name: "a spare pod lingers",
        edits: &[("_allow-pods.tpl", "orValue(30) > 120", "orValue(30) > 1200")],
        trial: Trial::ChartTest("behaviour", "spare::the_class_is_no_way_round_any_limit"),
        complaint: "within 120 s",
    },
];
