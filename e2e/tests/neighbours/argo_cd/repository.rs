//! A local git repository with a copy of the chart.

use std::fs;
use std::path::PathBuf;

use federation_tests::process::run;
use federation_tests::site::chart;
use federation_tests::{Actor, Value};

pub struct Repository {
    folder: PathBuf,
    /// Its commands see none of the user's own settings for git.
    author: Actor,
}

impl Repository {
    /// The chart is in the folder `chart`. The folder `plain` is for manifests.
    pub fn new(author: &Actor) -> Self {
        let repository = Self {
            folder: author.endpoint.scratch.path().join("site.git"),
            author: author.clone(),
        };
        fs::create_dir_all(repository.folder.join("plain")).unwrap();
        fs::write(repository.folder.join("plain/.keep"), "").unwrap();
        let copy = repository.folder.join("chart");
        run(author.command("cp").args(["-r", &chart()]).arg(copy)).unwrap();
        repository.git("init --initial-branch=main");
        repository
    }

    pub fn url(&self) -> String {
        format!("file://{}", self.folder.display())
    }

    /// Commits a file, and returns the commit's id.
    pub fn write(&self, file: &str, content: &Value) -> String {
        fs::write(self.folder.join(file), content.to_string()).unwrap();
        self.commit()
    }

    /// Commits the removal of a file, and returns the commit's id.
    pub fn remove(&self, file: &str) -> String {
        fs::remove_file(self.folder.join(file)).unwrap();
        self.commit()
    }

    fn commit(&self) -> String {
        self.git("add --all");
        self.git("-c user.name=site -c user.email=site@example.org commit --message=change");
        self.git("rev-parse HEAD").trim().into()
    }

    fn git(&self, line: &str) -> String {
        let mut git = self.author.command("git");
        run(git.current_dir(&self.folder).args(line.split(' '))).expect(line)
    }
}
