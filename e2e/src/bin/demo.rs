//! Plays the product's story on a private, real control plane.

use anyhow::{Result, bail};
use clap::Parser;
use console::style;
use federation_tests::manifests::{self, brief, ingress};
use federation_tests::pods::{now, time};
use federation_tests::programs::program;
use federation_tests::{Actor, Controller, Options, Site, Tenancy, eventually, json};

/// Starts a private control plane, installs the chart, and shows what the controller does.
#[derive(Parser)]
#[command(name = "cargo demo", bin_name = "cargo demo")]
struct Cli {
    /// Stay up afterwards, until Ctrl-C
    #[arg(long)]
    keep: bool,
}

const CLUSTER: &str = "apiVersion: slateci.io/v1alpha2
kind: Cluster
metadata: {name: slate-system}
spec:
  budget: {cpu: 10}
  namespacePrefix: \"\"
  groupDefaults: {quota: {cpu: 4, memory: 16Gi}, access: Edit}";

fn main() -> Result<()> {
    let cli = Cli::parse();
    heading("Starting etcd, kube-apiserver and kube-controller-manager; installing the chart");
    let site = Site::start(&Options::default())?;
    let _controller = Controller::spawn(&mut Controller::command(&site.account)?)?.ready()?;
    let admin = Person("admin", site.admin.clone());

    heading("The site admin registers a federation, and lends it 10 CPUs");
    println!("{}", style(CLUSTER).dim());
    site.scratch.write("cluster.yaml", CLUSTER);
    admin.runs("kubectl apply -f cluster.yaml")?;
    let tenancy = site.tenancy("slate-system");
    admin.runs("kubectl get clusters")?;

    heading("The federation asks for two groups, with its own token");
    let slate = Person("slate", tenancy.slate.clone());
    let ask = |group: &str, reason| {
        site.scratch.write(
            &format!("{group}.yaml"),
            format!(
                "apiVersion: slateci.io/v1alpha2\nkind: ClusterNS\nmetadata: {{name: {group}}}\n"
            ),
        );
        slate
            .runs(&format!("kubectl create -f {group}.yaml"))
            .map(|()| tenancy.until(group, reason))
    };
    ask("atlas", "Provisioned")?;
    ask("cms", "Provisioned")?;
    slate.runs("kubectl get clusternss")?;

    heading("A member of atlas uses its kubeconfig, and is refused next door");
    slate.runs("federation-controller kubeconfig atlas --output atlas.kubeconfig")?;
    let member = Person("member", tenancy.member("atlas"));
    member.runs("kubectl --kubeconfig atlas.kubeconfig run analysis --image=busybox")?;
    member.is_refused("kubectl --kubeconfig atlas.kubeconfig get pods --namespace cms")?;

    heading("A pod over the group's quota is refused");
    site.scratch.write("8-cpus.yaml", pod("big", 8));
    member.is_refused("kubectl --kubeconfig atlas.kubeconfig create -f 8-cpus.yaml")?;

    refuse_and_allow(&site, &admin, &member)?;

    heading("A third group does not fit in the budget, and waits");
    ask("icecube", "BudgetExceeded")?;
    eventually("the budget is shown", || {
        site.admin.get("clusters/slate-system")["status"]["groups"] == 2
    });
    admin.runs("federation-controller status")?;

    heading("A group is deleted. When its namespace is gone, the third starts by itself");
    slate.runs("kubectl delete clusterns cms")?;
    tenancy.until("icecube", "Provisioned");
    slate.runs("kubectl get clusternss")?;

    take_back(&site, &tenancy, &admin, &member)?;

    close_for_a_while(&site, &tenancy, &admin, &member)?;

    hand_over(&site, &admin)?;

    if cli.keep {
        heading("The cluster stays up until Ctrl-C. It has no node, so pods stay Pending");
        println!("export KUBECONFIG={}", site.admin.kubeconfig());
        println!("alias kubectl={:?}", program("kubectl")?);
        println!(
            "alias federation-controller={:?}",
            federation_tests::controller::binary()?
        );
        println!(
            "# The federation's kubeconfig is {}",
            tenancy.slate.kubeconfig()
        );
        loop {
            std::thread::park();
        }
    }
    heading("Done. To try things yourself, run: cargo demo --keep");
    Ok(())
}

fn refuse_and_allow(site: &Site, admin: &Person, member: &Person) -> Result<()> {
    heading(
        "What the site did not lend is closed. The refusal names the setting, and the admin makes an exception",
    );
    let claim =
        "kubectl --kubeconfig atlas.kubeconfig create ingress web --rule=atlas.example.org/=web:80";
    member.is_refused(claim)?;
    let exception = r#"{"spec":{"groups":{"atlas":{"allow":{"hosts":["atlas.example.org"]}}}}}"#;
    println!("{}", style(exception).dim());
    site.scratch.write("exception.json", exception);
    admin.runs("kubectl patch cluster slate-system --type merge --patch-file exception.json")?;
    member
        .1
        .until_admitted("ingresses/atlas", &ingress(None, &["atlas.example.org"]));
    member.runs(claim)
}

fn take_back(site: &Site, tenancy: &Tenancy, admin: &Person, member: &Person) -> Result<()> {
    heading("The site needs 8 of its CPUs back. It gives notice, and the newest pod is evicted");
    site.scratch.write("3-cpus.yaml", pod("simulation", 3));
    member.runs("kubectl --kubeconfig atlas.kubeconfig create -f 3-cpus.yaml")?;
    admin.runs("federation-controller reclaim --cluster slate-system cpu=2 --after 3s --yes")?;

    heading("The group can see what happened, and why");
    let events = "kubectl --kubeconfig atlas.kubeconfig get events -o custom-columns=REASON:.reason,MESSAGE:.message";
    eventually("the eviction is reported", || {
        !site
            .admin
            .list("events/atlas?fieldSelector=reason=Evicted")
            .is_empty()
    });
    member.runs(events)?;

    heading("The site raises the budget again, and the quotas come back by themselves");
    admin.runs("kubectl apply -f cluster.yaml")?;
    for group in ["atlas", "icecube"] {
        eventually("the group has its CPUs", || {
            tenancy.hard(group)["requests.cpu"] == "4"
        });
        tenancy.until(group, "Provisioned");
    }
    admin.runs("kubectl get clusternss --namespace slate-system")
}

fn close_for_a_while(
    site: &Site,
    tenancy: &Tenancy,
    admin: &Person,
    member: &Person,
) -> Result<()> {
    heading(
        "The site closes for an hour of power work. No pod can start, and no group loses its place",
    );
    let closure = json!({"spec": {"term": {"closed": [{"from": time(now()), "until": time(now() + 3600), "reason": "Power work"}]}}});
    println!("{}", style(&closure).dim());
    site.scratch.write("closure.json", closure.to_string());
    admin.runs("kubectl patch cluster slate-system --type merge --patch-file closure.json")?;
    tenancy.until_term("atlas", "Closed");
    member.1.until_refused(
        "pods/atlas",
        &manifests::pod(json!({})),
        &["exceeded quota"],
    );
    member.runs("federation-controller status")?;
    admin.runs("federation-controller calendar slate-system")?;

    heading("The work is done early. The site takes the closure off, and the quotas open again");
    admin.runs(
        r#"kubectl patch cluster slate-system --type merge --patch {"spec":{"term":null}}"#,
    )?;
    eventually("the group has its CPUs", || {
        tenancy.hard("atlas")["requests.cpu"] == "4"
    });
    Ok(())
}

fn hand_over(site: &Site, admin: &Person) -> Result<()> {
    heading(
        "A portal has one GPU. A workshop has it for the next seconds, and a course books it from then",
    );
    let gpu = "nvidia.com/gpu";
    let turn = now() + 15;
    let tenancy = site.register("portal", json!({"budget": {gpu: 1}, "reclaimAfter": "3s"}));
    tenancy.ask(
        "course",
        json!({"quota": {gpu: 1}, "term": {"from": time(turn), "until": time(turn + 3600)}}),
    );
    tenancy.group(
        "workshop",
        json!({"quota": {gpu: 1}, "term": {"until": time(turn)}}),
    );
    tenancy.until("course", "Provisioned");
    let training = brief(manifests::pod(json!({gpu: 1})));
    site.admin
        .run_pod("pods/workshop/training", training.clone());
    admin.runs("federation-controller calendar portal")?;

    heading(
        "Nobody has to do anything: the workshop gets notice, its pod goes, and the course's quota opens",
    );
    site.admin.run_pod("pods/course/training", training);
    eventually("the eviction is reported", || {
        !site
            .admin
            .list("events/workshop?fieldSelector=reason=Evicted")
            .is_empty()
    });
    admin.runs(
        "kubectl get events --namespace workshop -o custom-columns=REASON:.reason,MESSAGE:.message",
    )?;
    admin.runs("kubectl get pods --all-namespaces --field-selector metadata.name=training")
}

fn pod(name: &str, cpus: u32) -> String {
    let container =
        format!("{{name: main, image: busybox, resources: {{requests: {{cpu: {cpus}}}}}}}");
    format!(
        "apiVersion: v1\nkind: Pod\nmetadata: {{name: {name}}}\nspec: {{containers: [{container}]}}\n"
    )
}

fn heading(text: &str) {
    println!("\n{}", style(text).bold().cyan());
}

struct Person(&'static str, Actor);

impl Person {
    fn runs(&self, line: &str) -> Result<()> {
        self.shows(line, true)
    }

    fn is_refused(&self, line: &str) -> Result<()> {
        self.shows(line, false)
    }

    fn shows(&self, line: &str, should_succeed: bool) -> Result<()> {
        println!("{} {line}", style(format!("{}$", self.0)).green());
        let output = self
            .1
            .command_line(line)?
            .env(
                "CLICOLOR_FORCE",
                u8::from(console::colors_enabled()).to_string(),
            )
            .output()?;
        // Kubernetes warns of the lasting token that SLATE needs on every request.
        let printed = [output.stdout, output.stderr].concat();
        String::from_utf8_lossy(&printed)
            .lines()
            .filter(|line| !line.contains("TokenRequest API"))
            .for_each(|line| println!("{line}"));
        if output.status.success() != should_succeed {
            bail!("that is not what should have happened");
        }
        Ok(())
    }
}
