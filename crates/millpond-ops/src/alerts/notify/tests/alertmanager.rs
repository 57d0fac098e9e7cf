//! Alertmanager's view of things, in a mock and in the real one.

use std::io;
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};

use jiff::Timestamp;
use serde_json::{Value as Json, json};

use super::mock::Mock;
use super::*;

fn is_over(posted: &Json) -> bool {
    posted["endsAt"].as_str().unwrap().parse::<Timestamp>().unwrap() <= Timestamp::now()
}

#[test]
fn what_fires_is_resent_with_fresh_figures_until_it_is_gone() {
    let mock = Mock::new();
    let notifiers = notifiers(&entry("alertmanager", &mock.url, ""));
    let mut firing = warning("a");
    notifiers.send(firing.clone(), &firing);
    let first = mock.next().accept();
    assert_eq!(first.target, "/hush/api/v2/alerts?key=hush");

    firing[0].figures.insert("queued".into(), 199.0);
    notifiers.send(Vec::new(), &firing);
    pass(&notifiers, 30);
    let second = mock.next().accept().json;
    assert_eq!(second[0]["labels"], first.json[0]["labels"]);
    assert_eq!(second[0]["annotations"]["queued"], "199");
    assert!(!is_over(&second[0]));

    firing[0].severity = Severity::Critical;
    notifiers.send(firing.clone(), &firing);
    let third = mock.next().accept().json;
    let states = third
        .as_array()
        .unwrap()
        .iter()
        .map(|a| (a["labels"]["severity"].as_str().unwrap(), is_over(a)));
    assert!(states.eq([("critical", false), ("warning", true)]), "{third}");
}

struct Server(Child);

impl Drop for Server {
    /// The test harness shows the log only if the test has failed.
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
        if let Some(Ok(log)) = self.0.stderr.take().map(io::read_to_string) {
            eprintln!("Alertmanager's log:\n{log}");
        }
    }
}

#[test]
#[ignore = "needs alertmanager"]
fn the_real_alertmanager_sees_an_alert_fire_change_and_resolve() {
    let folder = tempfile::tempdir().unwrap();
    let config = "route: {receiver: nobody}\nreceivers: [{name: nobody}]\n";
    std::fs::write(folder.path().join("config.yml"), config).unwrap();
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let child = Command::new("prometheus-alertmanager")
        .args(["--config.file=config.yml", "--storage.path=data", "--cluster.listen-address="])
        .arg(format!("--web.listen-address={address}"))
        .current_dir(&folder)
        .stderr(Stdio::piped())
        .spawn();
    let mut server = Server(child.expect("install prometheus-alertmanager"));
    let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
    let active = || -> Option<Vec<Json>> {
        let response = agent.get(format!("http://{address}/api/v2/alerts")).call().ok()?;
        serde_json::from_reader(response.into_body().into_reader()).ok()
    };
    let at_first = eventually(|| {
        assert_eq!(server.0.try_wait().unwrap(), None, "Alertmanager has exited");
        active()
    });
    assert!(at_first.is_empty());

    let notifiers = notifiers(&entry("alertmanager", &format!("http://{address}"), ""));
    let mut firing = warning("订单 \"a\"");
    notifiers.send(firing.clone(), &firing);
    assert!(notifiers.flush(PATIENCE));
    let labels = json!({
        "alertname": "MillpondQueueHigh", "instance": "web-1", "pool": "订单 \"a\"",
        "rule": "queue_high", "severity": "warning",
    });
    assert_eq!(active().unwrap()[0]["labels"], labels);

    firing[0].figures.insert("queued".into(), 199.0);
    notifiers.send(Vec::new(), &firing);
    pass(&notifiers, 30);
    let resent = eventually(|| {
        active().filter(|all| all.iter().any(|a| a["annotations"]["queued"] == "199"))
    });
    assert_eq!(resent.len(), 1);

    let resolved =
        Alert { state: AlertState::Resolved, time: SystemTime::now(), ..firing.remove(0) };
    let change =
        Alert { rule: Rule::Change, state: AlertState::Event, ..alert("a", Severity::Info) };
    let another = Alert { time: SystemTime::now(), ..change.clone() };
    notifiers.send(vec![resolved, change, another], &[]);
    assert!(notifiers.flush(PATIENCE));
    let left = active().unwrap();
    assert!(
        left.iter().map(|a| &a["labels"]["alertname"]).eq(["MillpondChange"; 2].iter()),
        "{left:?}"
    );
    assert_eq!(notifiers.health()[0].sent, 4);
}
