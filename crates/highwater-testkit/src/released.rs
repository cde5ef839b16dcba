//! What the last release stored and printed, under `fixtures/released`, against a binary of today.

use std::path::Path;
use std::process::Command;

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;

use crate::fixtures;

/// A command that is run in `fixtures`, and the JSON that the release gave for it.
#[derive(Deserialize)]
struct Record {
    run: Vec<String>,
    /// The values that must not change, as JSON pointers. A search may well find a better one.
    fixed: Vec<String>,
    result: Value,
}

/// Each way in which `binary` would break a user's files or scripts.
pub fn faults(binary: &Path) -> Result<Vec<String>> {
    let records = std::fs::read(fixtures::path("released/results-1.json"))?;
    let mut faults = Vec::new();
    for Record { run, fixed, result: old } in serde_json::from_slice::<Vec<Record>>(&records)? {
        let mut command = Command::new(binary.canonicalize()?);
        let output = command
            .args(&run)
            .args(["--format", "json"])
            .current_dir(fixtures::path(""))
            .output()?;
        let Ok(new) = serde_json::from_slice::<Value>(&output.stdout) else {
            faults.push(format!("{run:?}: {}", String::from_utf8_lossy(&output.stderr)));
            continue;
        };
        let changed = fixed.into_iter().filter(|path| old.pointer(path) != new.pointer(path));
        let broken = lost_keys(&old, &new, "").into_iter().chain(changed);
        faults.extend(broken.map(|path| format!("{run:?}: {path} has changed")));
    }
    Ok(faults)
}

/// The paths in `old` that `new` lacks, or has with another type. Of a list, the first item counts.
fn lost_keys(old: &Value, new: &Value, path: &str) -> Vec<String> {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            let lost =
                old.iter().flat_map(|(key, value)| match (new.get(key), format!("{path}/{key}")) {
                    (Some(kept), path) => lost_keys(value, kept, &path),
                    (None, path) => vec![path],
                });
            lost.collect()
        }
        (Value::Array(old), Value::Array(new)) => {
            let first = old.first().zip(new.first());
            first.map(|(old, new)| lost_keys(old, new, &format!("{path}/0"))).unwrap_or_default()
        }
        (Value::Null, _) | (_, Value::Null) => Vec::new(),
        _ if std::mem::discriminant(old) == std::mem::discriminant(new) => Vec::new(),
        _ => vec![path.to_owned()],
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn a_key_may_be_added_but_not_dropped_or_retyped() {
        let old = json!({"a": [{"b": 1, "c": 2}], "d": 3});
        let new = json!({"a": [{"b": 5}], "d": "3", "e": 0});
        assert_eq!(super::lost_keys(&old, &new, ""), ["/a/0/c", "/d"]);
    }
}
