use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

fn files(folder: &Path) -> BTreeMap<std::ffi::OsString, String> {
    let entries = fs::read_dir(folder).unwrap().map(Result::unwrap);
    entries
        .map(|entry| (entry.file_name(), fs::read_to_string(entry.path()).unwrap()))
        .collect()
}

#[test]
fn the_charts_crds_are_the_output_of_crd_gen() {
    let out = tempfile::tempdir().unwrap();
    assert!(
        Command::new(env!("CARGO_BIN_EXE_crd-gen"))
            .arg("--out")
            .arg(out.path())
            .status()
            .unwrap()
            .success()
    );
    let chart =
        files(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../charts/federation-controller/crds"));
    assert!(
        files(out.path()) == chart,
        "run: cargo run -p crd-gen -- --out charts/federation-controller/crds"
    );

    let printed = Command::new(env!("CARGO_BIN_EXE_crd-gen"))
        .output()
        .unwrap()
        .stdout;
    assert_eq!(
        String::from_utf8(printed).unwrap(),
        chart
            .values()
            .fold(String::new(), |all, crd| all + "---\n" + crd)
    );
}
