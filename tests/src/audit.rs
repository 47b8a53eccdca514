//! The API server's audit log. Tests ask for it often, so each line is read and decoded only once.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::path::PathBuf;

use anyhow::Result;
use serde_json::{Value, json};

use crate::plane::{AUDITED, CONTROLLER_USER};
use crate::text;

/// One line for each request of the two users, written when the request arrives.
pub fn policy() -> Value {
    let rules =
        json!([{"level": "Metadata", "users": [CONTROLLER_USER, AUDITED]}, {"level": "None"}]);
    let omitted = ["ResponseStarted", "ResponseComplete", "Panic"];
    json!({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": omitted, "rules": rules})
}

pub struct AuditLog {
    path: PathBuf,
    /// How many bytes have been read or skipped.
    position: u64,
    requests: Vec<Value>,
    summaries: Vec<String>,
}

impl AuditLog {
    pub fn at(path: PathBuf) -> Self {
        Self {
            path,
            position: 0,
            requests: Vec::new(),
            summaries: Vec::new(),
        }
    }

    pub fn forget(&mut self) -> Result<()> {
        self.position = fs::metadata(&self.path)?.len();
        self.requests.clear();
        self.summaries.clear();
        Ok(())
    }

    pub fn requests_of(&mut self, user: &str) -> Vec<Value> {
        self.read_on();
        let is_theirs = |request: &&Value| request["user"]["username"] == user;
        self.requests.iter().filter(is_theirs).cloned().collect()
    }

    /// See [`crate::Site::requests`].
    pub fn summaries(&mut self) -> Vec<String> {
        self.read_on();
        self.summaries.clone()
    }

    fn read_on(&mut self) {
        // A benchmark's plane has no log.
        let Ok(mut file) = File::open(&self.path) else {
            return;
        };
        file.seek(SeekFrom::Start(self.position))
            .expect("the audit log");
        let mut file = BufReader::new(file);
        let mut line = Vec::new();
        // A line with no end is still being written.
        while file.read_until(b'\n', &mut line).is_ok() && line.ends_with(b"\n") {
            self.position += line.len() as u64;
            if let Ok(request) = serde_json::from_slice(&line) {
                self.summaries.extend(summary(&request));
                self.requests.push(request);
            }
            line.clear();
        }
    }
}

fn summary(request: &Value) -> Option<String> {
    let verb = text(&request["verb"]);
    let target = text(&request["requestURI"]);
    let counts = request["user"]["username"] == CONTROLLER_USER
        && request["objectRef"]["resource"] != "leases"
        && verb != "watch"
        && !target.ends_with("dryRun=All");
    counts.then(|| format!("{verb} {target}"))
}
