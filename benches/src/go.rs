//! Builds and starts the Go program in `go/`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, io};

use anyhow::{Context, Result, ensure};

use crate::sample::Params;
use crate::workloads::Workload;

pub struct Go {
    program: PathBuf,
    workloads: String,
}

impl Go {
    /// Gives `None` if `go` is not on the `PATH`.
    pub fn build() -> Result<Option<Self>> {
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("go");
        let program = env::current_exe()?.with_file_name("gpm-bench-go");
        let mut build = Command::new("go");
        build.arg("-C").arg(&source).args(["build", "-buildvcs=false", "-o"]).arg(&program);
        let status = match build.env("CGO_ENABLED", "0").status() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            status => status.context("cannot run `go`")?,
        };
        ensure!(status.success(), "cannot build {}", source.display());

        let list = Command::new(&program).arg("-list").output()?;
        ensure!(list.status.success(), "the Go program cannot list its workloads");
        let workloads = String::from_utf8(list.stdout)?;
        Ok(Some(Self { program, workloads }))
    }

    /// Some workloads, such as `spawn_blocking`, have no counterpart in Go.
    pub fn has(&self, workload: &Workload) -> bool {
        self.workloads.lines().any(|name| name == workload.name)
    }

    pub fn command(&self, workload: &Workload, params: Params) -> Result<Command> {
        let mut command = Command::new(&self.program);
        command
            .env("GOMAXPROCS", params.procs.to_string())
            .arg(format!("-size={}", params.size))
            .arg(format!("-time={}ns", params.time.as_nanos()))
            .arg(format!("-spin-rate={}", params.spin.0))
            .arg("-client")
            .arg(env::current_exe()?)
            .arg(workload.name);
        Ok(command)
    }
}
