//! The `highwater` that a task runs.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};
use clap::Args;

#[derive(Args)]
pub struct Binary {
    /// The `highwater` that rewrites [default: a release build of this workspace].
    #[arg(long, value_name = "PATH")]
    binary: Option<PathBuf>,
}

impl Binary {
    pub fn path(&self) -> Result<PathBuf> {
        if let Some(path) = &self.binary {
            return Ok(path.clone());
        }
        let mut cargo = Command::new(env!("CARGO"));
        cargo.current_dir(crate::in_workspace("xtask")).args([
            "build",
            "--release",
            "-p",
            "highwater",
        ]);
        ensure!(cargo.status()?.success(), "highwater does not build");
        let target = std::env::var_os("CARGO_TARGET_DIR").map(PathBuf::from);
        Ok(target.unwrap_or_else(|| crate::in_workspace("target")).join("release/highwater"))
    }
}
